// How much the two intensities of a pair differ: ((I₁ − I₂)/(I₁ + I₂))², less what noise adds. For neighbours that is
// Padilla and Yeates's L² (Acta Cryst. D59, 1124, 2003), and for twin mates Yeates's H² (Acta Cryst. A44, 142, 1988).
import type { SpaceGroup } from '../../../crystal/space-group.js';
import { square } from '../../../numeric/linalg.js';
import { add, type Vec3 } from '../../../numeric/vec3.js';
import { MERGED } from '../engines.js';
import { neighbourSteps } from '../intensity-tests.js';
import type { Merged } from '../merged.js';

export interface Contrast {
  pairs: number;
  mean: number;
  error: number;
}

/** Of unrelated intensities, by Wilson's distributions. */
export const UNRELATED = { acentric: 1 / 3, centric: 1 / 2 };

/** The contrast does not depend on a pair's sum, so pairs may be chosen by it: it must be this many σ. */
const LEAST_SIGNAL = 5;

/** `expected` gives a row's mean intensity. A row of −1 is missing. */
export function contrastOf(
  merged: Merged,
  pairs: Iterable<readonly [number, number]>,
  expected: (row: number) => number,
): Contrast {
  let [count, total, squares] = [0, 0, 0];
  for (const [one, other] of pairs) {
    if (other < 0 || other === one) continue;
    const ratio = expected(one) / expected(other);
    const x = merged.at(one, MERGED.intensity);
    const y = ratio * merged.at(other, MERGED.intensity);
    const noise = square(merged.at(one, MERGED.sigma)) + square(ratio * merged.at(other, MERGED.sigma));
    if (!(x + y > LEAST_SIGNAL * Math.sqrt(noise))) continue;
    const value = Math.min(2, (square(x - y) - noise) / square(x + y));
    count++;
    total += value;
    squares += value * value;
  }
  const mean = total / count;
  return { pairs: count, mean, error: Math.sqrt((squares / count - mean * mean) / count) };
}

/** Each of `rows` with its neighbours, where those pass the test. */
export function neighbouringPairs(
  merged: Merged,
  group: SpaceGroup,
  rows: readonly number[],
  isUsable: (row: number) => boolean,
): [number, number][] {
  const steps = neighbourSteps(group);
  const neighbourOf = (row: number, step: Vec3): number => merged.rowOf(add(merged.index(row), step));
  return rows
    .flatMap((row) => steps.map((step): [number, number] => [row, neighbourOf(row, step)]))
    .filter(([, other]) => other >= 0 && isUsable(other));
}
