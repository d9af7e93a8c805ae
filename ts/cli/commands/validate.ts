import type { Command } from 'commander';
import { DATA_FLAGS, VALIDATION_FLAGS } from '../../structure/options.js';
import { analysisCommand } from '../analysis-command.js';
import { withFlags } from '../flags.js';

export default (program: Command): void => {
  const command = program
    .command('validate')
    .description('score a model against merged data, make its maps, and say whether it fits')
    .argument('<model>', 'a PDB or mmCIF file')
    .argument('<data>', 'a merged MTZ or structure-factor mmCIF file');
  analysisCommand(
    withFlags(withFlags(command, 'The data:', DATA_FLAGS), 'The model and its maps:', VALIDATION_FLAGS),
    async () => (await import('../../structure/validation/validate.js')).validateAnalysis,
  );
};
