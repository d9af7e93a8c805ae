// The functions and operators that a formula may name.
import { apply, type Expr, polynomialOf, product, real, select } from './expression.js';

const LN_10 = 2.302585092994046;
const HALF_LN_TWO_PI = 0.9189385332046728;
const STIRLING = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156];

function sinh(x: Expr): Expr {
  const grown = apply('expm1', x.abs());
  const size = grown.add(select(x.abs().lt(40), grown.div(grown.add(1)), 1)).mul(0.5);
  return select(x.lt(0), size.neg(), size);
}

const cosh = (x: Expr): Expr => x.exp().add(x.neg().exp()).mul(0.5);

function tanh(x: Expr): Expr {
  const fallen = apply('expm1', x.abs().mul(-2));
  const size = fallen.neg().div(fallen.add(2));
  return select(x.lt(0), size.neg(), size);
}

export function asinh(x: Expr): Expr {
  const size = apply('log1p', x.abs().add(x.square().div(x.square().add(1).sqrt().add(1))));
  return select(x.lt(0), size.neg(), size);
}

/** ln Γ(x) for x > 0: Stirling's series, ten steps further up where x is small. */
function lgamma(x: Expr): Expr {
  const small = x.lt(10);
  const z = select(small, x.add(10), x);
  const inverse = real(1).div(z);
  const steps = select(small, product(Array.from({ length: 10 }, (_, k) => x.add(k))), 1);
  const series = inverse.mul(polynomialOf(inverse.square(), STIRLING));
  return select(x.gt(0), z.sub(0.5).mul(z.log()).sub(z).add(HALF_LN_TWO_PI).add(series).sub(steps.log()), NaN);
}

/** The standard normal distribution's cumulative function. */
export const normalCdf = (z: Expr): Expr => apply('erfc', z.mul(-Math.SQRT1_2)).mul(0.5);

type Table = Record<string, (...args: Expr[]) => Expr>;

const OPERATORS: Table = {
  '+': (a, b) => a.add(b),
  '-': (a, b) => a.sub(b),
  '*': (a, b) => a.mul(b),
  '/': (a, b) => a.div(b),
  '%': (a, b) => real(a).sub(a.div(b).floor().mul(b)),
  '^': (a, b) => a.pow(b),
  '<': (a, b) => a.lt(b),
  '<=': (a, b) => a.le(b),
  '>': (a, b) => a.gt(b),
  '>=': (a, b) => a.ge(b),
  '==': (a, b) => a.eq(b),
  '!=': (a, b) => a.ne(b),
  '&&': (a, b) => a.and(b),
  '||': (a, b) => a.or(b),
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
  hypot: (a, b) => a.square().add(b.square()).sqrt(),
  atan2: (y, x) => apply('atan2', y, x),
  atan: (x) => apply('atan2', x, 1),
  arctan: (x) => apply('atan2', x, 1),
  arcsin: (x) => apply('asin', x),
  arccos: (x) => apply('acos', x),
  ln: (x) => x.log(),
  log10: (x) => x.log().div(LN_10),
  log2: (x) => x.log().div(Math.LN2),
  ceil: (x) => real(x).neg().floor().neg(),
  round: (x) => x.add(0.5).floor(),
  sign: (x) => real(x.gt(0)).sub(real(x.lt(0))),
  sinh,
  cosh,
  tanh,
  asinh,
  acosh: (x) => x.add(x.square().sub(1).sqrt()).log(),
  atanh: (x) => apply('log1p', x.mul(2).div(real(1).sub(x))).mul(0.5),
  lgamma,
  gamma: (x) => lgamma(x).exp(),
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
