// The least-squares fit of a curve, and its covariance.
import { gradient } from '../../formula/derivatives.js';
import { Expr, real } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { median, square, sum } from '../../runtime/linalg.js';
import { inverse, type Matrix, matrixOf, type Vector } from '../../runtime/matrix.js';
import { hesse } from '../minimise/hesse.js';
import { covarianceOf, type Fitted } from '../minimise/migrad.js';
import { batched, type Problem } from '../minimise/problem.js';
import { hint } from '../stages/quadrature.js';
import { productsAt } from '../stages/products.js';
import { sumOverPoints, valuesAtPoints } from '../stages/stages.js';
import { isUsable, leastSquares, type Solution, type Squares } from './levenberg-marquardt.js';
import { LOSSES } from './losses.js';
import type { Curve } from './model.js';

/** Below this many derivatives, a second search costs nothing that a user would notice. */
const SMALL_PROBLEM = 1e5;
/** For the Hessian, in errors: χ² has no kinks to average over. */
const SMOOTH_STEP = 0.003;
const SIGMAS_PER_MAD = 1.4826;

export interface CurveFit {
  best: Fitted;
  /** Half of χ² in units of the errors, which are estimated from the residuals where they are not known. */
  problem: Problem;
  chi2: number;
  freedom: number;
  covariance?: Matrix;
}

function sumOfSquares(y: Float64Array, errors?: Float64Array): number {
  let total = 0;
  for (let i = 0; i < y.length; i++) total += square(errors ? y[i] / errors[i] : y[i]);
  return total;
}

function squaresOf(curve: Curve, residual: Expr): Squares {
  const { computation, points, source, pulls } = curve;
  const { free } = source.names;
  const isPlain = source.loss === LOSSES.squares;
  const products = productsAt(points, source.loss.weight(residual, curve.lossScale), [
    ...gradient(residual, computation.free),
    residual,
  ]);
  const robust = isPlain
    ? real(0)
    : sumOverPoints('fitting.chi2', points, hint(source.loss.value(residual, curve.lossScale)));
  const others = computation.onHost([robust, ...pulls.flatMap((pull) => [...gradient(pull, computation.free), pull])]);
  const n = free.length;
  return {
    low: free.map(({ low }) => low),
    high: free.map(({ high }) => high),
    noise: 1e-28 * sumOfSquares(source.y, source.errors),
    async at(x) {
      const [data, [[loss, ...rows]]] = [await products({ values: x }), await others([{ values: x }])];
      if (!isPlain) data[n][n] = loss;
      const all = matrixOf(n + 1, n + 1, (i, j) =>
        pulls.reduce((total, _, k) => total + rows[k * (n + 1) + i] * rows[k * (n + 1) + j], data[i][j]),
      );
      return {
        x,
        chi2: all[n][n],
        gradient: all[n].slice(0, n),
        normal: all.slice(0, n).map((row) => row.slice(0, n)),
      };
    },
  };
}

async function solved(curve: Curve, squares: Squares, x: Vector): Promise<Solution> {
  const start = await squares.at(x);
  if (!isUsable(start)) return curve.explainFailure(x);
  const isSound = ({ converged, normal }: Solution): boolean => converged && inverse(normal, 1e-14) !== undefined;
  const first = await leastSquares(squares, start, true);
  if (isSound(first) && curve.source.rows.count * x.length > SMALL_PROBLEM) return first;
  const second = await leastSquares(squares, start, false);
  const lower = second.chi2 < first.chi2 * (1 - 1e-7) - squares.noise;
  return lower || (isSound(second) && !isSound(first) && second.chi2 <= first.chi2 * (1 + 1e-7)) ? second : first;
}

/** Huber's (1981, §7.6) variance of a robust estimate, as a multiple of (JᵀJ)⁻¹. */
async function robustCovariance(curve: Curve, residual: Expr, values: Vector): Promise<Matrix | undefined> {
  const { computation, points, source } = curve;
  const r = Expr.symbol('r');
  const influence = r.mul(source.loss.weight(r, curve.lossScale));
  const [pulls, slopes] = await valuesAtPoints(
    'fitting.curve',
    points,
    substitute([influence, ...gradient(influence, [r])], new Map([[r, residual]])),
  )({ values });
  const [n, p, mean] = [pulls.length, values.length, sum(slopes) / slopes.length];
  const correction = 1 + ((p / n) * sum(slopes.map((slope) => square(slope - mean)))) / n / square(mean);
  const variance = (square(correction / mean) * sum(pulls.map(square))) / (n - p);
  const normal = await productsAt(points, real(1), gradient(residual, computation.free))({ values });
  const [rows] = await computation.onHost(curve.pulls.flatMap((pull) => gradient(pull, computation.free)))([
    { values },
  ]);
  return inverse(
    matrixOf(p, p, (i, j) =>
      curve.pulls.reduce((total, _, k) => total + rows[k * p + i] * rows[k * p + j], normal[i][j] / variance),
    ),
  );
}

export async function solveCurve(curve: Curve, start: Vector): Promise<CurveFit> {
  const { computation, points, source } = curve;
  const isPlain = source.loss === LOSSES.squares;
  const residual = curve.whitened(curve.residual);
  const squares = squaresOf(curve, residual);
  let solution: Solution;
  if (isPlain || source.errors) solution = await solved(curve, squares, start);
  else {
    // The residuals' own robust spread stands in for the errors, starting from least squares.
    computation.set(curve.lossScale, 1e100);
    solution = await solved(curve, squares, start);
    for (let round = 0, before = Infinity; round < 30; round++) {
      const spread =
        SIGMAS_PER_MAD * median((await curve.predictions(solution.x)).map((value, i) => Math.abs(source.y[i] - value)));
      if (!(Math.abs(before - spread) > 1e-6 * spread && spread > 0)) break;
      computation.set(curve.lossScale, source.lossScale * (before = spread));
      solution = await leastSquares(squares, await squares.at(solution.x), false);
    }
  }

  const { x, chi2, normal, converged, promise } = solution;
  const freedom = source.rows.count + curve.pulls.length - x.length;
  const variance = source.errors ? 1 : Math.max(chi2 / freedom, 1e-300);
  const half = curve
    .chi2With((term) => sumOverPoints('fitting.chi2', points, term), residual)
    .div(computation.setting(2 * variance));
  const rows = computation.onHost([half, ...gradient(half, computation.free)]);
  const evaluate: Problem['evaluate'] = batched(async (batch) =>
    (await rows(batch.map((values) => ({ values })))).map(([value, ...slopes]) => ({ value, gradient: slopes })),
  );
  const problem = { evaluate, low: squares.low, high: squares.high };
  const point = { x, value: chi2 / (2 * variance), gradient: solution.gradient.map((slope) => slope / variance) };
  const atLimit = x.map((value, i) => value <= problem.low[i] || value >= problem.high[i]);
  let metric = normal.map((row) => row.map((value) => value / variance));
  // With known errors χ² is a likelihood, and its own curvature gives theirs, as in MINUIT.
  if (source.errors && isPlain && converged && inverse(metric, 1e-9)) {
    const hessian = await hesse(problem, point, metric, SMOOTH_STEP);
    if (inverse(hessian, 1e-9)) metric = hessian;
  }
  const best: Fitted = {
    ...point,
    converged,
    edm: promise / (2 * variance),
    metric,
    atLimit,
    covariance: covarianceOf(metric, atLimit, 1e-14),
  };
  return {
    best,
    problem,
    chi2,
    freedom,
    covariance: isPlain || !best.covariance ? best.covariance : await robustCovariance(curve, residual, x),
  };
}
