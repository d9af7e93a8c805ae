// `isobit trace`: an instrument to its monitors' tables.
import { readText } from '../io/compression.js';
import { baseName, type FileSystem } from '../io/source.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../runtime/analysis.js';
import { checkOptions } from '../runtime/flags.js';
import type { RunOptions } from '../runtime/run/options.js';
import { type Run, runAnalysis } from '../runtime/run/run-analysis.js';
import { type Beamline, beamlineOf, type Extensions, filesOf } from './beamline.js';
import { type InstrFile, type Parameters, parseInstr } from './instr/read-instr.js';
import { entriesOf } from './instrument.js';
import { mcplFile } from './mcpl.js';
import { TRACE_FLAGS, type TraceOptions } from './options.js';
import { monitorFiles, scanFiles, type ScanPoint, type Simulation } from './output/monitor-files.js';
import { type MonitorTotal, type Reading, readingOf } from './output/reading.js';
import { reportOf, summaryOf } from './output/report.js';
import { pointsOf } from './parameters.js';
import { programOf } from './program.js';
import { mcplFormatOf, runRays } from './run-rays.js';
import { demand } from './settings.js';

export interface TraceResult {
  instrument: string;
  rays: number;
  /** These and the monitors are those of a scan's last point. */
  parameters: Parameters;
  monitors: Record<string, MonitorTotal>;
  scan?: { parameters: string[]; points: ScanPoint[] };
}

interface Job {
  name: string;
  scanned: string[];
  points: { parameters: Parameters; beamline: Beamline }[];
}

const USUAL_RAYS = 1e6;

async function instrumentOf({ instrument }: TraceOptions, files: FileSystem): Promise<InstrFile> {
  if (typeof instrument === 'string') {
    demand(
      !/\.xml$/i.test(instrument),
      `${instrument}: an assembly needs a source and monitors around it: name it in an instrument, as Sample_assembly(filename="${baseName(instrument)}")`,
    );
    return parseInstr(await readText(files, instrument), instrument);
  }
  const entries = entriesOf(instrument);
  return {
    name: instrument.name,
    evaluate(given) {
      demand(
        Object.keys(given).length === 0,
        'param and scan are for .instr files; a program can call trace for each instrument',
      );
      return { entries, parameters: {} };
    },
  };
}

/** Every point of a scan is checked before the first is run. */
async function prepare(options: TraceOptions, files: FileSystem, added: Extensions): Promise<Job> {
  checkOptions<Pick<TraceOptions, 'rays'>>({ rays: TRACE_FLAGS.rays }, options);
  const { scanned, points } = pointsOf(options);
  const instrument = await instrumentOf(options, files);
  const path = typeof options.instrument === 'string' ? options.instrument : '';
  const job: Job = { name: instrument.name, scanned, points: [] };
  for (const given of points) {
    const { entries, parameters } = instrument.evaluate(given);
    job.points.push({ parameters, beamline: await beamlineOf(entries, files, path, added) });
  }
  return job;
}

const raysOf = ({ source: { list } }: Beamline, asked = USUAL_RAYS): number =>
  list ? list.particles * list.repeats : asked;

async function tracePoint(
  context: AnalysisContext,
  beamline: Beamline,
  simulation: Simulation,
  folder: string,
  progress: (done: number) => void,
): Promise<{ readings: Reading[]; files: [string, string | Uint8Array][] }> {
  const { rays, seed } = simulation;
  const program = programOf(beamline, rays);
  const sums = await runRays(
    context.runtime,
    beamline,
    program,
    { seed, first: 0, count: rays, total: rays },
    progress,
  );
  sums.stuck.forEach(
    (count, i) => count > 0 && context.warn(`${count} rays never left ${beamline.stations[i].name}, and were dropped.`),
  );
  const readings = program.monitors.map(({ station }, i) => readingOf(station, sums.tallies[i]));
  const files: [string, string | Uint8Array][] = monitorFiles(readings, simulation);
  for (const [i, { station }] of program.outputs.entries()) {
    const { gzipSync } = await import('fflate');
    const output = station.component.output!;
    const bytes = mcplFile(
      sums.particles[i],
      mcplFormatOf(output, rays),
      `isobit ${simulation.instrument}`,
      `Output by COMPONENT: ${station.name}`,
    );
    files.push([output.filename, gzipSync(bytes, { level: 1, mtime: 0 })]);
  }
  return { readings, files: files.map(([name, content]) => [folder + name, content]) };
}

async function run(
  options: TraceOptions,
  given: AnalysisContext,
  { name, scanned, points }: Job,
): Promise<AnalysisOutput<TraceResult>> {
  const warnings = new Set<string>();
  const context = { ...given, warn: (message: string) => (warnings.add(message), given.warn(message)) };
  const page = import('../report/page.js');
  const all = points.reduce((sum, { beamline }) => sum + raysOf(beamline, options.rays), 0);
  const results: ScanPoint[] = [];
  let [readings, simulation, files, before]: [
    Reading[],
    Simulation | undefined,
    [string, string | Uint8Array][],
    number,
  ] = [[], undefined, [], 0];
  for (const [i, { parameters, beamline }] of points.entries()) {
    const rays = raysOf(beamline, options.rays);
    beamline.warnings.forEach(context.warn);
    if (rays !== (options.rays ?? rays))
      context.warn(`The MCPL source gives ${rays} rays, whatever --rays says; repeat_count gives more.`);
    simulation = { instrument: name, rays, seed: context.seed, parameters };
    const progress = (done: number): void => context.progress('tracing', before + done, all);
    progress(0);
    ({ readings, files } = await tracePoint(
      context,
      beamline,
      simulation,
      scanned.length > 0 ? `${i}/` : '',
      progress,
    ));
    before += rays;
    if (scanned.length > 0) await Promise.all(files.map(([file, content]) => context.write(file, content)));
    results.push({
      parameters,
      monitors: Object.fromEntries(readings.map(({ station, total }) => [station.name, total])),
    });
  }
  const { stations } = points.at(-1)!.beamline;
  const result: TraceResult = { instrument: name, rays: simulation!.rays, ...results.at(-1)! };
  if (scanned.length > 0) {
    result.scan = { parameters: scanned, points: results };
    const written = readings.filter(({ station }) => filesOf(station).length > 0).map(({ station }) => station.name);
    files = scanFiles(scanned, results, written, simulation!);
  }
  if (!stations.some(({ component }) => component.monitor ?? component.output))
    context.warn('The instrument has no monitor.');
  const dark = Object.keys(result.monitors).filter((monitor) =>
    results.every(({ monitors }) => monitors[monitor].count === 0),
  );
  if (dark.length > 0) context.warn(`No ray was counted by ${dark.join(', ')}.`);
  const { renderReport } = await page;
  return {
    result,
    files: Object.fromEntries(files),
    summary: summaryOf(result),
    report: renderReport(reportOf(result, stations, readings, [...warnings])),
  };
}

const analysisWith = (added: Extensions): Analysis<TraceOptions, TraceResult, Job> => ({
  name: 'trace',
  optionNames: ['instrument', 'rays', 'param', 'assignments', 'scan'],
  estimate: async (options) => ({
    cpuSeconds: 3e-7 * (options.rays ?? USUAL_RAYS) * pointsOf(options).points.length,
    deviceBytes: 1 << 29,
  }),
  prepare: (options, files) => prepare(options, files, added),
  run,
});

export const traceAnalysis = analysisWith({});

/** Traces neutrons through an instrument. `components` and `laws` add kinds that a program has defined. */
export const trace = ({
  components,
  laws,
  ...options
}: TraceOptions & Extensions & RunOptions): Promise<Run<TraceResult>> =>
  runAnalysis(analysisWith({ components, laws }), options);
