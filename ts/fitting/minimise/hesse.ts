// Second derivatives from differences of the exact gradient, all taken in one batch.
import { range } from '../../numeric/linalg.js';
import { cholesky, eigensystem, type Matrix, matrixOf, type Vector } from '../../numeric/matrix.js';
import { isFinitePoint, type Point, pointAt, type Problem } from './problem.js';

/** In errors with the other parameters held. Wide enough to average over kinks, and narrow for the third derivative. */
const STEP = 0.05;
/** As shares of a parameter's size: the step before its error is known, and the least, which is some fifty roundings. */
const FIRST_STEP = 1e-6;
const LEAST_STEP = 1e-14;
const MOST_RETAKES = 2;

/** The gradient's change per unit of one parameter. It steps one way only if asked to, or at a limit. */
async function column(problem: Problem, point: Point, i: number, size: number, bothWays: boolean): Promise<Vector> {
  const room = [problem.high[i] - point.x[i], point.x[i] - problem.low[i]];
  for (let step = Math.min(size, Math.max(...room) / 2), tries = 0; tries < 6; step /= 10, tries++) {
    const ways = [1, -1].filter((_, side) => room[side] >= step).slice(0, bothWays || tries > 0 ? 2 : 1);
    const moved = await Promise.all(ways.map((way) => pointAt(problem, point.x.with(i, point.x[i] + way * step))));
    const [a, b = point] = moved.filter(isFinitePoint);
    if (a) return a.gradient.map((slope, j) => (slope - b.gradient[j]) / (a.x[i] - b.x[i]));
  }
  return point.gradient.map(() => NaN);
}

async function hessianWith(problem: Problem, point: Point, steps: Vector, bothWays: boolean): Promise<Matrix> {
  const columns = await Promise.all(steps.map((step, i) => column(problem, point, i, step, bothWays)));
  return matrixOf(steps.length, steps.length, (i, j) => (columns[i][j] + columns[j][i]) / 2);
}

const guessedScale = ({ low, high }: Problem, x: number, i: number): number =>
  Math.min(high[i] - low[i], Math.abs(x) || 1);

/** A first, rough Hessian, before the errors are known. */
export async function roughHessian(problem: Problem, point: Point): Promise<Matrix> {
  let steps = point.x.map((x, i) => FIRST_STEP * guessedScale(problem, x, i));
  for (let round = 0; ; round++) {
    const hessian = await hessianWith(problem, point, steps, false);
    // A value far from zero, such as a Julian date, may be known far better than to a millionth.
    const inErrors = steps.map((step, i) => step * Math.sqrt(Math.abs(hessian[i][i])));
    if (round === MOST_RETAKES || !inErrors.some((length) => length > 1)) return hessian;
    steps = steps.map((step, i) =>
      inErrors[i] > 1 ? Math.max((STEP * step) / inErrors[i], LEAST_STEP * Math.abs(point.x[i])) : step,
    );
  }
}

/** `guess` gives the steps. They are taken again where it was far off. */
export async function hesse(problem: Problem, point: Point, guess: Matrix, size = STEP): Promise<Matrix> {
  const stepOf = (curvature: number, i: number): number => {
    const step = curvature > 0 ? size / Math.sqrt(curvature) : 1e-4 * guessedScale(problem, point.x[i], i);
    return Math.max(Math.min(step, (problem.high[i] - problem.low[i]) / 100), LEAST_STEP * Math.abs(point.x[i]));
  };
  const stepsOf = (matrix: Matrix): number[] => matrix.map((row, i) => stepOf(row[i], i));
  let steps = stepsOf(guess);
  for (let round = 0; ; round++) {
    const hessian = await hessianWith(problem, point, steps, true);
    const better = stepsOf(hessian);
    if (round === MOST_RETAKES || better.every((step, i) => step > steps[i] / 4)) return hessian;
    steps = better;
  }
}

/** The direction that curves down most, a standard error long, if any does. Parameters without effect take no part. */
export function downwardOf(
  hessian: Matrix,
  problem: Problem,
  x: Vector,
  held: readonly boolean[],
): number[] | undefined {
  const scales = x.map((_, i) => Math.sqrt(Math.abs(hessian[i][i])));
  const among = range(x.length).filter((i) => !held[i] && scales[i] * guessedScale(problem, x[i], i) > 0.01);
  const { values, vectors } = eigensystem(among.map((i) => among.map((j) => hessian[i][j] / (scales[i] * scales[j]))));
  const least = Math.min(...values);
  const vector = vectors[values.indexOf(least)];
  return least < -1e-4
    ? scales.map((scale, i) => vector[among.indexOf(i)] / (scale * Math.sqrt(-least)) || 0)
    : undefined;
}

/** The nearest matrix that a descent can use: each direction's curvature made positive, and none far below the rest. */
export function madePositive(hessian: Matrix, problem: Problem, x: Vector, least: number): Matrix {
  const n = x.length;
  const scales = range(n).map((i) => Math.sqrt(Math.abs(hessian[i][i])) || 1 / guessedScale(problem, x[i], i));
  const scaled = matrixOf(n, n, (i, j) => (i === j ? 1 : hessian[i][j] / (scales[i] * scales[j]) || 0));
  // A factorisation shows that nothing needs to change, in a hundredth of the time that the eigenvalues take.
  if (cholesky(scaled.map((row, i) => row.with(i, 1 - least))))
    return matrixOf(n, n, (i, j) => scales[i] * scales[j] * scaled[i][j]);
  const { values, vectors } = eigensystem(scaled);
  const sizes = values.map((value) => Math.max(Math.abs(value), least));
  return matrixOf(
    n,
    n,
    (i, j) => scales[i] * scales[j] * sizes.reduce((sum, size, k) => sum + size * vectors[k][i] * vectors[k][j], 0),
  );
}
