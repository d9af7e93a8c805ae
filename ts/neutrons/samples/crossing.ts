// When a straight flight is inside a solid. Each convex body gives one span of time, and the Boolean tree is asked
// about the spans, so surfaces that touch or coincide need no tolerance.
import { bool, type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { apply, scale, transpose } from '../../numeric/vec3.js';
import type { Frame } from '../instrument.js';
import { dot, rotated, type Transform, transformed, type Vector, vectorOf } from '../vector.js';
import type { Body, PlacedBody, Solid } from './shape.js';

/** From entering to leaving. It is empty unless the first is less. */
export type Span = readonly [Expr, Expr];
type ToExpr = (value: number) => Expr;

const common = (...spans: Span[]): Span => spans.reduce((a, b) => [a[0].max(b[0]), a[1].min(b[1])]);

/** Where low ≤ start + rate·t ≤ high. */
function slab(start: Expr, rate: Expr, low: Expr, high: Expr): Span {
  const inverse = real(1).div(select(rate.eq(0), 1e-200, rate));
  const [a, b] = [low.sub(start).mul(inverse), high.sub(start).mul(inverse)];
  return [a.min(b), a.max(b)];
}

/** Where start + rate·t ≤ 0. */
function halfSpace(start: Expr, rate: Expr): Span {
  const time = start.neg().div(select(rate.eq(0), 1e-200, rate));
  return [select(rate.lt(0), time, -Infinity), select(rate.lt(0), Infinity, time)];
}

/** Where |r + v·t| ≤ radius. */
export function withinRadius(r: Vector, v: Vector, radius: Expr): Span {
  const [a, b] = [dot(v, v).max(1e-200), dot(r, v)];
  const root = f`sqrt(max(${b}^2 - ${a} * (${dot(r, r)} - ${radius}^2), 0))`;
  const inverse = real(1).div(a);
  return [b.neg().sub(root).mul(inverse), root.sub(b).mul(inverse)];
}

export const level = ([x, , z]: Vector): Vector => [x, real(0), z];

/** The half of the double cone x² + z² ≤ (slope·y)² that lies below the apex, or else the half above. */
function cone(r: Vector, v: Vector, slope: Expr): Span {
  const product = (p: Vector, q: Vector): Expr => f`${dot(level(p), level(q))} - ${slope}^2 * ${p[1]} * ${q[1]}`;
  const [a, b, c] = [select(product(v, v).eq(0), 1e-200, product(v, v)), product(r, v), product(r, r)];
  const discriminant = f`${b}^2 - ${a} * ${c}`;
  const q = f`-${b} - if(${b} < 0, -1, 1) * sqrt(max(${discriminant}, 0))`;
  const [one, other] = [q.div(a), select(discriminant.gt(0), c.div(q), q.div(a))];
  const [early, late] = [one.min(other), one.max(other)];
  // A flight steeper than the surface is inside before the first root and after the second.
  const [isShallow, isFalling] = [a.gt(0), v[1].lt(0)];
  return [
    select(isShallow, early, select(isFalling, late, -Infinity)),
    select(isShallow, late, select(isFalling, Infinity, early)),
  ];
}

export function spanOfBody(body: Body, r: Vector, v: Vector, number: ToExpr): Span {
  const centredSlab = (axis: number, size: number): Span => slab(r[axis], v[axis], number(-size / 2), number(size / 2));
  switch (body.kind) {
    case 'sphere':
      return withinRadius(r, v, number(body.radius));
    case 'cylinder':
      return common(withinRadius(level(r), level(v), number(body.radius)), centredSlab(1, body.height));
    case 'block':
      return common(centredSlab(0, body.width), centredSlab(1, body.height), centredSlab(2, body.thickness));
    case 'cone':
      return common(cone(r, v, number(body.radius / body.height)), slab(r[1], v[1], number(-body.height), real(0)));
    case 'pyramid': {
      const faces = [body.width, body.thickness].flatMap((size, i) => {
        const slope = number(size / 2 / body.height);
        const out = (p: Vector, sign: number): Expr => p[2 * i].mul(sign).add(slope.mul(p[1]));
        return [1, -1].map((sign) => halfSpace(out(r, sign), out(v, sign)));
      });
      return common(...faces, halfSpace(r[1].add(number(body.height)).neg(), v[1].neg()));
    }
  }
}

/** From outside a frame into it. */
export function transformInto({ origin, axes }: Frame, number: ToExpr, moved: boolean, turned: boolean): Transform {
  const inverse = transpose(axes);
  const offset = scale(apply(inverse, origin), -1);
  return {
    rows: turned ? [0, 3, 6].map((row) => vectorOf((i) => number(inverse[row + i]))) : undefined,
    offset: moved ? vectorOf((i) => number(offset[i])) : undefined,
  };
}

export function spanOf(
  { body, frame, moved, turned }: PlacedBody,
  position: Vector,
  velocity: Vector,
  number: ToExpr,
): Span {
  const transform = transformInto(frame, number, moved, turned);
  return spanOfBody(body, transformed(transform, position), rotated(transform, velocity), number);
}

/** Whether the flight is inside just after `time`. */
export function isInside(solid: Solid, spans: ReadonlyMap<PlacedBody, Span>, time: Expr): Expr {
  if ('body' in solid)
    return spans
      .get(solid)![0]
      .le(time)
      .and(time.lt(spans.get(solid)![1]));
  const [first, ...others] = solid.parts.map((part) => isInside(part, spans, time));
  if (solid.operation === 'intersection') return others.reduce((all, part) => all.and(part), first);
  const any = others.reduce((some, part) => some.or(part), bool(0));
  return solid.operation === 'union' ? first.or(any) : first.and(any.not());
}
