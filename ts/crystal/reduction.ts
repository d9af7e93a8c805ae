// Lattice reduction: the three shortest independent vectors (Minkowski), with Niggli's order and signs.
import { IDENTITY, add, apply, determinant, dot, fromRows, row, scale, transpose } from '../numeric/vec3.js';
import type { Mat3, Vec3 } from '../numeric/vec3.js';
import { roundMatrix } from './point-group.js';

/** A vector must shorten by more than rounding, or two equal ones would swap for ever. */
const SHORTER = 1 - 1e-9;

/**
 * The integer change of basis to the reduced cell of a primitive basis: a ≤ b ≤ c, with angles that are all acute or
 * none acute. The new basis is right-handed, whatever the hand of the old one.
 */
export function reducingChange(basis: Mat3): Mat3 {
  const toCartesian = transpose(basis);
  const product = (u: Vec3, v: Vec3): number => dot(apply(toCartesian, u), apply(toCartesian, v));
  const square = (u: Vec3): number => product(u, u);
  const lessMultiple = (v: Vec3, u: Vec3): Vec3 => add(v, scale(u, -Math.round(product(u, v) / square(u))));

  const axes = [row(IDENTITY, 0), row(IDENTITY, 1), row(IDENTITY, 2)];
  for (let shortened = true; shortened;) {
    shortened = false;
    for (let i = 0; i < 3; i++) {
      const [u, v] = [axes[(i + 1) % 3], axes[(i + 2) % 3]];
      for (const step of [u, v, add(u, v), add(u, scale(v, -1))]) {
        const candidate = lessMultiple(axes[i], step);
        if (square(candidate) < SHORTER * square(axes[i])) [axes[i], shortened] = [candidate, true];
      }
    }
  }
  const [a, b0, c0] = axes.sort((u, v) => square(u) - square(v));
  const side = product(a, b0) * product(a, c0) * product(b0, c0) > 0 ? 1 : -1;
  const signs = [1, -1].flatMap((sb) => [1, -1].map((sc) => [scale(b0, sb), scale(c0, sc)]));
  const [b, c] = signs.find(([u, v]) => [product(a, u), product(a, v), product(u, v)].every((p) => p * side >= 0)) ?? [
    b0,
    c0,
  ];
  const hand = Math.sign(determinant(fromRows(a, b, c)) * determinant(basis));
  return roundMatrix(fromRows(scale(a, hand), scale(b, hand), scale(c, hand)));
}
