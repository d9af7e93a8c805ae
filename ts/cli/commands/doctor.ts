import type { Command } from 'commander';
import { DOCTOR_COMMAND } from '../../checks/options.js';
import { withOptions } from '../flags.js';

export default (program: Command): void =>
  void withOptions(program.command('doctor'), DOCTOR_COMMAND)
    .option('--json', 'print the findings as JSON')
    .action(async ({ json }) => {
      const { describeDiagnosis, doctor } = await import('../../checks/doctor.js');
      const diagnosis = await doctor();
      console.log(json ? JSON.stringify(diagnosis, null, 2) : describeDiagnosis(diagnosis));
      process.exitCode = diagnosis.backends.some(({ works }) => works) ? 0 : 1;
    });
