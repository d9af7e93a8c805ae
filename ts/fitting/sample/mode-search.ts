// Looks for all of a posterior's modes, by descents from the starting values and from starts spread over the prior.
import { range, square, sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import { cholesky, inner, inverse, type Matrix, matrixOf, solveLower, type Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import { migrad } from '../minimise/migrad.js';
import { minimise } from '../minimise/minimise.js';
import { isFinitePoint, type Minimum, type Point, pointAt } from '../minimise/problem.js';
import type { Posterior } from '../posterior/posterior.js';
import { type Mode, sharesOf } from './modes.js';
import { problemOf, PURPOSES, type Target } from './sampler.js';
import { spreadOf, startsAlongLine, startsFromPrior } from './starts.js';
import { logVolumeOf } from './student-t.js';

/** The search goes on for as long as each round finds a notable mode, up to this many. */
const MOST_ROUNDS = 8;
const MOST_MODES = 64;
/** Shares of the posterior, by Laplace's estimate. A mode is kept far below the notable share, as that estimate is rough. */
const SHARES = { kept: 1e-5, notable: 1e-2 };
/** How much wider than the heaviest mode a lower one is taken to be at most, as a logarithm for each parameter. */
const MOST_LOG_WIDENING = 5;
/** Two peaks are one mode unless the posterior's logarithm dips between them by this much, at one of so many points. */
const BARRIER = { depth: 1, points: 15 };

/** A mode with the minimum that it was made from. */
export interface FoundMode extends Mode {
  minimum: Minimum;
}

export interface Search {
  /** The heaviest first. */
  modes: FoundMode[];
  /** False if notable modes were still turning up at the end, or are too many to keep. */
  isComplete: boolean;
}

function modeAt(minimum: Minimum, { low, high }: Target): FoundMode {
  const { x, value, gradient, metric } = minimum;
  // Where the data do not bound the spread, the limits do; and so does the slope, where the mode presses on one.
  const precision = metric.map((row, i) =>
    row.with(i, row[i] * (1 + 1e-9) + 12 / square(high[i] - low[i]) + square(gradient[i])),
  );
  const covariance = inverse(precision);
  const guess = (): Matrix => matrixOf(x.length, x.length, (i, j) => (i === j ? 0.01 * (Math.abs(x[i]) || 1) : 0));
  const factor = (covariance && cholesky(covariance)) ?? guess();
  return { x, factor, logMass: logVolumeOf(factor) - value, minimum };
}

/** Whether chains in the mode reach a point without help: it is about as high as they go, with no barrier on the way. */
async function belongsTo(mode: FoundMode, point: Point, target: Target): Promise<boolean> {
  const { x, factor, minimum } = mode;
  if (Math.abs(point.value - minimum.value) > BARRIER.depth + x.length / 2) return false;
  const offsets = point.x.map((value, i) => value - x[i]);
  const z = solveLower(factor, offsets);
  if (inner(z, z) < 0.1) return true;
  // The points crowd toward the mode, which may be narrow, and so keep out of time with any ripple.
  const between = range(BARRIER.points).map((k) => {
    const share = square((k + 1) / (BARRIER.points + 1));
    return x.map((value, i) => value + share * offsets[i]);
  });
  return -Math.min(...(await target.logs(between))) < Math.max(point.value, minimum.value) + BARRIER.depth;
}

async function isKnown(point: Point, modes: readonly FoundMode[], target: Target): Promise<boolean> {
  const distanceTo = ({ x, factor }: Mode): number =>
    sum(
      solveLower(
        factor,
        point.x.map((value, i) => value - x[i]),
      ).map(square),
    );
  for (const mode of modes.toSorted((a, b) => distanceTo(a) - distanceTo(b)))
    if (await belongsTo(mode, point, target)) return true;
  return false;
}

/** The modes that are known, and those that descents from the starts add. The heaviest come first. */
async function withDescents(known: FoundMode[], starts: readonly Vector[], target: Target): Promise<FoundMode[]> {
  const problem = problemOf(target);
  const points = (await Promise.all(starts.map((x) => pointAt(problem, x)))).filter(isFinitePoint);
  const ends = await Promise.all(points.map((point) => migrad(problem, point)));
  const modes = [...known];
  for (const end of ends.sort((a, b) => a.value - b.value)) {
    const depth = end.value - modes[0].minimum.value;
    const couldMatter = depth < MOST_LOG_WIDENING * (end.x.length + 1) - log(SHARES.kept);
    if (!couldMatter || (await isKnown(end, modes, target))) continue;
    const minimum = await minimise(problem, end);
    if (await isKnown(minimum, modes, target)) continue;
    modes.push(modeAt(minimum, target));
    modes.sort((a, b) => b.logMass - a.logMass);
  }
  return modes;
}

/** Each round makes `descents` of them from the prior, and more from the lines through the heaviest mode. */
export async function searchModes(
  posterior: Posterior,
  target: Target,
  descents: number,
  seed: number,
): Promise<Search> {
  const problem = problemOf(target);
  const start = await pointAt(
    problem,
    posterior.outer.map((parameter) => parameter.start),
  );
  if (!isFinitePoint(start)) await posterior.explainFailure(posterior.names.free.map((parameter) => parameter.start));
  let modes = [modeAt(await minimise(problem, start), target)];
  const random = new Random(seed, 0, PURPOSES.search);
  let crossed: Mode | undefined;
  let hasGrown = true;
  for (let round = 0; hasGrown && round < MOST_ROUNDS; round++) {
    const before = modes;
    const [heaviest] = modes;
    const spread = spreadOf(posterior, heaviest);
    const starts = await startsFromPrior(target, spread, descents, random);
    if (heaviest !== crossed)
      for (const i of spread.keys()) starts.push(...(await startsAlongLine(target, spread, heaviest, i, random)));
    crossed = heaviest;
    modes = await withDescents(modes, starts, target);
    hasGrown = sum(sharesOf(modes).filter((_, k) => !before.includes(modes[k]))) > SHARES.notable;
  }
  const shares = sharesOf(modes);
  return {
    modes: modes.filter((_, k) => k < MOST_MODES && shares[k] > SHARES.kept),
    isComplete: !hasGrown && sum(shares.slice(MOST_MODES)) < SHARES.notable,
  };
}
