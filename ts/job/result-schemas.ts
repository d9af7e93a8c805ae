// What the schemas of several fields' results share.
import * as z from 'zod';

const number = z.number();
export const vector = z.tuple([number, number, number]).readonly();
/** Row by row. */
export const matrix = z.tuple([number, number, number, number, number, number, number, number, number]).readonly();
