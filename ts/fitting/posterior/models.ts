// The likelihood of a posterior: that of a curve, or that of a density.
import { AnalysisError, InputError } from '../../base/errors.js';
import { type Expr, select } from '../../formula/expression.js';
import { flagName } from '../../job/flags.js';
import { clamp, range, sum } from '../../numeric/linalg.js';
import { inner, type Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import type { Section } from '../../report/report.js';
import { Curve, type CurveData, readCurve } from '../curve/model.js';
import { curveSection, drawnSetsOf } from '../curve/report.js';
import { bestFit, likelihoodOf, type LikelihoodOptions, type OpenLikelihood, startOf } from '../fit/open.js';
import { projectionsOf } from '../fit/projections.js';
import { projectionSections } from '../fit/report.js';
import { isFinitePoint, pointAt } from '../minimise/problem.js';
import type { Constraint, Names } from '../model/names.js';
import type { Parameter } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import type { PosteriorOptions } from '../options.js';
import { LATTICE_POINTS, signTestOf } from '../pdf/signs.js';
import type { Points } from '../stages/points.js';
import { failureOfApproximations } from '../stages/refinement.js';
import { basisFor, linearAmong, type Marginal, marginalOf } from './linear.js';
import { type Prior, priorsOf } from './priors.js';
import { stagedSummer, type Summer } from './summer.js';

/** A curve's integrals are also tested at so many points between the limits. */
const OUTSKIRTS = 16;
/** The share by which the width of a weighted posterior may differ from a fit's corrected error without remark. */
const NOTABLE_WIDTH = 0.1;
const TOO_COARSE = 'an integral is too coarse at the best values';

export type ModelOfData = CurveData & LikelihoodOptions & PosteriorOptions;

/** What a curve and a density have in common. Values are those of every free parameter. */
export interface Model {
  names: Names;
  points: Points;
  count: number;
  /** One for each free parameter. */
  priors: Prior[];
  constraints: readonly Constraint[];
  /** Whether `chi2` is one, or is −2 ln L. */
  isChi2: boolean;
  /** Integrated out in closed form. */
  linear: Parameter[];
  /** Its `log` lacks a constant, `logNormalisation`, which is not finite where the model is no probability of the data. */
  marginal(summer: Summer): Marginal;
  logNormalisation(): number;
  /** Says which integral is too coarse at these values, if any is. The model must then be built anew for them. */
  inaccuracyAt(values: Vector): Promise<string | undefined>;
  explainFailure(values: Vector): Promise<never>;
  /** The model beside the data. */
  sections(values: Vector): Promise<Section[]>;
}

export interface ModelRequest {
  options: ModelOfData;
  parameters: Parameter[];
  mayBeLinear: Parameter[];
  /** Values at which integrals must be accurate, beside the starting ones. */
  accurateAt: readonly Vector[];
}

/**
 * Weighted events make no true likelihood. It is raised to the power that gives the posterior the width of a fit's
 * corrected errors, on average over the parameters (Ribatet, Cooley and Davison, 2012, doi:10.5705/ss.2009.248).
 */
async function powerForWeights(open: OpenLikelihood, weightScale: number, context: Context): Promise<number> {
  const { likelihood } = open;
  const { free } = likelihood.density.names;
  const starts = free.map(({ start }) => start);
  if (!isFinitePoint(await pointAt(likelihood.problem(), starts))) return 1 / weightScale;
  const { best, covariance: corrected } = await bestFit(open, await startOf(likelihood, context), context);
  const { metric, covariance, atLimit } = best;
  if (!corrected || !covariance || atLimit.includes(true)) return 1 / weightScale;
  const power = free.length / sum(metric.map((row, i) => inner(row, corrected[i])));
  for (const [i, { name }] of free.entries()) {
    const ratio = Math.sqrt(covariance[i][i] / (power * corrected[i][i]));
    if (Math.abs(ratio - 1) > NOTABLE_WIDTH)
      context.warn(
        `the weights bear unevenly on the parameters: the posterior of ${name} is ${ratio.toFixed(2)} times as wide as its error in \`isobit fit\``,
      );
  }
  return power;
}

async function densityModel({ options, parameters, accurateAt }: ModelRequest, context: Context): Promise<Model> {
  let priors: Prior[] = [];
  const open = await likelihoodOf(options, context, parameters, (names) => (priors = priorsOf(names, options)));
  const { likelihood, sample, binning } = open;
  const { density, points, form } = likelihood;
  const { names, computation } = density;
  for (const values of [names.free.map(({ start }) => start), ...accurateAt])
    await computation.refine({ values }, context.warn);
  const weightScale = form.chi2 ? undefined : sample.weightScale;
  const power = weightScale === undefined ? 1 : await powerForWeights(open, weightScale, context);
  const signs = signTestOf(density, sample.columns, LATTICE_POINTS.often);

  function marginal(summer: Summer): Marginal {
    const plain = likelihood.valueWith(summer.sum, power);
    const nll: Expr = signs ? select(summer.sumAt(signs.points, signs.isNegative).gt(0), NaN, plain) : plain;
    return { chi2: nll.mul(2), log: nll.neg(), values: [] };
  }
  return {
    names,
    points,
    count: sample.count,
    priors,
    constraints: form.constraints,
    isChi2: form.chi2,
    linear: [],
    marginal,
    logNormalisation: () => (weightScale === undefined ? likelihood.logNormalisation() : NaN),
    async inaccuracyAt(values) {
      const wasCoarse = await computation.refine({ values }, context.warn);
      const failure = failureOfApproximations(computation.approximations, sample.sumOfWeights);
      return failure ?? (wasCoarse ? TOO_COARSE : undefined);
    },
    async explainFailure(values) {
      const negative = await open.negativeAt(values);
      if (negative) throw new AnalysisError(`at the starting values, ${negative}`);
      return likelihood.explainFailure(values);
    },
    sections: async (values) => projectionSections(await projectionsOf(density, sample, binning, values, context)),
  };
}

/** Values spread over the limits, and often near them. */
function outskirtsOf(free: readonly Parameter[]): Vector[] {
  const random = new Random(0);
  const anywhere = ({ start, low, high }: Parameter): number =>
    Number.isFinite(high - low) ? low + (high - low) * clamp(random.uniform(-0.5, 1.5), 0.01, 0.99) : start;
  return range(OUTSKIRTS).map(() => free.map(anywhere));
}

async function curveModel(request: ModelRequest, context: Context): Promise<Model> {
  const { options, parameters, mayBeLinear, accurateAt } = request;
  if (options.sigma === undefined && options.covariance === undefined)
    throw new InputError(
      "a likelihood needs the data's errors: give --sigma, which may be a parameter, or --covariance",
    );
  let priors: Prior[] = [];
  const source = await readCurve(options, parameters, context, (names) => (priors = priorsOf(names, options)));
  const { names } = source;
  const trials = [names.free.map(({ start }) => start), ...accurateAt];
  const curve = new Curve(source, trials, context, outskirtsOf(names.free));
  for (const values of trials) await curve.refineAt(values, context.warn);
  const linear = linearAmong(curve, mayBeLinear, priors);
  const basis = linear.length > 0 ? await basisFor(curve, linear, priors, stagedSummer(curve.points, false)) : [];

  function withoutNuisances(summer: Summer): Marginal {
    const chi2 = curve.chi2With(summer.sum, curve.whitened(summer.kept(curve.residual)));
    return { chi2, log: chi2.mul(-0.5), values: [] };
  }
  function marginal(summer: Summer): Marginal {
    const logWidths = curve.logSigma.is(0) ? curve.logSigma : summer.sum(curve.logSigma);
    const plain = linear.length > 0 ? marginalOf(curve, linear, priors, basis, summer) : withoutNuisances(summer);
    return { ...plain, chi2: plain.chi2.add(logWidths.mul(2)), log: plain.log.sub(logWidths) };
  }
  return {
    names,
    points: curve.points,
    count: source.rows.count,
    priors,
    constraints: source.constraints,
    isChi2: curve.logSigma.is(0),
    linear,
    marginal,
    logNormalisation: () => curve.logNormalisation(),
    async inaccuracyAt(values) {
      const wasCoarse = await curve.refineAt(values, context.warn);
      return curve.inaccuracyAt(values) ?? (wasCoarse ? TOO_COARSE : undefined);
    },
    explainFailure: (values) => curve.explainFailure(values),
    sections: async (values) => [await curveSection(curve, values, await drawnSetsOf(curve, values, context))],
  };
}

export function modelOf(request: ModelRequest, context: Context): Promise<Model> {
  const { options } = request;
  const isCurve = options.pdf === undefined;
  if (isCurve === (options.formula === undefined)) throw new InputError('give either --formula or --pdf');
  const ofTheOtherKind = isCurve
    ? ['range', 'bins', 'statistic', 'weight', 'counts', 'edges', 'variances']
    : ['sigma', 'sigmaX', 'covariance', 'loss'];
  const stray = ofTheOtherKind.find((name) => name in options);
  if (stray) throw new InputError(`${flagName(stray)} goes with ${isCurve ? '--pdf' : '--formula'}`);
  return isCurve ? curveModel(request, context) : densityModel(request, context);
}
