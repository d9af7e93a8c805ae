// A curve beside its data, for every command that has one.
import { range, thinnedRange } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Block, Section, Series } from '../../report/report.js';
import type { Context } from '../model/rows.js';
import { Curve } from './model.js';

const MOST_POINTS = 3000;
const CURVE_POINTS = 400;

/** Of a formula of one column, the curve between the data too. */
async function smoothCurve({ source }: Curve, values: Vector, context: Context): Promise<Series> {
  const [{ symbol }] = source.predictors;
  const column = source.columns.get(symbol) as Float64Array;
  let [low, high] = [Infinity, -Infinity];
  for (let i = 0; i < column.length; i++) {
    if (column[i] < low) low = column[i];
    if (column[i] > high) high = column[i];
  }
  const x = Float64Array.from(range(CURVE_POINTS), (i) => low + (i * (high - low)) / (CURVE_POINTS - 1));
  const plain = {
    rows: { ...source.rows, count: x.length },
    columns: new Map([[symbol, x]]),
    y: x,
    errors: undefined,
    whitening: undefined,
    fittedSigma: undefined,
  };
  return {
    name: 'model',
    x,
    y: await new Curve({ ...source, ...plain }, [values], { ...context, warn: () => {} }).predictions(values),
  };
}

export async function curveSection(curve: Curve, values: Vector, context: Context): Promise<Section> {
  const { predictors, columns, label, y, errors } = curve.source;
  const predicted = await curve.predictions(values);
  const [x, name] =
    predictors.length > 0
      ? [columns.get(predictors[0].symbol) as Float64Array, predictors[0].name]
      : [y.map((_, i) => i), 'row'];
  const shown = thinnedRange(y.length, MOST_POINTS).sort((a, b) => x[a] - x[b] || a - b);
  const of = (column: Float64Array): number[] => shown.map((i) => column[i]);
  const model: Series =
    predictors.length === 1
      ? await smoothCurve(curve, values, context)
      : { name: 'model', x: of(x), y: of(predicted), style: 'points' };
  const caption = shown.length < y.length ? `${shown.length} of the ${y.length} points are shown.` : undefined;
  const residuals = shown.map((i) => (y[i] - predicted[i]) / (errors?.[i] ?? 1));
  const blocks: Block[] = [
    {
      kind: 'plot',
      title: 'Data and model',
      x: { label: name },
      y: { label },
      caption,
      series: [{ name: 'data', x: of(x), y: of(y), error: errors && of(errors), style: 'points' }, model],
    },
    {
      kind: 'plot',
      title: 'Residuals',
      x: { label: name },
      y: { label: errors ? '(data − model) / error' : 'data − model' },
      series: [{ x: of(x), y: residuals, style: 'points' }],
      guides: [{ y: 0 }],
    },
  ];
  return { title: 'The curve', blocks };
}
