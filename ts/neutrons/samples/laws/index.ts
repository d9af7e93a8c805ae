// The built-in scattering laws.
import { COMBINED_LAWS } from './combined.js';
import { PHONON_LAWS } from './phonons.js';
import { POWDER_AVERAGE_LAWS } from './powder-average.js';
import { SINGLE_CRYSTAL_LAWS } from './single-crystal.js';

export const LAWS = [...POWDER_AVERAGE_LAWS, ...SINGLE_CRYSTAL_LAWS, ...PHONON_LAWS, ...COMBINED_LAWS];
