// The least-squares fit of a curve, and its covariance.
import { gradient } from '../../formula/derivatives.js';
import { Expr, real } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { median, square, sum } from '../../numeric/linalg.js';
import {
  cholesky,
  inner,
  inverse,
  type Matrix,
  matrixOf,
  multiplied,
  transposed,
  type Vector,
} from '../../numeric/matrix.js';
import { covarianceAlong, identity, inFrame, WELL_CONDITIONED, whitened } from '../minimise/frame.js';
import { hesse } from '../minimise/hesse.js';
import { type Fitted, insideLimits } from '../minimise/minimise.js';
import { batched, pointAt, type Problem } from '../minimise/problem.js';
import { hint } from '../stages/grid.js';
import { productsAt } from '../stages/products.js';
import { sumOverPoints, valuesAtPoints } from '../stages/stages.js';
import { jacobianFactorOf } from './jacobian.js';
import {
  gradientOf,
  leastSquares,
  type Linearised,
  type Solution,
  solveUpper,
  type Squares,
  triangleOf,
} from './levenberg-marquardt.js';
import { LOSSES } from './losses.js';
import type { Curve } from './model.js';

/** Below this many derivatives, a second search costs nothing that a user would notice. */
const SMALL_PROBLEM = 1e5;
/** As a share of χ²: two searches that end this near have found one minimum. */
const SAME_MINIMUM = 1e-7;
/** The square of a generous rounding of the data. */
const DATA_ROUNDING = 1e-28;
/** For the Hessian, in errors: χ² has no kinks to average over. */
const SMOOTH_STEP = 0.003;
/** In a long, curved valley a step leaves the floor. The Hessian is not used if it is this far from Gauss and Newton's. */
const MOST_CURVATURE_RATIO = 4;
const SIGMAS_PER_MAD = 1.4826;
const MOST_RESCALINGS = 30;

export interface CurveFit {
  best: Fitted;
  /** Half of χ² in units of the errors, which are estimated from the residuals where they are not known. */
  problem: Problem;
  chi2: number;
  freedom: number;
  /** The one to report, where that is not the minimum's own. */
  covariance?: Matrix;
}

function sumOfSquares(y: Float64Array, errors?: Float64Array): number {
  let total = 0;
  for (let i = 0; i < y.length; i++) total += square(errors ? y[i] / errors[i] : y[i]);
  return total;
}

function squaresOf(curve: Curve, residual: Expr): Squares {
  const { computation, points, source } = curve;
  const { free } = source.names;
  const factorAt = jacobianFactorOf(curve, residual);
  const robustLoss =
    source.loss === LOSSES.squares
      ? undefined
      : computation.onHost([curve.chi2With((term) => sumOverPoints('fitting.chi2', points, hint(term)), residual)]);
  return {
    low: free.map(({ low }) => low),
    high: free.map(({ high }) => high),
    noise: DATA_ROUNDING * sumOfSquares(source.y, source.errors),
    async at(x) {
      const factored = await factorAt(x);
      if (!factored) return undefined;
      const chi2 = robustLoss ? (await robustLoss([{ values: x }]))[0][0] : factored.sumOfSquares;
      return Number.isFinite(chi2) ? { x, chi2, lower: factored.lower, projected: factored.projected } : undefined;
    },
  };
}

/** Uncorrelated directions along which χ² rises by 1, for those of the parameters. Undefined unless the data determine them. */
function axesOf({ lower, projected }: Linearised, among: Vector): Matrix | undefined {
  const triangle = triangleOf(
    among.map((i) => lower[i]),
    projected,
  );
  if (triangle.kept.length < among.length) return undefined;
  const columns = identity(among.length).map((unit) => solveUpper(triangle.lower, unit));
  return matrixOf(lower.length, among.length, (i, k) => columns[k][among.indexOf(i)] ?? 0);
}

async function solved(curve: Curve, squares: Squares, x: Vector): Promise<Solution> {
  const start = (await squares.at(x)) ?? (await curve.explainFailure(x));
  const isSound = (solution: Solution): boolean => solution.converged && axesOf(solution, [...x.keys()]) !== undefined;
  const first = await leastSquares(squares, start, true);
  if (isSound(first) && curve.source.rows.count * x.length > SMALL_PROBLEM) return first;
  const second = await leastSquares(squares, start, false);
  const isLower = second.chi2 < first.chi2 * (1 - SAME_MINIMUM) - squares.noise;
  const isSounder = isSound(second) && !isSound(first) && second.chi2 <= first.chi2 * (1 + SAME_MINIMUM);
  return isLower || isSounder ? second : first;
}

/** The residuals' own robust spread stands in for the errors, starting from least squares. */
async function solvedWithoutErrors(curve: Curve, squares: Squares, start: Vector): Promise<Solution> {
  const { computation, source } = curve;
  computation.set(curve.lossScale, 1e100);
  let solution = await solved(curve, squares, start);
  for (let round = 0, before = Infinity; round < MOST_RESCALINGS; round++) {
    const predicted = await curve.predictions(solution.x);
    const spread = SIGMAS_PER_MAD * median(predicted.map((value, i) => Math.abs(source.y[i] - value)));
    if (!(Math.abs(before - spread) > 1e-6 * spread && spread > 0)) break;
    before = spread;
    computation.set(curve.lossScale, source.lossScale * spread);
    solution = await leastSquares(squares, (await squares.at(solution.x)) ?? solution, false);
  }
  return solution;
}

/** Huber's (1981, §7.6) variance of a robust estimate, as a multiple of (JᵀJ)⁻¹. It is inverted along the fit's axes. */
async function robustCovariance(
  curve: Curve,
  residual: Expr,
  values: Vector,
  axes: Matrix,
): Promise<Matrix | undefined> {
  const { computation, points, source } = curve;
  const r = Expr.symbol('r');
  const influence = r.mul(source.loss.weight(r, curve.lossScale));
  const atRows = substitute([influence, ...gradient(influence, [r])], new Map([[r, residual]]));
  const [pulls, slopes] = await valuesAtPoints('fitting.curve', points, atRows)({ values });
  const rows = pulls.length;
  const meanSlope = sum(slopes) / rows;
  const slopeVariance = sum(slopes.map((slope) => square(slope - meanSlope))) / rows;
  const correction = 1 + ((values.length / rows) * slopeVariance) / square(meanSlope);
  const variance = (square(correction / meanSlope) * sum(pulls.map(square))) / (rows - values.length);

  const directions = transposed(axes).map((axis) => axis.map((length) => computation.setting(length)));
  const slopesAlong = (value: Expr): Expr[] => {
    const partials = gradient(value, computation.free);
    return directions.map((axis) => axis.reduce((all, length, i) => all.add(length.mul(partials[i])), real(0)));
  };
  const size = directions.length;
  const normal = await productsAt(points, real(1), slopesAlong(residual))({ values });
  const [held] = await computation.onHost(curve.pulls.flatMap(slopesAlong))([{ values }]);
  const information = matrixOf(size, size, (i, j) =>
    curve.pulls.reduce((total, _, k) => total + held[k * size + i] * held[k * size + j], normal[i][j] / variance),
  );
  const covariance = inverse(information);
  return covariance && multiplied(multiplied(axes, covariance), transposed(axes));
}

function halfChi2Of(curve: Curve, residual: Expr, { low, high }: Squares, variance: number): Problem {
  const { computation, points } = curve;
  const chi2 = curve.chi2With((term) => sumOverPoints('fitting.chi2', points, term), residual);
  const half = chi2.div(computation.setting(2 * variance));
  const rows = computation.onHost([half, ...gradient(half, computation.free)]);
  const evaluate: Problem['evaluate'] = batched(async (batch) =>
    (await rows(batch.map((values) => ({ values })))).map(([value, ...slopes]) => ({ value, gradient: slopes })),
  );
  return { evaluate, low, high };
}

/** With known errors χ² is a likelihood, and its own curvature gives theirs, as in MINUIT. */
async function withTrueCurvature(
  problem: Problem,
  origin: Vector,
  axes: Matrix,
  isWellScaled: boolean,
): Promise<Matrix> {
  const framed = inFrame(problem, { origin, axes });
  const start = await pointAt(
    framed,
    framed.low.map(() => 0),
  );
  const hessian = await hesse(framed, start, identity(framed.low.length), SMOOTH_STEP);
  if (!cholesky(hessian)) return axes;
  const truer = whitened(axes, hessian, 0);
  const isNear = truer.curvatures.every((value) => value > 1 / MOST_CURVATURE_RATIO && value < MOST_CURVATURE_RATIO);
  return isWellScaled || isNear ? truer.axes : axes;
}

export async function solveCurve(curve: Curve, start: Vector): Promise<CurveFit> {
  const { source } = curve;
  const isPlain = source.loss === LOSSES.squares;
  const residual = curve.whitened(curve.residual);
  const squares = squaresOf(curve, residual);
  const solution = await (isPlain || source.errors ? solved : solvedWithoutErrors)(curve, squares, start);

  const { x, chi2, lower, converged, promise } = solution;
  const freedom = source.rows.count + curve.pulls.length - x.length;
  const variance = source.errors ? 1 : Math.max(chi2 / freedom, 1e-300);
  const problem = halfChi2Of(curve, residual, squares, variance);
  const atLimit = x.map((value, i) => value <= problem.low[i] || value >= problem.high[i]);
  const inside = insideLimits(atLimit);
  const metric = matrixOf(x.length, x.length, (i, j) => inner(lower[Math.min(i, j)], lower[Math.max(i, j)]) / variance);
  const isWellScaled =
    cholesky(
      inside.map((i) => inside.map((j) => metric[i][j])),
      WELL_CONDITIONED,
    ) !== undefined;
  let axes = axesOf(solution, inside)?.map((row) => row.map((length) => length * Math.sqrt(variance)));
  if (axes && source.errors && isPlain && converged) axes = await withTrueCurvature(problem, x, axes, isWellScaled);

  const best: Fitted = {
    x,
    value: chi2 / (2 * variance),
    gradient: gradientOf(solution).map((slope) => slope / variance),
    converged,
    edm: promise / (2 * variance),
    metric,
    atLimit,
    covariance: axes && covarianceAlong(axes),
    axes: isWellScaled ? undefined : axes,
  };
  const isRobust = !isPlain && inside.length > 0;
  return {
    best,
    problem,
    chi2,
    freedom,
    covariance: isRobust && axes ? await robustCovariance(curve, residual, x, axes) : best.covariance,
  };
}
