// The options of the commands that join fields.
import { IMAGES } from '../diffraction/images/options.js';
import { SWEEP_GROUPS } from '../diffraction/process/options.js';
import { commandOptions, type OptionsOf } from '../job/option-schemas.js';
import { MODEL_FLAGS, REFINEMENT_FLAGS } from '../structure/refinement/options.js';

export const PROCESS_COMMAND = commandOptions(
  'rotation images to a merged MTZ file, and with --model to a refined model',
  { ...IMAGES },
  { ...SWEEP_GROUPS, 'With a model:': MODEL_FLAGS, 'Refinement:': REFINEMENT_FLAGS },
);
export type ProcessOptions = OptionsOf<typeof PROCESS_COMMAND.shape>;
