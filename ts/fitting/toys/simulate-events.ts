// `isobit simulate events`: one sample from a density, with the truth behind it.
import { csvOfColumns, csvText } from '../../io/csv.js';
import { npyOfColumns } from '../../io/table/npy.js';
import type { AnalysisContext } from '../../runtime/analysis.js';
import { range } from '../../runtime/linalg.js';
import { type Run, runAnalysis } from '../../runtime/run/run-analysis.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { pointsOf, secondsPerPoint } from '../effort.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import { type GenerationOptions, toyModelOf } from './model.js';

export interface SimulateEventsOptions extends GenerationOptions {
  format?: 'csv' | 'npy';
}

export interface SimulatedEvents {
  events: number;
  file: string;
  pdf: string;
  ranges: Record<string, (number | null)[]>;
  /** The truth, as `--start` reads it. */
  parameters: Record<string, { value: number }>;
}

/** Without a model: a peak on a falling background. */
const EXAMPLE = {
  pdf: 'add(f, gaussian(x, mean, sigma), exponential(x, c))',
  range: ['x=0:10'],
  param: ['f=0.3:0:1', 'mean=5:0:10', 'sigma=0.5:0.01:5', 'c=-0.3'],
};

async function run(given: SimulateEventsOptions, context: AnalysisContext): Promise<Output<SimulatedEvents>> {
  const options =
    given.pdf === undefined && !given.param && !given.range ? { ...EXAMPLE, events: 100_000, ...given } : given;
  const { density, sample } = await toyModelOf(options, 1, context);
  const { count, columns, weights, sumOfWeights } = await sample(0);
  const table = density.columns
    .map(({ name }, j) => [name, columns[j]] as const)
    .concat(weights ? [['count', weights]] : []);
  const labels = density.columns.map((column) => column.labels?.list);
  const hasText = labels.some(Boolean);
  const file = `events.${hasText ? 'csv' : (options.format ?? (count > 1e6 ? 'npy' : 'csv'))}`;
  const header = table.map(([name]) => name);
  if (hasText)
    await context.write(
      file,
      csvText(
        header,
        range(count).map((i) => table.map(([, values], j) => labels[j]?.[values[i]] ?? values[i])),
      ),
    );
  else
    await context.write(file, file.endsWith('csv') ? await csvOfColumns(context.runtime, table) : npyOfColumns(table));
  const result: SimulatedEvents = {
    events: sumOfWeights,
    file,
    pdf: options.pdf as string,
    ranges: Object.fromEntries(
      [...density.shape.box].map(([{ name }, limits]) => [
        name,
        limits.map((limit) => (Number.isFinite(limit) ? limit : null)),
      ]),
    ),
    parameters: Object.fromEntries(density.names.parameters.map(({ name, start }) => [name, { value: start }])),
  };
  return { result, summary: `${result.events} events of ${result.pdf} in ${file}` };
}

export const simulateEventsAnalysis = fittingAnalysis<SimulateEventsOptions, SimulatedEvents>({
  name: 'simulate events',
  command: 'events',
  // Beside the density, a try draws random numbers and looks up its cell.
  cpuSeconds: (options) => pointsOf(options, options.events ?? 1e5) * (secondsPerPoint(options) + 5e-8),
  run,
});

/** Generates events from a density, at its parameters' starting values. */
export const simulateEvents = (options: WithData<SimulateEventsOptions> = {}): Promise<Run<SimulatedEvents>> =>
  runAnalysis(simulateEventsAnalysis, withArraysAsFiles(options));
