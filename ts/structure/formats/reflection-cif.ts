// Writes amplitudes and map coefficients as a structure-factor mmCIF, as the Protein Data Bank takes them.
import type { ReflectionData } from '../reflections.js';
import { cifLoop, cifPairs } from './cif.js';
import { CELL_TAGS } from './mmcif-reader.js';
import { fixed } from './model-parts.js';

/** The items of `_refln`, by the labels of maps.mtz. */
// prettier-ignore
const TAGS: Record<string, string> = {
  H: 'index_h', K: 'index_k', L: 'index_l', FP: 'F_meas_au', SIGFP: 'F_meas_sigma_au',
  FC_ALL: 'F_calc_au', PHIC_ALL: 'phase_calc', FWT: 'pdbx_FWT', PHWT: 'pdbx_PHWT',
  DELFWT: 'pdbx_DELFWT', PHDELWT: 'pdbx_DELPHWT', FOM: 'fom',
};

/** `rows` has a value under each of `labels` for each reflection. */
export function writeReflectionCif(
  { cell, spaceGroup, free }: ReflectionData,
  labels: string[],
  rows: Float32Array,
): string {
  const columns = Object.keys(TAGS).map((label) => labels.indexOf(label));
  const values = Array.from(free, (flag, r) => [
    `1 1 1 ${flag ? 'f' : 'o'}`,
    ...columns.map((column) => Number(rows[r * labels.length + column].toPrecision(6))),
  ]);
  return [
    'data_model\n#\n',
    cifPairs('cell', { entry_id: 'model', ...Object.fromEntries(CELL_TAGS.map((tag, i) => [tag, fixed(cell[i], 4)])) }),
    cifPairs('symmetry', {
      entry_id: 'model',
      'space_group_name_H-M': spaceGroup.mtzName,
      Int_Tables_number: spaceGroup.number,
    }),
    cifLoop('refln', `crystal_id wavelength_id scale_group_code status ${Object.values(TAGS).join(' ')}`, values),
  ].join('');
}
