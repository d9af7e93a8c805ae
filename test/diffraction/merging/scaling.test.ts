import { describe, expect, test } from 'vitest';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { DIRECTION_SIDE, MERGED_WIDTH, fileRowsEngine, fitScalesEngine } from '#dist/diffraction/merging/engines.js';
import { ABSORPTION_SURFACE } from '#dist/diffraction/merging/scaling/terms.js';
import { inTwelfths, symmetryParams } from '#dist/diffraction/merging/setting.js';
import { IDENTITY } from '#dist/numeric/vec3.js';
import { DETECTOR, makeObservations, stream } from '../../support/observations.js';
import { useRuntime } from '../../support/runtime.js';
import { correlation, deviationVariances, mean, mergeOf, mtzRows } from './support.js';

const CRYSTAL = { spaceGroup: 'P212121', cell: [35, 44, 52, 90, 90, 90], frames: 180 };
const keptIn = ({ corrections }) => corrections.filter(({ kept }) => kept).map(({ term }) => term.split(' ')[0]);

/** Σ|I − k·truth| / ΣI for the best k. */
async function misfitToTruth(bytes, { hkl, truth }) {
  const rows = await mtzRows(bytes);
  const known = new Map(
    Array.from(truth, (value, i) => [String(rows.symmetry.toAsu([...hkl.subarray(3 * i, 3 * i + 3)]).hkl), value]),
  );
  const expected = rows.map(({ H, K, L }) => known.get(`${H},${K},${L}`));
  const total = mean(rows.map(({ IMEAN }) => IMEAN));
  return mean(rows.map(({ IMEAN }, i) => Math.abs(IMEAN - (expected[i] * total) / mean(expected)))) / total;
}

describe('scaling', async () => {
  const scaleAt = (z) => 1 + 0.3 * Math.sin(z / 20);
  const effect = ({ z, inverseDSquared, direction: [u, v, w], x, y }) =>
    scaleAt(z) *
    Math.exp((-(z / 30) * inverseDSquared) / 2 + 0.25 * u * v + 0.1 * (w * w - v * v)) *
    (1 + 0.05 * Math.sin(x / 90) * Math.sin((y - DETECTOR.size / 2) / 110));
  const hard = await makeObservations({ ...CRYSTAL, effect, relativeError: 0.025 });
  hard.sigma = hard.sigma.map((sigma) => sigma / 1.4);
  const run = await mergeOf(hard);

  test('finds decay, absorption and modulation, and the true intensities', async () => {
    const { frames, overall } = run.result;
    expect(keptIn(run.result)).toEqual(expect.arrayContaining(['decay', 'absorption', 'modulation']));
    expect(Math.abs(frames[179].b - frames[0].b - 6)).toBeLessThan(0.6);
    expect(
      correlation(
        frames.map(({ scale }) => scale),
        frames.map((_, z) => scaleAt(z + 0.5)),
      ),
    ).toBeGreaterThan(0.97);
    expect(await misfitToTruth(run.files['merged.mtz'], hard)).toBeLessThan(0.02);
    expect(Math.abs(run.result.wilsonB + 12 - 15)).toBeLessThan(4); // Point atoms, where carbon's form factor is assumed.
    expect(overall.completeness).toBeGreaterThan(0.98);
  });

  test('recovers the error model', async () => {
    const { a, isa } = run.result.errorModel;
    expect(Math.abs(a / 1.4 - 1)).toBeLessThan(0.06);
    expect(Math.abs(isa / 40 - 1)).toBeLessThan(0.15);
    for (const variance of await deviationVariances(run.files['unmerged.mtz'], false))
      expect(Math.abs(variance - 1)).toBeLessThan(0.2);
  });

  test('gives the same bytes in ranges of reflections, and on two threads', async () => {
    const notes = [];
    const { files } = await mergeOf(hard, { memory: 1, threads: 2, onNote: (note) => notes.push(note) });
    expect(notes.join()).toContain('in ranges of reflections');
    for (const name of ['merged.mtz', 'unmerged.mtz', 'result.json', 'report.html'])
      expect(Buffer.compare(files[name], run.files[name]), name).toBe(0);
  });

  test('keeps no correction that the data do not need, and no outlier that they have', async () => {
    const observations = await makeObservations({ ...CRYSTAL, anomalous: 0.06 });
    let spoilt = 0;
    for (let row = 50; row < observations.intensity.length; row += 307) {
      if (observations.truth[row] < 1000) continue;
      observations.intensity[row] *= spoilt++ % 2 ? 6 : 0.02;
    }
    const { result, files } = await mergeOf(observations);
    expect(keptIn(result)).toEqual([]);
    expect(Math.abs(result.rows.discordant + result.rows.beyondWilson - spoilt)).toBeLessThanOrEqual(4);
    // An anomalous signal is neither an error nor an outlier.
    expect(Math.abs(result.errorModel.isa / 50 - 1)).toBeLessThan(0.15);
    expect(result.overall.ccAnom).toBeGreaterThan(0.8);
    expect(result.overall.bijvoetExcess).toBeGreaterThan(10);
    expect(result.twinning.suspected).toBe(false);
    const flags = (await mtzRows(files['merged.mtz'])).map(({ FreeR_flag }) => FreeR_flag);
    expect([Math.max(...flags), Math.round(100 * mean(flags.map((flag) => flag === 0)))]).toEqual([19, 5]);
  });

  test('follows flicker, and leaves out blank frames and those that do not correlate', async () => {
    const { normal, uniform } = stream(3);
    const flicker = Array.from({ length: 180 }, (_, frame) => (frame === 40 ? 0 : 1 + 0.08 * normal()));
    const observations = await makeObservations({ ...CRYSTAL, effect: ({ z }) => flicker[Math.floor(z)] });
    observations.z.forEach(
      (z, row) => Math.floor(z) === 99 && (observations.intensity[row] = -2500 * Math.log(uniform())),
    );
    const { result, record } = await mergeOf(observations, { minImageCc: 0.5, corrections: [] });
    expect(result.frames.filter(({ used }) => !used).map(({ batch }) => batch)).toEqual([41, 100]);
    expect(record.warnings.join()).toContain('41, 100');
    const used = result.frames.filter((frame) => frame.used);
    expect(
      correlation(
        used.map(({ scale }) => scale),
        used.map(({ batch }) => flicker[batch - 1]),
      ),
    ).toBeGreaterThan(0.99);
  });

  test('cuts the resolution where the signal ends', async () => {
    const observations = await makeObservations({ ...CRYSTAL, wilsonB: 130, noise: 20 });
    const { result } = await mergeOf(observations, { corrections: [] });
    // With a mean I of Σ and seven observations, CC½ = Σ²/(Σ² + 20²·2/7), which is 0.3 at Σ = 7, or 3.15 Å.
    expect(result.resolution.by).toBe('ccHalf');
    expect(Math.abs(result.overall.dMin - 3.15)).toBeLessThan(0.12);
    expect((await mergeOf(observations, { corrections: [], dMin: 2.8 })).result.overall.dMin).toBeCloseTo(2.8, 2);
  });

  test('a few observations are merged as they are, with a warning', async () => {
    const observations = {
      cell: [10, 11, 12, 90, 90, 90],
      sweeps: [{ frames: 2, start: 0, step: 1 }],
      hkl: [1, 2, 3, 1, 2, 3, -1, -2, -3, 2, 0, 0],
      intensity: [10, 20, 40, NaN],
      sigma: [1, 2, 2, 1],
      z: [0.5, 1.5, 1, 1],
    };
    const { result, files, record } = await mergeOf(observations);
    expect(record.warnings.join()).toContain('too few');
    expect(result.rows.unmeasured).toBe(1);
    expect(result.overall).toMatchObject({ repeated: 1, rMeas: NaN, ccHalf: NaN, bijvoetExcess: NaN });
    const [row] = await mtzRows(files['merged.mtz']);
    expect([row['I(+)'], row['I(-)'], row['N(+)']]).toEqual([12, 40, 2]);
    expect(row.IMEAN).toBeCloseTo(25 / 1.5, 5);
    expect(row.SIGIMEAN).toBeCloseTo(1.5 ** -0.5, 6);
    await expect(mergeOf({ ...observations, sigma: [1] })).rejects.toThrow('sigma has 1 values for 4');
    await expect(mergeOf({ ...observations, sweep: [0, 0, 1, 0] })).rejects.toThrow('sweep[2] is 1');
    await expect(mergeOf(observations, { dMin: 3, dMax: 2 })).rejects.toThrow('--d-min');
  });
});

describe('the absorption surface', () => {
  const backend = useRuntime(1);

  test('has orthonormal functions over the sphere', async () => {
    const { cells, size, form } = ABSORPTION_SURFACE;
    const parts = [{ ...form, offset: 2 }];
    const params = {
      pivot: 0,
      a: 1,
      b: 0,
      c: 0,
      parts,
      signalLimit: 1,
      evaluations: 1,
      tolerance: 0,
      hasEveryRange: true,
    };
    const inputs = {
      ...{ observations: new Uint32Array(0), uniques: new Uint32Array(0), first: new Int32Array(1) },
      ...{ rejections: new Uint8Array(0), terms: new Float32Array(2 + cells), surfaces: new Int32Array(2) },
      earlier: new Float64Array(0),
    };
    const functions = [];
    for (let i = 0; i < size; i++) {
      const parameters = new Float64Array(size).fill(1, i, i + 1);
      functions.push(
        (await backend.runtime.evaluate(fitScalesEngine, params, { ...inputs, parameters })).table.subarray(2),
      );
    }
    // A cell of the octahedral map has a solid angle in proportion to the inverse cube of its distance from the centre.
    const angles = Array.from({ length: cells }, (_, cell) => {
      const [u, v] = [cell % DIRECTION_SIDE, Math.floor(cell / DIRECTION_SIDE)].map((at) =>
        Math.abs((2 * at + 1) / DIRECTION_SIDE - 1),
      );
      return Math.hypot(u + v > 1 ? 1 - v : u, u + v > 1 ? 1 - u : v, 1 - u - v) ** -3;
    });
    for (let i = 0; i < size; i++)
      for (let j = 0; j <= i; j++) {
        const product =
          mean(angles.map((angle, cell) => angle * functions[i][cell] * functions[j][cell])) / mean(angles);
        expect(product).toBeCloseTo(Number(i === j), 1.7);
      }
  });
});

describe('French and Wilson', () => {
  const backend = useRuntime(1);

  test('amplitudes equal a plain integration of the posterior', async () => {
    const [sigma, prior] = [2, 5];
    const cases = [0, 1].flatMap((centric) =>
      [-7.9, -3, 0, 1.5, 9, 60, 62, 230].map((intensity) => ({ centric, intensity })),
    );
    const merged = new Float32Array(MERGED_WIDTH * cases.length);
    cases.forEach(({ centric, intensity }, i) =>
      merged.set([1, 2, 3, 0.1, 1, centric, 0, intensity, sigma, -8.1, sigma, NaN, NaN], MERGED_WIDTH * i),
    );
    const params = {
      wilsonStep: 1,
      symmetry: symmetryParams(await findSpaceGroup(1)),
      changeInTwelfths: inTwelfths(IDENTITY),
      seed: 0,
      freeFraction: 0.05,
    };
    const { rows } = await backend.runtime.evaluate(fileRowsEngine, params, {
      merged,
      wilson: Float32Array.of(prior, prior),
    });
    cases.forEach(({ centric, intensity }, i) => {
      const sums = [0, 0, 0];
      for (let f = 0.001; f < 17; f += 0.002) {
        const density =
          Math.exp(-((f * f - intensity) ** 2) / (2 * sigma * sigma)) *
          (centric ? Math.exp((-f * f) / (2 * prior)) : f * Math.exp((-f * f) / prior));
        sums.forEach((_, n) => (sums[n] += density * f ** n));
      }
      const expected = sums[1] / sums[0];
      const [f, deviation, ...mates] = rows.subarray(18 * i + 10, 18 * i + 16);
      expect(f / expected).toBeCloseTo(1, 3);
      expect(deviation / Math.sqrt(sums[2] / sums[0] - expected ** 2)).toBeCloseTo(1, 2);
      expect(mates).toEqual(centric ? [f, deviation, f, deviation] : [NaN, NaN, NaN, NaN]);
    });
  });
});
