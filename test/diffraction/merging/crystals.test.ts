// Many crystals and several wavelengths, against the intensities that they were made from.
import { describe, expect, test } from 'vitest';
import { merge } from '#dist/index.js';
import { IDENTITY, rotation, unit } from '#dist/numeric/vec3.js';
import { makeObservations, reindexed, stream } from '../../support/observations.js';
import { correlation, inMemory, mergeOf, mtzRows } from './support.js';

const SWAP = [0, 1, 0, 1, 0, 0, 0, 0, -1];
const TETRAGONAL = { spaceGroup: 'P41', cell: [40, 40, 47, 90, 90, 90], dMin: 2.6, frames: 15 };
const QUICK = { corrections: ['decay'], formats: ['mtz'] };

/** The `i`th crystal of a form, in an orientation of its own and with its own strength and B. */
function crystalOf(form, i, own = {}) {
  const { normal, uniform } = stream(100 + i);
  const turn = rotation(unit([normal(), normal(), normal()]), 6 * uniform());
  const [strength, wilsonB] = [1000 + 4000 * uniform(), 15 + 8 * uniform()];
  return makeObservations({ ...form, turn, seed: i + 1, strength, wilsonB, ...own });
}

/** As they are, with nothing found out. */
async function asFile(observations) {
  const options = { scaling: false, rejection: false, ccHalfLimit: 0, formats: ['unmerged'], spaceGroup: 'P1' };
  return (await mergeOf(observations, options)).files['unmerged.mtz'];
}

/** Crystals with one cell as the sweeps of one set. */
function asSweeps(crystals) {
  const joined = (key) => crystals.flatMap((crystal) => [...crystal[key]]);
  return {
    ...crystals[0],
    ...Object.fromEntries(['hkl', 'intensity', 'sigma', 'z', 'x', 'y'].map((key) => [key, joined(key)])),
    sweeps: joined('sweeps'),
    sweep: crystals.flatMap(({ z }, i) => Array.from(z, () => i)),
  };
}

/** Of a merged file with the intensities of a crystal that was indexed like it. */
async function ccWithTruth(file, { hkl, truth, d }, label = 'IMEAN') {
  const rows = await mtzRows(file);
  const merged = new Map(rows.map((row) => [[row.H, row.K, row.L].join(), row[label]]));
  const pairs = [...truth]
    .map((value, i) => [value, merged.get(rows.symmetry.toAsu([...hkl.subarray(3 * i, 3 * i + 3)]).hkl.join()), d[i]])
    .filter(([, value, spacing]) => Number.isFinite(value) && spacing < 4);
  return correlation(...[0, 1].map((i) => pairs.map((pair) => pair[i])));
}

describe('many crystals', () => {
  test('are clustered by cell and by correlation, indexed alike, weeded and merged', async () => {
    const stretched = (factor) => ({ cell: TETRAGONAL.cell.with(2, 47 * factor) });
    // Its intensities correlate by 0.94 with the others', which no cluster shows.
    const change = (truth, { index, inverseDSquared }, intensityOf) =>
      truth && 0.75 * truth + 750 * Math.exp(-7.5 * inverseDSquared) * intensityOf(index.map((h) => 3 * h + 1));
    const odd = {
      2: stretched(1.2),
      4: stretched(1.04),
      5: { structureSeed: 9 },
      8: { structureSeed: 9 },
      10: { change, strength: 3000, wilsonB: 15 },
      // This one is weak, and sound.
      11: { strength: 60 },
    };
    const crystals = await Promise.all(Array.from({ length: 14 }, (_, i) => crystalOf(TETRAGONAL, i, odd[i])));
    const changes = [IDENTITY, SWAP, [0, 0, 1, 1, 0, 0, 0, 1, 0]];
    const files = {};
    for (const [i, crystal] of crystals.entries())
      files[`${i}/unmerged.mtz`] = await asFile(reindexed(crystal, changes[i % 3]));
    const options = { ...inMemory(files), ...QUICK, unmerged: Object.keys(files) };
    const { result, files: output, summary, failure } = await merge(options);

    expect([result.symmetry.laueGroup, failure, result.diagnostics]).toEqual(['4/m', undefined, []]);
    const leftOut = Object.fromEntries(result.crystals.flatMap((own, i) => (own.leftOut ? [[i, own.leftOut]] : [])));
    expect(leftOut).toEqual({ 2: 'cell', 4: 'cell', 5: 'correlation', 8: 'correlation', 10: 'deltaCcHalf' });
    expect(summary).toMatch(/alike among themselves \(cluster 2\): 5\/unmerged.mtz, 8\/unmerged.mtz/);
    expect(await ccWithTruth(output['merged.mtz'], crystals[0])).toBeGreaterThan(0.995);
    expect(result.overall.completeness).toBeGreaterThan(0.9);
    const kept = (await merge({ ...options, keepCrystals: true })).result;
    expect(kept.crystals.filter((own) => own.leftOut)).toHaveLength(1);
    expect(kept.overall.ccHalf).toBeLessThan(result.overall.ccHalf - 0.02);
  });

  test.each([
    [
      'P 31',
      [42, 42, 47, 90, 90, 120],
      [IDENTITY, SWAP, [-1, 0, 0, 0, -1, 0, 0, 0, 1], [0, -1, 0, -1, 0, 0, 0, 0, -1]],
    ],
    ['P 1 21 1', [38, 38.3, 47, 90, 90, 90], [IDENTITY, SWAP, [1, 0, 0, 0, -1, 0, 0, 0, -1]]],
  ])('in %s give that group from wedges of 6° that are indexed every way', async (spaceGroup, cell, ways) => {
    const form = { spaceGroup, cell, dMin: 2.6, frames: 6 };
    const crystals = await Promise.all(Array.from({ length: 24 }, (_, i) => crystalOf(form, i)));
    const observations = asSweeps(crystals.map((crystal, i) => reindexed(crystal, ways[i % ways.length])));
    const { result, files } = await mergeOf(observations, QUICK);
    expect(result.spaceGroup).toBe(spaceGroup);
    expect(result.crystals.filter(({ leftOut }) => leftOut)).toEqual([]);
    expect(await ccWithTruth(files['merged.mtz'], crystals[0])).toBeGreaterThan(0.995);
  });

  test('of which there are two are never outvoted: unlike ones are warned of, and other cells refused', async () => {
    const form = { ...TETRAGONAL, frames: 50 };
    const files = inMemory({
      'a.mtz': await asFile(await crystalOf(form, 0)),
      'b.mtz': await asFile(await crystalOf(form, 1, { structureSeed: 9 })),
      'c.mtz': await asFile(await crystalOf(form, 2, { cell: [40, 40, 57, 90, 90, 90] })),
    });
    const { record, result } = await merge({ ...files, ...QUICK, unmerged: ['a.mtz', 'b.mtz'] });
    expect(record.warnings.join()).toContain('hardly correlate');
    expect(result.crystals.map(({ leftOut }) => leftOut)).toEqual([null, null]);
    await expect(merge({ ...files, unmerged: ['a.mtz', 'c.mtz'] })).rejects.toThrow(/c.mtz .* is not that of a.mtz/);
  });
});

describe('several wavelengths', async () => {
  const form = { spaceGroup: 'P212121', cell: [30, 36, 43, 90, 90, 90], dMin: 2.8, frames: 180 };
  const dispersion = (truth, { index }, intensityOf) =>
    truth * (0.9 + 0.1 * intensityOf(index.map((h) => 2 * Math.abs(h) + 1)));
  const sweeps = [
    await makeObservations({ ...form, wavelength: 0.9793, anomalous: 0.05, strength: 5000 }),
    await makeObservations({ ...form, wavelength: 0.9794, strength: 1500, seed: 2, change: dispersion }),
    await makeObservations({ ...form, wavelength: 0.9793, anomalous: 0.05, seed: 3, frames: 30, start: 180 }),
  ];
  const { result, files } = await mergeOf(asSweeps(sweeps), { corrections: [], formats: ['mtz', 'unmerged', 'mmcif'] });

  test('are data sets of one file, on one scale, each with its own differences', async () => {
    expect(result.wavelengths).toMatchObject([
      { wavelength: 0.9793, sweeps: [1, 3], anomalous: { signal: 'strong' } },
      { wavelength: 0.9794, sweeps: [2], anomalous: { signal: 'none' } },
    ]);
    expect(result.diagnostics.map(({ kind }) => kind)).toEqual(['anomalousSignal']);
    expect(result.rows.discordant).toBeLessThan(10);
    const rows = await mtzRows(files['merged.mtz']);
    const { datasets, columns } = rows.mtz;
    expect(datasets.map(({ wavelength }) => Number(wavelength.toFixed(5)))).toEqual([0, 0.9793, 0.9794]);
    expect(columns.filter(({ type }) => type === 'J').map(({ label, dataset }) => [label, dataset])).toEqual([
      ['IMEAN', 1],
      ['IMEAN_2', 2],
    ]);
    const both = rows.filter((row) => row.IMEAN > 500 && row.IMEAN_2 > 0 && row.H * row.K * row.L !== 0);
    const total = (label) => both.reduce((sum, row) => sum + row[label], 0);
    expect(total('IMEAN_2') / total('IMEAN')).toBeCloseTo(1, 1);
    const put = new Map();
    const { hkl, intensity, truth } = sweeps[1];
    truth.forEach((value, i) =>
      put.set(
        hkl
          .slice(3 * i, 3 * i + 3)
          .map(Math.abs)
          .join(),
        intensity[i] / value,
      ),
    );
    const ratios = [
      both.map((row) => row.IMEAN_2 / row.IMEAN),
      both.map((row) => put.get([row.H, row.K, row.L].join())),
    ];
    expect(correlation(...ratios)).toBeGreaterThan(0.7);
    expect(new TextDecoder().decode(files['reflections.cif']).match(/^data_.*/gm)).toEqual([
      'data_merged',
      'data_merged_2',
      'data_unmerged',
    ]);
  });

  test('come back from the unmerged file, and are merged as one on request', async () => {
    const options = {
      ...inMemory({ 'a.mtz': files['unmerged.mtz'] }),
      unmerged: ['a.mtz'],
      scaling: false,
      formats: [],
    };
    const again = (await merge(options)).result;
    expect(again.wavelengths.map(({ overall }) => overall.unique)).toEqual(
      result.wavelengths.map(({ overall }) => overall.unique),
    );
    expect((await merge({ ...options, wavelengthTolerance: 0.001 })).result.wavelengths).toEqual([]);
  });
});
