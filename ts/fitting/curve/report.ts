// A curve beside its data, for every command that has one, and its confidence band.
import { gradient } from '../../formula/derivatives.js';
import type { Expr } from '../../formula/expression.js';
import { range, thinnedRange } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Block, Section, Series } from '../../report/report.js';
import type { Context } from '../model/rows.js';
import { valuesAtPoints } from '../stages/stages.js';
import { Curve } from './model.js';

const MOST_POINTS = 3000;
const CURVE_POINTS = 400;
/** Data sets beyond these are not drawn apart. */
const MOST_SETS_DRAWN = 12;
const BAND_COLOUR = '#f6d5bd';

/** The error of a quantity that has these slopes by the parameters. */
export type Propagation = (slopes: Vector) => number;

/** The rows of one data set, and the curve through them if the formula is of one other column. */
export interface DrawnSet {
  label?: string;
  rows: number[];
  curve?: { x: Float64Array; y: Float64Array; errors?: Float64Array };
}

export const abscissaeOf = ({ source }: Curve): Curve['source']['predictors'] =>
  source.predictors.filter((column) => column !== source.sets);

/** The errors of the curve itself at its rows, to first order. */
export async function errorsOfCurve(curve: Curve, values: Vector, propagate: Propagation): Promise<Float64Array> {
  const slopes = gradient(curve.prediction, curve.computation.free);
  const columns = await valuesAtPoints('fitting.curve', curve.points, slopes)({ values });
  return new Float64Array(curve.source.rows.count).map((_, row) => propagate(columns.map((column) => column[row])));
}

function setsOf({ source }: Curve): (DrawnSet & { code: number })[] {
  const { sets, columns, rows } = source;
  const codes = sets && (columns.get(sets.symbol) as Float64Array);
  const different = [...new Set(codes)].sort((a, b) => a - b);
  if (!sets || !codes || different.length > MOST_SETS_DRAWN)
    return [{ code: NaN, rows: thinnedRange(rows.count, MOST_POINTS) }];
  return different.map((code) => {
    const own = range(rows.count).filter((row) => codes[row] === code);
    const label = `${sets.name} ${sets.labels ? (sets.labels.list[code] ?? 'other') : code}`;
    return { code, label, rows: thinnedRange(own.length, MOST_POINTS).map((k) => own[k]) };
  });
}

/** Each data set, with the curve between its points too. */
export async function drawnSetsOf(
  curve: Curve,
  values: Vector,
  context: Context,
  propagate?: Propagation,
): Promise<DrawnSet[]> {
  const { source } = curve;
  const sets = setsOf(curve);
  const abscissae = abscissaeOf(curve);
  if (abscissae.length !== 1 || (source.sets && sets[0].label === undefined)) return sets;
  const [{ symbol }] = abscissae;
  const column = source.columns.get(symbol) as Float64Array;
  const x = Float64Array.from(
    sets.flatMap(({ rows }) => {
      const places = sets.length === 1 ? column : Float64Array.from(rows, (row) => column[row]);
      const low = places.reduce((a, b) => Math.min(a, b));
      const high = places.reduce((a, b) => Math.max(a, b));
      return range(CURVE_POINTS).map((i) => low + (i * (high - low)) / (CURVE_POINTS - 1));
    }),
  );
  const columns = new Map<Expr, Float64Array>([[symbol, x]]);
  if (source.sets)
    columns.set(
      source.sets.symbol,
      x.map((_, i) => sets[Math.floor(i / CURVE_POINTS)].code),
    );
  const plain = {
    rows: { ...source.rows, count: x.length },
    columns,
    y: x,
    errors: undefined,
    whitening: undefined,
    fittedSigma: undefined,
    uncertain: [],
  };
  const between = new Curve({ ...source, ...plain }, [values], { ...context, warn: () => {} });
  const y = await between.predictions(values);
  const errors = propagate && (await errorsOfCurve(between, values, propagate));
  return sets.map((set, k) => {
    const part = (all: Float64Array): Float64Array => all.subarray(k * CURVE_POINTS, (k + 1) * CURVE_POINTS);
    return { ...set, curve: { x: part(x), y: part(y), errors: errors && part(errors) } };
  });
}

function seriesOfCurve({ x, y, errors }: NonNullable<DrawnSet['curve']>): Series[] {
  const edge = (way: number): Float64Array => y.map((value, i) => value + way * (errors?.[i] ?? 0));
  const band = errors ? [{ name: '68% confidence band', x, y: edge(-1), upper: edge(1), colour: BAND_COLOUR }] : [];
  return [{ name: 'model', x, y }, ...band];
}

export async function curveSection(curve: Curve, values: Vector, sets: readonly DrawnSet[]): Promise<Section> {
  const { columns, label, y, errors, uncertain } = curve.source;
  const predicted = await curve.predictions(values);
  const pulls =
    uncertain.length > 0
      ? await curve.residuals(values)
      : y.map((value, i) => (value - predicted[i]) / (errors?.[i] ?? 1));
  const [abscissa] = abscissaeOf(curve);
  const x = abscissa ? (columns.get(abscissa.symbol) as Float64Array) : y.map((_, i) => i);
  const across = { label: abscissa?.name ?? 'row' };
  const blocks = sets.flatMap((set): Block[] => {
    const shown = set.rows.toSorted((a, b) => x[a] - x[b] || a - b);
    const of = (column: Float64Array): number[] => shown.map((i) => column[i]);
    const model: Series[] = set.curve
      ? seriesOfCurve(set.curve)
      : [{ name: 'model', x: of(x), y: of(predicted), style: 'points' }];
    const ending = set.label ? `, ${set.label}` : '';
    return [
      {
        kind: 'plot',
        title: `Data and model${ending}`,
        x: across,
        y: { label },
        caption:
          shown.length === MOST_POINTS && y.length > MOST_POINTS
            ? `${MOST_POINTS} of the ${y.length} points are shown.`
            : undefined,
        series: [{ name: 'data', x: of(x), y: of(y), error: errors && of(errors), style: 'points' }, ...model],
      },
      {
        kind: 'plot',
        title: `Residuals${ending}`,
        x: across,
        y: { label: errors ? '(data − model) / error' : 'data − model' },
        series: [{ x: of(x), y: of(pulls), style: 'points' }],
        guides: [{ y: 0 }],
      },
    ];
  });
  return { title: 'The curve', blocks };
}
