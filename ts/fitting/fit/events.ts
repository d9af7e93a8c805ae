// A table's rows as the events of a density.
import { InputError } from '../../base/errors.js';
import { type Expr, real } from '../../formula/expression.js';
import {
  type AllRows,
  type Context,
  cutsOf,
  markBetween,
  markOutside,
  readAllRows,
  requireEach,
  type Rows,
  usedRows,
} from '../model/rows.js';
import type { DataOptions, PdfOptions } from '../options.js';
import { type Density, keptBy, rangeTestsOf } from '../pdf/density.js';
import type { BinnedAxis } from '../stages/axis.js';
import { binningOf } from './binning.js';
import { binned, type Sample } from './sample.js';

export interface Observed {
  /** Normalised over what the cuts and the ranges keep. */
  density: Density;
  binning?: BinnedAxis[];
  /** As read, and as fitted, which differ in a binned fit. */
  events: Sample & { rows: Rows; areCounts?: boolean };
  sample: Sample;
}

/** The rows' values are those of the density's columns, then of `extras`, and then of other columns with ranges. */
export async function readWithinRanges(
  density: Density,
  extras: readonly Expr[],
  cuts: readonly Expr[],
  context: Context,
  unchecked: readonly Expr[] = [],
): Promise<AllRows> {
  const { names, ranges, intervals } = density;
  const symbols = density.columns.map(({ symbol }) => symbol);
  const formulas = [...symbols, ...extras, ...[...ranges.keys()].filter((symbol) => !symbols.includes(symbol))];
  const all = await readAllRows(names, formulas, cuts, context);
  for (const [symbol, [low, high]] of ranges) {
    if (unchecked.includes(symbol)) continue;
    const values = all.values[formulas.indexOf(symbol)];
    markOutside(all.fates, values, low, high);
    const kept = intervals.get(symbol) ?? [];
    for (let i = 1; i < kept.length; i++) markBetween(all.fates, values, kept[i - 1][1], kept[i][0]);
  }
  return all;
}

/** Only a model with yields says anything about a sample without events. */
export function requireEvents({ shape, names }: Density, sumOfWeights: number, what: string): void {
  if (sumOfWeights > 0 || (sumOfWeights === 0 && shape.total)) return;
  const advice = sumOfWeights === 0 ? ', unless the model has yields, as in add(n, SHAPE)' : '';
  throw new InputError(
    `${names.table?.name}: the ${what} add up to ${sumOfWeights}, and must be above 0 in all${advice}`,
  );
}

/** Weights that are all 1 are no weights. */
function withWeights(events: Observed['events'], weights: Float64Array, density: Density): Observed['events'] {
  if (weights.every((weight) => weight === 1)) return events;
  requireEach(events.rows, weights, Number.isFinite, 'the weight', 'finite');
  const sumOfWeights = weights.reduce((all, weight) => all + weight, 0);
  const squares = weights.reduce((all, weight) => all + weight * weight, 0);
  if (sumOfWeights === 0 && squares > 0) throw new InputError(`${density.names.table?.name}: the weights add up to 0`);
  requireEvents(density, sumOfWeights, 'weights');
  return { ...events, weights, sumOfWeights, weightScale: squares / sumOfWeights || 1 };
}

export async function readEvents(
  whole: Density,
  options: DataOptions & PdfOptions,
  context: Context,
): Promise<Observed> {
  const { names } = whole;
  const binning = binningOf(whole, options.bins);
  if (!binning && options.statistic === 'chi2') throw new InputError('--statistic chi2 needs --bins');
  if (options.edges && Object.keys(options.edges).length > 0) throw new InputError('--edges goes with --counts');
  if (options.variances !== undefined) throw new InputError('--variances goes with --counts');
  const cuts = cutsOf(names, options);
  const density = keptBy(whole, [...cuts, ...rangeTestsOf(whole)]);
  const weight = options.weight === undefined ? [] : [real(names.ofData('--weight', options.weight))];
  const rows = usedRows(await readWithinRanges(density, weight, cuts, context), context, !!density.shape.total);
  const { count, values, place } = rows;
  const plain = { count, columns: values.slice(0, density.columns.length), sumOfWeights: count, place, rows };
  const events = weight.length > 0 ? withWeights(plain, values[density.columns.length], density) : plain;
  return { density, binning, events, sample: binning ? binned(events, binning, density, false) : events };
}
