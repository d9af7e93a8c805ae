// Whether a shape could be negative at all, from its parameters' limits. Only such shapes are tested (signs.ts).
import { boundsOf } from '../../formula/bounds.js';
import type { Expr } from '../../formula/expression.js';
import type { Box, Workshop } from './shape.js';

/** False only if the parameters' limits and the box keep all the values from being negative. */
export function mayBeNegative({ names }: Workshop, values: readonly Expr[], box: Box = new Map()): boolean {
  const limits = names.free.map(({ symbol, low, high }) => [symbol, [low, high]] as const);
  return boundsOf(values, new Map([...limits, ...box])).some(([low]) => !(low >= 0));
}
