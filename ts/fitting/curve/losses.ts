// Losses: what a residual r, in errors, adds to χ². Each is r² near zero.
import { apply, type Expr, real } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import type { CurveModelOptions } from '../options.js';

export interface Loss {
  value(r: Expr, scale: Expr): Expr;
  /** Its slope over 2r: the weight that makes a least-squares step of it. */
  weight(r: Expr, scale: Expr): Expr;
  /** The scale that keeps 95% of least squares' efficiency on Gaussian errors. */
  scale: number;
}

export const LOSSES: Readonly<Record<Required<CurveModelOptions>['loss'], Loss>> = {
  squares: { value: (r) => r.square(), weight: () => real(1), scale: 1 },
  huber: {
    value: (r, c) => f`if(abs(${r}) > ${c}, ${c} * (2 * abs(${r}) - ${c}), ${r}^2)`,
    weight: (r, c) => f`if(abs(${r}) > ${c}, ${c} / abs(${r}), 1)`,
    scale: 1.345,
  },
  'soft-l1': {
    value: (r, c) => f`2 * ${r}^2 / (sqrt(1 + (${r} / ${c})^2) + 1)`,
    weight: (r, c) => f`1 / sqrt(1 + (${r} / ${c})^2)`,
    scale: 1.287,
  },
  cauchy: {
    value: (r, c) => c.square().mul(apply('log1p', r.div(c).square())),
    weight: (r, c) => f`1 / (1 + (${r} / ${c})^2)`,
    scale: 2.385,
  },
};
