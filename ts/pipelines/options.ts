// The options of the commands that join fields.
import { IMAGES } from '../diffraction/images/options.js';
import { SWEEP_GROUPS } from '../diffraction/process/options.js';
import {
  commandOptions,
  type OptionsOf,
  required,
  paths,
  option,
  texts,
  offSwitch,
  text,
  wholeBetween,
  oneOf,
} from '../job/option-schemas.js';
import { MODEL_AND_DATA, DATA_FLAGS, VALIDATION_FLAGS, SEARCH_FLAGS } from '../structure/options.js';
import { MODEL_FLAGS, REFINEMENT_FLAGS, DEFAULT_CYCLES } from '../structure/refinement/options.js';

export const PROCESS_COMMAND = commandOptions(
  'rotation images to a merged MTZ file, and with --model to a refined model',
  { ...IMAGES },
  { ...SWEEP_GROUPS, 'With a model:': MODEL_FLAGS, 'Refinement:': REFINEMENT_FLAGS },
);
export type ProcessOptions = OptionsOf<typeof PROCESS_COMMAND.shape>;

/** A model from a like crystal needs fewer cycles than a rough one. */
export const SOLVE_DEFAULTS = { cycles: 6, weightTrials: 'off' } as const;

export const SOLVE_COMMAND = commandOptions(
  'place and refine a model, add its waters, and find unexplained density or fit a ligand',
  {
    model: MODEL_AND_DATA.model,
    data: required('path', paths, 'each a merged or unmerged file, a folder of frames or a master file'),
  },
  {
    'Refinement:': {
      ...REFINEMENT_FLAGS,
      cycles: option(
        'n',
        wholeBetween(0, 200),
        `macro-cycles (default: ${SOLVE_DEFAULTS.cycles}, or ${DEFAULT_CYCLES} after a search)`,
      ),
      weightTrials: option(
        'mode',
        oneOf(['on', 'off']),
        'choose the weights by R-free, which takes twice as long (default: off)',
      ),
      ligand: option(
        'cif',
        texts,
        'a restraint dictionary; a molecule that the model lacks is fitted; may be repeated',
      ),
      waters: offSwitch("keep the model's waters as they are"),
    },
    'The data:': {
      ...DATA_FLAGS,
      reference: option('mtz', text, 'merged data whose free set is for frames and unmerged data'),
    },
    'Placement and maps:': { copies: MODEL_FLAGS.copies, ...VALIDATION_FLAGS, ...SEARCH_FLAGS },
  },
);

export type SolveOptions = OptionsOf<typeof SOLVE_COMMAND.shape>;
