// From options to a likelihood that is ready to evaluate.
import type { TableSource } from '../../io/table/open.js';
import { isFinitePoint, type Point, pointAt } from '../minimise/problem.js';
import { type Fitted, minimise } from '../minimise/migrad.js';
import { Names } from '../model/names.js';
import { type Parameter, parametersOf } from '../model/parameters.js';
import { type Context, type Rows, tableOf } from '../model/rows.js';
import type { DataOptions, ModelOptions, PdfOptions } from '../options.js';
import { buildDensity, rangeNames } from '../pdf/density.js';
import { Likelihood } from './likelihood.js';
import { binned, binningOf, readEvents, type Sample } from './sample.js';
import { withPositiveYields } from './yields.js';

export interface LikelihoodOptions extends DataOptions, ModelOptions, PdfOptions {
  data?: TableSource;
}

export interface OpenLikelihood {
  likelihood: Likelihood;
  /** As read, and as fitted, which differ in a binned fit. */
  events: Sample & { rows: Rows };
  sample: Sample;
}

const GIB = 1 << 30;
/** Of a backend's memory, for events that stay there. */
const SHARE_OF_MEMORY = 0.5;

/** The options' model file is already merged in. `prepare` may add to the model before its parameters are checked. */
export async function likelihoodOf(
  options: LikelihoodOptions,
  context: Context,
  parameters?: readonly Parameter[],
  prepare?: (names: Names) => void,
): Promise<OpenLikelihood> {
  const { runtime, runtimes = [runtime], files } = context;
  context.progress('reading');
  const names = new Names(
    options,
    parameters ?? (await parametersOf(options, files)),
    await tableOf(options, context),
    rangeNames(options),
  );
  const density = buildDensity(runtimes, names, options);
  const constraints = names.constraints(options);
  prepare?.(names);
  names.requireAllUsed();
  const binning = binningOf(density, options);
  const events = await readEvents(density, options, context);
  const sample = binning ? binned(events, binning, density, options.counts !== undefined) : events;
  const likelihood = new Likelihood(density, {
    binning,
    chi2: options.statistic === 'chi2',
    weighted: sample.weights !== undefined,
    constraints,
  });
  likelihood.points.budgets = runtimes.map(({ info }) =>
    options.memory === undefined ? SHARE_OF_MEMORY * info.memory : options.memory * GIB,
  );
  likelihood.fill(sample);
  return { likelihood, events, sample };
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
export async function bestFit(likelihood: Likelihood, start: Point, { warn, progress }: Context): Promise<Fitted> {
  const problem = likelihood.problem();
  progress('minimising');
  // On a limit, as at a fraction of 0, other parameters may have no effect at all.
  const inside = start.x.map((x, i) => {
    const margin = 0.01 * Math.min(problem.high[i] - problem.low[i], Math.max(Math.abs(x), 1));
    return x === problem.low[i] ? x + margin : x === problem.high[i] ? x - margin : x;
  });
  const moved = inside.some((x, i) => x !== start.x[i]) ? await pointAt(problem, inside) : start;
  const near = await withPositiveYields(likelihood, problem, isFinitePoint(moved) ? moved : start);
  let best = await minimise(problem, near, near.metric);
  for (let round = 0; round < 3 && (await likelihood.density.computation.refine({ values: best.x }, warn)); round++)
    best = await minimise(problem, await pointAt(problem, best.x), best.metric);
  return best;
}
