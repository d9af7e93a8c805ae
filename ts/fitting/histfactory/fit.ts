// `isobit fit WORKSPACE.json`: the fit of a HistFactory model, and the tests that follow it.
import { AnalysisError, InputError } from '../../base/errors.js';
import { baseName, type FileSystem } from '../../base/source.js';
import { LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { flagName } from '../../job/flags.js';
import { range, square, sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import { matrixOf } from '../../numeric/matrix.js';
import type { Output } from '../analysis.js';
import { chi2Tail, logFactorial } from '../fit/chi2.js';
import type { FitOptions } from '../fit/open.js';
import { reportOf, summaryOf } from '../fit/report.js';
import { requestFrom, STREAMS } from '../limits/experiment.js';
import { asksForTests, fitsAskedFor, inferenceOf, testsOf, toysAskedFor } from '../limits/inference.js';
import { tailOf } from '../limits/toy-statistics.js';
import { estimatesOf, requestsOf } from '../minimise/estimates.js';
import { hesse, madePositive } from '../minimise/hesse.js';
import { type Fitted, minimise } from '../minimise/minimise.js';
import { pointAt } from '../minimise/problem.js';
import { derivationsOf, derivedAt } from '../model/derived.js';
import { Names } from '../model/names.js';
import {
  blindingFacts,
  fixedParameter,
  freeParameter,
  isBlind,
  type Parameter,
  parametersOf,
} from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import { DATA_FLAGS, PDF_FLAGS } from '../options.js';
import type { FitResult, GoodnessOfFit } from '../result-schemas.js';
import { channelsAt } from './channels.js';
import { operationsOfAFit, WorkspaceExperiment } from './experiment.js';
import { type BinnedModel, binnedModelOf } from './model.js';
import { listed, readWorkspace } from './workspace.js';

const OF_DENSITIES = [...Object.keys({ ...DATA_FLAGS, ...PDF_FLAGS }), 'constrain', 'sweights', 'fitFractions'];
/** On one WebAssembly thread. */
const SECONDS_PER_OPERATION = 4e-10;
/** The least curvature of the first metric, as a share of its diagonal. */
const LEAST_CURVATURE = 1e-6;
/** In events: a bin that expects less than this is negative by more than rounding. */
const LEAST_RATE = -1e-6;

const modelOf = async (options: FitOptions, files: FileSystem): Promise<BinnedModel> =>
  binnedModelOf(
    await readWorkspace(files, options.data as string, options),
    options.data as string,
    options.measurement,
  );

export const workspaceSeconds = async (options: FitOptions, files: FileSystem): Promise<number> =>
  SECONDS_PER_OPERATION * operationsOfAFit(await modelOf(options, files)) * (100 + fitsAskedFor(options));

/** A parameter that is tested loses the upper bound of the workspace, which is only a range for its minimiser. */
async function declaredIn(model: BinnedModel, options: FitOptions, context: Context): Promise<Parameter[]> {
  const tested = [options.limit, options.feldmanCousins, options.significance]
    .flat()
    .flatMap((text) => text?.split(','));
  const own = model.parameters.map(({ name, start, low, high, fixed, sigma, tau }) => {
    if (fixed) return fixedParameter(name, start);
    return freeParameter(name, start, low, tested.includes(name) && sigma + tau === 0 ? Infinity : high);
  });
  return parametersOf(options, context, own);
}

async function bestFitOf(experiment: WorkspaceExperiment): Promise<Fitted> {
  const { free, observed, auxiliaries, secondStart, model } = experiment;
  const { problem } = observed;
  const [found] = await observed.fit([requestFrom(experiment, secondStart)]);
  if (!Number.isFinite(found.nll)) {
    const { rates } = await experiment.evaluate([secondStart]);
    const bin = rates.findIndex((rate, i) => !(rate > 0) && model.counts[i] > 0);
    const channel = model.channels.findLast(({ firstBin }) => firstBin <= bin);
    const where = channel
      ? `bin ${bin - channel.firstBin} of channel ${channel.name} has events and expects none`
      : 'a constraint is impossible';
    throw new AnalysisError(`at the starting values, ${where}`);
  }
  const point = await pointAt(problem, found.x);
  const guess = matrixOf(free.length, free.length, (i, j) =>
    i === j ? 1 / square(auxiliaries[i]?.sigma ?? Infinity) : 0,
  );
  const metric = madePositive(await hesse(problem, point, guess), problem, point.x, LEAST_CURVATURE);
  return minimise(problem, point, metric);
}

/** What turns half the deviance into the negative logarithm of the whole probability, as pyhf gives it. */
function saturatedNll({ counts, parameters }: BinnedModel): number {
  const ofCount = (count: number): number => (count > 0 ? logFactorial(count) + count - count * log(count) : 0);
  const ofConstraints = parameters.map(({ sigma, tau, auxiliary }) => {
    if (sigma > 0) return log(sigma) + LOG_ROOT_TWO_PI;
    return tau > 0 ? ofCount(auxiliary) : 0;
  });
  return sum(counts.map(ofCount)) + sum(ofConstraints);
}

/** The likelihood ratio to the saturated model. Each constrained parameter brings its own measurement. */
async function goodnessOf(
  experiment: WorkspaceExperiment,
  best: Fitted,
  toys: number,
  { progress }: Context,
): Promise<GoodnessOfFit | undefined> {
  const { model, auxiliaries } = experiment;
  const degreesOfFreedom = model.counts.length - auxiliaries.filter((each, i) => !each && !best.atLimit[i]).length;
  if (degreesOfFreedom < 1) return undefined;
  const value = 2 * best.value;
  if (!toys) return { statistic: 'deviance', value, degreesOfFreedom, pValue: chi2Tail(value, degreesOfFreedom) };
  const [{ nll }] = await experiment.toys({
    truth: best.x,
    stream: STREAMS.goodness,
    count: toys,
    fits: [requestFrom(experiment, best.x)],
    watched: 0,
    advance: (done) => progress('toys of the fit', done, toys),
  });
  const pValue = tailOf(nll.filter(Number.isFinite).sort(), best.value);
  return { statistic: 'deviance', value, degreesOfFreedom, pValue, toys };
}

function negativeBinAt({ model }: WorkspaceExperiment, rates: Float64Array): string | undefined {
  const bin = rates.findIndex((rate) => rate < LEAST_RATE);
  const channel = model.channels.findLast(({ firstBin }) => firstBin <= bin);
  return (
    channel && `bin ${bin - channel.firstBin} of channel ${channel.name} expects ${+rates[bin].toPrecision(3)} events`
  );
}

export async function fitWorkspace(options: FitOptions, context: Context): Promise<Output<FitResult>> {
  const path = options.data as string;
  const stray = OF_DENSITIES.find((name) => name in options);
  if (stray) throw new InputError(`${flagName(stray)} goes with a table and --pdf, not with a workspace`);
  context.progress('reading');
  const model = await modelOf(options, context.files);
  const names = new Names(options, await declaredIn(model, options, context), undefined);
  const { free, parameters } = names;
  if (free.length === 0) throw new InputError(`${path}: all of its parameters are fixed`);
  if (model.poi && !parameters.some(({ name }) => name === model.poi) && asksForTests(options))
    context.warn(
      `${path} has no ${model.poi}, its parameter of interest. A patch may add it; it has ${listed(free.map(({ name }) => name))}`,
    );
  requestsOf(free, options);
  testsOf(free, options);
  const derivations = derivationsOf(names, options);

  context.progress('minimising');
  const experiment = new WorkspaceExperiment(model, parameters, context);
  const { problem } = experiment.observed;
  const best = await bestFitOf(experiment);
  const { misfits, rates } = await experiment.evaluate([best.x, experiment.secondStart]);
  const negative = negativeBinAt(experiment, rates.subarray(0, model.counts.length));
  const outcome = { best, covariance: best.covariance, failure: negative };
  const { estimates, failure } = await estimatesOf(parameters, problem, outcome, options, context);
  const poi = range(free.length).find((i) => free[i].name === model.poi);
  const fit = { experiment, best, estimates, poi, isWorkspace: true };
  const tested = best.converged ? await inferenceOf(fit, options, context) : undefined;

  const channels = await channelsAt(experiment, best);
  const bins = model.counts.length;
  const { valid, ...rest } = estimates;
  const result: FitResult = {
    valid,
    nll: best.value + saturatedNll(model),
    nllAtStart: misfits[1] + saturatedNll(model),
    events: experiment.events,
    sumOfWeights: experiment.events,
    rows: { read: bins, used: bins, empty: 0, cut: 0, outside: 0 },
    ...rest,
    derived: derivedAt(derivations, free, best, estimates.covariance),
    goodness: channels.goodness,
    goodnessOfFit: valid ? await goodnessOf(experiment, best, toysAskedFor(options), context) : undefined,
    ...tested?.inference,
  };
  const facts: [string, string][] = [
    ['Bins', `${bins} in ${model.channels.length} channel${model.channels.length > 1 ? 's' : ''}`],
  ];
  facts.push(...blindingFacts(free));
  const isHidden = isBlind(parameters);
  const subtitle = [baseName(path), ...(options.patchName ?? []), `measurement ${model.measurement}`].join(', ');
  return {
    result,
    files: isHidden ? {} : { 'yields.csv': channels.csv },
    failure: failure ?? tested?.failure,
    summary: summaryOf(result, facts, true),
    report: reportOf(subtitle, result, facts, isHidden ? [] : [channels.section], true),
  };
}
