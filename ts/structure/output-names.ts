// The files that the commands on a model write, for their analyses' `outputs`.
import type { MapOptions } from './options.js';
import { COOT_SCRIPT } from './refinement/coot-script.js';

const mapNames = ({ mapExtent, sfCif }: MapOptions): string[] => [
  'maps.mtz',
  ...(sfCif ? ['maps.cif'] : []),
  ...(mapExtent === 'none' ? [] : ['2fofc.ccp4', 'fofc.ccp4']),
];

export const validationNames = mapNames;
export const searchNames = (options: MapOptions): string[] => [
  'placed.pdb',
  'placed.cif',
  'partial.pdb',
  ...mapNames(options),
];
export const refinementNames = (options: MapOptions & { omit?: readonly string[] }): string[] => [
  'refined.pdb',
  'refined.cif',
  COOT_SCRIPT,
  ...mapNames(options),
  ...(options.mapExtent === 'none' ? [] : ['anomalous.ccp4', ...(options.omit?.length ? ['omit.ccp4'] : [])]),
];
