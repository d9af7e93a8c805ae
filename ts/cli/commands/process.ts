import type { Command } from 'commander';
import { MERGING_FLAGS, PARTIAL_FLAGS } from '../../diffraction/merging/options.js';
import { CRYSTAL_FLAGS } from '../../diffraction/process/options.js';
import { MODEL_FLAGS } from '../../structure/refinement/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';
import { withImages, withSpotFlags } from '../image-flags.js';
import { withRefinementFlags } from '../refinement-flags.js';

export default (program: Command): void => {
  const command = program
    .command('process')
    .description('rotation images to a merged MTZ file, and with --model to a refined model');
  withFlags(command, 'Indexing and integration:', CRYSTAL_FLAGS);
  withFlags(withSpotFlags(withImages(command)), 'Scaling and merging:', { ...MERGING_FLAGS, ...PARTIAL_FLAGS });
  command.option('--all-spots', 'search every frame of a long sweep for spots, not a fifth of them');
  command.option('--no-prescan', "do not look for hot pixels, the beam stop's shadow and the beam centre");
  withRefinementFlags(withFlags(command, 'With a model:', MODEL_FLAGS));
  analysisCommand(command, async () => (await import('../../pipelines/process.js')).processAnalysis);
};
