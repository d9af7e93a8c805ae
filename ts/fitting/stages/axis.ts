// The bins along one observable, equal or not.
import { range } from '../../numeric/linalg.js';

export interface BinnedAxis {
  range: readonly [low: number, high: number];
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
