// A minimum with its covariance: MIGRAD and HESSE in turn, and in a frame where the parameters are badly scaled.
import { clamp, indicesWhere } from '../../numeric/linalg.js';
import { cholesky, inverse, type Matrix, matrixOf, multiplied, submatrix } from '../../numeric/matrix.js';
import { covarianceAlong, type Frame, identity, inFrame, placeIn, WELL_CONDITIONED, whitened } from './frame.js';
import { downwardOf, hesse, madePositive } from './hesse.js';
import { migrad, newtonStep, TOLERANCE } from './migrad.js';
import { isFinitePoint, type Minimum, type Point, pointAt, type Problem } from './problem.js';

const MOST_ROUNDS = 5;
/** A Hessian from differences is singular where a Cholesky pivot falls below this share of its diagonal element. */
const SINGULAR = 1e-9;
/** The least curvature of a descent's metric, as a share of its diagonal. So each new frame is 1,000 times longer at most. */
const LEAST_CURVATURE = 1e-6;
/** In errors with the other parameters held. */
const ON_A_LIMIT = 1e-3;
/** A frame fits the minimum once every curvature in it is within this factor of 1. */
const FITTING_CURVATURE = 4;
/** Along a curved valley without a lowest point, the curvature found depends on the step. This one is a tenth of HESSE's. */
const CHECKING_STEP = 0.005;
const CHECKING_TOLERANCE = 0.1;
/** A pivot below this share of its diagonal element may be no more than the slope that is left beside such a valley. */
const DOUBTFUL = 1e-3;
/** The factor by which true variances may change with the step, or nearer to the minimum. */
const STEADY_VARIANCE = 1.5;

export interface Fitted extends Minimum {
  /** The inverse of the Hessian, with any parameter on a limit held there. Undefined where that is not positive definite. */
  covariance?: Matrix;
  /** Of a badly scaled minimum: uncorrelated axes, an error long, which hold the digits that the covariance has lost. */
  axes?: Matrix;
  atLimit: boolean[];
}

export const insideLimits = (atLimit: readonly boolean[]): number[] => indicesWhere(atLimit.length, (i) => !atLimit[i]);

/** A parameter that presses on a limit does not move with the others, so its row and column are zero. */
export function covarianceOf(hessian: Matrix, atLimit: readonly boolean[]): Matrix | undefined {
  const inside = insideLimits(atLimit);
  const part = inverse(submatrix(hessian, inside), SINGULAR);
  return part && matrixOf(hessian.length, hessian.length, (i, j) => part[inside.indexOf(i)]?.[inside.indexOf(j)] ?? 0);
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
  const moved = (length: number): number[] =>
    at.x.map((x, i) => clamp(x + length * direction[i], problem.low[i], problem.high[i]));
  const tries = await Promise.all([1, -1, 0.1, -0.1].map((length) => pointAt(problem, moved(length))));
  return tries.find((point) => isFinitePoint(point) && point.value < at.value - TOLERANCE);
}

/** MIGRAD and then HESSE, again for as long as the true Hessian shows that the minimum is further on. */
async function minimiseDirectly(problem: Problem, start: Point, known?: Matrix): Promise<Fitted> {
  for (let round = 0; ; round++) {
    const minimum = await migrad(problem, start, known);
    const hessian = await hesse(problem, minimum, minimum.metric);
    const atLimit = minimum.x.map(
      (x, i) => Math.min(x - problem.low[i], problem.high[i] - x) * Math.sqrt(minimum.metric[i][i]) < ON_A_LIMIT,
    );
    const covariance = covarianceOf(hessian, atLimit);
    const lower =
      covariance || round === MOST_ROUNDS ? undefined : await offTheSaddle(problem, minimum, hessian, atLimit);
    if (lower) {
      start = lower;
      known = undefined;
      continue;
    }
    known = cholesky(hessian, SINGULAR) ? hessian : madePositive(hessian, problem, minimum.x, LEAST_CURVATURE);
    const edm = newtonStep(problem, minimum, known)?.edm ?? Infinity;
    const isStuck = round > 0 && minimum.value >= start.value;
    if (edm < 5 * TOLERANCE || isStuck || round === MOST_ROUNDS)
      return { ...minimum, converged: edm < 100 * TOLERANCE, edm, metric: known, covariance, atLimit };
    start = minimum;
  }
}

/** The minimum in a frame that fits it, unless the curvature there depends on the step. */
async function confirmedIn(problem: Problem, frame: Frame, rough: Fitted): Promise<Fitted | undefined> {
  const framed = inFrame(problem, frame);
  const unit = identity(framed.low.length);
  const best = await minimiseDirectly(
    framed,
    await pointAt(
      framed,
      framed.low.map(() => 0),
    ),
    unit,
  );
  const factor = best.converged && best.covariance && cholesky(best.covariance);
  if (!factor) return undefined;
  const closer = await hesse(framed, best, best.metric, CHECKING_STEP);
  if (!closer.every((row, k) => Math.abs(row[k] / best.metric[k][k] - 1) < CHECKING_TOLERANCE)) return undefined;
  const axes = multiplied(
    frame.axes,
    matrixOf(unit.length, unit.length, (i, j) => factor[i][j] ?? 0),
  );
  const point = await pointAt(
    problem,
    placeIn(frame, best.x).map((x, i) => clamp(x, problem.low[i], problem.high[i])),
  );
  return { ...rough, ...point, converged: true, edm: best.edm, covariance: covarianceAlong(axes), axes };
}

/** Stretches a frame along the valley, and descends in it, until it fits. Undefined if the valley has no lowest point. */
async function minimiseInFrames(problem: Problem, rough: Fitted): Promise<Fitted | undefined> {
  const inside = insideLimits(rough.atLimit);
  const scales = rough.metric.map((row, i) => 1 / Math.sqrt(row[i]));
  const scaled = matrixOf(rough.x.length, inside.length, (i, k) => (i === inside[k] ? scales[i] : 0));
  const correlations = inside.map((i) => inside.map((j) => rough.metric[i][j] * scales[i] * scales[j]));
  let frame: Frame = { origin: rough.x, axes: whitened(scaled, correlations, LEAST_CURVATURE).axes };
  const zero = inside.map(() => 0);
  const unit = identity(inside.length);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const framed = inFrame(problem, frame);
    const start = await pointAt(framed, zero);
    if (!isFinitePoint(start)) return undefined;
    const minimum = await migrad(framed, start, unit);
    const hessian = await hesse(framed, minimum, unit);
    if (!hessian.flat().every(Number.isFinite)) return undefined;
    const { axes, curvatures } = whitened(frame.axes, hessian, LEAST_CURVATURE);
    frame = { origin: placeIn(frame, minimum.x), axes };
    if (curvatures.every((value) => value > 1 / FITTING_CURVATURE && value < FITTING_CURVATURE))
      return confirmedIn(problem, frame, rough);
  }
  return undefined;
}

/** Whether the variances stay the same a Newton step nearer to the minimum, and with shorter differences. */
async function isSteady(problem: Problem, best: Fitted): Promise<boolean> {
  const { covariance, metric, atLimit } = best;
  const step = newtonStep(problem, best, metric);
  if (!covariance || !step) return false;
  const nearer = await pointAt(
    problem,
    best.x.map((x, i) => clamp(x + step.direction[i], problem.low[i], problem.high[i])),
  );
  const again = covarianceOf(
    await hesse(problem, isFinitePoint(nearer) ? nearer : best, metric, CHECKING_STEP),
    atLimit,
  );
  const ratios = insideLimits(atLimit).map((i) => (again?.[i][i] ?? NaN) / covariance[i][i]);
  return ratios.every((ratio) => ratio > 1 / STEADY_VARIANCE && ratio < STEADY_VARIANCE);
}

/** Descends from a finite point. `known` is a metric to start with. */
export async function minimise(problem: Problem, start: Point, known?: Matrix): Promise<Fitted> {
  const direct = await minimiseDirectly(problem, start, known);
  const inside = submatrix(direct.metric, insideLimits(direct.atLimit));
  if (cholesky(inside, DOUBTFUL)) return direct;
  const steady = await isSteady(problem, direct);
  if (steady && cholesky(inside, WELL_CONDITIONED)) return direct;
  return (await minimiseInFrames(problem, direct)) ?? (steady ? direct : { ...direct, covariance: undefined });
}
