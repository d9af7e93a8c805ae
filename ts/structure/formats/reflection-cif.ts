// Writes amplitudes and map coefficients as a structure-factor mmCIF, as the Protein Data Bank takes them.
import { cifReal, reflectionBlock } from '../../crystal/cif.js';
import { cifLoopHeader, cifPairs } from '../../io/cif.js';
import { encodeLines, mapped } from '../../io/text-lines.js';
import type { ReflectionData } from '../reflections.js';

/** The items of `_refln`, by the labels of maps.mtz. */
// prettier-ignore
const TAGS: Record<string, string> = {
  H: 'index_h', K: 'index_k', L: 'index_l', FP: 'F_meas_au', SIGFP: 'F_meas_sigma_au',
  FC_ALL: 'F_calc_au', PHIC_ALL: 'phase_calc', FWT: 'pdbx_FWT', PHWT: 'pdbx_PHWT',
  DELFWT: 'pdbx_DELFWT', PHDELWT: 'pdbx_DELPHWT', FOM: 'fom',
};

/** `rows` has a value under each of `labels` for each reflection. */
export function writeReflectionCif(
  { cell, spaceGroup, free, file, radiation }: ReflectionData,
  labels: string[],
  rows: Float32Array,
): Uint8Array {
  const columns = Object.keys(TAGS).map((label) => labels.indexOf(label));
  const tags = ['crystal_id', 'wavelength_id', 'scale_group_code', 'status', ...Object.values(TAGS)];
  const scattering = cifPairs('diffrn_radiation', { diffrn_id: 1, pdbx_scattering_type: radiation ?? 'x-ray' });
  return encodeLines(
    [reflectionBlock('model', cell, spaceGroup, file?.wavelength) + scattering + cifLoopHeader('refln', tags)],
    mapped(
      free,
      (flag, r) =>
        `1 1 1 ${flag ? 'f' : 'o'} ${columns.map((column) => cifReal(rows[r * labels.length + column])).join(' ')}`,
    ),
  );
}
