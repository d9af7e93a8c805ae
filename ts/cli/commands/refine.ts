import type { Command } from 'commander';
import { DATA_FLAGS, VALIDATION_FLAGS } from '../../structure/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';
import { withRefinementFlags } from '../refinement-flags.js';

export default (program: Command): void => {
  const command = program
    .command('refine')
    .description('refine a placed model against merged data, with restraints')
    .argument('<model>', 'a PDB or mmCIF file')
    .argument('<data>', 'an MTZ or structure-factor mmCIF file');
  withFlags(withRefinementFlags(command), 'Data, placement and maps:', { ...DATA_FLAGS, ...VALIDATION_FLAGS });
  analysisCommand(command, async () => (await import('../../structure/refinement/refine.js')).refineAnalysis);
};
