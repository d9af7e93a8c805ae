import type { Command } from 'commander';
import { SOURCE_FLAGS } from '../../cubes/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';

export default (program: Command): void => {
  const command = program
    .command('find-sources')
    .description('find and measure the sources in a spectral-line cube')
    .argument('<cube>', 'a FITS file');
  analysisCommand(
    withFlags(command, 'The search:', SOURCE_FLAGS),
    async () => (await import('../../cubes/find-sources.js')).findSourcesAnalysis,
  );
};
