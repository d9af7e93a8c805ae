// Bounds on an expression's value, by interval arithmetic. They may be far too wide, but only rounding makes them too narrow.
import type { Expr } from './expression.js';
import { nodesOf, valueOperands } from './graph.js';

export type Bounds = readonly [low: number, high: number];

const ANY: Bounds = [-Infinity, Infinity];
const NOT_NEGATIVE: Bounds = [0, Infinity];

function productOf(a: Bounds, b: Bounds): Bounds {
  // Zero times an infinity stands for zero times something large.
  const corners = a.flatMap((x) => b.map((y) => x * y || 0));
  return [Math.min(...corners), Math.max(...corners)];
}

const sizeOf = ([low, high]: Bounds): Bounds => [Math.max(0, low, -high), Math.max(-low, high)];

function boundsOfNode({ op, args, value, type }: Expr, [a, b, c]: readonly Bounds[]): Bounds {
  if (op === 'constant') return Number.isNaN(value) ? [0, 0] : [value, value];
  if (type === 'bool') return [0, 1];
  switch (op) {
    case 'add':
      return [a[0] + b[0], a[1] + b[1]];
    case 'sub':
      return [a[0] - b[1], a[1] - b[0]];
    case 'neg':
      return [-a[1], -a[0]];
    case 'mul':
      return args[0] === args[1] ? productOf(sizeOf(a), sizeOf(a)) : productOf(a, b);
    case 'div':
      return b[0] >= 0 || b[1] < 0 ? productOf(a, [1 / b[1], 1 / (b[0] + 0)]) : ANY;
    case 'abs':
      return sizeOf(a);
    case 'min':
      return [Math.min(a[0], b[0]), Math.min(a[1], b[1])];
    case 'max':
      return [Math.max(a[0], b[0]), Math.max(a[1], b[1])];
    case 'select':
      return [Math.min(b[0], c[0]), Math.max(b[1], c[1])];
    case 'ruled':
      return a;
    case 'pow':
      return a[0] >= 0 ? NOT_NEGATIVE : ANY;
    case 'exp':
    case 'sqrt':
    case 'erfc':
      return NOT_NEGATIVE;
    case 'sin':
    case 'cos':
    case 'erf':
      return [-1, 1];
    default:
      return ANY;
  }
}

/** A symbol that `known` lacks may have any value. Either bound may be NaN, where nothing is known. */
export function boundsOf(roots: readonly Expr[], known: ReadonlyMap<Expr, Bounds>): Bounds[] {
  const bounds = new Map(known);
  const get = (node: Expr): Bounds => bounds.get(node) as Bounds;
  for (const node of nodesOf(roots, valueOperands))
    if (!bounds.has(node)) bounds.set(node, boundsOfNode(node, valueOperands(node).map(get)));
  return roots.map(get);
}
