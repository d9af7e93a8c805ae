// The command line's side of Slurm: signals, the user's own words, and the shards of a program's job.
import { text } from 'node:stream/consumers';
import { AnalysisError, InputError } from '../base/errors.js';
import type { RunOptions } from '../job/options.js';
import type { Shard, ShardedCommand } from '../shards/commands.js';
import * as slurm from '../shards/node-slurm.js';
import { withMessages } from './messages.js';

interface Request {
  analysis: { name: string };
  options: RunOptions & { out: string };
  words: readonly string[];
  count: number;
  sbatch: readonly string[];
}

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;

const optionsOf = ({ analysis, options, words, count, sbatch }: Request): slurm.SlurmOptions => ({
  ...options,
  command: analysis.name as ShardedCommand,
  options: {},
  shards: count,
  sbatch,
  typed: { program: [process.execPath, process.argv[1]], words },
});

export const scriptFor = (request: Request): Promise<string> => slurm.slurmScriptFor(optionsOf(request));

export async function runOnSlurm(request: Request): Promise<slurm.SlurmRun> {
  const interrupt = new AbortController();
  const onSignal = (): void => interrupt.abort(new AnalysisError('interrupted'));
  for (const name of SIGNALS) process.on(name, onSignal);
  try {
    return await slurm.runOnSlurm({ ...optionsOf(request), signal: interrupt.signal });
  } finally {
    for (const name of SIGNALS) process.off(name, onSignal);
  }
}

export async function runShardOfInput(place: { shard: Shard; out: string }): Promise<void> {
  const { runShard } = await import('../shards/shard.js');
  const job = await text(process.stdin)
    .then(JSON.parse)
    .catch(() => {
      throw new InputError('standard input: it must give the job as JSON');
    });
  console.log((await withMessages(false, (callbacks) => runShard({ ...job, ...place, ...callbacks }))).summary);
}
