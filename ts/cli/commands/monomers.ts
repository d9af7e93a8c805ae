import type { Command } from 'commander';
import { InputError } from '../../base/errors.js';

export default (program: Command): void =>
  void program
    .command('monomers')
    .description('download the CCP4 monomer library entries that models need, for refinement')
    .argument('<models...>', 'PDB or mmCIF files')
    .option('--into <dir>', 'the folder to fill (default: the cache, where refinement looks)')
    .option('--from <url>', 'a mirror of the library (default: a pinned commit of MonomerLibrary/monomers on GitHub)')
    .option('--digests <url>', "the git trees to check a mirror's files against (default: GitHub's, without --from)")
    .option('--ligand <cif...>', 'your own dictionaries, whose monomers need no download')
    .action(async (models: string[], flags) => {
      const { downloadMonomers } = await import('../../structure/restraints/node-download.js');
      const { folder, fetched, kept, unknown } = await downloadMonomers({ models, ...flags });
      console.log(`${folder}: ${fetched.length} files downloaded, ${kept.length} there already.`);
      if (unknown.length)
        throw new InputError(
          `the library has no ${unknown.join(', ')}. Make a dictionary for each with AceDRG, Grade or eLBOW, and give it with --ligand FILE.cif.`,
        );
    });
