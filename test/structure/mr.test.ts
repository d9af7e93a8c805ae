// The long public cases (mr_4iid, mr_mdm2, mr_beta_blip and unrelated models) are in bench/models.js.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { mr, readModel, writePdb } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { joinModels, transformModel } from '#dist/structure/model.js';
import { outlineOf, transformBody } from '#dist/structure/placement/body.js';
import {
  angleBetween,
  cartesianRotations,
  orientationGrid,
  randomRotation,
} from '#dist/structure/placement/orientations.js';
import { Target, normalise } from '#dist/structure/placement/target.js';
import { searchTranslations } from '#dist/structure/placement/translation.js';
import { inSetting } from '#dist/structure/reflections.js';
import { openGroups } from '#dist/structure/replacement/groups.js';
import { searchModels } from '#dist/structure/replacement/search.js';
import { dataPath, describeWithData, readReference } from '../support/data.js';
import { useDevices, withMemory } from '../support/devices.js';
import { temporaryFolder } from '../support/folders.js';
import { placementError } from '../support/placements.js';
import { isobit } from '../support/processes.js';
import { useRuntime } from '../support/runtime.js';
import { contextOf, emptyData, globule, mtzOf, publicFile, searched, simulateData } from './support.js';

const backend = useRuntime();

/** Copies at the given centres in random orientations, whose atoms differ from the search model's by 0.5 Å rms. */
async function crystalOf(copies, cell, symbol, dMin = 3) {
  const random = new Random(9);
  const truth = copies.map(([model, translation]) => ({ model, translation, rotation: randomRotation(random) }));
  const whole = joinModels(truth.map((copy) => transformModel(copy.model, copy)));
  whole.atoms.xyz = whole.atoms.xyz.map((x) => x + 0.29 * random.normal());
  return { truth, data: await simulateData(backend.runtime, whole, cell, symbol, dMin) };
}

const errorOf = (result, truth, models) =>
  placementError(
    result,
    truth,
    result.placements.map((placement) => ({ ...placement, model: models[placement.component] })),
  );

/** The truth's atoms are off by 0.5 Å each, so a copy of 240 can be placed to about 0.05 Å, and its turn adds as much. */
const PLACEMENT_ERROR = 0.15;

async function solve({ truth, data }, models, options) {
  const outcome = await searched(models, data, options);
  expect(outcome.result.placements).toHaveLength(truth.length);
  expect(await errorOf(outcome.result, truth, models)).toBeLessThan(PLACEMENT_ERROR);
  expect(outcome.result.rWork).toBeLessThan(0.33);
  return outcome;
}

const [small, large] = [globule(1, 30), globule(2, 45)];

test('two copies in P 1 are counted and placed', async () => {
  const crystal = await crystalOf(
    [
      [small, [0, 0, 0]],
      [small, [21, 7, 4]],
    ],
    [43, 25, 24, 85, 98, 80],
    'P 1',
  );
  const { result, files } = await solve(crystal, [small]);
  expect(result.placements.map(({ chains }) => chains)).toEqual([['A'], ['B']]);
  expect(readModel(files['placed.pdb'], '').atoms.count).toBe(2 * small.atoms.count);
});

test('two components are placed in C 2, with the same bytes on the sidecar', async () => {
  const crystal = await crystalOf(
    [
      [small, [2, 3, 13]],
      [large, [21, 3, 13]],
    ],
    [66, 30, 54, 90, 100, 90],
    'C 2',
    3.4,
  );
  const { record } = await solve(crystal, [small, large]);
  if (process.platform !== 'linux') return;
  const other = await solve(crystal, [small, large], { backend: existsSync('/dev/nvidiactl') ? 'cuda' : 'native' });
  expect(other.record.outputs).toEqual(record.outputs);
});

test.each([
  ['R 3', [72, 72, 27, 90, 90, 120], [13, 7.5, 0], 'R 3'],
  ['P 41', [40, 40, 44, 90, 90, 90], [15, 3, 0], 'P 43'],
  ['P 21 21 21', [34, 41, 48, 90, 90, 90], [2, 3, 4], 'P 2 2 2'],
])('a crystal in %s is solved there', async (symbol, cell, centre, label) => {
  const { truth, data } = await crystalOf([[small, centre]], cell, symbol, 3.2);
  const { result, warnings } = await solve({ truth, data: inSetting(data, await findSpaceGroup(label)) }, [small]);
  expect([result.spaceGroup, warnings.length]).toEqual([symbol, Number(symbol !== label)]);
});

describe.runIf(process.platform === 'linux')('on several devices', () => {
  const devices = useDevices();
  const ENGINES = ['rotationFunction', 'translationFunction', 'refinePoses'];
  test('a search gives the same bytes, and passes over a device without room', async () => {
    const { data } = await crystalOf([[small, [2, 3, 4]]], [34, 41, 48, 90, 90, 90], 'P 21 21 21', 3.2);
    const search = async (on) => {
      const { result, files } = await searchModels({ ...contextOf(), ...on }, [{ model: small }], data, {
        mapExtent: 'none',
      });
      return { result, files: Object.values(files).map((file) => Buffer.from(file).toString('base64')) };
    };
    const alone = await search(devices.on(1));
    expect(alone.result.solved).toBe(true);
    expect(await search(devices.on(3))).toEqual(alone);
    for (const name of ENGINES) expect(devices.calls(`structure.${name}`)).not.toContain(0);

    const [first, second, third] = devices.on(3).runtimes;
    expect(await search({ runtime: first, runtimes: [first, withMemory(second, 1000), third] })).toEqual(alone);
    for (const name of ENGINES) expect(devices.calls(`structure.${name}`).map(Boolean)).toEqual([true, false, true]);
    expect(await devices.held()).toEqual([0, 0, 0]);
  });
});

test('measured axial reflections decide which groups are open', async () => {
  const names = async (data) => Object.values(await openGroups(data)).map((groups) => groups.map(({ name }) => name));
  const data = await emptyData([40, 40, 60, 90, 90, 90], 'P 4', 4);
  const withAxis = (present) => ({
    ...data,
    fObs: data.fObs.map((_, r) => (data.epsilon[r] === 1 || present(data.hkl[3 * r + 2]) ? 100 : 1)),
  });
  expect(await names(withAxis(() => true))).toEqual([['P 4'], []]);
  expect(await names(withAxis((l) => l % 2 === 0))).toEqual([['P 4', 'P 42'], []]);
  expect(
    await names(
      inSetting(
        withAxis((l) => l % 4 === 0),
        await findSpaceGroup('P 41'),
      ),
    ),
  ).toEqual([
    ['P 41', 'P 43'],
    ['P 4', 'P 42'],
  ]);
  expect(await names(await emptyData([40, 50, 60, 90, 90, 90], 'I 2 2 2', 6))).toEqual([['I 2 2 2', 'I 21 21 21'], []]);
});

test('no orientation is further than a step from the grid', async () => {
  const [random, symmetry] = [
    new Random(2),
    cartesianRotations([40, 40, 60, 90, 90, 120], await findSpaceGroup('P 3 2 1')),
  ];
  const grid = orientationGrid(0.25, symmetry);
  expect((grid.length * 6 * 0.25 ** 3) / (8 * Math.PI ** 2)).toBeCloseTo(1, 1);
  for (let n = 0; n < 50; n++) {
    const wanted = randomRotation(random);
    expect(Math.min(...grid.map((rotation) => angleBetween(rotation, wanted, symmetry)))).toBeLessThan(0.25);
  }
});

test('the translation function peaks at the truth, and refinement ends where the likelihood is greatest', async () => {
  const { truth, data } = await crystalOf([[small, [2, 3, 4]]], [34, 41, 48, 90, 90, 90], 'P 21 21 21');
  const body = await transformBody(backend.runtime, small.atoms, outlineOf(small.atoms, ''), 3);
  const target = await Target.open(backend.runtime, normalise(data, 3), body);
  const [peak] = await searchTranslations(
    target,
    [{ rotation: truth[0].rotation, centre: [0, 0, 0], strength: 0.8, rms: 0.6 }],
    1,
  );
  const [best] = await target.refine([peak], { steps: 30, mostStrength: 0.99, tolerance: 1e-4 });
  const moved = transformModel({ atoms: { xyz: Float64Array.from(body.centre) } }, truth[0]).atoms.xyz;
  peak.centre.forEach((x, axis) => expect(Math.abs(x - moved[axis])).toBeLessThan(0.3));
  const around = [-0.05, 0.05].flatMap((step) => [
    ...[0, 1, 2].map((axis) => ({ ...best, centre: best.centre.map((x, i) => x + (i === axis) * step) })),
    { ...best, rms: best.rms + step },
  ]);
  for (const { llg } of await target.refine(around, { steps: 0 })) expect(llg).toBeLessThan(best.llg);
  expect(Math.abs(best.rms - 0.5)).toBeLessThan(0.15);
});

test("a predicted model's pLDDT trims it and becomes B, unless the user says that it is B", async () => {
  const { data } = await crystalOf([[small, [7, 3, 6]]], [30, 36, 27, 90, 100, 90], 'P 21', 3.2);
  // The residues are in order from the core outwards, and the last five fall below 70.
  const model = { ...small, atoms: { ...small.atoms, b: small.atoms.b.map((_, i) => 94.5 - small.atoms.residue[i]) } };
  const placed = async (options) => {
    const { files } = await searched([model], data, { search: ['model0:1'], ...options });
    return readModel(files['placed.pdb'], '');
  };
  // Oeffner and others' error for a pLDDT, as a B.
  const bOf = (plddt) => ((8 * Math.PI ** 2) / 3) * (1.5 * Math.exp(4 * (0.7 - plddt / 100))) ** 2;
  const { atoms, residues } = await placed();
  expect([residues.length, atoms.b[0], atoms.b.at(-1)]).toEqual([
    25,
    expect.closeTo(bOf(94.5), 1),
    expect.closeTo(bOf(70.5), 1),
  ]);
  expect((await placed({ bColumn: 'b' })).atoms.b).toEqual(model.atoms.b);
});

test('the command writes a solution, and without one exits with 1 and writes no model', async () => {
  const { data } = await crystalOf([[small, [7, 3, 6]]], [30, 36, 27, 90, 100, 90], 'P 21', 3.2);
  const cwd = temporaryFolder({
    'd.mtz': mtzOf(data),
    'right.pdb': writePdb(small),
    'wrong.pdb': writePdb(globule(4, 30)),
  });
  const search = async (model, out) => {
    const { status, stdout, stderr } = await isobit(['mr', 'd.mtz', '--search', model, '--out', out, '--json'], {
      cwd,
    });
    return { status, stderr, result: stdout && JSON.parse(stdout), written: existsSync(join(cwd, out, 'placed.pdb')) };
  };
  expect(await search('right.pdb:1', 'a')).toMatchObject({ status: 0, result: { solved: true }, written: true });
  expect(readModel(readFileSync(join(cwd, 'a/placed.cif')), '')).toMatchObject({
    spaceGroup: 'P 1 21 1',
    cell: data.cell,
  });
  if (process.platform === 'linux')
    expect((await isobit(['verify', 'a', '--backend', 'native'], { cwd })).stdout).toMatch(/^Reproduced to the byte/);
  const unsolved = { status: 1, result: { solved: false, placements: [], rWork: null }, written: false };
  expect(await search('wrong.pdb', 'w')).toMatchObject({ ...unsolved, stderr: expect.stringContaining('no solution') });
  expect(await search('right.pdb:2', 'b')).toMatchObject({ ...unsolved, stderr: expect.stringContaining('1 of 2') });
  expect(readModel(readFileSync(join(cwd, 'b/partial.pdb')), '').atoms.count).toBe(small.atoms.count);
  expect(await search('right.pdb:9', 'c')).toMatchObject({ status: 2, stderr: expect.stringContaining('would fill') });
  expect(await search('right.pdb:x', 'c')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('number of copies'),
  });
});

describeWithData('public cases', () => {
  test.each([
    // A copy of the crystal's own chain must come home. A homologue's reference is only a superposition of its Cα.
    ['mr_1g8a', 0, 0.1],
    ['mr_5orl', 0, 0.1],
    ['mr_rnase', 0, 0.1],
    ['mr_rnase', 1, 0.3],
  ])('%s is solved with model %i, to %f Å', async (name, which, tolerance) => {
    const reference = readReference('models', name);
    const { file, placements } = reference.searches[which];
    const model = readModel(publicFile(name, file), file);
    const { result } = await mr({
      data: dataPath('models', name, reference.data),
      search: [dataPath('models', name, file)],
      backend: 'wasm',
    });
    expect(result.placements).toHaveLength(placements.length);
    expect(
      await errorOf(
        result,
        placements.map((placement) => ({ ...placement, model })),
        [model],
      ),
    ).toBeLessThan(tolerance);
  });
});
