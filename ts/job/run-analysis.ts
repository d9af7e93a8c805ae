// Runs an analysis: plans its backend, falls back after a fault, records the run and writes its files.
import { host } from '#host';
import type { InputHasher } from '../base/digest.js';
import { BackendError } from '../base/errors.js';
import { THIS_ISOBIT } from '../base/version.js';
import type { Verdict } from '../report/report.js';
import {
  type Analysis,
  type AnalysisContext,
  type AnalysisOutput,
  type JobSize,
  withLocalDefaults,
} from './analysis.js';
import { messagesWithoutHome, withoutHome } from './home-folder.js';
import type { OutputFolder, Writer } from './host.js';
import { logInputs } from './inputs.js';
import { type RunOptions, splitOptions, threadsToStart } from './options.js';
import { Outputs } from './outputs.js';
import { closeAll, fallBack, type Plan, plan, type PlanRequest } from './plan.js';
import { RECORD_FORMAT, RECORD_NAME, type RunRecord, type StageRecord } from './record.js';
import { recordStages, type StageListener } from './stages.js';
import { waitForInputs } from './waiting.js';

export interface Run<Result> {
  /** result.json */
  result: Result;
  /** run.json */
  record: RunRecord;
  summary: string;
  /** Set when the analysis ran to its end, but its answer cannot be trusted. */
  failure?: string;
  /** The output files by name, except bulky ones, such as simulated frames, that have gone to `out`. */
  files: Record<string, Uint8Array>;
}

/** For `verify`, shards, `gather` and the page. */
export interface Inspection {
  onFrames?: AnalysisContext['onFrames'];
  onStage?: StageListener;
  /** Keeps only the digests of bulky files. */
  digestsOnly?: boolean;
  /** The run closes it. */
  hasher?: InputHasher;
  /** Set for a shard, whose part takes the place of result.json and run.json. `seal` gives the part's text. */
  part?: Omit<Writer, 'command'> & { seal(record: RunRecord): Promise<string> };
  parts?: RunRecord['parts'];
}

/** What stays the same from one attempt to the next. */
type SharedContext = Omit<AnalysisContext, 'runtime' | 'runtimes' | 'write' | 'append'>;

interface Attempt<Result> {
  output: AnalysisOutput<Result>;
  outputs: Outputs;
  stages: StageRecord[];
}

export const jsonText = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
const devicesOf = (runtimes: Plan['runtimes']): string => runtimes.map(({ info }) => info.device).join(' + ');
const microseconds = (seconds: number): number => Math.round(seconds * 1e6) / 1e6;

const summaryOf = ({ summary, verdict }: AnalysisOutput<unknown>): string =>
  verdict === undefined ? summary : `${summary.trimEnd()}\nVerdict: ${verdict}`;

/** A failure heads the report even where the analysis gives no verdict of its own. */
function verdictOf({ verdict, failure }: AnalysisOutput<unknown>): Verdict | undefined {
  if (verdict !== undefined) return { text: `Verdict: ${verdict}`, failed: failure !== undefined };
  return failure === undefined ? undefined : { text: `No trustworthy answer: ${failure}`, failed: true };
}

function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

/** One try on one backend, which it closes. */
async function attempt<Result>(
  run: (context: AnalysisContext) => Promise<AnalysisOutput<Result>>,
  { runtime, runtimes, reason }: Plan,
  shared: SharedContext,
  folder: OutputFolder | undefined,
  { onStage, digestsOnly }: Inspection,
): Promise<Attempt<Result>> {
  const outputs = new Outputs(host, folder);
  const stages: StageRecord[] = [];
  for (const each of runtimes)
    each.hooks = { signal: shared.signal, onCheckpoint: recordStages(each, stages, onStage) };
  const keep = !folder && !digestsOnly;
  const write: AnalysisContext['write'] = (name, content) => outputs.add(name, content, keep);
  const append: AnalysisContext['append'] = (name, content) => outputs.append(name, content, keep);
  try {
    shared.note(
      `backend: ${runtime.backend}${runtime.backend === 'cuda' || runtimes.length > 1 ? `, ${devicesOf(runtimes)}` : ''} (${reason})`,
    );
    const output = await untilAborted(run({ ...shared, runtime, runtimes, write, append }), shared.signal);
    // A sidecar with requests outstanding, if only to free arrays, is killed and waited for. An idle one leaves by itself.
    await Promise.allSettled(runtimes.map((each) => each.arraysHeld()));
    return { output, outputs, stages };
  } catch (error) {
    await outputs.close();
    throw error;
  } finally {
    await closeAll(runtimes);
  }
}

/** The size of a job whose inputs are not there yet. A card's start costs it nothing, as it is waiting anyway. */
const AWAITED_JOB: JobSize = { cpuSeconds: 60, deviceBytes: 1 << 30 };

/** Every text among the options. Some name inputs that are opened only late in the run. */
function textsOf(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (typeof value !== 'object' || value === null) return [];
  return Object.values(value).flatMap(textsOf);
}

/** The calls of each engine and their seconds, over all the runtimes. */
function engineTimes({ runtime: { backend }, runtimes }: Plan): RunRecord['engines'] {
  const totals = new Map<string, { calls: number; seconds: number }>();
  for (const [name, { calls, seconds }] of runtimes.flatMap(({ times }) => [...times])) {
    const before = totals.get(name) ?? { calls: 0, seconds: 0 };
    totals.set(name, { calls: before.calls + calls, seconds: before.seconds + seconds });
  }
  return [...totals].map(([name, { calls, seconds }]) => ({ name, backend, calls, seconds: microseconds(seconds) }));
}

function fitToShare(record: RunRecord): RunRecord {
  const homes = host.homes();
  const { options, out, inputs, folders, probed, backend, warnings, failure } = record;
  return {
    ...record,
    ...withoutHome({ options, out, inputs, folders, probed }, homes),
    ...messagesWithoutHome({ backend, warnings, failure }, homes),
  };
}

/**
 * An exported function is one line over this:
 *
 *     export const spots = (options: SpotsOptions & RunOptions): Promise<Run<SpotsResult>> =>
 *       runAnalysis(spotsAnalysis, options);
 */
export async function runAnalysis<Options, Result>(
  analysis: Analysis<Options, Result>,
  allOptions: NoInfer<Options> & RunOptions,
  inspection: Inspection = {},
): Promise<Run<Result>> {
  const [given, common] = splitOptions(withLocalDefaults(analysis, allOptions), analysis.options);
  const watching = analysis.watching?.(given);
  const options = (watching?.options ?? given) as Options;
  const { backend: choice = 'auto', seed = 0, signal = new AbortController().signal } = common;
  signal.throwIfAborted();
  const started = new Date();
  const { part, parts } = inspection;
  const writer: Writer = { command: analysis.name, recordName: RECORD_NAME, ...part };
  const folder = common.out === undefined ? undefined : host.outputFolder(common.out, writer);
  const threads = threadsToStart(common.threads, host.cores());
  const hasher = inspection.hasher ?? host.hasher(threads);
  const unrecorded = common.fileSystem ?? host.files();
  const protect = (path: string): void => folder?.protect(path);
  let inputs = logInputs(unrecorded, hasher, protect);
  let opened: unknown;
  const warnings = new Set<string>();
  const shared: SharedContext = {
    get files() {
      return inputs.files;
    },
    seed,
    signal,
    progress(stage, done = 0, total = 1) {
      signal.throwIfAborted();
      common.onProgress?.({ stage, done, total });
    },
    // A second attempt repeats the first one's warnings.
    warn(message) {
      if (!warnings.has(message)) common.onWarning?.(message);
      warnings.add(message);
    },
    note: (message) => common.onNote?.(message),
    onFrames: inspection.onFrames,
  };
  const estimate: PlanRequest['estimate'] = async () => analysis.estimate?.(structuredClone(options), inputs.files);
  // Each attempt gets its own, as it may change what it is given.
  let preparing: Promise<unknown> | undefined;
  const prepare = async (): Promise<unknown> => {
    const prepared = await analysis.prepare?.(structuredClone(options), inputs.files, opened);
    opened = undefined;
    if (!common.fileSystem) for (const text of textsOf(options)) folder?.protect(text);
    const everyRunWrites = part ? [] : ['result.json', 'report.html'];
    folder?.claim([...everyRunWrites, ...(analysis.outputs?.(options, prepared) ?? [])]);
    return prepared;
  };
  const meanwhile = (): void => {
    preparing ??= prepare();
    preparing.catch(() => {});
  };
  const run = async (context: AnalysisContext): Promise<AnalysisOutput<Result>> => {
    const prepared = await preparing;
    preparing = undefined;
    return analysis.run(structuredClone(options), context, prepared);
  };
  const request: PlanRequest = {
    choice,
    devices: common.devices,
    estimate,
    deviceBytes: analysis.deviceBytes && (async () => analysis.deviceBytes!(options, await preparing)),
    meanwhile,
    threads,
    signal,
    warn: shared.warn,
  };
  const tryOn = (planned: Plan): Promise<Attempt<Result>> => attempt(run, planned, shared, folder, inspection);

  /** Starts the backend, and keeps it for the run that follows the wait. */
  const planAndWait = async (): Promise<Plan> => {
    folder?.claim(['result.json', 'report.html']);
    const planned = await plan(host, {
      ...request,
      estimate: async () => AWAITED_JOB,
      deviceBytes: undefined,
      meanwhile() {},
    });
    ({ inputs, opened } = await waitForInputs(watching!, planned, { ...shared, files: unrecorded }, hasher, protect));
    meanwhile();
    return planned;
  };

  let finished: Attempt<Result> | undefined;
  try {
    if (threads < (common.threads ?? 0))
      shared.warn(`${threads} threads are started, not ${common.threads}: this machine has ${host.cores()} cores.`);
    let planned = await (watching ? planAndWait() : plan(host, request));
    finished = await tryOn(planned).catch(async (error) => {
      if (!(error instanceof BackendError) || choice !== 'auto' || planned.runtime.backend === 'wasm') throw error;
      return tryOn((planned = await fallBack(host, request, error.message)));
    });

    const { outputs, stages } = finished;
    const { result, failure, report, files = {} } = finished.output;
    const summary = summaryOf(finished.output);
    const verdict = verdictOf(finished.output);
    const all = { ...files, ...(!part && { 'result.json': jsonText(result) }) };
    const addReport = async (): Promise<void> => {
      if (report !== undefined)
        await outputs.add('report.html', typeof report === 'string' ? report : await report(verdict), true);
    };
    await Promise.all([...Object.entries(all).map(([name, content]) => outputs.add(name, content, true)), addReport()]);
    const inputRecords = await untilAborted(inputs.finish(), signal);
    const written = await outputs.list();
    const placement = folder?.place(failure !== undefined);
    if (placement?.warning) shared.warn(placement.warning);
    const { backend, info } = planned.runtime;
    const record = fitToShare({
      format: RECORD_FORMAT,
      command: analysis.name,
      options: options as object,
      seed,
      versions: { ...THIS_ISOBIT, ...host.describe() },
      started: started.toISOString(),
      seconds: (Date.now() - started.getTime()) / 1000,
      out: placement?.path,
      backend: {
        requested: choice,
        used: backend,
        device: devicesOf(planned.runtimes),
        threads: info.threads,
        reason: planned.reason,
      },
      engines: engineTimes(planned),
      warnings: [...warnings],
      failure,
      outputs: written,
      stages,
      ...inputRecords,
      ...(parts && { parts }),
    });
    await outputs.add(writer.recordName, part ? await untilAborted(part.seal(record), signal) : jsonText(record), true);
    signal.throwIfAborted();
    placement?.commit();
    return { result, record, summary, ...(failure && { failure }), files: outputs.kept };
  } finally {
    hasher.close();
    await finished?.outputs.close();
  }
}
