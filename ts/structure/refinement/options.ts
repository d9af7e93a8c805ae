// The options of refinement, which `refine` and `process --model` share.
import {
  between,
  commandOptions,
  oneOf,
  option,
  type OptionsOf,
  text,
  texts,
  wholeBetween,
  onSwitch,
} from '../../job/option-schemas.js';
import { SEARCH_FLAGS, VALIDATION_FLAGS, DATA_FLAGS, MODEL_AND_DATA } from '../options.js';

export const DEFAULT_CYCLES = 8;

const AUTO_ON_OFF = oneOf(['auto', 'on', 'off']);

export const REFINEMENT_FLAGS = {
  monlib: option(
    'dir',
    text,
    'a CCP4 monomer library (default: $CLIBD_MON, what "isobit monomers" fetched, or the package\'s own)',
  ),
  ligand: option('cif', texts, 'a restraint dictionary of your own; may be repeated'),
  cycles: option('n', wholeBetween(0, 200), `macro-cycles (default: ${DEFAULT_CYCLES})`),
  adp: option(
    'model',
    oneOf(['auto', 'anisotropic', 'isotropic', 'group']),
    "each atom's displacement, or two B a residue (default: auto)",
  ),
  tls: option('groups', oneOf(['auto', 'file', 'found', 'chains', 'off']), 'the TLS groups to refine (default: auto)'),
  occupancies: option('mode', AUTO_ON_OFF, 'refine those of conformations and of partial ligands (default: auto)'),
  twin: option('mode', oneOf(['auto', 'off']), 'refine as a twin where a law shows (default: auto)'),
  target: option('kind', oneOf(['auto', 'amplitudes', 'intensities']), 'what the likelihood is of (default: auto)'),
  ncs: option('mode', AUTO_ON_OFF, 'restrain copies of a chain to be locally alike (default: auto)'),
  jellyBody: option('mode', AUTO_ON_OFF, 'damp the changes of local distances (default: auto)'),
  referenceModel: option('file', text, 'a better-known model whose local distances restrain this one, or none'),
  omit: option('residues', texts, 'also make a map without these, as LIG, A/301 or A/10-15; may be repeated'),
  weight: option('w', between(0.001, 1000), 'the weight of the data against the restraints (default: by trials)'),
  bWeight: option('w', between(0, 1000), 'the weight of similarity in B (default: by trials)'),
  weightTrials: option(
    'mode',
    oneOf(['on', 'off']),
    'choose the weights by R-free, or from the geometry alone (default: on)',
  ),
  hydrogens: option(
    'use',
    oneOf(['riding', 'write', 'none']),
    'use riding hydrogens, also write them, or use none (default: write them if the model has any)',
  ),
  keep: option(
    'model',
    oneOf(['better', 'refined']),
    'write the better of the start and the result, or always the result (default: better)',
  ),
  trialsAtOnce: option(
    'n',
    wholeBetween(1, 16),
    'weight trials side by side; no result depends on it (default: as fit)',
  ),
};
export type RefinementOptions = OptionsOf<typeof REFINEMENT_FLAGS>;

/** What `process` takes with a model, besides the options of refinement. */
export const MODEL_FLAGS = {
  model: option('file', text, 'a PDB or mmCIF model to place, if need be, and to refine'),
  copies: option('n', wholeBetween(1, 200), 'copies to search for (default: as many as are found)'),
  ...VALIDATION_FLAGS,
  ...SEARCH_FLAGS,
};
export type ModelOptions = OptionsOf<typeof MODEL_FLAGS>;

export const REFINE_COMMAND = commandOptions(
  'refine a placed model against merged data, with restraints',
  { ...MODEL_AND_DATA },
  {
    'Refinement:': { ...REFINEMENT_FLAGS, waters: onSwitch('add and remove waters') },
    'Data, placement and maps:': { ...DATA_FLAGS, ...VALIDATION_FLAGS },
  },
);
export type RefineOptions = OptionsOf<typeof REFINE_COMMAND.shape>;
