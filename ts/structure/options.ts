// The options of `validate`, `mr` and `simulate crystal`, and those of any command that reads merged data.
import {
  required,
  between,
  commandOptions,
  oneOf,
  onSwitch,
  option,
  type OptionsOf,
  paths,
  text,
  wholeBetween,
} from '../job/option-schemas.js';

export const DATA_FLAGS = {
  columns: option('labels', text, 'the measurements, as FP,SIGFP (default: detected)'),
  freeColumn: option('label', text, 'the column of free flags, or none (default: detected)'),
  freeFlag: option('n', wholeBetween(-1e6, 1e6), 'the flag of the free set (default: detected)'),
  dMin: option('d', between(0.1, 1000), 'the high-resolution limit, in Å'),
  dMax: option('d', between(0.1, 1e6), 'the low-resolution limit, in Å'),
  spaceGroup: option('symbol', text, "the space group, in place of the data file's"),
  radiation: option(
    'kind',
    oneOf(['x-ray', 'neutron', 'electron']),
    'what the crystal scattered (default: from the files)',
  ),
  wavelength: option('λ', between(0.005, 20), "in Å, for f′ and f″ (default: the data file's)"),
};
export type DataOptions = OptionsOf<typeof DATA_FLAGS>;

export const MAP_FLAGS = {
  mapExtent: option('part', oneOf(['asu', 'cell', 'model', 'none']), 'what the CCP4 maps cover (default: asu)'),
  sfCif: onSwitch('also write the data and map coefficients as maps.cif'),
};
export type MapOptions = OptionsOf<typeof MAP_FLAGS>;

const B_COLUMN_FLAGS = {
  bColumn: option('kind', oneOf(['auto', 'b', 'plddt']), "what the model's B column holds (default: auto)"),
};
export type BColumnOptions = OptionsOf<typeof B_COLUMN_FLAGS>;

/** How a model and its data are brought together. */
export const FITTING_FLAGS = {
  rigidBody: option(
    'mode',
    oneOf(['auto', 'chains', 'off']),
    'move the model, or each chain, if that fits better (default: auto)',
  ),
  indexing: option('mode', oneOf(['auto', 'given']), "try other indexings and the model's space group (default: auto)"),
  dispersion: option('mode', oneOf(['auto', 'off']), 'add f′ at the wavelength, if that fits better (default: auto)'),
  ...B_COLUMN_FLAGS,
};
export type FittingOptions = OptionsOf<typeof FITTING_FLAGS>;

export const VALIDATION_FLAGS = { ...FITTING_FLAGS, ...MAP_FLAGS };
export type ValidationOptions = OptionsOf<typeof VALIDATION_FLAGS>;

export const SEARCH_FLAGS = {
  rms: option(
    'd',
    between(0.2, 2.5),
    "the models' expected coordinate error, in Å (default: 0.9 or by identity, then refined)",
  ),
  searchResolution: option('d', between(0.5, 30), 'the finest resolution of the search, in Å'),
  groups: option('which', oneOf(['open', 'all', 'given']), 'the space groups to try (default: open)'),
  sequence: option('fasta', text, "the crystal's sequences, to which the search models are pruned"),
  domains: option('mode', oneOf(['auto', 'on', 'off']), 'seek domains apart (default: auto, for predicted models)'),
  tncs: option('mode', oneOf(['auto', 'off']), 'allow for copies that a translation relates (default: auto)'),
  clashes: option('share', between(0, 1), 'the share of Cα atoms that may clash (default: 0.1)'),
  ...B_COLUMN_FLAGS,
  ...MAP_FLAGS,
};
export type SearchOptions = OptionsOf<typeof SEARCH_FLAGS>;

export const CRYSTAL_SIMULATION_FLAGS = {
  residues: option('n', wholeBetween(10, 40_000), 'in the asymmetric unit (default: 150)'),
  spaceGroup: option('symbol', text, 'the cell is made to suit it (default: P 21 21 21)'),
  dMin: option('d', between(0.7, 8), 'the resolution, in Å (default: 2)'),
  noise: option('share', between(0, 1), 'the error of a mean amplitude (default: 0.08)'),
  shake: option('d', between(0, 3), 'the rms error of start.pdb and search.pdb, in Å (default: 0.4)'),
};
export type CrystalSimulationOptions = OptionsOf<typeof CRYSTAL_SIMULATION_FLAGS>;

const MERGED_DATA = required('file', text, 'a merged MTZ, structure-factor mmCIF or SCALEPACK file');
export const MODEL_AND_DATA = { model: required('file', text, 'a PDB or mmCIF file'), data: MERGED_DATA };

export const VALIDATE_COMMAND = commandOptions(
  'score a model against merged data, make its maps, and say whether it fits',
  { ...MODEL_AND_DATA },
  { 'The data:': DATA_FLAGS, 'The model and its maps:': VALIDATION_FLAGS },
);
export type ValidateOptions = OptionsOf<typeof VALIDATE_COMMAND.shape>;

export const MR_COMMAND = commandOptions(
  'place search models in a crystal by molecular replacement',
  { data: MERGED_DATA },
  {
    'The data:': DATA_FLAGS,
    'The search:': {
      search: required(
        'model',
        paths,
        'a PDB or mmCIF file for each component; model.pdb:2 asks for two copies, and a.pdb,b.pdb is an ensemble',
      ),
      ...SEARCH_FLAGS,
    },
  },
);
export type MrOptions = OptionsOf<typeof MR_COMMAND.shape>;

export const SIMULATE_CRYSTAL_COMMAND = commandOptions(
  'merged data of a made-up protein, with models of it',
  {},
  { 'The crystal:': CRYSTAL_SIMULATION_FLAGS },
);
