// The page and the summary of a likelihood fit.
import { range } from '../../numeric/linalg.js';
import type { Block, Report, Section } from '../../report/report.js';
import { estimateSections, estimatesText } from '../minimise/report.js';
import type { Rows } from '../model/rows.js';
import type { FitResult } from '../result-schemas.js';
import { binCentre, binWidth, meanBinWidth } from './binning.js';
import type { Projection } from './projections.js';

function plotsOf({ name, axis, data, errors, pulls, curves, generated }: Projection): Block[] {
  const centres = range(axis.bins).map((bin) => binCentre(axis, bin));
  const x = { label: name, min: axis.range[0], max: axis.range[1] };
  // The curves are of events in a bin of the mean width, so unequal bins are scaled to that.
  const scaled = (values: Float64Array): Float64Array =>
    values.map((value, bin) => (value * meanBinWidth(axis)) / binWidth(axis, bin));
  const filled = scaled(data).filter((content) => content > 0);
  const least = filled.reduce((a, b) => Math.min(a, b), Infinity);
  const most = filled.reduce((a, b) => Math.max(a, b), 0);
  const label = `Events per ${+meanBinWidth(axis).toPrecision(3)}`;
  const lines = curves.map((curve, k) => ({ ...curve, style: k === 0 ? ('line' as const) : ('dashed' as const) }));
  const series = [
    { name: 'data', x: centres, y: scaled(data), error: scaled(errors), style: 'points' as const },
    ...lines,
  ];
  const caption = generated ? `The model is drawn from ${generated} generated events.` : undefined;
  return [
    { kind: 'plot', title: `Data and model in ${name}`, x, y: { label }, series, caption },
    ...(most > 100 * least
      ? [
          {
            kind: 'plot',
            title: 'On a logarithmic scale',
            x,
            y: { label, scale: 'log', min: least / 3 },
            series,
          } as const,
        ]
      : []),
    {
      kind: 'plot',
      title: `Pulls in ${name}`,
      x,
      y: { label: '(data − model) / error' },
      series: [{ x: centres, y: pulls, style: 'points' }],
      guides: [{ y: -2 }, { y: 0 }, { y: 2 }],
    },
  ];
}

export const projectionSections = (projections: readonly Projection[]): Section[] =>
  projections.map((projection) => ({ title: projection.name, blocks: plotsOf(projection) }));

function factsOf({ valid, nll, chi2, events, sumOfWeights, edm, goodness }: FitResult, rows: Rows): [string, string][] {
  return [
    ['Status', valid ? 'valid' : 'INVALID'],
    ...rows.facts,
    ['Events', String(events)],
    ...(sumOfWeights === events ? [] : [['Sum of weights', String(+sumOfWeights.toPrecision(8))] as [string, string]]),
    chi2 === undefined ? ['Negative log-likelihood', nll.toFixed(4)] : ['χ²', chi2.toFixed(4)],
    ['Distance to the minimum', edm.toExponential(1)],
    ...Object.entries(goodness).map(([name, { chi2, bins }]): [string, string] => [
      `χ² of the plot in ${name}`,
      `${chi2.toFixed(1)} in ${bins} bins`,
    ]),
  ];
}

export const summaryOf = (result: FitResult, rows: Rows): string => estimatesText(result, factsOf(result, rows));

export function reportOf(
  pdf: string,
  result: FitResult,
  rows: Rows,
  projections: readonly Projection[],
): Omit<Report, 'warnings'> {
  const [first, ...others] = estimateSections(result, factsOf(result, rows));
  return { title: 'Likelihood fit', subtitle: pdf, sections: [first, ...projectionSections(projections), ...others] };
}
