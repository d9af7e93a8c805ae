// Laws' tables of numbers, checked on the host and read in the kernel.
import { type Expr, int, real, select } from '../../../formula/expression.js';
import { f } from '../../../formula/formula.js';
import { countUpTo, type Ray } from '../../ray.js';
import { demand } from '../../settings.js';

export type Numbers = readonly number[] | Float64Array;

export const isNumbers = (values: unknown): values is Numbers =>
  (Array.isArray(values) || values instanceof Float64Array) && values.every(Number.isFinite);

export const isRising = (edges: unknown): edges is Numbers =>
  isNumbers(edges) && edges.length > 1 && edges.every((edge, i) => i === 0 || edge > edges[i - 1]);

/** Bins between the `edges` of each axis, with the last axis fastest. It is zero outside them. */
export function histogram(edges: Record<string, unknown>, table: unknown): (ray: Ray, ...point: Expr[]) => Expr {
  const axes = Object.values(edges);
  demand(axes.every(isRising), `give S, or a table with rising ${Object.keys(edges).join(' and ')}`);
  const sizes = axes.map(({ length }) => length - 1);
  demand(
    isNumbers(table) && table.length === sizes.reduce((a, b) => a * b),
    `the table must hold ${sizes.join(' × ')} finite numbers`,
  );
  demand(
    table.every((value) => value >= 0),
    'the table holds a negative S(Q,E)',
  );
  return (ray, ...point) => {
    const above = axes.map((axis, i) => countUpTo(ray.table(axis), axis.length, point[i]));
    const isWithin = above.map((count, i) => count.gt(0).and(count.le(sizes[i]))).reduce((a, b) => a.and(b));
    const bin = above.reduce((outer, count, i) => outer.mul(sizes[i]).add(count.sub(1)), int(0));
    return select(isWithin, ray.table(table)(bin), 0);
  };
}

/** Straight lines between the points of rising `xs`, and level ones beyond. */
export function interpolated(ray: Ray, xs: Numbers, ys: Numbers, x: Expr): Expr {
  const [xAt, yAt] = [xs, ys].map((values) => ray.table(values));
  const upper = countUpTo(xAt, xs.length, x)
    .max(int(1))
    .min(xs.length - 1);
  const lower = upper.sub(1);
  const share = f`min(max((${x} - ${xAt(lower)}) / (${xAt(upper)} - ${xAt(lower)}), 0), 1)`;
  return f`${yAt(lower)} + ${share} * (${yAt(upper)} - ${yAt(lower)})`;
}

/**
 * Straight lines between the nodes of a grid with the last axis fastest. `place` is in steps from the first node, and
 * `sizes` are the nodes along each axis.
 */
export function onGrid(read: (node: Expr) => Expr, sizes: readonly Expr[], place: readonly Expr[]): Expr {
  function along(axis: number, outer: Expr): Expr {
    if (axis === sizes.length) return read(outer);
    const lower = place[axis].floor().min(sizes[axis].sub(2)).max(0);
    const [first, second] = [0, 1].map((step) => along(axis + 1, outer.mul(sizes[axis]).add(lower).add(step)));
    return first.add(place[axis].sub(lower).mul(second.sub(first)));
  }
  return along(0, real(0));
}
