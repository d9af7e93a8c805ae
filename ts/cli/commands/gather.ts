import type { Command } from 'commander';
import { GATHER_COMMAND } from '../../shards/options.js';
import { printOutcome } from '../analysis-command.js';
import { backendOption, threadsOption } from '../arguments.js';
import { withOptions } from '../flags.js';
import { shard } from '../shard-flags.js';

export default (program: Command): void => {
  withOptions(program.command('gather'), GATHER_COMMAND)
    .option('--out <dir>', 'the folder for the results', 'isobit-gather')
    .addOption(backendOption('where the engines run').default('auto'))
    .addOption(threadsOption())
    .option('--json', 'print result.json instead of the summary')
    .option('--quiet', 'print no progress')
    .action(async (parts: string[], { json, quiet, ...options }) => {
      const { gather } = await import('../../shards/gather.js');
      const { withMessages } = await import('../messages.js');
      printOutcome(await withMessages(quiet, (callbacks) => gather({ parts, ...options, ...callbacks })), json);
    });
  // What the jobs that `runOnSlurm` submits for a program run: it has options, and no command line.
  program
    .command('run-shard', { hidden: true })
    .description('run a shard of the job that standard input gives as JSON')
    .requiredOption('--shard <I/N>', 'which', shard)
    .requiredOption('--out <dir>', 'the folder for the part')
    .action(async (place) => (await import('../slurm.js')).runShardOfInput(place));
};
