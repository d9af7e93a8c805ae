// Simulated crystals, and the documentation's example on one.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { readModel, refine, simulateCrystal, validate } from '#dist/index.js';
import { range } from '#dist/numeric/linalg.js';
import { Random } from '#dist/numeric/random.js';
import { Images } from '#dist/structure/images.js';
import { positionOf } from '#dist/structure/model.js';
import { refineAnalysis } from '#dist/structure/refinement/refine.js';
import { mrAnalysis } from '#dist/structure/replacement/mr.js';
import { helicalCrystal } from '#dist/structure/simulation/helices.js';
import { validateAnalysis } from '#dist/structure/validation/validate.js';
import { temporaryFolder } from '../support/folders.js';
import { rmsDistance } from './support.js';

test.each(['P 1', 'C 1 2 1', 'P 43 21 2'])(
  'helices in %s keep clear of each other and of their images',
  async (symbol) => {
    const group = await findSpaceGroup(symbol);
    const { cell, atoms, residues } = helicalCrystal(group, 40, new Random(1));
    expect(residues).toHaveLength(41);
    const images = new Images(cell, group);
    const pairs = range(atoms.count).flatMap((a) => range(a).map((b) => [a, b]));
    const near = pairs.filter(([a, b]) => images.distance(positionOf(atoms, a), positionOf(atoms, b)) < 2.6);
    const apart = ([a, b]) => Math.abs(residues[atoms.residue[a]].number - residues[atoms.residue[b]].number) > 1;
    expect(near.length).toBeGreaterThan(200);
    expect(near.filter(apart)).toEqual([]);
  },
);

test('a simulated crystal validates, and its spoilt model refines back and shows the missing ion', async () => {
  const out = temporaryFolder();
  const options = { backend: 'wasm', threads: 1 };
  const made = await simulateCrystal({ ...options, residues: 40, dMin: 2.2, noise: 0.04, out });
  const [truth, start, data] = ['truth.pdb', 'start.pdb', 'data.mtz'].map((name) => join(out, name));
  const { result } = await validate({ ...options, model: truth, data, mapExtent: 'none' });
  expect(result.kSol).toBeCloseTo(made.result.kSol, 1);
  expect(result.rFree).toBeLessThan(0.04);

  const refined = await refine({ ...options, model: start, data, monlib: join(out, 'monomers'), cycles: 2 });
  const [right, found] = [readFileSync(truth), refined.files['refined.pdb']].map((text) =>
    readModel(Buffer.from(text), 'model'),
  );
  expect(rmsDistance(found, right)).toBeLessThan(0.15);
  expect(refined.result.peaks[0].height).toBeGreaterThan(15);

  for (const { estimate } of [validateAnalysis, mrAnalysis, refineAnalysis]) {
    const [whole, coarse] = await Promise.all(
      [{}, { dMin: 4 }].map((more) => estimate({ data, search: ['a.pdb'], ...more }, nodeFileSystem)),
    );
    expect(whole.cpuSeconds).toBeGreaterThan(coarse.cpuSeconds);
    expect(whole.deviceBytes).toBeGreaterThan(0);
    expect(await estimate({ data: truth, search: ['a.pdb'] }, nodeFileSystem)).toEqual({
      cpuSeconds: 0,
      deviceBytes: 0,
    });
  }
});

test('a group with a mirror is refused', async () => {
  await expect(simulateCrystal({ spaceGroup: 'P 21/c' })).rejects.toThrow(/no protein allows/);
});
