import type { Command } from 'commander';
import { backendOption, threadsOption } from '../arguments.js';

export default (program: Command): void =>
  void program
    .command('selftest')
    .description('check every engine against the digests shipped with the package')
    .addOption(backendOption('check this one beside WebAssembly (default: all that are present)'))
    .addOption(threadsOption())
    .option('--only <prefix>', 'check only the engines whose names start so')
    .option('--json', 'print the findings as JSON')
    .action(async ({ json, ...options }) => {
      const { describeSelftest, selftest } = await import('../../checks/selftest.js');
      const { withMessages } = await import('../messages.js');
      const findings = await withMessages(false, (callbacks) => selftest({ ...options, ...callbacks }));
      console.log(json ? JSON.stringify(findings, null, 2) : describeSelftest(findings));
      process.exitCode = findings.passed ? 0 : 1;
    });
