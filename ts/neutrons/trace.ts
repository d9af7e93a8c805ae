// `isobit trace`: an instrument to its monitors' tables.
import { findLibrary } from '#mcstas-tools';
import { InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import type { Analysis, AnalysisContext, AnalysisOutput, JobSize } from '../job/analysis.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { keepingWarnings } from '../job/warnings.js';
import { pageOf } from '../report/lazy-page.js';
import { type Extensions, secondsPerRay } from './beamline.js';
import { builtInJob, instrumentOf } from './built-in-job.js';
import { type Job, type Session, type Traced, USUAL_RAYS } from './job.js';
import { meritOf, optimise } from './optimise.js';
import { type TraceOptions, TRACE_COMMAND } from './options.js';
import { monitorFiles, type OutputFile, scanFiles } from './output/monitor-files.js';
import { tablesOf } from './output/names.js';
import type { Reading } from './output/reading.js';
import { reportOf, summaryOf } from './output/report.js';
import { type Plan, planOf } from './parameters.js';
import type { MonitorTotal, ScanPoint, TraceResult } from './result-schemas.js';
import { demand, NotBuiltIn } from './settings.js';

/** About how many trials an optimised parameter takes, for `auto`. */
const TRIALS_A_PARAMETER = 30;
/**
 * For `auto`, what a ray of a compiled instrument counts as. It takes some fifty times longer, but a card first needs
 * tens of seconds to compile it, so this sends runs of more than 3e7 rays there.
 */
const COMPILED_RAY_SECONDS = 2e-8;

const totalsOf = (readings: readonly Reading[]): Record<string, MonitorTotal> =>
  Object.fromEntries(readings.map(({ station, total }) => [station.name, total]));

async function optimumOf(
  merit: string | undefined,
  context: AnalysisContext,
  plan: Plan,
  session: Session,
): Promise<NonNullable<TraceResult['optimum']>> {
  let formula = merit;
  const found = await optimise(plan.optimised, async (values) => {
    // The limits may take in values at which a component cannot be built.
    const readings = await session.trial({ ...plan.points[0], ...values }).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      context.warn(`Left out of the search: ${error.message}`);
    });
    if (!readings) return null;
    demand(readings.length > 0, 'an instrument needs a monitor to be optimised');
    return meritOf((formula ??= `${readings.at(-1)!.station.name}_I`), totalsOf(readings));
  });
  return { formula: formula!, ...found };
}

function warnOfDarkness(context: AnalysisContext, last: Traced, points: readonly ScanPoint[]): void {
  if (last.readings.length === 0 && !last.stations.some(({ component }) => component.output))
    context.warn('The instrument has no monitor.');
  const dark = last.readings
    .map(({ station }) => station.name)
    .filter((name) => points.every(({ monitors }) => !monitors[name]?.count));
  if (dark.length > 0) context.warn(`No ray was counted by ${dark.join(', ')}.`);
}

async function run(options: TraceOptions, given: AnalysisContext, job: Job): Promise<AnalysisOutput<TraceResult>> {
  const context = keepingWarnings(given);
  const plan = planOf(options);
  const { scanned } = plan;
  using session = await job.open(context);
  const optimum = plan.optimised.length > 0 ? await optimumOf(options.merit, context, plan, session) : undefined;
  const points: ScanPoint[] = [];
  let files: OutputFile[] = [];
  let last!: Traced;
  for await (last of session.trace(optimum ? [{ ...plan.points[0], ...optimum.best.parameters }] : plan.points)) {
    const { readings, simulation, losses } = last;
    files = [...(await monitorFiles(context.runtime, readings, simulation)), ...last.files];
    if (scanned.length > 0)
      await Promise.all(files.map(([file, content]) => context.write(`${points.length}/${file}`, content)));
    points.push({ parameters: simulation.parameters, monitors: totalsOf(readings), ...(options.losses && { losses }) });
  }
  const { simulation, readings, stations } = last;
  const result: TraceResult = {
    instrument: simulation.instrument,
    rays: simulation.rays,
    ...points.at(-1)!,
    ...(optimum && { optimum }),
  };
  if (scanned.length > 0) {
    const names = Object.keys(result.monitors).join();
    demand(
      points.every(({ monitors }) => Object.keys(monitors).join() === names),
      'the points of a scan must have the same monitors',
    );
    result.scan = { parameters: scanned, points, ...(options.grid && { grid: true }) };
    const written = readings.filter(({ station }) => tablesOf(station).length > 0).map(({ station }) => station.name);
    files = scanFiles(scanned, points, written, simulation);
  }
  warnOfDarkness(context, last, points);
  return {
    result,
    files: Object.fromEntries(files),
    summary: summaryOf(result),
    report: pageOf(reportOf(result, stations, readings, context.warnings, options.log)),
  };
}

function outputNames(options: TraceOptions, { outputs }: Job): string[] {
  if (planOf(options).scanned.length === 0) return [...outputs[0], 'mccode.sim'];
  const ofPoints = outputs.flatMap((names, i) => [...names, 'mccode.sim'].map((name) => `${i}/${name}`));
  return ['mccode.sim', 'mccode.dat', 'scan.csv', ...ofPoints];
}

async function estimate(options: TraceOptions, files: FileSystem, added: Extensions): Promise<JobSize> {
  const { points, optimised } = planOf(options);
  const rays = (options.rays ?? USUAL_RAYS) * (points.length + TRIALS_A_PARAMETER * optimised.length);
  try {
    const seconds = options.compile
      ? undefined
      : secondsPerRay((await instrumentOf(options, files)).evaluate(points[0]).entries, added);
    if (seconds !== undefined) return { cpuSeconds: seconds * rays, deviceBytes: 1 << 29 };
  } catch (error) {
    if (!(error instanceof NotBuiltIn)) throw error;
  }
  return { cpuSeconds: COMPILED_RAY_SECONDS * rays, deviceBytes: 3 * (1 << 30) };
}

async function prepare(options: TraceOptions, files: FileSystem, added: Extensions): Promise<Job> {
  const { points } = planOf(options);
  const { instrument } = options;
  let reason: string | undefined;
  try {
    if (!options.compile) return await builtInJob(options, files, points, added);
  } catch (error) {
    // McStas knows nothing of what a program has added.
    if (!(error instanceof NotBuiltIn) || typeof instrument !== 'string' || added.components || added.laws) throw error;
    reason = error.message;
  }
  demand(typeof instrument === 'string', 'only an .instr file can be compiled');
  const { compiledJob } = await import('#compiled-instruments');
  return compiledJob({ ...options, instrument }, files, points, reason);
}

const analysisWith = (added: Extensions): Analysis<TraceOptions, TraceResult, Job> => ({
  name: 'trace',
  outputs: outputNames,
  options: TRACE_COMMAND,
  localDefaults({ mcstas = findLibrary() }) {
    return mcstas === undefined ? undefined : { mcstas };
  },
  estimate: (options, files) => estimate(options, files, added),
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
