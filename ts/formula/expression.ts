// Expressions: the values of the program form. They are pure and shared: building the same one twice gives one node.
// Simplification happens here, before any backend is chosen, so every backend performs the same operations.
import * as math from '../numeric/math.js';

/** `real` is float64; `int` is 32 bits and wraps; `block` is the four words of one Philox counter. */
export type ValueType = 'real' | 'int' | 'bool' | 'block';
export type Value = Expr | number;

const { exp, expm1, log, log1p, pow, sin, cos, tan, asin, acos, atan2, erf, erfc, cbrt } = math;
/** The functions of the portable maths, which every backend has with the same bits. */
export const ELEMENTARY = { exp, expm1, log, log1p, pow, sin, cos, tan, asin, acos, atan2, erf, erfc, cbrt } as const;

type Arithmetic = (a: number, b: number, c: number) => number;

/** What each operation gives on the host. Truth is 1 or 0. */
export const ARITHMETIC = {
  ...ELEMENTARY,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  div: (a, b) => a / b,
  neg: (a) => -a,
  abs: Math.abs,
  sqrt: Math.sqrt,
  floor: Math.floor,
  min: (a, b) => (b < a ? b : a),
  max: (a, b) => (a < b ? b : a),
  intAdd: (a, b) => (a + b) | 0,
  intSub: (a, b) => (a - b) | 0,
  intMul: Math.imul,
  intAnd: (a, b) => a & b,
  quotient: (a, b) => (b > 0 ? (a / b) | 0 : 0),
  toReal: (a) => a,
  toInt: (a) => Math.min(Math.max(a, -2147483648), 2147483647) | 0,
  lt: (a, b) => +(a < b),
  le: (a, b) => +(a <= b),
  eq: (a, b) => +(a === b),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  not: (a) => 1 - a,
  select: (a, b, c) => (a ? b : c),
} as const satisfies Record<string, Arithmetic>;

/**
 * Beside arithmetic:
 * - `symbol` is a value that something else supplies: a parameter, a column, an index.
 * - `load` is [array, index], and `sum` is [index, count, term].
 * - `philox` is [counter, purpose, item low, item high, seed low, seed high], and `word` is [block, which].
 * - `ruled` is [value, input, partial, input, partial, …]: a value with its own rule for derivatives.
 */
export type Operation = keyof typeof ARITHMETIC | 'constant' | 'symbol' | 'load' | 'sum' | 'philox' | 'word' | 'ruled';

let nodeCount = 0;

export class Expr {
  /** Equal for equal expressions. */
  readonly key: string;
  private readonly id = nodeCount++;
  // A node is kept by its newest operand, so a graph is collected with its symbols.
  private uses?: Map<string, Expr>;

  private constructor(
    readonly op: Operation,
    readonly type: ValueType,
    readonly args: readonly Expr[],
    /** Of a constant. */
    readonly value = NaN,
    /** Of a symbol, for messages. It never reaches generated code. */
    readonly name = '',
  ) {
    this.key = op === 'constant' ? `${type}${Object.is(value, -0) ? '-0' : value}` : `#${this.id}`;
  }

  static constant(value: number, type: ValueType = 'real'): Expr {
    return new Expr('constant', type, [], value);
  }

  /** A new one on every call, whatever its name. */
  static symbol(name: string, type: ValueType = 'real'): Expr {
    return new Expr('symbol', type, [], NaN, name);
  }

  /** The node as given, with constants folded. `rebuild` simplifies too. */
  static node(op: Operation, type: ValueType, args: readonly Expr[]): Expr {
    let keeper: Expr | undefined;
    for (const arg of args) if (arg.op !== 'constant' && (!keeper || arg.id > keeper.id)) keeper = arg;
    if (!keeper) {
      if (!(op in ARITHMETIC)) return new Expr(op, type, args);
      const [a, b, c] = args.map(({ value }) => value);
      return Expr.constant((ARITHMETIC[op as keyof typeof ARITHMETIC] as Arithmetic)(a, b, c), type);
    }
    const key = `${op} ${args.map((arg) => arg.key).join()}`;
    let node = (keeper.uses ??= new Map()).get(key);
    if (!node) keeper.uses.set(key, (node = new Expr(op, type, args)));
    return node;
  }

  is(value: number): boolean {
    return this.op === 'constant' && this.value === value;
  }

  add(other: Value): Expr {
    const [a, b] = alike(this, other);
    if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
    if (a.type === 'int') return Expr.node('intAdd', 'int', [a, b]);
    if (b.op === 'neg') return a.sub(b.args[0]);
    return a.op === 'neg' ? b.sub(a.args[0]) : Expr.node('add', 'real', [a, b]);
  }

  sub(other: Value): Expr {
    const [a, b] = alike(this, other);
    if (b.is(0)) return a;
    if (a.type === 'int') return Expr.node('intSub', 'int', [a, b]);
    if (a.is(0)) return b.neg();
    return b.op === 'neg' ? a.add(b.args[0]) : Expr.node('sub', 'real', [a, b]);
  }

  /** A constant zero gives zero, even times an infinity. */
  mul(other: Value): Expr {
    let [a, b] = alike(this, other);
    if (b.op === 'constant') [a, b] = [b, a];
    if (a.is(0) || b.is(1)) return a;
    if (a.is(1) || b.is(0)) return b;
    if (a.type === 'int') return Expr.node('intMul', 'int', [a, b]);
    if (a.is(-1)) return b.neg();
    if (b.op === 'neg') return a.op === 'constant' ? a.neg().mul(b.args[0]) : a.mul(b.args[0]).neg();
    return a.op === 'neg' ? a.args[0].mul(b).neg() : Expr.node('mul', 'real', [a, b]);
  }

  /** Always real. */
  div(other: Value): Expr {
    const [a, b] = [real(this), real(other)];
    if (b.is(1) || (a.is(0) && b.op !== 'constant')) return a;
    if (b.is(2) || b.is(4)) return a.mul(1 / b.value);
    return a.op === 'neg' ? a.args[0].div(b).neg() : Expr.node('div', 'real', [a, b]);
  }

  /** Of integers, rounded toward zero. A divisor below 1 gives 0. */
  quotient(divisor: Value): Expr {
    return Expr.node('quotient', 'int', [int(this), int(divisor)]);
  }

  /** Of integers, the bits that both have. */
  commonBits(other: Value): Expr {
    return Expr.node('intAnd', 'int', [int(this), int(other)]);
  }

  remainder(divisor: Value): Expr {
    return int(this).sub(this.quotient(divisor).mul(int(divisor)));
  }

  neg(): Expr {
    if (this.type === 'int') return int(0).sub(this);
    return this.op === 'neg' ? this.args[0] : Expr.node('neg', 'real', [real(this)]);
  }

  square(): Expr {
    return this.mul(this);
  }

  /** Small constant powers become products and square roots. */
  pow(exponent: Value): Expr {
    const [base, power] = [real(this), real(exponent)];
    const { value } = power;
    if (!Number.isInteger(2 * value) || Math.abs(value) > 16) return Expr.node('pow', 'real', [base, power]);
    if (value < 0) return real(1).div(base.pow(-value));
    if (value <= 1) return value === 0 ? real(1) : value === 1 ? base : base.sqrt();
    if (value % 1) return base.pow(value - 0.5).mul(base.sqrt());
    return value % 2 ? base.pow(value - 1).mul(base) : base.pow(value / 2).square();
  }

  sqrt(): Expr {
    return apply('sqrt', this);
  }

  abs(): Expr {
    return apply('abs', this);
  }

  floor(): Expr {
    return apply('floor', this);
  }

  exp(): Expr {
    return apply('exp', this);
  }

  log(): Expr {
    return apply('log', this);
  }

  sin(): Expr {
    return apply('sin', this);
  }

  cos(): Expr {
    return apply('cos', this);
  }

  /** This, unless the other is less. */
  min(other: Value): Expr {
    const [a, b] = alike(this, other);
    return Expr.node('min', a.type, [a, b]);
  }

  /** This, unless the other is greater. */
  max(other: Value): Expr {
    const [a, b] = alike(this, other);
    return Expr.node('max', a.type, [a, b]);
  }

  lt(other: Value): Expr {
    return Expr.node('lt', 'bool', alike(this, other));
  }

  le(other: Value): Expr {
    return Expr.node('le', 'bool', alike(this, other));
  }

  gt(other: Value): Expr {
    return Expr.node('lt', 'bool', alike(this, other).reverse());
  }

  ge(other: Value): Expr {
    return Expr.node('le', 'bool', alike(this, other).reverse());
  }

  eq(other: Value): Expr {
    return Expr.node('eq', 'bool', alike(this, other));
  }

  ne(other: Value): Expr {
    return this.eq(other).not();
  }

  and(other: Value): Expr {
    const [a, b] = [bool(this), bool(other)];
    if (a.is(0) || b.is(1) || a === b) return a;
    return a.is(1) || b.is(0) ? b : Expr.node('and', 'bool', [a, b]);
  }

  or(other: Value): Expr {
    const [a, b] = [bool(this), bool(other)];
    if (a.is(1) || b.is(0) || a === b) return a;
    if (a.is(0) || b.is(1)) return b;
    return a.not() === b ? bool(1) : Expr.node('or', 'bool', [a, b]);
  }

  not(): Expr {
    return this.op === 'not' ? this.args[0] : Expr.node('not', 'bool', [bool(this)]);
  }
}

/** Truth becomes 1 or 0. */
export function real(value: Value): Expr {
  if (typeof value === 'number') return Expr.constant(value);
  if (value.type === 'bool') return select(value, 1, 0);
  return value.type === 'int' ? Expr.node('toReal', 'real', [value]) : value;
}

/** Rounds toward zero and saturates; NaN becomes 0. */
export function int(value: Value): Expr {
  if (typeof value !== 'number' && value.type === 'int') return value;
  const from = real(value);
  return from.op === 'toReal' ? from.args[0] : Expr.node('toInt', 'int', [from]);
}

/** A number is true unless it is zero. */
export function bool(value: Value): Expr {
  if (typeof value === 'number') return Expr.constant(+(value !== 0), 'bool');
  return value.type === 'bool' ? value : value.ne(0);
}

/** Both as integers if both are, a whole JavaScript number counting as either; otherwise both as reals. */
function alike(a: Value, b: Value): [Expr, Expr] {
  const isInt = (value: Value): boolean => typeof value !== 'number' && value.type === 'int';
  const fits = (value: Value): boolean => isInt(value) || (typeof value === 'number' && (value | 0) === value);
  return (isInt(a) || isInt(b)) && fits(a) && fits(b) ? [int(a), int(b)] : [real(a), real(b)];
}

/** Both sides are computed. The one not chosen does no harm, to the value or to its derivatives. */
export function select(condition: Value, whenTrue: Value, whenFalse: Value): Expr {
  const test = bool(condition);
  if (typeof whenTrue !== 'number' && typeof whenFalse !== 'number')
    if (whenTrue.type === 'bool' && whenFalse.type === 'bool') return test.and(whenTrue).or(test.not().and(whenFalse));
  const [a, b] = alike(whenTrue, whenFalse);
  if (test.op === 'constant' || a.key === b.key) return test.is(0) ? b : a;
  return test.op === 'not' ? select(test.args[0], b, a) : Expr.node('select', a.type, [test, a, b]);
}

export function apply(name: keyof typeof ELEMENTARY | 'sqrt' | 'abs' | 'floor', ...args: Value[]): Expr {
  return Expr.node(name, 'real', args.map(real));
}

/** Added from the left. */
export const total = (terms: readonly Value[]): Expr => terms.reduce<Expr>((sum, term) => sum.add(term), real(0));
export const product = (terms: readonly Value[]): Expr => terms.reduce<Expr>((all, term) => all.mul(term), real(1));

/** Σ coefficients[k] xᵏ, by Horner's rule. */
export const polynomialOf = (x: Expr, coefficients: readonly Value[]): Expr =>
  coefficients.reduceRight<Expr>((sum, coefficient) => sum.mul(x).add(coefficient), real(0));

/** The sum of `term` for `index` from 0 to count − 1, in that order. `count` must be the same for all items. */
export function sumOver(index: Expr, count: Value, term: Value): Expr {
  const body = real(term);
  if (body.op === 'neg') return sumOver(index, count, body.args[0]).neg();
  return body.is(0) ? body : Expr.node('sum', 'real', [index, int(count), body]);
}

/** Several sums, which a program makes in one loop. */
export function sums(count: Value, terms: (index: Expr) => readonly Value[]): Expr[] {
  const index = Expr.symbol('index', 'int');
  return terms(index).map((term) => sumOver(index, count, term));
}

/** `value`, whose first derivatives come from these partial derivatives and not from how it was computed. */
export function withPartials(value: Expr, partials: readonly (readonly [input: Expr, partial: Expr])[]): Expr {
  const varying = partials.filter(([input]) => input.op !== 'constant');
  return varying.length === 0 && value.op === 'constant'
    ? value
    : Expr.node('ruled', 'real', [value, ...varying.flat()]);
}

/**
 * Four numbers in (0, 1): block `counter` of `Random(seed, item, purpose)`. `seed` and `item` are whole numbers
 * below 2^53. Each draw that a program makes needs its own counter or purpose.
 */
export function uniforms(seed: Value, item: Value, purpose: Value, counter: Value): Expr[] {
  const words = (whole: Value): Expr[] => {
    const high = real(whole).mul(2.3283064365386963e-10).floor();
    const low = real(whole).sub(high.mul(4294967296));
    return [int(low.sub(2147483648)).add(-2147483648), int(high)];
  };
  const block = Expr.node('philox', 'block', [int(counter), int(purpose), ...words(item), ...words(seed)]);
  return [0, 1, 2, 3].map((which) => Expr.node('word', 'real', [block, int(which)]));
}

/** `node`'s operation on other operands, simplified. */
export function rebuild(node: Expr, args: readonly Expr[]): Expr {
  if (args.every((arg, i) => arg === node.args[i])) return node;
  const [a, b, c] = args;
  switch (node.op) {
    case 'add':
    case 'sub':
    case 'mul':
    case 'div':
    case 'pow':
    case 'and':
    case 'or':
      return a[node.op](b);
    case 'intAdd':
      return a.add(b);
    case 'intMul':
      return a.mul(b);
    case 'neg':
    case 'not':
      return a[node.op]();
    case 'select':
      return select(a, b, c);
    case 'sum':
      return sumOver(a, b, c);
    case 'ruled':
      return withPartials(
        a,
        args.flatMap((input, i) => (i % 2 ? [[input, args[i + 1]] as const] : [])),
      );
    default:
      return Expr.node(node.op, node.type, args);
  }
}
