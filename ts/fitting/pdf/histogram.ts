// The smoothed histogram, in any number of observables, with equal bins over their ranges.
import { type Expr, int, product, real, select, total } from '../../formula/expression.js';
import { range } from '../../numeric/linalg.js';
import type { Source } from '../model/names.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { mayBeNegative } from './negative.js';
import { limitsOf, type Shape } from './shape.js';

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

function histogram(args: Arguments): Shape {
  const base = args.several('x');
  const { observables } = base;
  const { computation, ranges } = args.builder;
  const { sizes, values } = contentsOf(args, args.all('contents')[0], observables.length);
  const smoothing = args.number('smoothing');
  const places = sizes.reduce<number[][]>(
    (outer, size) => outer.flatMap((place) => range(size).map((i) => [...place, i])),
    [[]],
  );
  const neighbours = neighboursOf(sizes, places);
  const [near, counts] = [
    neighbours.map((bins) => total(bins.map((bin) => values[bin]))),
    neighbours.map((bins) => real(bins.length)),
  ];
  const smoothed = (own: Expr, others: Expr, count: Expr): Expr =>
    own.add(smoothing.mul(others)).div(smoothing.mul(count).add(1));

  // Its bins span the declared ranges, also where a composite uses only part of it, or more.
  const spans = observables.map((x) => limitsOf({ box: ranges }, x));
  const edges = spans.map(([low, high], d) => range(sizes[d] + 1).map((i) => low + (i * (high - low)) / sizes[d]));
  const bin = spans.reduce(
    (outer, [low, high], d) =>
      outer.mul(sizes[d]).add(int(observables[d].sub(low).mul(sizes[d] / (high - low))).min(sizes[d] - 1)),
    int(0),
  );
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
  histogram: { signature: 'x, contents, smoothing=0', build: histogram },
};
