// Displacement tensors, as their elements 11, 22, 33, 12, 13 and 23.
import { sum, clamp } from '../numeric/linalg.js';
import { cos, acos } from '../numeric/math.js';
import { eigensystem } from '../numeric/matrix.js';
import { type Mat3, row, determinant } from '../numeric/vec3.js';

type Tensor = ArrayLike<number>;

const PLACES = [0, 4, 8, 1, 2, 5];

export const traceOf = (tensor: Tensor): number => tensor[0] + tensor[1] + tensor[2];

export const elementsOf = (matrix: Mat3): number[] => PLACES.map((place) => matrix[place]);

export const matrixOfTensor = (e: Tensor): Mat3 => [e[0], e[3], e[4], e[3], e[1], e[5], e[4], e[5], e[2]];

/** The tensor with the same axes, and a function of each eigenvalue. */
export function withEigenvalues(tensor: Tensor, change: (value: number) => number): number[] {
  const matrix = matrixOfTensor(tensor);
  const { values, vectors } = eigensystem([0, 1, 2].map((i) => [...row(matrix, i)]));
  const changed = values.map(change);
  return PLACES.map((place) => sum(vectors.map((v, k) => changed[k] * v[Math.floor(place / 3)] * v[place % 3])));
}

/** The least eigenvalue, less their mean. */
export function leastExcess(tensor: Tensor, at = 0): number {
  const mean = (tensor[at] + tensor[at + 1] + tensor[at + 2]) / 3;
  const xx = tensor[at] - mean;
  const yy = tensor[at + 1] - mean;
  const zz = tensor[at + 2] - mean;
  const xy = tensor[at + 3];
  const xz = tensor[at + 4];
  const yz = tensor[at + 5];
  const size = Math.sqrt((xx * xx + yy * yy + zz * zz + 2 * (xy * xy + xz * xz + yz * yz)) / 6);
  if (!(size > 0)) return 0;
  const skew = determinant([xx, xy, xz, xy, yy, yz, xz, yz, zz]) / (2 * size * size * size);
  return 2 * size * cos((acos(clamp(skew, -1, 1)) + 2 * Math.PI) / 3);
}
