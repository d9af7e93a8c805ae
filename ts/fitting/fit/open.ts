// From options to a likelihood that is ready to evaluate.
import { InputError } from '../../base/errors.js';
import type { TableSource } from '../../io/table/open.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Outcome } from '../minimise/estimates.js';
import { minimise } from '../minimise/minimise.js';
import { isFinitePoint, type Point, pointAt } from '../minimise/problem.js';
import { Names } from '../model/names.js';
import { type Parameter, parametersOf } from '../model/parameters.js';
import { type Context, tableOf } from '../model/rows.js';
import type {
  BlindOptions,
  DataOptions,
  DerivedOptions,
  ErrorOptions,
  LimitOptions,
  ModelOptions,
  PdfOptions,
  WorkspaceOptions,
} from '../options.js';
import { buildDensity, type Density, rangeNames } from '../pdf/density.js';
import { LATTICE_POINTS, signTestOf } from '../pdf/signs.js';
import { failureOfApproximations } from '../stages/refinement.js';
import { loadShapes } from '../templates/load.js';
import { binContentsOf } from './bin-contents.js';
import { readCounts, withBinsOf } from './counts.js';
import { type Observed, readEvents } from './events.js';
import { Likelihood } from './likelihood.js';
import type { Bins, Sample } from './sample.js';
import { withPositiveYields } from './yields.js';

export interface LikelihoodOptions extends DataOptions, ModelOptions, PdfOptions, BlindOptions {
  data?: TableSource;
}

export interface FitOptions extends LikelihoodOptions, ErrorOptions, DerivedOptions, LimitOptions, WorkspaceOptions {
  sweights?: boolean;
  fitFractions?: boolean;
}

export interface OpenLikelihood extends Observed {
  likelihood: Likelihood;
  /** Says where the density is negative at these values, if it is anywhere. */
  negativeAt(values: Vector): Promise<string | undefined>;
}

/** A start on a limit is moved this share of the way in. */
const STARTING_MARGIN = 0.01;
const MOST_REFINEMENTS = 3;
const GIB = 1 << 30;
/** Of a backend's memory, for events that stay there. */
const SHARE_OF_MEMORY = 0.5;

export function readObserved(density: Density, options: LikelihoodOptions, context: Context): Promise<Observed> {
  const { counts } = options;
  return counts === undefined
    ? readEvents(density, options, context)
    : readCounts(density, { ...options, counts }, context);
}

function checkTemplates({ density, form }: Likelihood, { weightScale }: Sample, { warn }: Context): void {
  const counted = form.bins?.templates?.names ?? [];
  if (counted.length > 0 && weightScale !== undefined && !form.chi2)
    throw new InputError(
      "weighted data need --statistic chi2 to count the templates' errors, or templates with statistics=off",
    );
  for (const name of density.uncertain)
    if (!counted.includes(name))
      warn(
        `the statistical errors of ${name} are not counted: they need a binned fit, in which it is a term of sums or of a vertical morph`,
      );
}

/** The options' model file is already merged in. `prepare` may add to the model before its parameters are checked. */
export async function likelihoodOf(
  given: LikelihoodOptions,
  context: Context,
  parameters?: readonly Parameter[],
  prepare?: (names: Names) => void,
): Promise<OpenLikelihood> {
  const { runtime, runtimes = [runtime] } = context;
  context.progress('reading');
  const declared = parameters ?? (await parametersOf(given, context));
  const table = await tableOf(given, context);
  const options = withBinsOf(table, given);
  const names = new Names(options, declared, table, rangeNames(options));
  const whole = buildDensity(runtimes, names, options, await loadShapes(options, names, context));
  const constraints = names.constraints(options);
  prepare?.(names);
  names.requireAllUsed();
  const observed = await readObserved(whole, options, context);
  const { density, binning, sample } = observed;
  const likelihood = new Likelihood(density, {
    bins: binning && binContentsOf(density, binning, sample as Bins),
    chi2: options.statistic === 'chi2',
    weighted: sample.weights !== undefined,
    constraints,
  });
  checkTemplates(likelihood, sample, context);
  likelihood.points.budgets = runtimes.map(({ info }) =>
    options.memory === undefined ? SHARE_OF_MEMORY * info.memory : options.memory * GIB,
  );
  likelihood.fill(sample);
  const signs = signTestOf(density, sample.columns, LATTICE_POINTS.once);
  return { ...observed, likelihood, negativeAt: async (values) => signs?.failureAt(values) };
}

/** The likelihood at the starting values, with its integrals made fine enough there. */
export async function startOf(
  likelihood: Likelihood,
  { warn, progress }: Context,
  values = likelihood.density.names.free.map(({ start }) => start),
): Promise<Point> {
  progress('compiling');
  await likelihood.density.computation.refine({ values }, warn);
  const start = await pointAt(likelihood.problem(), values);
  return isFinitePoint(start) ? start : likelihood.explainFailure(values);
}

/** Minimises, and again if the integrals prove too coarse at the minimum. */
export async function bestFit(
  { likelihood, sample, negativeAt }: OpenLikelihood,
  start: Point,
  { warn, progress }: Context,
): Promise<Outcome> {
  const { computation } = likelihood.density;
  const problem = likelihood.problem();
  progress('minimising');
  // On a limit, as at a fraction of 0, other parameters may have no effect at all.
  const inside = start.x.map((x, i) => {
    const margin = STARTING_MARGIN * Math.min(problem.high[i] - problem.low[i], Math.max(Math.abs(x), 1));
    if (x === problem.low[i]) return x + margin;
    return x === problem.high[i] ? x - margin : x;
  });
  const moved = inside.some((x, i) => x !== start.x[i]) ? await pointAt(problem, inside) : start;
  const near = await withPositiveYields(likelihood, problem, isFinitePoint(moved) ? moved : start);
  let best = await minimise(problem, near, near.metric);
  for (let round = 0; round < MOST_REFINEMENTS && (await computation.refine({ values: best.x }, warn)); round++)
    best = await minimise(problem, await pointAt(problem, best.x), best.metric);
  return {
    best,
    covariance: await likelihood.correctedCovariance(best),
    weightScale: likelihood.form.chi2 ? undefined : sample.weightScale,
    failure: (await negativeAt(best.x)) ?? failureOfApproximations(computation.approximations, sample.sumOfWeights),
  };
}
