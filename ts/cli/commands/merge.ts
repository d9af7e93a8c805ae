import type { Command } from 'commander';
import { MERGING_FLAGS } from '../../diffraction/merging/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';

export default (program: Command): void =>
  analysisCommand(
    withFlags(
      program
        .command('merge')
        .description('find the symmetry of unmerged intensities, scale them and merge them')
        .argument('<unmerged...>', 'unmerged MTZ, XDS_ASCII.HKL or INTEGRATE.HKL files'),
      'Scaling and merging:',
      MERGING_FLAGS,
    ).option('--unscale', "divide out an MTZ file's SCALEUSED first"),
    async () => (await import('../../diffraction/merging/merge.js')).mergeAnalysis,
  );
