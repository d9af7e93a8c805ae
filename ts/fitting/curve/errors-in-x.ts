// Orthogonal distance regression: a point with errors in x is measured against the nearest place on the curve, in errors
// (Boggs, Byrd and Schnabel, 1987, doi:10.1137/0908085). For a straight line this is York's fit.
import { gradient } from '../../formula/derivatives.js';
import { type Expr, total } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';

/** Gauss and Newton's steps toward that place. What is left of their error enters χ² squared. */
const PROJECTIONS = 6;

export interface UncertainColumn {
  symbol: Expr;
  sigma: Expr;
}

/** The tangent at the nearest place: its value at the measured x, and the error of y − that value. */
export function tangentOf(
  prediction: Expr,
  y: Expr,
  sigmaY: Expr,
  columns: readonly UncertainColumn[],
): { value: Expr; sigma: Expr } {
  const symbols = columns.map(({ symbol }) => symbol);
  const curve = [prediction, ...gradient(prediction, symbols)];
  let nearest = symbols;
  for (let step = 0; ; step++) {
    const [height, ...slopes] = substitute(curve, new Map(symbols.map((symbol, j) => [symbol, nearest[j]])));
    const value =
      step === 0 ? height : height.add(total(slopes.map((slope, j) => slope.mul(symbols[j].sub(nearest[j])))));
    const variance = sigmaY.square().add(total(slopes.map((slope, j) => slope.mul(columns[j].sigma).square())));
    const isStraight = slopes.every((slope, j) => slope === curve[j + 1]) && step > 0;
    if (step === PROJECTIONS || isStraight) return { value, sigma: variance.sqrt() };
    const pull = y.sub(value).div(variance);
    nearest = symbols.map((symbol, j) => symbol.add(columns[j].sigma.square().mul(slopes[j]).mul(pull)));
  }
}
