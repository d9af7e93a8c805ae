// A model to generate from, with or without data.
import { AnalysisError, InputError } from '../../base/errors.js';
import { real } from '../../formula/expression.js';
import { sum } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import { binContentsOf } from '../fit/bin-contents.js';
import { binningOf } from '../fit/binning.js';
import { withBinsOf } from '../fit/counts.js';
import type { Observed } from '../fit/events.js';
import { type LikelihoodOptions, readObserved } from '../fit/open.js';
import { type Bins, emptyBins, type Sample, withTotals } from '../fit/sample.js';
import { Names } from '../model/names.js';
import { parametersOf } from '../model/parameters.js';
import { type Context, cutsOf, tableOf } from '../model/rows.js';
import type { GenerationSettings } from '../options.js';
import { buildDensity, type Density, keptBy, rangeNames, rangeTestsOf } from '../pdf/density.js';
import { LATTICE_POINTS, signTestOf } from '../pdf/signs.js';
import { binCount, type BinnedAxis } from '../stages/axis.js';
import { failureOfApproximations } from '../stages/refinement.js';
import { loadShapes } from '../templates/load.js';
import { poisson } from './counts.js';
import { conditionsOf, type Generator, generatorOf } from './generator.js';

export type GenerationOptions = LikelihoodOptions & GenerationSettings;

/** The host's own uses of the seed. */
export const PURPOSES = { counts: 100, constraints: 101 };

export interface ToyModel {
  density: Density;
  truth: Vector;
  binning?: BinnedAxis[];
  /** The mean number of events in a sample. */
  expected: number;
  /** The events, or the bins, of one sample. */
  sample(index: number): Promise<Sample>;
  /** Without bins: the same events, for taking a few at a time. */
  stream?: { countOf(index: number): number; generate: Generator };
}

/** The model, and the table's events if there is one. */
export type Described = Pick<Observed, 'density' | 'binning'> & Partial<Observed>;

export async function describedBy(given: GenerationOptions, context: Context): Promise<Described> {
  const table = given.data === undefined ? undefined : await tableOf(given, context);
  const options = table ? withBinsOf(table, given) : given;
  const parameters = await parametersOf(options, context);
  const names = new Names(options, parameters, table, rangeNames(options), !table);
  const whole = buildDensity([context.runtime], names, options, await loadShapes(options, names, context));
  if (table) return readObserved(whole, options, context);
  const binning = binningOf(whole, options.bins);
  if (!binning && options.statistic === 'chi2') throw new InputError('--statistic chi2 needs --bins');
  return { density: keptBy(whole, [...cutsOf(names, options), ...rangeTestsOf(whole)]), binning };
}

/** Poisson counts about the density's integral over each bin. */
async function binnedToys(
  density: Density,
  truth: Vector,
  binning: BinnedAxis[],
  expected: number,
  { seed, warn }: Context,
): Promise<ToyModel['sample']> {
  const { drawn } = conditionsOf(density, false);
  const categories = drawn.reduce<number[][]>(
    (all, { symbol }) => all.flatMap((outer) => (density.categories.get(symbol) ?? []).map((code) => [...outer, code])),
    [[]],
  );
  const bins = emptyBins(
    binning,
    categories,
    density.columns.map(({ name }) => name),
  );
  const contents = binContentsOf(density, binning, bins, true);
  await density.computation.refine({ values: truth }, warn);
  const negative = await signTestOf(density, bins.columns, LATTICE_POINTS.once)?.failureAt(truth);
  if (negative) throw new AnalysisError(`no events can be generated: ${negative}`);
  const shares = await contents.inEachBin({ values: truth });
  const all = sum(shares);
  const means = shares.map((share) => (expected * share) / all);
  const bad = means.findIndex((mean) => !(mean >= 0 && mean < Infinity));
  if (bad >= 0) throw new InputError(`${bins.place(bad)}: the model expects ${means[bad]} events here`);
  const fluctuation = await contents.templates?.fluctuationAt({ values: truth });
  return async (index): Promise<Bins> => {
    const random = new Random(seed, index, PURPOSES.counts);
    const shifts = fluctuation?.(random);
    const weights = means.map((mean, bin) => poisson(random, shifts ? mean + (expected * shifts[bin]) / all : mean));
    return withTotals({ ...bins, weights, squares: weights, totals: new Float64Array(bins.count) }, binCount(binning));
  };
}

/** The parameters' starting values are the truth. `samples` is how many will be wanted. */
export async function toyModelOf(options: GenerationOptions, samples: number, context: Context): Promise<ToyModel> {
  const { density, binning, events } = await describedBy(options, context);
  const { computation, shape, names } = density;
  const truth = names.free.map(({ start }) => start);
  await computation.refine({ values: truth }, context.warn);
  const [[yields]] = await computation.onHost([shape.total ?? real(NaN)])([{ values: truth }]);
  const expected = options.events ?? (shape.total ? yields : Math.round(events?.sumOfWeights ?? NaN));
  if (!(expected > 0 && expected <= 2e9))
    throw new InputError(
      shape.total ? `the yields add up to ${yields}, and must be from 0 to 2e9` : 'say how many events with --events',
    );
  const inaccuracy = failureOfApproximations(computation.approximations, expected);
  if (inaccuracy) throw new AnalysisError(`no events can be generated: ${inaccuracy}`);
  if (binning)
    return { density, truth, binning, expected, sample: await binnedToys(density, truth, binning, expected, context) };

  const { borrowed } = conditionsOf(density, !!events);
  const prototypes = new Map(
    borrowed.map((column) => [column.symbol, (events as Sample).columns[density.columns.indexOf(column)]]),
  );
  const generate = await generatorOf(density, prototypes, truth, expected * samples, context);
  const countOf = (index: number): number =>
    shape.total && options.events === undefined
      ? poisson(new Random(context.seed, index, PURPOSES.counts), expected)
      : expected;
  const sample = async (index: number): Promise<Sample> => {
    const count = countOf(index);
    return {
      count,
      columns: await generate(index, count),
      sumOfWeights: count,
      place: (row) => `event ${row} of toy ${index}`,
    };
  };
  return { density, truth, expected, sample, stream: { countOf, generate } };
}
