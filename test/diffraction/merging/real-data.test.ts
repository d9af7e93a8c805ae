import { expect, test } from 'vitest';
import { merge } from '#dist/index.js';
import { dataPath, describeWithData, readReference, readTable } from '../../support/data.js';
import { ON_WASM, deviationVariances, mergeOf } from './support.js';

const AS_IS = { scaling: false, rejection: false, formats: [] };
const GAMMA = { ...ON_WASM, unmerged: [dataPath('diffraction/unmerged_gamma/HKLOUT_unmerged.mtz')] };

function expectStatistics({ overall, shells }, reference) {
  const names = {
    n_obs: 'observations',
    n_unique: 'unique',
    multiplicity: 'multiplicity',
    completeness: 'completeness',
    mean_i_over_sigma: 'iOverSigma',
    r_merge: 'rMerge',
    r_meas: 'rMeas',
    r_pim: 'rPim',
    d_min: 'dMin',
  };
  const decimals = { multiplicity: 3, iOverSigma: 2, dMin: 3 };
  [overall, ...shells].forEach((ours, i) => {
    const theirs = [reference.overall, ...reference.shells][i];
    for (const [key, name] of Object.entries(names))
      expect(Math.abs(ours[name] - theirs[key]), `${name} of shell ${i}`).toBeLessThanOrEqual(
        0.51 * 10 ** -(decimals[name] ?? 4),
      );
    // Halves are random, and intensities have long tails.
    expect(Math.abs(ours.ccHalf - theirs.cc_half)).toBeLessThan(
      0.002 + (12 * (1 - theirs.cc_half)) / Math.sqrt(ours.unique),
    );
  });
  expect(overall.anomalousRMeas).toBeCloseTo(reference.overall_friedel_separate.r_meas, 4);
}

function cysteine(rows, columns) {
  const { cell, geometry } = readReference('diffraction/unmerged_cysteine');
  const sweeps = geometry.map(({ n_frames, start_and_step_deg: [start, step] }) => ({ frames: n_frames, start, step }));
  const all = {
    sweep: (row) => row.sweep - 1,
    x: (row) => row.x_px,
    y: (row) => row.y_px,
    z: (row) => row.z_frame,
    ...columns,
  };
  const arrays = Object.fromEntries(Object.entries(all).map(([name, value]) => [name, rows.map(value)]));
  return { cell, sweeps, hkl: rows.flatMap(({ h, k, l }) => [h, k, l]), ...arrays };
}

describeWithData('real unmerged data', () => {
  test("statistics of an AIMLESS file equal cctbx's, with and without its scales", async () => {
    const reference = readReference('diffraction/unmerged_gamma');
    expectStatistics((await merge({ ...GAMMA, ...AS_IS })).result, reference.as_stored);
    expectStatistics(
      (await merge({ ...GAMMA, ...AS_IS, unscale: true })).result,
      reference.scales_removed_I_div_SCALEUSED,
    );
  });

  test("statistics of an INTEGRATE.HKL equal cctbx's", async () => {
    const unmerged = [dataPath('diffraction/unmerged_xds_integrate/INTEGRATE.HKL.gz')];
    expectStatistics(
      (await merge({ ...ON_WASM, ...AS_IS, unmerged })).result,
      readReference('diffraction/unmerged_xds_integrate').as_stored,
    );
  });

  test("statistics of DIALS's scaled intensities equal cctbx's", async () => {
    const rows = readTable('diffraction/unmerged_cysteine/unmerged.csv').filter((row) => row.peer_used);
    const observations = cysteine(rows, {
      intensity: (row) => row.peer_I / row.peer_inverse_scale,
      sigma: (row) => row.peer_sig / row.peer_inverse_scale,
    });
    expectStatistics(
      (await mergeOf(observations, { ...AS_IS, spaceGroup: 'P222' })).result,
      readReference('diffraction/unmerged_cysteine').after_scaling,
    );
  });

  test("a small molecule's glide planes overrule its file, and another's inversion its placeholder", async () => {
    const symmetryOf = async (path) =>
      (await merge({ ...ON_WASM, unmerged: [dataPath(path)], formats: [], corrections: ['decay'] })).result;
    // In both zones, the forbidden reflections beyond 2.2 Å have a thousandth of the others' intensity.
    const { spaceGroup, symmetry } = await symmetryOf('diffraction/unmerged_small_molecules/scaled_2.mtz.gz');
    expect([spaceGroup, symmetry.smallMolecule.zones.map(({ zone }) => zone)]).toEqual(['P n a 21', ['0kl', 'h0l']]);
    expect((await symmetryOf('diffraction/unmerged_xds_integrate/INTEGRATE.HKL.gz')).spaceGroup).toBe('C 1 2/m 1');
  });

  test('gamma scales as well as with AIMLESS', async () => {
    const { result, files } = await merge({ ...GAMMA, unscale: true });
    expect(result.spaceGroup).toBe('P 21 21 21');
    expect(result.overall.rMeas).toBeLessThan(0.06);
    expect(result.overall.observations / result.rows.given).toBeGreaterThan(0.99);
    const variances = await deviationVariances(files['unmerged.mtz'], true);
    for (const variance of variances) expect(Math.abs(variance - 1)).toBeLessThan(0.15);
  });

  test('four sweeps of cysteine scale as well as with DIALS', async () => {
    // DIALS's profile fit is of the whole reflection already.
    const corrected = (fit, sum) => (row) =>
      ((Number.isNaN(row.I_prf) ? row[sum] / row.partiality : row[fit]) * row.lp) / row.qe;
    const rows = readTable('diffraction/unmerged_cysteine/unmerged.csv');
    const { result, files } = await mergeOf(
      cysteine(rows, { intensity: corrected('I_prf', 'I_sum'), sigma: corrected('sig_prf', 'sig_sum') }),
      { dMin: 0.6 },
    );
    const variances = await deviationVariances(files['unmerged.mtz'], true);
    expect(result.spaceGroup).toBe('P 21 21 21');
    expect(result.overall.rMeas).toBeLessThan(0.041);
    expect(result.overall.observations / rows.length).toBeGreaterThan(0.97);
    for (const variance of variances) expect(Math.abs(variance - 1)).toBeLessThan(0.25);
  });
});
