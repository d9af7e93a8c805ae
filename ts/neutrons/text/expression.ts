// Expressions in C, as McStas files have them, or in MCViNE's notation, where ^ and ** are powers and 1/2 is a half.
import { InputError } from '../../base/errors.js';
import * as math from '../../numeric/math.js';
import {
  commonType,
  converted,
  integer,
  isInteger,
  literal,
  type NumberType,
  type Quantity,
  real,
  truth,
  TYPE_WORD,
  typeOfWords,
} from './c-types.js';
import { Tokens } from './tokens.js';

export type Value = Quantity | string | Quantity[];

export type Expression = { place: string } & (
  | { kind: 'value'; value: Value }
  | { kind: 'name'; name: string }
  /** An operator by its symbol ("neg", "?:" and "[]" too), a function by its name, or a "cast" to a `type`. */
  | { kind: 'apply'; operation: string; operands: Expression[]; type?: NumberType }
);

export type Dialect = 'c' | 'mcvine';
export type Scope = (name: string) => Value | undefined;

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
  let depth = 0;
  let terms = 0;
  const apply = (operation: string, ...operands: Expression[]): Expression => ({
    kind: 'apply',
    operation,
    operands,
    place: operands[0]?.place ?? tokens.here,
  });

  const cast = (type: NumberType, operand: Expression): Expression => ({
    kind: 'apply',
    operation: 'cast',
    operands: [operand],
    type,
    place: operand.place,
  });

  function primary(): Expression {
    const { kind, text } = tokens.peek();
    const place = tokens.here;
    if (tokens.take('(')) {
      const inner = conditional();
      tokens.expect(')');
      return inner;
    }
    if (kind === 'symbol' || kind === 'end') throw tokens.unexpected('a value');
    tokens.next();
    if (kind === 'text') return { kind: 'value', value: text.slice(1, -1).replace(/\\(["\\])/g, '$1'), place };
    if (kind === 'number') {
      if (dialect === 'mcvine') return { kind: 'value', value: real(parseFloat(text)), place };
      if (/^0+[1-9]\d+[ul]*$/i.test(text))
        throw new InputError(`${place}: C reads ${text} as octal; leave out the leading zero`);
      return { kind: 'value', value: literal(text), place };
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
    // C's abs takes an int, so it drops the fraction of what it is given.
    if (text === 'abs' && dialect === 'c') return apply(text, cast('int', operands[0]));
    return apply(text, ...operands);
  }

  function operand(): Expression {
    if (tokens.take('-')) return apply('neg', unary());
    if (tokens.take('!')) return apply('!', unary());
    if (tokens.take('+')) return unary();
    if (dialect === 'c' && tokens.sees('(') && TYPE_WORD.test(tokens.peek(1).text)) {
      tokens.next();
      const words: string[] = [];
      while (TYPE_WORD.test(tokens.peek().text) && !tokens.sees('char')) words.push(tokens.next().text);
      tokens.expect(')');
      return cast(typeOfWords(words), unary());
    }
    const base = primary();
    if (!tokens.sees('^') && !tokens.sees('**')) return base;
    if (dialect === 'c') throw tokens.fault(`"${tokens.peek().text}" is not a power in C; write pow(a, b)`);
    tokens.next();
    return apply('pow', base, unary());
  }

  const nested = (parse: () => Expression) => (): Expression => {
    if (++depth > MAX_DEPTH || ++terms > MAX_TERMS)
      throw tokens.fault(
        `the expression is too long or too deeply nested (the limits are ${MAX_TERMS} terms and ${MAX_DEPTH / 2} brackets)`,
      );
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
  while (found.length < count) {
    tokens.expect(',');
    found.push(parseExpression(tokens, dialect));
  }
  if (tokens.peek().kind !== 'end') throw tokens.unexpected('an operator or the end');
  return found;
}

const COMPARISONS = new Map<string, (a: number | bigint, b: number | bigint) => boolean>([
  ['<', (a, b) => a < b],
  ['<=', (a, b) => a <= b],
  ['>', (a, b) => a > b],
  ['>=', (a, b) => a >= b],
  ['==', (a, b) => a === b],
  ['!=', (a, b) => a !== b],
]);

/** Each for real numbers and for integers. */
const OPERATORS = new Map<string, [(a: number, b: number) => number, (a: bigint, b: bigint) => bigint]>([
  ['+', [(a, b) => a + b, (a, b) => a + b]],
  ['-', [(a, b) => a - b, (a, b) => a - b]],
  ['*', [(a, b) => a * b, (a, b) => a * b]],
  ['/', [(a, b) => a / b, (a, b) => a / b]],
  ['%', [(a, b) => a % b, (a, b) => a % b]],
  ['neg', [(a) => -a, (a) => -a]],
  ['abs', [Math.abs, (a) => (a < 0n ? -a : a)]],
]);

/** An operator, after C has brought its operands to one type. */
function operate(operation: string, operands: Quantity[], place: string): Quantity {
  const type = commonType(...operands.map((operand) => operand.type));
  const [a, b = a] = operands.map((operand) => converted(operand, type)!);
  const compare = COMPARISONS.get(operation);
  if (compare) return truth(compare(a.exact ?? a.value, b.exact ?? b.value));
  const [ofReals, ofIntegers] = OPERATORS.get(operation)!;
  if (!isInteger(type)) return converted(real(ofReals(a.value, b.value)), type)!;
  if (b.value === 0 && (operation === '/' || operation === '%'))
    throw new InputError(`${place}: an integer is divided by zero`);
  return integer(ofIntegers(a.exact!, b.exact!), type);
}

export function castTo(type: NumberType, quantity: Quantity, place: string): Quantity {
  const result = converted(quantity, type);
  if (!result) throw new InputError(`${place}: ${quantity.value} does not fit the type ${type}`);
  return result;
}

const isQuantity = (value: Value): value is Quantity => typeof value === 'object' && 'value' in value;

export function quantityOf(expression: Expression, scope: Scope): Quantity {
  const value = evaluate(expression, scope);
  if (isQuantity(value)) return value;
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
  const { operation, operands, place } = expression;
  const number = (i: number): number => quantityOf(operands[i], scope).value;
  switch (operation) {
    case '&&':
      return truth(number(0) !== 0 && number(1) !== 0);
    case '||':
      return truth(number(0) !== 0 || number(1) !== 0);
    case '!':
      return truth(number(0) === 0);
    case 'cast':
      return castTo(expression.type!, quantityOf(operands[0], scope), place);
    case '?:': {
      const [chosen, other] = number(0) !== 0 ? [1, 2] : [2, 1];
      const value = evaluate(operands[chosen], scope);
      return isQuantity(value) ? castTo(commonType(value.type, typeOf(operands[other], scope)), value, place) : value;
    }
    case '[]': {
      const array = evaluate(operands[0], scope);
      const index = number(1);
      return (Array.isArray(array) && array[index]) || fail(`there is no element ${index}`);
    }
    case 'strcmp': {
      const [a, b] = operands.map((operand) => evaluate(operand, scope));
      if (typeof a !== 'string' || typeof b !== 'string') return fail('strcmp takes two strings');
      return integer(BigInt(Number(a > b) - Number(a < b)));
    }
  }
  const values = operands.map((operand) => quantityOf(operand, scope));
  if (OPERATORS.has(operation) || COMPARISONS.has(operation)) return operate(operation, values, place);
  return real(FUNCTIONS.get(operation)!(...values.map(({ value }) => value)));
}

/** The type of a branch that is not taken, which may well be one that cannot be evaluated. */
function typeOf(expression: Expression, scope: Scope): NumberType {
  try {
    return quantityOf(expression, scope).type;
  } catch {
    return 'int';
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
