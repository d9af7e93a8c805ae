import type { Command } from 'commander';
import { analysisCommand } from '../analysis-command.js';
import { DATA_HELP, withFittingFlags } from '../fitting-command.js';

export default (program: Command): void => {
  const command = program
    .command('curve')
    .description('fit a formula to data by least squares')
    .argument('<data>', DATA_HELP);
  analysisCommand(
    withFittingFlags(command, 'curve'),
    async () => (await import('../../fitting/curve/curve.js')).curveAnalysis,
  );
};
