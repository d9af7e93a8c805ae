// Small dense symmetric matrices, as lists of rows.
import { range } from './linalg.js';

export type Matrix = number[][];
export type Vector = readonly number[];

export const matrixOf = (rows: number, columns: number, element: (i: number, j: number) => number): Matrix =>
  range(rows).map((i) => range(columns).map((j) => element(i, j)));

export function inner(a: ArrayLike<number>, b: ArrayLike<number>): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}

export const applied = (matrix: Matrix, vector: ArrayLike<number>): number[] => matrix.map((row) => inner(row, vector));
export const transposed = (a: Matrix): Matrix => matrixOf(a[0]?.length ?? 0, a.length, (i, j) => a[j][i]);
export const submatrix = (a: Matrix, kept: Vector): Matrix => kept.map((i) => kept.map((j) => a[i][j]));

export function multiplied(a: Matrix, b: Matrix): Matrix {
  const columns = transposed(b);
  return a.map((row) => applied(columns, row));
}

/** `value` less the first `count` products, taken off one by one. */
function lessProducts(value: number, a: ArrayLike<number>, b: ArrayLike<number>, count: number): number {
  for (let k = 0; k < count; k++) value -= a[k] * b[k];
  return value;
}

/** L with L·Lᵀ = A, its row i holding i + 1 numbers. Undefined unless each pivot keeps more than `least` of its diagonal element. */
export function cholesky(a: readonly ArrayLike<number>[], least = 0): Matrix | undefined {
  const lower: Matrix = [];
  for (let i = 0; i < a.length; i++) {
    const row: number[] = [];
    for (let j = 0; j < i; j++) row.push(lessProducts(a[i][j], row, lower[j], j) / lower[j][j]);
    const pivot = lessProducts(a[i][i], row, row, i);
    if (!(pivot > least * a[i][i] && pivot > 0 && pivot < Infinity)) return undefined;
    row.push(Math.sqrt(pivot));
    lower.push(row);
  }
  return lower;
}

/** x with L·x = b. */
export function solveLower(lower: Matrix, b: ArrayLike<number>): number[] {
  const x: number[] = [];
  for (let i = 0; i < lower.length; i++) x.push(lessProducts(b[i], lower[i], x, i) / lower[i][i]);
  return x;
}

/** x with L·Lᵀ·x = b. */
export function solveFactored(lower: Matrix, b: ArrayLike<number>): number[] {
  const x = solveLower(lower, b);
  for (let i = x.length; i-- > 0;) {
    for (let k = i + 1; k < x.length; k++) x[i] -= lower[k][i] * x[k];
    x[i] /= lower[i][i];
  }
  return x;
}

/** x with A·x = b, from the lower triangle of A's rows laid end to end. Undefined unless A is positive definite. */
export function solvePositive(matrix: ArrayLike<number>, b: ArrayLike<number>): Float64Array | undefined {
  const [all, n] = [new Float64Array(matrix), b.length];
  const lower = cholesky(range(n).map((i) => all.subarray(i * n, (i + 1) * n)));
  return lower && new Float64Array(solveFactored(lower, b));
}

/** Of a positive definite matrix; otherwise undefined. */
export function inverse(a: Matrix, least = 0): Matrix | undefined {
  const lower = cholesky(a, least);
  const columns =
    lower &&
    a.map((_, i) =>
      solveFactored(
        lower,
        a.map((_, j) => +(i === j)),
      ),
    );
  return columns && matrixOf(a.length, a.length, (i, j) => columns[Math.min(i, j)][Math.max(i, j)]);
}

/** By Jacobi's rotations. `vectors[k]` belongs to `values[k]`; they are in no order. */
export function eigensystem(symmetric: Matrix): { values: number[]; vectors: Matrix } {
  const n = symmetric.length;
  const a = symmetric.map((row) => [...row]);
  const vectors = matrixOf(n, n, (i, j) => +(i === j));
  for (let sweep = 0, turned = true; turned && sweep < 60; sweep++) {
    turned = false;
    for (let p = 0; p < n; p++)
      for (let q = p + 1; q < n; q++) {
        if (!(Math.abs(a[p][q]) > 1e-17 * Math.sqrt(Math.abs(a[p][p] * a[q][q])))) continue;
        turned = true;
        const ratio = (a[q][q] - a[p][p]) / (2 * a[p][q]);
        const tangent = (ratio < 0 ? -1 : 1) / (Math.abs(ratio) + Math.sqrt(ratio * ratio + 1));
        const c = 1 / Math.sqrt(tangent * tangent + 1);
        const s = tangent * c;
        for (const row of a) [row[p], row[q]] = [c * row[p] - s * row[q], s * row[p] + c * row[q]];
        for (const [x, y] of [
          [a[p], a[q]],
          [vectors[p], vectors[q]],
        ])
          for (let k = 0; k < n; k++) [x[k], y[k]] = [c * x[k] - s * y[k], s * x[k] + c * y[k]];
        a[p][q] = a[q][p] = 0;
      }
  }
  return { values: a.map((row, i) => row[i]), vectors };
}
