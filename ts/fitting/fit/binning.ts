// Bins along the observables, equal or not, and the option that asks for them.
import { InputError } from '../../base/errors.js';
import { range } from '../../numeric/linalg.js';
import { type Assignment, assignmentsOf, numbersOf } from '../model/assignments.js';
import type { Assignments } from '../options.js';
import type { Density } from '../pdf/density.js';
import { type Interval, limitsOf } from '../pdf/shape.js';

export const MOST_BINS = 1 << 26;

export interface BinnedAxis {
  range: Interval;
  bins: number;
  /** Of unequal bins, with both ends. */
  edges?: readonly number[];
}

export const axisWithEdges = (edges: readonly number[]): BinnedAxis => ({
  range: [edges[0], edges[edges.length - 1]],
  bins: edges.length - 1,
  edges,
});

/** The lower edge of a bin, or for `bins` the upper end. */
export function binEdge({ range: [low, high], bins, edges }: BinnedAxis, bin: number): number {
  if (edges) return edges[bin];
  return bin === bins ? high : low + (bin * (high - low)) / bins;
}

export const binCount = (axes: readonly BinnedAxis[]): number => axes.reduce((all, { bins }) => all * bins, 1);
export const meanBinWidth = ({ range: [low, high], bins }: BinnedAxis): number => (high - low) / bins;
export const binWidth = (axis: BinnedAxis, bin: number): number =>
  axis.edges ? axis.edges[bin + 1] - axis.edges[bin] : meanBinWidth(axis);
export const greatestBinWidth = (axis: BinnedAxis): number =>
  axis.edges ? range(axis.bins).reduce((most, bin) => Math.max(most, binWidth(axis, bin)), 0) : meanBinWidth(axis);
export const binCentre = (axis: BinnedAxis, bin: number): number =>
  axis.edges ? (axis.edges[bin] + axis.edges[bin + 1]) / 2 : axis.range[0] + (bin + 0.5) * meanBinWidth(axis);

function binAmong(edges: readonly number[], x: number): number {
  let first = 0;
  for (let last = edges.length - 2; first < last;) {
    const middle = (first + last + 1) >> 1;
    if (x >= edges[middle]) first = middle;
    else last = middle - 1;
  }
  return first;
}

/** Of a value within the range. One on an edge belongs to the bin above it, and the range's upper end to the last. */
export function binOf({ range: limits, bins, edges }: BinnedAxis, x: number): number {
  if (edges) return binAmong(edges, x);
  const low = limits[0];
  const width = limits[1] - low;
  const place = ((x - low) / width) * bins;
  const guess = Math.min(Math.floor(place), bins - 1);
  // Only beside an edge can rounding matter.
  if (place - guess > 0.01 && place - guess < 0.99) return guess;
  if (x < low + (guess * width) / bins) return guess - 1;
  return guess + 1 < bins && x >= low + ((guess + 1) * width) / bins ? guess + 1 : guess;
}

function axisAskedFor(assignment: Assignment, name: string, limits: Interval): BinnedAxis {
  const value = assignment.value || assignment.name;
  const parts = value.split(':').length;
  if (parts === 1) {
    const bins = Number(value);
    if (!(Number.isInteger(bins) && bins >= 1))
      throw new InputError(`--bins: ${name} needs a whole number of bins, as in --bins ${name}=100`);
    return { range: limits, bins };
  }
  const edges = numbersOf({ ...assignment, value }, 'X=E0:E1:…', [parts]).map((edge) => edge ?? NaN);
  if (edges.some((edge, i) => i > 0 && !(edge > edges[i - 1])) || edges[0] !== limits[0] || edges.at(-1) !== limits[1])
    throw new InputError(`${assignment.shown}: the edges must rise from one end of the range of ${name} to the other`);
  return axisWithEdges(edges);
}

/** For each observable, what --bins asks for, if anything. */
export function binsAskedFor({ shape, names }: Density, bins?: Assignments | number): (BinnedAxis | undefined)[] {
  const given = assignmentsOf('bins', bins);
  const named = given.filter(({ value }) => value !== '');
  const stray = named.find(({ name }) => !shape.observables.some((x) => x === names.column(name)?.symbol));
  if (stray) throw new InputError(`${stray.shown}: ${stray.name} is not an observable of the model`);
  return shape.observables.map((x) => {
    const own =
      named.find(({ name }) => names.column(name)?.symbol === x) ?? given.findLast(({ value }) => value === '');
    if (own && !limitsOf(shape, x).every(Number.isFinite))
      throw new InputError(`--bins: ${x.name} needs a finite --range`);
    return own && axisAskedFor(own, x.name, limitsOf(shape, x));
  });
}

export function requireFewEnoughBins(count: number): void {
  if (count > MOST_BINS) throw new InputError(`--bins: ${count} bins are more than ${MOST_BINS}`);
}

/** For each observable; undefined for an unbinned fit. */
export function binningOf(density: Density, bins?: Assignments | number): BinnedAxis[] | undefined {
  const asked = binsAskedFor(density, bins);
  if (asked.every((axis) => !axis)) return undefined;
  const lacking = density.shape.observables.find((_, d) => !asked[d]);
  if (lacking)
    throw new InputError(`--bins: ${lacking.name} needs a whole number of bins, as in --bins ${lacking.name}=100`);
  requireFewEnoughBins(binCount(asked as BinnedAxis[]));
  return asked as BinnedAxis[];
}
