// Where parameters are almost fully correlated, as a line's intercept and slope are at Julian dates, their Hessian has
// too few digits to be inverted. The problem is then taken in a frame whose axes are uncorrelated and an error long.
import { clamp, range } from '../../numeric/linalg.js';
import { applied, eigensystem, inner, type Matrix, matrixOf, transposed, type Vector } from '../../numeric/matrix.js';
import type { Problem } from './problem.js';

/** A Cholesky pivot below this share of its diagonal element calls for a frame. */
export const WELL_CONDITIONED = 1e-5;
/** In lengths of the axes: a point this far beyond a limit is on it, but for rounding. */
const ON_A_LIMIT = 1e-9;

/** x = origin + axes·u. `axes` has a row for each parameter, and a column for each coordinate. */
export interface Frame {
  origin: Vector;
  axes: Matrix;
}

export const identity = (n: number): Matrix => matrixOf(n, n, (i, j) => +(i === j));
export const placeIn = ({ origin, axes }: Frame, u: Vector): number[] => origin.map((x, i) => x + inner(axes[i], u));
export const covarianceAlong = (axes: Matrix): Matrix => axes.map((row) => applied(axes, row));

/** Its coordinates have no limits of their own: beyond those of the parameters, it has no value. */
export function inFrame(problem: Problem, frame: Frame): Problem {
  const columns = transposed(frame.axes);
  const slack = frame.axes.map((row) => ON_A_LIMIT * Math.sqrt(inner(row, row)));
  return {
    low: columns.map(() => -Infinity),
    high: columns.map(() => Infinity),
    async evaluate(u) {
      const x = placeIn(frame, u);
      const within = x.map((value, i) => clamp(value, problem.low[i], problem.high[i]));
      if (x.some((value, i) => !(Math.abs(value - within[i]) <= slack[i])))
        return { value: NaN, gradient: u.map(() => NaN) };
      const { value, gradient } = await problem.evaluate(within);
      return { value, gradient: applied(columns, gradient) };
    },
  };
}

/** Axes along which a Hessian in the given ones becomes the identity. No curvature counts as less than `least`. */
export function whitened(axes: Matrix, hessian: Matrix, least: number): { axes: Matrix; curvatures: number[] } {
  const { values, vectors } = eigensystem(hessian);
  const lengths = values.map((value) => 1 / Math.sqrt(Math.max(Math.abs(value), least)));
  return { axes: axes.map((row) => vectors.map((vector, k) => inner(row, vector) * lengths[k])), curvatures: values };
}

/** The same frame, turned so that the kth of the `leading` parameters moves only with the first k + 1 coordinates. */
export function turnedToward(axes: Matrix, leading: Vector): Matrix {
  const size = axes[0].length;
  const basis: number[][] = [];
  const remainderOf = (vector: Vector): number[] =>
    // A second pass takes off what rounding left of the first.
    [...basis, ...basis].reduce(
      (rest, unit) => {
        const along = inner(rest, unit);
        return rest.map((value, i) => value - along * unit[i]);
      },
      [...vector],
    );
  const add = (vector: Vector): void =>
    void basis.push(vector.map((value) => value / Math.sqrt(inner(vector, vector))));
  for (const i of leading) add(remainderOf(axes[i]));
  while (basis.length < size)
    add(
      identity(size)
        .map(remainderOf)
        .reduce((a, b) => (inner(b, b) > inner(a, a) ? b : a)),
    );
  return axes.map((row, i) =>
    range(size).map((k) => (leading.includes(i) && k > leading.indexOf(i) ? 0 : inner(row, basis[k]))),
  );
}
