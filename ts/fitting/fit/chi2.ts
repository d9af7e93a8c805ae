// The χ² distribution, and the factorials that it and Poisson's need.
import { evaluator } from '../../formula/evaluate.js';
import { Expr } from '../../formula/expression.js';
import { lgamma } from '../../formula/functions.js';
import { exp, log } from '../../numeric/math.js';

const PRECISION = 1e-15;

/** ln Γ(n + 1), also between the whole numbers. */
export const logFactorial = ((): ((n: number) => number) => {
  const n = Expr.symbol('n');
  const evaluate = evaluator([lgamma(n.add(1))], [n]);
  return (value) => evaluate([value])[0];
})();

/** The probability of a larger χ²: the incomplete gamma function, by its series or by Legendre's continued fraction. */
export function chi2Tail(chi2: number, degreesOfFreedom: number): number {
  const a = degreesOfFreedom / 2;
  const x = chi2 / 2;
  if (!(x > 0 && x < Infinity)) return x > 0 ? 0 : 1;
  const front = exp(a * log(x) - x - logFactorial(a));
  if (x < a + 1) {
    let series = 1;
    for (let k = 1, term = 1; term > PRECISION * series; k++) {
      term *= x / (a + k);
      series += term;
    }
    return Math.max(1 - front * series, 0);
  }
  // From the back, where the terms no longer matter.
  let rest = 0;
  for (let k = Math.ceil(100 + 10 * Math.sqrt(a)); k >= 1; k--) rest = (k * (a - k)) / (x + 2 * k + 1 - a + rest);
  return (a * front) / (x + 1 - a + rest);
}
