// Parameters that enter a curve linearly, integrated out in closed form.
import { gradient } from '../../formula/derivatives.js';
import { type Expr, real, total } from '../../formula/expression.js';
import { LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { dependenceOn, substitute } from '../../formula/graph.js';
import { LOSSES } from '../curve/losses.js';
import type { Curve } from '../curve/model.js';
import type { Parameter } from '../model/parameters.js';
import { logGaussianArea, type Prior } from './priors.js';

export interface Summer {
  sum(term: Expr): Expr;
  /** Applied to what is tabulated: it may drop the derivatives. */
  kept(value: Expr): Expr;
}

export interface Marginal {
  /** At the nuisance parameters' best values. */
  chi2: Expr;
  /** ln ∫ exp(−χ²/2) × their priors. */
  log: Expr;
  values: Expr[];
}

/** As many of the candidates as are linear together, with flat or normal priors that no other prior depends on. */
export function linearAmong(curve: Curve, candidates: readonly Parameter[], priors: readonly Prior[]): Parameter[] {
  const { free } = curve.source.names;
  const areLinear = (parameters: Parameter[]): boolean => {
    const symbols = parameters.map(({ symbol }) => symbol);
    const slopes = [curve.residual, ...curve.pulls].flatMap((residual) => gradient(residual, symbols));
    const others = priors.flatMap(({ log, normal }, i) =>
      parameters.includes(free[i]) ? (normal ? [normal.mean, normal.sigma] : []) : [log],
    );
    const own = parameters.map((parameter) => priors[free.indexOf(parameter)]);
    return (
      own.every(({ isFlat, normal }) => isFlat || normal) &&
      slopes.slice(0, symbols.length).every((slope) => !slope.is(0)) &&
      ![...slopes, ...others, curve.logSigma].some(dependenceOn(symbols))
    );
  };
  return curve.source.loss === LOSSES.squares
    ? candidates.reduce<Parameter[]>((kept, next) => (areLinear([...kept, next]) ? [...kept, next] : kept), [])
    : [];
}

/** Limits cut the integral of a single parameter. Of several, they only normalise the priors. */
export function marginalOf(
  curve: Curve,
  linear: readonly Parameter[],
  priors: readonly Prior[],
  { sum, kept }: Summer,
): Marginal {
  const { free } = curve.source.names;
  const symbols = linear.map(({ symbol }) => symbol);
  const own = linear.map((parameter) => priors[free.indexOf(parameter)]);
  const atStart = new Map(linear.map(({ symbol, start }) => [symbol, real(start)]));
  // Each residual as its slopes and then its value at the start.
  const partsOf = (residual: Expr): Expr[] => [...gradient(residual, symbols), ...substitute([residual], atStart)];
  const data = partsOf(curve.residual).map((part) => curve.whitened(kept(part)));
  const normals = own.flatMap(({ normal }, k) => (normal ? [symbols[k].sub(normal.mean).div(normal.sigma)] : []));
  const extra = [...curve.pulls, ...normals].map(partsOf);
  const product = (i: number, j: number): Expr =>
    sum(data[i].mul(data[j])).add(total(extra.map((parts) => parts[i].mul(parts[j]))));

  // Cholesky's factor of the products: its last pivot is what is left of χ².
  const n = linear.length;
  const lower: Expr[][] = [];
  for (let i = 0; i <= n; i++) {
    const row: Expr[] = (lower[i] = []);
    for (let j = 0; j <= i; j++) {
      const rest = product(i, j).sub(total(row.slice(0, j).map((value, k) => value.mul(lower[j][k]))));
      row.push(j < i ? rest.div(lower[j][j]) : i < n ? rest.sqrt() : rest);
    }
  }
  const shifts: Expr[] = [];
  for (let i = n - 1; i >= 0; i--)
    shifts[i] = lower[n][i]
      .add(total(lower.slice(i + 1, n).map((row, k) => row[i].mul(shifts[i + 1 + k]))))
      .neg()
      .div(lower[i][i]);
  const values = shifts.map((shift, i) => shift.add(linear[i].start));
  const areas =
    n === 1
      ? logGaussianArea(linear[0].low, linear[0].high, values[0], real(1).div(lower[0][0]))
      : real(n * LOG_ROOT_TWO_PI);
  // A normal prior's exponent is among the residuals, which leaves its height.
  const heights = own.map(({ log, normal }, k) =>
    normal ? substitute([log], new Map([[symbols[k], normal.mean]]))[0] : log,
  );
  const chi2 = lower[n][n];
  return {
    chi2,
    values,
    log: chi2
      .mul(-0.5)
      .add(areas)
      .sub(total(linear.map((_, i) => lower[i][i].log())))
      .add(total(heights)),
  };
}
