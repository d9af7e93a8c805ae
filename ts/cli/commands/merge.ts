import type { Command } from 'commander';
import { analysisCommand } from '../analysis-command.js';
import { withMergingFlags } from '../merging-flags.js';

export default (program: Command): void =>
  analysisCommand(
    withMergingFlags(
      program
        .command('merge')
        .description('find the symmetry of unmerged intensities, scale them and merge them')
        .argument('<unmerged...>', 'unmerged MTZ, XDS_ASCII.HKL or INTEGRATE.HKL files'),
    ).option('--unscale', "divide out an MTZ file's SCALEUSED first"),
    async () => (await import('../../diffraction/merging/merge.js')).mergeAnalysis,
  );
