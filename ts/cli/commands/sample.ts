import type { Command } from 'commander';
import { analysisCommand } from '../analysis-command.js';
import { DATA_HELP, withFittingFlags } from '../fitting-command.js';

export default (program: Command): void => {
  const command = program
    .command('sample')
    .description('draw from a posterior by Markov chains')
    .argument('<data>', DATA_HELP);
  analysisCommand(
    withFittingFlags(command, 'sample'),
    async () => (await import('../../fitting/sample/sample.js')).sampleAnalysis,
  );
};
