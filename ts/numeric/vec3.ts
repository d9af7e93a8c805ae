// Vectors and 3×3 matrices as plain arrays. Matrices are row-major.
import { cos, sin } from './math.js';

export type Vec3 = readonly [number, number, number];
export type Mat3 = readonly [number, number, number, number, number, number, number, number, number];

export const IDENTITY: Mat3 = [1, 0, 0, 0, 1, 0, 0, 0, 1];
/** Radians per degree. */
export const DEGREE = Math.PI / 180;

export const add = (a: Vec3, b: Vec3): Vec3 => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
export const subtract = (a: Vec3, b: Vec3): Vec3 => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
export const scale = (a: Vec3, s: number): Vec3 => [a[0] * s, a[1] * s, a[2] * s];
export const dot = (a: Vec3, b: Vec3): number => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
export const norm = (a: Vec3): number => Math.sqrt(dot(a, a));
export const unit = (a: Vec3): Vec3 => scale(a, 1 / norm(a));
export const cross = (a: Vec3, b: Vec3): Vec3 => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];

export const row = (m: Mat3, i: number): Vec3 => [m[3 * i], m[3 * i + 1], m[3 * i + 2]];
export const column = (m: Mat3, j: number): Vec3 => [m[j], m[3 + j], m[6 + j]];
export const fromRows = (a: Vec3, b: Vec3, c: Vec3): Mat3 => [a[0], a[1], a[2], b[0], b[1], b[2], c[0], c[1], c[2]];
export const fromColumns = (a: Vec3, b: Vec3, c: Vec3): Mat3 => [a[0], b[0], c[0], a[1], b[1], c[1], a[2], b[2], c[2]];
export const transpose = (m: Mat3): Mat3 => [m[0], m[3], m[6], m[1], m[4], m[7], m[2], m[5], m[8]];
export const determinant = (m: Mat3): number => dot(row(m, 0), cross(row(m, 1), row(m, 2)));

/** The matrix whose element at row-major position `i` is `element(i)`. */
export const matrixOf = (element: (i: number) => number): Mat3 => [
  element(0),
  element(1),
  element(2),
  element(3),
  element(4),
  element(5),
  element(6),
  element(7),
  element(8),
];

/** m·v */
export const apply = (m: Mat3, v: Vec3): Vec3 => [
  m[0] * v[0] + m[1] * v[1] + m[2] * v[2],
  m[3] * v[0] + m[4] * v[1] + m[5] * v[2],
  m[6] * v[0] + m[7] * v[1] + m[8] * v[2],
];

/** a·b */
export function multiply(a: Mat3, b: Mat3): Mat3 {
  const product: [...Mat3] = [0, 0, 0, 0, 0, 0, 0, 0, 0];
  for (let i = 0; i < 9; i += 3)
    for (let j = 0; j < 3; j++) product[i + j] = a[i] * b[j] + a[i + 1] * b[3 + j] + a[i + 2] * b[6 + j];
  return product;
}

export function inverse(m: Mat3): Mat3 {
  const [a, b, c] = [row(m, 0), row(m, 1), row(m, 2)];
  const adjugate = fromColumns(cross(b, c), cross(c, a), cross(a, b));
  const d = determinant(m);
  return matrixOf((i) => adjugate[i] / d);
}

/** The right-handed rotation about a unit axis by an angle in radians. */
export function rotation(axis: Vec3, angle: number): Mat3 {
  const [x, y, z] = axis;
  const c = cos(angle);
  const s = sin(angle);
  const t = 1 - c;
  return fromRows(
    [c + t * x * x, t * x * y - s * z, t * x * z + s * y],
    [t * x * y + s * z, c + t * y * y, t * y * z - s * x],
    [t * x * z - s * y, t * y * z + s * x, c + t * z * z],
  );
}
