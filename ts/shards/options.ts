// The options of `gather`, and those of the commands that can be cut into shards.
import { MOVED_INPUTS } from '../checks/options.js';
import {
  commandOptions,
  numbers,
  onSwitch,
  option,
  type OptionsOf,
  paths,
  required,
  text,
  texts,
  wholeBetween,
} from '../job/option-schemas.js';
import { MAX_SHARDS } from './commands.js';

export const GATHER_COMMAND = commandOptions(
  'join the parts that --shard wrote into the results of a single run',
  { parts: required('dirs', paths, 'the folders that hold the parts') },
  { 'Options:': MOVED_INPUTS },
);

/** These go to sbatch under their own names. */
export const SBATCH_FLAGS = {
  partition: option('name', text, 'the partition for --slurm'),
  account: option('name', text, 'the account for --slurm'),
  time: option('limit', text, 'the time limit of each job, as in 2:00:00'),
  gpus: option('count', text, 'the cards for each job, as in 1 or a100:2'),
};

export const CLUSTER_FLAGS = {
  shard: option(
    'I/N',
    numbers(wholeBetween(0, MAX_SHARDS), 2),
    'compute only part I, from 0, of N; isobit gather joins the parts',
  ),
  slurm: option('N', wholeBetween(1, MAX_SHARDS), 'submit N shards and their gather to Slurm, and wait'),
  ...SBATCH_FLAGS,
  sbatch: option('option', texts, 'any other option of sbatch, as in --sbatch=--mem=8G; repeat it'),
  printScript: onSwitch('print the script that submits the jobs, and submit nothing'),
};
export type ClusterOptions = OptionsOf<typeof CLUSTER_FLAGS>;

/** Whole options of sbatch, as in "--partition=gpu". */
export function sbatchOptionsOf(options: Omit<ClusterOptions, 'shard'>): string[] {
  const named = Object.keys(SBATCH_FLAGS) as (keyof typeof SBATCH_FLAGS)[];
  const given = named.filter((name) => options[name] !== undefined);
  return [...given.map((name) => `--${name}=${options[name]}`), ...(options.sbatch ?? [])];
}
