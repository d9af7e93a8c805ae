import type { Command } from 'commander';
import { TRACE_FLAGS } from '../../neutrons/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';

export default (program: Command): void => {
  const command = program
    .command('trace')
    .description('trace neutrons through an instrument and its sample')
    .argument('<instrument>', 'a McStas .instr file')
    .argument('[assignments...]', 'values of its parameters, as NAME=VALUE');
  analysisCommand(
    withFlags(command, 'The run:', TRACE_FLAGS),
    async () => (await import('../../neutrons/trace.js')).traceAnalysis,
  );
};
