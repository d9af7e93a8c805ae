// Parameters that enter a curve linearly, integrated out in closed form.
import { gradient } from '../../formula/derivatives.js';
import { bool, type Expr, real, total } from '../../formula/expression.js';
import { LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { dependenceOn, substitute } from '../../formula/graph.js';
import { range, sum } from '../../numeric/linalg.js';
import type { Matrix } from '../../numeric/matrix.js';
import { LOSSES } from '../curve/losses.js';
import type { Curve } from '../curve/model.js';
import { WELL_CONDITIONED } from '../minimise/frame.js';
import type { Parameter } from '../model/parameters.js';
import { IRRELEVANT_DISTANCE } from './normal-in-box.js';
import { logGaussianArea, type Prior } from './priors.js';
import type { Summer } from './summer.js';

/**
 * A parameter between two limits gets a residual of this size across them. That changes χ² by 10⁻¹⁰, and keeps the
 * closed form finite where the curve does not depend on the parameter, as on an amplitude at a frequency of zero.
 */
const FAINT_PULL = 1e-5;

export interface Marginal {
  /** At the nuisance parameters' best values. */
  chi2: Expr;
  /** ln ∫ exp(−χ²/2) × their priors. */
  log: Expr;
  values: Expr[];
  /** Where several parameters have limits, all the above leaves those out, and the host must apply them. */
  limits?: PendingLimits;
}

export interface PendingLimits {
  /** The lower triangle of S without its last element, with χ² = (d, 1)ᵀ·S·(d, 1) and d the linear parameters' distances from their starts. */
  products: Expr[][];
  /** Whether all the limits are too far from the best values to matter. */
  areFar: Expr;
}

const hasLimits = ({ low, high }: Parameter): boolean => Number.isFinite(low) || Number.isFinite(high);

/**
 * As many of the candidates as are linear together, with flat or normal priors that no other prior depends on. Those
 * with limits come last.
 */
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
  if (curve.source.loss !== LOSSES.squares) return [];
  const linear = candidates.reduce<Parameter[]>(
    (kept, next) => (areLinear([...kept, next]) ? [...kept, next] : kept),
    [],
  );
  return [...linear.filter((parameter) => !hasLimits(parameter)), ...linear.filter(hasLimits)];
}

/**
 * A residual has a part for each linear parameter, its slope, and then its value at the start. Row i says how much of
 * each earlier part is taken off part i before products are summed, as in Gram and Schmidt's method.
 */
export type Basis = Matrix;

/** The lower triangle of the sums of the parts' products, in a basis. */
function productsOf(
  curve: Curve,
  linear: readonly Parameter[],
  priors: readonly Prior[],
  basis: Basis,
  summer: Summer,
): Expr[][] {
  const symbols = linear.map(({ symbol }) => symbol);
  const atStart = new Map(linear.map(({ symbol, start }) => [symbol, real(start)]));
  function partsOf(residual: Expr): Expr[] {
    const parts: Expr[] = [];
    for (const [i, part] of [...gradient(residual, symbols), ...substitute([residual], atStart)].entries())
      parts.push(basis[i].reduce((rest, amount, j) => rest.sub(parts[j].mul(amount)), part));
    return parts;
  }
  const data = partsOf(curve.residual).map((part) => curve.whitened(summer.kept(part)));
  const normals = priors.flatMap(({ normal }, k) => (normal ? [symbols[k].sub(normal.mean).div(normal.sigma)] : []));
  const faint = linear.map(({ symbol, start, low, high }) => symbol.sub(start).mul(FAINT_PULL / (high - low)));
  const others = [...curve.pulls, ...normals, ...faint].map(partsOf);
  return data.map((_, i) =>
    data
      .slice(0, i + 1)
      .map((_, j) => summer.sum(data[i].mul(data[j])).add(total(others.map((parts) => parts[i].mul(parts[j]))))),
  );
}

const priorsOfLinear = ({ source }: Curve, linear: readonly Parameter[], priors: readonly Prior[]): Prior[] =>
  linear.map((parameter) => priors[source.names.free.indexOf(parameter)]);

/**
 * Where parts are almost parallel, as 1 and t are at Julian dates, their products lose the digits that tell them apart.
 * They are then made orthogonal at the starting values.
 */
export async function basisFor(
  curve: Curve,
  linear: readonly Parameter[],
  priors: readonly Prior[],
  summer: Summer,
): Promise<Basis> {
  const plain: Basis = range(linear.length + 1).map((i) => range(i).map(() => 0));
  const products = productsOf(curve, linear, priorsOfLinear(curve, linear, priors), plain, summer);
  const values = curve.source.names.free.map(({ start }) => start);
  const [sums] = await curve.computation.onHost(products.flat())([{ values }]);
  const productOf = (i: number, j: number): number => sums[(i * (i + 1)) / 2 + j];
  // This is the factorisation L·D·Lᵀ, with the basis as L and `squares` as D.
  const basis: Basis = [];
  const squares: number[] = [];
  for (let i = 0; i <= linear.length; i++) {
    const row: number[] = [];
    for (let j = 0; j < i; j++) {
      const overlap = productOf(i, j) - sum(row.map((amount, k) => amount * basis[j][k] * squares[k]));
      row.push(squares[j] > Number.EPSILON * productOf(j, j) ? overlap / squares[j] : 0);
    }
    basis.push(row);
    squares.push(productOf(i, i) - sum(row.map((amount, k) => amount * amount * squares[k])));
  }
  const losesDigits = squares.some((square, i) => square < WELL_CONDITIONED * productOf(i, i));
  return losesDigits && basis.flat().every(Number.isFinite) ? basis : plain;
}

/** The factor of the plain parts' products, from that in a basis. Its last element is the same in both. */
function outOfBasis(lower: readonly Expr[][], basis: Basis): Expr[][] {
  return lower.map((row, i) =>
    row.map((own, j) => basis[i].reduce((all, amount, k) => (k < j ? all : all.add(lower[k][j].mul(amount))), own)),
  );
}

/** The products again, from their factor. The last is left out, as it does not bear on the linear parameters. */
function productsFrom(lower: readonly Expr[][]): Expr[][] {
  return lower.map((row) =>
    lower
      .slice(0, Math.min(row.length, lower.length - 1))
      .map((other) => total(other.map((value, k) => value.mul(row[k])))),
  );
}

/** Cholesky's factor. Its last element is left without its square root: it is what remains of χ². */
function factorOf(products: readonly Expr[][]): Expr[][] {
  const lower: Expr[][] = [];
  for (const [i, productRow] of products.entries()) {
    const row: Expr[] = [];
    lower.push(row);
    for (const [j, product] of productRow.entries()) {
      const rest = product.sub(total(row.slice(0, j).map((value, k) => value.mul(lower[j][k]))));
      if (j < i) row.push(rest.div(lower[j][j]));
      else row.push(i < products.length - 1 ? rest.sqrt() : rest);
    }
  }
  return lower;
}

/** The distances from the starts that minimise χ², with the last one given. */
function shiftsOf(lower: readonly Expr[][], lastShift: Expr): Expr[] {
  const n = lower.length - 1;
  const shifts = new Array<Expr>(n).fill(lastShift);
  for (let i = n - 2; i >= 0; i--) {
    const fromLater = total(lower.slice(i + 1, n).map((row, k) => row[i].mul(shifts[i + 1 + k])));
    shifts[i] = lower[n][i].add(fromLater).neg().div(lower[i][i]);
  }
  return shifts;
}

/** Parameter i's variance is the squared length of column i of the factor's inverse. */
function varianceOf(lower: readonly Expr[][], i: number): Expr {
  const column = [real(1).div(lower[i][i])];
  for (let row = i + 1; row < lower.length - 1; row++)
    column.push(
      total(column.map((value, k) => value.mul(lower[row][i + k])))
        .neg()
        .div(lower[row][row]),
    );
  return total(column.map((value) => value.square()));
}

function areLimitsFar(linear: readonly Parameter[], values: readonly Expr[], lower: readonly Expr[][]): Expr {
  const tests = linear.map(({ low, high }, i) => {
    const distance = values[i].sub(low).min(real(high).sub(values[i]));
    return distance.ge(varianceOf(lower, i).sqrt().mul(IRRELEVANT_DISTANCE));
  });
  return tests.reduce((all, test) => all.and(test), bool(1));
}

/** `linear` is in the order that `linearAmong` gives, and `priors` are those of all the free parameters. */
export function marginalOf(
  curve: Curve,
  linear: readonly Parameter[],
  priors: readonly Prior[],
  basis: Basis,
  summer: Summer,
): Marginal {
  const own = priorsOfLinear(curve, linear, priors);
  const lower = outOfBasis(factorOf(productsOf(curve, linear, own, basis, summer)), basis);
  const n = linear.length;
  const leastChi2 = lower[n][n];
  // A normal prior's exponent is among the residuals, which leaves its height.
  const heights = own.map(({ log, normal }, k) =>
    normal ? substitute([log], new Map([[linear[k].symbol, normal.mean]]))[0] : log,
  );
  const logWith = (logArea: Expr): Expr =>
    leastChi2
      .mul(-0.5)
      .add(logArea)
      .sub(total(linear.map((_, i) => lower[i][i].log())))
      .add(total(heights));
  const valuesWith = (lastShift: Expr): Expr[] =>
    shiftsOf(lower, lastShift).map((shift, i) => shift.add(linear[i].start));
  const lastPivot = lower[n - 1][n - 1];
  const lastShift = lower[n][n - 1].neg().div(lastPivot);

  const limited = linear.filter(hasLimits).length;
  if (limited !== 1) {
    const values = valuesWith(lastShift);
    const limits =
      limited > 1 ? { products: productsFrom(lower), areFar: areLimitsFar(linear, values, lower) } : undefined;
    return { chi2: leastChi2, values, log: logWith(real(n * LOG_ROOT_TWO_PI)), limits };
  }
  // With the others integrated out, the last parameter's likelihood is a Gaussian of width 1 / pivot.
  const { start, low, high } = linear[n - 1];
  const within = lastShift.max(low - start).min(high - start);
  const logArea = logGaussianArea(low, high, lastShift.add(start), real(1).div(lastPivot));
  return {
    chi2: leastChi2.add(within.sub(lastShift).mul(lastPivot).square()),
    values: valuesWith(within),
    log: logWith(logArea.add((n - 1) * LOG_ROOT_TWO_PI)),
  };
}
