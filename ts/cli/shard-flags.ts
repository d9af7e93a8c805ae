// The flags of the commands that can be cut into shards.
import { type Command, InvalidArgumentError, type Option } from 'commander';
import { flagsOf } from '../job/flags.js';
import type { Shard } from '../shards/commands.js';
import { CLUSTER_FLAGS, SBATCH_FLAGS, sbatchOptionsOf } from '../shards/options.js';
import { positiveInteger } from './arguments.js';
import { optionFor } from './flags.js';

export interface ShardFlags {
  shard?: Shard;
  slurm?: number;
  printScript?: boolean;
  /** Whole options, as in "--mem=8G". */
  sbatch: string[];
}

export function shard(text: string): Shard {
  const [, index, count] = (/^\s*(\d+)\/(\d+)\s*$/.exec(text) ?? []).map(Number);
  if (!(index < count)) throw new InvalidArgumentError('It must be I/N, with I from 0 to N − 1.');
  return { index, count };
}

function sbatchOption(text: string, before: string[] = []): string[] {
  if (!text.startsWith('-')) throw new InvalidArgumentError('It must be one whole option, as in --sbatch=--mem=8G.');
  return [...before, text];
}

function shardOptions(): Option[] {
  const { shard: part, slurm, sbatch, ...others } = flagsOf(CLUSTER_FLAGS);
  return [
    optionFor('shard', part).argParser(shard).conflicts('slurm'),
    optionFor('slurm', slurm).argParser(positiveInteger),
    optionFor('sbatch', sbatch).argParser(sbatchOption),
    ...Object.entries(others).map(([name, flag]) => optionFor(name, flag)),
  ];
}

export function withShardFlags(command: Command): void {
  for (const option of shardOptions()) command.addOption(option.helpGroup('Clusters:'));
}

/** Separates them from the analysis's options. */
export function splitShardFlags(command: Command, flags: object): [ShardFlags, Record<string, unknown>] {
  const { shard, slurm, printScript, sbatch = [], ...rest } = flags as Partial<ShardFlags> & Record<string, unknown>;
  const passed = sbatchOptionsOf(rest);
  for (const name of Object.keys(SBATCH_FLAGS)) delete rest[name];
  const stray = passed[0]?.split('=')[0] ?? (sbatch.length > 0 ? '--sbatch' : printScript && '--print-script');
  if (stray && slurm === undefined) command.error(`error: ${stray} is for use with --slurm N`);
  return [{ shard, slurm, printScript, sbatch: [...passed, ...sbatch] }, rest];
}

/** The words after the command's name, without the flags above and those that say where results go. */
export function wordsOfJob(command: Command, words: readonly string[]): string[] {
  const dropped = ['--out', '--json', '--quiet', ...shardOptions().map(({ long }) => long)];
  const kept: string[] = [];
  for (let i = 0; i < words.length; i++) {
    if (words[i] === '--') return [...kept, ...words.slice(i)];
    const option = command.options.find(({ long }) => long === words[i].split('=')[0]);
    const together = option?.required && !words[i].includes('=') ? [words[i], words[++i]] : [words[i]];
    if (!option || !dropped.includes(option.long)) kept.push(...together);
  }
  return kept;
}
