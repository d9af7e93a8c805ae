// The conventional cell of a lattice under a group of rotations, as in International Tables volume A.
import {
  IDENTITY,
  add,
  apply,
  cross,
  determinant,
  dot,
  fromRows,
  matrixOf,
  row,
  scale,
  transpose,
  type Mat3,
  type Vec3,
} from '../numeric/vec3.js';
import { orderOf, roundMatrix, type RotationGroup } from './point-group.js';
import { reducingChange } from './reduction.js';
import { cellOfMetric, changeMetric, metricOfBasis, product, symmetriseMetric, type UnitCell } from './unit-cell.js';

// prettier-ignore
export type LatticeSymbol = 'aP' | 'mP' | 'mC' | 'oP' | 'oC' | 'oI' | 'oF' | 'tP' | 'tI' | 'hP' | 'hR' | 'cP' | 'cI' | 'cF';

export interface ConventionalSetting {
  symbol: LatticeSymbol;
  /** From the primitive basis, in integers with a positive determinant: the number of lattice points in the cell. */
  toConventional: Mat3;
  /** With the symmetry imposed. */
  cell: UnitCell;
}

type Axes = [LatticeSymbol, Vec3, Vec3, Vec3];

const gcd = (a: number, b: number): number => (b === 0 ? Math.abs(a) : gcd(b, a % b));
const negate = (v: Vec3): Vec3 => scale(v, -1);
const volume = (a: Vec3, b: Vec3, c: Vec3): number => determinant(fromRows(a, b, c));
const divisible = (v: Vec3, n: number): boolean => v.every((x) => x % n === 0);

/** The shortest integer vector that a matrix with one eigenvalue of 1 leaves unchanged. */
function fixedVector(m: Mat3): Vec3 {
  const rows = [0, 1, 2].map((i) =>
    row(
      matrixOf((j) => m[j] - IDENTITY[j]),
      i,
    ),
  );
  const v = [0, 1, 2].map((i) => cross(rows[i], rows[(i + 1) % 3])).find((c) => dot(c, c) > 0)!;
  const divisor = gcd(gcd(v[0], v[1]), v[2]) * Math.sign(v.find((x) => x !== 0)!);
  return [v[0] / divisor + 0, v[1] / divisor + 0, v[2] / divisor + 0];
}

/** The direct-lattice row [uvw] along a rotation's axis. */
export const axisOf = (rotation: Mat3): Vec3 => fixedVector(transpose(rotation));

/** The two shortest independent lattice vectors at right angles to a rotation's axis. */
function planeOf(rotation: Mat3, metric: Mat3): [Vec3, Vec3] {
  // Euclid's algorithm on the heights above the plane leaves two axes in it.
  const normal = fixedVector(rotation);
  const height = (v: Vec3): number => dot(normal, v);
  const axes = [row(IDENTITY, 0), row(IDENTITY, 1), row(IDENTITY, 2)];
  for (;;) {
    axes.sort((u, v) => Math.abs(height(v)) - Math.abs(height(u)));
    if (height(axes[1]) === 0) break;
    axes[0] = add(axes[0], scale(axes[1], -Math.trunc(height(axes[0]) / height(axes[1]))));
  }
  let [, u, v] = axes;
  for (;;) {
    v = add(v, scale(u, -Math.round(product(metric, u, v) / product(metric, u, u))));
    if (product(metric, v, v) >= (1 - 1e-9) * product(metric, u, u)) return [u, v];
    [u, v] = [v, u];
  }
}

function monoclinic(twoFold: Mat3, metric: Mat3): Axes {
  const b = axisOf(twoFold);
  const [u, v] = planeOf(twoFold, metric);
  const centred = Math.abs(volume(u, b, v)) === 2;
  const diagonal = product(metric, u, v) > 0 ? add(u, negate(v)) : add(u, v);
  const a = centred ? [u, v, diagonal].find((w) => divisible(add(w, b), 2))! : u;
  const other = a === u ? v : u;
  const c = product(metric, a, other) > 0 ? negate(other) : other;
  return [centred ? 'mC' : 'mP', a, volume(a, b, c) < 0 ? negate(b) : b, c];
}

function orthogonal(family: 'o' | 'c', rotations: Mat3[], metric: Mat3): Axes {
  const axes = [...new Map(rotations.map(axisOf).map((axis) => [axis.join(), axis])).values()];
  if (family === 'o') axes.sort((u, v) => product(metric, u, u) - product(metric, v, v));
  const points = Math.abs(volume(axes[0], axes[1], axes[2]));
  if (points !== 2) return [`${family}${points === 1 ? 'P' : 'F'}`, axes[0], axes[1], axes[2]];
  const unique = [0, 1, 2].find((i) => divisible(add(axes[(i + 1) % 3], axes[(i + 2) % 3]), 2));
  if (unique === undefined) return [`${family}I`, axes[0], axes[1], axes[2]];
  const [a, b] = axes.filter((_, i) => i !== unique);
  return ['oC', a, b, axes[unique]];
}

function uniaxial(rotation: Mat3, metric: Mat3): Axes {
  const [a] = planeOf(rotation, metric);
  const b = apply(transpose(rotation), a);
  const axis = axisOf(rotation);
  const c = volume(a, b, axis) < 0 ? negate(axis) : axis;
  const primitive = volume(a, b, c) === 1;
  if (orderOf(rotation) === 4) return [primitive ? 'tP' : 'tI', a, b, c];
  if (primitive) return ['hP', a, b, c];
  const obverse = divisible(add(add(scale(a, 2), b), c), 3);
  return obverse ? ['hR', a, b, c] : ['hR', negate(a), negate(b), c];
}

function conventionalAxes(basis: Mat3, group: RotationGroup, metric: Mat3): Axes {
  const ofOrder = (n: number): Mat3[] => group.filter((rotation) => orderOf(rotation) === n);
  if (ofOrder(3).length > 2) return orthogonal('c', ofOrder(group.length === 24 ? 4 : 2), metric);
  const principal = ofOrder(3)[0] ?? ofOrder(4)[0];
  if (principal) return uniaxial(principal, metric);
  if (group.length === 4) return orthogonal('o', ofOrder(2), metric);
  if (group.length === 2) return monoclinic(ofOrder(2)[0], metric);
  const reduced = reducingChange(basis);
  return ['aP', row(reduced, 0), row(reduced, 1), row(reduced, 2)];
}

/**
 * The setting for any of the 11 groups of proper rotations, given in a right-handed primitive basis. Monoclinic cells
 * have b unique, β ≥ 90° and C rather than I centring. Orthorhombic axes rise in length where the centring allows.
 * Rhombohedral lattices get obverse hexagonal axes.
 */
export function conventionalSetting(basis: Mat3, group: RotationGroup): ConventionalSetting {
  const metric = symmetriseMetric(metricOfBasis(basis), group);
  const [symbol, a, b, c] = conventionalAxes(basis, group, metric);
  const toConventional = roundMatrix(fromRows(a, b, volume(a, b, c) < 0 ? negate(c) : c));
  const [lengthA, lengthB, lengthC, ...angles] = cellOfMetric(changeMetric(toConventional, metric));
  // Lengths that symmetry makes equal can differ in their last bit.
  const family = symbol[0];
  const lengths = [lengthA, 'thc'.includes(family) ? lengthA : lengthB, family === 'c' ? lengthA : lengthC] as const;
  return { symbol, toConventional, cell: [...lengths, ...angles] };
}
