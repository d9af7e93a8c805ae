// The worker behind the static page: one job, away from the thread that draws.
import { InputError } from '../base/errors.js';
import { baseName, memoryFileSystem } from '../base/source.js';
import type { Analysis } from '../job/analysis.js';
import type { Progress, RunOptions } from '../job/options.js';
import type { OutputRecord } from '../job/record.js';
import { runAnalysis } from '../job/run-analysis.js';
import { ANALYSES } from '../pipelines/analyses.js';
import { type Dropped, foldersOf, framesAmong, recordAmong } from './selection.js';

export interface Job {
  /** An analysis of images, "verify", "selftest", or "auto" for `verify` where there is a run and otherwise `process`. */
  command: string;
  options: Record<string, unknown>;
  files: Dropped;
  /** The drop before this one, which may hold the inputs of a run that is dropped now. */
  earlier: Dropped;
}

export interface Outcome {
  succeeded: boolean;
  status: string;
  summary?: string;
  files?: Record<string, Uint8Array>;
  outputs?: OutputRecord[];
  /** A run is waiting for its inputs, so the next drop adds to this one. */
  wantsInputs?: boolean;
}

export type JobMessage = { progress: Progress } | { warning: string } | { outcome: Outcome };

const tell = (message: JobMessage): void => postMessage(message);
const warn = (warning: string): void => tell({ warning });
const CALLBACKS: RunOptions = { onProgress: (progress) => tell({ progress }), onWarning: warn };

async function testBrowser(): Promise<Outcome> {
  const { describeSelftest, selftest } = await import('../checks/selftest.js');
  const findings = await selftest(CALLBACKS);
  return { succeeded: findings.passed, status: describeSelftest(findings) };
}

async function verifyRun(record: string, { files, earlier }: Job): Promise<Outcome> {
  const { describeVerification, verify } = await import('../checks/verify.js');
  const all: Dropped = [...files, ...earlier.map(([path, file]): Dropped[number] => [`dropped before/${path}`, file])];
  try {
    const verification = await verify({
      ...CALLBACKS,
      fileSystem: memoryFileSystem(all),
      dir: record,
      inputs: foldersOf(all),
    });
    const wantsInputs = verification.findings.some(({ kind }) => kind === 'input changed');
    return { succeeded: verification.reproduced, status: describeVerification(verification), wantsInputs };
  } catch (error) {
    const missing = /^cannot find the input (.*): name the folder/.exec((error as Error).message)?.[1];
    if (missing === undefined) throw error;
    return { succeeded: false, status: `Not verified yet. Now drop the run's inputs: ${missing}.`, wantsInputs: true };
  }
}

async function analyseFrames(command: string, { options: given, files }: Job): Promise<Outcome> {
  const fileSystem = memoryFileSystem(files);
  const paths = files.map(([path]) => path);
  // An option may name a dropped file without its folder.
  const located = (value: unknown): unknown => {
    const namesakes = paths.filter((path) => baseName(path) === value);
    return namesakes.length === 1 ? namesakes[0] : value;
  };
  const options = Object.fromEntries(Object.entries(given).map(([name, value]) => [name, located(value)]));
  const named = paths.filter((path) => Object.values(options).includes(path));
  const images = await framesAmong(files, fileSystem, named, warn);
  for (const path of paths.filter((path) => path.endsWith('.poni') && options.poni === undefined))
    warn(`${path} is not used. To take the geometry from it, give it as --poni under Options.`);

  const analysis = (await ANALYSES[command]()) as Analysis<object, unknown>;
  const run = await runAnalysis<object, unknown>(analysis, { ...options, images, fileSystem, ...CALLBACKS } as object);
  const {
    backend: { threads },
    seconds,
    outputs,
  } = run.record;
  const why = crossOriginIsolated ? '' : ', as this page is not cross-origin isolated';
  const finished = `Finished in ${seconds.toFixed(1)} s on ${threads} thread${threads > 1 ? 's' : ''}${why}.`;
  const status = run.failure ? `Failed: ${run.failure}` : finished;
  return { succeeded: !run.failure, status, summary: run.summary, files: run.files, outputs };
}

async function run(job: Job): Promise<Outcome> {
  const { command, files } = job;
  if (command === 'selftest') return testBrowser();
  if (command !== 'auto' && command !== 'verify') return analyseFrames(command, job);
  const record = await recordAmong(files, command === 'verify');
  if (record !== undefined) return verifyRun(record, job);
  if (command === 'verify') throw new InputError('There is no run.json among these files: drop a results folder.');
  return analyseFrames('process', job);
}

addEventListener('message', async ({ data }: MessageEvent<Job>) =>
  tell({ outcome: await run(data).catch((error: Error) => ({ succeeded: false, status: error.message })) }),
);
