// `isobit trace`: an instrument to its monitors' tables.
import { baseName, type FileSystem } from '../base/source.js';
import { readText } from '../io/compression.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../job/analysis.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { divide, perGroup } from '../job/units.js';
import { keepingWarnings } from '../job/warnings.js';
import { pageOf } from '../report/lazy-page.js';
import { type Beamline, beamlineOf, type Extensions, filesOf, secondsPerRay } from './beamline.js';
import { type InstrFile, type Parameters, parseInstr } from './instr/read-instr.js';
import { entriesOf } from './instrument.js';
import { mcplFile } from './mcpl.js';
import { type TraceOptions, TRACE_COMMAND } from './options.js';
import { monitorFiles, type OutputFile, scanFiles, type Simulation } from './output/monitor-files.js';
import { type Reading, readingOf } from './output/reading.js';
import { reportOf, summaryOf } from './output/report.js';
import { pointsOf } from './parameters.js';
import { type BeamlineProgram, programOf } from './program.js';
import type { ScanPoint } from './result-schemas.js';
import type { TraceResult } from './result-schemas.js';
import { addRange, mcplFormatOf, runRays, type Sums, sumsOf } from './run-rays.js';
import { demand } from './settings.js';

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

/** The independent rays of a run. The repeats of a listed particle are its copies. */
const launchedOf = ({ source }: Beamline, asked = USUAL_RAYS): number => source.list?.particles ?? asked;
const raysOf = (beamline: Beamline, asked?: number): number =>
  launchedOf(beamline, asked) * (beamline.source.list?.repeats ?? 1);

async function outputsOf(
  context: AnalysisContext,
  beamline: Beamline,
  program: BeamlineProgram,
  sums: Sums,
  simulation: Simulation,
  folder: string,
): Promise<{ readings: Reading[]; files: OutputFile[] }> {
  sums.stuck.forEach(
    (count, i) => count > 0 && context.warn(`${count} rays never left ${beamline.stations[i].name}, and were dropped.`),
  );
  const launched = launchedOf(beamline, simulation.rays);
  const readings = program.monitors.map(({ station }, i) => readingOf(station, sums.tallies[i], launched));
  const files: OutputFile[] = await monitorFiles(context.runtime, readings, simulation);
  for (const [i, { station }] of program.outputs.entries()) {
    const { gzipSync } = await import('fflate');
    const output = station.component.output!;
    const bytes = mcplFile(
      sums.particles[i],
      mcplFormatOf(output, simulation.rays),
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
  const context = keepingWarnings(given);
  const { seed } = context;
  const counts = points.map(({ beamline }) => raysOf(beamline, options.rays));
  const launched = points.map(({ beamline }) => launchedOf(beamline, options.rays));
  for (const [i, { beamline }] of points.entries()) {
    beamline.warnings.forEach(context.warn);
    if (counts[i] !== (options.rays ?? counts[i]))
      context.warn(`The MCPL source gives ${counts[i]} rays, whatever --rays says; repeat_count gives more.`);
  }
  const programAt = perGroup(context, (point) => programOf(points[point].beamline, counts[point]));
  // A unit is a ray. An empty list of them still needs a piece, for its empty monitors.
  const pieces = divide(context, {
    stage: 'tracing',
    counts: launched.map((rays) => Math.max(1, rays)),
    turns: 2,
    async compute({ runtime, group, first, end, advance }) {
      advance(0);
      const range = { seed, first, count: Math.min(end, launched[group]) - first, total: counts[group] };
      const { tallies, ...sums } = await runRays(runtime, points[group].beamline, programAt(group), range, advance);
      return { ...sums, halves: tallies.map(({ halves }) => halves) };
    },
  });
  const results: ScanPoint[] = [];
  let [readings, files]: [Reading[], OutputFile[]] = [[], []];
  let simulation: Simulation | undefined;
  let sums: Sums | undefined;
  for await (const { group: i, first, end, value } of pieces) {
    const [{ parameters, beamline }, program] = [points[i], programAt(i)];
    if (first === 0) sums = sumsOf(value, program);
    else addRange(sums!, value, program);
    if (end < launched[i]) continue;
    simulation = { instrument: name, rays: counts[i], seed, parameters };
    const folder = scanned.length > 0 ? `${i}/` : '';
    ({ readings, files } = await outputsOf(context, beamline, program, sums!, simulation, folder));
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
  return {
    result,
    files: Object.fromEntries(files),
    summary: summaryOf(result),
    report: pageOf(reportOf(result, stations, readings, context.warnings)),
  };
}

function outputNames({ scanned, points }: Job): string[] {
  const ofPoint = ({ beamline }: Job['points'][number]): string[] => [
    ...beamline.stations.flatMap(filesOf),
    'mccode.sim',
  ];
  if (scanned.length === 0) return ofPoint(points[0]);
  return [
    'mccode.sim',
    'mccode.dat',
    'scan.csv',
    ...points.flatMap((point, i) => ofPoint(point).map((name) => `${i}/${name}`)),
  ];
}

const analysisWith = (added: Extensions): Analysis<TraceOptions, TraceResult, Job> => ({
  name: 'trace',
  outputs: (_, job) => outputNames(job),
  options: TRACE_COMMAND,
  async estimate(options, files) {
    const { points } = pointsOf(options);
    const { entries } = (await instrumentOf(options, files)).evaluate(points[0]);
    return { cpuSeconds: secondsPerRay(entries) * (options.rays ?? USUAL_RAYS) * points.length, deviceBytes: 1 << 29 };
  },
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
