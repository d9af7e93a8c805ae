// What the writers of the data files are given.
import type { MergingResult } from '../result-schemas.js';
import type { Lattice } from '../symmetry/lattice.js';
import type { Reference } from '../symmetry/reference.js';
import type { MergedSet } from '../wavelengths.js';

export interface Products {
  /** All the data, and each wavelength. With one wavelength they are the same. */
  together: MergedSet;
  dataSets: readonly MergedSet[];
  result: MergingResult;
  lattice: Lattice;
  reference?: Reference;
  onlyUnmerged: boolean;
}
