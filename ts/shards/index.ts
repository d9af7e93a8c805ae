// What the package exports of shards. Each loads when first called: between them they reach six commands.
import type { Run } from '../job/run-analysis.js';
import type { GatherOptions } from './gather.js';
import type { ShardOptions, ShardResult, ShardRun } from './shard.js';

export type { GatherOptions, ShardOptions, ShardResult, ShardRun };

/** Computes one share of a job, and stores it as a part. */
export const runShard = async (options: ShardOptions): Promise<ShardRun> =>
  (await import('./shard.js')).runShard(options);

/** Joins the parts of a job into the files of a single run. */
export const gather = async (options: GatherOptions): Promise<Run<unknown>> =>
  (await import('./gather.js')).gather(options);
