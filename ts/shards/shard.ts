// `--shard I/N`: runs an analysis as far as its divided work, and stores one share of that.
import { host } from '#host';
import { sha256 } from '../base/digest.js';
import { InputError } from '../base/errors.js';
import type { Analysis, AnalysisContext } from '../job/analysis.js';
import { checkRunOptions, type RunOptions } from '../job/options.js';
import type { Parts } from '../job/pieces.js';
import type { RunRecord } from '../job/record.js';
import { runAnalysis } from '../job/run-analysis.js';
import { sum } from '../numeric/linalg.js';
import { ANALYSES } from '../pipelines/analyses.js';
import { encodeValue } from './codec.js';
import { checkSharded, MAX_SHARDS, partName, type Shard, type ShardedCommand, shardText } from './commands.js';
import { ReadingLog } from './fingerprints.js';
import { type PartRecord, partText, pieceName, shareOf, storedFiles } from './part.js';

export interface ShardOptions extends RunOptions {
  command: ShardedCommand;
  /** The command's own options, with its inputs named by path. */
  options: object;
  shard: Shard;
}

export interface ShardResult {
  shard: Shard;
  /** This shard has units `first` to before `end` of the job's `units`. */
  first: number;
  end: number;
  units: number;
  /** Of its stored pieces. */
  bytes: number;
}

export interface ShardRun {
  result: ShardResult;
  summary: string;
  /** The part's files by name, except the pieces if they have gone to `out`. */
  files: Record<string, Uint8Array>;
}

type Stored = Pick<PartRecord, 'counts' | 'pieces'>;

/** Unwinds the analysis, which has nothing more to do in a shard. */
class ShareStored extends Error {
  constructor(readonly stored: Stored) {
    super('the shard is stored');
  }
}

function storing(shard: Shard, { write }: AnalysisContext): Parts {
  // eslint-disable-next-line require-yield
  return async function* (counts, compute) {
    const pieces: Stored['pieces'] = [];
    for await (const { value, ...piece } of compute(shareOf(counts, shard))) {
      const bytes = encodeValue(value);
      await write(pieceName(shard, pieces.length), bytes);
      pieces.push({ ...piece, size: bytes.length, sha256: await sha256(bytes) });
    }
    throw new ShareStored({ counts: [...counts], pieces });
  };
}

function checkShard(shard: Shard): void {
  const { index, count } = shard ?? {};
  if (!(Number.isInteger(index) && Number.isInteger(count) && index >= 0 && index < count && count <= MAX_SHARDS))
    throw new InputError(`a shard is I/N, with I from 0 to N − 1 and N up to ${MAX_SHARDS}, not ${index}/${count}`);
}

export async function runShard({ command, options, shard: given, ...others }: ShardOptions): Promise<ShardRun> {
  checkSharded(command);
  checkShard(given);
  const all: RunOptions = { ...options, ...others };
  checkRunOptions(all);
  const shard = { index: given.index, count: given.count };
  const analysis = (await ANALYSES[command]()) as Analysis<object, unknown>;
  const log = new ReadingLog(all.fileSystem ?? host.files());
  const hasher = host.hasher(all.threads ?? host.cores());
  let stored: Stored;

  const asShard: Analysis<object, ShardResult> = {
    name: command,
    options: analysis.options,
    prepare: analysis.prepare,
    async estimate(own, files) {
      const size = (await analysis.estimate?.(own, files)) ?? { cpuSeconds: 0, deviceBytes: 0 };
      return { ...size, cpuSeconds: size.cpuSeconds / shard.count };
    },
    async run(own, context, prepared) {
      for (const runtime of context.runtimes) runtime.hooks.onLoad = log.onLoad;
      try {
        await analysis.run(own, { ...context, parts: storing(shard, context) }, prepared);
        throw new Error(`${command} did not divide its work`);
      } catch (error) {
        if (!(error instanceof ShareStored)) throw error;
        ({ stored } = error);
      }
      const [{ first, end }, units] = [shareOf(stored.counts, shard), sum(stored.counts)];
      const result = { shard, first, end, units, bytes: sum(stored.pieces.map(({ size }) => size)) };
      const summary = `Shard ${shardText(shard)} has done ${end - first} of the job's ${units} units. \`isobit gather\` joins the parts.`;
      return { result, summary };
    },
  };

  async function seal(record: RunRecord): Promise<string> {
    const { options, seed, versions, started, backend, engines, folders, probed } = record;
    const inputs = await log.fingerprints(hasher);
    const seconds = (Date.now() - Date.parse(started)) / 1000;
    const job = { command, options: options as PartRecord['options'], seed, shard, versions };
    const part = { ...job, started, seconds, backend, engines, ...stored, inputs, folders, probed };
    return partText(part);
  }

  const earlierPart = all.out === undefined ? [] : await storedFiles(host.files(), all.out, shard);
  const { result, summary, files } = await runAnalysis(
    asShard,
    { ...all, fileSystem: log.files },
    // No input is digested whole.
    {
      hasher: { ...hasher, digest: async () => '' },
      part: { recordName: `${partName(shard)}.json`, earlierPart, seal },
    },
  );
  return { result, summary, files };
}
