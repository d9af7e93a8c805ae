import type { Command } from 'commander';
import { analysisCommand } from '../analysis-command.js';
import { DATA_HELP, withFittingFlags } from '../fitting-command.js';

export default (program: Command): void => {
  const command = program
    .command('scan')
    .description('χ² or the likelihood on a grid of parameters, with marginals and the evidence')
    .argument('<data>', DATA_HELP);
  analysisCommand(
    withFittingFlags(command, 'scan'),
    async () => (await import('../../fitting/scan/scan.js')).scanAnalysis,
  );
};
