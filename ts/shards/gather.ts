// `isobit gather`: runs an analysis whose divided work comes from stored parts.
import { host } from '#host';
import type { InputHasher } from '../base/digest.js';
import { InputError } from '../base/errors.js';
import { baseName, type ByteSource, type FileSystem } from '../base/source.js';
import { THIS_ISOBIT } from '../base/version.js';
import { checkPlaces } from '../checks/relocate.js';
import type { Analysis, AnalysisContext } from '../job/analysis.js';
import { checkRunOptions, type RunOptions } from '../job/options.js';
import type { Done, Parts, Span } from '../job/pieces.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { range, sum } from '../numeric/linalg.js';
import { ANALYSES } from '../pipelines/analyses.js';
import { decodeValue } from './codec.js';
import { partName, shardText } from './commands.js';
import { compareInput, type Fingerprint } from './fingerprints.js';
import { isPartName, jobDifference, jobFacts, type Part, readPart, readPiece } from './part.js';

export interface GatherOptions extends Omit<RunOptions, 'seed'> {
  /** The folders that the shards wrote to, or their part-I-of-N.json files, in any order. */
  parts: string[];
  /** Files or folders where the inputs now are, if they have moved. */
  inputs?: string[];
}

const LISTED = 12;
/** For `auto`: about this share of a job's work is left to its gather. */
const GATHERED_SHARE = 0.02;

const foreign = (part: Part, why: string): InputError =>
  new InputError(`${part.path}: the part is foreign, from another job: ${why}`);

async function findParts(files: FileSystem, places: readonly string[]): Promise<Part[]> {
  const parts: Part[] = [];
  for (const place of places) {
    const isFolder = await files.isFolder(place);
    if (!isFolder && !(await files.isFile(place)))
      throw new InputError(`${place}: the part is missing: no such folder`);
    const paths = (isFolder ? await files.list(place) : [place]).filter(isPartName);
    if (paths.length === 0)
      throw new InputError(`${place}: the part is missing: there is no part-I-of-N.json, as a finished --shard leaves`);
    for (const path of paths) parts.push(await readPart(files, path));
  }
  return parts;
}

/** One of each shard of one job, in order. Where jobs are mixed, the odd ones out are blamed. */
function inOrder(parts: readonly Part[]): Part[] {
  const keys = parts.map((part) => JSON.stringify([...jobFacts(part)]));
  const votes = new Map<string, number>();
  for (const key of keys) votes.set(key, (votes.get(key) ?? 0) + 1);
  const usual = parts[keys.indexOf([...votes].sort((a, b) => b[1] - a[1])[0][0])];
  const byIndex = new Map<number, Part>();
  for (const part of parts) {
    const difference = jobDifference(part, usual);
    if (difference) throw foreign(part, `${difference} as in ${usual.path}`);
    const twin = byIndex.get(part.shard.index);
    if (twin) throw new InputError(`${part.path}: shard ${shardText(part.shard)} is repeated: ${twin.path} has it too`);
    byIndex.set(part.shard.index, part);
  }
  const { count } = usual.shard;
  const missing = range(count)
    .filter((index) => !byIndex.has(index))
    .map((index) => `${shardText({ index, count })} (${partName({ index, count })}.json)`);
  const more = missing.length > LISTED ? ` and ${missing.length - LISTED} more` : '';
  if (missing.length > 0)
    throw new InputError(
      `${missing.length} of the ${count} parts ${missing.length > 1 ? 'are' : 'is'} missing: shard ${missing.slice(0, LISTED).join(', ')}${more}`,
    );
  const build = jobDifference(usual, { ...usual, versions: { ...THIS_ISOBIT, ...host.describe() } });
  if (build) throw new InputError(`${usual.path}: another isobit must gather it: ${build}`);
  return range(count).map((index) => byIndex.get(index)!);
}

/** Answers to the names that the shards used, from any working folder. */
function inputsOf(files: FileSystem, parts: readonly Part[], places: readonly string[]): FileSystem {
  const paths = new Map(parts.flatMap(({ inputs }) => inputs.map(({ name, path }) => [name, path ?? name] as const)));
  const folders = new Map(parts.flatMap((part) => Object.entries(part.folders)));
  const probed = new Set(parts.flatMap((part) => part.probed));
  async function open(name: string): Promise<ByteSource> {
    const recorded = paths.get(name) ?? name;
    const steps = recorded.split(/[\\/]/).filter(Boolean);
    const offered = places.flatMap((place) => [
      ...(baseName(place) === steps.at(-1) ? [place] : []),
      ...steps.map((_, i) => [place, ...steps.slice(i)].join('/')),
    ]);
    for (const candidate of [...offered, recorded, name]) {
      if (!(await files.isFile(candidate))) continue;
      const source = await files.open(candidate);
      return { name, size: source.size, path: source.path, stamp: source.stamp, read: source.read.bind(source) };
    }
    throw new InputError(`cannot find the input ${recorded}: name the folder that now holds it with --inputs`);
  }
  return {
    open,
    list: async (folder) => folders.get(folder)?.slice() ?? files.list(folder),
    isFolder: async (path) => folders.has(path) || (!paths.has(path) && files.isFolder(path)),
    isFile: async (path) => paths.has(path) || probed.has(path) || files.isFile(path),
    gunzip: files.gunzip?.bind(files),
  };
}

/** Gives each input's tree digest by name. */
async function checkInputs(
  files: FileSystem,
  hasher: InputHasher,
  parts: readonly Part[],
): Promise<Map<string, string>> {
  const readers = new Map<string, (Fingerprint & { part: Part })[]>();
  for (const part of parts)
    for (const input of part.inputs) {
      if (!readers.has(input.name)) readers.set(input.name, []);
      readers.get(input.name)!.push({ ...input, part });
    }
  const checked = [...readers].map(async ([name, fingerprints]): Promise<[string, string]> => {
    const { digest, stranger } = await compareInput(await files.open(name), fingerprints, hasher);
    if (stranger < 0) return [name, digest];
    throw foreign(fingerprints[stranger].part, `the ${name} that it read is not the present one. Run its shard again`);
  });
  return new Map(await Promise.all(checked));
}

function reading(files: FileSystem, parts: readonly Part[], { progress, note }: AnalysisContext): Parts {
  let calls = 0;
  return async function* <Value>(counts: readonly number[], compute: (share: Span) => AsyncIterable<Done<Value>>) {
    if (calls++ > 0) {
      note('the job needs a second pass, which the gather makes alone');
      return yield* compute({ first: 0, end: sum(counts) });
    }
    for (const part of parts) {
      if (`${part.counts}` !== `${counts}`) throw foreign(part, 'its inputs gave it other units of work');
      progress('gathering', part.shard.index, parts.length);
      for (const [n, { group, first, end }] of part.pieces.entries())
        yield { group, first, end, value: decodeValue(await readPiece(files, part, n)) as Value };
    }
  };
}

export async function gather({ parts: places, inputs = [], ...common }: GatherOptions): Promise<Run<unknown>> {
  checkRunOptions(common);
  if (!Array.isArray(places) || places.length === 0) throw new InputError('parts must list the folders of the shards');
  const files = common.fileSystem ?? host.files();
  await checkPlaces(files, inputs);
  const parts = inOrder(await findParts(files, places));
  const [{ command, options, seed }] = parts;
  const analysis = (await ANALYSES[command]()) as Analysis<object, unknown>;
  const fileSystem = inputsOf(files, parts, inputs);
  const hasher = host.hasher(common.threads ?? host.cores());
  common.signal?.addEventListener('abort', hasher.close);
  try {
    common.onProgress?.({ stage: 'checking the inputs', done: 0, total: 1 });
    const digests = await checkInputs(fileSystem, hasher, parts);
    const gathering: Analysis<object, unknown> = {
      ...analysis,
      async estimate(own, files) {
        const size = (await analysis.estimate?.(own, files)) ?? { cpuSeconds: 0, deviceBytes: 0 };
        return { ...size, cpuSeconds: GATHERED_SHARE * size.cpuSeconds };
      },
      async run(own, context, prepared) {
        // What only the shards read belongs in run.json too.
        await Promise.all([...digests.keys()].map((name) => context.files.open(name)));
        return analysis.run(own, { ...context, parts: reading(files, parts, context) }, prepared);
      },
    };
    return await runAnalysis(
      gathering,
      { ...options, ...common, seed, fileSystem },
      {
        hasher: { ...hasher, digest: async (source) => digests.get(source.name) ?? hasher.digest(source) },
        parts: parts.map(({ shard, seconds, backend }) => ({
          shard: shardText(shard),
          seconds,
          backend: backend.used,
          device: backend.device,
        })),
      },
    );
  } finally {
    common.signal?.removeEventListener('abort', hasher.close);
    hasher.close();
  }
}
