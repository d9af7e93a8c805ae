// Histograms whose contents come from a file, and the ways for a program to read them.
import { type Expr, int, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { range } from '../../numeric/linalg.js';
import { binEdge, type BinnedAxis, binWidth } from '../stages/axis.js';
import type { Computation } from '../stages/computation.js';

/** Cells go with the last axis fastest. */
export interface HistogramData {
  /** For messages. */
  name: string;
  axes: BinnedAxis[];
  contents: Float64Array;
  variances: Float64Array;
  /** Its events have passed the cuts and ranges already. */
  wasCut: boolean;
}

/** What the shapes of a model need from files. */
export interface LoadedShapes {
  /** By `keyOf` the call that names them. */
  histograms: ReadonlyMap<string, HistogramData>;
  /** The bins of the table of --counts over its whole extent, by the observable's name. */
  tableAxes: ReadonlyMap<string, BinnedAxis>;
}

export const NOTHING_LOADED: LoadedShapes = { histograms: new Map(), tableAxes: new Map() };

export const keyOf = ({ tree, text }: { tree: { at: number }; text: string }): string => `${tree.at} ${text}`;

export const edgesOf = (axis: BinnedAxis): number[] => range(axis.bins + 1).map((bin) => binEdge(axis, bin));

/** The bin that holds x, or the nearest one. */
export function binAt(computation: Computation, axis: BinnedAxis, x: Expr): Expr {
  const [low, high] = axis.range;
  const last = axis.bins - 1;
  if (!axis.edges)
    return int(x.sub(low).mul(axis.bins / (high - low)))
      .max(0)
      .min(last);
  const edgeAt = computation.lookUp(axis.edges);
  let bin = int(0);
  for (let step = 1 << (31 - Math.clz32(axis.bins)); step >= 1; step >>= 1) {
    const further = bin.add(step).min(last);
    bin = select(x.ge(edgeAt(further)), further, bin);
  }
  return bin;
}

export const cellAt = (computation: Computation, axes: readonly BinnedAxis[], point: readonly Expr[]): Expr =>
  axes.reduce((outer, axis, d) => outer.mul(axis.bins).add(binAt(computation, axis, point[d])), int(0));

export interface SmoothHistogram {
  density(x: Expr): Expr;
  /** The contents below x. */
  below(x: Expr): Expr;
}

/**
 * A continuous density with the contents of a histogram of one axis, which is nowhere negative: the slope of the
 * monotone cubic through its running sums (Fritsch and Butland, 1984, doi:10.1137/0905021). It is 0 outside the axis.
 */
export function smoothHistogram(computation: Computation, axis: BinnedAxis, contents: Float64Array): SmoothHistogram {
  const heights = contents.map((content, bin) => Math.max(content, 0) / binWidth(axis, bin));
  const atEdges = range(axis.bins + 1).map((edge) => {
    const left = heights[edge - 1] ?? heights[edge];
    const right = heights[edge] ?? left;
    return left > 0 && right > 0 ? 2 / (1 / left + 1 / right) : 0;
  });
  const sums = [0];
  for (const content of contents) sums.push(sums[sums.length - 1] + Math.max(content, 0));
  const [heightAt, edgeHeightAt, sumAt, edgeAt] = [heights, atEdges, sums, edgesOf(axis)].map((values) =>
    computation.lookUp(values),
  );
  const [low, high] = axis.range;
  function partsAt(x: Expr): Record<'bin' | 'width' | 'u' | 'left' | 'right' | 'mean', Expr> {
    const bin = binAt(computation, axis, x);
    const width = edgeAt(bin.add(1)).sub(edgeAt(bin));
    const u = real(x).max(low).min(high).sub(edgeAt(bin)).div(width);
    return { bin, width, u, left: edgeHeightAt(bin), right: edgeHeightAt(bin.add(1)), mean: heightAt(bin) };
  }
  return {
    density(x) {
      const { u, left, right, mean } = partsAt(x);
      const value = f`${left} * (1 - ${u}) * (1 - 3 * ${u}) + ${right} * ${u} * (3 * ${u} - 2) + 6 * ${mean} * ${u} * (1 - ${u})`;
      return select(x.ge(low).and(x.le(high)), value.max(0), 0);
    },
    below(x) {
      const { bin, width, u, left, right, mean } = partsAt(x);
      const within = f`${u} * (${left} * (1 - ${u})^2 - ${right} * ${u} * (1 - ${u}) + ${mean} * ${u} * (3 - 2 * ${u}))`;
      return sumAt(bin).add(within.mul(width));
    },
  };
}
