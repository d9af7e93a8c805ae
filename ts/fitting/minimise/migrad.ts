// A variable-metric minimiser with limits: BFGS updates, a line search, and MIGRAD's test on the estimated distance
// to the minimum (James and Roos, 1975, doi:10.1016/0010-4655(75)90039-9). Limits act directly, with no transformation.
import { clamp, range } from '../../runtime/linalg.js';
import {
  applied,
  cholesky,
  inner,
  inverse,
  type Matrix,
  matrixOf,
  solveFactored,
  submatrix,
  type Vector,
} from '../../runtime/matrix.js';
import { downwardOf, hesse, madePositive, roughHessian } from './hesse.js';
import { isFinitePoint, type Minimum, type Point, pointAt, type Problem } from './problem.js';

/** The minimum is then within 0.002 standard errors. */
const TOLERANCE = 2e-6;
/** A step covers this much of the way to a distant limit, at most. Models often degenerate on their limits. */
const TOWARD_A_LIMIT = 0.7;

interface Step {
  direction: number[];
  edm: number;
}

/** Newton's step in the parameters that are not held against a limit. */
function newtonStep({ low, high }: Problem, { x, gradient }: Point, metric: Matrix): Step | undefined {
  const pressed = (i: number, toward: number): boolean => (toward < 0 ? x[i] <= low[i] : toward > 0 && x[i] >= high[i]);
  let moving = range(x.length).filter((i) => !pressed(i, -gradient[i]));
  for (;;) {
    const factor = cholesky(submatrix(metric, moving));
    if (!factor) return undefined;
    const solved = solveFactored(
      factor,
      moving.map((i) => -gradient[i]),
    );
    const kept = moving.filter((i, k) => !pressed(i, solved[k]));
    const direction = x.map((_, i) => solved[moving.indexOf(i)] ?? 0);
    if (kept.length === moving.length) return { direction, edm: -inner(direction, gradient) / 2 };
    moving = kept;
  }
}

/** How far along the direction the limits allow. Within a standard error of one, a step may land on it. */
function reach({ low, high }: Problem, x: Vector, direction: Vector, metric: Matrix): number {
  const reaches = direction.map((step, i) => {
    const room = step > 0 ? high[i] - x[i] : x[i] - low[i];
    return step === 0
      ? Infinity
      : ((room * Math.sqrt(metric[i][i]) > 1 ? TOWARD_A_LIMIT : 1 + 1e-12) * room) / Math.abs(step);
  });
  return Math.min(...reaches);
}

/** A point that is lower, and where the slope has eased if the limits let it go so far. */
async function lineSearch(
  problem: Problem,
  from: Point,
  direction: Vector,
  farthest: number,
): Promise<Point | undefined> {
  const slope = inner(from.gradient, direction);
  const noise = 4e-15 * Math.abs(from.value);
  let best: Point | undefined;
  let length = Math.min(1, farthest);
  for (let tries = 0; tries < 30; tries++) {
    const point = await pointAt(
      problem,
      from.x.map((x, i) => clamp(x + length * direction[i], problem.low[i], problem.high[i])),
    );
    const [rise, ending] = [point.value - from.value, inner(point.gradient, direction)];
    // Where rounding hides the fall, the slope still shows it.
    const lower = rise <= 1e-4 * length * slope || (rise <= noise && Math.abs(ending) < -0.9 * slope);
    if (isFinitePoint(point) && lower && !(best && point.value > best.value)) {
      best = point;
      if (ending > 0.7 * slope || length >= farthest) break;
      length = Math.min(farthest, length * (ending > slope ? Math.min(4, slope / (slope - ending)) : 4));
    } else if (best) break;
    else
      length *= isFinitePoint(point) ? clamp((-slope * length) / (2 * (rise - slope * length)), 0.1, 0.5) || 0.5 : 0.25;
  }
  return best;
}

/** BFGS, with Powell's damping to keep the metric positive. */
function updated(metric: Matrix, from: Point, to: Point): Matrix {
  const step = to.x.map((x, i) => x - from.x[i]);
  const expected = applied(metric, step);
  const curvature = inner(step, expected);
  let change = to.gradient.map((slope, i) => slope - from.gradient[i]);
  const found = inner(step, change);
  if (!(curvature > 0)) return metric;
  if (found < 0.2 * curvature) {
    const share = (0.8 * curvature) / (curvature - found);
    change = change.map((value, i) => share * value + (1 - share) * expected[i]);
  }
  const along = inner(step, change);
  return matrixOf(
    step.length,
    step.length,
    (i, j) => metric[i][j] - (expected[i] * expected[j]) / curvature + (change[i] * change[j]) / along,
  );
}

/** Descends from a finite point. `known` is a metric to start with. */
export async function migrad(problem: Problem, start: Point, known?: Matrix): Promise<Minimum> {
  const fresh = async (at: Point): Promise<Matrix> =>
    madePositive(await roughHessian(problem, at), problem, at.x, 0.02);
  let [point, metric, isFresh] = [start, known ?? (await fresh(start)), !known];
  let edm = Infinity;
  for (let round = 0; round < 200 + 20 * start.x.length; round++) {
    const step = newtonStep(problem, point, metric);
    edm = step?.edm ?? Infinity;
    if (edm < TOLERANCE) return { ...point, converged: true, edm, metric };
    const next =
      step && (await lineSearch(problem, point, step.direction, reach(problem, point.x, step.direction, metric)));
    if (next) [point, metric, isFresh] = [next, updated(metric, point, next), false];
    else if (isFresh) break;
    else [metric, isFresh] = [await fresh(point), true];
  }
  // No step lowers the function: at a kink, or where rounding ends. MINUIT itself stops at a hundred times this.
  return { ...point, converged: edm < 100 * TOLERANCE, edm, metric };
}

export interface Fitted extends Minimum {
  /** The inverse of the Hessian. Undefined where that is not positive definite. */
  covariance?: Matrix;
  atLimit: boolean[];
}

/** With a limit in the way the Hessian need not be positive there, and the other parameters' errors hold it fixed. */
export function covarianceOf(hessian: Matrix, atLimit: readonly boolean[], singular = 1e-9): Matrix | undefined {
  const inside = range(hessian.length).filter((i) => !atLimit[i]);
  const part = inverse(hessian, singular) ? undefined : inverse(submatrix(hessian, inside), singular);
  return part
    ? matrixOf(hessian.length, hessian.length, (i, j) => part[inside.indexOf(i)]?.[inside.indexOf(j)] ?? 0)
    : inverse(hessian, singular);
}

/** A lower point beside a saddle, such as two equal components make. */
async function offTheSaddle(
  problem: Problem,
  at: Point,
  hessian: Matrix,
  atLimit: readonly boolean[],
): Promise<Point | undefined> {
  const direction = downwardOf(hessian, problem, at.x, atLimit);
  if (!direction) return undefined;
  const tries = [1, -1, 0.1, -0.1].map((length) =>
    pointAt(
      problem,
      at.x.map((x, i) => clamp(x + length * direction[i], problem.low[i], problem.high[i])),
    ),
  );
  return (await Promise.all(tries)).find((point) => isFinitePoint(point) && point.value < at.value - TOLERANCE);
}

/** MIGRAD and then HESSE, again for as long as the true Hessian shows that the minimum is further on. */
export async function minimise(problem: Problem, start: Point, known?: Matrix): Promise<Fitted> {
  for (let round = 0; ; round++) {
    const minimum = await migrad(problem, start, known);
    const hessian = await hesse(problem, minimum, minimum.metric);
    const atLimit = minimum.x.map(
      (x, i) => Math.min(x - problem.low[i], problem.high[i] - x) * Math.sqrt(minimum.metric[i][i]) < 1e-3,
    );
    const covariance = covarianceOf(hessian, atLimit);
    const lower = covariance || round === 5 ? undefined : await offTheSaddle(problem, minimum, hessian, atLimit);
    if (lower) {
      [start, known] = [lower, undefined];
      continue;
    }
    known = cholesky(hessian, 1e-9) ? hessian : madePositive(hessian, problem, minimum.x, 1e-6);
    const edm = newtonStep(problem, minimum, known)?.edm ?? Infinity;
    const stuck = round > 0 && minimum.value >= start.value;
    if (edm < 5 * TOLERANCE || stuck || round === 5)
      return { ...minimum, converged: edm < 100 * TOLERANCE, edm, metric: known, covariance, atLimit };
    start = minimum;
  }
}
