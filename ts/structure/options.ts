// The options of `validate` and `mr`, and those of any command that reads merged data.
import type { Flags } from '../runtime/flags.js';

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
}

export const DATA_FLAGS: Flags<DataOptions> = {
  columns: { value: 'labels', help: 'the measurements, as FP,SIGFP (default: detected)', text: true },
  freeColumn: { value: 'label', help: 'the column of free flags, or none (default: detected)', text: true },
  freeFlag: { value: 'n', help: 'the flag of the free set (default: detected)', range: [-1e6, 1e6], whole: true },
  dMin: { value: 'd', help: 'the high-resolution limit, in Å', range: [0.1, 1000] },
  dMax: { value: 'd', help: 'the low-resolution limit, in Å', range: [0.1, 1e6] },
  spaceGroup: { value: 'symbol', help: "the space group, in place of the data file's", text: true },
};

export interface MapOptions {
  /** What the CCP4 maps cover. A box around the asymmetric unit by default, which Coot and gemmi expand. */
  mapExtent?: 'asu' | 'cell' | 'model' | 'none';
}

export const MAP_FLAGS: Flags<MapOptions> = {
  mapExtent: { value: 'part', help: 'what the CCP4 maps cover (default: asu)', text: ['asu', 'cell', 'model', 'none'] },
};
