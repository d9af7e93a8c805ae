// Flight under gravity.
import { type Expr, select } from '../formula/expression.js';
import { f } from '../formula/formula.js';
import { row, type Vec3 } from '../numeric/vec3.js';
import type { Frame } from './instrument.js';

/** A part of the vertical that is smaller than this comes from the rounding of a rotation. */
const LEVEL = 1e-12;

/** In a frame, the acceleration that is `upward` m/s² along the laboratory's y. */
export function accelerationIn({ axes }: Frame, upward: number): Vec3 {
  const [x, y, z] = row(axes, 1).map((part) => (Math.abs(part) < LEVEL ? 0 : part * upward));
  return [x, y, z];
}

/**
 * When a gap from zero up is next closed, if it closes at `rate` and that grows by `pull` each second. Infinity if never.
 * A ray that has just bounced off a floor has no gap, and gets the time of its return.
 */
export function timeToClose(gap: Expr, rate: Expr, pull: Expr): Expr {
  const squared = f`${rate}^2 + 2 * ${pull} * ${gap}`;
  const root = squared.max(0).sqrt();
  const isClosing = rate.gt(0);
  // Each form adds terms of one sign, and so keeps its digits.
  const time = select(isClosing, gap.mul(2), root.sub(rate)).div(select(isClosing, rate.add(root), pull));
  return select(select(isClosing, squared.ge(0), pull.gt(0)), time, Infinity);
}
