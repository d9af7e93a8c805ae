import type { Command } from 'commander';
import { analysisCommand } from '../analysis-command.js';
import { DATA_HELP, withFittingFlags } from '../fitting-command.js';

export default (program: Command): void => {
  const command = program
    .command('fit')
    .description('fit a density to events by maximum likelihood')
    .argument('<data>', DATA_HELP);
  analysisCommand(withFittingFlags(command, 'fit'), async () => (await import('../../fitting/fit/fit.js')).fitAnalysis);
};
