import { describe, expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { readModel } from '#dist/index.js';
import { readFile } from '#dist/io/compression.js';
import { minimiseLbfgs } from '#dist/numeric/lbfgs.js';
import { Random } from '#dist/numeric/random.js';
import { add, norm, subtract } from '#dist/numeric/vec3.js';
import { findAtoms, isHydrogen, positionOf, selectAtoms } from '#dist/structure/model.js';
import { AtomParameters } from '#dist/structure/refinement/parameters/atom-parameters.js';
import { KIND_NAMES } from '#dist/structure/restraints/geometry.js';
import { Restraints } from '#dist/structure/restraints/restraints.js';
import { dataPath, describeWithData, readReference } from '../../support/data';
import { useRuntime } from '../../support/runtime';
import {
  LIBRARY,
  extend,
  filesWith,
  linkOf,
  modelOf,
  monomerText,
  peptide,
  record,
  shaken,
  topologyOf,
} from './support.js';

const backend = useRuntime();

async function open(topology, bWeight = 1) {
  const { runtime } = backend;
  const restraints = await Restraints.upload(runtime, topology);
  const freedoms = { displacements: 'isotropic', tlsGroups: [], occupancies: false };
  const parametrisation = await AtomParameters.open(restraints, freedoms, false);
  const { start } = parametrisation;
  const space = await parametrisation.workspace();
  await Promise.all([parametrisation.place(space, start), restraints.findContacts(space)]);
  const evaluate = async (x) => {
    const [, value, { gradient }] = await Promise.all([
      parametrisation.place(space, x),
      restraints.energy(space, bWeight),
      parametrisation.gradient(space, x, { weight: 1, bWeight }),
    ]);
    return { value, gradient };
  };
  return {
    ...{ parametrisation, space, start, evaluate, first: await evaluate(start) },
    geometry: () => restraints.geometry(space),
    outliers: () => restraints.outliers(space),
    positions: async () => ({ xyz: await runtime.read(space.positions) }),
  };
}

const linkIds = ({ links }) => links.map(({ type }) => type.id);
const find = (records, number, atom) => records.find((other) => other.number === number && other.atom === atom);

/** A helix that bumps into its mates, with a disulfide across the two-fold axis along b, a metal, and water on that axis. */
function crowded() {
  const helix = peptide('AACAAaAC');
  const shift = subtract([1, 5, 0.2], find(helix, 3, 'SG').xyz);
  const records = shaken(
    helix.map((atom) => ({ ...atom, xyz: add(atom.xyz, shift) })),
    new Random(2),
    0.12,
  );
  const zinc = record('ZN', 20, 'ZN', add(find(records, 8, 'SG').xyz, [0.3, 2.1, 0]));
  records.push(zinc, record('HOH', 21, 'O', [0.1, 2.4, 0], { occupancy: 0.5 }));
  return modelOf(records, {
    cell: [24, 12, 11, 90, 100, 90],
    spaceGroup: 'C 2',
    links: [linkOf(zinc, find(records, 8, 'SG'))],
  });
}

describe('the gradient equals finite differences', () => {
  test.each([...KIND_NAMES, 'repulsion', 'similarity of B'])('%s', async (term) => {
    const topology = await topologyOf(crowded());
    const { kinds, targets, sizes, sites, slotImages } = topology.arrays;
    expect([slotImages.some(Boolean), sites.some(Boolean)]).toEqual([true, true]);
    kinds.forEach((kind, r) => KIND_NAMES[kind & 255] !== term && (targets[2 * r + 1] = 1e9));
    if (term !== 'repulsion') sizes.forEach((_, i) => i % 3 < 2 && (sizes[i] = -9));
    const { evaluate, start, first } = await open(topology, Number(term === 'similarity of B'));
    expect(first.value).toBeGreaterThan(0.5);
    const largest = Math.max(...first.gradient.map(Math.abs));
    for (let k = 0; k < start.length; k++) {
      // On the axis only y is free.
      if (sites[k >> 2] && k % 2 === 0) {
        expect(first.gradient[k]).toBeCloseTo(0, 6);
        continue;
      }
      const at = async (step) => (await evaluate(start.with(k, start[k] + step))).value;
      expect(Math.abs(((await at(1e-6)) - (await at(-1e-6))) / 2e-6 - first.gradient[k])).toBeLessThan(1e-5 * largest);
    }
  });
});

test('the repulsions equal a sum over all images', async () => {
  const random = new Random(5);
  const waters = Array.from({ length: 14 }, (_, i) =>
    record(
      'HOH',
      i,
      'O',
      [0, 0, 0].map(() => random.uniform(-20, 20)),
    ),
  );
  const topology = await topologyOf(modelOf(waters, { cell: [13, 13, 4.5, 90, 90, 120], spaceGroup: 'P 31' }));
  const { symmetry } = topology.arrays;
  const turned = (at, x) =>
    [0, 3, 6].map((row) => x.reduce((sum, value, k) => sum + symmetry[at + row + k] * value, 0));
  let energy = 0;
  for (const b of waters)
    for (let at = 9; at < symmetry.length; at += 12)
      for (let cell = 0; cell < 13 * 13 * 25; cell++) {
        const shift = turned(0, [(cell % 13) - 6, (Math.floor(cell / 13) % 13) - 6, Math.floor(cell / 169) - 12]);
        const image = add(add(turned(at, b.xyz), symmetry.slice(at + 9)), shift);
        for (const a of waters) {
          const distance = norm(subtract(a.xyz, image));
          if (distance > 1e-9 && distance < 2.6) energy += ((2.6 - distance) / 0.2) ** 2 / 4;
        }
      }
  expect(energy).toBeGreaterThan(10);
  expect((await open(topology, 0)).first.value).toBeCloseTo(energy, 3);
});

test('an ideal peptide has ideal geometry, its cis bond and its hydrogens', async () => {
  const topology = await topologyOf(modelOf(peptide('ACaA')));
  expect(linkIds(topology)).toEqual(['TRANS', 'CIS', 'TRANS']);
  const { geometry, positions } = await open(topology);
  const found = await geometry();
  expect(KIND_NAMES.map((kind) => found[kind].count)).toEqual([20, 26, 4, 4, 3, 0]);
  for (const kind of KIND_NAMES) expect(found[kind].rmsz, kind).toBeLessThan(0.02);
  const { name, carriers } = topology.hydrogens;
  expect(name.join(' ')).toBe('H H2 H3 HA HB2 HB3 HB1 H HA HB2 HB3 H HA HB2 HB3 HB1 H HA HB2 HB3 HB1');
  const all = await positions();
  const [n, ca, cb] = [0, 1, 4].map((i) => positionOf(all, i));
  expect(carriers[4 * 4]).toBe(4);
  expect(norm(subtract(positionOf(all, 21 + 4), extend(n, ca, cb, 1, 109.5, 180)))).toBeLessThan(1e-6);
});

test('the preconditioned minimiser restores a shaken peptide in a few steps', async () => {
  const { evaluate, start, parametrisation, space, geometry, outliers } = await open(
    await topologyOf(modelOf(shaken(peptide('AACAAAACAA'), new Random(3), 0.17))),
  );
  expect((await outliers()).length).toBeGreaterThan(20);
  await parametrisation.hold(start, new Float32Array((3 * start.length) / 4).fill(60));
  const precondition = (vector) => parametrisation.precondition(space, vector, { weight: 1, bWeight: 1 });
  await minimiseLbfgs({ evaluate, precondition }, start, { iterations: 8, tolerance: 0 });
  expect((await geometry()).bond.rmsd).toBeLessThan(0.002);
  expect(await outliers()).toEqual([]);
});

test("L-BFGS finds the minimum of Rosenbrock's valley", async () => {
  const evaluate = async ([x, y]) => ({
    value: (1 - x) ** 2 + 100 * (y - x * x) ** 2,
    gradient: Float32Array.of(-2 * (1 - x) - 400 * x * (y - x * x), 200 * (y - x * x)),
  });
  const precondition = async (vector) => vector.map((value) => value / 100);
  const { x } = await minimiseLbfgs({ evaluate, precondition }, Float64Array.of(-1.2, 1), {
    iterations: 200,
    tolerance: 0,
  });
  expect([...x]).toEqual([expect.closeTo(1, 4), expect.closeTo(1, 4)]);
});

test('each conformation has its own restraints and hydrogens, and does not repel the other', async () => {
  const records = peptide('ACA').flatMap((atom, _, all) => {
    if (atom.atom !== 'SG') return atom;
    const xyz = extend(...['N', 'CA', 'CB'].map((name) => find(all, 2, name).xyz), 1.81, 114, -70);
    return [
      { ...atom, altloc: 'A', occupancy: 0.7 },
      { ...atom, xyz, altloc: 'B', occupancy: 0.4 },
    ];
  });
  const topology = await topologyOf(modelOf(records));
  const { geometry, outliers } = await open(topology);
  expect(await geometry()).toMatchObject({ bond: { count: 16 }, torsion: { count: 4, rmsd: expect.closeTo(5, 3) } });
  expect(await outliers()).toEqual([]);
  const { name, altloc, occupancy } = topology.hydrogens;
  expect(name.flatMap((atom, h) => (altloc[h] ? `${atom} ${altloc[h]} ${occupancy[h]}` : []))).toEqual([
    'HB2 A 0.7',
    'HB3 A 0.7',
    'HB2 B 0.4',
    'HB3 B 0.4',
  ]);
});

test('conformations of different residue types are each linked into the chain', async () => {
  const second = (sequence, altloc) =>
    peptide(sequence).flatMap((atom) => (atom.number === 2 ? { ...atom, altloc, occupancy: 0.5 } : []));
  const [first, third] = [1, 3].map((number) => peptide('AAA').filter((atom) => atom.number === number));
  const topology = await topologyOf(modelOf([...first, ...second('AAA', 'A'), ...second('ACA', 'B'), ...third]));
  const { geometry, outliers } = await open(topology);
  expect(linkIds(topology)).toEqual(['TRANS', 'TRANS', 'TRANS', 'TRANS']);
  expect((await geometry()).bond).toMatchObject({ count: 21, rmsd: expect.closeTo(0, 3) });
  expect(await outliers()).toEqual([]);
});

test('links: a break in the chain, a disulfide with a mate, a metal, and a record that is out of date', async () => {
  const model = crowded();
  model.links.push(
    linkOf(record('ALA', 1, 'N'), record('CYS', 8, 'O')),
    linkOf(record('ALA', 1, 'N'), record('ALA', 99, 'O')),
  );
  const topology = await topologyOf(selectAtoms(model, (i) => model.residues[model.atoms.residue[i]].number !== 2));
  expect(linkIds(topology)).toEqual(['TRANS', 'TRANS', 'CIS', 'TRANS', 'TRANS', '', 'disulf']);
  expect(topology.warnings).toEqual([
    expect.stringMatching(/ALA 1\/N to A\/CYS 8\/O is not restrained/),
    expect.stringMatching(/lacks one of its atoms/),
  ]);
  expect(positionOf(topology.model.atoms, topology.model.atoms.count - 1)).toEqual(
    [0, 2.4, 0].map((x) => expect.closeTo(x, 9)),
  );
});

describe('dictionaries', () => {
  const ligand = monomerText('LIG', 'non-polymer', { atoms: 'C1 C C, O1 O O', bonds: 'C1 O1 1.4 0.02' });
  const withLigand = modelOf([
    ...peptide('AA'),
    record('LIG', 9, 'C1', [20, 0, 0]),
    record('LIG', 9, 'O1', [21.5, 0, 0]),
  ]);

  test("a user's is used, and comes before the library's", async () => {
    const files = filesWith({ 'my.cif': ligand + LIBRARY['a/ALA.cif'].replace('CA CB 1.53', 'CA CB 1.43') });
    const { outliers } = await open(await topologyOf(withLigand, { files, ligand: ['my.cif'] }));
    expect((await outliers()).map(({ atoms, z }) => `${atoms} ${z.toFixed(0)}`).sort()).toEqual([
      'A/ALA 1/CA,A/ALA 1/CB 10',
      'A/ALA 2/CA,A/ALA 2/CB 10',
      'A/LIG 9/C1,A/LIG 9/O1 5',
    ]);
  });

  const renamed = (from, to) =>
    modelOf(peptide('AA').map((atom) => (atom.atom === from && atom.number === 1 ? { ...atom, atom: to } : atom)));
  test('an older name for an atom is understood', async () => {
    expect((await topologyOf(renamed('O', 'OT1'))).arrays.kinds).toEqual(
      (await topologyOf(renamed('O', 'O'))).arrays.kinds,
    );
  });

  const own = (text) => ({ files: filesWith({ 'my.cif': text }), ligand: ['my.cif'] });
  test.each([
    [
      'an unknown atom',
      renamed('CB', 'CX'),
      {},
      /A\/ALA 1\/CX is not among ALA's atoms \(N CA C O CB\).*rename or delete/,
    ],
    ['an atom that a link removes', renamed('CB', 'OXT'), {}, /A\/ALA 1\/OXT leaves when the residue is linked/],
    ['a repeated atom', renamed('CB', 'O'), {}, /A\/ALA 1\/O appears twice/],
    ['a folder that is no library', withLigand, { monlib: 'lib/a' }, /lib\/a: not a CCP4 monomer library/],
    [
      'a dictionary without lengths',
      withLigand,
      own(ligand.replace('1.4 0.02', '. .')),
      /my.cif: LIG has no bond lengths/,
    ],
    [
      'a restraint on no atom',
      withLigand,
      own(ligand.replace('C1 O1 1.4', 'C1 O9 1.4')),
      /my.cif: .* names the atom 'O9'/,
    ],
    [
      'a torsion whose angle is no number',
      modelOf(peptide('AC')),
      own(LIBRARY['c/CYS.cif'].replace('-60', '−60')),
      /my.cif: the restraint N-CA-CB-SG of CYS lacks its value/,
    ],
    ['another kind of CIF', withLigand, own('data_x\n_cell.length_a 3\n'), /my.cif: holds no monomer/],
  ])('%s is named', async (_, model, options, message) => {
    await expect(topologyOf(model, options)).rejects.toMatchObject({
      name: 'InputError',
      message: expect.stringMatching(message),
    });
  });
});

describeWithData('with the CCP4 library', () => {
  const library = { files: nodeFileSystem, monlib: dataPath('models', 'monomers') };
  const read = async (...parts) => readModel(await readFile(nodeFileSystem, dataPath('models', ...parts)), parts[1]);

  test("3io0 has Servalcat's restraints and deviations", async () => {
    const { restraint_counts: counts, final } = readReference('models', '3io0').servalcat;
    const topology = await topologyOf(await read('3io0', 'servalcat_refined.pdb.gz'), library);
    expect(await (await open(topology)).geometry()).toMatchObject({
      bond: {
        count: counts['Bond distances, non H'],
        rmsd: expect.closeTo(final.bond_rmsd, 4),
        rmsz: expect.closeTo(final.bond_rmsz, 2),
      },
      angle: { count: counts['Bond angles, non H'], rmsd: expect.closeTo(final.angle_rmsd, 2) },
      chiral: { count: counts['Chiral centres'] },
    });
    expect(topology.hydrogens.name.length).toBe(counts['Bond distances, H']);
  });

  test("4iid's sugars, disulfides and cis peptides are the same in the shaken model as in the deposited one", async () => {
    const [start, deposited] = await Promise.all(['start.pdb.gz', 'model.pdb.gz'].map((name) => read('4iid', name)));
    const ids = linkIds(await topologyOf(deposited, library));
    expect(linkIds(await topologyOf(start, library))).toEqual(ids);
    expect([/CIS/, /disulf/, /ALPHA|BETA|pyr-ASN/].map((kind) => ids.filter((id) => kind.test(id)).length)).toEqual([
      16, 6, 83,
    ]);
    const unstated = await topologyOf({ ...deposited, links: [], cisPeptides: [] }, library);
    expect(linkIds(unstated).sort()).toEqual(ids.sort());
  });

  test("riding hydrogens fall where phenix.refine put 1g8a's, under the same names", async () => {
    const model = await read('1g8a', 'model.pdb.gz');
    const topology = await topologyOf(
      selectAtoms(model, (i) => !isHydrogen(model.atoms.element[i])),
      library,
    );
    const [{ atoms, residues }, { name, carriers, offsets }] = [topology.model, topology.hydrogens];
    const all = await (await open(topology)).positions();
    // Methyl and amino groups turn, and this library names two pairs the other way round.
    const errors = name.flatMap((atom, h) => {
      const residue = residues[atoms.residue[carriers[4 * h]]];
      if (/^(PRO HD|ILE HG1)/.test(`${residue.name} ${atom}`)) return [];
      const [theirs] = findAtoms(model, { ...residue, atom, altloc: '' });
      return theirs === undefined || offsets[4 * h + 3] === 1
        ? []
        : norm(subtract(positionOf(model.atoms, theirs), positionOf(all, atoms.count + h)));
    });
    expect(errors.length).toBeGreaterThan(1100);
    expect(errors.filter((error) => error > 0.15).length).toBeLessThan(0.01 * errors.length);
  });
});
