// Blinding by a secret offset (Klein and Roodman, 2005, doi:10.1146/annurev.nucl.55.090704.151521). The parameter that is
// fitted and reported is the true one plus the offset, and only the model takes the offset off again.
import { sha256 } from '../../base/digest.js';
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { readText } from '../../io/compression.js';
import type { BlindOptions } from '../options.js';
import { assignmentsOf, numbersOf } from './assignments.js';

/** run.json holds the digest of the file, from which a shorter phrase could be guessed. */
const SHORTEST_PHRASE = 12;
/** Hexadecimal digits that a float64 holds exactly. */
const DIGITS = 13;

/** Each blinded parameter's offset, which is uniform within ± its scale, and follows from its name and the phrase. */
export async function offsetsOf({ blind, secret }: BlindOptions, files: FileSystem): Promise<Map<string, number>> {
  const blinded = assignmentsOf('blind', blind);
  if ((secret === undefined) !== (blinded.length === 0))
    throw new InputError('--blind P=SCALE and --secret FILE go together');
  if (secret === undefined) return new Map();
  const phrase = (await readText(files, secret)).trim();
  if (phrase.length < SHORTEST_PHRASE)
    throw new InputError(`${secret}: the secret phrase needs at least ${SHORTEST_PHRASE} characters`);
  const offsets = new Map<string, number>();
  for (const assignment of blinded) {
    const [scale = NaN] = numbersOf(assignment, 'P=SCALE', [1]);
    if (!(scale > 0 && scale < Infinity)) throw new InputError(`${assignment.shown}: it needs a scale above 0`);
    // The scale is part of what is digested: otherwise two runs with different scales would give the offset away.
    const digest = await sha256(new TextEncoder().encode(['blinding', assignment.name, scale, phrase].join('\n')));
    const share = parseInt(digest.slice(0, DIGITS), 16) / parseInt('f'.repeat(DIGITS), 16);
    offsets.set(assignment.name, scale * (2 * share - 1));
  }
  return offsets;
}
