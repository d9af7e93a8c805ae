// Limits, significances, pulls and impacts in the summary and on the page.
import type { Block, Plot, Ranking, Section } from '../../report/report.js';
import type { Impacts, Inference, Limit } from '../result-schemas.js';

/** The colours in which the experiments draw their bands. */
const COLOURS = { inner: '#3fb950', outer: '#f5d90a', line: '#1c2127' };
const ROWS_OF_A_RANKING = 20;
const ROWS_OF_A_PULL_PLOT = 40;

type Fact = [string, string];

const shown = (value: number | null): string => (value === null ? 'none' : String(+value.toPrecision(4)));
const percentOf = (confidence: number): string => `${+(100 * confidence).toPrecision(6)}%`;
const methodOf = ({ method, toys }: Pick<Limit, 'method' | 'toys'>): string => (toys ? `${toys} toys` : method);

function limitFacts([name, limit]: [string, Limit]): Fact[] {
  const error = limit.upperError ? ` ± ${limit.upperError.toPrecision(2)}` : '';
  return [
    [
      `Upper limit on ${name}`,
      `${shown(limit.upper)}${error} at ${percentOf(limit.confidence)} (CLs, ${methodOf(limit)})`,
    ],
    ['Expected, from −2σ to +2σ', limit.expected.map(shown).join(', ')],
  ];
}

function discoveryFacts({ significance, discovery }: Inference): Fact[] {
  if (significance === undefined || !discovery) return [];
  const { parameter, pValue, expected, expectedAt, toys } = discovery;
  const found =
    toys && pValue === 0
      ? `over ${significance.toFixed(2)}σ, p < ${shown(1 / toys)}`
      : `${significance.toFixed(2)}σ, p = ${pValue.toPrecision(3)}`;
  return [
    [`Significance of ${parameter}`, `${found} (${methodOf(discovery)})`],
    [`Expected for ${parameter} = ${expectedAt}`, expected === null ? 'none' : `${expected.toFixed(2)}σ`],
  ];
}

export const inferenceFacts = (inference: Inference): Fact[] => [
  ...Object.entries(inference.limits ?? {}).flatMap(limitFacts),
  ...Object.entries(inference.feldmanCousins ?? {}).map(([name, interval]): Fact => [
    `Feldman-Cousins interval of ${name}`,
    `${shown(interval.lower)} to ${shown(interval.upper)} at ${percentOf(interval.confidence)} (${methodOf(interval)})`,
  ]),
  ...discoveryFacts(inference),
];

function clsPlot(name: string, { scan, confidence, upper }: Limit): Plot {
  // Without a signal, CLs is 1.
  const x = [0, ...scan.map(({ value }) => value)];
  const expected = (k: number): number[] => [1, ...scan.map((point) => point.expected[k])];
  return {
    kind: 'plot',
    title: `CLs of ${name}`,
    x: { label: name, min: 0 },
    y: { label: 'CLs', min: 0, max: 1 },
    series: [
      { name: '±2σ', x, y: expected(0), upper: expected(4), colour: COLOURS.outer },
      { name: '±1σ', x, y: expected(1), upper: expected(3), colour: COLOURS.inner },
      { name: 'expected (dashed)', x, y: expected(2), style: 'dashed', colour: COLOURS.line },
      { name: 'observed', x, y: [1, ...scan.map(({ cls }) => cls)], colour: COLOURS.line },
    ],
    guides: [{ y: 1 - confidence }, ...(upper === null ? [] : [{ x: upper, label: shown(upper) }])],
    caption: `Values at which CLs is below ${shown(1 - confidence)} are excluded.`,
  };
}

function rankingPlot({ parameter, asimov, ranking }: Impacts, pulls: Inference['pulls'] = {}): Ranking {
  const source =
    asimov === undefined
      ? ''
      : ` The estimate is on its limit, so they are of Asimov data with ${parameter} = ${shown(asimov)}.`;
  return {
    kind: 'ranking',
    title: `Impacts on ${parameter}`,
    impactOn: parameter,
    rows: ranking.slice(0, ROWS_OF_A_RANKING).map((row) => ({ ...row, ...pulls[row.name] })),
    caption: `Bars are the shifts with a parameter held at its error after the fit (filled) and before it (open). Points are the pulls.${source}`,
  };
}

function pullPlots(pulls: Inference['pulls'] = {}): Ranking[] {
  const rows = Object.entries(pulls).map(([name, pull]) => ({ name, ...pull }));
  const plots = Math.ceil(rows.length / ROWS_OF_A_PULL_PLOT);
  const size = Math.ceil(rows.length / plots);
  return Array.from({ length: plots }, (_, k) => ({
    kind: 'ranking',
    title: plots > 1 ? `Pulls, ${k + 1} of ${plots}` : 'Pulls',
    rows: rows.slice(k * size, (k + 1) * size),
  }));
}

export function inferenceSections(inference: Inference): Section[] {
  const { limits = {}, impacts, pulls } = inference;
  const facts = inferenceFacts(inference);
  const bands = Object.entries(limits).flatMap(([name, limit]) =>
    limit.scan.length > 0 ? [clsPlot(name, limit)] : [],
  );
  const tests: Block[] = facts.length > 0 ? [{ kind: 'facts', rows: facts }, ...bands] : [];
  const nuisances = [...(impacts ? [rankingPlot(impacts, pulls)] : []), ...pullPlots(pulls)];
  return [
    { title: 'Limits and significance', blocks: tests },
    { title: 'Nuisance parameters', blocks: nuisances },
  ].filter(({ blocks }) => blocks.length > 0);
}
