import type { Command } from 'commander';
import { DATA_FLAGS, SEARCH_FLAGS } from '../../structure/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';

export default (program: Command): void => {
  const command = program
    .command('mr')
    .description('place search models in a crystal by molecular replacement')
    .argument('<data>', 'a merged MTZ or structure-factor mmCIF file')
    .requiredOption('--search <model...>', 'a PDB or mmCIF file for each component; model.pdb:2 asks for two copies');
  analysisCommand(
    withFlags(withFlags(command, 'The data:', DATA_FLAGS), 'The search:', SEARCH_FLAGS),
    async () => (await import('../../structure/replacement/mr.js')).mrAnalysis,
  );
};
