// The data and the fitted model along each observable, for plots and a test of the fit.
import { AnalysisError } from '../../base/errors.js';
import { real } from '../../formula/expression.js';
import { clamp, quantile, range, thinnedRange } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Context } from '../model/rows.js';
import { type Density, partsAt } from '../pdf/density.js';
import { limitsOf } from '../pdf/shape.js';
import { binCentre, binEdge, type BinnedAxis, binOf, binWidth, meanBinWidth } from '../stages/axis.js';
import { gaussLegendre } from '../stages/gauss-legendre.js';
import type { Prototypes } from '../toys/envelope.js';
import { conditionsOf, generatorOf } from '../toys/generator.js';
import type { Sample } from './sample.js';

/** A curve is drawn through the nodes of a rule in each of at least so many pieces, which also give the bins' integrals. */
const FEWEST_PIECES = 200;
const NODES_IN_A_PIECE = 8;
/** Between two marks that lie within one such piece, as a narrow peak's do. */
const PIECES_BETWEEN_MARKS = 4;
/** Events that a model of several columns is drawn from: so many for each real one, within limits. */
const GENERATED = { forEach: 10, fewest: 50_000, most: 300_000 };
/** The rows that generated events take their conditional columns from. */
const MOST_PROTOTYPES = { ofEvents: 1e6, ofBins: 1e5 };
/** Of all events: a bin that expects less lies in a gap, and has no pull. */
const NEGLIGIBLE_SHARE = 1e-13;

export interface Projection {
  name: string;
  axis: BinnedAxis;
  data: Float64Array;
  errors: Float64Array;
  expected: Float64Array;
  /** Of the data about the expectation. */
  variances: Float64Array;
  pulls: Float64Array;
  /** In events per bin: the whole model, and then its components. */
  curves: { name: string; x: ArrayLike<number>; y: ArrayLike<number> }[];
  /** The number of generated events that the model is drawn from, if it is. */
  generated?: number;
}

function histogramOf(axis: BinnedAxis, values: Float64Array, weight?: (i: number) => number): Float64Array {
  const contents = new Float64Array(axis.bins);
  const [low, high] = axis.range;
  for (let i = 0; i < values.length; i++)
    if (values[i] >= low && values[i] <= high) contents[binOf(axis, values[i])] += weight ? weight(i) : 1;
  return contents;
}

function axisFor(density: Density, sample: Sample, d: number, fitted?: BinnedAxis): BinnedAxis {
  if (fitted?.edges) return fitted;
  if (fitted)
    return { ...fitted, bins: range(301).findLast((bins) => bins >= 30 && fitted.bins % bins === 0) ?? fitted.bins };
  const some = thinnedRange(sample.count, 20_000).map((i) => sample.columns[d][i]);
  const [low, high] = limitsOf(density.shape, density.columns[d].symbol).map((limit, side) =>
    Number.isFinite(limit) ? limit : quantile(some, side ? 0.999 : 0.001),
  );
  return { range: [low, high], bins: sample.count < 2000 ? 25 : sample.count < 20_000 ? 50 : 100 };
}

type Model = Pick<Projection, 'expected' | 'curves' | 'generated'>;

const namesOf = ({ shape }: Density): string[] => ['model', ...(shape.components ?? []).map(({ name }) => name)];

/** The edges of the bins, of equal pieces of them, and around the shape's marks. */
async function edgesOfPieces({ shape, computation }: Density, axis: BinnedAxis, values: Vector): Promise<number[]> {
  const inABin = Math.ceil(FEWEST_PIECES / axis.bins);
  const even = range(axis.bins * inABin).map((i) => {
    const bin = Math.floor(i / inABin);
    return binEdge(axis, bin) + ((i % inABin) * binWidth(axis, bin)) / inABin;
  });
  const [low, high] = axis.range;
  const [places] = await computation.onHost(shape.marks?.get(shape.observables[0]) ?? [])([{ values }]);
  const marks = places.filter((place) => place > low && place < high).sort((a, b) => a - b);
  const between = marks.slice(1).flatMap((to, i) => {
    const isNarrow = to - marks[i] < meanBinWidth(axis) / inABin;
    return isNarrow
      ? range(PIECES_BETWEEN_MARKS).map((k) => marks[i] + (k * (to - marks[i])) / PIECES_BETWEEN_MARKS)
      : [];
  });
  return [...new Set([...even, high, ...marks, ...between])].sort((a, b) => a - b);
}

/** The nodes of a rule that follows the bins and the shape's marks, with their weights. */
export async function nodesAlong(
  density: Density,
  axis: BinnedAxis,
  values: Vector,
): Promise<{ x: Float64Array; volumes: Float64Array }> {
  const edges = await edgesOfPieces(density, axis, values);
  const { nodes, weights } = gaussLegendre(NODES_IN_A_PIECE);
  const pieceOf = (i: number): number => Math.floor(i / NODES_IN_A_PIECE);
  const lengthAt = (i: number): number => edges[pieceOf(i) + 1] - edges[pieceOf(i)];
  const x = Float64Array.from(
    range((edges.length - 1) * NODES_IN_A_PIECE),
    (i) => edges[pieceOf(i)] + lengthAt(i) * nodes[i % NODES_IN_A_PIECE],
  );
  return { x, volumes: x.map((_, i) => lengthAt(i) * weights[i % NODES_IN_A_PIECE]) };
}

async function integratedModel(density: Density, axis: BinnedAxis, values: Vector, events: number): Promise<Model> {
  const { x, volumes } = await nodesAlong(density, axis, values);
  const parts = await partsAt(density, values, [x]);
  const names = namesOf(density);
  return {
    curves: parts.map((part, k) => ({
      name: names[k],
      x,
      y: part.map((value) => value * events * meanBinWidth(axis)),
    })),
    expected: histogramOf(axis, x, (i) => parts[0][i] * events * volumes[i]),
  };
}

/** A bin stands for as many events as it holds. */
function prototypeRowsOf({ count, weights, sumOfWeights }: Sample, isBinned: boolean): number[] {
  if (!isBinned) return thinnedRange(count, MOST_PROTOTYPES.ofEvents);
  const copiesOf = (bin: number): number =>
    Math.max(0, Math.round((MOST_PROTOTYPES.ofBins * (weights?.[bin] ?? 0)) / sumOfWeights));
  return range(count).flatMap((bin) => Array<number>(copiesOf(bin)).fill(bin));
}

/** The values of the columns that a density is conditional on, for generated events to take. */
export function prototypesOf(density: Density, sample: Sample): Prototypes {
  const { borrowed } = conditionsOf(density, true);
  const rows = borrowed.length > 0 ? prototypeRowsOf(sample, sample.edges !== undefined) : [];
  return new Map(
    borrowed.map((column) => {
      const all = sample.columns[density.columns.indexOf(column)];
      return [column.symbol, Float64Array.from(rows, (row) => all[row])];
    }),
  );
}

async function generatedModels(
  density: Density,
  sample: Sample,
  axes: readonly BinnedAxis[],
  values: Vector,
  events: number,
  context: Context,
): Promise<Model[]> {
  const generated = clamp(GENERATED.forEach * sample.count, GENERATED.fewest, GENERATED.most);
  const prototypes = prototypesOf(density, sample);
  let columns: Float64Array[];
  try {
    const generate = await generatorOf(density, prototypes, values, generated / 4, { ...context, warn: () => {} });
    columns = await generate(0, generated);
  } catch (error) {
    if (!(error instanceof AnalysisError)) throw error;
    context.warn(`the model is not drawn: ${error.message}`);
    return [];
  }
  const parts = density.shape.components
    ? await partsAt(density, values, columns)
    : [new Float64Array(generated).fill(1)];
  const names = namesOf(density);
  return axes.map((axis, d) => {
    const x = range(axis.bins).map((bin) => binCentre(axis, bin));
    const contents = parts.map((part) =>
      histogramOf(axis, columns[d], (i) => ((part[i] / parts[0][i]) * events) / generated),
    );
    const curves = contents.map((content, k) => ({
      name: names[k],
      x,
      y: content.map((value, bin) => (value * meanBinWidth(axis)) / binWidth(axis, bin)),
    }));
    return { curves, expected: contents[0], generated };
  });
}

/** None where there are no events to draw. */
export async function projectionsOf(
  density: Density,
  sample: Sample,
  binning: readonly BinnedAxis[] | undefined,
  values: Vector,
  context: Context,
): Promise<Projection[]> {
  const { shape, computation } = density;
  if (sample.sumOfWeights === 0) return [];
  const [[events]] = await computation.onHost([shape.total ?? real(sample.sumOfWeights)])([{ values }]);
  const axes = shape.observables.map((_, d) => axisFor(density, sample, d, binning?.[d]));
  const models =
    density.columns.length === 1
      ? [await integratedModel(density, axes[0], values, events)]
      : await generatedModels(density, sample, axes, values, events, context);

  return models.map((model, d) => {
    const weight = (i: number): number => sample.weights?.[i] ?? 1;
    const data = histogramOf(axes[d], sample.columns[d], sample.weights && weight);
    const squares = sample.weights
      ? histogramOf(axes[d], sample.columns[d], (i) => sample.squares?.[i] ?? weight(i) * weight(i))
      : data;
    const variances = model.expected.map((mean, bin) => {
      const variance = sample.weightScale === undefined ? mean : squares[bin] || mean * sample.weightScale;
      return variance + (model.generated ? (mean * events) / model.generated : 0);
    });
    const pulls = model.expected.map((mean, bin) =>
      data[bin] === 0 && Math.abs(mean) < NEGLIGIBLE_SHARE * events
        ? NaN
        : (data[bin] - mean) / Math.sqrt(variances[bin]),
    );
    return {
      name: density.columns[d].name,
      axis: axes[d],
      data,
      errors: squares.map(Math.sqrt),
      variances,
      pulls,
      ...model,
    };
  });
}
