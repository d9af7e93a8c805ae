// A parameter's marginal posterior in a few numbers.
import type { Table } from '../../report/report.js';
import { rounded } from '../minimise/report.js';
import type { Summary } from '../result-schemas.js';

/** The percentiles that `Summary` gives. */
export const PERCENTILES = [0.025, 0.16, 0.5, 0.84, 0.975];

export const summaryFrom = (mean: number, sd: number, [a, b, median, c, d]: readonly number[]): Summary => ({
  mean,
  sd,
  median,
  interval68: [b, c],
  interval95: [a, d],
});

/** `extra` gives further columns. */
export function summaryTable<S extends Summary>(
  summaries: Readonly<Record<string, S>>,
  extra: Record<string, (summary: S, name: string) => string>,
): Table {
  const rows = Object.entries(summaries).map(([name, summary]) => {
    const { mean, sd, median, interval68 } = summary;
    return [
      name,
      ...[mean, sd, interval68[0], median, interval68[1]].map((value) => rounded(value, sd)),
      ...Object.values(extra).map((cell) => cell(summary, name)),
    ];
  });
  return { kind: 'table', columns: ['Parameter', 'Mean', 'SD', '16%', 'Median', '84%', ...Object.keys(extra)], rows };
}
