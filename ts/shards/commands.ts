import { InputError } from '../base/errors.js';

/** The commands whose work goes through `divide`, and so can be cut into shards. */
export const SHARDED_COMMANDS = ['trace', 'find-sources', 'stills', 'spots', 'scan', 'toys', 'solve'] as const;
export type ShardedCommand = (typeof SHARDED_COMMANDS)[number];

export const isSharded = (command: string): command is ShardedCommand =>
  SHARDED_COMMANDS.includes(command as ShardedCommand);

export function checkSharded(command: string): void {
  if (!isSharded(command)) throw new InputError(`only ${SHARDED_COMMANDS.join(', ')} have shards, not "${command}"`);
}

export const MAX_SHARDS = 100_000;

/** Shard `index`, from 0, of `count`. */
export interface Shard {
  index: number;
  count: number;
}

export const shardText = ({ index, count }: Shard): string => `${index}/${count}`;
export const partName = ({ index, count }: Shard): string => `part-${index}-of-${count}`;
