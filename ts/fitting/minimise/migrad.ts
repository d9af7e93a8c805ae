// A variable-metric minimiser with limits: BFGS updates, a line search, and MIGRAD's test on the estimated distance
// to the minimum (James and Roos, 1975, doi:10.1016/0010-4655(75)90039-9). Limits act directly, with no transformation.
import { clamp, range } from '../../numeric/linalg.js';
import {
  applied,
  cholesky,
  inner,
  type Matrix,
  matrixOf,
  solveFactored,
  submatrix,
  type Vector,
} from '../../numeric/matrix.js';
import { madePositive, roughHessian } from './hesse.js';
import { isFinitePoint, type Minimum, type Point, pointAt, type Problem } from './problem.js';

/** The minimum is then within 0.002 standard errors. */
export const TOLERANCE = 2e-6;
/** A step covers this much of the way to a distant limit, at most. Models often degenerate on their limits. */
const TOWARD_A_LIMIT = 0.7;

interface Step {
  direction: number[];
  edm: number;
}

/** Newton's step in the parameters that are not held against a limit. */
export function newtonStep(
  { low, high }: Pick<Problem, 'low' | 'high'>,
  { x, gradient }: Omit<Point, 'value'>,
  metric: Matrix,
): Step | undefined {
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
    const rise = point.value - from.value;
    const ending = inner(point.gradient, direction);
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
  let point = start;
  let metric = known ?? (await fresh(start));
  let isFresh = !known;
  let edm = Infinity;
  for (let round = 0; round < 200 + 20 * start.x.length; round++) {
    const step = newtonStep(problem, point, metric);
    edm = step?.edm ?? Infinity;
    if (edm < TOLERANCE) return { ...point, converged: true, edm, metric };
    const next =
      step && (await lineSearch(problem, point, step.direction, reach(problem, point.x, step.direction, metric)));
    if (!next && isFresh) break;
    metric = next ? updated(metric, point, next) : await fresh(point);
    isFresh = !next;
    point = next ?? point;
  }
  // No step lowers the function: at a kink, or where rounding ends. MINUIT itself stops at a hundred times this.
  return { ...point, converged: edm < 100 * TOLERANCE, edm, metric };
}
