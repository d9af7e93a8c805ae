// A function that is constant in the cells of a grid and lies above a density: what events are drawn from.
import { AnalysisError, InputError } from '../../base/errors.js';
import { type Expr, int, real } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { load } from '../../formula/program.js';
import { clamp, range, sum } from '../../numeric/linalg.js';
import { pow } from '../../numeric/math.js';
import type { Density } from '../pdf/density.js';
import { limitsOf } from '../pdf/shape.js';
import type { Row } from '../stages/computation.js';
import { Points } from '../stages/points.js';
import { valuesAtPoints } from '../stages/stages.js';

const MARGIN = 1.1;
/** No cell lies below this share of the mean, so that a feature between the samples is still found. */
const FLOOR = 1e-3;
const PROTOTYPES_TRIED = 6;

export interface GridAxis {
  symbol: Expr;
  /** The cells' edges; for a category, its values, one to a cell. */
  edges: number[];
  isCategory: boolean;
}

export interface Envelope {
  axes: GridAxis[];
  /** The last axis runs fastest. */
  heights: Float64Array;
}

/** Values of the columns that the density is conditional on, from real events. */
export type Prototypes = ReadonlyMap<Expr, Float64Array>;

export const cellsOf = ({ edges, isCategory }: GridAxis): number => edges.length - +!isCategory;
const widthsOf = (axis: GridAxis): number[] =>
  range(cellsOf(axis)).map((i) => (axis.isCategory ? 1 : axis.edges[i + 1] - axis.edges[i]));
const centresOf = ({ edges, isCategory }: GridAxis): number[] =>
  isCategory ? edges : edges.slice(1).map((edge, i) => (edge + edges[i]) / 2);
const merged = (edges: number[]): number[] => [...new Set(edges)].sort((a, b) => a - b);

export const volumesOf = (axes: readonly GridAxis[]): Float64Array =>
  axes
    .map(widthsOf)
    .reduce(
      (outer, widths) =>
        Float64Array.from(
          { length: outer.length * widths.length },
          (_, i) => outer[Math.floor(i / widths.length)] * widths[i % widths.length],
        ),
      Float64Array.of(1),
    );

/** Each value along one axis replaced by the greatest of those from `before` places before it to one after it. */
function greatestAlong(values: Float64Array, size: number, stride: number, before: number, keep: number): Float64Array {
  const result = new Float64Array((values.length / size) * keep);
  for (let outer = 0, at = 0; outer < values.length; outer += size * stride)
    for (let i = 0; i < keep; i++) {
      const [low, middle, high] = [Math.max(i - before, 0), i, Math.min(i + 1, size - 1)].map(
        (place) => outer + place * stride,
      );
      for (let inner = 0; inner < stride; inner++)
        result[at++] = Math.max(values[low + inner], values[middle + inner], values[high + inner]);
    }
  return result;
}

/** The ends of an observable, and its marks between them. */
async function landmarksOf(density: Density, x: Expr, row: Row, prototypes: Prototypes): Promise<number[]> {
  const { shape, computation, windows } = density;
  const largest = new Map(
    density.columns.map(({ symbol }) => [
      symbol,
      real(prototypes.get(symbol)?.reduce((a, b) => Math.max(a, b)) ?? shape.box.get(symbol)?.[1] ?? NaN),
    ]),
  );
  const window = substitute(windows.get(x) ?? [real(-Infinity), real(Infinity)], largest);
  const [[from, to, ...marks]] = await computation.onHost([
    ...window,
    ...(shape.marks?.get(x) ?? []).filter((mark) => !computation.isPerItem(mark)),
  ])([row]);
  const [low, high] = [Math.max(from, limitsOf(shape, x)[0]), Math.min(to, limitsOf(shape, x)[1])];
  if (!Number.isFinite(high - low)) throw new InputError(`${x.name} needs a finite --range for events to be generated`);
  return merged([low, high, ...marks.filter((mark) => mark > low && mark < high)]);
}

/** Edges that crowd where the events are, as the root of their density along the axis. */
function adapted(edges: number[], masses: number[], count: number): number[] {
  const [all, span] = [sum(masses), edges[edges.length - 1] - edges[0]];
  const shares = masses
    .map((mass, i) => (edges[i + 1] - edges[i]) / span)
    .map((width, i) => Math.sqrt((masses[i] / all) * width) + 0.05 * width);
  const step = sum(shares) / count;
  const result: number[] = [];
  let passed = 0;
  shares.forEach((share, i) => {
    while (result.length < count && result.length * step < passed + share)
      result.push(edges[i] + ((result.length * step - passed) / share) * (edges[i + 1] - edges[i]));
    passed += share;
  });
  return result;
}

/** `events` is how many will be drawn, which decides how much effort the grid is worth. */
export async function envelopeOf(
  density: Density,
  categories: readonly Expr[],
  prototypes: Prototypes,
  row: Row,
  events: number,
): Promise<Envelope> {
  const { computation, shape } = density;
  const dimensions = shape.observables.length;
  const side = Math.ceil(
    pow(clamp(events, 1 << 14, 1 << Math.min(21, 8 + 4 * dimensions)) / (dimensions === 1 ? 4 : 1), 1 / dimensions),
  );
  const landmarks: number[][] = [];
  for (const x of shape.observables) landmarks.push(await landmarksOf(density, x, row, prototypes));
  const axes: GridAxis[] = [
    ...categories.map((symbol) => ({ symbol, edges: density.categories.get(symbol) as number[], isCategory: true })),
    ...landmarks.map((marks, d) => ({
      symbol: shape.observables[d],
      edges: merged([
        ...marks,
        ...range(side).map((i) => marks[0] + (i * (marks[marks.length - 1] - marks[0])) / side),
      ]),
      isCategory: false,
    })),
  ];

  const [arrays, sizes, count, turn] = [
    axes.map(() => computation.array()),
    axes.map(() => computation.setting()),
    computation.setting(),
    computation.setting(),
  ];
  const at = new Map<Expr, Expr>();
  axes.reduceRight(
    (rest, { symbol }, d) => (
      at.set(symbol, load(arrays[d], rest.remainder(int(sizes[d])))),
      rest.quotient(int(sizes[d]))
    ),
    computation.index,
  );
  const scattered = real(computation.index).add(turn).mul(0.6180339887498949);
  for (const [symbol, values] of prototypes)
    at.set(symbol, computation.lookUp(values)(scattered.sub(scattered.floor()).mul(values.length)));
  const evaluate = valuesAtPoints(
    'fitting.envelope',
    new Points(computation, [], count),
    substitute([density.value], at),
  );
  const onLattice = async (places: number[][]): Promise<Float64Array> => {
    places.forEach(
      (values, d) => (
        computation.setArray(arrays[d], Float64Array.from(values)),
        computation.set(sizes[d], values.length)
      ),
    );
    const points = places.reduce((all, { length }) => all * length, 1);
    computation.set(count, points);
    const greatest = new Float64Array(points);
    for (let round = 0; round < (prototypes.size > 0 ? PROTOTYPES_TRIED : 1); round++) {
      computation.set(turn, round * points);
      const [values] = await evaluate(row);
      const negative = values.find((value) => value < 0);
      if (negative !== undefined && negative < -1e-9 * values.reduce((a, b) => (b > a ? b : a), 0))
        throw new AnalysisError('the density is negative in part of its range, so no events can be generated');
      for (let i = 0; i < points; i++) if (values[i] > greatest[i] && values[i] < Infinity) greatest[i] = values[i];
    }
    return greatest;
  };
  const strideOf = (d: number, length: (axis: GridAxis) => number): number =>
    axes.slice(d + 1).reduce((all, axis) => all * length(axis), 1);

  const [rough, volumes] = [await onLattice(axes.map(centresOf)), volumesOf(axes)];
  if (!rough.some((value) => value > 0))
    throw new AnalysisError('the model is no density at these values, so no events can be generated');
  const marginals = axes.map((axis, d) => {
    const [masses, stride] = [new Array<number>(cellsOf(axis)).fill(0), strideOf(d, cellsOf)];
    for (let i = 0; i < rough.length; i++) masses[Math.floor(i / stride) % masses.length] += rough[i] * volumes[i];
    return masses;
  });
  axes.forEach(
    (axis, d) =>
      axis.isCategory ||
      (axis.edges = merged([...landmarks[d - categories.length], ...adapted(axis.edges, marginals[d], side)])),
  );

  const alongAll = (values: Float64Array, before: number, length: (axis: GridAxis) => number): Float64Array =>
    axes.reduce(
      (sofar, axis, d) =>
        axis.isCategory ? sofar : greatestAlong(sofar, length(axis), strideOf(d, length), before, cellsOf(axis)),
      values,
    );
  const corners = alongAll(await onLattice(axes.map(({ edges }) => edges)), 0, ({ edges }) => edges.length);
  const sampled = (await onLattice(axes.map(centresOf))).map((value, i) => MARGIN * Math.max(value, corners[i]));
  // A cell whose samples all lie outside a boundary may still reach inside it.
  const nearby = alongAll(sampled, 1, cellsOf);
  const finalVolumes = volumesOf(axes);
  const floor = (FLOOR * sampled.reduce((all, height, i) => all + height * finalVolumes[i], 0)) / sum(finalVolumes);
  return { axes, heights: sampled.map((height, i) => Math.max(height || nearby[i], floor)) };
}
