// Judges the positive detections by the negative ones.
import { median, square } from '../numeric/linalg.js';
import { exp, log } from '../numeric/math.js';
import type { Detection } from './link.js';

/** How many of the rising scores are from `low` to before `high`. */
function within(scores: readonly number[], low: number, high: number): number {
  function below(limit: number): number {
    let [first, end] = [0, scores.length];
    while (first < end) {
      const middle = (first + end) >> 1;
      if (scores[middle] < limit) first = middle + 1;
      else end = middle;
    }
    return first;
  }
  return below(high) - below(low);
}

export const FEWEST_NEGATIVES = 10;

/**
 * Noise makes as many negative detections as positive ones. Their number falls as exp(−β·score²/2), with β near 1;
 * those far beyond that are artefacts, which count as they lie. Real sources are taken to be even in log score. A
 * detection's reliability is the share of real ones among those of its score. Undefined with too few negatives.
 */
export function reliabilityOf(
  detections: readonly Detection[],
  threshold: number,
): ((score: number) => number) | undefined {
  const [negative, positive] = [-1, 1].map((sign) =>
    detections
      .map(({ peak }) => sign * peak)
      .filter((score) => score > 0)
      .sort((a, b) => a - b),
  );
  if (negative.length < FEWEST_NEGATIVES) return undefined;
  const excess = (score: number): number => (square(score) - square(threshold)) / 2;
  const scale = Math.max(median(negative.map(excess)) / Math.LN2, 0.5);
  const ordinary = negative.filter((score) => excess(score) < scale * (log(negative.length) + 4));
  // Twenty imagined detections of pure noise steady the slope.
  const slope = (ordinary.length + 20) / (ordinary.reduce((total, score) => total + excess(score), 0) + 20);
  const artefacts = negative.filter((score) => excess(score) >= scale * (log(negative.length) + 4));
  const rare = Math.sqrt(square(threshold) + (2 * log(ordinary.length)) / slope);
  const real = Math.max(0.3, within(positive, rare, 2 * rare) - 1 - within(artefacts, rare, 2 * rare)) / Math.LN2;
  const strong = positive.filter((score) => score >= rare);
  return (score) => {
    const byNoise = ordinary.length * slope * square(score) * exp(-slope * excess(score));
    const alike = within(artefacts, score / 1.25, score * 1.25);
    return (
      (real / (real + byNoise)) *
      (alike > 0 ? Math.max(0, 1 - alike / Math.max(1, within(strong, score / 1.25, score * 1.25))) : 1)
    );
  };
}
