// The options of `validate`, `mr` and `simulate crystal`, and those of any command that reads merged data.
import type { Flags } from '../job/flags.js';

export interface DataOptions {
  /** Labels with commas between them, as `FP,SIGFP` or `I(+),SIGI(+),I(-),SIGI(-)`. */
  columns?: string;
  /** The label of the free flags, or `none`. */
  freeColumn?: string;
  /** The value that marks the free set. */
  freeFlag?: number;
  dMin?: number;
  dMax?: number;
  /** In place of the data file's own. */
  spaceGroup?: string;
  /** What the crystal scattered. By default it follows from the files. */
  radiation?: 'x-ray' | 'neutron' | 'electron';
}

export const DATA_FLAGS: Flags<DataOptions> = {
  columns: { value: 'labels', help: 'the measurements, as FP,SIGFP (default: detected)', text: true },
  freeColumn: { value: 'label', help: 'the column of free flags, or none (default: detected)', text: true },
  freeFlag: { value: 'n', help: 'the flag of the free set (default: detected)', range: [-1e6, 1e6], whole: true },
  dMin: { value: 'd', help: 'the high-resolution limit, in Å', range: [0.1, 1000] },
  dMax: { value: 'd', help: 'the low-resolution limit, in Å', range: [0.1, 1e6] },
  spaceGroup: { value: 'symbol', help: "the space group, in place of the data file's", text: true },
  radiation: {
    value: 'kind',
    help: 'what the crystal scattered (default: from the files)',
    text: ['x-ray', 'neutron', 'electron'],
  },
};

export interface MapOptions {
  /** What the CCP4 maps cover. A box around the asymmetric unit by default, which Coot and gemmi expand. */
  mapExtent?: 'asu' | 'cell' | 'model' | 'none';
  /** Also writes maps.cif, a structure-factor mmCIF. */
  sfCif?: boolean;
}

export const MAP_FLAGS: Flags<MapOptions> = {
  mapExtent: { value: 'part', help: 'what the CCP4 maps cover (default: asu)', text: ['asu', 'cell', 'model', 'none'] },
  sfCif: { value: '', help: 'also write the data and map coefficients as maps.cif', switch: true },
};

export interface BColumnOptions {
  /** What the model's B column holds. */
  bColumn?: 'auto' | 'b' | 'plddt';
}

const B_COLUMN_FLAGS: Flags<BColumnOptions> = {
  bColumn: { value: 'kind', help: "what the model's B column holds (default: auto)", text: ['auto', 'b', 'plddt'] },
};

/** How a model and its data are brought together. */
export interface FittingOptions extends BColumnOptions {
  /**
   * `auto` moves the model as one rigid body if that lowers R-work, and `chains` then moves each chain on its own.
   * `off` leaves it where it is.
   */
  rigidBody?: 'auto' | 'chains' | 'off';
  /** `auto` tries the other ways to index the data, and the model's own space group. */
  indexing?: 'auto' | 'given';
}

export const FITTING_FLAGS: Flags<FittingOptions> = {
  rigidBody: {
    value: 'mode',
    help: 'move the model, or each chain, if that fits better (default: auto)',
    text: ['auto', 'chains', 'off'],
  },
  indexing: {
    value: 'mode',
    help: "try other indexings and the model's space group (default: auto)",
    text: ['auto', 'given'],
  },
  ...B_COLUMN_FLAGS,
};

export interface ValidationOptions extends FittingOptions, MapOptions {}

export const VALIDATION_FLAGS: Flags<ValidationOptions> = { ...FITTING_FLAGS, ...MAP_FLAGS };

export interface SearchOptions extends BColumnOptions, MapOptions {
  /** The expected rms error of the search models' coordinates, in Å. */
  rms?: number;
  /** The resolution at which solutions are judged, in Å. By default it follows from the size of the job. */
  searchResolution?: number;
  /** `open` tries those that the measured absences allow, `all` every one of the point group, and `given` no other. */
  groups?: 'open' | 'all' | 'given';
  /** The greatest share of a body's trace that may clash. */
  clashes?: number;
}

export const SEARCH_FLAGS: Flags<SearchOptions> = {
  rms: {
    value: 'd',
    help: "the models' expected coordinate error, in Å (default: 0.9, then refined)",
    range: [0.2, 2.5],
  },
  searchResolution: { value: 'd', help: 'the finest resolution of the search, in Å', range: [0.5, 30] },
  groups: { value: 'which', help: 'the space groups to try (default: open)', text: ['open', 'all', 'given'] },
  clashes: { value: 'share', help: 'the share of Cα atoms that may clash (default: 0.1)', range: [0, 1] },
  ...B_COLUMN_FLAGS,
  ...MAP_FLAGS,
};

export interface CrystalSimulationOptions {
  /** In the asymmetric unit. Each has five atoms. */
  residues?: number;
  spaceGroup?: string;
  dMin?: number;
  /** The error of an amplitude of the mean size, as a share of it. */
  noise?: number;
  /** The rms error of start.pdb and search.pdb, in Å. */
  shake?: number;
}

export const CRYSTAL_SIMULATION_FLAGS: Flags<CrystalSimulationOptions> = {
  residues: { value: 'n', help: 'in the asymmetric unit (default: 150)', range: [10, 40_000], whole: true },
  spaceGroup: { value: 'symbol', help: 'the cell is made to suit it (default: P 21 21 21)', text: true },
  dMin: { value: 'd', help: 'the resolution, in Å (default: 2)', range: [0.7, 8] },
  noise: { value: 'share', help: 'the error of a mean amplitude (default: 0.08)', range: [0, 1] },
  shake: { value: 'd', help: 'the rms error of start.pdb and search.pdb, in Å (default: 0.4)', range: [0, 3] },
};
