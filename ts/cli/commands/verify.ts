import type { Command } from 'commander';
import { backendOption, threadsOption } from '../arguments.js';

export default (program: Command): void =>
  void program
    .command('verify')
    .description('rerun a recorded run, and check that its outputs are reproduced')
    .argument('<dir>', 'the folder that holds run.json')
    .option('--inputs <paths...>', 'files or folders where the inputs now are')
    .addOption(backendOption('where the rerun happens').default('auto'))
    .addOption(threadsOption())
    .option('--json', 'print the findings as JSON')
    .option('--quiet', 'print no progress')
    .action(async (dir: string, { json, quiet, ...options }) => {
      const { describeVerification, verify } = await import('../../checks/verify.js');
      const { withMessages } = await import('../messages.js');
      const verification = await withMessages(quiet, (callbacks) => verify({ dir, ...options, ...callbacks }));
      console.log(json ? JSON.stringify(verification, null, 2) : describeVerification(verification));
      process.exitCode = verification.reproduced ? 0 : 1;
    });
