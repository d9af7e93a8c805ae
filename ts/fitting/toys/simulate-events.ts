// `isobit simulate events`: one sample from a density, with the truth behind it.
import { csvRows, csvRowsOfColumns } from '../../io/csv.js';
import { npyHeaderBytes } from '../../io/table/npy-header.js';
import { npyRows } from '../../io/table/npy.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { range } from '../../numeric/linalg.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { SIMULATE_EVENTS_COMMAND } from '../commands.js';
import { pointsOf, secondsPerPoint } from '../job-size.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import type { SimulatedEvents } from '../result-schemas.js';
import { type GenerationOptions, toyModelOf } from './model.js';

export interface SimulateEventsOptions extends GenerationOptions {
  format?: 'csv' | 'npy';
}

const EVENTS_IN_A_PIECE = 1 << 20;

/** Without a model: a peak on a falling background. */
const EXAMPLE = {
  pdf: 'add(f, gaussian(x, mean, sigma), exponential(x, c))',
  range: ['x=0:10'],
  param: ['f=0.3:0:1', 'mean=5:0:10', 'sigma=0.5:0.01:5', 'c=-0.3'],
};

async function run(given: SimulateEventsOptions, context: AnalysisContext): Promise<Output<SimulatedEvents>> {
  const options =
    given.pdf === undefined && !given.param && !given.range ? { ...EXAMPLE, events: 100_000, ...given } : given;
  const { density, sample, stream } = await toyModelOf(options, 1, context);
  const bins = stream ? undefined : await sample(0);
  const count = bins?.count ?? stream!.countOf(0);
  const header = [...density.columns.map(({ name }) => name), ...(bins ? ['count'] : [])];
  const labels = density.columns.map((column) => column.labels?.list);
  const hasText = labels.some(Boolean);
  const format = hasText ? 'csv' : (options.format ?? (count > 1e6 ? 'npy' : 'csv'));
  const file = `events.${format}`;
  const rowsOf = async (columns: readonly Float64Array[]): Promise<Uint8Array | string> => {
    if (format === 'npy') return npyRows(columns);
    if (!hasText)
      return csvRowsOfColumns(
        context.runtime,
        columns.map((values, j) => [header[j], values]),
      );
    return csvRows(
      range(columns[0].length).map((i) => columns.map((values, j) => labels[j]?.[values[i]] ?? values[i])),
    );
  };
  await context.append(file, format === 'npy' ? npyHeaderBytes([count], header) : csvRows([header]));
  if (bins) await context.append(file, await rowsOf([...bins.columns, bins.weights!]));
  for (let first = 0; stream && first < count; first += EVENTS_IN_A_PIECE) {
    context.progress('generating', first, count);
    await context.append(
      file,
      await rowsOf(await stream.generate(0, Math.min(EVENTS_IN_A_PIECE, count - first), first)),
    );
  }
  const result: SimulatedEvents = {
    events: bins?.sumOfWeights ?? count,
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
  options: SIMULATE_EVENTS_COMMAND,
  outputs: () => ['events.csv', 'events.npy'],
  // Beside the density, a try draws random numbers and looks up its cell.
  cpuSeconds: (options) => pointsOf(options, options.events ?? 1e5) * (secondsPerPoint(options) + 5e-8),
  run,
});

/** Generates events from a density, at its parameters' starting values. */
export const simulateEvents = (options: WithData<SimulateEventsOptions> = {}): Promise<Run<SimulatedEvents>> =>
  runAnalysis(simulateEventsAnalysis, withArraysAsFiles(options));
