import type { Command } from 'commander';
import { CRYSTAL_FLAGS } from '../../diffraction/process/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags, withImages, withSpotFlags } from '../image-flags.js';
import { withMergingFlags, withPartialFlags } from '../merging-flags.js';

export default (program: Command): void => {
  const command = program.command('process').description('rotation images to a merged MTZ file');
  withFlags(command, 'Indexing and integration:', CRYSTAL_FLAGS);
  withPartialFlags(withMergingFlags(withSpotFlags(withImages(command))));
  command.option('--all-spots', 'search every frame of a long sweep for spots, not a fifth of them');
  command.option('--no-prescan', "do not look for hot pixels, the beam stop's shadow and the beam centre");
  analysisCommand(command, async () => (await import('../../diffraction/process/process.js')).processAnalysis);
};
