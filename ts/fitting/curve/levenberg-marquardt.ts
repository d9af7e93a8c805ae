// Least squares with limits, by Levenberg and Marquardt's method in a trust region (Moré, 1978, doi:10.1007/BFb0067700).
import { clamp, range } from '../../runtime/linalg.js';
import {
  applied,
  cholesky,
  inner,
  type Matrix,
  solveFactored,
  solveLower,
  submatrix,
  type Vector,
} from '../../runtime/matrix.js';

const MOST_STEPS = 5000;
/** Of χ², which rounding does not let a step show. */
const UNSEEN_FALL = 1e-13;

/** χ², half its gradient, and JᵀJ. */
export interface Linearised {
  x: Vector;
  chi2: number;
  gradient: Vector;
  normal: Matrix;
}

export interface Squares {
  at(x: Vector): Promise<Linearised>;
  low: Vector;
  high: Vector;
  /** The χ² that rounding of the data alone would give. */
  noise: number;
}

export interface Solution extends Linearised {
  converged: boolean;
  /** The fall of χ² that a full Gauss-Newton step promises. */
  promise: number;
}

export const isUsable = ({ chi2, gradient, normal }: Linearised): boolean =>
  [chi2, ...gradient, ...normal.flat()].every(Number.isFinite);

/** The step that minimises the linear model within |scales · step| ≤ radius, leaving parameters that press on a limit. */
function stepWithin(
  { low, high }: Squares,
  { x, gradient, normal }: Linearised,
  scales: Vector,
  radius: number,
): number[] {
  const moving = range(x.length).filter((i) => !(gradient[i] > 0 ? x[i] <= low[i] : x[i] >= high[i]));
  const matrix = submatrix(normal, moving).map((row, k) =>
    row.map((value, l) => value / (scales[moving[k]] * scales[moving[l]])),
  );
  const downhill = moving.map((i) => -gradient[i] / scales[i]);
  let [damping, least, most] = [0, 0, Math.sqrt(inner(downhill, downhill)) / radius];
  let step = downhill.map(() => 0);
  for (let round = 0; round < 60; round++) {
    const factor = cholesky(matrix.map((row, k) => row.with(k, row[k] * (1 + 1e-15) + damping + 1e-300)));
    const length = factor ? Math.sqrt(inner((step = solveFactored(factor, downhill)), step)) : Infinity;
    if (length <= 1.1 * radius && (damping === 0 || length >= 0.9 * radius) && (factor || radius < Infinity)) break;
    if (length > radius) least = damping;
    else most = damping;
    // Hebden's step: 1/length is nearly straight in the damping.
    const back = factor ? solveLower(factor, step) : [];
    damping += ((length * length) / inner(back, back)) * (length / radius - 1);
    if (!(damping > least && damping < most)) damping = Math.max(Math.sqrt(least * most), 1e-3 * most);
  }
  return x.map((_, i) => (step[moving.indexOf(i)] ?? 0) / scales[i]);
}

const fallOf = ({ gradient, normal }: Linearised, step: Vector): number =>
  -2 * inner(gradient, step) - inner(step, applied(normal, step));
const columnNorms = ({ normal }: Linearised): number[] => normal.map((row, i) => Math.sqrt(row[i]));

/**
 * With `relative`, steps are measured against the parameters' own sizes, and otherwise by their effect on the
 * residuals. The first keeps a parameter from running off to where it has no effect; the second is the quicker.
 */
export async function leastSquares(problem: Squares, start: Linearised, relative: boolean): Promise<Solution> {
  const moved = ({ x }: Linearised, step: Vector): number[] =>
    x.map((value, i) => clamp(value + step[i], problem.low[i], problem.high[i]));
  const fullStep = (at: Linearised): number[] =>
    stepWithin(
      problem,
      at,
      columnNorms(at).map((norm) => norm || 1),
      1e150,
    );
  const sizeOf = (at: Linearised, i: number): number =>
    Math.max(Math.abs(at.x[i]), 0.1 * Math.abs(start.x[i])) || Math.sqrt(start.chi2) / columnNorms(start)[i];
  let point = start;
  let scales = columnNorms(start).map((norm) => norm || 1);
  const lengthOf = (step: Vector): number =>
    Math.sqrt(step.reduce((sum, value, i) => sum + value * scales[i] * value * scales[i], 0));
  let radius = relative ? 0.5 : Math.max(lengthOf(start.x), Math.sqrt(start.chi2));
  for (let round = 0; round < MOST_STEPS && fallOf(point, fullStep(point)) > UNSEEN_FALL * point.chi2; round++) {
    scales = scales.map((scale, i) => (relative ? 1 / sizeOf(point, i) || 1 : Math.max(scale, columnNorms(point)[i])));
    const x = moved(point, stepWithin(problem, point, scales, radius));
    const step = x.map((value, i) => value - point.x[i]);
    if (step.every((value) => value === 0)) break;
    const next = await problem.at(x);
    const ratio = isUsable(next) && fallOf(point, step) > 0 ? (point.chi2 - next.chi2) / fallOf(point, step) : -1;
    if (ratio < 0.25) radius = Math.min(radius, lengthOf(step)) / (ratio < 0 ? 4 : 2);
    else if (ratio > 0.75) radius = Math.min(Math.max(radius, 2 * lengthOf(step)), relative ? 2 : Infinity);
    if (ratio > 1e-4) point = next;
    else if (fallOf(point, step) < 1e-16 * point.chi2 && fallOf(point, step) > 0) break;
  }

  // The gradient still points the way where χ² is level to rounding.
  let promise = fallOf(point, fullStep(point));
  const isNear = (): boolean => promise <= 1e-8 * point.chi2 + problem.noise;
  for (let round = 0; round < 50 && isNear() && promise > 1e-24 * point.chi2; round++) {
    const next = await problem.at(moved(point, fullStep(point)));
    const left = isUsable(next) ? fallOf(next, fullStep(next)) : Infinity;
    if (!(left < promise && next.chi2 <= point.chi2 * (1 + 1e-8) + problem.noise)) break;
    [point, promise] = [next, left];
  }
  return { ...point, promise, converged: isNear() };
}
