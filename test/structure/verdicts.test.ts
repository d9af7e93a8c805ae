// Wrong models and wrong symmetry that keep part of the signal, and what the files say of the experiment.
import { beforeAll, describe, expect, test } from 'vitest';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { readModel, writePdb } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { IDENTITY } from '#dist/numeric/vec3.js';
import { Crystal } from '#dist/structure/crystal.js';
import { formFactorAt, formFactors } from '#dist/structure/form-factors.js';
import { joinModels, transformModel } from '#dist/structure/model.js';
import { holdsPlddt } from '#dist/structure/predicted.js';
import { inSetting } from '#dist/structure/reflections.js';
import { withTlsApplied } from '#dist/structure/tls.js';
import { describeWithData } from '../support/data.js';
import { useRuntime } from '../support/runtime.js';
import { twinned } from './refinement/support.js';
import { modelOf, peptide } from './restraints/support.js';
import { emptyData, globule, publicFile, searched, simulateData, validated } from './support.js';

const backend = useRuntime();
const check = (model, data, options) => validated(model, data, { mapExtent: 'none', ...options });
const shifted = (model, translation) => transformModel(model, { rotation: IDENTITY, translation });

describe('a crystal in P 41', () => {
  const cell = [40, 40, 44, 90, 90, 90];
  const model = { ...globule(1, 30, [15, 3, 0]), cell, spaceGroup: 'P 41' };
  let data;
  const labelled = async (symbol) => inSetting(data, await findSpaceGroup(symbol));
  beforeAll(async () => void (data = await simulateData(backend.runtime, model, cell, 'P 41', 2.6)));

  test('does not hold its model in the right orientation and the wrong place', async () => {
    const { result, summary } = await check(shifted(model, [6, -5, 0]), data);
    expect(result).toMatchObject({ fits: false, misfit: 'place', rival: { spaceGroup: 'P 41' } });
    expect(result.nullTest.z).toBeGreaterThan(5);
    expect(summary).toMatch(/Verdict: The model does NOT fit.*isobit mr\.\s*$/);
  });

  test('does not hold it in the other hand, though half the reflections agree', async () => {
    const { result } = await check({ ...model, spaceGroup: 'P 43' }, await labelled('P 43'), { indexing: 'given' });
    expect(result).toMatchObject({ fits: false, misfit: 'spaceGroup', rival: { spaceGroup: 'P 41' } });
    expect(result.rWork).toBeLessThan(0.4);
  });

  test.each([
    ['the other hand in both files', 'P 43', { spaceGroup: 'P 43' }],
    ['a point group, and a model without a cell', 'P 4', { cell: undefined }],
    ['a subgroup', 'P 1', {}],
  ])('is brought back from %s', async (_, symbol, header) => {
    const { result } = await check({ ...model, ...header }, await labelled(symbol));
    expect(result).toMatchObject({ fits: true, spaceGroup: 'P 41', givenSpaceGroup: symbol, twinning: null });
    expect([result.rWork, result.reflections]).toEqual([expect.closeTo(0.043, 2), data.count]);
  });

  test('is not solved in the other hand, and its own is named', async () => {
    const { result, failure } = await searched([model], await labelled('P 43'), {
      search: ['model0:1'],
      groups: 'given',
    });
    expect(result).toMatchObject({ solved: false, betterSpaceGroup: 'P 41' });
    expect(failure).toMatch(/far better in P 41 than in P 43/);
  });

  test("a model whose R is near a random one's does not fit, though it lies in its place", async () => {
    const truth = { kOverall: 1, kSol: 0, bSol: 50, bOverall: [-30, -30, -30, 0, 0, 0] };
    // Beyond 3.5 Å the data are another molecule's.
    const [own, other] = await Promise.all(
      [model, globule(2, 30, [15, 3, 0])].map((molecule) =>
        simulateData(backend.runtime, molecule, cell, 'P 41', 1.5, { truth }),
      ),
    );
    const { result } = await check(model, {
      ...own,
      fObs: own.fObs.map((f, r) => (own.s2[r] < 1 / 12 ? f : other.fObs[r])),
    });
    expect(result).toMatchObject({ fits: false, misfit: 'rFactor' });
    // Wilson's figures are 0.586 for acentric reflections and 0.828 for centric ones.
    expect(Math.abs(result.randomR - 0.6)).toBeLessThan(0.03);
  });

  test.each([0.12, 0.4])('twinned by %f gives its law and its fraction', async (fraction) => {
    const { result, summary } = await check(model, twinned(data, [0, 1, 0, 1, 0, 0, 0, 0, -1], fraction));
    expect(result).toMatchObject({ fits: true, reindexed: 'h,k,l', twinning: { law: 'k,h,-l', further: [] } });
    expect(Math.abs(result.twinning.fraction - fraction)).toBeLessThan(0.02);
    expect(result.twinning.rWork).toBeLessThan(0.05);
    expect(summary).toMatch(/Twinned: law k,h,-l, fraction 0\.\d\d/);
  });

  test('is scored with the radiation that its data bear out, whichever the model names', async () => {
    const crystal = await Crystal.open(backend.runtime, { ...data, radiation: 'electron' });
    const { fCalc } = await backend.runtime.take(await crystal.factorsOf(model.atoms));
    crystal[Symbol.dispose]();
    const electrons = { ...data, fObs: data.fObs.map((_, r) => Math.hypot(fCalc[2 * r], fCalc[2 * r + 1])) };
    const text = `EXPDTA    ELECTRON CRYSTALLOGRAPHY\n${writePdb(model)}`;
    expect((await check(text, electrons)).result).toMatchObject({ radiation: 'electron', rWork: expect.closeTo(0, 2) });
    expect((await check(text.replace('ELECTRON', 'NEUTRON'), data)).result.radiation).toBe('x-ray');
  });
});

test('a chain far out of place is named, though the other carries the model through its nulls, and a near one comes home', async () => {
  const chains = [globule(3, 60, [0, 0, 0]), globule(4, 22, [19, 9, 4])];
  const data = await simulateData(backend.runtime, joinModels(chains), [44, 52, 36, 90, 100, 90], 'P 21', 2.6);
  const { result, summary } = await check(joinModels([chains[0], shifted(chains[1], [4, 7, -5])]), data);
  expect(result).toMatchObject({ fits: false, misfit: 'chain', misplacedChains: ['B'] });
  expect(summary).toMatch(/does NOT fit: chain B is out of place/);
  const near = await check(joinModels([chains[0], shifted(chains[1], [1.2, -1, 0.8])]), data);
  expect(near.result).toMatchObject({ fits: true, rWork: expect.closeTo(0.045, 2), rigidBody: { applied: true } });
  const random = new Random(3);
  const whole = joinModels(chains);
  const rough = { ...whole, atoms: { ...whole.atoms, xyz: whole.atoms.xyz.map((x) => x + 0.5 * random.normal()) } };
  expect((await check(rough, data)).result).toMatchObject({ fits: true, rWork: expect.closeTo(0.36, 1) });
});

test('a small molecule fits its data at atomic resolution', async () => {
  const molecule = globule(5, 2, [1, 2, 3]);
  const model = { ...molecule, atoms: { ...molecule.atoms, b: molecule.atoms.b.map((b) => b / 8) } };
  const truth = { kOverall: 1, kSol: 0, bSol: 45, bOverall: [0, 0, 0, 0, 0, 0] };
  const data = await simulateData(backend.runtime, model, [6, 10, 20, 90, 90, 90], 'P 21 21 21', 0.85, {
    truth,
    noise: 0.25,
  });
  const { result } = await check(model, data);
  expect([result.fits, result.rigidBody.shift < 0.02]).toEqual([true, true]);
});

test('scattering lengths are those of Sears, and electrons follow the formula of Mott and Bethe', () => {
  const lengths = [0, 1, 6, 7, 8].map((row) => formFactorAt(formFactors('neutron'), row, 0.3));
  expect(lengths).toEqual([6.671, -3.739, 6.646, 9.36, 5.803].map((length) => expect.closeTo(length, 2)));
  for (const z of [6, 8, 16, 26])
    for (const s2 of [0.25, 1]) {
      const expected = (4 * 0.023934 * (z - formFactorAt(formFactors('x-ray'), z, s2))) / s2;
      expect(Math.abs(formFactorAt(formFactors('electron'), z, s2) / expected - 1)).toBeLessThan(0.02);
    }
});

test('a mirror image has the right R, but is known by its amino acids', async () => {
  const helix = modelOf(peptide('AAAAAAAAAAAA'), { cell: [24, 16, 22, 90, 100, 90], spaceGroup: 'P 21' });
  const mirrored = transformModel(helix, { rotation: IDENTITY.map((x) => -x), translation: [0, 0, 0] });
  const data = await simulateData(backend.runtime, helix, helix.cell, 'P 21', 2);
  const [own, other] = [(await check(helix, data)).result, (await check(mirrored, data)).result];
  expect([own.misfit, other.misfit, other.rWork]).toEqual([null, 'mirrored', expect.closeTo(own.rWork, 3)]);
  await expect(searched([mirrored], data)).rejects.toThrow(/it is a mirror image/);
});

test('a cell that no crystal has is refused at once', async () => {
  const data = await emptyData([20, 20, 20, 90, 90, 90], 'P 1', 4);
  const huge = { ...data, fObs: data.fObs.map(() => 9), cell: [99999, 20, 20, 90, 90, 90] };
  await expect(check(globule(1, 3), huge)).rejects.toMatchObject({
    name: 'InputError',
    message: expect.stringMatching(/data: its cell has an edge of 99999 Å/),
  });
});

test('structure factors that fail do so once, and leave nothing on the backend', async () => {
  const data = await emptyData([20, 20, 20, 90, 90, 90], 'P 1', 4);
  const held = await backend.runtime.arraysHeld();
  // Both grids are too large in the first, and only the mask's work succeeds in the second.
  for (const [crystalData, atoms] of [
    [{ ...data, dMin: 0.01 }, globule(1, 3).atoms],
    [data, { ...globule(1, 3).atoms, b: new Float64Array(1) }],
  ]) {
    const crystal = await Crystal.open(backend.runtime, crystalData);
    await expect(crystal.factorsOf(atoms)).rejects.toThrow();
    crystal[Symbol.dispose]();
  }
  expect(await backend.runtime.arraysHeld()).toBe(held);
});

describeWithData('deposited models', () => {
  const deposited = (path) => readModel(publicFile(path), path);

  // The entry 3T5O has an S33 that disagrees with its own atoms, and U13 and U23 depend on that.
  test.each([
    ['hewl', 6],
    ['tls_3t5o', 4],
  ])("%s's TLS groups give the anisotropy that Phenix wrote from them", (name, elements) => {
    const given = deposited(`${name}/model.pdb.gz`);
    const model = transformModel(given, {
      rotation: elements === 6 ? [0, 0, 1, 1, 0, 0, 0, 1, 0] : IDENTITY,
      translation: [5, 6, 7],
    });
    const { u } = withTlsApplied({ ...model, atoms: { ...model.atoms, u: undefined } }, 'total').atoms;
    const compared = [...u.keys()].filter((at) => at % 6 < elements && u[at] && model.atoms.u[at]);
    const errors = Float64Array.from(compared, (at) => Math.abs(u[at] - model.atoms.u[at])).sort();
    expect(errors.length).toBeGreaterThan(5000);
    // The tensors have four decimals. Some outer atoms differ from their group by a few hundredths.
    expect(errors[Math.floor(0.75 * errors.length)]).toBeLessThan(0.001);
  });

  test('pLDDT is known in each of its forms, and refined B is not taken for it', () => {
    const bare = (model) => ({ ...model, cell: undefined, source: undefined, atoms: { ...model.atoms, u: undefined } });
    const withB = (model, b) => ({ ...model, atoms: { ...model.atoms, b: model.atoms.b.map(b) } });
    const model = bare(deposited('mr_rnase/search_3a5e.pdb.gz'));
    const random = new Random(2);
    const confidence = (i) => Math.max(20, 105 - 0.8 * model.atoms.b[model.residues[model.atoms.residue[i]].first] - 8);
    const forms = [
      (_, i) => confidence(i),
      (_, i) => confidence(i) / 100,
      (_, i) => confidence(i) - 4 * random.uniform(),
      (_, i) => confidence(i) * (2 * i > model.atoms.count ? 0.4 : 1),
    ];
    expect(forms.map((form) => holdsPlddt(withB(model, form), {}))).toEqual([true, true, true, true]);
    for (const path of ['5orl/model.pdb.gz', '3io0/model.pdb.gz', 'mr_rnase/model.pdb.gz', 'twin_1l2h/model.cif.gz']) {
      const refined = bare(deposited(path));
      const highest = Math.max(...refined.atoms.b);
      // As it is, and squeezed into the range where confidences lie.
      for (const form of [(b) => b, (b) => 60 + (39 * b) / highest])
        expect(holdsPlddt(withB(refined, form), {}), path).toBe(false);
    }
  });
});
