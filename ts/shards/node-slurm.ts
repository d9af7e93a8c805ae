// `--slurm N`: submits the shards that are missing and their gather, and follows them. Slurm does the scheduling.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { host } from '#host';
import { AnalysisError, InputError } from '../base/errors.js';
import { THIS_ISOBIT } from '../base/version.js';
import type { Analysis } from '../job/analysis.js';
import { type RunOptions, splitOptions } from '../job/options.js';
import { RECORD_NAME } from '../job/record.js';
import { range } from '../numeric/linalg.js';
import { ANALYSES } from '../pipelines/analyses.js';
import { checkSharded, MAX_SHARDS, partName, type ShardedCommand } from './commands.js';
import { type Job, jobDifference, readPart, readPiece } from './part.js';
import { GATHER_FILES, logName, rangesOf, slurmScript, type Submission } from './slurm-script.js';

export interface SlurmOptions extends Omit<RunOptions, 'fileSystem'> {
  command: ShardedCommand;
  /** The command's own options, with its inputs named by path. */
  options: object;
  shards: number;
  out: string;
  /** Whole options of sbatch, as in "--partition=gpu". */
  sbatch?: readonly string[];
  /** @internal The same job as the user typed it, which makes a script that is easier to edit. */
  typed?: { program: readonly string[]; words: readonly string[] };
}

export interface SlurmRun {
  /** result.json */
  result: unknown;
  summary: string;
  /** Set when the analysis ran to its end, but its answer cannot be trusted. */
  failure?: string;
}

/** The numbers of the jobs under way, kept in the parts' folder for a rerun to find. */
interface Queued {
  format: 1;
  job: Job;
  shards?: string;
  gather?: string;
  /** Where sbatch names one. */
  cluster?: string;
}

/** Each call of squeue holds up the cluster's controller, so Slurm's manual asks for as few as can be. */
const pollMs = (): number => 1000 * (Number(process.env.ISOBIT_SLURM_POLL) || 60);
/** Between those calls, the gather's own status file shows when a job has ended. */
const FILE_POLL_MS = 500;
const MOST_FAILED_POLLS = 20;
/** How long a file from a node may take to show on a network file system. */
const FILE_DELAY_MS = 60_000;
const ENDED = /^(COMPLETED|CANCELLED|FAILED|TIMEOUT|NODE_FAIL|OUT_OF_MEMORY|BOOT_FAIL|DEADLINE|PREEMPTED|REVOKED)/;

/** In a process group of its own, so that Ctrl-C cannot stop a submission before its number is known. */
function call(program: string, words: string[], input = ''): Promise<{ ok: boolean; stdout: string; stderr: string }> {
  return new Promise((settle) => {
    // A user's SQUEUE_PARTITION or SCANCEL_STATE would hide jobs.
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(SQUEUE|SCANCEL)_/.test(name)));
    const child = spawn(program, words, { detached: true, env });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (text) => (output[name] += text));
    child.on('error', ({ message }) => settle({ ok: false, stdout: '', stderr: message }));
    child.on('close', (status) => settle({ ok: status === 0, ...output }));
    child.stdin.on('error', () => {}).end(input);
  });
}

const textOf = (path: string): string => (existsSync(path) ? readFileSync(path, 'utf8') : '');
const lastLine = (path: string): string => textOf(path).trimEnd().split('\n').at(-1)!;
const clusterOf = ({ cluster }: Queued): string[] => (cluster ? [`--clusters=${cluster}`] : []);
const cancel = (queued: Queued): ReturnType<typeof call> =>
  call('scancel', [...clusterOf(queued), ...numbersOf(queued)]);
const numbersOf = ({ shards, gather }: Queued): string[] => [shards, gather].filter((id) => id !== undefined);

/** Whether a sound part of this job is there, newer than its inputs. The gather checks their contents. */
async function isStored(folder: string, job: Job, index: number): Promise<boolean> {
  const files = host.files();
  try {
    const part = await readPart(files, join(folder, `${partName({ index, count: job.shard.count })}.json`));
    for (const n of part.pieces.keys()) await readPiece(files, part, n);
    for (const [name, listed] of Object.entries(part.folders))
      if (listed.length > 0 && `${await files.list(name)}` !== `${listed}`) return false;
    const written = statSync(part.path).mtimeMs;
    const isUnchanged = ({ name, size }: { name: string; size: number }): boolean => {
      const stats = statSync(name, { throwIfNoEntry: false });
      return stats?.size === size && stats.ctimeMs <= written;
    };
    return part.shard.index === index && !jobDifference(part, job) && part.inputs.every(isUnchanged);
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}

async function missingShards(folder: string, job: Job): Promise<number[]> {
  const missing: number[] = [];
  for (const index of range(job.shard.count)) if (!(await isStored(folder, job, index))) missing.push(index);
  return missing;
}

async function planSubmission({
  command,
  options: given,
  shards: count,
  sbatch = [],
  typed,
  ...common
}: SlurmOptions): Promise<[Submission, Job]> {
  checkSharded(command);
  if (!(Number.isInteger(count) && count > 0 && count <= MAX_SHARDS))
    throw new InputError(`Slurm takes from 1 to ${MAX_SHARDS} shards, not ${count}`);
  if (typeof common.out !== 'string') throw new InputError('out must name a folder that the nodes can see');
  if (!Array.isArray(sbatch) || !sbatch.every((word) => /^-/.test(word)))
    throw new InputError('sbatch must list whole options, as in "--mem=8G"');
  const analysis = (await ANALYSES[command]()) as Analysis<object, unknown>;
  const options = { ...given, ...common };
  const [own, { backend = 'auto', threads, devices, seed = 0 }] = splitOptions<object>(options, analysis.options);
  // Bad input is better found here than in every job.
  const folder = host.outputFolder(options.out, { command, recordName: RECORD_NAME });
  await analysis.estimate?.(structuredClone(own), host.files());
  const prepared = await analysis.prepare?.(structuredClone(own), host.files());
  folder.claim(['result.json', 'report.html', ...(analysis.outputs?.(own, prepared) ?? [])]);
  const versions = { ...THIS_ISOBIT, ...host.describe() };
  const job: Job = { command, options: own as Job['options'], seed, shard: { count }, versions };
  const out = resolve(options.out);
  const partsFolder = join(out, `parts-${count}`);
  const submission: Submission = {
    program: typed?.program ?? [process.execPath, fileURLToPath(new URL('../cli/isobit.cjs', import.meta.url))],
    command,
    words: typed?.words ?? { json: JSON.stringify({ command, options: own, backend, threads, devices, seed }) },
    gatherFlags: [
      ...(backend === 'auto' ? [] : ['--backend', backend]),
      ...(threads ? ['--threads', `${threads}`] : []),
    ],
    sbatch: ['--nodes=1', ...(threads ? [`--cpus-per-task=${threads}`] : []), ...sbatch],
    workingFolder: process.cwd(),
    partsFolder,
    out,
    count,
    missing: await missingShards(partsFolder, job),
  };
  return [submission, job];
}

/** The shell script that `runOnSlurm` would submit. */
export const slurmScriptFor = async (request: SlurmOptions): Promise<string> =>
  slurmScript((await planSubmission(request))[0]);

/** The state of each task that Slurm still remembers, by "JOB" or "JOB_INDEX". Undefined if it does not answer. */
async function statesOf(queued: Queued): Promise<Map<string, string> | undefined> {
  const flags = ['--noheader', '--array', '--states=all', '--format=%i %T', `--jobs=${numbersOf(queued)}`];
  const { ok, stdout, stderr } = await call('squeue', [...clusterOf(queued), ...flags]);
  if (!ok && !/Invalid job id/.test(stderr)) return undefined;
  return new Map([...stdout.matchAll(/^(\d\S*) (\S+)/gm)].map(([, task, state]) => [task, state]));
}

const isActive = (states: Map<string, string>): boolean => [...states.values()].some((state) => !ENDED.test(state));

/** The jobs of an earlier call that lost its terminal, if they still run. */
async function stillQueued(path: string, job: Job): Promise<Queued | undefined> {
  let queued: Queued;
  try {
    queued = JSON.parse(textOf(path));
    if (queued.format !== 1 || !/^\d+(,\d+)?$/.test(`${numbersOf(queued)}`)) return undefined;
  } catch {
    return undefined;
  }
  const states = await statesOf(queued);
  if (!states || !isActive(states)) return undefined;
  const difference = jobDifference(queued.job, job);
  if (difference)
    throw new InputError(
      `another job is writing to this folder (${difference}): choose another --out, or scancel ${[...clusterOf(queued), ...numbersOf(queued)].join(' ')}`,
    );
  return queued;
}

async function submit(submission: Submission, job: Job): Promise<Queued> {
  const { ok, stdout, stderr } = await call('/bin/sh', ['-s'], slurmScript(submission));
  const numberOf = (name: string): string | undefined => new RegExp(`^${name} (\\d+)`, 'm').exec(stdout)?.[1];
  const cluster = /^\w+ \d+;(\S+)/m.exec(stdout)?.[1];
  const queued: Queued = { format: 1, job, shards: numberOf('shards'), gather: numberOf('gather'), cluster };
  if (ok && queued.gather) return queued;
  if (queued.shards) await cancel(queued);
  throw new InputError(`Slurm refused the job: ${stderr.trim().split('\n').join('; ') || stdout.trim()}`);
}

/** Waits for the jobs to end, and gives their last known states. */
async function follow(
  queued: Queued,
  { count, partsFolder }: Submission,
  onProgress: RunOptions['onProgress'],
  signal?: AbortSignal,
): Promise<Map<string, string>> {
  const known = new Map<string, string>();
  for (let failures = 0; ;) {
    const states = await statesOf(queued);
    failures = states ? 0 : failures + 1;
    if (failures > MOST_FAILED_POLLS)
      throw new AnalysisError('squeue does not answer. The jobs go on: run the same command to follow them again');
    states?.forEach((state, task) => known.set(task, state));
    if (states && !isActive(states)) return known;
    if (states) {
      const left = [...states].filter(([task, state]) => task !== queued.gather && !ENDED.test(state));
      const isWaiting = left.length > 0 && left.every(([, state]) => state === 'PENDING');
      const stage = isWaiting ? 'shards waiting in the queue' : left.length > 0 ? 'shards running' : 'gathering';
      onProgress?.({ stage, done: count - left.length, total: count });
    }
    for (const next = Date.now() + pollMs(); Date.now() < next; await setTimeout(FILE_POLL_MS, undefined, { signal }))
      if (textOf(join(partsFolder, GATHER_FILES.status))) return known;
  }
}

/** Gives the gather's summary, or says what failed. */
async function outcomeOf(
  { partsFolder, out }: Submission,
  queued: Queued,
  states: Map<string, string>,
  onWarning: RunOptions['onWarning'],
): Promise<SlurmRun> {
  const [summary, log, status] = (['summary', 'log', 'status'] as const).map((name) =>
    join(partsFolder, GATHER_FILES[name]),
  );
  const state = states.get(queued.gather!);
  for (let waited = 0; state === 'COMPLETED' && !textOf(status) && waited < FILE_DELAY_MS; waited += 500)
    await setTimeout(500);
  const code = textOf(status).trim();
  const cause = lastLine(log).replace(/^isobit: /, '');
  if (code !== '') for (const [, warning] of textOf(log).matchAll(/^warning: (.*)/gm)) onWarning?.(warning);
  // A gather that exits with 1 after a summary has written results that cannot be trusted.
  if (code === '0' || (code === '1' && textOf(summary))) {
    const folder = /^warning: .* This run's files are in (.*)\.$/m.exec(textOf(log))?.[1] ?? out;
    const result = JSON.parse(textOf(join(folder, 'result.json')) || 'null');
    return { result, summary: textOf(summary), ...(code === '1' && { failure: cause }) };
  }
  if (code === '1' || code === '2') throw new (code === '2' ? InputError : AnalysisError)(cause);
  const missing = await missingShards(partsFolder, queued.job);
  const again = 'Run the same command again to submit only what is missing';
  if (missing.length === 0) throw new AnalysisError(`the gather ended as ${state ?? 'unknown'}: see ${log}. ${again}`);
  const firstLog = join(partsFolder, logName(missing[0]));
  const ended = states.get(`${queued.shards}_${missing[0]}`) ?? 'unknown';
  const said = /^isobit: (.*)/.exec(lastLine(firstLog))?.[1];
  throw new AnalysisError(
    `${missing.length} of the ${queued.job.shard.count} shards did not finish: ${rangesOf(missing)}. Shard ${missing[0]} ended as ${ended}${said ? ` (${said})` : ''}: see ${firstLog}. ${again}`,
  );
}

/** Submits the shards that are missing and their gather, and waits. `signal` cancels the jobs. */
export async function runOnSlurm(request: SlurmOptions): Promise<SlurmRun> {
  const { onNote, onProgress, onWarning, signal } = request;
  const [submission, job] = await planSubmission(request);
  if (/ENOENT/.test((await call('sbatch', ['--version'])).stderr))
    throw new InputError('--slurm needs sbatch, which is not on PATH; --print-script shows what would be submitted');
  const { partsFolder, missing, count } = submission;
  const record = join(partsFolder, 'jobs.json');
  let queued = await stillQueued(record, job);
  signal?.throwIfAborted();
  let states: Map<string, string>;
  try {
    if (queued) onNote?.(`following jobs ${numbersOf(queued).join(' and ')}, which were submitted earlier`);
    else {
      queued = await submit(submission, job);
      writeFileSync(record, JSON.stringify(queued));
      const shards = queued.shards ? `shards ${rangesOf(missing)} of ${count} as job ${queued.shards}, and ` : '';
      onNote?.(`submitted ${shards}the gather as job ${queued.gather}; parts and logs are in ${partsFolder}`);
    }
    states = await follow(queued, submission, onProgress, signal);
  } catch (error) {
    if (!signal?.aborted || !queued) throw error;
    const { ok, stderr } = await cancel(queued);
    const jobs = `jobs ${numbersOf(queued).join(' and ')}`;
    if (ok) rmSync(record, { force: true });
    if (!ok) throw new AnalysisError(`${jobs} go on: ${stderr.trim()}`);
    onNote?.(`${jobs} are cancelled, and finished parts are kept`);
    throw signal.reason;
  }
  rmSync(record, { force: true });
  return outcomeOf(submission, queued, states, onWarning);
}
