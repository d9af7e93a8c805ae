import type { Command } from 'commander';
import { VERIFY_COMMAND } from '../../checks/options.js';
import { backendOption, threadsOption } from '../arguments.js';
import { withOptions } from '../flags.js';

export default (program: Command): void =>
  void withOptions(program.command('verify'), VERIFY_COMMAND)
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
