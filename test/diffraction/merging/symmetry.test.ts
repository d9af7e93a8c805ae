import { describe, expect, test } from 'vitest';
import { mergedHeader, writeMtz } from '#dist/crystal/mtz-writer.js';
import { readMtz } from '#dist/crystal/mtz.js';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { TO_PRIMITIVE, product, reciprocalMetric } from '#dist/crystal/unit-cell.js';
import { merge } from '#dist/index.js';
import { IDENTITY, multiply } from '#dist/numeric/vec3.js';
import { makeObservations, reindexed } from '../../support/observations.js';
import { correlation, inMemory, mergeOf, mtzRows } from './support.js';

const QUICK = { corrections: [], formats: [] };
const SKEW = [1, 1, 0, 0, 0, 1, 0, -1, 0];
const effect = ({ z, inverseDSquared }) => (1 + 0.4 * Math.sin(z / 25)) * Math.exp(-0.02 * z * inverseDSquared);

/** In a primitive basis that hides the conventional one. */
async function hidden(spaceGroup, cell, options = {}) {
  const observations = await makeObservations({ spaceGroup, cell, effect, frames: 180, dMin: 3, ...options });
  return reindexed(observations, multiply(SKEW, TO_PRIMITIVE[(await findSpaceGroup(spaceGroup)).centring]));
}

describe('the space group from the intensities', () => {
  test.each([
    ['P 1', [26, 31, 37, 95, 101, 107]],
    ['P 1 21 1', [26, 41, 33, 90, 90.1, 90]],
    ['C 1 2 1', [61, 32, 33, 90, 104, 90]],
    ['P 21 21 21', [29, 36, 43, 90, 90, 90]],
    ['P 21 21 2', [36, 43, 29, 90, 90, 90]],
    ['P 21 21 21', [36, 36.1, 43, 90, 90, 90]],
    ['C 2 2 21', [35, 55, 41, 90, 90, 90]],
    ['I 2 2 2', [35, 43, 51, 90, 90, 90]],
    ['F 2 2 2', [45, 53, 64, 90, 90, 90]],
    ['P 41', [33, 33, 47, 90, 90, 90]],
    ['I 4', [47, 47, 37, 90, 90, 90]],
    ['P 41 21 2', [37, 37, 49, 90, 90, 90]],
    ['I 41 2 2', [42, 42, 70, 90, 90, 90]],
    ['P 31', [36, 36, 44, 90, 90, 120]],
    ['R 3', [62, 62, 33, 90, 90, 120]],
    ['P 3 1 2', [37, 37, 41, 90, 90, 120]],
    ['P 31 2 1', [37, 37, 45, 90, 90, 120]],
    ['R 3 2', [56, 56, 51, 90, 90, 120]],
    ['P 63', [38, 38, 44, 90, 90, 120]],
    ['P 61 2 2', [36, 36, 63, 90, 90, 120]],
    ['P 21 3', [42, 42, 42, 90, 90, 90]],
    ['I 2 3', [52, 52, 52, 90, 90, 90]],
    ['F 2 3', [66, 66, 66, 90, 90, 90]],
    ['P 43 3 2', [47, 47, 47, 90, 90, 90]],
    ['F 41 3 2', [70, 70, 70, 90, 90, 90]],
  ])('%s with the cell %j', async (spaceGroup, cell) => {
    const { result } = await mergeOf(await hidden(spaceGroup, cell), QUICK);
    expect(result.spaceGroup).toBe(spaceGroup);
    // Triclinic axes are kept as they were given.
    if (spaceGroup !== 'P 1') result.cell.forEach((value, i) => expect(value).toBeCloseTo(cell[i], 2));
  });

  test('a triclinic crystal with a cubic cell stays triclinic', async () => {
    const { result } = await mergeOf(await hidden('P1', [33, 33, 33, 90, 90, 90]), QUICK);
    expect([result.spaceGroup, result.symmetry.metricLattice]).toEqual(['P 1', 'cP']);
  });

  test('an axis along the spindle, and the enantiomorph, are undecided', async () => {
    const options = { spaceGroup: 'P43212', cell: [45, 45, 49, 90, 90, 90], turn: IDENTITY, frames: 40, start: 70 };
    const { result, record } = await mergeOf(await makeObservations(options), QUICK);
    expect(result.symmetry.axes.map(({ verdict }) => verdict)).toEqual([
      'undecided: not measured',
      'screw axis: l = 4n',
    ]);
    expect(result.symmetry.possible).toEqual(['P 41 2 2', 'P 43 2 2', 'P 41 21 2', 'P 43 21 2']);
    expect(result.symmetry.undecided.join()).toMatch(/h00 is undecided.*enantiomorph is undecided/);
    expect(record.warnings.join()).toContain('h00 is undecided');
  });

  test('a partial twin keeps its true group and is reported', async () => {
    const twin = { law: [0, 1, 0, 1, 0, 0, 0, 0, -1], fraction: 0.22 };
    const { result, record } = await mergeOf(
      await hidden('P4', [70, 70, 47, 90, 90, 90], { twin, frames: 100 }),
      QUICK,
    );
    expect(result.spaceGroup).toBe('P 4');
    expect(Math.abs(result.twinning.fraction - 0.22)).toBeLessThan(0.1);
    expect(record.warnings.join()).toContain('may be twinned');
  });
});

describe('a small molecule', () => {
  const SMALL = { dMin: 0.95, wavelength: 0.7, wilsonB: 4, effect: undefined };

  test.each([
    ['P -1', [8, 10, 12, 95, 101, 107]],
    ['P 1', [8, 10, 12, 95, 101, 107]],
    ['P 1 21/c 1', [10, 9, 14, 90, 104, 90]],
    ['P 1 21/n 1', [10, 9, 14, 90, 104, 90]],
    ['P 1 21 1', [10, 9, 14, 90, 104, 90]],
    ['C 1 2/c 1', [19, 9, 14, 90, 104, 90]],
    ['C 1 c 1', [19, 9, 14, 90, 104, 90]],
    ['P b c a', [10, 13, 17, 90, 90, 90]],
    ['P n a 21', [17, 13, 8, 90, 90, 90]],
    ['P n m a', [17, 8, 13, 90, 90, 90]],
    ['P 21 21 21', [8, 13, 17, 90, 90, 90]],
    ['I 41/a:2', [17, 17, 12, 90, 90, 90]],
    ['R -3', [21, 21, 11, 90, 90, 120]],
  ])('in %s gets that group and its axes', async (spaceGroup, cell) => {
    const { result } = await mergeOf(await hidden(spaceGroup, cell, SMALL), QUICK);
    expect([result.spaceGroup, result.diagnostics]).toEqual([spaceGroup, []]);
    if (cell[3] === 90) result.cell.forEach((value, i) => expect(value).toBeCloseTo(cell[i], 2));
  });

  test('keeps its glide planes where multiple scattering fills their absences a little', async () => {
    const change = (truth, { inverseDSquared }) => truth + 100 * Math.exp(-2 * inverseDSquared);
    const { result } = await mergeOf(await hidden('P21/c', [10, 9, 14, 90, 104, 90], { ...SMALL, change }), QUICK);
    expect(result.spaceGroup).toBe('P 1 21/c 1');
  });

  test('gets no glide plane and no inversion from anisotropy with a weak class', async () => {
    const change = (truth, { index: [h, k, l] }) => truth * Math.exp(-5 * (h / 8) ** 2) * ((k + l) % 2 ? 0.1 : 1);
    const { result } = await mergeOf(await hidden('P212121', [8, 13, 17, 90, 90, 90], { ...SMALL, change }), QUICK);
    expect(result.symmetry.smallMolecule.zones).toEqual([]);
    expect((await findSpaceGroup(result.spaceGroup)).sohncke).toBe(true);
  });

  test('is never a protein, whatever its absences', async () => {
    const { result, record } = await mergeOf(await hidden('P21/c', [33, 41, 36, 90, 104, 90]), QUICK);
    expect([result.spaceGroup, result.symmetry.smallMolecule]).toEqual(['P 1 21 1', null]);
    expect(record.warnings.join()).toContain('centrosymmetric');
  });
});

describe('a group that is imposed', () => {
  test.each([
    ['P 21 2 21', 'P21212', [36, 43, 29, 90, 90, 90], [36, 29, 43, 90, 90, 90]],
    ['I 1 2 1', 'C2', [61, 32, 33, 90, 114, 90], [33, 32, 56.318, 90, 98.36, 90]],
    ['P 1 21/c 1', 'P21/c', [33, 29, 26, 90, 101, 90], [33, 29, 26, 90, 101, 90]],
    ['R 3:R', 'R3', [62, 62, 33, 90, 90, 120], [37.448, 37.448, 37.448, 111.75, 111.75, 111.75]],
  ])('%s gets the axes that its symbol needs', async (spaceGroup, truth, cell, expected) => {
    const { result } = await mergeOf(await hidden(truth, cell), { ...QUICK, spaceGroup });
    expect(result.spaceGroup).toBe(spaceGroup);
    result.cell.forEach((value, i) => expect(value).toBeCloseTo(expected[i], 1));
    expect(result.overall.rMeas).toBeLessThan(0.08);
  });

  test('is refused if the cell cannot have it, and warned of if the intensities do not', async () => {
    const observations = await hidden('P21', [26, 41, 33, 90, 90.1, 90]);
    await expect(mergeOf(observations, { spaceGroup: 'P6' })).rejects.toThrow(/P 6 does not fit the cell.*at most oP/);
    const { record } = await mergeOf(observations, { ...QUICK, spaceGroup: 'P222', dMin: 3 });
    expect(record.warnings.join()).toContain('do not have the symmetry of P 2 2 2');
  });
});

describe('a crystal that can be indexed in two ways', async () => {
  const crystal = { spaceGroup: 'P41', cell: [40, 40, 47, 90, 90, 90], frames: 90, dMin: 3, anomalous: 0.03 };
  const other = reindexed(
    await makeObservations({ ...crystal, seed: 2, start: 70, strength: 900 }),
    [0, 1, 0, 1, 0, 0, 0, 0, -1],
  );
  const first = (await mergeOf(await makeObservations(crystal), { corrections: [], seed: 5 })).files;

  test('takes the indexing and the free flags of a reference', async () => {
    const options = { ...inMemory({ 'ref.mtz': first['merged.mtz'] }), reference: 'ref.mtz', corrections: [] };
    const { result, files } = await mergeOf(other, options);
    expect(result.symmetry.indexings.map(({ cc }) => Math.round(cc) + 0)).toEqual([1, 0]);
    const theirs = new Map((await mtzRows(first['merged.mtz'])).map((row) => [`${row.H} ${row.K} ${row.L}`, row]));
    const pairs = (await mtzRows(files['merged.mtz']))
      .map((row) => [row, theirs.get(`${row.H} ${row.K} ${row.L}`)])
      .filter(([, b]) => b);
    const agreement = (value) =>
      correlation(
        ...[0, 1].map((i) =>
          pairs.filter((pair) => !Number.isNaN(value(pair[0]) + value(pair[1]))).map((pair) => value(pair[i])),
        ),
      );
    expect(agreement((row) => row.IMEAN)).toBeGreaterThan(0.99);
    expect(agreement((row) => row['I(+)'] - row['I(-)'])).toBeGreaterThan(0.5);
    expect(pairs.every(([a, b]) => a.FreeR_flag === b.FreeR_flag)).toBe(true);
  });

  test("keeps a reference's free set under any label and in SHELX's flags, and extends one that ends early", async () => {
    const { cell, spaceGroup } = await readMtz(first['merged.mtz'], '');
    const rows = await mtzRows(first['merged.mtz']);
    const metric = reciprocalMetric(cell);
    const s2Of = ({ H, K, L }) => product(metric, [H, K, L], [H, K, L]);
    const limit = rows.map(s2Of).sort((a, b) => a - b)[rows.length >> 1];
    const isFree = (row) => s2Of(row) < limit && (row.H + 2 * row.K + 3 * row.L) % 7 === 0;
    const columns = ['I:J', 'FreeR_flag_old:I', 'H:H', 'K:H', 'L:H'].map((key) => key.split(':'));
    const values = rows.flatMap((row) => [row.IMEAN, isFree(row) ? -1 : 1, row.H, row.K, row.L]);
    const reference = writeMtz(mergedHeader('', { cell, spaceGroup }, columns), Float32Array.from(values));
    const { files } = await mergeOf(other, {
      ...inMemory({ 'ref.mtz': reference }),
      reference: 'ref.mtz',
      corrections: [],
    });
    const known = new Set(rows.map(({ H, K, L }) => [H, K, L].join()));
    const merged = (await mtzRows(files['merged.mtz'])).filter(({ H, K, L }) => known.has([H, K, L].join()));
    expect(merged.filter((row) => s2Of(row) < 0.9 * limit && row.FreeR_flag !== Number(!isFree(row)))).toEqual([]);
    const outer = merged.filter((row) => s2Of(row) > limit);
    expect(Math.abs(outer.filter((row) => row.FreeR_flag === 0).length / outer.length - 1 / 7)).toBeLessThan(0.05);
  });

  test('is indexed alike across files, which are scaled together', async () => {
    const second = (await mergeOf(other, { corrections: [] })).files;
    const files = inMemory({ 'a.mtz': first['unmerged.mtz'], 'b.mtz': second['unmerged.mtz'] });
    const { result } = await merge({ ...files, ...QUICK, unmerged: ['a.mtz', 'b.mtz'] });
    expect(result.symmetry.laueGroup).toBe('4/m');
    expect(result.overall.ccHalf).toBeGreaterThan(0.99);
    expect([result.frames[45].batch, result.frames[135].batch]).toEqual([46, 146]);
    expect(result.frames[45].scale / result.frames[135].scale / (5000 / 900)).toBeCloseTo(1, 1);
  });

  test('is refused against another crystal form', async () => {
    const options = { ...inMemory({ 'ref.mtz': first['merged.mtz'] }), reference: 'ref.mtz' };
    await expect(mergeOf(await hidden('P1', [26, 31, 37, 95, 101, 107]), options)).rejects.toThrow(
      'is not that of ref.mtz',
    );
  });
});
