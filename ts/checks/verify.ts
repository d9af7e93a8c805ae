// Reruns a recorded run and compares.
import { host } from '#host';
import { sha256 } from '../base/digest.js';
import { AnalysisError, InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import { THIS_ISOBIT } from '../base/version.js';
import type { Analysis } from '../job/analysis.js';
import { type BackendChoice, checkRunOptions, type RunOptions, runOptionsOf } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { ANALYSES } from '../pipelines/analyses.js';
import { arrayDifference } from '../runtime/array-difference.js';
import type { HostArray } from '../runtime/device-array.js';
import type { BackendName } from '../runtime/protocol.js';
import { jsonDifference, type StageDifference, stageDifferences } from './differences.js';
import { readRecord, type StoredRecord } from './read-record.js';
import { type Relocation, relocate } from './relocate.js';

export interface VerifyOptions extends Omit<RunOptions, 'out' | 'seed'> {
  /** The folder that holds run.json and the outputs. Nothing is written to it. */
  dir: string;
  /** Files or folders where the inputs now are, if they have moved. */
  inputs?: string[];
}

export interface Finding {
  /** A `note` does not count against a run. */
  kind:
    | 'input changed'
    | 'output changed'
    | 'output missing'
    | 'stage differs'
    | 'output differs'
    | 'rerun failed'
    | 'note';
  message: string;
}

export interface Verification {
  reproduced: boolean;
  command: string;
  recordedOn: string;
  /** Absent if the rerun did not finish. */
  rerunOn?: BackendName;
  findings: Finding[];
}

/** A rerun, with the arrays of its stages. */
type Rerun = Run<unknown> & { arrays: Record<string, HostArray>[] };

const LISTED = 5;

async function readWhole(files: FileSystem, path: string): Promise<Uint8Array> {
  const source = await files.open(path);
  return source.read(0, source.size);
}

async function checkStoredOutputs(record: StoredRecord, files: FileSystem, dir: string): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { name, size, sha256: expected } of record.outputs) {
    const path = `${dir}/${name}`;
    if (!(await files.isFile(path))) {
      findings.push({ kind: 'output missing', message: `${path} is missing` });
    } else if ((await files.open(path)).size !== size || (await sha256(await readWhole(files, path))) !== expected) {
      findings.push({ kind: 'output changed', message: `${path} has changed since the run wrote it` });
    }
  }
  return findings;
}

async function findInputs(record: StoredRecord, files: FileSystem, options: VerifyOptions): Promise<Relocation> {
  const { dir, inputs: places = [], threads = host.cores() } = options;
  const hasher = host.hasher(threads);
  const relocation = await relocate(record, { files, hasher, dir, places, home: host.homes()[0] }).finally(() =>
    hasher.close(),
  );
  const [first, ...others] = relocation.missing;
  if (first === undefined) return relocation;
  const more = others.length > 0 ? ` and ${others.length} more` : '';
  throw new InputError(`cannot find the input ${first}${more}: name the folder that now holds them with --inputs`);
}

/** Where WebAssembly still gives the recorded array, it can be compared element by element. */
async function explain(difference: StageDifference, run: Rerun, onWasm: () => Promise<Rerun>): Promise<Finding> {
  const { index, stage, engine, array, expected } = difference;
  let { amount } = difference;
  if (run.record.backend.used !== 'wasm' && expected) {
    const reference = await onWasm();
    if (reference.record.stages[index]?.arrays[array]?.sha256 === expected) {
      const exactly = arrayDifference(reference.arrays[index][array], run.arrays[index][array]);
      amount = `${exactly}. WebAssembly on this machine gives the recorded values`;
    }
  }
  const where = `the first stage that differs is "${stage}", engine ${engine}${array && `, array "${array}"`}`;
  return { kind: 'stage differs', message: `${where}: ${amount}` };
}

async function compare(
  record: StoredRecord,
  storedResult: unknown,
  run: Rerun,
  onWasm: () => Promise<Rerun>,
): Promise<Finding[]> {
  const [was, now] = [record, run.record].map(
    ({ outputs }) => new Map(outputs.map(({ name, sha256 }) => [name, sha256])),
  );
  const unequal = [...new Set([...was.keys(), ...now.keys()])].filter((name) => was.get(name) !== now.get(name));
  if (unequal.length === 0) return [];

  const [firstStage] = stageDifferences(record.stages, run.record.stages);
  const findings = firstStage ? [await explain(firstStage, run, onWasm)] : [];
  const inResult = storedResult && jsonDifference(storedResult, JSON.parse(JSON.stringify(run.result)));
  for (const name of unequal) {
    if (!was.has(name) || !now.has(name)) {
      findings.push({
        kind: 'output differs',
        message: `only the ${now.has(name) ? 'rerun' : 'recorded run'} made ${name}`,
      });
    } else {
      const detail = name === 'result.json' && inResult ? `: ${inResult}` : '';
      findings.push({ kind: 'output differs', message: `the rerun's ${name} is not the recorded one${detail}` });
    }
  }
  return findings;
}

/** Says so if another version or build wrote the record, as that may be all that a difference means. */
function otherAuthor({ versions: { isobit, build } }: StoredRecord): string | undefined {
  if (isobit !== THIS_ISOBIT.isobit)
    return `the record was written by isobit ${isobit}, and this is ${THIS_ISOBIT.isobit}`;
  if (build === THIS_ISOBIT.build) return undefined;
  return `the record was written by build ${build} of isobit ${isobit}, and this is build ${THIS_ISOBIT.build}`;
}

export async function verify(options: VerifyOptions, analyses = ANALYSES): Promise<Verification> {
  checkRunOptions(options);
  if (typeof options.dir !== 'string') throw new InputError('dir must name the folder that holds run.json');
  const files = options.fileSystem ?? host.files();
  const dir = options.dir.replace(/(^|[\\/])run\.json$/, '$1').replace(/(.)[\\/]+$/, '$1') || '.';
  const record = await readRecord(files, `${dir}/run.json`);
  const { command, seed } = record;
  if (!Object.hasOwn(analyses, command))
    throw new InputError(`${dir}/run.json: this isobit has no command "${command}"`);

  options.onProgress?.({ stage: 'checking the files', done: 0, total: 1 });
  const findings = await checkStoredOutputs(record, files, dir);
  const conclude = (rerunOn?: BackendName): Verification => {
    const reproduced = findings.every(({ kind }) => kind === 'note');
    const author = otherAuthor(record);
    if (author) findings.push({ kind: 'note', message: author });
    return { reproduced, command, recordedOn: record.backend.used, rerunOn, findings };
  };
  const relocation = await findInputs(record, files, { ...options, dir });
  for (const { name, foundAt } of relocation.changed)
    findings.push({ kind: 'input changed', message: `${foundAt} is not the ${name} that the run read` });
  if (options.inputs?.length)
    for (const path of relocation.elsewhere)
      findings.push({ kind: 'note', message: `${path} was read, as --inputs does not hold it` });
  if (relocation.changed.length > 0) return conclude();

  const analysis = (await analyses[command]()) as Analysis<object, unknown>;
  async function rerun(backend: BackendChoice | undefined): Promise<Rerun> {
    const arrays: Rerun['arrays'] = [];
    const onStage = (index: number, made: Record<string, HostArray>): unknown =>
      (arrays[index] = Object.fromEntries(Object.entries(made).map(([name, array]) => [name, array.slice()])));
    const all = {
      ...record.options,
      ...runOptionsOf(options),
      out: undefined,
      backend,
      seed,
      fileSystem: relocation.files,
    };
    return { ...(await runAnalysis(analysis, all, { onStage, digestsOnly: true })), arrays };
  }
  try {
    const run = await rerun(options.backend);
    const storedResult = await readWhole(files, `${dir}/result.json`)
      .then((bytes) => JSON.parse(new TextDecoder().decode(bytes)))
      .catch(() => undefined); // already reported as missing or changed
    findings.push(...(await compare(record, storedResult, run, () => rerun('wasm'))));
    return conclude(run.record.backend.used);
  } catch (error) {
    if (!(error instanceof AnalysisError)) throw error;
    findings.push({ kind: 'rerun failed', message: error.message });
    return conclude();
  }
}

export function describeVerification({ reproduced, command, recordedOn, rerunOn, findings }: Verification): string {
  const lines = [...new Set(findings.map(({ kind }) => kind))].flatMap((kind) => {
    const all = findings.filter((finding) => finding.kind === kind).map(({ message }) => `${kind}: ${message}`);
    return all.length > LISTED ? [...all.slice(0, LISTED), `${kind}: and ${all.length - LISTED} more`] : all;
  });
  const runs = `"${command}" was recorded on ${recordedOn}${rerunOn ? ` and rerun on ${rerunOn}` : ''}`;
  const verdict = reproduced ? 'Reproduced to the byte' : 'NOT reproduced';
  return [...lines, `${verdict}: ${runs}.`].join('\n');
}
