// Whether a score stands out from those of replicates that had the same treatment in random orientations.
import { square, sum } from '../../numeric/linalg.js';
import type { NullTest } from '../result-schemas.js';

/**
 * The highest replicate is left out of the mean and the deviation, as it may have hit on a true orientation. A few
 * replicates can agree by chance, so the deviation is at least `leastDeviation`.
 */
export function nullTest(score: number, replicates: number[], leastDeviation: number): NullTest {
  const kept = replicates.toSorted((a, b) => a - b).slice(0, -1);
  const mean = sum(kept) / kept.length;
  const deviation = Math.max(
    leastDeviation,
    Math.sqrt(sum(kept.map((value) => square(value - mean))) / (kept.length - 1)),
  );
  return { score, replicates, mean, deviation, z: (score - mean) / deviation };
}
