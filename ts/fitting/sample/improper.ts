// A prior without limits leaves it to the data to bound a parameter. Where they do not, the posterior has no finite
// integral, and no chain can converge.
import { log } from '../../numeric/math.js';
import { cholesky, inner, type Matrix, submatrix, type Vector } from '../../numeric/matrix.js';
import { migrad } from '../minimise/migrad.js';
import { isFinitePoint, type Point, pointAt, type Problem } from '../minimise/problem.js';
import type { Posterior } from '../posterior/posterior.js';
import type { FoundMode } from './mode-search.js';
import { problemOf, type Target } from './sampler.js';
import { logVolumeOf } from './student-t.js';

/** In standard deviations at the mode. Each step goes four times as far. */
const DISTANCES = { first: 8, last: 1e7 };
/** Logarithms of the weight in one step outward, beside the mode's: a tail has ended below the first, and goes on for ever above the second. */
const LOG_WEIGHTS = { ended: -20, endless: -7 };
const MODES_FOLLOWED = 4;

/** The problem of the other parameters, with one held. */
function holding(problem: Problem, i: number, value: number): Problem {
  return {
    low: problem.low.toSpliced(i, 1),
    high: problem.high.toSpliced(i, 1),
    async evaluate(others) {
      const whole = await problem.evaluate(others.toSpliced(i, 0, value));
      return { value: whole.value, gradient: whole.gradient.toSpliced(i, 1) };
    },
  };
}

async function lowestOf(problem: Problem, guesses: readonly Vector[]): Promise<Point | undefined> {
  const within = guesses.map((x) => x.map((value, j) => Math.min(Math.max(value, problem.low[j]), problem.high[j])));
  const points = await Promise.all(within.map((x) => pointAt(problem, x)));
  return points.filter(isFinitePoint).sort((a, b) => a.value - b.value)[0];
}

/** Follows the ridge as parameter i goes one `way`, and estimates the weight along it by Laplace's method. */
async function hasEndlessTail(problem: Problem, mode: FoundMode, i: number, way: number): Promise<boolean> {
  const { x, factor, logMass, minimum } = mode;
  const sd = Math.sqrt(inner(factor[i], factor[i]));
  const others = [...x.keys()].filter((j) => j !== i);
  const centre = others.map((j) => x[j]);
  const covarianceWith = (j: number): number => inner(factor[Math.min(i, j)], factor[Math.max(i, j)]);
  let last: Vector = centre;
  let straightOn: Vector = others.map((j) => x[j] + (way * DISTANCES.first * covarianceWith(j)) / sd);
  let metric: Matrix | undefined = submatrix(minimum.metric, others);
  let logWeight = -Infinity;
  for (let distance = DISTANCES.first * sd; distance < DISTANCES.last * sd; distance *= 4) {
    const held = holding(problem, i, x[i] + way * distance);
    const start = await lowestOf(held, [last, straightOn]);
    if (!start) return false;
    const ridge = await migrad(held, start, metric);
    const across = cholesky(ridge.metric);
    logWeight = across ? log(distance) - logVolumeOf(across) - ridge.value - logMass : -Infinity;
    if (!(logWeight > LOG_WEIGHTS.ended)) return false;
    last = ridge.x;
    straightOn = ridge.x.map((value, j) => centre[j] + 4 * (value - centre[j]));
    metric = undefined;
  }
  return logWeight > LOG_WEIGHTS.endless;
}

/** The names of the parameters along which the posterior goes on for ever. */
export async function unboundedIn(
  posterior: Posterior,
  target: Target,
  modes: readonly FoundMode[],
): Promise<string[]> {
  const problem = problemOf(target);
  const verdicts = posterior.outer.map(async (parameter, i) => {
    if (!posterior.unlimited.includes(parameter)) return false;
    const ways = [parameter.low, parameter.high].filter((limit) => !Number.isFinite(limit)).map(Math.sign);
    const tails = modes
      .slice(0, MODES_FOLLOWED)
      .flatMap((mode) => ways.map((way) => hasEndlessTail(problem, mode, i, way)));
    return (await Promise.all(tails)).includes(true);
  });
  const areUnbounded = await Promise.all(verdicts);
  return posterior.outer.filter((_, i) => areUnbounded[i]).map(({ name }) => name);
}
