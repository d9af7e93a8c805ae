// What a refinement keeps, and what it says of its result.
import { beforeAll, expect, test } from 'vitest';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { readModel, readReflections, refine, writePdb } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { add } from '#dist/numeric/vec3.js';
import { compareModels } from '#dist/structure/refinement/comparison.js';
import { inSetting } from '#dist/structure/reflections.js';
import { useRuntime } from '../../support/runtime';
import { filesWith, modelOf, peptide, record, shaken } from '../restraints/support.js';
import { CONVERGED_R, dataOf, mtzOf, twinned } from './support.js';

const backend = useRuntime();
const crystal = { cell: [26, 26, 30, 90, 90, 90], spaceGroup: 'P 41' };
const helix = peptide('AACAAAACAAAA', [9, 2, 3]).map((atom) => ({ ...atom, b: 12 + atom.number }));
const truth = modelOf(helix, crystal);
const start = modelOf(shaken(helix, new Random(1), 0.12), crystal);
const QUICK = { monlib: 'lib', backend: 'wasm', threads: 1, cycles: 3, mapExtent: 'none', hydrogens: 'none' };
const run = (model, data, options = {}) => {
  const text = typeof model === 'string' ? model : writePdb(model);
  return refine({
    ...QUICK,
    model: 'model',
    data: 'data',
    fileSystem: filesWith({ model: text, data: mtzOf(data) }),
    ...options,
  });
};
const written = ({ files }, name = 'refined.pdb') => readModel(files[name], name);

let data;
beforeAll(async () => void (data = await dataOf(backend.runtime, truth, 1.8)));

test("data with only a point group, in the other indexing, are refined in the model's setting", async () => {
  const { result, summary, failure } = await run(
    start,
    inSetting(data, await findSpaceGroup('P 4'), [0, 1, 0, 1, 0, 0, 0, 0, -1]),
  );
  expect([result.spaceGroup, result.kept, failure]).toEqual(['P 41', 'refined', undefined]);
  expect(result.rWork).toBeLessThan(CONVERGED_R);
  expect(summary).toMatch(/reindexed by k,h,-l and taken from P 4 to P 41[^]*Verdict: Refined: R-free fell/);
});

test('a model in the wrong place fails, whatever R it reaches', async () => {
  const moved = modelOf(
    helix.map((atom) => ({ ...atom, xyz: add(atom.xyz, [3, -4, 0]) })),
    crystal,
  );
  const { failure, summary } = await run(moved, data);
  expect([failure, summary]).toEqual([
    expect.stringMatching(/its place is not/),
    expect.stringMatching(/Verdict: Refinement FAILED/),
  ]);
});

test('a start that refinement makes worse is kept, unless the refined model is asked for', async () => {
  // Its free reflections are made noisier, as those of a refined model are, and its geometry is held too hard.
  const random = new Random(4);
  const exact = await dataOf(backend.runtime, start, 1.8);
  const honest = { ...exact, fObs: exact.fObs.map((f, r) => (exact.free[r] ? f * (1 + 0.08 * random.normal()) : f)) };
  const kept = await run(start, honest, { weight: 0.001 });
  expect([kept.result.kept, kept.failure, kept.result.rFree]).toEqual([
    'start',
    undefined,
    expect.closeTo(kept.result.comparison.start.rFree, 6),
  ]);
  expect(written(kept).atoms.xyz).toEqual(readModel(new TextEncoder().encode(writePdb(start)), '').atoms.xyz);
  expect(kept.summary).toMatch(/Verdict: The starting model is kept/);
  expect((await run(start, honest, { weight: 0.001, keep: 'refined' })).summary).toMatch(/it is the worse one/);
});

test('a rise in R-free is excused only where the start had seen the free set', () => {
  const withErrors = (work, free) => data.fObs.map((f, r) => f * (1 + (r % 2 ? 1 : -1) * (data.free[r] ? free : work)));
  const judged = (before, after) => {
    const { better, startHasSeenFreeSet } = compareModels(data, withErrors(...before), withErrors(...after));
    return [better, startHasSeenFreeSet];
  };
  expect(judged([0.15, 0.15], [0.14, 0.19])).toEqual(['refined', true]);
  expect(judged([0.15, 0.15], [0.25, 0.3])).toEqual(['start', true]);
  expect(judged([0.15, 0.2], [0.14, 0.21])).toEqual(['start', false]);
  expect(judged([0.15, 0.2], [0.14, 0.19])).toEqual(['refined', false]);
  expect(judged([0.45, 0.45], [0.38, 0.48])).toEqual(['start', false]);

  // Twenty free reflections cannot show that a gap has opened.
  const random = new Random(2);
  const few = { ...data, free: data.free.map((_, r) => Number(r % Math.ceil(data.count / 20) === 0)) };
  const noisy = (work, free) => few.fObs.map((f, r) => f * (1 + random.normal() * (few.free[r] ? free : work)));
  const { start: before, refined: after, ...verdict } = compareModels(few, noisy(0.2, 0.17), noisy(0.2, 0.24));
  expect([after.rFree > before.rFree, verdict.startHasSeenFreeSet, verdict.better]).toEqual([true, false, 'refined']);
});

test('with isotropic B, anisotropic atoms keep their anisotropy, and written with it and the header', async () => {
  const stretched = (atoms) =>
    atoms.map((atom) => {
      const u = atom.b / (8 * Math.PI ** 2);
      return { ...atom, u: [u + 0.1, u - 0.05, u - 0.05, 0.03, 0, -0.02] };
    });
  const measured = await dataOf(backend.runtime, modelOf(stretched(helix), crystal), 1.8);
  const sequence = 'SEQRES   1 A   12  ALA ALA CYS ALA ALA ALA ALA CYS ALA ALA ALA ALA';
  const outcome = await run(
    `${sequence}\n${writePdb(modelOf(stretched(shaken(helix, new Random(1), 0.12)), crystal))}`,
    measured,
    { adp: 'isotropic' },
  );
  expect([outcome.result.kept, outcome.result.asWritten.rFree < CONVERGED_R]).toEqual(['refined', true]);
  for (const name of ['refined.pdb', 'refined.cif']) {
    const { u, b } = written(outcome, name).atoms;
    expect([u[0] - u[1], u[3], u[5], (u[0] + u[1] + u[2]) / 3]).toEqual(
      [0.15, 0.03, -0.02, b[0] / (8 * Math.PI ** 2)].map((x) => expect.closeTo(x, 3)),
    );
  }
  expect(Buffer.from(outcome.files['refined.pdb']).toString()).toContain(sequence);
});

test('TLS groups that are not yet in the atoms are applied, and kept', async () => {
  const none = [0, 0, 0, 0, 0, 0, 0, 0, 0];
  const selections = [{ chain: 'A', first: 1, last: 6, details: '' }];
  const tls = [{ selections, origin: [0, 0, 0], t: [0.5, 0, 0, 0, 0.1, 0, 0, 0, 0.1], l: none, s: none }];
  const whole = helix.map((atom) => {
    const u = atom.b / (8 * Math.PI ** 2);
    return atom.number > 6 ? atom : { ...atom, u: [u + 0.5, u + 0.1, u + 0.1, 0, 0, 0] };
  });
  const outcome = await run({ ...truth, tls }, await dataOf(backend.runtime, modelOf(whole, crystal), 1.8), {
    cycles: 0,
  });
  expect([outcome.result.rWork < CONVERGED_R, outcome.record.warnings]).toEqual([
    true,
    [expect.stringMatching(/TLS groups are added/)],
  ]);
  for (const name of ['refined.pdb', 'refined.cif']) {
    expect(written(outcome, name).tls).toEqual(tls);
    expect(written(outcome, name).atoms.u[0]).toBeCloseTo(whole[0].u[0], 3);
  }
});

test("with neutrons a model's own hydrogens and deuterons ride, those of water too", async () => {
  const amides = helix.filter(({ atom }) => atom === 'N');
  const withDeuterons = (atoms) => [
    ...amides.flatMap(({ number }) => {
      const own = atoms.filter((atom) => atom.number === number);
      return [...own, { ...own[0], atom: 'D', element: 'D', xyz: add(own[0].xyz, [0, 0.6, 0.8]) }];
    }),
    ...[
      ['O', [4, 9, 2]],
      ['D1', [4.96, 9, 2]],
      ['D2', [3.76, 9.93, 2]],
    ].map(([atom, xyz]) => record('DOD', 30, atom, xyz)),
  ];
  const model = modelOf(withDeuterons(helix), crystal);
  const outcome = await run(
    modelOf(withDeuterons(shaken(helix, new Random(1), 0.06)), crystal),
    await dataOf(backend.runtime, model, 1.8, 'neutron'),
    { hydrogens: undefined },
  );
  expect(outcome.result).toMatchObject({ radiation: 'neutron', kept: 'refined', ridingHydrogens: 14 });
  expect(outcome.result.rFree).toBeLessThan(0.08);
  const { name, element } = written(outcome).atoms;
  expect({ name, element }).toEqual({ name: model.atoms.name, element: model.atoms.element });
  expect((await readReflections(outcome.files['maps.mtz'], '')).radiation).toBe('neutron');
});

test("for neutrons, a dictionary's hydrogens are put at their nuclei", async () => {
  const { name, xyz } = written(
    await run(truth, data, { cycles: 0, radiation: 'neutron', hydrogens: undefined }),
  ).atoms;
  const [alpha, hydrogen] = ['CA', 'HA'].map((atom) => xyz.subarray(3 * name.indexOf(atom)).slice(0, 3));
  expect(Math.hypot(...alpha.map((x, axis) => x - hydrogen[axis]))).toBeCloseTo(1.09, 2);
});

test('twin mates share their flag, in a new free set and in one that parted them', async () => {
  const twin = twinned(data, [0, 1, 0, 1, 0, 0, 0, 0, -1], 0.3);
  for (const given of [twin, { ...twin, free: twin.free.map(() => 0) }]) {
    const { result, files } = await run(truth, given, { cycles: 0 });
    const { hkl, free } = await readReflections(files['maps.mtz'], '');
    const flags = new Map(Array.from(free, (flag, r) => [hkl.subarray(3 * r, 3 * r + 3).join(), flag]));
    const parted = free.filter(
      (flag, r) => (flags.get([hkl[3 * r + 1], hkl[3 * r], hkl[3 * r + 2]].join()) ?? flag) !== flag,
    );
    expect([result.twinning.law, parted.length, result.free > 50]).toEqual(['k,h,-l', 0, true]);
    expect(given.free.every((flag, r) => free[r] >= flag)).toBe(true);
  }
});

test('a broken chain is reported, but a gap in the numbering is no break', async () => {
  const broken = helix.map((atom) => (atom.number > 10 ? { ...atom, xyz: add(atom.xyz, [3, 3, 3]) } : atom));
  const { result, summary } = await run(modelOf(broken, crystal), data, { cycles: 0 });
  expect(result.chainBreaks).toMatchObject([{ from: 'A/ALA 10/C', to: 'A/ALA 11/N' }]);
  expect(summary).toMatch(/Verdict: .*The chain is broken in one place/);
  const gapped = modelOf(
    helix.filter(({ number }) => number !== 5),
    crystal,
  );
  expect((await run(gapped, data, { cycles: 0 })).result.chainBreaks).toEqual([]);
});

test('a very small free set does not choose the weights', async () => {
  const {
    result,
    record: { warnings },
  } = await run(start, { ...data, free: data.free.map((_, r) => Number(r % 100 === 0)) }, { cycles: 4 });
  expect([result.free < 30, result.trials, result.rWork < CONVERGED_R]).toEqual([true, [], true]);
  expect(warnings).toContainEqual(expect.stringMatching(/did not choose the weights/));
});
