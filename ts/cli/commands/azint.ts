import type { Command } from 'commander';
import { AZIMUTHAL_FLAGS } from '../../diffraction/images/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';
import { withImages } from '../image-flags.js';

export default (program: Command): void =>
  analysisCommand(
    withFlags(
      withImages(program.command('azint').description('integrate detector images azimuthally, and sum regions')),
      'Integration:',
      AZIMUTHAL_FLAGS,
    )
      .option('--prescan', "first mask hot pixels and the beam stop's shadow")
      .option('--find-beam-centre', 'integrate about the centre that the rings or the background show')
      .option('--per-frame', "also write each frame's own profile"),
    async () => (await import('../../diffraction/images/commands/azint.js')).azintAnalysis,
  );
