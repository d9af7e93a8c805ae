// Expressions in C, as McStas files have them, or in MCViNE's notation, where ^ and ** are powers and 1/2 is a half.
import { InputError } from '../../runtime/errors.js';
import * as math from '../../runtime/math.js';
import { Tokens } from './tokens.js';

/** C divides integers without remainder, so a number knows which it is. */
export interface Quantity {
  value: number;
  integer: boolean;
}
export type Value = Quantity | string | Quantity[];

export type Expression = { place: string } & (
  | { kind: 'value'; value: Value }
  | { kind: 'name'; name: string }
  /** An operator by its symbol ("neg", "?:", "[]", "(int)" and "(double)" too), or a function by its name. */
  | { kind: 'apply'; operation: string; operands: Expression[] }
);

export type Dialect = 'c' | 'mcvine';
export type Scope = (name: string) => Value | undefined;

export const real = (value: number): Quantity => ({ value, integer: false });

const LEVELS = [['||'], ['&&'], ['==', '!='], ['<', '<=', '>', '>='], ['+', '-'], ['*', '/', '%']];
const MAX_DEPTH = 100;
const MAX_TERMS = 2000;

const FUNCTIONS = new Map<string, (...operands: number[]) => number>(
  Object.entries({
    ...{ sqrt: Math.sqrt, fabs: Math.abs, abs: Math.abs, floor: Math.floor, ceil: Math.ceil, trunc: Math.trunc },
    ...{ fmin: Math.min, fmax: Math.max, exp: math.exp, log: math.log, pow: math.pow, erf: math.erf, cbrt: math.cbrt },
    ...{ sin: math.sin, cos: math.cos, tan: math.tan, asin: math.asin, acos: math.acos, atan: math.atan },
    atan2: math.atan2,
    round: (x: number) => Math.sign(x) * Math.round(Math.abs(x)),
    fmod: (x: number, y: number) => x % y,
    hypot: (x: number, y: number) => Math.sqrt(x * x + y * y),
    log10: (x: number) => math.log(x) / Math.LN10,
    sinh: (x: number) => (math.expm1(x) - math.expm1(-x)) / 2,
    cosh: (x: number) => (math.exp(x) + math.exp(-x)) / 2,
    tanh: (x: number) => 1 - 2 / (math.exp(2 * x) + 1),
  }),
);

export function parseExpression(tokens: Tokens, dialect: Dialect): Expression {
  let [depth, terms] = [0, 0];
  const apply = (operation: string, ...operands: Expression[]): Expression => ({
    kind: 'apply',
    operation,
    operands,
    place: operands[0]?.place ?? tokens.here,
  });

  function primary(): Expression {
    const [{ kind, text }, place] = [tokens.peek(), tokens.here];
    if (tokens.take('(')) {
      const inner = conditional();
      tokens.expect(')');
      return inner;
    }
    if (kind === 'symbol' || kind === 'end') throw tokens.unexpected('a value');
    tokens.next();
    if (kind === 'text') return { kind: 'value', value: text.slice(1, -1).replace(/\\(["\\])/g, '$1'), place };
    if (kind === 'number') {
      const integer = dialect === 'c' && /^\d+l?$/i.test(text);
      if (integer && /^0\d*[1-9]\d/.test(text))
        throw new InputError(`${place}: C reads ${text} as octal; leave out the leading zero`);
      return { kind: 'value', value: { value: parseFloat(text), integer }, place };
    }
    const name: Expression = { kind: 'name', name: text, place };
    if (tokens.take('[')) {
      const index = conditional();
      tokens.expect(']');
      return apply('[]', name, index);
    }
    if (!tokens.take('(')) return name;
    const arity = text === 'strcmp' ? 2 : FUNCTIONS.get(text)?.length;
    if (arity === undefined) throw new InputError(`${place}: the function ${text} is not supported`);
    const operands = tokens.list(')', conditional);
    if (operands.length !== arity)
      throw new InputError(`${place}: ${text} takes ${arity}, not ${operands.length} values`);
    return apply(text, ...operands);
  }

  function operand(): Expression {
    if (tokens.take('-')) return apply('neg', unary());
    if (tokens.take('!')) return apply('!', unary());
    if (tokens.take('+')) return unary();
    if (tokens.sees('(') && tokens.sees(')', 2) && /^(int|long|double|float)$/.test(tokens.peek(1).text)) {
      const [, type] = [tokens.next(), tokens.next(), tokens.next()];
      return apply(/int|long/.test(type.text) ? '(int)' : '(double)', unary());
    }
    const base = primary();
    if (!tokens.sees('^') && !tokens.sees('**')) return base;
    if (dialect === 'c') throw tokens.fault(`"${tokens.peek().text}" is not a power in C; write pow(a, b)`);
    tokens.next();
    return apply('pow', base, unary());
  }

  const nested = (parse: () => Expression) => (): Expression => {
    if (++depth > MAX_DEPTH || ++terms > MAX_TERMS)
      throw tokens.fault('the expression is too long or too deeply nested');
    const parsed = parse();
    depth--;
    return parsed;
  };
  const unary = nested(operand);

  function binary(level: number): Expression {
    if (level === LEVELS.length) return unary();
    let left = binary(level + 1);
    while (LEVELS[level].includes(tokens.peek().text)) left = apply(tokens.next().text, left, binary(level + 1));
    return left;
  }

  const conditional = nested(() => {
    const condition = binary(0);
    if (!tokens.take('?')) return condition;
    const chosen = conditional();
    tokens.expect(':');
    return apply('?:', condition, chosen, conditional());
  });
  return conditional();
}

/** One expression, or with `count`, that many with commas between them and perhaps brackets around. */
export function expressionsOf(text: string, place: string, dialect: Dialect, count = 1): Expression[] {
  const bare =
    count > 1 ? text.replace(/^\s*[([]([^]*)[)\]]\s*$/, (all, inner) => (/^[^(]*\)/.test(inner) ? all : inner)) : text;
  const tokens = new Tokens(bare, () => place);
  const found = [parseExpression(tokens, dialect)];
  while (found.length < count && (tokens.expect(','), true)) found.push(parseExpression(tokens, dialect));
  if (tokens.peek().kind !== 'end') throw tokens.unexpected('an operator or the end');
  return found;
}

const OPERATORS: Record<string, (a: number, b: number) => number | boolean> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
  '==': (a, b) => a === b,
  '!=': (a, b) => a !== b,
  '!': (a) => a === 0,
  neg: (a) => -a,
};

export function quantityOf(expression: Expression, scope: Scope): Quantity {
  const value = evaluate(expression, scope);
  if (typeof value === 'object' && 'value' in value) return value;
  throw new InputError(
    `${expression.place}: expected a number, but found ${typeof value === 'string' ? `"${value}"` : 'an array'}`,
  );
}

export function evaluate(expression: Expression, scope: Scope): Value {
  const fail = (message: string): never => {
    throw new InputError(`${expression.place}: ${message}`);
  };
  if (expression.kind === 'value') return expression.value;
  if (expression.kind === 'name') return scope(expression.name) ?? fail(`${expression.name} is not defined`);
  const { operation, operands } = expression;
  const number = (i: number): number => quantityOf(operands[i], scope).value;
  const whole = (value: number | boolean): Quantity => ({ value: Math.trunc(Number(value)) + 0, integer: true });
  switch (operation) {
    case '&&':
      return whole(number(0) !== 0 && number(1) !== 0);
    case '||':
      return whole(number(0) !== 0 || number(1) !== 0);
    case '(int)':
      return whole(number(0));
    case '(double)':
      return real(number(0));
    case '?:': {
      const [chosen, other] = number(0) !== 0 ? [1, 2] : [2, 1];
      const value = evaluate(operands[chosen], scope);
      return isInteger(value) && !hasIntegerType(operands[other], scope) ? real(value.value) : value;
    }
    case '[]': {
      const array = evaluate(operands[0], scope);
      return (Array.isArray(array) && array[number(1)]) || fail(`there is no element ${number(1)}`);
    }
    case 'strcmp': {
      const [a, b] = operands.map((operand) => evaluate(operand, scope));
      return typeof a === 'string' && typeof b === 'string'
        ? whole(a < b ? -1 : a > b)
        : fail('strcmp takes two strings');
    }
  }
  const values = operands.map((operand) => quantityOf(operand, scope));
  const [a, b] = values.map(({ value }) => value);
  const integers = values.every(({ integer }) => integer);
  const result = FUNCTIONS.get(operation)?.(...values.map(({ value }) => value)) ?? OPERATORS[operation](a, b);
  if (typeof result === 'boolean') return whole(result);
  if (!integers || (FUNCTIONS.has(operation) && operation !== 'abs')) return real(result);
  return Number.isFinite(result) ? whole(result) : fail('an integer is divided by zero');
}

const isInteger = (value: Value): value is Quantity => typeof value === 'object' && 'value' in value && value.integer;

/** The type of a branch that is not taken, which may well be one that cannot be evaluated. */
function hasIntegerType(expression: Expression, scope: Scope): boolean {
  try {
    return isInteger(evaluate(expression, scope));
  } catch {
    return true;
  }
}

const mentions = (expression: Expression, test: (name: string) => boolean): boolean =>
  expression.kind === 'name'
    ? test(expression.name)
    : expression.kind === 'apply' && expression.operands.some((operand) => mentions(operand, test));

/** Evaluates every part that does not depend on the names that stay free. */
export function bind(expression: Expression, scope: Scope, isFree: (name: string) => boolean): Expression {
  if (!mentions(expression, isFree))
    return { kind: 'value', value: quantityOf(expression, scope), place: expression.place };
  if (expression.kind !== 'apply') return expression;
  return { ...expression, operands: expression.operands.map((operand) => bind(operand, scope, isFree)) };
}
