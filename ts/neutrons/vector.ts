// Vectors of expressions.
import { type Expr, real, select, type Value } from '../formula/expression.js';
import { f } from '../formula/formula.js';
import { TURN } from './units.js';

export type Vector = readonly [Expr, Expr, Expr];

export const vectorOf = (part: (i: number) => Value): Vector => [real(part(0)), real(part(1)), real(part(2))];
export const plus = (a: Vector, b: Vector): Vector => vectorOf((i) => a[i].add(b[i]));
export const minus = (a: Vector, b: Vector): Vector => vectorOf((i) => a[i].sub(b[i]));
export const times = (a: Vector, factor: Value): Vector => vectorOf((i) => a[i].mul(factor));
export const dot = (a: Vector, b: Vector): Expr => a[0].mul(b[0]).add(a[1].mul(b[1])).add(a[2].mul(b[2]));
export const length = (a: Vector): Expr => dot(a, a).sqrt();
export const unit = (a: Vector): Vector => times(a, real(1).div(length(a)));
const cross = (a: Vector, b: Vector): Vector =>
  vectorOf((i) => f`${a[(i + 1) % 3]} * ${b[(i + 2) % 3]} - ${a[(i + 2) % 3]} * ${b[(i + 1) % 3]}`);

/** Σ factor · vector */
export const combined = (...terms: [Value, Vector][]): Vector =>
  terms.map(([factor, vector]) => times(vector, factor)).reduce(plus);

/** A unit vector at an angle of this cosine to the unit vector `u`, and a share `turn` of the way around it. */
export function deflected(u: Vector, cosine: Expr, turn: Expr): Vector {
  // A basis without a special case: Duff et al., 2017, Journal of Computer Graphics Techniques 6(1).
  const [x, y, z] = u;
  const sign = select(z.lt(0), -1, 1);
  const a = f`-1 / (${sign} + ${z})`;
  const b = f`${x} * ${y} * ${a}`;
  const first: Vector = [f`1 + ${sign} * ${x}^2 * ${a}`, sign.mul(b), sign.mul(x).neg()];
  const second: Vector = [b, f`${sign} + ${y}^2 * ${a}`, y.neg()];
  const [sine, angle] = [f`sqrt(max(1 - ${cosine}^2, 0))`, turn.mul(TURN)];
  return combined([cosine, u], [sine.mul(angle.cos()), first], [sine.mul(angle.sin()), second]);
}

/** The level and the rising unit vectors at right angles to the unit vector `u`. */
export function across(u: Vector, up: Vector): [Vector, Vector] {
  const level = cross(up, u);
  const isUpright = dot(level, level).lt(1e-20);
  const side = unit(vectorOf((i) => select(isUpright, up[(i + 1) % 3], level[i])));
  return [side, cross(u, side)];
}

/** A frame's rotation and offset as expressions: r becomes rows·r + offset. Without rows there is no rotation. */
export interface Transform {
  rows?: readonly Vector[];
  offset?: Vector;
}

export const rotated = ({ rows }: Transform, v: Vector): Vector => (rows ? vectorOf((i) => dot(rows[i], v)) : v);
export const transformed = (transform: Transform, r: Vector): Vector =>
  transform.offset ? plus(rotated(transform, r), transform.offset) : rotated(transform, r);
