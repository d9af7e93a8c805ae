import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { writeMtz } from '#dist/crystal/mtz-writer.js';
import { readMtz } from '#dist/crystal/mtz.js';
import {
  ReflectionSymmetry,
  findSpaceGroup,
  latticeOf,
  laueRotations,
  spaceGroupOfOperators,
} from '#dist/crystal/space-group.js';
import { apply, scale } from '#dist/numeric/vec3.js';
import { dataPath, describeWithData, readReference } from '../support/data.js';

describe('space groups', () => {
  test.each([
    ['P43212', 'P 43 21 2', 'tP', 8],
    ['p2₁2₁2₁', 'P 21 21 21', 'oP', 4],
    ['P2(1)/c', 'P 1 21/c 1', 'mP', 4],
    ['I2', 'I 1 2 1', 'mC', 4],
    ['H32', 'R 3 2', 'hR', 18],
    [209, 'F 4 3 2', 'cF', 96],
  ])('%s is %s', async (given, name, lattice, order) => {
    const group = await findSpaceGroup(given);
    expect([group.name, latticeOf(group), group.operators.length]).toEqual([name, lattice, order]);
    expect((await spaceGroupOfOperators(group.operators.map(({ triplet }) => triplet))).name).toBe(name);
  });

  test('bad names and operators are refused, and the module still works', async () => {
    for (const name of ['P5', '', '231']) await expect(findSpaceGroup(name)).rejects.toThrow('is not a space group');
    await expect(spaceGroupOfOperators(['x,y'])).rejects.toThrow('two commas');
    expect((await findSpaceGroup('P1')).number).toBe(1);
  });

  test.each('P1 P2 P112 P222 P4 P422 P3 P312 P321 R3:R P6 P622 P23 P432'.split(' '))(
    'the asymmetric unit of %s holds one of each set of equivalents',
    async (name) => {
      const symmetry = new ReflectionSymmetry(await findSpaceGroup(name));
      const rotations = laueRotations(symmetry.group);
      for (let n = 0; n < 125; n++) {
        const h = [Math.floor(n / 25) - 2, (Math.floor(n / 5) % 5) - 2, (n % 5) - 2];
        const images = rotations.flatMap((r) => [apply(r, h), scale(apply(r, h), -1)]);
        const inside = new Set(images.filter((image) => symmetry.isInAsu(image)).map(String));
        expect([...inside]).toEqual([String(symmetry.toAsu(h).hkl)]);
      }
    },
  );

  test('absences, centric zones and ε of P 43 21 2', async () => {
    const symmetry = new ReflectionSymmetry(await findSpaceGroup(96));
    expect([1, 2, 3, 4].map((l) => symmetry.isAbsent([0, 0, l]))).toEqual([true, true, true, false]);
    expect([symmetry.isCentric([3, 1, 0]), symmetry.isCentric([3, 2, 1])]).toEqual([true, false]);
    expect([symmetry.epsilon([0, 0, 4]), symmetry.epsilon([2, 2, 0]), symmetry.epsilon([3, 2, 1])]).toEqual([4, 2, 1]);
  });
});

describe('MTZ files', async () => {
  const cell = [80, 80, 34, 90, 90, 120];
  const header = {
    title: 'a "title"',
    cell,
    spaceGroup: await findSpaceGroup('H3'),
    columns: ['H', 'K', 'L', 'I'].map((label) => ({ label, type: label === 'I' ? 'J' : 'H', dataset: 0 })),
    datasets: [{ id: 0, name: 'HKL_base', cell, wavelength: 0.9795 }],
    batches: [{ number: 7, ints: new Int32Array(29).fill(3), floats: new Float32Array(156).fill(0.5) }],
    history: ['one line'],
  };
  const data = Float32Array.of(1, 1, 0, 5.5, 3, 0, 0, NaN);
  const bytes = writeMtz({ ...header, sortedBy: 3 }, data);

  test('gemmi reads back what was written', async () => {
    expect(await readMtz(bytes, 'a.mtz')).toMatchObject({ ...header, data });
  });

  test('a file cut anywhere is refused by name', async () => {
    for (const length of [0, 3, 50, 100, 400, bytes.length - 100])
      await expect(readMtz(bytes.subarray(0, length), 'a.mtz')).rejects.toThrow(/^a\.mtz: not a usable MTZ file/);
  });
});

describeWithData('an MTZ file from AIMLESS', () => {
  test('has the cell, group, rows and batches that cctbx reads', async () => {
    const reference = readReference('diffraction/unmerged_gamma');
    const mtz = await readMtz(readFileSync(dataPath('diffraction/unmerged_gamma/HKLOUT_unmerged.mtz')), 'gamma');
    expect([mtz.spaceGroup.name, mtz.cell]).toEqual([reference.space_group, reference.cell]);
    expect([mtz.data.length / mtz.columns.length, mtz.batches.length]).toEqual([reference.n_rows, reference.n_batches]);
  });
});
