// The options of refinement, which `refine` and `process --model` share. It loads nothing heavy, as --help reads it.
import type { Flags } from '../../job/flags.js';
import { SEARCH_FLAGS, type SearchOptions, VALIDATION_FLAGS, type ValidationOptions } from '../options.js';

export interface RefinementOptions {
  /** The folder of a CCP4 monomer library. By default `$CLIBD_MON`, or else what `isobit monomers` has downloaded. */
  monlib?: string;
  /** Restraint dictionaries in CIF, whose monomers, links and modifications replace the library's. */
  ligand?: string[];
  /** Macro-cycles. */
  cycles?: number;
  /** Of the likelihood beside the restraints. Without it, trials choose. */
  weight?: number;
  /** Of the similarity of neighbouring B. Without it, trials choose. */
  bWeight?: number;
  /** `riding` uses hydrogens but leaves them out of the output; `write` is the default for a model that has them. */
  hydrogens?: 'riding' | 'write' | 'none';
  /** `better` writes the starting model where refinement has made it worse, and `refined` never does. */
  keep?: 'better' | 'refined';
  /** How many weight trials may run at once. Results do not depend on it. */
  trialsAtOnce?: number;
}

export const DEFAULT_CYCLES = 8;

export const REFINEMENT_FLAGS: Flags<RefinementOptions> = {
  monlib: {
    value: 'dir',
    text: true,
    help: 'a CCP4 monomer library (default: $CLIBD_MON, or what "isobit monomers" fetched)',
  },
  ligand: { value: 'cif', list: true, help: 'a restraint dictionary of your own; may be repeated' },
  cycles: { value: 'n', range: [0, 200], whole: true, help: `macro-cycles (default: ${DEFAULT_CYCLES})` },
  weight: {
    value: 'w',
    range: [0.001, 1000],
    help: 'the weight of the data against the restraints (default: by trials)',
  },
  bWeight: { value: 'w', range: [0, 1000], help: 'the weight of similarity in B (default: by trials)' },
  hydrogens: {
    value: 'use',
    text: ['riding', 'write', 'none'],
    help: 'use riding hydrogens, also write them, or use none (default: write them if the model has any)',
  },
  keep: {
    value: 'model',
    text: ['better', 'refined'],
    help: 'write the better of the start and the result, or always the result (default: better)',
  },
  trialsAtOnce: {
    value: 'n',
    range: [1, 16],
    whole: true,
    help: 'weight trials side by side; no result depends on it (default: as fit)',
  },
};

/** What `process` takes with a model, besides the options of refinement. */
export interface ModelOptions extends ValidationOptions, SearchOptions {
  /** A PDB or mmCIF file, to fit to the merged data, search with if it does not fit, and refine. */
  model?: string;
  /** Of the model in the asymmetric unit, if there is a search. By default as many as are found. */
  copies?: number;
}

export const MODEL_FLAGS: Flags<ModelOptions> = {
  model: { value: 'file', text: true, help: 'a PDB or mmCIF model to place, if need be, and to refine' },
  copies: { value: 'n', range: [1, 200], whole: true, help: 'copies to search for (default: as many as are found)' },
  ...VALIDATION_FLAGS,
  ...SEARCH_FLAGS,
};
