// Sweeps with the troubles of real ones, processed with no options and compared with their true intensities.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { memoryFileSystem, processImages } from '#dist/index.js';
import { dataPath, describeWithData } from '../support/data';
import { rowsOf } from '../support/mtz-rows';
import { photonSweep } from '../support/photon-sweep';
import { correlation, mean } from '../support/simulated';

const intensityCc = (rows) =>
  correlation(
    rows.map((row) => row.intensity),
    rows.map((row) => row.expected),
  );

/** `rows` are the merged reflections with their true intensities, from low resolution to high. */
async function processed(settings, flags = {}) {
  const { truth, cell, options } = photonSweep(settings);
  const run = await processImages({ ...options, ...flags, threads: 1 });
  const lengths = run.result.cell.slice(0, 3);
  expect(run.failure).toBeUndefined();
  expect(run.result.lattice).toBe('oP');
  // A screw axis that seems to be there may change the order of the axes.
  const order = cell.map((length) => lengths.findIndex((own) => Math.abs(own / length - 1) < 0.005));
  expect(order.toSorted()).toEqual([0, 1, 2]);
  const rows = (await rowsOf(run.files['merged.mtz'], ['H', 'K', 'L', 'IMEAN', 'SIGIMEAN'])).map((row) => {
    const hkl = order.map((axis) => row[axis]);
    const inverseD = Math.hypot(...hkl.map((index, axis) => index / cell[axis]));
    return { hkl, inverseD, intensity: row[3], sigma: row[4], expected: truth.get(hkl.join()) ?? 0 };
  });
  return { ...run, rows: rows.sort((a, b) => a.inverseD - b.inverseD) };
}

describe('process, on frames traced photon by photon', () => {
  test('finds a two-theta of the other sign in a sweep so short that a sheared cell fits the stated one', async () => {
    const { result, rows } = await processed({ frames: 12, seed: 2, twoTheta: 5, statedTwoTheta: -5 });
    expect([result.indexing.twoTheta, result.diagnostics]).toEqual(['reversed', []]);
    expect(intensityCc(rows)).toBeGreaterThan(0.99);
  });

  test('leaves out blank frames and reflections under ice, and follows a jump', async () => {
    const isBlank = (frame) => frame <= 6 || frame >= 27;
    const { result, rows, summary } = await processed({ isBlank, iceGrains: 1500, jumpAt: 17, jump: [0, 1.2, 0.9] });
    const [{ blankFrames, jumps }] = result.sweeps;
    expect(blankFrames).toEqual([1, 2, 3, 4, 5, 6, 27, 28, 29, 30]);
    expect(jumps).toEqual([{ frame: 17, angle: expect.closeTo(1.5, 1) }]);
    expect(result.iceRings).toEqual([3.895, 3.661, 3.438]);
    expect(summary).toMatch(/Verdict: .*jumped.*10 blank frames.*ice/);
    // Some twenty reflections lie under ice. The few whose ice is centred on them cannot be told from strong ones.
    const scale = mean(rows.map((row) => row.intensity)) / mean(rows.map((row) => row.expected));
    expect(rows.filter((row) => row.intensity - scale * row.expected > 5 * row.sigma).length).toBeLessThan(7);
    expect(intensityCc(rows)).toBeGreaterThan(0.98);
  });

  test('keeps excluded frames out of every step, and reports overloads, a growing cell and its errors', async () => {
    // The frames that are excluded show another orientation.
    const sweep = { frames: 44, jumpAt: 39, jump: [20, 10, 0], swelling: 0.005, saturation: 900 };
    const { result, rows } = await processed(sweep, { excludeFrames: ['39-44'] });
    expect(result.sweeps[0]).toMatchObject({ jumps: [], blankFrames: [] });
    expect(result.indexed / result.spots).toBeGreaterThan(0.95);
    expect(result.frames.filter(({ used }) => !used).map(({ batch }) => batch)).toEqual([39, 40, 41, 42, 43, 44]);
    expect(result.diagnostics.map(({ kind }) => kind)).toEqual(['cellGrowth', 'overloads']);
    expect(result.measures.cellGrowth / (3 * sweep.swelling)).toBeCloseTo(1, 0.6);
    expect(result.cellErrors.map((error, i) => (i < 3 ? error > 0.001 && error < 0.1 : error === 0))).not.toContain(
      false,
    );
    expect(intensityCc(rows)).toBeGreaterThan(0.99);
  });

  test('indexes the sweeps of several crystals one by one, and merges them', async () => {
    const mountings = [
      [20, 35, 50],
      [70, 10, 20],
      [40, 80, 130],
    ];
    const sweeps = mountings.map((mounting, i) => photonSweep({ mounting, frames: 12, photons: 400, folder: `x${i}` }));
    const fileSystem = memoryFileSystem(sweeps.flatMap(({ files }) => files));
    const images = sweeps.flatMap(({ options }) => options.images);
    const { result, failure } = await processImages({ images, fileSystem, backend: 'wasm', threads: 1 });
    expect([failure, result.symmetry.laueGroup]).toEqual([undefined, 'mmm']);
    expect(result.crystals.map(({ name, cc }) => [name.slice(0, 7), cc > 0.9])).toEqual(
      [1, 2, 3].map((n) => [`sweep ${n}`, true]),
    );
    expect(result.frames[12].batch).toBe(101);
    expect(result.overall.ccHalf).toBeGreaterThan(0.98);
  });

  test('does not take a weak class for a centring, nor lose the origin on a tilted detector', async () => {
    const strength = (h, k) => ((h + k) % 2 ? 0.015 : 1);
    const { result, rows } = await processed({ frames: 22, strength, twoTheta: 2.5, statedTwoTheta: 0, beamError: 3 });
    expect(result.indexing).toMatchObject({ enlargement: 2, originConfirmed: true });
    expect(result.indexing.detectorTilt).toBeCloseTo(2.5, 0.7);
    expect(result.symmetry.pseudoTranslations).toHaveLength(1);
    expect(intensityCc(rows)).toBeGreaterThan(0.99);
  });

  test('fails, with the true cell, if a multiple of that is given', async () => {
    const { options } = photonSweep({ frames: 3 });
    const { failure } = await processImages({ ...options, cell: [62, 42, 55, 90, 90, 90], prescan: false });
    expect(failure).toMatch(/multiple of the true one.*lattice oP with the cell (30\.9|31(\.1)?),/);
  });

  test('refines and integrates on two panels at an angle, of which one is out of place', async () => {
    const { result, rows } = await processed({ frames: 16, wings: 14, misplaced: [1.6, -1, 0.4] });
    const [upper, lower] = result.sweeps[0].panels;
    [1.6, -1].forEach((pixels, axis) => expect(lower.shift[axis] - upper.shift[axis]).toBeCloseTo(pixels, 0.5));
    expect(lower.turn[2] - upper.turn[2]).toBeCloseTo(0.4, 0.7);
    expect(result.indexed / result.spots).toBeGreaterThan(0.97);
    // A spot's centroid is good to about a tenth of a pixel.
    expect(Math.max(...result.indexing.rmsd.slice(0, 2))).toBeLessThan(0.2);
    expect(intensityCc(rows)).toBeGreaterThan(0.99);
  });

  test('finds the axis of electrons at any angle, and which way it points', async () => {
    const { result, rows } = await processed({ frames: 20, photons: 500, wavelength: 0.0251, imageRotation: 130 });
    const [x, y] = result.sweeps[0].rotationAxis;
    expect(Math.abs((Math.atan2(y, x) * 180) / Math.PI - 130)).toBeLessThan(2);
    expect(intensityCc(rows)).toBeGreaterThan(0.99);
  });

  test('integrates two crystals, and keeps the spots of each out of the other', async () => {
    const { result, rows } = await processed({ frames: 16, photons: 500, secondMounting: [20, 35, 62] });
    expect(result.lattices.map(({ misorientation }) => misorientation)).toEqual([0, expect.closeTo(12, 1)]);
    expect(result.indexed / result.spots).toBeGreaterThan(0.95);
    const scale = mean(rows.map((row) => row.intensity)) / mean(rows.map((row) => row.expected));
    const isTooStrong = ({ intensity, expected, sigma }) => intensity - 1.1 * scale * expected > 5 * sigma;
    expect(rows.filter(isTooStrong).length).toBeLessThan(3);
    expect(intensityCc(rows)).toBeGreaterThan(0.99);
  });

  test("does not take a bright crystal's spots for the shape of a faint one's", async () => {
    const { result } = await processed({
      frames: 24,
      photons: 400,
      secondMounting: [20, 35, 62],
      secondStrength: 0.12,
    });
    const [bright, faint] = [1, 2].map((sweep) => result.frames.filter((frame) => frame.sweep === sweep));
    const ratioOf = (key) => mean(faint.map((frame) => frame[key])) / mean(bright.map((frame) => frame[key]));
    expect(ratioOf('observations')).toBeGreaterThan(0.9);
    expect(ratioOf('scale') / 0.12).toBeCloseTo(1, 1);
  });

  test('measures the weak reflections of a mosaic crystal in full, among zingers', async () => {
    const { result, rows } = await processed({ frames: 24, mosaicity: 0.6, photons: 400, zingers: 15 });
    expect(result.sweeps[0].mosaicity / 0.6).toBeCloseTo(1, 1);
    const scaleOf = (some) => mean(some.map((row) => row.intensity)) / mean(some.map((row) => row.expected));
    const scale = scaleOf(rows.filter(({ inverseD }) => inverseD < 1 / 3));
    const outer = rows.filter(({ inverseD }) => inverseD > 1 / 2.5 && inverseD < 1 / 2.1);
    const error =
      Math.hypot(...outer.map(({ sigma }) => sigma)) / outer.length / mean(outer.map((row) => row.expected));
    expect(Math.abs(scaleOf(outer) - scale)).toBeLessThan(0.02 * scale + 3 * error);
    expect(rows.filter((row) => row.intensity - scale * row.expected > 6 * row.sigma)).toEqual([]);
  });

  test('gets the origin, the cell and the mosaicity of screening shots', async () => {
    const { cell, options } = photonSweep({
      ...{ seed: 27, cell: [34.7, 48.1, 66.3], mounting: [52.8, 84.3, 71.9], photons: 600, mosaicity: 0.2 },
      ...{ frames: 91, isKept: (frame) => frame % 45 === 1, beamError: 6.4, twoTheta: 1.5, statedTwoTheta: 0 },
    });
    const { result } = await processImages({ ...options, threads: 1 });
    cell.forEach((length, axis) => expect(result.cell[axis] / length).toBeCloseTo(1, 2));
    expect(result.sweeps[0].beamCentre[0]).toBeCloseTo(150, 0);
    for (const { mosaicity } of result.sweeps) expect(Math.abs(mosaicity / 0.2 - 1)).toBeLessThan(0.25);
  });
});

describeWithData('three real frames of a nuclease, on a tilted detector', () => {
  test("give point group 4 and SCALEPACK's intensities", async () => {
    const folder = dataPath('diffraction/sweep_nuclease');
    const run = await processImages({ images: [`${folder}/images`], backend: 'wasm', threads: 2 });
    expect(run.failure).toBeUndefined();
    expect(run.result.symmetry.laueGroup).toBe('4/m');
    const reference = new Map();
    for (const line of gunzipSync(readFileSync(`${folder}/scalepack.hkl.gz`))
      .toString()
      .split('\n')
      .slice(3)) {
      const [h, k, l] = [0, 4, 8].map((at) => Number(line.slice(at, at + 4)));
      for (const pair of [`${h},${k}`, `${-k},${h}`, `${-h},${-k}`, `${k},${-h}`])
        reference.set(`${pair},${l}`, Number(line.slice(12, 20)));
    }
    const merged = await rowsOf(run.files['merged.mtz'], ['H', 'K', 'L', 'IMEAN']);
    // Point group 4 has two ways of indexing.
    const ccs = [(h, k, l) => [h, k, l], (h, k, l) => [k, h, l]].map((reindex) => {
      const rows = merged.map(([h, k, l, intensity]) => ({
        intensity,
        expected: reference.get(reindex(h, k, l).join()),
      }));
      return intensityCc(rows.filter(({ expected }) => expected !== undefined));
    });
    expect(Math.max(...ccs)).toBeGreaterThan(0.95);
  });
});
