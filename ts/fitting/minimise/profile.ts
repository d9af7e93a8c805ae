// The profile likelihood: MINOS errors, errors on a limit, scans and contours.
import { clamp, range } from '../../numeric/linalg.js';
import { cos, log, sin } from '../../numeric/math.js';
import { cholesky, inner, solveFactored, submatrix, type Vector } from '../../numeric/matrix.js';
import { identity, inFrame, placeIn, turnedToward } from './frame.js';
import { migrad } from './migrad.js';
import type { Fitted } from './minimise.js';
import { isFinitePoint, type Point, pointAt, type Problem } from './problem.js';

/** As a share of the rise that is sought. */
const RISE_TOLERANCE = 1e-4;
/** As a share of the distance: where the profile jumps, the search ends once it is bracketed this closely. */
const BRACKET_TOLERANCE = 1e-5;
const MOST_TRIALS = 40;
/** A profile this far below the minimum has found a better one. */
const CLEARLY_LOWER = 0.01;
const SCAN_STEPS = 12;
const SCAN_ERRORS = 3;
const CONTOUR_POINTS = 40;
export const CONTOUR_LEVELS = [0.683, 0.954];

export interface Crossing {
  x: Vector;
  status: 'found' | 'limit' | 'failed' | 'lower minimum';
}

/** The minimum with some parameters held at `values`, from near `from`, a minimum with them held elsewhere. */
export async function profiled(
  problem: Problem,
  best: Pick<Fitted, 'metric'>,
  held: Vector,
  values: Vector,
  from: Point,
): Promise<Point & { converged: boolean }> {
  const others = range(from.x.length).filter((i) => !held.includes(i));
  const metric = submatrix(best.metric, others);
  const whole = (x: Vector): number[] => from.x.map((_, i) => values[held.indexOf(i)] ?? x[others.indexOf(i)]);
  // The whole gradient is wanted at the end, for the slope of the profile.
  const seen = new Map<Vector, Point>();
  const part: Problem = {
    low: others.map((i) => problem.low[i]),
    high: others.map((i) => problem.high[i]),
    async evaluate(x) {
      const point = await pointAt(problem, whole(x));
      seen.set(x, point);
      return { value: point.value, gradient: others.map((i) => point.gradient[i]) };
    },
  };
  // The others start where the parabola puts them, but go only three quarters of the way to a limit.
  const moves = held.map((j, k) => values[k] - from.x[j]);
  const pulls = others.map(
    (i) =>
      -inner(
        held.map((j) => best.metric[i][j]),
        moves,
      ),
  );
  const shifts = solveFactored(cholesky(metric) ?? [], pulls);
  const within = (x: number, i: number): number =>
    clamp(x, (from.x[i] + 3 * problem.low[i]) / 4, (from.x[i] + 3 * problem.high[i]) / 4);
  let start = await pointAt(
    part,
    others.map((i, k) => within(from.x[i] + (shifts[k] ?? 0), i)),
  );
  if (!isFinitePoint(start))
    start = await pointAt(
      part,
      others.map((i) => from.x[i]),
    );
  const end = isFinitePoint(start) ? await migrad(part, start, metric) : { ...start, converged: false };
  return { ...(seen.get(end.x) as Point), converged: end.converged };
}

/** A minimum in the coordinates that suit the profile of some parameters. */
export interface View {
  problem: Problem;
  best: Fitted;
  /** The coordinates that stand for those parameters. */
  held: Vector;
  parametersAt(x: Vector): Vector;
}

/** The parameters themselves; or, where they are badly scaled, a frame whose first coordinates alone move the held ones. */
export function viewFor(problem: Problem, best: Fitted, held: Vector): View {
  if (!best.axes || held.some((i) => best.atLimit[i])) return { problem, best, held, parametersAt: (x) => x };
  const frame = { origin: best.x, axes: turnedToward(best.axes, held) };
  const framed = inFrame(problem, frame);
  const [first] = held;
  const scaled = (limit: number): number => (limit - best.x[first]) / frame.axes[first][0];
  const zero = framed.low.map(() => 0);
  const unit = identity(zero.length);
  return {
    problem: {
      ...framed,
      low: framed.low.with(0, scaled(problem.low[first])),
      high: framed.high.with(0, scaled(problem.high[first])),
    },
    best: {
      ...best,
      x: zero,
      gradient: zero,
      metric: unit,
      covariance: unit,
      axes: undefined,
      atLimit: zero.map(() => false),
    },
    held: range(held.length),
    parametersAt: (u) => placeIn(frame, u),
  };
}

/** Where the profile has risen by `rise` along a direction, in which the parabola would reach it at 1. */
async function crossing(
  { problem, best, held, parametersAt }: View,
  direction: Vector,
  rise: number,
): Promise<Crossing> {
  const limits = held.map((i, k) => (direction[k] > 0 ? problem.high[i] : problem.low[i]));
  const farthest = Math.min(
    ...held.map((i, k) => (direction[k] === 0 ? Infinity : (limits[k] - best.x[i]) / direction[k])),
  );
  const ending = ({ x }: Point, status: Crossing['status']): Crossing => ({ x: parametersAt(x), status });
  let below = 0;
  let above = Infinity;
  let t = Math.min(1, farthest);
  let from: Point = best;
  for (let trial = 0; trial < MOST_TRIALS; trial++) {
    const values = held.map((i, k) => clamp(best.x[i] + t * direction[k], problem.low[i], problem.high[i]));
    const point = await profiled(problem, best, held, values, from);
    const risen = point.value - best.value;
    if (risen < -CLEARLY_LOWER) return ending(point, 'lower minimum');
    if (Math.abs(risen - rise) < RISE_TOLERANCE * rise || above - below < BRACKET_TOLERANCE * below)
      return ending(point, point.converged ? 'found' : 'failed');
    if (risen < rise && t >= farthest) return ending(point, 'limit');
    if (risen < rise) {
      below = t;
      from = point;
    } else above = t;
    // The root of the rise is nearly straight, and its slope is the held parameters' own.
    const slope = inner(
      held.map((i) => point.gradient[i]),
      direction,
    );
    const newton = t + (2 * (Math.sqrt(rise * risen) - risen)) / slope;
    const cautious = above < Infinity ? (below + above) / 2 : 3 * t;
    t = Math.min(newton > below && newton < Math.min(above, 4 * t) ? newton : cautious, farthest);
  }
  return ending(from, 'failed');
}

/** The error by the likelihood's own curvature, or a first guess at it. */
export const errorOf = (best: Fitted, i: number): number => Math.sqrt(best.covariance?.[i][i] || 1 / best.metric[i][i]);
const inwardOf = ({ low, high }: Problem, { x }: Fitted, i: number): number =>
  x[i] - low[i] < high[i] - x[i] ? 1 : -1;

/**
 * On a limit the likelihood has a slope, and its curvature says nothing of how far a parameter can move. Its error is
 * then the distance inward at which the profile has risen by ½.
 */
export async function withErrorsOnLimits(problem: Problem, best: Fitted): Promise<Fitted> {
  const { covariance, atLimit, x, gradient } = best;
  if (!covariance || !best.converged || !atLimit.includes(true)) return best;
  const variances = await Promise.all(
    x.map(async (value, i) => {
      if (!atLimit[i]) return covariance[i][i];
      const guess = Math.min(errorOf(best, i), 0.5 / Math.abs(gradient[i]));
      const found = await crossing(viewFor(problem, best, [i]), [inwardOf(problem, best, i) * guess], 0.5);
      return found.status === 'found' || found.status === 'limit' ? (found.x[i] - value) * (found.x[i] - value) : 0;
    }),
  );
  return { ...best, covariance: covariance.map((row, i) => row.with(i, variances[i])) };
}

/** `scale` is the ratio of the true variance to the likelihood's own, as for weighted events. */
export function minos(problem: Problem, best: Fitted, i: number, scale = 1): Promise<Crossing[]> {
  const view = viewFor(problem, best, [i]);
  const error = errorOf(view.best, view.held[0]) * Math.sqrt(scale);
  return Promise.all([-1, 1].map((way) => crossing(view, [way * error], scale / 2)));
}

/** The rise of the profile over three errors to either side; from a limit, up to the rise that three errors would give. */
export async function profileScan(
  problem: Problem,
  best: Fitted,
  i: number,
  scale = 1,
): Promise<{ values: number[]; rises: number[] }> {
  const view = viewFor(problem, best, [i]);
  const [held] = view.held;
  const centre = view.best.x[held];
  const reach = SCAN_ERRORS * errorOf(view.best, held) * Math.sqrt(scale);
  async function endOf(way: number): Promise<number> {
    if (!best.atLimit[i]) return clamp(centre + way * reach, view.problem.low[held], view.problem.high[held]);
    if (way !== inwardOf(problem, best, i)) return centre;
    return (await crossing(view, [way * reach], (scale * SCAN_ERRORS * SCAN_ERRORS) / 2)).x[i];
  }
  const sides = [-1, 1].map(async (way) => {
    const end = await endOf(way);
    const points: Point[] = [];
    for (let step = 1; step <= SCAN_STEPS && end !== centre; step++) {
      const from = points.findLast(isFinitePoint) ?? view.best;
      points.push(
        await profiled(view.problem, view.best, [held], [centre + ((end - centre) * step) / SCAN_STEPS], from),
      );
    }
    return points;
  });
  const [down, up] = await Promise.all(sides);
  const points = [...down.reverse(), view.best, ...up];
  return {
    values: points.map(({ x }) => view.parametersAt(x)[i]),
    rises: points.map(({ value }) => (value - best.value) / scale),
  };
}

/** The closed curve that holds the two parameters with that probability. */
export async function contour(
  problem: Problem,
  best: Fitted,
  [i, j]: Vector,
  probability: number,
  scale = 1,
): Promise<{ x: number[]; y: number[] }> {
  const view = viewFor(problem, best, [i, j]);
  const rise = -log(1 - probability) * scale;
  const [first, second] = view.held.map((held) => errorOf(view.best, held));
  const correlation = (view.best.covariance?.[view.held[0]][view.held[1]] ?? 0) / (first * second);
  const crossings = await Promise.all(
    range(CONTOUR_POINTS).map((k) => {
      const [u, v] = [cos, sin].map((part) => Math.sqrt(2 * rise) * part((2 * Math.PI * k) / CONTOUR_POINTS));
      return crossing(
        view,
        [first * u, second * (correlation * u + Math.sqrt(1 - correlation * correlation) * v)],
        rise,
      );
    }),
  );
  const found = [...crossings, crossings[0]].filter(({ status }) => status === 'found' || status === 'limit');
  return { x: found.map(({ x }) => x[i]), y: found.map(({ x }) => x[j]) };
}
