import type { Command } from 'commander';
import { SELFTEST_COMMAND } from '../../checks/options.js';
import { backendOption, threadsOption } from '../arguments.js';
import { withOptions } from '../flags.js';

export default (program: Command): void =>
  void withOptions(program.command('selftest'), SELFTEST_COMMAND)
    .addOption(backendOption('check this one beside WebAssembly (default: all that are present)'))
    .addOption(threadsOption())
    .option('--json', 'print the findings as JSON')
    .action(async ({ json, ...options }) => {
      const { describeSelftest, selftest } = await import('../../checks/selftest.js');
      const { withMessages } = await import('../messages.js');
      const findings = await withMessages(false, (callbacks) => selftest({ ...options, ...callbacks }));
      console.log(json ? JSON.stringify(findings, null, 2) : describeSelftest(findings));
      process.exitCode = findings.passed ? 0 : 1;
    });
