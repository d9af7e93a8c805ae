// The Bravais lattices that a metric allows, from its two-fold axes (Le Page, J. Appl. Cryst. 15, 255, 1982).
import { atan2 } from '../numeric/math.js';
import {
  DEGREE,
  IDENTITY,
  apply,
  cross,
  dot,
  inverse,
  matrixOf,
  multiply,
  norm,
  transpose,
  type Mat3,
  type Vec3,
} from '../numeric/vec3.js';
import { conventionalSetting, type ConventionalSetting } from './conventional.js';
import { changeGroup, generatedGroups, orderOf, sameMatrix } from './point-group.js';
import { reducingChange } from './reduction.js';

export interface TwoFold {
  /** On Miller indices of the given basis. */
  rotation: Mat3;
  /** The angle between the direct and the reciprocal row that define the axis, in degrees. */
  misfit: number;
}

export interface BravaisLattice extends ConventionalSetting {
  /** That of its worst two-fold, in degrees. */
  misfit: number;
  /** The lattice's proper rotations, on Miller indices of the primitive basis (h′ = R·h). The identity is first. */
  rotations: Mat3[];
}

/** In a reduced cell every two-fold lies along one of these, in both lattices. One of each ± pair. */
const ROWS: Vec3[] = Array.from({ length: 62 }, (_, n): Vec3 => {
  const code = n + 63;
  return [Math.floor(code / 25) - 2, (Math.floor(code / 5) % 5) - 2, (code % 5) - 2];
}).filter((v) => v.some((x) => Math.abs(x) === 1));

/** The two-fold axes of a primitive basis within a tolerance in degrees, best first. */
function twoFolds(basis: Mat3, tolerance: number): TwoFold[] {
  const toReduced = reducingChange(basis);
  const reduced = multiply(toReduced, basis);
  const reciprocalRows = ROWS.map((h) => apply(inverse(reduced), h));
  const found: TwoFold[] = [];
  for (const u of ROWS) {
    const direct = apply(transpose(reduced), u);
    ROWS.forEach((h, j) => {
      const uh = dot(u, h);
      if (Math.abs(uh) !== 1 && Math.abs(uh) !== 2) return;
      const misfit = atan2(norm(cross(direct, reciprocalRows[j])), Math.abs(uh)) / DEGREE;
      if (misfit > tolerance) return;
      const rotation = matrixOf((i) => (2 * h[Math.floor(i / 3)] * u[i % 3]) / uh - IDENTITY[i]);
      found.push({ rotation: changeGroup(inverse(toReduced), [rotation])[0], misfit });
    });
  }
  return found.sort((a, b) => a.misfit - b.misfit);
}

/**
 * Every Bravais lattice that a right-handed primitive basis allows within a tolerance in degrees: the most symmetric
 * first, then by misfit. The last is always aP.
 */
export function bravaisLattices(basis: Mat3, tolerance: number): BravaisLattice[] {
  const axes = twoFolds(basis, tolerance);
  const misfitOf = (rotation: Mat3): number =>
    orderOf(rotation) !== 2 ? 0 : (axes.find((axis) => sameMatrix(axis.rotation, rotation))?.misfit ?? Infinity);
  return generatedGroups(axes.map((axis) => axis.rotation))
    .map((rotations) => ({ rotations, misfit: Math.max(...rotations.map(misfitOf)) }))
    .filter(({ misfit }) => misfit <= tolerance)
    .map((lattice) => ({ ...conventionalSetting(basis, lattice.rotations), ...lattice }))
    .filter(({ symbol, rotations }) => symbol !== 'hP' || rotations.length === 12) // 321 and 312 are not lattices.
    .sort((a, b) => b.rotations.length - a.rotations.length || a.misfit - b.misfit);
}
