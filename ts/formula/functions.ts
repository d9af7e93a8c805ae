// The functions and operators that a formula may name.
import { bitAnd, bitOr, modulo, rounded, shiftedLeft, shiftedRight, snappedToWhole, withSignOf } from './arithmetic.js';
import { apply, type Expr, polynomialOf, product, real, select, withPartials } from './expression.js';

const LN_10 = 2.302585092994046;
export const LOG_ROOT_TWO_PI = 0.9189385332046728;
const STIRLING = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156];

/** Beyond it, 1 is lost beside x², and e^−x beside eˣ. */
const LARGE = 1e9;
const LARGE_EXPONENT = 40;
/** 2^600, by which numbers whose squares would overflow or underflow are scaled exactly. */
const RESCALING = 4.149515568880993e180;
/** The factorials below it are few enough digits long for rounding to find them. */
const FIRST_INEXACT_GAMMA = 17;

/** eˣ/2, which overflows only where its value does. */
function halfExp(x: Expr): Expr {
  const root = x.mul(0.5).exp();
  return root.mul(0.5).mul(root);
}

function sinh(x: Expr): Expr {
  const grown = apply('expm1', x.abs());
  const small = grown.add(grown.div(grown.add(1))).mul(0.5);
  return withSignOf(x, select(x.abs().lt(LARGE_EXPONENT), small, halfExp(x.abs())));
}

function cosh(x: Expr): Expr {
  const half = halfExp(x.abs());
  return half.add(real(0.25).div(half));
}

function tanh(x: Expr): Expr {
  const fallen = apply('expm1', x.abs().mul(-2));
  return withSignOf(x, fallen.neg().div(fallen.add(2)));
}

export function asinh(x: Expr): Expr {
  const excess = select(x.abs().lt(LARGE), x.square().div(x.square().add(1).sqrt().add(1)), x.abs().sub(1));
  return withSignOf(x, apply('log1p', x.abs().add(excess)));
}

function acosh(x: Expr): Expr {
  const above = real(x).sub(1);
  return apply('log1p', above.add(above.sqrt().mul(above.add(2).sqrt())));
}

const atanh = (x: Expr): Expr => withSignOf(x, apply('log1p', x.abs().mul(2).div(real(1).sub(x.abs()))).mul(0.5));

function hypot(a: Expr, b: Expr): Expr {
  const larger = a.abs().max(b.abs());
  const scale = select(larger.gt(1e150), 1 / RESCALING, select(larger.lt(1e-150), RESCALING, 1));
  return a.mul(scale).square().add(b.mul(scale).square()).sqrt().div(scale);
}

const sign = (x: Expr): Expr => select(x.gt(0), 1, select(x.lt(0), -1, select(x.eq(0), 0, NaN)));

/** ln Γ(x) for x > 0: Stirling's series, ten steps further up where x is small. */
function lgammaOfPositive(x: Expr): Expr {
  const small = x.lt(10);
  const z = select(small, x.add(10), x);
  const inverse = real(1).div(z);
  const steps = select(small, product(Array.from({ length: 10 }, (_, k) => x.add(k))), 1);
  const series = inverse.mul(polynomialOf(inverse.square(), STIRLING));
  return select(x.gt(0), z.sub(0.5).mul(z.log()).sub(z).add(LOG_ROOT_TWO_PI).add(series).sub(steps.log()), NaN);
}

/** sin(πx), with the whole turns taken off first, so that it is 0 at every whole number. */
function sinPi(x: Expr): Expr {
  const whole = x.add(0.5).floor();
  const isOdd = whole.mul(0.5).floor().mul(2).ne(whole);
  return x
    .sub(whole)
    .mul(select(isOdd, -Math.PI, Math.PI))
    .sin();
}

/** ln |Γ(x)|, by Euler's reflection where x is not positive. */
export function lgamma(x: Expr): Expr {
  const direct = lgammaOfPositive(select(x.gt(0), x, real(1).sub(x)));
  return select(x.gt(0), direct, real(Math.PI).div(sinPi(x).abs()).log().sub(direct));
}

function gamma(x: Expr): Expr {
  const size = lgamma(x).exp();
  const value = select(x.ge(0), size, select(sinPi(x).eq(0), NaN, withSignOf(sinPi(x), size)));
  const isFactorial = x.eq(x.floor()).and(x.lt(FIRST_INEXACT_GAMMA));
  return withPartials(select(isFactorial, value.add(0.5).floor(), value), [[value, real(1)]]);
}

/** The standard normal distribution's cumulative function. */
export const normalCdf = (z: Expr): Expr => apply('erfc', z.mul(-Math.SQRT1_2)).mul(0.5);

type Table = Record<string, (...args: Expr[]) => Expr>;

const OPERATORS: Table = {
  '+': (a, b) => a.add(b),
  '-': (a, b) => a.sub(b),
  '*': (a, b) => a.mul(b),
  '/': (a, b) => a.div(b),
  '%': modulo,
  '^': (a, b) => a.pow(b),
  '<': (a, b) => a.lt(b),
  '<=': (a, b) => a.le(b),
  '>': (a, b) => a.gt(b),
  '>=': (a, b) => a.ge(b),
  '==': (a, b) => a.eq(b),
  '!=': (a, b) => a.ne(b),
  '&&': (a, b) => a.and(b),
  '||': (a, b) => a.or(b),
  '&': bitAnd,
  '|': bitOr,
  '<<': shiftedLeft,
  '>>': shiftedRight,
  '!': (a) => a.not(),
  negative: (a) => a.neg(),
};

const SIMPLE = 'exp expm1 log log1p sin cos tan asin acos erf erfc cbrt sqrt abs floor'.split(' ') as 'exp'[];

const NAMED: Table = {
  ...Object.fromEntries(SIMPLE.map((name) => [name, (x: Expr) => apply(name, x)])),
  if: (test, a, b) => select(test, a, b),
  pow: (a, b) => a.pow(b),
  min: (a, b) => a.min(b),
  max: (a, b) => a.max(b),
  hypot,
  atan2: (y, x) => apply('atan2', y, x),
  atan: (x) => apply('atan2', x, 1),
  arctan: (x) => apply('atan2', x, 1),
  arcsin: (x) => apply('asin', x),
  arccos: (x) => apply('acos', x),
  ln: (x) => x.log(),
  log10: (x) => snappedToWhole(x.log().div(LN_10)),
  log2: (x) => snappedToWhole(x.log().div(Math.LN2)),
  ceil: (x) => real(x).neg().floor().neg(),
  round: (x) => rounded(real(x)),
  sign,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  lgamma,
  gamma,
  normalCdf,
};

/** Each takes as many arguments as its `length`. */
export const FUNCTIONS: ReadonlyMap<string, (...args: Expr[]) => Expr> = new Map(
  Object.entries({ ...OPERATORS, ...NAMED }),
);
export const FUNCTION_NAMES: readonly string[] = Object.keys(NAMED).sort();
export const CONSTANTS: ReadonlyMap<string, number> = new Map(
  Object.entries({ pi: Math.PI, π: Math.PI, inf: Infinity }),
);
