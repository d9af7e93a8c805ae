// Losses: what a residual r, in errors, adds to χ². Each is r² near zero.
import { apply, type Expr, real } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { lgamma, LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { erf, exp, expm1, log } from '../../numeric/math.js';
import type { CurveModelOptions } from '../options.js';

export interface Loss {
  value(r: Expr, scale: Expr): Expr;
  /** Its slope over 2r: the weight that makes a least-squares step of it. */
  weight(r: Expr, scale: Expr): Expr;
  /** The scale that keeps 95% of least squares' efficiency on Gaussian errors. */
  scale: number;
  /** ln ∫ exp(−value / 2) dr, which normalises the likelihood of one point. Infinite where there is no such integral. */
  logArea(scale: number): number;
}

/** Beyond this scale, Cauchy's loss has a Gaussian's area to 10⁻⁸. */
const GAUSSIAN_SCALE = 1e4;

/** By the trapezoid rule in t, with r = c·sinh t. The integrand is so smooth that this is exact but for rounding. */
function logAreaOfSoftL1(c: number): number {
  const step = Math.min(0.2, 0.4 / c);
  let area = 1;
  for (let t = step, term = 1; term > 1e-17 * area; t += step) {
    const twiceSinh = expm1(t / 2) - expm1(-t / 2);
    term = (2 + twiceSinh * twiceSinh) * exp(-(c * twiceSinh * (c * twiceSinh)) / 2);
    area += term;
  }
  return log(area * c * step);
}

/** This loss is Student's t with c² − 1 degrees of freedom. */
function logAreaOfCauchy(c: number): number {
  if (c > GAUSSIAN_SCALE) return LOG_ROOT_TWO_PI;
  if (c <= 1) return Infinity;
  return log(c * Math.sqrt(Math.PI)) + lgamma(real((c * c - 1) / 2)).value - lgamma(real((c * c) / 2)).value;
}

export const LOSSES: Readonly<Record<Required<CurveModelOptions>['loss'], Loss>> = {
  squares: { value: (r) => r.square(), weight: () => real(1), scale: 1, logArea: () => LOG_ROOT_TWO_PI },
  huber: {
    value: (r, c) => f`if(abs(${r}) > ${c}, ${c} * (2 * abs(${r}) - ${c}), ${r}^2)`,
    weight: (r, c) => f`if(abs(${r}) > ${c}, ${c} / abs(${r}), 1)`,
    scale: 1.345,
    logArea: (c) => log(Math.sqrt(2 * Math.PI) * erf(c * Math.SQRT1_2) + (2 / c) * exp((-c * c) / 2)),
  },
  'soft-l1': {
    value: (r, c) => f`2 * ${r}^2 / (sqrt(1 + (${r} / ${c})^2) + 1)`,
    weight: (r, c) => f`1 / sqrt(1 + (${r} / ${c})^2)`,
    scale: 1.287,
    logArea: logAreaOfSoftL1,
  },
  cauchy: {
    value: (r, c) => c.square().mul(apply('log1p', r.div(c).square())),
    weight: (r, c) => f`1 / (1 + (${r} / ${c})^2)`,
    scale: 2.385,
    logArea: logAreaOfCauchy,
  },
};
