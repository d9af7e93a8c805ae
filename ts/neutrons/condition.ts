// A WHEN condition, in the kernel.
import { type Expr, real, select } from '../formula/expression.js';
import { f } from '../formula/formula.js';
import { FUNCTIONS } from '../formula/functions.js';
import { InputError } from '../runtime/errors.js';
import type { Ray } from './ray.js';
import type { Expression, Quantity } from './text/expression.js';

/** In the order of `Ray.all`. */
const NAMES = ['x', 'y', 'z', 'vx', 'vy', 'vz', 'sx', 'sy', 'sz', 't', 'p'];

const truncated = (x: Expr): Expr => f`sign(${x}) * floor(abs(${x}))`;
const remainder = (a: Expr, b: Expr): Expr => a.sub(truncated(a.div(b)).mul(b));

/** Where C differs from formulas, or has other names. */
const OF_C = new Map<string, (...operands: Expr[]) => Expr | undefined>([
  ['neg', (x) => x.neg()],
  ['?:', (test, a, b) => select(test, a, b)],
  ['(double)', (x) => x],
  ['(int)', truncated],
  ['trunc', truncated],
  ['round', (x) => f`sign(${x}) * round(abs(${x}))`],
  ['%', remainder],
  ['fmod', remainder],
  ['fabs', (x) => x.abs()],
  ['fmin', (a, b) => a.min(b)],
  ['fmax', (a, b) => a.max(b)],
]);

function compiled(ray: Ray, expression: Expression): { value: Expr; integer: boolean } {
  if (expression.kind === 'name') return { value: ray.all[NAMES.indexOf(expression.name)], integer: false };
  if (expression.kind === 'value')
    return { value: ray.number((expression.value as Quantity).value), integer: (expression.value as Quantity).integer };
  const { operation, place } = expression;
  const operands = expression.operands.map((operand) => compiled(ray, operand));
  const value = (OF_C.get(operation) ?? FUNCTIONS.get(operation))?.(...operands.map((operand) => real(operand.value)));
  if (!value) throw new InputError(`${place}: ${operation} of a ray's values is not supported`);
  const keepsIntegers = /^([-+*/%]|neg|abs|\?:)$/.test(operation) && operands.every(({ integer }) => integer);
  const integer = keepsIntegers || operation === '(int)' || value.type === 'bool';
  return { value: keepsIntegers && operation === '/' ? truncated(value) : value, integer };
}

/** The expression is bound: its only names are the ray's. */
export const conditionOn = (ray: Ray, expression: Expression): Expr => compiled(ray, expression).value;
