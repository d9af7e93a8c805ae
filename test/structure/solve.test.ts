// `solve`, with the package's own restraints: waters, blobs, ligands and many data sets.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { memoryFileSystem, readModel, solve, writePdb } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { allowedRegions, backboneAngles } from '#dist/structure/quality/backbone.js';
import { Images } from '#dist/structure/images.js';
import { dataPath, describeWithData } from '../support/data';
import { temporaryFolder } from '../support/folders';
import { isobit } from '../support/processes';
import { useRuntime } from '../support/runtime';
import { dataOf, mtzOf } from './refinement/support.js';
import { extend, modelOf, peptide, record, shaken } from './restraints/support.js';
import { encode } from './support.js';

const backend = useRuntime();
const crystal = { cell: [28, 30, 34, 90, 90, 90], spaceGroup: 'P 21 21 21' };
const helix = peptide('AACAAAACAAAAAA', [3, 2, 1]);
const distance = (a, b) => Math.hypot(...a.map((x, axis) => x - b[axis]));

/** A chain of atoms with these torsions. */
function chainOf(elements, torsions, origin) {
  const at = [origin, origin.with(0, origin[0] + 1.52), [origin[0] + 2.06, origin[1] + 1.42, origin[2]]];
  for (const torsion of torsions) at.push(extend(...at.slice(-3), 1.52, 111, torsion));
  return at.map((xyz, n) => record('LIG', 30, `${elements[n]}${n + 1}`, xyz, { b: 22 }));
}

/** Its conformer is stretched out, so that the torsions have to be found. */
function dictionaryOf(elements) {
  const atoms = chainOf(
    elements,
    [...elements.slice(3)].map(() => 180),
    [0, 0, 0],
  );
  const loop = (category, tags, rows) =>
    `loop_\n${`comp_id ${tags}`.replace(/\S+ ?/g, (tag) => `_chem_comp_${category}.${tag.trim()}\n`)}${rows.map((row) => `LIG ${row}\n`).join('')}`;
  const runs = (length) =>
    atoms.slice(length - 1).map((_, n) =>
      atoms
        .slice(n, n + length)
        .map(({ atom }) => atom)
        .join(' '),
    );
  return [
    'data_comp_LIG\n',
    loop(
      'atom',
      'atom_id type_symbol x y z',
      atoms.map(({ atom, element, xyz }) => `${atom} ${element} ${xyz.join(' ')}`),
    ),
    loop(
      'bond',
      'atom_id_1 atom_id_2 value_dist value_dist_esd',
      runs(2).map((names) => `${names} 1.52 0.02`),
    ),
    loop(
      'angle',
      'atom_id_1 atom_id_2 atom_id_3 value_angle value_angle_esd',
      runs(3).map((names) => `${names} 111 3`),
    ),
  ].join('');
}

const ELEMENTS = 'OCCCCCCS';
let ligand, waters, images, inputs;

beforeAll(async () => {
  const empty = await dataOf(backend.runtime, modelOf(helix, crystal), 6);
  images = new Images(crystal.cell, empty.spaceGroup);
  const isClear = (xyz, others, least) => others.every((atom) => images.distance(atom.xyz, xyz) > least);
  const random = new Random(5);
  const somewhere = () => crystal.cell.slice(0, 3).map((edge) => random.uniform(0, edge));
  const isApart = ({ xyz }) =>
    images
      .near(xyz, xyz)
      .slice(1)
      .every((image) => distance(image, xyz) > 10);
  do ligand = chainOf(ELEMENTS, [180, 65, 180, -65, 180], somewhere());
  while (!ligand.every((atom) => isClear(atom.xyz, helix, 3.6) && isApart(atom)) || isClear(ligand[0].xyz, helix, 4.5));
  const polar = helix.filter(({ element }) => element === 'O');
  for (waters = []; waters.length < 5;) {
    const water = record('HOH', 40 + waters.length, 'O', somewhere(), { b: 25 });
    const others = [...helix.filter((atom) => !polar.includes(atom)), ...ligand, ...waters];
    if (
      isClear(water.xyz, others, 3.4) &&
      isClear(water.xyz, polar, 2.7) &&
      !isClear(water.xyz, polar, 2.9) &&
      isApart(water)
    )
      waters.push(water);
  }
  const mtzWith = async (atoms) =>
    mtzOf(await dataOf(backend.runtime, modelOf([...helix, ...waters, ...atoms], crystal), 1.8));
  // The model has a water where the ligand binds, and one where nothing is.
  let nowhere;
  do nowhere = somewhere();
  while (!isClear(nowhere, [...helix, ...ligand, ...waters], 4));
  const strays = [ligand[3].xyz, nowhere].map((xyz, n) => record('HOH', 50 + n, 'O', xyz));
  inputs = {
    'model.pdb': encode(writePdb(modelOf([...shaken(helix, new Random(1), 0.08), ...strays], crystal))),
    'bound.mtz': await mtzWith(ligand),
    'ion.mtz': await mtzWith([record('ZN', 31, 'ZN', ligand[0].xyz, { element: 'Zn', b: 15 })]),
    'apo.mtz': await mtzWith([]),
    'ligand.cif': encode(dictionaryOf(ELEMENTS)),
    'other.cif': encode(dictionaryOf('SCCCCCCCCCCCCCCCCCCS')),
  };
});

const QUICK = {
  model: 'model.pdb',
  monlib: 'none',
  hydrogens: 'none',
  weight: 4,
  bWeight: 0.5,
  cycles: 6,
  mapExtent: 'none',
};
const run = (options) =>
  solve({ ...QUICK, backend: 'wasm', threads: 1, fileSystem: memoryFileSystem(Object.entries(inputs)), ...options });
function atomsNamed({ files }, residueName) {
  const { atoms, residues } = readModel(files['refined.cif'], 'refined.cif');
  return atoms.name.flatMap((_, i) =>
    residues[atoms.residue[i]].name === residueName ? [[...atoms.xyz.subarray(3 * i, 3 * i + 3)]] : [],
  );
}

test('the blob is the ligand, the true waters are found, and none fills the blob', async () => {
  const outcome = await run({ data: ['bound.mtz'], ligand: ['other.cif'] });
  const { blobs, ligand: unfit } = outcome.result;
  expect([blobs.length, unfit.placed, atomsNamed(outcome, 'LIG')]).toEqual([1, false, []]);
  expect(Math.min(...ligand.map(({ xyz }) => images.distance(xyz, blobs[0].centre)))).toBeLessThan(1.5);
  const found = atomsNamed(outcome, 'HOH');
  for (const { xyz } of waters)
    expect(Math.min(...found.map((water) => images.distance(water, xyz)))).toBeLessThan(0.3);
  for (const { xyz } of ligand)
    expect(Math.min(...found.map((water) => images.distance(water, xyz)))).toBeGreaterThan(2);
  expect(new TextDecoder().decode(outcome.files['open-in-coot.py'])).toContain(blobs[0].centre[0].toFixed(2));
});

test('an ion is a blob, although it is no larger than a water', async () => {
  const { blobs } = (await run({ data: ['ion.mtz'], cycles: 4 })).result;
  expect(blobs.map(({ centre }) => images.distance(centre, ligand[0].xyz) < 0.3)).toEqual([true]);
});

test('the ligand is fitted with its torsions, the right way round', async () => {
  const outcome = await run({ data: ['bound.mtz'], ligand: ['ligand.cif'] });
  expect(outcome.result.ligand).toMatchObject({ placed: true, blob: 0, occupancy: expect.closeTo(0.97, 1) });
  expect(outcome.result.ligand.correlation).toBeGreaterThan(0.95);
  atomsNamed(outcome, 'LIG').forEach((xyz, n) => expect(images.distance(xyz, ligand[n].xyz)).toBeLessThan(0.2));
});

test('a ligand without a dictionary keeps its geometry, and the verdict says so', async () => {
  inputs['whole.pdb'] = encode(writePdb(modelOf([...helix, ...ligand], crystal)));
  const outcome = await run({
    model: 'whole.pdb',
    data: ['bound.mtz'],
    cycles: 2,
    weight: 0.01,
    keep: 'refined',
    waters: false,
  });
  expect(outcome.summary).toMatch(/Verdict: .*Without a dictionary, LIG kept its starting geometry/);
  expect(outcome.result.outliers).toEqual([]);
  const atoms = atomsNamed(outcome, 'LIG');
  for (const step of [1, 2])
    expect(distance(atoms[3], atoms[3 + step])).toBeCloseTo(distance(ligand[3].xyz, ligand[3 + step].xyz), 1);
});

test('data sets are ranked, a bad one fails alone, and shards give the same bytes', { timeout: 120_000 }, async () => {
  const cwd = temporaryFolder({ ...inputs, '=bad.mtz': 'no reflections' });
  const flags =
    '--monlib none --hydrogens none --cycles 4 --weight 4 --b-weight 1 --map-extent none --backend wasm --threads 1';
  const args = [
    'solve',
    'model.pdb',
    'apo.mtz',
    '=bad.mtz',
    'bound.mtz',
    '--ligand',
    'ligand.cif',
    ...flags.split(' '),
  ];
  const { status, stdout } = await isobit([...args, '--out', 'whole'], { cwd });
  expect([status, stdout]).toEqual([
    0,
    expect.stringMatching(/bound .*\n.*apo .*\n.*FAILED\nVerdict: 2 of 3 data sets are refined, 1 with a ligand/),
  ]);
  const { dataSets } = JSON.parse(readFileSync(join(cwd, 'whole/result.json'), 'utf8'));
  expect(dataSets.map(({ blobs, ligand }) => [blobs.length, ligand?.placed])).toEqual([
    [1, true],
    [0, false],
    [0, undefined],
  ]);

  for (const shard of ['0/2', '1/2'])
    expect((await isobit([...args, '--shard', shard, '--out', 'parts'], { cwd })).status).toBe(0);
  expect((await isobit(['gather', 'parts', '--out', 'gathered'], { cwd })).status).toBe(0);
  for (const name of ['result.json', 'ranking.csv', 'bound/refined.cif', 'bound/maps.mtz', 'bound/report.html'])
    expect(readFileSync(join(cwd, 'gathered', name)).equals(readFileSync(join(cwd, 'whole', name))), name).toBe(true);
});

test('the Ramachandran map has the helix, the strand and the left-handed helix, and not their mirror images', () => {
  const isAllowed = (phi, psi) => allowedRegions()[Math.floor((psi + 180) / 10)][Math.floor((phi + 180) / 10)];
  const places = [
    [-63, -43],
    [-120, 130],
    [-70, 145],
    [55, 45],
    [120, -130],
    [0, 0],
    [70, -145],
    [120, 130],
  ];
  expect(places.map(([phi, psi]) => Number(isAllowed(phi, psi))).join('')).toBe('11110000');
  expect(backboneAngles(modelOf(helix))[3]).toMatchObject({
    phi: expect.closeTo(-60, 1),
    psi: expect.closeTo(-45, 1),
    isOutlier: false,
  });
});

describeWithData('a soaked crystal of BAZ2B', () => {
  test('shows its fragment where gemmi finds it, and takes it', { timeout: 180_000 }, async () => {
    const [model, data, dictionary] = ['model.pdb.gz', 'data.mtz.gz', 'ligand.cif.gz'].map((name) =>
      dataPath('models', 'soak_baz2b', name),
    );
    const { result } = await solve({
      model,
      data: [data],
      ligand: [dictionary],
      monlib: 'none',
      cycles: 4,
      mapExtent: 'none',
      backend: 'wasm',
      threads: 1,
    });
    expect(distance(result.blobs[0].centre, [14.6, 40, 29.8])).toBeLessThan(1);
    expect([result.asWritten.rFree < 0.22, result.ligand.placed, result.ligand.correlation > 0.85]).toEqual([
      true,
      true,
      true,
    ]);
    // Its sulfurs have the only anomalous signal.
    expect(result.anomalous.correlation).toBeGreaterThan(0.03);
  });
});
