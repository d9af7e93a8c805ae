// The commands of `serve`: those of commands.ts, with shards and Slurm, and those that need the network or a compiler.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError } from '../base/errors.js';
import { BUILD_SIDECAR_COMMAND, MONOMERS_COMMAND } from '../cli/options.js';
import { type RunOptions, splitOptions } from '../job/options.js';
import { RECORD_NAME } from '../job/record.js';
import { SHARDED_COMMANDS, type ShardedCommand } from '../shards/commands.js';
import { CLUSTER_FLAGS, type ClusterOptions, sbatchOptionsOf } from '../shards/options.js';
import { type Command, COMMANDS, type CommandTable, type Outcome } from './commands.js';

type Job = RunOptions & { command: ShardedCommand; options: object };

async function onSlurm(job: Job, shards: number, cluster: ClusterOptions): Promise<Outcome> {
  const { runOnSlurm, slurmScriptFor } = await import('../shards/node-slurm.js');
  if (job.fileSystem) throw new InputError('--slurm needs its inputs as files, which the nodes can read');
  if (job.out === undefined) throw new InputError('--slurm needs --out, a folder that the nodes can write to');
  const request = { ...job, out: job.out, shards, sbatch: sbatchOptionsOf(cluster) };
  if (cluster.printScript) {
    const script = await slurmScriptFor(request);
    return { result: { script }, summary: script };
  }
  const run = await runOnSlurm(request);
  return run.failure ? run : { ...run, record: JSON.parse(await readFile(join(job.out, RECORD_NAME), 'utf8')) };
}

async function shardedCommand(name: ShardedCommand): Promise<Command<ClusterOptions>> {
  const whole = (await COMMANDS[name]()) as Command<object>;
  return {
    options: whole.options,
    common: { ...whole.common, ...CLUSTER_FLAGS },
    async run(all) {
      const { shard, slurm } = all;
      if (shard && slurm) throw new InputError('--shard cannot be used with --slurm');
      if (!slurm && (sbatchOptionsOf(all).length > 0 || all.printScript))
        throw new InputError("Slurm's options are for use with --slurm N");
      const rest = Object.fromEntries(Object.entries(all).filter(([option]) => !Object.hasOwn(CLUSTER_FLAGS, option)));
      const [options, common] = splitOptions<object>(rest, whole.options);
      const job: Job = { command: name, options, ...common };
      if (slurm) return onSlurm(job, slurm, all);
      if (!shard) return whole.run(rest);
      const { runShard } = await import('../shards/shard.js');
      return runShard({ ...job, shard: { index: shard[0], count: shard[1] } });
    },
  };
}

export async function monomersCommand(): Promise<Command<{ models: string[] }>> {
  const { downloadMonomers } = await import('../structure/restraints/node-download.js');
  return {
    options: MONOMERS_COMMAND,
    common: {},
    async run(options) {
      const result = await downloadMonomers(options);
      const { folder, fetched, kept, unknown } = result;
      const summary = `${folder}: ${fetched.length} files downloaded, ${kept.length} there already.`;
      const advice = 'Make a dictionary for each with AceDRG, Grade or eLBOW, and give it with --ligand FILE.cif.';
      const failure = unknown.length > 0 ? `the library has no ${unknown.join(', ')}. ${advice}` : undefined;
      return { result, summary, failure };
    },
  };
}

export async function buildSidecarCommand(): Promise<Command<{ native?: boolean }>> {
  const { buildSidecar } = await import('../runtime/sidecar/node-build.js');
  return {
    options: BUILD_SIDECAR_COMMAND,
    common: {},
    async run({ native }) {
      const path = await buildSidecar(native ? 'native' : 'cuda');
      return { result: { path }, summary: `Built ${path}. "isobit selftest" checks it.` };
    },
  };
}

export const NODE_COMMANDS: CommandTable = {
  ...COMMANDS,
  ...Object.fromEntries(SHARDED_COMMANDS.map((name) => [name, () => shardedCommand(name)])),
  monomers: monomersCommand,
  'build-sidecar': buildSidecarCommand,
};
