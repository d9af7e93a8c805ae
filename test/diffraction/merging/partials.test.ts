import { describe, expect, test } from 'vitest';
import { flatDetector } from '#dist/diffraction/experiment.js';
import { mergeIntegrated } from '#dist/diffraction/merging/merge-integrated.js';
import { memoryFileSystem } from '#dist/index.js';
import { erf } from '#dist/numeric/math.js';
import { IDENTITY } from '#dist/numeric/vec3.js';
import { elementTypeOf } from '#dist/runtime/runtime.js';
import { DETECTOR, makeObservations, stream } from '../../support/observations.js';
import { useRuntime } from '../../support/runtime.js';
import { correlation, mean, mtzRows } from './support.js';

const backend = useRuntime();
const CRYSTAL = { spaceGroup: 'P43212', cell: [45, 45, 33, 90, 90, 90], step: 0.25, dMin: 2.3 };
const SPREAD = 0.12 * (Math.PI / 180);

/** What integration would give if it had the rocking curves too narrow and too early, and frames of this flux. */
async function integrated(observations, flux, { widening = 1, lag = 0 } = {}) {
  const { normal } = stream(9);
  const [{ frames, start, step }] = observations.sweeps;
  const partials = { frame: [], partiality: [], sum: [], sumVariance: [], background: [], flags: [] };
  const firstPartial = [0];
  observations.z.forEach((z, row) => {
    const width = SPREAD / Math.abs((observations.zeta[row] * step * Math.PI) / 180);
    for (let frame = Math.max(0, Math.floor(z - 3 * width)); frame < Math.min(frames, z + 3 * width); frame++) {
      const below = (edge) => erf((edge - z - lag) / (Math.SQRT2 * width * widening)) / 2;
      const counts = observations.truth[row] * 2 * flux[frame] * (below(frame + 1) - below(frame));
      const values = [frame, 0, counts + Math.sqrt(counts + 20) * normal(), counts + 20, 1, row % 500 === 7 ? 7 : 3];
      Object.values(partials).forEach((column, i) => column.push(values[i]));
    }
    firstPartial.push(partials.frame.length);
  });
  const upload = async (table) =>
    Object.fromEntries(
      await Promise.all(
        Object.entries(table).map(async ([name, array]) => [
          name,
          await backend.runtime.upload(elementTypeOf(array), array),
        ]),
      ),
    );
  const floats = Object.fromEntries(
    Object.entries({ ...partials, fit: partials.sum, fitVariance: partials.sumVariance }).map(([name, list]) => [
      name,
      Float32Array.from(list),
    ]),
  );
  const { hkl, zeta, d, x, y, z, orientation } = observations;
  const detector = flatDetector({
    width: DETECTOR.size,
    height: DETECTOR.size,
    pixelSize: [1, 1],
    origin: [-1000, 1000, -DETECTOR.distance],
    fast: [1, 0, 0],
    slow: [0, -1, 0],
  });
  const geometry = {
    detector,
    beam: { wavelength: 1, direction: [0, 0, -1] },
    goniometer: { axis: [1, 0, 0], mounting: IDENTITY },
    scan: { frames, start, step },
  };
  const position = Float32Array.from({ length: 3 * z.length }, (_, i) => [x, y, z][i % 3][Math.floor(i / 3)]);
  return {
    sweeps: [{ geometry, orientation, rocking: { spread: SPREAD, radius: 0 } }],
    reflections: await upload({
      hkl,
      zeta,
      d,
      position,
      sweep: new Int32Array(z.length),
      correction: z.map(() => 0.5),
      firstPartial: Int32Array.from(firstPartial),
    }),
    partials: await upload({
      ...floats,
      frame: Int32Array.from(partials.frame),
      flags: Uint8Array.from(partials.flags),
    }),
  };
}

async function mergeData(data, options) {
  const { runtime } = backend;
  const held = await runtime.arraysHeld();
  const context = { runtime, files: memoryFileSystem([]), seed: 0, progress() {}, warn() {}, note() {} };
  const output = await mergeIntegrated(context, data, options);
  expect(await runtime.arraysHeld()).toBe(held);
  runtime.free(data);
  return output;
}

describe('partials', () => {
  test('give the rocking curve, each frame its scale, and whole reflections their intensity', async () => {
    const observations = await makeObservations({ ...CRYSTAL, frames: 240 });
    const { normal } = stream(4);
    const flux = Array.from({ length: 240 }, (_, frame) =>
      frame === 77 ? 0 : (1 + 0.2 * Math.sin(frame / 40)) * (1 + 0.06 * normal()),
    );
    const { result, files, sections } = await mergeData(
      await integrated(observations, flux, { widening: 1.3, lag: 0.2 }),
    );
    expect(result.symmetry.laueGroup).toBe('4/mmm');
    expect(result.partials.overloaded).toBe(Math.ceil((observations.z.length - 7) / 500));
    const mosaicity = sections.flatMap(({ blocks }) => blocks).find(({ title }) => title === 'Mosaicity');
    expect(Math.abs(mean(mosaicity.series[0].y) - 1.3)).toBeLessThan(0.03);
    expect(result.frames.filter(({ used }) => !used).map(({ batch }) => batch)).toEqual([78]);
    const used = result.frames.filter((frame) => frame.used);
    expect(
      correlation(
        used.map(({ scale }) => scale),
        used.map(({ batch }) => flux[batch - 1]),
      ),
    ).toBeGreaterThan(0.99);
    // Counting errors alone give 0.016.
    expect(result.overall.rMeas).toBeLessThan(0.02);
    const angles = (await mtzRows(files['unmerged.mtz'])).map(({ ROT }) => ROT);
    expect(Math.abs(mean(angles) - 0.25 * (mean(observations.z) + 0.2))).toBeLessThan(0.1);
  });

  test('of weak reflections are fitted along the rocking curve, with less noise than their sum and no bias', async () => {
    const observations = await makeObservations({ ...CRYSTAL, frames: 4, step: 0.5, strength: 1 });
    const { files } = await mergeData(await integrated(observations, [1, 1, 1, 1]));
    const rows = (await mtzRows(files['unmerged.mtz'])).filter(({ FRACTIONCALC }) => FRACTIONCALC > 0.95);
    const rms = (value) => Math.sqrt(mean(rows.map((row) => value(row) ** 2)));
    const level = mean(rows.map(({ ISUM }) => ISUM));
    expect(rms(({ I }) => I - level)).toBeLessThan(0.92 * rms(({ ISUM }) => ISUM - level));
    const error = rms(({ I, ISUM }) => I - ISUM) / Math.sqrt(rows.length);
    expect(Math.abs(mean(rows.map(({ I }) => I)) - level)).toBeLessThan(3 * error);
  });

  test('of a sweep too short to scale give the lattice and unmerged intensities, corrected for the flux', async () => {
    const observations = await makeObservations({ ...CRYSTAL, frames: 4 });
    const flux = Float64Array.of(0.5, 1.5, 0.7, 1.3);
    const data = await integrated(observations, flux);
    data.sweeps[0].flux = flux;
    const { result, files, warnings } = await mergeData(data);
    expect([result.lattice, result.scaled, Object.keys(files)]).toEqual(['tP', false, ['unmerged.mtz']]);
    expect(warnings.join()).toContain('too few to scale');
    const rows = await mtzRows(files['unmerged.mtz']);
    expect(rows.length).toBe(observations.z.length - 1);
    expect(Math.min(...rows.map(({ FRACTIONCALC }) => FRACTIONCALC))).toBeLessThan(0.55);
    expect(mean(rows.map(({ ISUM }) => ISUM)) / mean(observations.truth)).toBeCloseTo(1, 1);
    expect(result.frames.map(({ scale }) => scale)).toEqual([...flux]);
    expect(result.overall.repeated).toBeLessThan(6);
    expect(result.overall.rMeas).toBeNaN();
  });
});
