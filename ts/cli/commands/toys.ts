import type { Command } from 'commander';
import { analysisCommand } from '../analysis-command.js';
import { withFittingFlags } from '../fitting-command.js';

export default (program: Command): void => {
  const command = program
    .command('toys')
    .description('fit many samples generated from a density, and show their pulls')
    .argument('[data]', 'real events, for their number and any column that the model is conditional on');
  analysisCommand(
    withFittingFlags(command, 'toys'),
    async () => (await import('../../fitting/toys/toys.js')).toysAnalysis,
  );
};
