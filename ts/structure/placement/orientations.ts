// Sets of orientations, and the angle between two under a crystal's symmetry.
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { UnitCell } from '../../crystal/unit-cell.js';
import { clamp } from '../../numeric/linalg.js';
import { acos, cos, sin } from '../../numeric/math.js';
import type { Random } from '../../numeric/random.js';
import { determinant, inverse, multiply, type Mat3 } from '../../numeric/vec3.js';
import { toCartesian } from '../grid.js';

function matrixOfQuaternion(w: number, x: number, y: number, z: number): Mat3 {
  const s = 2 / (w * w + x * x + y * y + z * z);
  // prettier-ignore
  return [
    1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y),
    s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x),
    s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y),
  ];
}

export const randomRotation = (random: Random): Mat3 =>
  matrixOfQuaternion(random.normal(), random.normal(), random.normal(), random.normal());

/** The group's proper rotations in the Cartesian frame, the identity first. */
export function cartesianRotations(cell: UnitCell, group: SpaceGroup): Mat3[] {
  const frame = toCartesian(cell);
  const proper = group.operators.slice(0, group.primitiveOperators).filter(({ rotation }) => determinant(rotation) > 0);
  return proper.map(({ rotation }) => multiply(multiply(frame, rotation), inverse(frame)));
}

/** The trace of aᵀ·b, which is 1 + 2·cos of the angle between them. */
export const overlap = (a: Mat3, b: Mat3): number =>
  a[0] * b[0] +
  a[1] * b[1] +
  a[2] * b[2] +
  a[3] * b[3] +
  a[4] * b[4] +
  a[5] * b[5] +
  a[6] * b[6] +
  a[7] * b[7] +
  a[8] * b[8];

/** The least over the symmetry, in radians. */
export const angleBetween = (a: Mat3, b: Mat3, symmetry: readonly Mat3[]): number =>
  acos(clamp((Math.max(...symmetry.map((turn) => overlap(multiply(turn, a), b))) - 1) / 2, -1, 1));

/**
 * Orientations about `step` radians apart, one from each symmetric set: those of a super-Fibonacci spiral (Alexa, CVPR
 * 2022) that are nearer the identity than their mates are.
 */
export function orientationGrid(step: number, symmetry: readonly Mat3[]): Mat3[] {
  const count = Math.ceil((8 * Math.PI * Math.PI) / (step * step * step));
  const [a, b] = [Math.SQRT2, 1.533751168755204].map((period) => (2 * Math.PI) / period);
  const [cosA, sinA, cosB, sinB] = [cos(a), sin(a), cos(b), sin(b)];
  const kept: Mat3[] = [];
  for (let i = 0, w = 1, x = 0, y = 1, z = 0; i < count; i++) {
    const [inner, outer] = [Math.sqrt((i + 0.5) / count), Math.sqrt(1 - (i + 0.5) / count)];
    const rotation = matrixOfQuaternion(inner * w, inner * x, outer * y, outer * z);
    const trace = rotation[0] + rotation[4] + rotation[8];
    let op = 1;
    while (op < symmetry.length && overlap(symmetry[op], rotation) <= trace) op++;
    if (op === symmetry.length) kept.push(rotation);
    const [nextW, nextY] = [w * cosA - x * sinA, y * cosB - z * sinB];
    x = w * sinA + x * cosA;
    z = y * sinB + z * cosB;
    w = nextW;
    y = nextY;
  }
  return kept;
}

/** An orientation and the 14 about `angle` radians from it, along a cube's axes and diagonals. */
export function neighbourhood(centre: Mat3, angle: number): Mat3[] {
  const [axial, diagonal] = [angle / 2, angle / 2 / Math.sqrt(3)];
  const steps = [-1, 1].flatMap((sign) => [
    ...[0, 1, 2].map((axis) => [0, 1, 2].map((i) => (i === axis ? sign * axial : 0))),
    ...[0, 1, 2, 3].map((n) => [sign * diagonal, n & 1 ? diagonal : -diagonal, n & 2 ? diagonal : -diagonal]),
  ]);
  return [centre, ...steps.map(([x, y, z]) => multiply(centre, matrixOfQuaternion(1, x, y, z)))];
}
