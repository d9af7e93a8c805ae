import type { Command } from 'commander';

export default (program: Command): void =>
  void program
    .command('doctor')
    .description('say which backends work here, and how to get the others')
    .option('--json', 'print the findings as JSON')
    .action(async ({ json }) => {
      const { describeDiagnosis, doctor } = await import('../../checks/doctor.js');
      const diagnosis = await doctor();
      console.log(json ? JSON.stringify(diagnosis, null, 2) : describeDiagnosis(diagnosis));
      process.exitCode = diagnosis.backends.some(({ works }) => works) ? 0 : 1;
    });
