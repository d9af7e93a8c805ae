import type { Command } from 'commander';
import { analysisCommand } from '../analysis-command.js';
import { withImages, withSpotFlags } from '../image-flags.js';

export default (program: Command): void =>
  analysisCommand(
    withSpotFlags(withImages(program.command('spots').description('find the strong spots in detector images')))
      .option('--prescan', "first mask hot pixels and the beam stop's shadow, and look for the beam centre")
      .option('--pixels', "also write every spot's strong pixels"),
    async () => (await import('../../diffraction/images/commands/spots.js')).spotsAnalysis,
  );
