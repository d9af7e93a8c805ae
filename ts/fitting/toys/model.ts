// A model to generate from, with or without data.
import { real } from '../../formula/expression.js';
import { InputError } from '../../runtime/errors.js';
import type { Vector } from '../../runtime/matrix.js';
import type { LikelihoodOptions } from '../fit/open.js';
import {
  type BinnedAxis,
  binCount,
  binningOf,
  binWidth,
  emptyBins,
  readEvents,
  type Sample,
  withTotals,
} from '../fit/sample.js';
import { Names } from '../model/names.js';
import { parametersOf } from '../model/parameters.js';
import { type Context, tableOf } from '../model/rows.js';
import type { GenerationSettings } from '../options.js';
import { buildDensity, type Density, partsAt, rangeNames } from '../pdf/density.js';
import { Random } from '../../runtime/random.js';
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

/** Poisson counts about the density at the bins' centres, which is what a binned fit assumes. */
async function binnedToys(
  density: Density,
  truth: Vector,
  binning: BinnedAxis[],
  expected: number,
  seed: number,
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
  const scale = binning.reduce(
    (all, axis) => all * binWidth(axis),
    density.shape.total ? expected : expected / categories.length,
  );
  const means = (await partsAt(density, truth, bins.columns))[0].map((value) => value * scale);
  const bad = means.findIndex((mean) => !(mean >= 0 && mean < Infinity));
  if (bad >= 0) throw new InputError(`${bins.place(bad)}: the model expects ${means[bad]} events here`);
  return async (index) => {
    const random = new Random(seed, index, PURPOSES.counts);
    const weights = means.map((mean) => poisson(random, mean));
    return withTotals({ ...bins, weights, squares: weights, totals: new Float64Array(bins.count) }, binCount(binning));
  };
}

/** The parameters' starting values are the truth. `samples` is how many will be wanted. */
export async function toyModelOf(options: GenerationOptions, samples: number, context: Context): Promise<ToyModel> {
  const table = options.data === undefined ? undefined : await tableOf(options, context);
  const names = new Names(options, await parametersOf(options, context.files), table, rangeNames(options), !table);
  const density = buildDensity([context.runtime], names, options);
  const { computation, shape } = density;
  const truth = names.free.map(({ start }) => start);
  const binning = binningOf(density, { ...options, counts: undefined });
  const events = table && (await readEvents(density, options, context));
  await computation.refine({ values: truth }, context.warn);
  const [[yields]] = await computation.onHost([shape.total ?? real(NaN)])([{ values: truth }]);
  const expected = options.events ?? (shape.total ? yields : Math.round(events?.sumOfWeights ?? NaN));
  if (!(expected > 0 && expected <= 2e9))
    throw new InputError(
      shape.total ? `the yields add up to ${yields}, and must be from 0 to 2e9` : 'say how many events with --events',
    );
  if (binning)
    return {
      density,
      truth,
      binning,
      expected,
      sample: await binnedToys(density, truth, binning, expected, context.seed),
    };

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
