// Complex expressions, and the Faddeeva function.
import { type Expr, real, type Value, withPartials } from '../../formula/expression.js';
import { range, sum } from '../../numeric/linalg.js';
import { cos, exp, tan } from '../../numeric/math.js';

export type Complex = readonly [re: Expr, im: Expr];

export const complex = (re: Value, im: Value = 0): Complex => [real(re), real(im)];
export const plus = (a: Complex, b: Complex): Complex => [a[0].add(b[0]), a[1].add(b[1])];
export const scaled = (a: Complex, factor: Value): Complex => [a[0].mul(factor), a[1].mul(factor)];
export const conjugate = (a: Complex): Complex => [a[0], a[1].neg()];
export const norm = (a: Complex): Expr => a[0].square().add(a[1].square());
export const times = (a: Complex, b: Complex): Complex => [
  a[0].mul(b[0]).sub(a[1].mul(b[1])),
  a[0].mul(b[1]).add(a[1].mul(b[0])),
];
export const reciprocal = (a: Complex): Complex =>
  a[1].is(0) ? complex(real(1).div(a[0])) : scaled(conjugate(a), real(1).div(norm(a)));
export const exponential = ([re, im]: Complex): Complex => scaled([im.cos(), im.sin()], re.exp());

const ORDER = 36;
const SCALE = Math.sqrt(ORDER / Math.SQRT2);
const ONE_OVER_ROOT_PI = 0.5641895835477563;
let coefficients: number[] | undefined;

/** The Fourier coefficients of e^(−t²)(L² + t²) at t = L tan(θ/2), from the first to the last. */
function weidemanCoefficients(): number[] {
  const angles = range(4 * ORDER - 1).map((k) => ((k - 2 * ORDER + 1) * Math.PI) / (2 * ORDER));
  const values = angles.map((angle) => SCALE * tan(angle / 2)).map((t) => exp(-t * t) * (SCALE * SCALE + t * t));
  return range(ORDER).map((n) => sum(angles.map((angle, k) => values[k] * cos((n + 1) * angle))) / (4 * ORDER));
}

/** A real polynomial at a complex point, by dividing out the quadratic with that root (Knuth, TAOCP 4.6.4). */
function polynomialAt(z: Complex, rising: readonly number[]): Complex {
  const falling = [...rising].reverse();
  if (z[1].is(0)) return complex(falling.reduce((value, next) => value.mul(z[0]).add(next), real(0)));
  const [trace, determinant] = [z[0].mul(2), norm(z)];
  let [a, b] = [real(falling[0]), real(falling[1])];
  for (const next of falling.slice(2)) [a, b] = [b.add(trace.mul(a)), real(next).sub(determinant.mul(a))];
  return plus(scaled(z, a), complex(b));
}

/** w(z) for Im z ≥ 0, to about 1e-14 of |w| (Weideman, 1994, doi:10.1137/0731077). */
export function faddeeva([x, y]: Complex): Complex {
  const inverse = reciprocal([y.add(SCALE), x.neg()]);
  const series = polynomialAt(times([real(SCALE).sub(y), x], inverse), (coefficients ??= weidemanCoefficients()));
  const w = times(plus(scaled(times(series, inverse), 2), complex(ONE_OVER_ROOT_PI)), inverse);
  // w′ = 2i/√π − 2zw, and the Cauchy-Riemann equations give the four partial derivatives.
  const [re, im] = plus(scaled(times([x, y], w), -2), complex(0, 2 * ONE_OVER_ROOT_PI));
  return [
    withPartials(w[0], [
      [x, re],
      [y, im.neg()],
    ]),
    x.is(0)
      ? real(0)
      : withPartials(w[1], [
          [x, im],
          [y, re],
        ]),
  ];
}
