// The page and the summary of a likelihood fit.
import { range } from '../../numeric/linalg.js';
import type { Block, Report, Section } from '../../report/report.js';
import { inferenceFacts, inferenceSections } from '../limits/report.js';
import { derivedFacts, estimateSections, estimatesText } from '../minimise/report.js';
import type { FitResult } from '../result-schemas.js';
import { binCentre, binWidth, meanBinWidth } from '../stages/axis.js';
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

type Fact = [string, string];

/** Of a workspace, the summary lists so many parameters. The report and result.json have all. */
const MOST_IN_A_SUMMARY = 12;

function goodnessFacts({ goodness, goodnessOfFit }: FitResult, isWorkspace: boolean): Fact[] {
  const ofPlots = Object.entries(isWorkspace ? {} : goodness).map(([name, { chi2, bins }]): Fact => [
    `χ² of the plot in ${name}`,
    `${chi2.toFixed(1)} in ${bins} bins`,
  ]);
  if (!goodnessOfFit) return ofPlots;
  const { statistic, value, degreesOfFreedom, pValue, toys } = goodnessOfFit;
  const source = toys ? ` from ${toys} toys` : '';
  const test = `${statistic === 'pearson' ? 'χ²' : 'deviance'} ${value.toFixed(1)} for ${degreesOfFreedom} degrees of freedom`;
  return [...ofPlots, ['Goodness of fit', `${test}, p = ${pValue.toPrecision(2)}${source}`]];
}

/** `ofData` says what was read. */
function factsOf(result: FitResult, ofData: readonly Fact[], isWorkspace: boolean): Fact[] {
  const { valid, nll, chi2, events, sumOfWeights, edm } = result;
  return [
    ['Status', valid ? 'valid' : 'INVALID'],
    ...ofData,
    ['Events', String(+events.toPrecision(12))],
    ...(sumOfWeights === events ? [] : [['Sum of weights', String(+sumOfWeights.toPrecision(8))] as Fact]),
    chi2 === undefined ? ['Negative log-likelihood', nll.toFixed(4)] : ['χ²', chi2.toFixed(4)],
    ['Distance to the minimum', edm.toExponential(1)],
    ...goodnessFacts(result, isWorkspace),
    ...derivedFacts(result.derived),
    ...derivedFacts(result.fitFractions, 'Fit fraction of '),
  ];
}

export function summaryOf(result: FitResult, ofData: readonly Fact[], isWorkspace = false): string {
  const all = Object.entries(result.parameters);
  const listed = isWorkspace ? all.slice(0, MOST_IN_A_SUMMARY) : all;
  const more: Fact[] =
    listed.length < all.length ? [['Other parameters', `${all.length - listed.length}, in the report`]] : [];
  const facts = [...more, ...factsOf(result, ofData, isWorkspace), ...inferenceFacts(result)];
  return estimatesText({ ...result, parameters: Object.fromEntries(listed) }, facts);
}

export function reportOf(
  subtitle: string,
  result: FitResult,
  ofData: readonly Fact[],
  plots: readonly Section[],
  isWorkspace = false,
): Omit<Report, 'warnings'> {
  const [estimates, ...profiles] = estimateSections(result, factsOf(result, ofData, isWorkspace));
  const tests = inferenceSections(result);
  // A workspace's table of parameters is long, and seldom the answer.
  const sections = isWorkspace ? [...tests, ...plots, estimates] : [estimates, ...tests, ...plots];
  return { title: 'Likelihood fit', subtitle, sections: [...sections, ...profiles] };
}
