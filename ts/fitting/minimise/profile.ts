// The profile likelihood: MINOS errors, scans and contours.
import { clamp, range } from '../../runtime/linalg.js';
import { cos, log, sin } from '../../runtime/math.js';
import { cholesky, inner, solveFactored, submatrix, type Vector } from '../../runtime/matrix.js';
import { type Fitted, migrad } from './migrad.js';
import { isFinitePoint, type Point, pointAt, type Problem } from './problem.js';

const RISE_TOLERANCE = 1e-4;
const CONTOUR_POINTS = 40;
export const CONTOUR_LEVELS = [0.683, 0.954];

export interface Crossing {
  x: Vector;
  status: 'found' | 'limit' | 'failed' | 'lower minimum';
}

/** The minimum with some parameters held at `values`, from near `from`, a minimum with them held elsewhere. */
async function profiled(
  problem: Problem,
  best: Fitted,
  held: Vector,
  values: Vector,
  from: Point,
): Promise<Point & { converged: boolean }> {
  const others = range(best.x.length).filter((i) => !held.includes(i));
  const metric = submatrix(best.metric, others);
  const whole = (x: Vector): number[] => best.x.map((_, i) => values[held.indexOf(i)] ?? x[others.indexOf(i)]);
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
  const pulls = others.map(
    (i) =>
      -inner(
        held.map((j) => best.metric[i][j]),
        held.map((j, k) => values[k] - from.x[j]),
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

/** Where the profile has risen by `rise` along a direction, in which the parabola would reach it at 1. */
async function crossing(
  problem: Problem,
  best: Fitted,
  held: Vector,
  direction: Vector,
  rise: number,
): Promise<Crossing> {
  const limits = held.map((i, k) => (direction[k] > 0 ? problem.high[i] : problem.low[i]));
  const farthest = Math.min(
    ...held.map((i, k) => (direction[k] === 0 ? Infinity : (limits[k] - best.x[i]) / direction[k])),
  );
  let [below, above, t] = [0, Infinity, Math.min(1, farthest)];
  let from: Point = best;
  for (let round = 0; round < 40; round++) {
    const values = held.map((i, k) => clamp(best.x[i] + t * direction[k], problem.low[i], problem.high[i]));
    const point = await profiled(problem, best, held, values, from);
    const risen = point.value - best.value;
    if (risen < -0.01) return { x: point.x, status: 'lower minimum' };
    if (Math.abs(risen - rise) < RISE_TOLERANCE * rise || above - below < 1e-5 * below)
      return { x: point.x, status: point.converged ? 'found' : 'failed' };
    if (risen < rise && t >= farthest) return { x: point.x, status: 'limit' };
    if (risen < rise) [below, from] = [t, point];
    else above = t;
    // The root of the rise is nearly straight, and its slope is the held parameters' own.
    const slope = inner(
      held.map((i) => point.gradient[i]),
      direction,
    );
    const newton = t + (2 * (Math.sqrt(rise * risen) - risen)) / slope;
    t = Math.min(
      newton > below && newton < Math.min(above, 4 * t) ? newton : above < Infinity ? (below + above) / 2 : 3 * t,
      farthest,
    );
  }
  return { x: from.x, status: 'failed' };
}

/** What the likelihood's own curvature makes of a parameter's error. */
const errorOf = (best: Fitted, i: number): number => Math.sqrt(best.covariance?.[i][i] || 1 / best.metric[i][i]);

/** `scale` is the ratio of the true variance to the likelihood's own, as for weighted events. */
export function minos(problem: Problem, best: Fitted, i: number, scale = 1): Promise<Crossing[]> {
  return Promise.all(
    [-1, 1].map((way) => crossing(problem, best, [i], [way * errorOf(best, i) * Math.sqrt(scale)], scale / 2)),
  );
}

/** The rise of the profile over three errors to either side. */
export async function profileScan(
  problem: Problem,
  best: Fitted,
  i: number,
  scale = 1,
): Promise<{ values: number[]; rises: number[] }> {
  const sides = [-1, 1].map(async (way) => {
    const end = clamp(best.x[i] + 3 * way * errorOf(best, i) * Math.sqrt(scale), problem.low[i], problem.high[i]);
    const points: Point[] = [];
    for (let step = 1; step <= 12 && end !== best.x[i]; step++)
      points.push(
        await profiled(
          problem,
          best,
          [i],
          [best.x[i] + ((end - best.x[i]) * step) / 12],
          points.findLast(isFinitePoint) ?? best,
        ),
      );
    return points;
  });
  const [down, up] = await Promise.all(sides);
  const points = [...down.reverse(), best, ...up];
  return { values: points.map(({ x }) => x[i]), rises: points.map(({ value }) => (value - best.value) / scale) };
}

/** The closed curve that holds the two parameters with that probability. */
export async function contour(
  problem: Problem,
  best: Fitted,
  [i, j]: Vector,
  probability: number,
  scale = 1,
): Promise<{ x: number[]; y: number[] }> {
  const rise = -log(1 - probability) * scale;
  const [first, second] = [errorOf(best, i), errorOf(best, j)];
  const correlation = (best.covariance?.[i][j] ?? 0) / (first * second);
  const crossings = await Promise.all(
    range(CONTOUR_POINTS).map((k) => {
      const [u, v] = [cos, sin].map((part) => Math.sqrt(2 * rise) * part((2 * Math.PI * k) / CONTOUR_POINTS));
      return crossing(
        problem,
        best,
        [i, j],
        [first * u, second * (correlation * u + Math.sqrt(1 - correlation * correlation) * v)],
        rise,
      );
    }),
  );
  const found = [...crossings, crossings[0]].filter(({ status }) => status === 'found' || status === 'limit');
  return { x: found.map(({ x }) => x[i]), y: found.map(({ x }) => x[j]) };
}
