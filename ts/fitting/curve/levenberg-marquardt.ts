// Least squares with limits, by Levenberg and Marquardt's method in a trust region (Moré, 1978, doi:10.1007/BFb0067700).
// It works on the Jacobian's triangular factor and never on JᵀJ, which has half the digits.
import { clamp, range, square, sum } from '../../numeric/linalg.js';
import { inner, type Matrix, solveLower, type Vector } from '../../numeric/matrix.js';
import type { Factored } from './jacobian.js';

const MOST_STEPS = 5000;
const MOST_FINAL_STEPS = 50;
const MOST_DAMPINGS = 60;
/** As shares of χ²: a fall that rounding hides, one that leaves the minimum as good as found, and one not worth a step. */
const UNSEEN_FALL = 1e-13;
const NEGLIGIBLE_FALL = 1e-8;
const NO_FALL = 1e-24;
/** Of χ², the most that rounding of the parameters may excuse. */
const MOST_ROUNDING = 1e-4;
/** A column with less than this share outside the span of the others is one of them, but for rounding. */
const DEPENDENT = 1e-12;
/** The actual fall as a share of the promised one: below it a step is refused, the region shrinks, and above it the region grows. */
const GAIN = { refused: 1e-4, poor: 0.25, good: 0.75 };
/** In the parameters' own sizes. */
const RELATIVE_RADIUS = { first: 0.5, most: 2 };

/** The residuals near a point, as a linear function of the step. */
export interface Linearised extends Pick<Factored, 'lower' | 'projected'> {
  x: Vector;
  chi2: number;
}

export interface Squares {
  /** Undefined where the model is not finite. */
  at(x: Vector): Promise<Linearised | undefined>;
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

/** Half that of χ². */
export const gradientOf = ({ lower, projected }: Linearised): number[] => lower.map((row) => inner(row, projected));
const columnNorms = ({ lower }: Linearised): number[] => lower.map((row) => Math.sqrt(inner(row, row)));
const padded = (values: Vector, length: number): number[] => range(length).map((i) => values[i] ?? 0);

interface Triangle {
  /** The places of the columns that do not depend on earlier ones. */
  kept: number[];
  lower: Matrix;
  projected: number[];
}

/** By the modified Gram-Schmidt process, which is stable for least squares when the residuals go through it too. */
export function triangleOf(columns: readonly Vector[], residuals: Vector): Triangle {
  const length = residuals.length;
  const basis: number[][] = [];
  const decompose = (vector: Vector): { along: number[]; rest: number[] } => {
    const rest = padded(vector, length);
    const along = basis.map((unit) => {
      const share = inner(unit, rest);
      for (let i = 0; i < length; i++) rest[i] -= share * unit[i];
      return share;
    });
    return { along, rest };
  };
  const kept: number[] = [];
  const lower: Matrix = [];
  for (const [place, column] of columns.entries()) {
    const { along, rest } = decompose(column);
    const norm = Math.sqrt(inner(rest, rest));
    if (!(norm > DEPENDENT * Math.sqrt(inner(column, column)))) continue;
    kept.push(place);
    lower.push([...along, norm]);
    basis.push(rest.map((value) => value / norm));
  }
  return { kept, lower, projected: decompose(residuals).along };
}

/** x with lowerᵀ·x = b. */
export function solveUpper(lower: Matrix, b: Vector): number[] {
  const x = [...b];
  for (let i = x.length - 1; i >= 0; i--) {
    for (let k = i + 1; k < x.length; k++) x[i] -= lower[k][i] * x[k];
    x[i] /= lower[i][i];
  }
  return x;
}

/** The step that minimises |columns·step + residuals|² + damping·|step|², and Hebden's factor for the next damping. */
function dampedStep(
  columns: readonly Vector[],
  residuals: Vector,
  damping: number,
): { step: number[]; stiffness: number } {
  const extra = damping > 0 ? columns.length : 0;
  const tall = columns.map((column, k) => [
    ...padded(column, residuals.length),
    ...range(extra).map((l) => (l === k ? Math.sqrt(damping) : 0)),
  ]);
  const { kept, lower, projected } = triangleOf(tall, padded(residuals, residuals.length + extra));
  const solved = solveUpper(
    lower,
    projected.map((value) => -value),
  );
  const back = solveLower(lower, solved);
  return {
    step: columns.map((_, k) => solved[kept.indexOf(k)] ?? 0),
    stiffness: inner(solved, solved) / inner(back, back),
  };
}

/** The step that minimises the linear model within |scales · step| ≤ radius, leaving parameters that press on a limit. */
function stepWithin({ low, high }: Squares, at: Linearised, scales: Vector, radius: number): number[] {
  const { x, lower, projected } = at;
  const gradient = gradientOf(at);
  const moving = range(x.length).filter((i) => !(gradient[i] > 0 ? x[i] <= low[i] : x[i] >= high[i]));
  const columns = moving.map((i) => lower[i].map((value) => value / scales[i]));
  let damping = 0;
  let least = 0;
  let most = Math.sqrt(sum(moving.map((i) => square(gradient[i] / scales[i])))) / radius;
  let step: number[] = [];
  for (let round = 0; round < MOST_DAMPINGS; round++) {
    const damped = dampedStep(columns, projected, damping);
    step = damped.step;
    const length = Math.sqrt(inner(step, step));
    if (length <= 1.1 * radius && (damping === 0 || length >= 0.9 * radius)) break;
    if (length > radius) least = damping;
    else most = damping;
    // 1/length is nearly straight in the damping.
    damping += damped.stiffness * (length / radius - 1);
    if (!(damping > least && damping < most)) damping = Math.max(Math.sqrt(least * most), 1e-3 * most);
  }
  return x.map((_, i) => (step[moving.indexOf(i)] ?? 0) / scales[i]);
}

const fullStep = (problem: Squares, at: Linearised): number[] =>
  stepWithin(
    problem,
    at,
    columnNorms(at).map((norm) => norm || 1),
    Infinity,
  );

/** The fall of χ² that the linear model promises. */
function fallOf({ lower, projected }: Linearised, step: Vector): number {
  const change = projected.map((_, k) => lower.reduce((all, row, i) => all + (row[k] ?? 0) * step[i], 0));
  return -2 * inner(change, projected) - inner(change, change);
}

const promiseAt = (problem: Squares, at: Linearised): number => fallOf(at, fullStep(problem, at));
const movedBy = ({ low, high }: Squares, { x }: Linearised, step: Vector): number[] =>
  x.map((value, i) => clamp(value + step[i], low[i], high[i]));

/** By how much χ² is uncertain. Large terms that cancel, such as a + b·t at Julian dates, carry their own rounding. */
function noiseAt({ noise }: Squares, at: Linearised): number {
  const ofParameters = sum(columnNorms(at).map((norm, i) => square(Number.EPSILON * norm * at.x[i])));
  return noise + Math.min(ofParameters + Math.sqrt(ofParameters * at.chi2), MOST_ROUNDING * at.chi2 + ofParameters);
}

async function descend(problem: Squares, start: Linearised, relative: boolean): Promise<Linearised> {
  const sizeOf = (at: Linearised, i: number): number =>
    Math.max(Math.abs(at.x[i]), 0.1 * Math.abs(start.x[i])) || Math.sqrt(start.chi2) / columnNorms(start)[i];
  let point = start;
  let scales = columnNorms(start).map((norm) => norm || 1);
  const lengthOf = (step: Vector): number => Math.sqrt(sum(step.map((value, i) => square(value * scales[i]))));
  let radius = relative ? RELATIVE_RADIUS.first : Math.max(lengthOf(start.x), Math.sqrt(start.chi2));
  for (let round = 0; round < MOST_STEPS && promiseAt(problem, point) > UNSEEN_FALL * point.chi2; round++) {
    const norms = columnNorms(point);
    scales = scales.map((scale, i) => (relative ? 1 / sizeOf(point, i) || 1 : Math.max(scale, norms[i])));
    const x = movedBy(problem, point, stepWithin(problem, point, scales, radius));
    const step = x.map((value, i) => value - point.x[i]);
    if (step.every((value) => value === 0)) break;
    const next = await problem.at(x);
    const promised = fallOf(point, step);
    const gain = next && promised > 0 ? (point.chi2 - next.chi2) / promised : -1;
    if (gain < GAIN.poor) radius = Math.min(radius, lengthOf(step)) / (gain < 0 ? 4 : 2);
    else if (gain > GAIN.good)
      radius = Math.min(Math.max(radius, 2 * lengthOf(step)), relative ? RELATIVE_RADIUS.most : Infinity);
    if (next && gain > GAIN.refused) point = next;
    else if (promised > 0 && promised < Number.EPSILON * point.chi2) break;
  }
  return point;
}

/**
 * With `relative`, steps are measured against the parameters' own sizes, and otherwise by their effect on the
 * residuals. The first keeps a parameter from running off to where it has no effect; the second is the quicker.
 */
export async function leastSquares(problem: Squares, start: Linearised, relative: boolean): Promise<Solution> {
  let point = await descend(problem, start, relative);
  // The gradient still points the way where χ² is level to rounding.
  let promise = promiseAt(problem, point);
  const tolerance = (): number => NEGLIGIBLE_FALL * point.chi2 + noiseAt(problem, point);
  for (let round = 0; round < MOST_FINAL_STEPS && promise > NO_FALL * point.chi2; round++) {
    const next = await problem.at(movedBy(problem, point, fullStep(problem, point)));
    const left = next ? promiseAt(problem, next) : Infinity;
    if (!next || !(left < promise && next.chi2 <= point.chi2 + tolerance())) break;
    point = next;
    promise = left;
  }
  return { ...point, promise, converged: promise <= tolerance() };
}
