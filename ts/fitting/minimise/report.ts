// Estimates in the summary and on the page, for every kind of fit.
import type { Block, Section, Table } from '../../report/report.js';
import { alignedText } from '../../report/text-table.js';
import type { Derived, Estimate, Estimates } from '../result-schemas.js';

const exponentOf = (x: number): number => Number(x.toExponential().split('e')[1]);

/** What rounds to 0 has no sign. */
const withDecimals = (value: number, decimals: number): string => value.toFixed(decimals).replace(/^-(?=[0.]+$)/, '');

/** `value` to the third digit of `error`. */
export function rounded(value: number | null | undefined, error: number | null | undefined = value): string {
  if (value === null || value === undefined || !Number.isFinite(value)) return '–';
  if (!error || !Number.isFinite(error)) return String(+value.toPrecision(8));
  const last = exponentOf(error) - 2;
  if (last >= -9 && last <= 3) return withDecimals(value, Math.max(0, -last));
  return value.toExponential(Math.min(16, Math.max(0, exponentOf(value) - last)));
}

function cellsOf([name, { value, error, minos, fixed, atLimit }]: [string, Estimate], withMinos: boolean): string[] {
  const sides = minos ? [rounded(minos[0], error), minos[1] === null ? '–' : `+${rounded(minos[1], error)}`] : ['', ''];
  return [
    name,
    rounded(value, error),
    fixed ? '' : rounded(error),
    ...(withMinos ? sides : []),
    fixed ? 'fixed' : atLimit ? 'at a limit' : '',
  ];
}

function tableOf({ parameters }: Estimates): { columns: string[]; rows: string[][] } {
  const withMinos = Object.values(parameters).some(({ minos }) => minos);
  return {
    columns: ['Parameter', 'Value', 'Error', ...(withMinos ? ['MINOS down', 'MINOS up'] : []), ''],
    rows: Object.entries(parameters).map((entry) => cellsOf(entry, withMinos)),
  };
}

type Facts = readonly (readonly [string, string])[];

/** A table and the facts below it, for standard output. */
export function summaryText({ columns, rows }: Pick<Table, 'columns' | 'rows'>, facts: Facts): string {
  const lines = alignedText([columns, ...rows.map((row) => row.map(String))], { namesFirst: true });
  return [...lines.map((line) => line.trimEnd()), ...facts.map((fact) => fact.join(': '))].join('\n');
}

export const derivedFacts = (derived: Derived = {}, prefix = ''): [string, string][] =>
  Object.entries(derived).map(([name, { value, error }]) => [
    prefix + name,
    `${rounded(value, error)} ± ${rounded(error)}`,
  ]);

/** A matrix of more parameters than this is too large to read, so its strongest pairs are listed. */
const MOST_IN_A_MATRIX = 20;
const STRONGEST_PAIRS = 20;

function correlationTable(free: readonly string[], correlation: readonly number[][]): Table {
  if (free.length <= MOST_IN_A_MATRIX) {
    const rows = correlation.map((row, i) => [free[i], ...row.map((value) => withDecimals(value, 2))]);
    return { kind: 'table', title: 'Correlations', columns: ['Parameter', ...free], rows };
  }
  const rows = correlation
    .flatMap((row, i) => row.slice(0, i).map((value, j) => ({ i, j, value })))
    .sort((a, b) => Math.abs(b.value) - Math.abs(a.value))
    .slice(0, STRONGEST_PAIRS)
    .map(({ i, j, value }) => [free[j], free[i], value.toFixed(2)]);
  return { kind: 'table', title: 'The strongest correlations', columns: ['Parameter', 'With', 'Correlation'], rows };
}

export const estimatesText = (estimates: Estimates, facts: Facts): string => summaryText(tableOf(estimates), facts);

export function estimateSections(estimates: Estimates, facts: Facts): Section[] {
  const { free, correlation, profiles = {}, contours = [], parameters } = estimates;
  const blocks: Block[] = [
    { kind: 'table', title: 'Parameters', ...tableOf(estimates) },
    { kind: 'facts', title: 'The fit', rows: facts },
  ];
  if (correlation && free.length > 1) blocks.push(correlationTable(free, correlation));
  const plots = Object.entries(profiles).map(([name, { values, rises }]): Block => ({
    kind: 'plot',
    title: `Profile of ${name}`,
    x: { label: name },
    y: { label: 'Rise of −2 ln L', min: 0 },
    series: [{ x: values, y: rises.map((rise) => 2 * rise) }],
    guides: [
      { y: 1, label: '1σ' },
      { y: 4, label: '2σ' },
    ],
  }));
  for (const pair of new Set(contours.map(({ parameters }) => parameters.join('\0')))) {
    const [first, second] = pair.split('\0');
    const curves = contours
      .filter(({ parameters }) => parameters.join('\0') === pair)
      .map(({ x, y, probability }) => ({ name: `${Math.round(100 * probability)}%`, x, y }));
    const best = {
      name: 'best fit',
      x: [parameters[first].value],
      y: [parameters[second].value],
      style: 'points',
    } as const;
    plots.push({
      kind: 'plot',
      title: `Contours of ${first} and ${second}`,
      x: { label: first },
      y: { label: second },
      series: [...curves, best],
    });
  }
  return [{ title: 'Result', blocks }, ...(plots.length > 0 ? [{ title: 'Profile likelihood', blocks: plots }] : [])];
}
