// Search models that need preparing, crystals with a pseudo-translation, and SCALEPACK's files.
import { describe, expect, test } from 'vitest';
import { memoryFileSystem, merge, mr, readModel, readReflections, writePdb } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { add } from '#dist/numeric/vec3.js';
import { atomRecords, joinModels, transformModel } from '#dist/structure/model.js';
import { randomRotation } from '#dist/structure/placement/orientations.js';
import { domainsOf } from '#dist/structure/replacement/domains.js';
import { parseSequences, pruned } from '#dist/structure/replacement/pruning.js';
import { dataPath, describeWithData } from '../support/data.js';
import { useRuntime } from '../support/runtime.js';
import { modelOf, record } from './restraints/support.js';
import { encode, globule, mtzOf, publicFile, searched, simulateData } from './support.js';

const backend = useRuntime();
const blurred = (model, random, sigma) => ({
  ...model,
  atoms: { ...model.atoms, xyz: model.atoms.xyz.map((x) => x + sigma * random.normal()) },
});
const anywhere = (model, random, translation) =>
  transformModel(model, { rotation: randomRotation(random), translation });
/** One chain of the parts, numbered through. */
const chained = (...parts) =>
  modelOf(
    parts.flatMap((part, n) =>
      atomRecords(part).map((atom) => ({ ...atom, chain: 'A', number: atom.number + 200 * n })),
    ),
    { cell: undefined },
  );

test('pruning keeps what is identical, cuts the rest at γ, and numbers by the sequence', () => {
  const names = 'ALA TRP CYS LYS PHE GLY ASP TRP TRP HIS CYS TYR MET GLU'.split(' ');
  const atoms = names.flatMap((name, r) =>
    'N CA C O CB CG CD'.split(' ').map((atom, n) => record(name, 101 + r, atom, [4 * r, n, 0], { hetero: false })),
  );
  const { model, identity } = pruned(modelOf(atoms), parseSequences('>P1;x\ntitle\nMM WCSFGAWW 10\nHCYM*\n', 'x.pir'));
  const atomsOf = (number) =>
    atomRecords(model)
      .filter((own) => own.number === number)
      .map(({ name, atom }) => `${name}/${atom}`)
      .slice(4);
  expect([3, 5, 8].map(atomsOf)).toEqual([['TRP/CB', 'TRP/CG', 'TRP/CD'], ['SER/CB', 'SER/OG'], ['ALA/CB']]);
  expect([model.residues.at(-1).number, identity]).toEqual([14, 10 / 13]);
  expect(() => parseSequences('>x\nAC<D', 'x.fasta')).toThrow(/x.fasta, line 2/);
});

test('a model whose domains lie wrongly is placed domain by domain', async () => {
  const random = new Random(3);
  const [first, second] = [globule(1, 70), globule(2, 60)];
  const predicted = chained(first, anywhere(second, random, [31, 0, 0]));
  expect([domainsOf(predicted).map(({ residues }) => residues.length), domainsOf(globule(4, 120)).length]).toEqual([
    [70, 60],
    1,
  ]);
  const whole = joinModels([anywhere(first, random, [12, 9, 10]), anywhere(second, random, [10, 20, 38])]);
  const data = await simulateData(
    backend.runtime,
    blurred(whole, random, 0.25),
    [46, 50, 60, 90, 100, 90],
    'P 1 21 1',
    3.2,
  );
  const { result } = await searched([predicted], data, { search: ['model0:1'], domains: 'on' });
  expect([result.solved, result.placements.length, result.rWork < 0.3]).toEqual([true, 2, true]);
});

test('an ensemble of rough models gains more than its first alone, however they lie', async () => {
  const random = new Random(4);
  const truth = globule(1, 80);
  const data = await simulateData(
    backend.runtime,
    anywhere(truth, random, [12, 9, 10]),
    [44, 48, 50, 90, 100, 90],
    'P 1 21 1',
    3,
  );
  const members = [0, 1, 2, 3].map((n) => [
    `${n}.pdb`,
    encode(writePdb(anywhere(blurred(truth, random, 0.6), random, [9 * n, 0, 0]))),
  ]);
  const fileSystem = memoryFileSystem([...members, ['data.mtz', mtzOf(data)]]);
  const gainOf = async (search) =>
    (await mr({ data: 'data.mtz', search: [search], fileSystem, backend: 'wasm', threads: 1, mapExtent: 'none' }))
      .result.placements[0].llg;
  expect(await gainOf('0.pdb,1.pdb,2.pdb,3.pdb:1')).toBeGreaterThan(1.5 * (await gainOf('0.pdb:1')));
});

test.each([
  ['half a cell', [0.5, 0, 0.5]],
  ['a general vector', [0.42, 0.13, 0.45]],
])('copies %s apart are found as a pair', async (_, vector) => {
  const random = new Random(6);
  const cell = [74, 50, 70, 90, 90, 90];
  const body = globule(1, 60);
  const rotation = randomRotation(random);
  const centres = [
    [9, 6, 21],
    add(
      [9, 6, 21],
      vector.map((part, axis) => part * cell[axis]),
    ),
  ];
  const copies = centres.map((translation) => blurred(transformModel(body, { rotation, translation }), random, 0.3));
  const data = await simulateData(backend.runtime, joinModels(copies), cell, 'P 1 21 1', 3);
  const { result } = await searched([body], data, { search: ['model0:2'] });
  // The weak classes hold only what the copies differ by, which raises R.
  expect([result.solved, result.pseudoTranslation.height > 0.2, result.rWork < 0.36]).toEqual([true, true, true]);
});

describe("SCALEPACK's files", () => {
  const header = '    1\n -987\n    40.000    50.000    60.000    90.000    90.000    90.000 p212121\n';
  const rows = [
    '   1   2   3  1600.0     8.0  1640.0     8.0',
    '   1   2   4123456.7  1000.0     0.0    -1.0',
    '   2   0   4   900.0     3.0',
  ];
  const read = (text) => readReflections(encode(text), 'x.sca');

  test('are read by their columns, with a missing mate left out', async () => {
    const { spaceGroup, cell, fObs, columns } = await read(`${header}${rows.join('\n')}\n`.replaceAll('\n', '\r\n'));
    expect([spaceGroup.name, cell[1], columns[0]]).toEqual(['P 21 21 21', 50, 'I(+)']);
    expect([...fObs]).toEqual([1620, 123456.7, 900].map((intensity) => expect.closeTo(Math.sqrt(intensity), 0)));
  });

  test('name a damaged line, and an unmerged file', async () => {
    await expect(read(`${header}${rows[0]}\n   1   2   5  16`)).rejects.toThrow(/x.sca, line 5/);
    await expect(read('    4 p212121\n  1  0  0  0  1  0  0  0  1\n  0  0  0\n')).rejects.toThrow(/is unmerged/);
  });
});

describeWithData('public search models', () => {
  test('hypF is solved with an acylphosphatase of 28% identity', { timeout: 120_000 }, async () => {
    const [unmerged, search, sequence] = ['unmerged.mtz.gz', 'search_2acy.pdb.gz', 'sequence.fasta.gz'].map((name) =>
      dataPath('models', 'mr_hypf', name),
    );
    const quick = { backend: 'wasm', threads: 1 };
    const { files } = await merge({ ...quick, unmerged: [unmerged], formats: ['mtz'] });
    const fileSystem = memoryFileSystem([
      ['data', files['merged.mtz']],
      ...[search, sequence].map((path) => [path, publicFile('mr_hypf', path.split('/').at(-1))]),
    ]);
    const { result } = await mr({
      ...quick,
      data: 'data',
      search: [`${search}:1`],
      sequence,
      fileSystem,
      mapExtent: 'none',
    });
    expect(result.solved).toBe(true);
  });

  test('compact proteins are one domain, and complement C6 is a string of modules', () => {
    const counts = ['mr_rnase/search_3a5e.pdb.gz', 'mr_beta_blip/search_blip.pdb.gz', 'tls_3t5o/model.pdb.gz'].map(
      (path) => domainsOf(readModel(publicFile(path), path)).length,
    );
    expect([counts[0], counts[1], counts[2] > 6]).toEqual([1, 1, true]);
  });
});
