// Unit cells, their bases and their metrics.
//
// A *basis* has the rows a, b and c in Cartesian ångströms; its inverse is the orientation matrix, whose columns are
// a*, b* and c*. A *change of basis* M makes the basis M·basis and the Miller indices M·h (a column).
import { acos, cos } from '../numeric/math.js';
import {
  DEGREE,
  apply,
  determinant,
  dot,
  inverse,
  matrixOf,
  multiply,
  transpose,
  type Mat3,
  type Vec3,
} from '../numeric/vec3.js';

/** a, b, c in ångströms and α, β, γ in degrees. */
export type UnitCell = readonly [number, number, number, number, number, number];

/** A cell, and that cell moved by one standard deviation along each independent direction of its errors. */
export interface UncertainCell {
  cell: UnitCell;
  deviates: readonly UnitCell[];
}

/** Exact at the angles that symmetry fixes. */
const cosine = (degrees: number): number => (degrees === 90 ? 0 : degrees === 120 ? -0.5 : cos(degrees * DEGREE));

function angleOf(cosineValue: number): number {
  if (Math.abs(cosineValue) < 1e-12) return 90;
  if (Math.abs(cosineValue + 0.5) < 1e-12) return 120;
  return acos(Math.max(-1, Math.min(1, cosineValue))) / DEGREE;
}

export function metricOfCell([a, b, c, alpha, beta, gamma]: UnitCell): Mat3 {
  const [bc, ac, ab] = [b * c * cosine(alpha), a * c * cosine(beta), a * b * cosine(gamma)];
  return [a * a, ab, ac, ab, b * b, bc, ac, bc, c * c];
}

export function cellOfMetric(g: Mat3): UnitCell {
  const [a, b, c] = [Math.sqrt(g[0]), Math.sqrt(g[4]), Math.sqrt(g[8])];
  return [a, b, c, angleOf(g[5] / (b * c)), angleOf(g[2] / (a * c)), angleOf(g[1] / (a * b))];
}

export const metricOfBasis = (basis: Mat3): Mat3 => multiply(basis, transpose(basis));
export const cellOfBasis = (basis: Mat3): UnitCell => cellOfMetric(metricOfBasis(basis));
export const cellOfOrientation = (orientation: Mat3): UnitCell => cellOfBasis(inverse(orientation));

/** The right-handed basis with a along x and b in the xy plane, as in PDB files. */
export function basisOfCell(cell: UnitCell): Mat3 {
  const g = metricOfCell(cell);
  const [bx, cx] = [g[1] / cell[0], g[2] / cell[0]];
  const by = Math.sqrt(g[4] - bx * bx);
  const cy = (g[5] - bx * cx) / by;
  return [cell[0], 0, 0, bx, by, 0, cx, cy, Math.sqrt(g[8] - cx * cx - cy * cy)];
}

export const cellVolume = (cell: UnitCell): number => Math.sqrt(determinant(metricOfCell(cell)));

/** Whether six numbers describe a cell with a volume. */
export const isUnitCell = (cell: readonly number[]): cell is UnitCell =>
  cell.length === 6 &&
  cell.every((value, i) => value > 0 && value < (i < 3 ? Infinity : 180)) &&
  cellVolume(cell as UnitCell) > 1e-6 * cell[0] * cell[1] * cell[2];

/** G* such that 1/d² = hᵀ·G*·h. */
export const reciprocalMetric = (cell: UnitCell): Mat3 => inverse(metricOfCell(cell));

/** uᵀ·G·v */
export const product = (metric: Mat3, u: Vec3, v: Vec3): number => dot(u, apply(metric, v));

export const changeMetric = (change: Mat3, metric: Mat3): Mat3 => multiply(multiply(change, metric), transpose(change));
export const changeCell = (change: Mat3, cell: UnitCell): UnitCell =>
  cellOfMetric(changeMetric(change, metricOfCell(cell)));

/** The mean of a metric over a group of rotations: the nearest metric that has their symmetry. */
export function symmetriseMetric(metric: Mat3, rotations: readonly Mat3[]): Mat3 {
  const images = rotations.map((rotation) => changeMetric(rotation, metric));
  return matrixOf((i) => images.reduce((sum, image) => sum + image[i], 0) / images.length);
}

/** A right-handed primitive basis of a centred cell, as a change of basis from that cell. R is on hexagonal axes. */
export const TO_PRIMITIVE = {
  P: [1, 0, 0, 0, 1, 0, 0, 0, 1],
  A: [1, 0, 0, 0, 1 / 2, 1 / 2, 0, -1 / 2, 1 / 2],
  B: [1 / 2, 0, 1 / 2, 0, 1, 0, -1 / 2, 0, 1 / 2],
  C: [1 / 2, 1 / 2, 0, -1 / 2, 1 / 2, 0, 0, 0, 1],
  I: [-1 / 2, 1 / 2, 1 / 2, 1 / 2, -1 / 2, 1 / 2, 1 / 2, 1 / 2, -1 / 2],
  F: [0, 1 / 2, 1 / 2, 1 / 2, 0, 1 / 2, 1 / 2, 1 / 2, 0],
  R: [2 / 3, 1 / 3, 1 / 3, -1 / 3, 1 / 3, 1 / 3, -1 / 3, -2 / 3, 1 / 3],
} as const satisfies Record<string, Mat3>;

export type Centring = keyof typeof TO_PRIMITIVE;
