// The triangular factor of a curve's Jacobian, from sums of products on the backend. Such sums square the condition
// number, so where that is large they are taken again of columns that the first factor has made nearly orthogonal
// (shifted CholeskyQR: Fukaya et al., 2020, doi:10.1137/18M1218212).
import { gradient } from '../../formula/derivatives.js';
import { type Expr, total } from '../../formula/expression.js';
import { range } from '../../numeric/linalg.js';
import { cholesky, inner, type Matrix, matrixOf, solveLower, type Vector } from '../../numeric/matrix.js';
import { productsAt } from '../stages/products.js';
import type { Curve } from './model.js';

/** Of its diagonal element: a pivot above this has kept eight digits. */
const SOUND_PIVOT = 1e-8;
/** What is added to the diagonal of products that are singular to rounding, as a share of it. The least that works is taken. */
const SHIFTS = [1e-13, 1e-11, 1e-8, 1e-4];
const MOST_PASSES = 3;
/** A further pass is a program that grows as the square of the parameters. */
const MOST_PARAMETERS_MIXED = 120;

/** With J the Jacobian and r the residuals: JᵀJ = lower·lowerᵀ, and Jᵀr = lower·projected. */
export interface Factored {
  /** Its row i, of i + 1 numbers, is parameter i's column of J in an orthonormal basis. */
  lower: Matrix;
  projected: number[];
  sumOfSquares: number;
}

/** The products of the columns mixed by a lower triangular matrix, with the residuals as one more column. */
type Products = (x: Vector, mixing?: Matrix) => Promise<Matrix>;

function productsOf(curve: Curve, residual: Expr): Products {
  const { computation, points, source, pulls } = curve;
  const n = computation.free.length;
  const weight = source.loss.weight(residual, curve.lossScale);
  const slopes = gradient(residual, computation.free);
  const plain = productsAt(points, weight, [...slopes, residual]);
  const ofPulls = computation.onHost(pulls.flatMap((pull) => [...gradient(pull, computation.free), pull]));
  let mixed: { factors: Expr[][]; products: ReturnType<typeof productsAt> } | undefined;
  function mixedProducts(x: Vector, mixing: Matrix): Promise<Matrix> {
    if (!mixed) {
      const factors = range(n).map((i) => range(i + 1).map(() => computation.rowInput(0)));
      const columns = factors.map((row) => total(row.map((factor, j) => factor.mul(slopes[j]))));
      mixed = { factors, products: productsAt(points, weight, [...columns, residual]) };
    }
    const inputs = new Map(mixed.factors.flatMap((row, i) => row.map((factor, j) => [factor, mixing[i][j]] as const)));
    return mixed.products({ values: x, inputs });
  }
  return async (x, mixing) => {
    const data = await (mixing ? mixedProducts(x, mixing) : plain({ values: x }));
    const [flat] = await ofPulls([{ values: x }]);
    const rows = pulls.map((_, k) => flat.slice(k * (n + 1), (k + 1) * (n + 1)));
    const constraints = mixing ? rows.map((row) => [...mixing.map((factors) => inner(factors, row)), row[n]]) : rows;
    return matrixOf(n + 1, n + 1, (i, j) => constraints.reduce((sum, row) => sum + row[i] * row[j], data[i][j]));
  };
}

/** A column without effect gets a pivot that no other is mixed with, and that its caller sets back to zero. */
function factorOf(products: Matrix, shift: number, least: number): Matrix | undefined {
  const n = products.length - 1;
  return cholesky(
    range(n).map((i) => products[i].with(i, products[i][i] * (1 + shift) || 1)),
    least,
  );
}

function shiftedFactorOf(products: Matrix): Matrix | undefined {
  for (const shift of SHIFTS) {
    const factor = factorOf(products, shift, 0);
    if (factor) return factor;
  }
  return undefined;
}

const productOfLower = (a: Matrix, b: Matrix): Matrix =>
  a.map((row) => row.map((_, j) => row.reduce((sum, value, k) => (k >= j ? sum + value * b[k][j] : sum), 0)));

function inverseOfLower(lower: Matrix): Matrix {
  const columns = lower.map((_, j) =>
    solveLower(
      lower,
      lower.map((_, i) => +(i === j)),
    ),
  );
  return lower.map((row, i) => row.map((_, j) => columns[j][i]));
}

/** Undefined where the residuals or their slopes are not finite. */
export function jacobianFactorOf(curve: Curve, residual: Expr): (x: Vector) => Promise<Factored | undefined> {
  const productsWith = productsOf(curve, residual);
  return async (x) => {
    const n = x.length;
    let earlier: Matrix | undefined;
    for (let pass = 1; ; pass++) {
      const products = await productsWith(x, earlier && inverseOfLower(earlier));
      if (!products.flat().every(Number.isFinite)) return undefined;
      const sound = factorOf(products, 0, SOUND_PIVOT);
      const factor = sound ?? shiftedFactorOf(products);
      if (!factor) return undefined;
      const isLast = sound || pass === MOST_PASSES || n > MOST_PARAMETERS_MIXED;
      const projected = solveLower(factor, products[n]);
      const own = isLast ? factor.map((row, i) => (products[i][i] === 0 ? row.map(() => 0) : row)) : factor;
      earlier = earlier ? productOfLower(earlier, own) : own;
      if (isLast) return { lower: earlier, projected, sumOfSquares: products[n][n] };
    }
  };
}
