// Which table of a file to read.
import { InputError } from '../../base/errors.js';

const MOST_LISTED = 30;

/** The place of the `wanted` one among `names`, or else of the only one, or of the only one that is `preferred`. */
export function chosenTable(
  file: string,
  names: readonly string[],
  wanted?: string,
  preferred = names,
  flag = '--table',
): number {
  if (names.length === 0) throw new InputError(`${file}: it holds no table`);
  const candidates = preferred.length > 0 ? preferred : names;
  const name = wanted ?? (candidates.length === 1 ? candidates[0] : undefined);
  const plain = (text: string): string => text.replace(/^\//, '').toLowerCase();
  const place =
    name === undefined || names.includes(name) ? names.indexOf(name as string) : names.map(plain).indexOf(plain(name));
  if (place >= 0) return place;
  const listed = names.slice(0, MOST_LISTED).join(', ') + (names.length > MOST_LISTED ? ', …' : '');
  throw new InputError(
    `${file}: ${wanted === undefined ? '' : `it has no ${wanted}; `}give ${flag}, as one of ${listed}`,
  );
}
