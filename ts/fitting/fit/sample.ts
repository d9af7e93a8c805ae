// The events or bins that a likelihood sums over.
import { type Expr, real } from '../../formula/expression.js';
import { InputError } from '../../runtime/errors.js';
import { range } from '../../runtime/linalg.js';
import { assignmentsOf } from '../model/assignments.js';
import { type Context, cutsOf, markOutside, readAllRows, requireEach, type Rows, usedRows } from '../model/rows.js';
import type { DataOptions, PdfOptions } from '../options.js';
import type { Density } from '../pdf/density.js';
import { type Interval, limitsOf } from '../pdf/shape.js';

const MOST_BINS = 1 << 26;
const MOST_CATEGORIES = 1000;

export interface Sample {
  count: number;
  /** In the order of the density's columns. For bins, their centres. */
  columns: Float64Array[];
  /** Each event's weight, or each bin's content. */
  weights?: Float64Array;
  /** Of bins: the sums of their weights' squares, and the content of their whole category. */
  squares?: Float64Array;
  totals?: Float64Array;
  sumOfWeights: number;
  /** Σw² / Σw, where the events have weights. */
  weightScale?: number;
  place(row: number): string;
}

export interface BinnedAxis {
  range: Interval;
  bins: number;
}

/** For each observable; undefined for an unbinned fit. */
export function binningOf(
  { shape, names }: Density,
  { bins, statistic, counts }: PdfOptions,
): BinnedAxis[] | undefined {
  const given = assignmentsOf('bins', bins);
  if (given.length === 0 && (statistic === 'chi2' || counts !== undefined))
    throw new InputError(`${counts === undefined ? '--statistic chi2' : '--counts'} needs --bins`);
  if (given.length === 0) return undefined;
  const stray = given.find(
    ({ name, value }) => value !== '' && !shape.observables.some((x) => x === names.column(name)?.symbol),
  );
  if (stray) throw new InputError(`${stray.shown}: ${stray.name} is not an observable of the model`);
  const axes = shape.observables.map((x) => {
    const own =
      given.find(({ name, value }) => value !== '' && names.column(name)?.symbol === x) ??
      given.findLast(({ value }) => value === '');
    const count = Number(own?.value || own?.name);
    if (!(Number.isInteger(count) && count >= 1))
      throw new InputError(`--bins: ${x.name} needs a whole number of bins, as in --bins ${x.name}=100`);
    if (!limitsOf(shape, x).every(Number.isFinite)) throw new InputError(`--bins: ${x.name} needs a finite --range`);
    return { range: limitsOf(shape, x), bins: count };
  });
  if (binCount(axes) > MOST_BINS) throw new InputError(`--bins: ${binCount(axes)} bins are more than ${MOST_BINS}`);
  return axes;
}

export const binCount = (axes: readonly BinnedAxis[]): number => axes.reduce((all, { bins }) => all * bins, 1);
export const binWidth = ({ range: [low, high], bins }: BinnedAxis): number => (high - low) / bins;
export const binCentre = (axis: BinnedAxis, bin: number): number => axis.range[0] + (bin + 0.5) * binWidth(axis);

/** A value on an edge belongs to the bin above it, and the range's upper end to the last. */
export function binOf({ range: limits, bins }: BinnedAxis, x: number): number {
  const low = limits[0];
  const width = limits[1] - low;
  const place = ((x - low) / width) * bins;
  const guess = Math.min(Math.floor(place), bins - 1);
  // Only beside an edge can rounding matter.
  if (place - guess > 0.01 && place - guess < 0.99) return guess;
  if (x < low + (guess * width) / bins) return guess - 1;
  return guess + 1 < bins && x >= low + ((guess + 1) * width) / bins ? guess + 1 : guess;
}

/** Empty bins, the last observable's fastest, for each category: a value of each conditional column. */
export function emptyBins(
  axes: readonly BinnedAxis[],
  categories: readonly (readonly number[])[],
  names: readonly string[],
): Sample {
  const size = binCount(axes);
  const count = size * categories.length;
  const centres = axes.map((axis, d) => {
    const stride = binCount(axes.slice(d + 1));
    return Float64Array.from({ length: count }, (_, i) => binCentre(axis, Math.floor(i / stride) % axis.bins));
  });
  const conditions = categories[0].map((_, j) =>
    Float64Array.from({ length: count }, (_, i) => categories[Math.floor(i / size)][j]),
  );
  const columns = [...centres, ...conditions];
  const [weights, squares, totals] = range(3).map(() => new Float64Array(count));
  const place = (row: number): string =>
    `the bin at ${columns.map((values, j) => `${names[j]} = ${+values[row].toPrecision(8)}`).join(', ')}`;
  return { count, columns, weights, squares, totals, sumOfWeights: 0, place };
}

/** Completes bins whose contents are in place. */
export function withTotals(bins: Sample, size: number): Sample {
  const { weights, totals } = bins as Required<Sample>;
  let sumOfWeights = 0;
  for (let first = 0; first < bins.count; first += size) {
    const total = weights.subarray(first, first + size).reduce((sum, content) => sum + content, 0);
    totals.fill(total, first, first + size);
    sumOfWeights += total;
  }
  return { ...bins, sumOfWeights };
}

/** With `areCounts`, a row's weight is a number of events, not one event's weight. */
export function binned(events: Sample, axes: readonly BinnedAxis[], density: Density, areCounts: boolean): Sample {
  const conditions = events.columns.slice(axes.length);
  const categories = new Map<string, number>();
  const categoryOf = new Uint16Array(events.count);
  // A listed category counts even if it is empty: its yield is still expected.
  const listed = conditions.length === 1 ? density.categories.get(density.columns[axes.length].symbol) : undefined;
  for (const key of conditions.length === 0 ? [''] : (listed ?? []).map(String)) categories.set(key, categories.size);
  for (let i = 0; i < events.count && conditions.length > 0; i++) {
    const key = conditions.map((values) => values[i]).join();
    if (!categories.has(key)) categories.set(key, categories.size);
    if (categories.size > MOST_CATEGORIES)
      throw new InputError(
        `--bins: the model is conditional on ${density.columns[axes.length].name}, which is not a category, so it cannot be binned`,
      );
    categoryOf[i] = categories.get(key) as number;
  }
  const values = [...categories.keys()].map((key) => (key === '' ? [] : key.split(',').map(Number)));
  const bins = emptyBins(
    axes,
    values,
    density.columns.map(({ name }) => name),
  ) as Required<Sample>;
  for (let i = 0; i < events.count; i++) {
    let bin = categoryOf[i];
    for (let d = 0; d < axes.length; d++) bin = bin * axes[d].bins + binOf(axes[d], events.columns[d][i]);
    const weight = events.weights?.[i] ?? 1;
    bins.weights[bin] += weight;
    bins.squares[bin] += areCounts ? weight : weight * weight;
  }
  return { ...withTotals(bins, binCount(axes)), weightScale: areCounts ? undefined : events.weightScale };
}

/** The rows within the ranges that pass the cuts. Weights that are all 1 are no weights. */
export async function readEvents(
  density: Density,
  options: DataOptions & PdfOptions,
  context: Context,
  columns = density.columns,
): Promise<Sample & { rows: Rows }> {
  const { names, ranges } = density;
  if (options.weight !== undefined && options.counts !== undefined)
    throw new InputError('give --weight or --counts, not both');
  const text = options.weight ?? options.counts;
  const weight = text === undefined ? [] : [names.ofData(options.counts === undefined ? '--weight' : '--counts', text)];
  const symbols: Expr[] = columns.map(({ symbol }) => symbol);
  const others = [...ranges.keys()].filter((symbol) => !density.columns.some((column) => column.symbol === symbol));
  const formulas = [...symbols, ...others, ...weight.map(real)];
  const limits = [...symbols, ...others].map((symbol) => ranges.get(symbol));
  const all = await readAllRows(names, formulas, cutsOf(names, options), context);
  limits.forEach((interval, j) => interval && markOutside(all.fates, all.values[j], ...interval));
  const rows = usedRows(all, context);
  const sample = {
    count: rows.count,
    columns: rows.values.slice(0, symbols.length),
    sumOfWeights: rows.count,
    place: rows.place,
    rows,
  };
  const weights = weight.length > 0 ? rows.values[formulas.length - 1] : undefined;
  if (!weights || weights.every((value) => value === 1)) return sample;
  if (options.counts === undefined) requireEach(rows, weights, Number.isFinite, 'the weight', 'finite');
  else requireEach(rows, weights, (count) => count >= 0 && count < Infinity, 'the count', '0 or more');
  const [sum, squares] = [weights.reduce((all, w) => all + w, 0), weights.reduce((all, w) => all + w * w, 0)];
  if (!(sum > 0))
    throw new InputError(`${names.table?.name}: the weights add up to ${sum}, and must be above 0 in all`);
  return { ...sample, weights, sumOfWeights: sum, weightScale: squares / sum };
}
