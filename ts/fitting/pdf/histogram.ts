// The smoothed histogram, in any number of observables, whose contents are formulas.
import { type Expr, product, real, select, total } from '../../formula/expression.js';
import { range } from '../../numeric/linalg.js';
import type { Source } from '../model/names.js';
import { axisWithEdges, type BinnedAxis, binWidth, meanBinWidth } from '../stages/axis.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { cellAt, edgesOf } from './histogram-data.js';
import { mayBeNegative } from './negative.js';
import { limitsOf, type Shape } from './shape.js';
import { templateOf } from './template.js';

/** Nested lists as their sizes and their numbers, the last index fastest. */
function contentsOf(args: Arguments, source: Source, depth: number): { sizes: number[]; values: Expr[] } {
  if (depth === 0) return { sizes: [], values: [args.number(source)] };
  const rows = args.items(source).map((item) => contentsOf(args, item, depth - 1));
  if (rows.length === 0 || rows.some(({ sizes }) => sizes.join() !== rows[0].sizes.join()))
    args.refuse('its lists of contents must be equally long');
  return { sizes: [rows.length, ...rows[0].sizes], values: rows.flatMap(({ values }) => values) };
}

/** The bins that touch each, diagonally too. */
function neighboursOf(sizes: readonly number[], places: readonly number[][]): number[][] {
  return places.map((place, bin) =>
    sizes
      .reduce(
        (bins, size, d) =>
          bins.flatMap((outer) =>
            [-1, 0, 1]
              .map((step) => place[d] + step)
              .filter((i) => i >= 0 && i < size)
              .map((i) => outer * size + i),
          ),
        [0],
      )
      .filter((other) => other !== bin),
  );
}

const chosen = (bin: Expr, values: readonly Expr[], first = 0): Expr => {
  const half = values.length >> 1;
  return half === 0
    ? values[0]
    : select(
        bin.lt(first + half),
        chosen(bin, values.slice(0, half), first),
        chosen(bin, values.slice(half), first + half),
      );
};

/**
 * Without `edges`, contents that are as many as the bins of the table of --counts belong to those. Any others span the
 * declared ranges, also where a composite uses only part of those, or more.
 */
function axesOf(args: Arguments, observables: readonly Expr[], sizes: readonly number[]): BinnedAxis[] {
  const { ranges, loaded } = args.builder;
  if (args.has('edges')) {
    const lists = observables.length === 1 ? args.all('edges') : args.items('edges');
    const edges = lists.map((list) => args.items(list).map((edge) => args.constant(edge)));
    const isRight = (size: number, d: number): boolean =>
      edges[d]?.length === size + 1 && edges[d].every((edge, i) => i === 0 || edge > edges[d][i - 1]);
    if (!sizes.every(isRight)) args.refuse('each observable needs rising edges, one more than its bins');
    return sizes.map((_, d) => axisWithEdges(edges[d]));
  }
  const ofTable = observables.map(({ name }) => loaded.tableAxes.get(name));
  if (ofTable.every((axis, d) => axis?.bins === sizes[d])) return ofTable as BinnedAxis[];
  return observables.map((x, d) => ({ range: limitsOf({ box: ranges }, x), bins: sizes[d] }));
}

function histogram(args: Arguments): Shape {
  const data = args.loaded();
  if (data && (args.has('smoothing') || args.has('edges')))
    args.refuse('smoothing and edges go with a list of contents');
  if (data) return templateOf(args, data, false);
  const base = args.several('x');
  const { observables } = base;
  const { computation } = args.builder;
  const { sizes, values: contents } = contentsOf(args, args.all('contents')[0], observables.length);
  const smoothing = args.number('smoothing');
  const places = sizes.reduce<number[][]>(
    (outer, size) => outer.flatMap((place) => range(size).map((i) => [...place, i])),
    [[]],
  );
  const axes = axesOf(args, observables, sizes);
  // A wide bin's content is spread more thinly.
  const values = contents.map((content, k) =>
    content.div(places[k].reduce((all, i, d) => (all * binWidth(axes[d], i)) / meanBinWidth(axes[d]), 1)),
  );
  const neighbours = neighboursOf(sizes, places);
  const [near, counts] = [
    neighbours.map((bins) => total(bins.map((bin) => values[bin]))),
    neighbours.map((bins) => real(bins.length)),
  ];
  const smoothed = (own: Expr, others: Expr, count: Expr): Expr =>
    own.add(smoothing.mul(others)).div(smoothing.mul(count).add(1));

  const spans = axes.map((axis) => axis.range);
  const edges = axes.map(edgesOf);
  const bin = cellAt(computation, axes, observables);
  const at = (list: readonly Expr[]): Expr =>
    list.every(({ op }) => op === 'constant')
      ? computation.lookUp(list.map(({ value }) => value))(bin)
      : chosen(bin, list);
  const heights = values.map((value, k) => smoothed(value, near[k], counts[k]));
  const onlySmoothingVaries = smoothing.op !== 'constant' && values.every(({ op }) => op === 'constant');
  const inside = observables.map((x, d) => x.ge(spans[d][0]).and(x.le(spans[d][1]))).reduce((a, b) => a.and(b));
  const overlap = (i: number, d: number): number => {
    const [low, high] = limitsOf(base, observables[d]);
    return Math.max(0, Math.min(high, edges[d][i + 1]) - Math.max(low, edges[d][i]));
  };
  return {
    ...base,
    raw: select(inside, onlySmoothingVaries ? smoothed(at(values), at(near), at(counts)) : at(heights), 0),
    integral: () => total(heights.map((height, k) => height.mul(product(places[k].map(overlap))))),
    signed: mayBeNegative(args.builder, heights),
    marks: new Map(observables.map((x, d) => [x, edges[d].map(real)])),
  };
}

export const HISTOGRAMS: Readonly<Record<string, ShapeKind>> = {
  histogram: { signature: 'x, contents, smoothing=0, edges=', build: histogram },
};
