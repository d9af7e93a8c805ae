import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { findColumn, readMtz } from '#dist/crystal/mtz.js';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { memoryFileSystem, readCcp4, readModel, readReflections, validate, writeMmcif, writePdb } from '#dist/index.js';
import { norm, rotation, subtract, unit, apply, add } from '#dist/numeric/vec3.js';
import { mapEngine } from '#dist/structure/engines.js';
import { symmetryParams, toCartesian } from '#dist/structure/grid.js';
import { joinModels, positionOf, selectAtoms, transformModel } from '#dist/structure/model.js';
import { inSetting } from '#dist/structure/reflections.js';
import { validateModel } from '#dist/structure/validation/validate-model.js';
import { dataPath, describeWithData, readReference, readTable } from '../support/data.js';
import { temporaryFolder } from '../support/folders.js';
import { isobit } from '../support/processes.js';
import { propertySettings } from '../support/properties.js';
import { useRuntime } from '../support/runtime.js';
import {
  NOISE_R,
  contextOf,
  correlation,
  encode,
  globule,
  mtzOf,
  publicFile,
  rmsDistance,
  simulateData,
  validated as check,
} from './support.js';

const backend = useRuntime();
function nudged(model, centre, degrees, shift) {
  const turn = rotation(unit([1, 2, -1]), (degrees * Math.PI) / 180);
  return transformModel(model, { rotation: turn, translation: add(subtract(centre, apply(turn, centre)), shift) });
}

describe('a crystal in R 3', () => {
  const [cell, centre] = [
    [62, 62, 45, 90, 90, 120],
    [16, 3, 9],
  ];
  const model = { ...globule(1, 55, centre), cell, spaceGroup: 'H 3' };
  let data;
  beforeAll(async () => void (data = await simulateData(backend.runtime, model, cell, 'R 3', 2.4)));

  test('its own model fits to the noise, and stays put', async () => {
    const { result, files, warnings } = await check(model, data);
    expect(result).toMatchObject({
      fits: true,
      reindexed: 'h,k,l',
      rigidBody: { applied: false },
      kSol: expect.closeTo(0.36, 1),
    });
    expect(result.rWork).toBeCloseTo(NOISE_R, 2);
    expect(result.shells.reduce((sum, { work, free }) => sum + work + free, 0)).toBe(data.count);
    expect(Object.keys(files).sort()).toEqual([
      '2fofc.ccp4',
      'fofc.ccp4',
      'maps.mtz',
      'report.html',
      'result.json',
      'run.json',
    ]);
    expect(warnings).toEqual([]);
  });

  test('validation leaves nothing on the backend', async () => {
    const held = await backend.runtime.arraysHeld();
    await validateModel(contextOf(backend.runtime), nudged(model, centre, 2, [0.3, 0, 0]), data);
    expect(await backend.runtime.arraysHeld()).toBe(held);
  });

  test('another molecule does not fit, and is not moved', async () => {
    const { result, summary } = await check(globule(2, 55, centre), data);
    expect(result).toMatchObject({ fits: false, rigidBody: { applied: false } });
    expect(summary).toMatch(/does NOT fit.*isobit mr/);
  });

  test('a missing atom and a surplus one are the largest peaks', async () => {
    const sulfur = model.atoms.element.indexOf('S');
    const wrong = selectAtoms(model, (i) => i !== sulfur);
    wrong.atoms.element[100] = 'Ca';
    const [negative, positive] = (await check(wrong, data)).result.peaks
      .slice(0, 2)
      .sort((a, b) => a.height - b.height);
    expect(norm(subtract(positive.position, positionOf(model.atoms, sulfur)))).toBeLessThan(0.3);
    expect(norm(subtract(negative.position, positionOf(wrong.atoms, 100)))).toBeLessThan(0.3);
    expect([negative.height < -8, positive.height > 8, negative.nearestAtom]).toEqual([true, true, 'A/MET 13/CG']);
  });

  test('an atom on the three-fold that is written as a whole site scatters as a third', async () => {
    const onAxis = (occupancy) => {
      const metal = selectAtoms(globule(8, 1), (i) => i === 0);
      metal.atoms.xyz.set([0, 0, 5]);
      Object.assign(metal.atoms, { element: ['Zn'], occupancy: Float64Array.of(occupancy) });
      return joinModels([model, metal]);
    };
    const withMetal = await simulateData(backend.runtime, onAxis(1 / 3), cell, 'R 3', 2.8);
    const { result, warnings } = await check(onAxis(1), withMetal, { mapExtent: 'none' });
    expect([result.atoms.special, result.rWork, warnings]).toEqual([
      1,
      expect.closeTo(NOISE_R, 2),
      [expect.stringMatching(/B.MET 1.CA is on a special position.*1.3/)],
    ]);
  });

  test('a stray atom does not change the verdict, and maps.cif holds the data', async () => {
    const { result, files } = await check(
      joinModels([model, selectAtoms(globule(9, 1, [999, 999, 999]), (i) => i === 0)]),
      data,
      { sfCif: true, mapExtent: 'none' },
    );
    expect(result.fits).toBe(true);
    const again = await readReflections(files['maps.cif'], 'maps.cif');
    expect(again).toMatchObject({
      hkl: data.hkl,
      free: data.free,
      spaceGroup: data.spaceGroup,
      columns: ['F_meas_au', 'F_meas_sigma_au'],
    });
    expect(correlation(again.fObs, data.fObs)).toBeCloseTo(1, 9);
  });

  test('data in the other indexing, or on rhombohedral axes, are brought to the model', async () => {
    const twin = inSetting(data, data.spaceGroup, [0, 1, 0, 1, 0, 0, 0, 0, -1]);
    const primitive = inSetting(
      data,
      await findSpaceGroup('R 3:R'),
      [2, 1, 1, -1, 1, 1, -1, -2, 1].map((n) => n / 3),
    );
    for (const other of [twin, primitive]) {
      const found = await check(model, other);
      expect(found.result).toMatchObject({ fits: true, spaceGroup: 'R 3', rWork: expect.closeTo(NOISE_R, 2) });
      expect((await readReflections(found.files['maps.mtz'], '')).fObs).toEqual(data.fObs);
      expect(found.warnings).toContainEqual(expect.stringContaining('reindexed'));
    }
    expect((await check(model, twin, { indexing: 'given' })).result.fits).toBe(false);
  });

  test('the command writes its files, and verify reproduces them on other threads', async () => {
    const cwd = temporaryFolder({
      'm<b>.cif': writeMmcif(nudged(model, centre, 4, [0.8, -0.5, 0])),
      'd.mtz': mtzOf(data),
    });
    const { status, stdout } = await isobit(
      ['validate', 'm<b>.cif', 'd.mtz', '--out', 'out', '--threads', '1', '--map-extent', 'model'],
      { cwd },
    );
    expect([status, stdout]).toEqual([
      0,
      expect.stringMatching(/free set: FREE = 0[^]*Moved as a rigid body[^]*Verdict: The model fits/),
    ]);
    expect(rmsDistance(readModel(readFileSync(join(cwd, 'out/placed.pdb')), ''), model)).toBeLessThan(0.05);
    expect(readFileSync(join(cwd, 'out/report.html'), 'utf8')).not.toContain('m<b>');
    if (process.platform === 'linux')
      expect((await isobit(['verify', 'out', '--backend', 'native'], { cwd })).stdout).toMatch(
        /^Reproduced to the byte/,
      );
    expect((await readCcp4(readFileSync(join(cwd, 'out/fofc.ccp4')), '')).origin[1]).toBeLessThan(0);
    expect((await isobit(['verify', 'out', '--threads', '3'], { cwd })).stdout).toContain('Reproduced to the byte');
    expect(await isobit(['validate', 'd.mtz', 'm<b>.cif'], { cwd })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('d.mtz: this is an MTZ file'),
    });
  });
});

test('in P 1 without a free set, two chains come home one by one', async () => {
  const centres = [
    [0, 0, 0],
    [19, 9, 4],
  ];
  const chains = centres.map((centre, i) => globule(3 + i, 35, centre));
  const simulated = await simulateData(backend.runtime, joinModels(chains), [42, 33, 29, 85, 100, 75], 'P 1', 2.4);
  const data = { ...simulated, free: simulated.free.map(() => 0), freeSet: undefined };
  const start = joinModels([
    nudged(chains[0], centres[0], 3, [0.5, 0, 0]),
    nudged(chains[1], centres[1], -4, [-0.5, 0, 0]),
  ]);
  const { result } = await check(start, data, { rigidBody: 'chains' });
  expect(result).toMatchObject({ fits: true, rFree: null, rigidBody: { applied: true } });
  expect(result.rigidBody.asGiven.rWork).toBeGreaterThan(0.3);
  expect(result.rWork).toBeLessThan(1.15 * NOISE_R);
});

test("data merged with other axes and no screws take the model's setting", async () => {
  const cell = [36, 44, 52, 90, 90, 90];
  const model = { ...globule(5, 45, [8, 5, 12]), cell, spaceGroup: 'P 21 21 2' };
  const data = inSetting(
    await simulateData(backend.runtime, model, cell, 'P 21 21 2', 2.8),
    await findSpaceGroup('P 2 2 2'),
    [0, 0, 1, 1, 0, 0, 0, 1, 0],
  );
  expect((await check(model, data)).result).toMatchObject({
    spaceGroup: 'P 21 21 2',
    reindexed: 'k,l,h',
    rWork: expect.closeTo(NOISE_R, 2),
  });
});

test('50,000 atoms are validated', async () => {
  const model = globule(6, 6250, [30, 40, 50]);
  const data = await simulateData(backend.runtime, model, [125, 120, 130, 90, 100, 90], 'P 1', 4.5);
  const { result } = await check(model, data, { mapExtent: 'none' });
  expect(result).toMatchObject({ fits: true, atoms: { all: 50_000 }, rFree: expect.closeTo(NOISE_R, 2) });
});

test('a damaged model or data file gives a result or a clear refusal', async () => {
  const model = { ...globule(7, 4), cell: [18, 19, 20, 90, 90, 90], spaceGroup: 'P 21' };
  const data = mtzOf(await simulateData(backend.runtime, model, model.cell, 'P 21', 3.5));
  const samples = [encode(writePdb(model)), encode(writeMmcif(model)), data];
  const NUMBERS = ['0', '-1', '999', '1e30', '1e-30', 'nan', ''];
  const damaged = fc.asyncProperty(fc.nat(2), fc.nat(), fc.nat(20), async (which, where, how) => {
    const text = Buffer.from(samples[which]).toString('latin1');
    const [head, tail] = [text.slice(0, where % text.length), text.slice(where % text.length)];
    const changed =
      how < NUMBERS.length * 2
        ? tail.replace(/\d[\d.]*/, (old) => NUMBERS[how >> 1].padStart(old.length))
        : how % 2
          ? ''
          : `\x7f${tail.slice(1)}`;
    const files = { model: samples[0], data, [which < 2 ? 'model' : 'data']: Buffer.from(head + changed, 'latin1') };
    const outcome = await validate({
      model: 'model',
      data: 'data',
      fileSystem: memoryFileSystem(Object.entries(files)),
      backend: 'wasm',
      threads: 1,
    }).catch((error) => error);
    if (outcome instanceof Error) expect(outcome.name, outcome.stack).toBe('InputError');
    else expect(outcome.result.rWork).toBeGreaterThanOrEqual(0);
  });
  await fc.assert(damaged, propertySettings(1));
});

describeWithData('deposited models', () => {
  /** F_calc is good to 0.03%, and the masks' grids differ. */
  const ROUNDING_OF_R = 0.001;
  const run = (model, data) =>
    validate({ model: dataPath('models', model), data: dataPath('models', data), backend: 'wasm' });

  test.each([
    ...['5orl', '1g8a', '3io0', '4iid', 'hewl'].map((name) => [name, 'model.pdb.gz', 'data.mtz.gz']),
    ['mr_mdm2', 'model.cif.gz', 'data-sf.cif.gz'],
  ])("%s has gemmi's R factors and solvent", async (name, model, data) => {
    const { result } = await run(`${name}/${model}`, `${name}/${data}`);
    const peer = readReference('models', name).gemmi_model;
    expect(result).toMatchObject({
      fits: true,
      rigidBody: { applied: false },
      solventFraction: expect.closeTo(peer.solvent_fraction, 3),
    });
    // gemmi fits the same scale by least squares. The robust fit is never worse on the working set, and gains most
    // where there are outliers. The free set follows it only to within its own noise.
    expect(result.rWork).toBeLessThan(peer.r_work + ROUNDING_OF_R);
    expect(result.rWork).toBeGreaterThan(0.94 * peer.r_work);
    expect(Math.abs(result.rFree - result.rWork - (peer.r_free - peer.r_work))).toBeLessThan(0.006);
  });

  test('without its low resolution, a refined model still settles where it is', async () => {
    const [model, data] = ['model.pdb.gz', 'data.mtz.gz'].map((file) => dataPath('models', 'hewl', file));
    expect(
      (await validate({ model, data, dMax: 2.5, mapExtent: 'none', backend: 'wasm' })).result.rigidBody.shift,
    ).toBeLessThan(0.05);
  });

  test("5orl's rigid start comes home, and its maps are those of the file's own coefficients", async () => {
    const { result, files } = await run('5orl/rigid_start.pdb.gz', '5orl/data.mtz.gz');
    expect(
      rmsDistance(readModel(files['placed.pdb'], ''), readModel(publicFile('5orl/model.pdb.gz'), '')),
    ).toBeLessThan(0.05);
    expect(result.rWork).toBeLessThan(0.2166);

    const samples = readTable('models', '5orl', 'map_samples.csv');
    const [u, v, w, best, difference] = Object.keys(samples[0]).map((key) => samples.map((sample) => sample[key]));
    const sampled = async (bytes, ...labels) => {
      const mtz = await readMtz(bytes, '');
      const [[f, phi], width] = [labels.map((label) => findColumn(mtz, label)), mtz.columns.length];
      const rows = Array.from({ length: mtz.data.length / width }, (_, r) =>
        mtz.data.subarray(r * width, (r + 1) * width),
      );
      const size = [144, 144, 324];
      const { values } = await backend.runtime.evaluate(
        mapEngine,
        {
          grid: { size, toCartesian: toCartesian(mtz.cell) },
          symmetry: symmetryParams(mtz.spaceGroup),
          dMin: 1.68,
          box: { origin: [0, 0, 0], size },
          peakLevel: 99,
        },
        {
          hkl: Int32Array.from(rows.flatMap((row) => [...row.slice(0, 3)])),
          coefficients: Float32Array.from(
            rows.flatMap((row) => [Math.cos, Math.sin].map((wave) => row[f] * wave((row[phi] * Math.PI) / 180) || 0)),
          ),
        },
      );
      return u.map((x, i) => values[(w[i] * 144 + v[i]) * 144 + x]);
    };
    const deposited = publicFile('5orl/data.mtz.gz');
    expect(correlation(await sampled(deposited, 'FWT', 'PHWT'), best)).toBeGreaterThan(0.99999);
    expect(correlation(await sampled(deposited, 'DELFWT', 'PHDELWT'), difference)).toBeGreaterThan(0.99999);
    const own = correlation(await sampled(files['maps.mtz'], 'FWT', 'PHWT'), best);
    expect(own).toBeGreaterThan(0.985);
  });
});
