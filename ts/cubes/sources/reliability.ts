// The chance that a candidate is real, from its score, its size and its width. Noise gives as many negative candidates
// as positive ones, so those measure it, after Serra et al. (2012); but negatives that noise cannot explain are set aside.
import { clamp, square, sum } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import type { Candidate } from './vetting.js';

/** With fewer, the noise's tail is mainly the Gaussian one that is assumed. */
export const FEWEST_NEGATIVES = 10;

/** Gaussian noise gives about COUNT·exp(−SLOPE·score²/2) candidates of each sign above a score, for each independent voxel. */
const GAUSSIAN_COUNT = 0.23;
const GAUSSIAN_SLOPE = 0.75;
/** In a cube with fewer independent voxels, it is the noise's own level that is in doubt, which gives as many false sources. */
const FEWEST_VOXELS = 50_000;
/** That law counts as so many negative candidates for their number, and so many for their slope. */
const COUNT_PRIOR = 3;
const SLOPE_PRIOR = 40;
/** A negative is an outlier if the noise would give one so strong in fewer than this share of cubes. */
const OUTLIER_CHANCE = 0.03;
/** Even a cube without strong sources may have faint ones: so many of each sign, for a factor of e in score. */
const LEAST_REAL = { emission: 0.5, absorption: 0.05 };
/** The sources up to this many times the score that is sure show how many there are near the limit. */
const NEAR_SCORES = 1.6;

/** `count` noise candidates are above `from`, and they fall off with the slope. */
interface NoiseTail {
  from: number;
  count: number;
  slope: number;
}

const excessOver = (from: number, score: number): number => (square(score) - square(from)) / 2;
const countAbove = ({ from, count, slope }: NoiseTail, score: number): number =>
  count * exp(-slope * excessOver(from, score));
/** The score that so many noise candidates exceed. */
const scoreExceededBy = ({ from, count, slope }: NoiseTail, number: number): number =>
  Math.sqrt(square(from) + Math.max(0, (2 * log(count / number)) / slope));

/** Starts from Gaussian noise, and takes in the negatives that the fit so far can explain, until no more come. */
function fitTail(negatives: readonly number[], from: number, independentVoxels: number): NoiseTail {
  const expected =
    GAUSSIAN_COUNT * Math.max(independentVoxels, FEWEST_VOXELS) * exp((-GAUSSIAN_SLOPE * square(from)) / 2);
  let tail = { from, count: expected, slope: GAUSSIAN_SLOPE };
  for (let round = 0; round < 8; round++) {
    const limit = scoreExceededBy(tail, OUTLIER_CHANCE);
    const ordinary = negatives.filter((score) => score > from && score < limit);
    const excesses = sum(ordinary.map((score) => excessOver(from, score)));
    tail = {
      from,
      count: (ordinary.length + COUNT_PRIOR) / (1 + COUNT_PRIOR / expected),
      // No noise has a steeper tail than Gaussian noise.
      slope: Math.min(GAUSSIAN_SLOPE, (ordinary.length + SLOPE_PRIOR) / (excesses + SLOPE_PRIOR / GAUSSIAN_SLOPE)),
    };
  }
  return tail;
}

/** The logarithms of a template's size on the sky and of its width: the σ of the kernel in each, and their usual spans. */
const shapeOf = ({ template }: Candidate): number[] => [log(template.spot.spread), -2 * log(template.profile.sigma)];
const KERNEL = [0.25, 0.45];
const SPANS = [1.1, 3.9];
/** So many imagined sources, spread evenly over the spans, keep a few real ones from setting the pattern. */
const SHAPE_PRIOR = 20;

/** How much more common a candidate's shape is among the sure sources than if they were spread evenly. */
function commonness(shapes: readonly number[][], candidate: Candidate): number {
  const [size, width] = shapeOf(candidate);
  const density = sum(
    shapes.map((other) => exp(-(square((other[0] - size) / KERNEL[0]) + square((other[1] - width) / KERNEL[1])) / 2)),
  );
  const perEven = (SPANS[0] * SPANS[1]) / (2 * Math.PI * KERNEL[0] * KERNEL[1]);
  return (density * perEven + SHAPE_PRIOR) / (shapes.length + SHAPE_PRIOR);
}

/**
 * Gives the share of real ones among candidates like a given one. `candidates` are all of them above the score `from`.
 * Real sources are taken to be even in the logarithm of the score, and to have the shapes of those that are sure.
 */
export function reliabilityOf(
  candidates: readonly Candidate[],
  from: number,
  independentVoxels: number,
): (candidate: Candidate) => number {
  const ofSign = (sign: number): Candidate[] => candidates.filter((each) => each.sign === sign);
  const tail = fitTail(
    ofSign(-1).map(({ score }) => score),
    from,
    independentVoxels,
  );
  const sure = scoreExceededBy(tail, OUTLIER_CHANCE);
  const shapes = ofSign(1)
    .filter(({ score }) => score > sure && score < 5 * sure)
    .map(shapeOf);
  // The count is lessened by its own error, as the candidate itself is part of it.
  const realPerLogScore = (sign: number, first: number, least: number): number => {
    const count = ofSign(sign).filter(({ score }) => score > first && score < NEAR_SCORES * sure).length;
    const byNoise = countAbove(tail, first);
    return Math.max(least, (count - byNoise - Math.sqrt(1 + 2 * byNoise)) / log((NEAR_SCORES * sure) / first));
  };
  const emission = realPerLogScore(1, scoreExceededBy(tail, 3), LEAST_REAL.emission);
  const absorption = realPerLogScore(-1, sure, LEAST_REAL.absorption);
  return (candidate) => {
    const { sign } = candidate;
    // The law of the tail turns over at low scores, where there is nothing but noise.
    const score = Math.max(candidate.score, 2);
    const real = sign > 0 ? emission * commonness(shapes, candidate) : absorption;
    const byNoise = countAbove(tail, score) * tail.slope * square(score);
    return clamp(real / (real + byNoise), 0, 1);
  };
}
