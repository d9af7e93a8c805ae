// `isobit trace`: an instrument to its monitors' tables.
import { InputError } from '../base/errors.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../job/analysis.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { divide, perGroup } from '../job/units.js';
import { keepingWarnings } from '../job/warnings.js';
import { pageOf } from '../report/lazy-page.js';
import { type Beamline, type Extensions, secondsPerRay } from './beamline.js';
import type { Simulation } from './component.js';
import { instrumentOf, type Job, jobOf, launchedOf, type Point, raysOf, USUAL_RAYS } from './job.js';
import { isProbe, lossesOf } from './losses.js';
import { meritOf, optimise } from './optimise.js';
import { type TraceOptions, TRACE_COMMAND } from './options.js';
import { monitorFiles, type OutputFile, scanFiles } from './output/monitor-files.js';
import { filesOf, tablesOf } from './output/names.js';
import { type Reading, readingOf } from './output/reading.js';
import { reportOf, summaryOf } from './output/report.js';
import { planOf } from './parameters.js';
import { type BeamlineProgram, programOf } from './program.js';
import type { MonitorTotal, ScanPoint, TraceResult } from './result-schemas.js';
import { addRange, runRays, type Sums, sumsOf } from './run-rays.js';
import { demand } from './settings.js';

/** About how many trials an optimised parameter takes, for `auto`. */
const TRIALS_A_PARAMETER = 30;

const readingsOf = ({ monitors }: BeamlineProgram, { tallies }: Sums, launched: number): Reading[] =>
  monitors.map(({ station }, i) => readingOf(station, tallies[i], launched));

const totalsOf = (readings: readonly Reading[]): Record<string, MonitorTotal> =>
  Object.fromEntries(
    readings.filter(({ station }) => !isProbe(station)).map(({ station, total }) => [station.name, total]),
  );

async function optimumOf(
  { merit, rays }: TraceOptions,
  context: AnalysisContext,
  job: Job,
): Promise<TraceResult['optimum']> {
  const last = job.points[0].beamline.stations
    .filter((station) => station.component.monitor && !isProbe(station))
    .at(-1);
  demand(last, 'an instrument needs a monitor to be optimised');
  const formula = merit ?? `${last.name}_I`;
  const found = await optimise(job.optimised, async (values) => {
    // The limits may take in values at which a component cannot be built.
    const point = await job.pointWith(values).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      context.warn(`Left out of the search: ${error.message}`);
    });
    if (!point) return null;
    const [count, total] = [launchedOf(point.beamline, rays), raysOf(point.beamline, rays)];
    const program = programOf(point.beamline, total);
    const sums = await runRays(context.runtime, point.beamline, program, {
      seed: context.seed,
      first: 0,
      count,
      total,
    });
    return meritOf(formula, totalsOf(readingsOf(program, sums, count)));
  });
  return { formula, ...found };
}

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
  const readings = readingsOf(program, sums, launchedOf(beamline, simulation.rays));
  const files: OutputFile[] = await monitorFiles(context.runtime, readings, simulation);
  for (const [i, { station }] of program.outputs.entries()) {
    const { output } = station.component;
    if (output) files.push([output.filename, await output.file(sums.particles[i], simulation, station.name)]);
  }
  return { readings, files: files.map(([name, content]) => [folder + name, content]) };
}

async function run(options: TraceOptions, given: AnalysisContext, job: Job): Promise<AnalysisOutput<TraceResult>> {
  const context = keepingWarnings(given);
  const [{ seed }, { name, scanned }] = [context, job];
  const optimum = job.optimised.length > 0 ? await optimumOf(options, context, job) : undefined;
  const points = optimum ? [await job.pointWith(optimum.best.parameters)] : job.points;
  const counts = points.map(({ beamline }) => raysOf(beamline, options.rays));
  const launched = points.map(({ beamline }) => launchedOf(beamline, options.rays));
  for (const [i, { beamline }] of points.entries()) {
    beamline.warnings.forEach(context.warn);
    for (const station of beamline.stations.filter(({ component }) => component.host))
      context.note(`${station.name} runs on the host.`);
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
    simulation = { instrument: name, rays: counts[i], seed, parameters, hasGravity: options.gravity };
    const folder = scanned.length > 0 ? `${i}/` : '';
    ({ readings, files } = await outputsOf(context, beamline, program, sums!, simulation, folder));
    if (scanned.length > 0) await Promise.all(files.map(([file, content]) => context.write(file, content)));
    const losses = lossesOf(readings.filter(({ station }) => isProbe(station)));
    results.push({ parameters, monitors: totalsOf(readings), ...(options.losses && { losses }) });
  }
  const stations = points.at(-1)!.beamline.stations.filter((station) => !isProbe(station));
  const result: TraceResult = {
    instrument: name,
    rays: simulation!.rays,
    ...results.at(-1)!,
    ...(optimum && { optimum }),
  };
  if (scanned.length > 0) {
    result.scan = { parameters: scanned, points: results, ...(options.grid && { grid: true }) };
    const written = readings.filter(({ station }) => tablesOf(station).length > 0).map(({ station }) => station.name);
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
    report: pageOf(reportOf(result, stations, readings, context.warnings, options.log)),
  };
}

function outputNames({ scanned, points }: Job): string[] {
  const ofPoint = ({ beamline }: Point): string[] => [...beamline.stations.flatMap(filesOf), 'mccode.sim'];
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
    const { points, optimised } = planOf(options);
    const runs = points.length + TRIALS_A_PARAMETER * optimised.length;
    const { entries } = (await instrumentOf(options, files)).evaluate(points[0]);
    return { cpuSeconds: secondsPerRay(entries) * (options.rays ?? USUAL_RAYS) * runs, deviceBytes: 1 << 29 };
  },
  prepare: (options, files) => jobOf(options, files, added),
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
