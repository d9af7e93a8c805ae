// A WHEN condition, in the kernel.
import { InputError } from '../base/errors.js';
import { type Expr, real, select } from '../formula/expression.js';
import { f } from '../formula/formula.js';
import { FUNCTIONS } from '../formula/functions.js';
import type { Ray } from './ray.js';
import { commonType, isInteger, type NumberType, type Quantity } from './text/c-types.js';
import type { Expression } from './text/expression.js';

/** In the order of `Ray.all`. */
const NAMES = ['x', 'y', 'z', 'vx', 'vy', 'vz', 'sx', 'sy', 'sz', 't', 'p'];

const truncated = (x: Expr): Expr => f`sign(${x}) * floor(abs(${x}))`;
const remainder = (a: Expr, b: Expr): Expr => a.sub(truncated(a.div(b)).mul(b));

/** Where C differs from formulas, or has other names. */
const OF_C = new Map<string, (...operands: Expr[]) => Expr | undefined>([
  ['neg', (x) => x.neg()],
  ['?:', (test, a, b) => select(test, a, b)],
  ['trunc', truncated],
  ['round', (x) => f`sign(${x}) * round(abs(${x}))`],
  ['%', remainder],
  ['fmod', remainder],
  ['fabs', (x) => x.abs()],
  ['fmin', (a, b) => a.min(b)],
  ['fmax', (a, b) => a.max(b)],
]);

interface Typed {
  value: Expr;
  type: NumberType;
}

/** These bring their operands to one type first. The others take doubles, or only ask whether an operand is zero. */
const BALANCED = /^([-+*/%<>]|[<>=!]=|neg|abs)$/;
const UNSIGNED_RANGE = 0x100000000;

/** Of the integers, only unsigned wraps around here: no other comes near its limits in a condition on a ray. */
function wrapped(value: Expr, type: NumberType): Typed {
  return {
    value: type === 'unsigned' ? f`${value} - ${UNSIGNED_RANGE} * floor(${value} / ${UNSIGNED_RANGE})` : value,
    type,
  };
}

function castTo(type: NumberType, from: Typed): Typed {
  if (type === from.type) return from;
  return wrapped(isInteger(type) && !isInteger(from.type) ? truncated(from.value) : from.value, type);
}

function compiled(ray: Ray, expression: Expression): Typed {
  if (expression.kind === 'name') return { value: ray.all[NAMES.indexOf(expression.name)], type: 'double' };
  if (expression.kind === 'value') {
    const { value, type } = expression.value as Quantity;
    return { value: ray.number(value), type };
  }
  const { operation, place } = expression;
  const operands = expression.operands.map((operand) => compiled(ray, operand));
  if (operation === 'cast') return castTo(expression.type!, operands[0]);
  const isBalanced = BALANCED.test(operation);
  const typed = operation === '?:' ? operands.slice(1) : operands;
  const type = isBalanced || operation === '?:' ? commonType(...typed.map((operand) => operand.type)) : 'double';
  const values = operands.map((operand) => real((isBalanced ? castTo(type, operand) : operand).value));
  const value = (OF_C.get(operation) ?? FUNCTIONS.get(operation))?.(...values);
  if (!value) throw new InputError(`${place}: ${operation} of a ray's values is not supported`);
  if (value.type === 'bool') return { value, type: 'int' };
  return wrapped(isInteger(type) && operation === '/' ? truncated(value) : value, type);
}

/** The expression is bound: its only names are the ray's. */
export const conditionOn = (ray: Ray, expression: Expression): Expr => compiled(ray, expression).value;
