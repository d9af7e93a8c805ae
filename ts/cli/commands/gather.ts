import type { Command } from 'commander';
import { printOutcome } from '../analysis-command.js';
import { backendOption, threadsOption } from '../arguments.js';

export default (program: Command): void =>
  void program
    .command('gather')
    .description('join the parts that --shard wrote into the results of a single run')
    .argument('<dirs...>', 'the folders that hold the parts')
    .option('--out <dir>', 'the folder for the results', 'isobit-gather')
    .option('--inputs <paths...>', 'files or folders where the inputs now are')
    .addOption(backendOption('where the engines run').default('auto'))
    .addOption(threadsOption())
    .option('--json', 'print result.json instead of the summary')
    .option('--quiet', 'print no progress')
    .action(async (parts: string[], { json, quiet, ...options }) => {
      const { gather } = await import('../../shards/gather.js');
      const { withMessages } = await import('../messages.js');
      printOutcome(await withMessages(quiet, (callbacks) => gather({ parts, ...options, ...callbacks })), json);
    });
