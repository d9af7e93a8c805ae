// The options of the commands that need the network or a compiler.
import { commandOptions, onSwitch, option, paths, required, text, texts } from '../job/option-schemas.js';

export const MONOMERS_COMMAND = commandOptions(
  'download the CCP4 monomer library entries that models need, for refinement',
  { models: required('files', paths, 'PDB or mmCIF files') },
  {
    'Options:': {
      into: option('dir', text, 'the folder to fill (default: the cache, where refinement looks)'),
      from: option(
        'url',
        text,
        'a mirror of the library (default: a pinned commit of MonomerLibrary/monomers on GitHub)',
      ),
      digests: option(
        'url',
        text,
        "the git trees to check a mirror's files against (default: GitHub's, without --from)",
      ),
      ligand: option('cif...', texts, 'your own dictionaries, whose monomers need no download'),
    },
  },
);

export const BUILD_SIDECAR_COMMAND = commandOptions(
  'compile the CUDA sidecar for this machine (Linux)',
  {},
  { 'Options:': { native: onSwitch('compile the sidecar without CUDA instead') } },
);
