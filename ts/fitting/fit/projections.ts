// The data and the fitted model along each observable, for plots and a test of the fit.
import { real } from '../../formula/expression.js';
import { AnalysisError } from '../../runtime/errors.js';
import { clamp, quantile, range, thinnedRange } from '../../runtime/linalg.js';
import type { Vector } from '../../runtime/matrix.js';
import type { Context } from '../model/rows.js';
import { type Density, partsAt } from '../pdf/density.js';
import { limitsOf } from '../pdf/shape.js';
import { conditionsOf, generatorOf } from '../toys/generator.js';
import { type BinnedAxis, binCentre, binOf, binWidth, type Sample } from './sample.js';

const POINTS_IN_A_BIN = 16;

export interface Projection {
  name: string;
  axis: BinnedAxis;
  data: Float64Array;
  errors: Float64Array;
  expected: Float64Array;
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
  if (fitted)
    return { ...fitted, bins: range(301).findLast((bins) => bins >= 30 && fitted.bins % bins === 0) ?? fitted.bins };
  const some = thinnedRange(sample.count, 20_000).map((i) => sample.columns[d][i]);
  const [low, high] = limitsOf(density.shape, density.columns[d].symbol).map((limit, side) =>
    Number.isFinite(limit) ? limit : quantile(some, side ? 0.999 : 0.001),
  );
  return { range: [low, high], bins: sample.count < 2000 ? 25 : sample.count < 20_000 ? 50 : 100 };
}

export async function projectionsOf(
  density: Density,
  sample: Sample,
  binning: readonly BinnedAxis[] | undefined,
  values: Vector,
  context: Context,
): Promise<Projection[]> {
  const { shape, computation } = density;
  const [[events]] = await computation.onHost([shape.total ?? real(sample.sumOfWeights)])([{ values }]);
  const names = ['model', ...(shape.components ?? []).map(({ name }) => name)];
  const axes = shape.observables.map((_, d) => axisFor(density, sample, d, binning?.[d]));
  let models: Pick<Projection, 'expected' | 'curves' | 'generated'>[];

  if (density.columns.length === 1) {
    const [axis] = axes;
    const fine = { ...axis, bins: axis.bins * Math.ceil((POINTS_IN_A_BIN * 100) / Math.max(axis.bins, 100)) };
    const x = Float64Array.from(range(fine.bins), (i) => binCentre(fine, i));
    const curves = (await partsAt(density, values, [x])).map((part, k) => ({
      name: names[k],
      x,
      y: part.map((value) => value * events * binWidth(axis)),
    }));
    models = [{ curves, expected: histogramOf(axis, x, (i) => (curves[0].y[i] * axis.bins) / fine.bins) }];
  } else {
    const generated = clamp(10 * sample.count, 50_000, 300_000);
    // A bin stands for as many events as it holds.
    const rows = binning
      ? range(sample.count).flatMap((i) =>
          Array<number>(Math.max(0, Math.round((1e5 * (sample.weights?.[i] ?? 0)) / sample.sumOfWeights))).fill(i),
        )
      : undefined;
    const borrow = (column: Float64Array): Float64Array =>
      rows
        ? Float64Array.from(rows, (i) => column[i])
        : column.length > 1e6
          ? Float64Array.from({ length: 1e6 }, (_, i) => column[Math.floor((i * column.length) / 1e6)])
          : column;
    const prototypes = new Map(
      conditionsOf(density, true).borrowed.map((column) => [
        column.symbol,
        borrow(sample.columns[density.columns.indexOf(column)]),
      ]),
    );
    let columns: Float64Array[];
    try {
      columns = await (
        await generatorOf(density, prototypes, values, generated / 4, { ...context, warn: () => {} })
      )(0, generated);
    } catch (error) {
      if (!(error instanceof AnalysisError)) throw error;
      context.warn(`the model is not drawn: ${error.message}`);
      return [];
    }
    const parts = shape.components ? await partsAt(density, values, columns) : [new Float64Array(generated).fill(1)];
    models = axes.map((axis, d) => {
      const x = range(axis.bins).map((bin) => binCentre(axis, bin));
      const curves = parts.map((part, k) => ({
        name: names[k],
        x,
        y: histogramOf(axis, columns[d], (i) => ((part[i] / parts[0][i]) * events) / generated),
      }));
      return { curves, expected: curves[0].y, generated };
    });
  }

  return models.map((model, d) => {
    const weight = (i: number): number => sample.weights?.[i] ?? 1;
    const data = histogramOf(axes[d], sample.columns[d], sample.weights && weight);
    const squares = sample.weights
      ? histogramOf(axes[d], sample.columns[d], (i) => sample.squares?.[i] ?? weight(i) * weight(i))
      : data;
    const pulls = model.expected.map((mean, bin) => {
      const variance = sample.weightScale === undefined ? mean : squares[bin] || mean * sample.weightScale;
      return (data[bin] - mean) / Math.sqrt(variance + (model.generated ? (mean * events) / model.generated : 0));
    });
    return { name: density.columns[d].name, axis: axes[d], data, errors: squares.map(Math.sqrt), pulls, ...model };
  });
}
