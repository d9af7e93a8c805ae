import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { BackendError, processImages, readModel, readReflections, refine, verify, writePdb } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { makeWorkspaces, planDevices, planMemory } from '#dist/structure/refinement/memory.js';
import { refineAnalysis } from '#dist/structure/refinement/refine.js';
import { dataPath, describeWithData, readReference } from '../../support/data';
import { useDevices } from '../../support/devices';
import { temporaryFolder } from '../../support/folders';
import { TINY_SWEEP, isobit } from '../../support/processes';
import { useRuntime } from '../../support/runtime';
import { testContext } from '../../support/simulated';
import { LIBRARY, filesWith, linkOf, modelOf, peptide, record, shaken } from '../restraints/support.js';
import { CONVERGED_R, dataOf, mtzOf } from './support.js';

const backend = useRuntime();
const crystal = { cell: [44, 15, 26, 90, 100, 90], spaceGroup: 'C 1 2 1' };
const helix = peptide('AACAAAACAAAA', [10, 2, 3]).map((atom) => ({ ...atom, b: 12 + atom.number }));
const water = record('HOH', 30, 'O', [0, 4, 0], { occupancy: 0.5 });
const truth = modelOf([...helix, water], crystal);
const start = modelOf(
  [...shaken(helix, new Random(1), 0.17), { ...water, xyz: [0.05, 4.3, 0], occupancy: 1 }],
  crystal,
);
const rms = (a, b) => Math.sqrt((3 * a.reduce((sum, x, i) => sum + (x - b[i]) ** 2, 0)) / a.length);
const libraryFiles = Object.fromEntries(Object.entries(LIBRARY).map(([name, text]) => [`lib/${name}`, text]));

describe('a shaken helix', () => {
  let data, first;
  const run = (options, { model = start, mtz = mtzOf(data) } = {}) => {
    const fileSystem = filesWith({ 'model.pdb': writePdb(model), 'data.mtz': mtz });
    return refine({
      model: 'model.pdb',
      data: 'data.mtz',
      monlib: 'lib',
      backend: 'wasm',
      threads: 1,
      cycles: 5,
      mapExtent: 'none',
      fileSystem,
      ...options,
    });
  };
  beforeAll(async () => {
    data = await dataOf(backend.runtime, truth, 1.8);
    first = await run({ hydrogens: 'none' });
  });

  test('comes home, with its B, and its water stays on the axis with half an occupancy', () => {
    const { result, files } = first;
    expect(result.cycles[0].rFree).toBeGreaterThan(0.2);
    expect(result.rFree).toBeLessThan(CONVERGED_R);
    expect([result.bondRmsd < 0.01, result.angleRmsd < 1, result.outlierCount]).toEqual([true, true, 0]);
    for (const name of ['refined.pdb', 'refined.cif']) {
      const { xyz, b, occupancy } = readModel(files[name], name).atoms;
      // The origin along b is free.
      const drift = xyz.reduce((sum, x, i) => sum + (i % 3 === 1 ? x - truth.atoms.xyz[i] : 0), 0) / b.length;
      expect(
        rms(
          xyz.map((x, i) => (i % 3 === 1 ? x - drift : x)),
          truth.atoms.xyz,
        ),
      ).toBeLessThan(0.03);
      expect(rms(b, truth.atoms.b) / Math.sqrt(3)).toBeLessThan(2.5);
      expect([xyz.at(-3), xyz.at(-1), occupancy.at(-1)]).toEqual([0, 0, 0.5]);
    }
  });

  test('its water also stays on the axis while the model moves as a rigid body', async () => {
    const moved = modelOf(
      [...helix.map((atom) => ({ ...atom, xyz: atom.xyz.with(0, atom.xyz[0] + 0.7) })), water],
      crystal,
    );
    const { result, files } = await run({ cycles: 0, rigidBody: 'auto' }, { model: moved });
    const { xyz } = readModel(files['refined.pdb'], '').atoms;
    expect([result.placement.rigidBody.applied, xyz.at(-3), xyz.at(-1)]).toEqual([true, 0, 0]);
    expect(result.outliers.flatMap(({ atoms }) => atoms)).not.toContain('A/HOH 30/O');
  });

  test.each([{ trialsAtOnce: 2 }, { trialsAtOnce: 3, threads: 2 }])('gives the same bytes with %o', async (options) => {
    expect(first.result.trials.length).toBeGreaterThan(3);
    expect((await run({ hydrogens: 'none', ...options })).record.outputs).toEqual(first.record.outputs);
  });

  test('refines alike in a sidecar with its trials side by side, and that run verifies on WebAssembly', async () => {
    const cwd = temporaryFolder({ ...libraryFiles, 'model.pdb': writePdb(start), 'data.mtz': mtzOf(data) });
    const [model, mtz, monlib, out] = ['model.pdb', 'data.mtz', 'lib', 'out'].map((name) => join(cwd, name));
    const notes = [];
    const options = { hydrogens: 'none', cycles: 5, mapExtent: 'none', threads: 1, onNote: (note) => notes.push(note) };
    const { result } = await refine({ ...options, model, data: mtz, monlib, out, backend: 'native' });
    expect(notes).toContainEqual(expect.stringMatching(/weight trials 3 at a time/));
    expect(result.cycles).toEqual(first.result.cycles);
    expect(await verify({ dir: out, backend: 'wasm' })).toMatchObject({ reproduced: true });
  });

  describe.runIf(process.platform === 'linux')('with its trials on several devices', () => {
    const devices = useDevices();
    test('gives the same bytes', async () => {
      const options = {
        model: 'model.pdb',
        data: 'data.mtz',
        monlib: 'lib',
        cycles: 5,
        hydrogens: 'none',
        mapExtent: 'none',
      };
      const files = filesWith({ 'model.pdb': writePdb(start), 'data.mtz': mtzOf(data) });
      const input = await refineAnalysis.prepare(options, files);
      const on = (count) => refineAnalysis.run(options, { ...testContext(), ...devices.on(count) }, input);
      const alone = await on(1);
      for (const count of [2, 3]) {
        const { result, files } = await on(count);
        expect(result).toEqual(alone.result);
        for (const name in files) expect(Buffer.from(files[name]).equals(Buffer.from(alone.files[name]))).toBe(true);
        expect(devices.calls('refinement.likelihood').filter(Boolean)).toHaveLength(count);
        expect(await devices.held()).toEqual([0, 0, 0]);
      }
    });
  });

  test('keeps given weights, writes hydrogens when asked, and takes them in again', async () => {
    const { result, files } = await run({ weight: 2, bWeight: 1, cycles: 3, hydrogens: 'write' });
    expect(result).toMatchObject({
      weight: 2,
      bWeight: 1,
      trials: [],
      asWritten: { rFree: expect.closeTo(result.rFree, 2) },
    });
    const model = readModel(files['refined.pdb'], 'refined.pdb');
    expect(model.atoms.count).toBe(truth.atoms.count + result.ridingHydrogens);
    const again = await run({ cycles: 0 }, { model });
    expect(again.result.rFree).toBeCloseTo(result.rFree, 3);
    expect(readModel(again.files['refined.pdb'], '').atoms.name).toEqual(model.atoms.name);
  });

  test('keeps a link record that it cannot use, and warns of it', async () => {
    const model = { ...start, links: [linkOf(helix[0], helix.at(-1))] };
    const {
      files,
      record: { warnings },
    } = await run({ cycles: 0 }, { model });
    expect(warnings).toContainEqual(expect.stringMatching(/link from A\/ALA 1\/N to A\/ALA 12\/CB is not restrained/));
    expect(readModel(files['refined.cif'], '').links).toHaveLength(1);
  });

  test('gets a free set if the data have none, unless told otherwise', async () => {
    const mtz = mtzOf(data, false);
    const { result, files, record } = await run({ cycles: 1 }, { mtz });
    expect(record.warnings).toContainEqual(expect.stringMatching(/one was drawn/));
    expect((await readReflections(files['maps.mtz'], '')).free.filter(Boolean)).toHaveLength(result.free);
    expect(result.free / data.count).toBeCloseTo(0.05, 1);
    const blind = (await run({ freeColumn: 'none', hydrogens: 'none' }, { mtz })).result;
    expect([blind.rFree, blind.trials, blind.rWork < CONVERGED_R]).toEqual([null, [], true]);
  });

  test('runs as a command, with the library from the environment, and verifies without it', async () => {
    const cwd = temporaryFolder({ ...libraryFiles, 'model.pdb': writePdb(start), 'data.mtz': mtzOf(data) });
    const args = ['refine', 'model.pdb', 'data.mtz', '--cycles', '1', '--out', 'out', '--backend', 'wasm'];
    const { status, stdout, stderr } = await isobit(args, { cwd, env: { CLIBD_MON: join(cwd, 'lib') } });
    expect([status, stdout, stderr]).toEqual([
      0,
      expect.stringMatching(/R-work 0\.\d+, R-free 0\./),
      expect.stringMatching(/refinement: \d+ MiB of/),
    ]);
    const report = readFileSync(join(cwd, 'out/report.html'), 'utf8');
    for (const text of ['By cycle', 'Geometry', 'Difference peaks']) expect(report).toContain(text);
    expect(report).not.toContain(cwd);
    expect((await verify({ dir: join(cwd, 'out') })).reproduced).toBe(true);
  });
});

describe('the memory plan', () => {
  const MIB = 1 << 20;
  const plan = (backend, memory, notes = []) =>
    planMemory(
      { runtime: { backend, info: { memory: memory * MIB, device: 'a card' } }, note: (text) => notes.push(text) },
      { shared: 60 * MIB, trial: 10 * MIB },
      3,
    );

  test('runs as many trials at once as fit in 80% of the card, and says so', () => {
    const notes = [];
    expect([plan('cuda', 1000, notes), plan('cuda', 101, notes)]).toEqual([3, 2]);
    expect(notes[1]).toBe('refinement: 80 MiB of the 81 MiB usable; weight trials 2 at a time, as 3 do not fit');
  });

  test('declines a card without room for one, which makes `auto` fall back', () => {
    expect(() => plan('cuda', 80)).toThrow(new BackendError('refinement needs 70 MiB of the 64 MiB usable on a card'));
    expect(plan('wasm', 80)).toBe(1);
  });

  test('shares the trials among the cards that have room', () => {
    const notes = [];
    const shares = (memories, wanted = 3) => {
      const runtimes = memories.map((memory) => ({
        backend: 'cuda',
        info: { memory: memory * MIB, device: `card ${memory}` },
      }));
      const context = { runtime: runtimes[0], runtimes, note: (text) => notes.push(text) };
      return planDevices(context, { shared: 60 * MIB, trial: 10 * MIB }, wanted)
        .map(({ runtime, trials }) => [runtime.info.memory / MIB, trials])
        .flat();
    };
    expect(shares([500, 80, 600])).toEqual([500, 2, 600, 1]);
    expect(notes[0]).toMatch(/card 80 has no room/);
    expect(shares([90, 600])).toEqual([90, 1, 600, 2]);
    expect(shares([500, 600, 700, 800])).toEqual([500, 1, 600, 1, 700, 1]);
    expect(shares([500, 600], 1)).toEqual([500, 1]);
  });

  test('leaves out a trial whose arrays cannot be made', async () => {
    const notes = [];
    let room = 2;
    const workspace = async () => (room-- > 0 ? {} : Promise.reject(new BackendError('out of memory')));
    expect(await makeWorkspaces({ note: (text) => notes.push(text) }, { workspace }, 3)).toHaveLength(2);
    expect(notes).toEqual([expect.stringMatching(/2 at a time.*out of memory/)]);
  });
});

test('process checks the model before the images, and keeps the merged data if it cannot be placed', async () => {
  const cwd = temporaryFolder({
    ...libraryFiles,
    'model.pdb': writePdb(start),
    'odd.pdb': writePdb(start).replaceAll(' SG ', ' SX '),
  });
  await isobit(
    [...TINY_SWEEP, '--cell', '30,30,34,90,90,90', '--space-group', 'P 4', '--frames', '40', '--out', 'sweep'],
    { cwd },
  );
  const process = (...flags) =>
    isobit(['process', 'sweep/images', '--backend', 'wasm', '--out', 'out', ...flags], { cwd });
  expect(await process('--cycles', '3')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/--cycles needs --model/),
  });
  expect(await process('--model', 'odd.pdb', '--monlib', 'lib')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/SX is not among CYS's atoms/),
  });
  expect(await process('--model', 'model.pdb', '--monlib', 'lib', '--d-min', '3')).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/the data were merged, but the model does not fit/),
  });
  expect(JSON.parse(readFileSync(join(cwd, 'out/result.json'), 'utf8'))).toMatchObject({
    validation: { fits: false },
    search: { solved: false },
  });
  expect((await readReflections(readFileSync(join(cwd, 'out/merged.mtz')), '')).count).toBeGreaterThan(100);
});

describeWithData('public data', () => {
  const [model, monlib] = [dataPath('models', 'hewl', 'start.pdb.gz'), dataPath('models', 'monomers')];

  test("hewl reaches Servalcat's R-free and geometry", { timeout: 120_000 }, async () => {
    const { final } = readReference('models', 'hewl').servalcat;
    const { result } = await refine({
      model,
      data: dataPath('models', 'hewl', 'data.mtz.gz'),
      monlib,
      cycles: 4,
      backend: 'wasm',
      threads: 1,
    });
    expect(result.rFree).toBeLessThan(final.r_free + 0.003);
    expect([result.bondRmsd <= 0.016, result.angleRmsd <= 2.3]).toEqual([true, true]);
  });

  test(
    "lysozyme's frames go to a refined model, which settles the space group in every file",
    { timeout: 120_000 },
    async () => {
      const images = [dataPath('diffraction', 'simulated_lysozyme', 'images')];
      const { result, files } = await processImages({ images, model, monlib, cycles: 2, backend: 'wasm', threads: 1 });
      expect([result.spaceGroup, result.validation.fits, result.search]).toEqual(['P 43 21 2', true, undefined]);
      expect(result.refinement.cycles[0].rFree).toBeGreaterThan(0.3);
      // Eight cycles reach 0.189 (docs/refinement.md), and the first two must come within 0.01 of that.
      expect(result.rFree).toBeLessThan(0.2);
      const [merged, maps] = await Promise.all(
        ['merged.mtz', 'maps.mtz'].map((name) => readReflections(files[name], name)),
      );
      expect([merged.spaceGroup.name, readModel(files['refined.pdb'], '').spaceGroup]).toEqual([
        'P 43 21 2',
        'P 43 21 2',
      ]);
      expect(maps.free).toEqual(merged.free);
    },
  );
});
