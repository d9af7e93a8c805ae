// What the schemas of the crystallographic results share.
import * as z from 'zod';

const number = z.number();
export const unitCell = z
  .tuple([number, number, number, number, number, number])
  .readonly()
  .describe('a, b and c in ångströms, and α, β and γ in degrees.');
export const latticeSymbol = z.enum([
  'aP',
  'mP',
  'mC',
  'oP',
  'oC',
  'oI',
  'oF',
  'tP',
  'tI',
  'hP',
  'hR',
  'cP',
  'cI',
  'cF',
]);
