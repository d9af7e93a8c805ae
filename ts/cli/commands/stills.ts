import type { Command } from 'commander';
import { MERGING_FLAGS } from '../../diffraction/merging/options.js';
import { CRYSTAL_FLAGS } from '../../diffraction/process/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';
import { withImages, withSpotFlags } from '../image-flags.js';

export default (program: Command): void => {
  const command = program
    .command('stills')
    .description('index serial stills with a known --cell, integrate and merge them');
  withSpotFlags(withImages(withFlags(command, 'Indexing and integration:', CRYSTAL_FLAGS)));
  withFlags(command, 'Scaling and merging:', MERGING_FLAGS);
  command.option('--no-prescan', "do not look for hot pixels and the beam stop's shadow");
  analysisCommand(command, async () => (await import('../../diffraction/stills/stills.js')).stillsAnalysis);
};
