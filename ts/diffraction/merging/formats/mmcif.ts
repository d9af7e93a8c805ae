// PDBx/mmCIF, as the Protein Data Bank takes it: a block of merged data with their statistics, then the unmerged data.
import { cifReal, reflectionBlock } from '../../../crystal/cif.js';
import { cifLoop, cifLoopHeader, cifPairs } from '../../../io/cif.js';
import { encodeLines, mapped } from '../../../io/text-lines.js';
import type { ShellStatistics } from '../result-schemas.js';
import { suffixOf, type MergedSet } from '../wavelengths.js';
import { FREE_COLUMN, MERGED_COLUMNS, MERGED_FILE_WIDTH, type MergedRows } from './merged-mtz.js';
import type { Products } from './products.js';
import type { Unmerged } from './unmerged-mtz.js';

/** Counts keep all their digits. */
const value = (x: number): string => (Number.isInteger(x) ? String(x) : cifReal(x));
const known = (x: number): string | undefined => (Number.isFinite(x) ? value(x) : undefined);

// prettier-ignore
const REFLN: Partial<Record<keyof typeof MERGED_COLUMNS, string>> = {
  H: 'index_h', K: 'index_k', L: 'index_l', FreeR_flag: 'pdbx_r_free_flag',
  IMEAN: 'intensity_meas', SIGIMEAN: 'intensity_sigma',
  'I(+)': 'pdbx_I_plus', 'SIGI(+)': 'pdbx_I_plus_sigma', 'I(-)': 'pdbx_I_minus', 'SIGI(-)': 'pdbx_I_minus_sigma',
  F: 'F_meas_au', SIGF: 'F_meas_sigma_au',
  'F(+)': 'pdbx_F_plus', 'SIGF(+)': 'pdbx_F_plus_sigma', 'F(-)': 'pdbx_F_minus', 'SIGF(-)': 'pdbx_F_minus_sigma',
};

const opening = ({ set: { setting }, wavelength }: MergedSet, block: string): string =>
  reflectionBlock(block, setting.cell, setting.group, wavelength) +
  cifPairs('software', { pdbx_ordinal: 1, name: 'isobit', classification: 'data scaling' });

function statistics({ overall, shells }: Pick<MergedSet, 'overall' | 'shells'>, wilsonB: number): string {
  const common = (shell: ShellStatistics): Record<string, number> => ({
    pdbx_redundancy: shell.multiplicity,
    pdbx_Rrim_I_all: shell.rMeas,
    pdbx_Rpim_I_all: shell.rPim,
    pdbx_CC_half: shell.ccHalf,
    pdbx_CC_star: shell.ccStar,
    pdbx_chi_squared: shell.chiSquared,
  });
  const rows = shells.map((shell, i) => ({
    pdbx_ordinal: i + 1,
    pdbx_diffrn_id: 1,
    d_res_low: shell.dMax,
    d_res_high: shell.dMin,
    number_measured_obs: shell.observations,
    number_unique_obs: shell.unique,
    percent_possible_all: 100 * shell.completeness,
    meanI_over_sigI_obs: shell.iOverSigma,
    Rmerge_I_obs: shell.rMerge,
    ...common(shell),
  }));
  const figures = {
    pdbx_ordinal: 1,
    pdbx_diffrn_id: 1,
    d_resolution_low: overall.dMax,
    d_resolution_high: overall.dMin,
    pdbx_number_measured_all: overall.observations,
    number_obs: overall.unique,
    percent_possible_obs: 100 * overall.completeness,
    pdbx_netI_over_sigmaI: overall.iOverSigma,
    pdbx_Rmerge_I_obs: overall.rMerge,
    B_iso_Wilson_estimate: wilsonB,
    ...common(overall),
  };
  const pairs = Object.fromEntries(Object.entries(figures).map(([tag, figure]) => [tag, known(figure)]));
  return (
    cifPairs('reflns', { entry_id: 'isobit', ...pairs }) +
    cifLoop(
      'reflns_shell',
      Object.keys(rows[0]).join(' '),
      rows.map((row) => Object.values(row).map(value)),
    )
  );
}

function* reflnLines({ values, freeFlag }: MergedRows): Generator<string> {
  yield cifLoopHeader('refln', ['wavelength_id', 'crystal_id', 'scale_group_code', 'status', ...Object.values(REFLN)]);
  const width = Object.keys(REFLN).length;
  for (let at = 0; at < values.length; at += MERGED_FILE_WIDTH)
    yield `1 1 1 ${values[at + FREE_COLUMN] === freeFlag ? 'f' : 'o'} ${Array.from(values.subarray(at, at + width), value).join(' ')}`;
  yield '#';
}

function* unmergedLines(products: Products, unmerged: Unmerged): Generator<string> {
  const sweeps = products.together.set.job.dataset.sweeps.map((_, i) => [i + 1, 1]);
  yield (
    opening(products.dataSets[0], 'unmerged') +
    cifLoop('diffrn', 'id crystal_id', sweeps) +
    cifPairs('diffrn_scale_group', { code: 1 })
  );
  const names = [
    'index_h',
    'index_k',
    'index_l',
    'intensity_net',
    'intensity_sigma',
    'pdbx_scan_angle',
    'pdbx_image_id',
    'pdbx_detector_x',
    'pdbx_detector_y',
  ];
  yield cifLoopHeader('diffrn_refln', ['diffrn_id', 'id', 'scale_group_code', 'standard_code', ...names]);
  yield* mapped(
    unmerged.rows(),
    ({ sweep, hkl, intensity, sigma, angle, batch, x, y }, i) =>
      `${sweep + 1} ${i + 1} 1 . ${[...hkl, intensity, sigma, angle, batch, x, y].map(value).join(' ')}`,
  );
}

/** `merged` has the rows of each data set, which gets a block of its own. */
export function writeMmcif(
  products: Products,
  merged: readonly MergedRows[],
  unmerged: Unmerged | undefined,
): Uint8Array {
  const { dataSets, result } = products;
  const blocks = merged.flatMap((rows, i) => [
    [
      opening(dataSets[i], `merged${suffixOf(i)}`) +
        cifPairs('diffrn', { id: 1, crystal_id: 1 }) +
        statistics(result.wavelengths[i] ?? result, result.wilsonB),
    ],
    reflnLines(rows),
  ]);
  return encodeLines(...blocks, unmerged ? unmergedLines(products, unmerged) : []);
}
