// The events or bins that a likelihood sums over.
import { InputError } from '../../base/errors.js';
import type { Density } from '../pdf/density.js';
import { binCentre, binCount, binEdge, type BinnedAxis, binOf } from '../stages/axis.js';
import { requireFewEnoughBins } from './binning.js';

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
  /** Of bins: their lower and then their upper edges along each observable in turn. */
  edges?: Float64Array[];
  sumOfWeights: number;
  /** Σw² / Σw, where the events have weights. */
  weightScale?: number;
  place(row: number): string;
}

export type Bins = Sample & Required<Pick<Sample, 'weights' | 'squares' | 'totals' | 'edges'>>;

/** Empty bins, the last observable's fastest, for each category: a value of each conditional column. */
export function emptyBins(
  axes: readonly BinnedAxis[],
  categories: readonly (readonly number[])[],
  names: readonly string[],
): Bins {
  const size = binCount(axes);
  const count = size * categories.length;
  requireFewEnoughBins(count);
  const along = (d: number, valueOf: (bin: number) => number): Float64Array => {
    const stride = binCount(axes.slice(d + 1));
    return Float64Array.from({ length: count }, (_, i) => valueOf(Math.floor(i / stride) % axes[d].bins));
  };
  const centres = axes.map((axis, d) => along(d, (bin) => binCentre(axis, bin)));
  const edges = axes.flatMap((axis, d) => [0, 1].map((side) => along(d, (bin) => binEdge(axis, bin + side))));
  const conditions = names
    .slice(axes.length)
    .map((_, j) => Float64Array.from({ length: count }, (_, i) => categories[Math.floor(i / size)][j]));
  const columns = [...centres, ...conditions];
  const zeros = (): Float64Array => new Float64Array(count);
  const place = (row: number): string =>
    `the bin at ${columns.map((values, j) => `${names[j]} = ${+values[row].toPrecision(8)}`).join(', ')}`;
  return { count, columns, edges, weights: zeros(), squares: zeros(), totals: zeros(), sumOfWeights: 0, place };
}

/** Completes bins whose contents are in place. `size` is how many one category has. */
export function withTotals(bins: Bins, size: number): Bins {
  const { weights, totals } = bins;
  let sumOfWeights = 0;
  for (let first = 0; first < bins.count; first += size) {
    const total = weights.subarray(first, first + size).reduce((sum, content) => sum + content, 0);
    totals.fill(total, first, first + size);
    sumOfWeights += total;
  }
  return { ...bins, sumOfWeights };
}

/** The different values of the columns that a density is conditional on, and each event's place among them. */
export function categoriesOf(
  events: Pick<Sample, 'columns' | 'count'>,
  density: Density,
): { values: number[][]; places: Uint16Array } {
  const dimensions = density.shape.observables.length;
  const conditions = events.columns.slice(dimensions);
  const places = new Uint16Array(events.count);
  if (conditions.length === 0) return { values: [[]], places };
  // A listed category counts even if it is empty: its yield is still expected.
  const listed = conditions.length === 1 ? density.categories.get(density.columns[dimensions].symbol) : undefined;
  const known = new Map((listed ?? []).map((code, place) => [String(code), place]));
  for (let i = 0; i < events.count; i++) {
    const key = conditions.map((values) => values[i]).join();
    if (!known.has(key)) known.set(key, known.size);
    if (known.size > MOST_CATEGORIES)
      throw new InputError(
        `--bins: the model or a cut on its observables depends on ${density.columns[dimensions].name}, which is not a category, so it cannot be binned`,
      );
    places[i] = known.get(key) as number;
  }
  return { values: [...known.keys()].map((key) => key.split(',').map(Number)), places };
}

/** With `areCounts`, a row's weight is a number of events, not one event's weight. */
export function binned(events: Sample, axes: readonly BinnedAxis[], density: Density, areCounts: boolean): Bins {
  const categories = categoriesOf(events, density);
  const bins = emptyBins(
    axes,
    categories.values,
    density.columns.map(({ name }) => name),
  );
  for (let i = 0; i < events.count; i++) {
    let bin = categories.places[i];
    for (let d = 0; d < axes.length; d++) bin = bin * axes[d].bins + binOf(axes[d], events.columns[d][i]);
    const weight = events.weights?.[i] ?? 1;
    bins.weights[bin] += weight;
    bins.squares[bin] += areCounts ? weight : (events.squares?.[i] ?? weight * weight);
  }
  return { ...withTotals(bins, binCount(axes)), weightScale: areCounts ? undefined : events.weightScale };
}
