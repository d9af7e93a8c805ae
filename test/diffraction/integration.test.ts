import { describe, expect, test } from 'vitest';
import { ReflectionSymmetry, findSpaceGroup } from '#dist/crystal/space-group.js';
import { exampleSweep } from '#dist/diffraction/example-sweep.js';
import { findSpots } from '#dist/diffraction/images/find-spots.js';
import { MASKED, SATURATED } from '#dist/diffraction/images/sweep.js';
import { indexSweeps } from '#dist/diffraction/indexing/index-sweeps.js';
import { MEASURED, integrateEngine, layoutEngine } from '#dist/diffraction/integration/engines.js';
import { integrateSweeps } from '#dist/diffraction/integration/integrate-sweeps.js';
import { trimBias } from '#dist/diffraction/integration/integrator.js';
import { learnSweep } from '#dist/diffraction/integration/learn.js';
import { predictBlock } from '#dist/diffraction/integration/predict.js';
import { gaussianProfiles } from '#dist/diffraction/integration/integrator.js';
import { inverseResolutionAt, modelParams } from '#dist/diffraction/sweep-model.js';
import { Random } from '#dist/numeric/random.js';
import { DEGREE, add, apply, cross, dot, multiply, norm, rotation, scale, subtract, unit } from '#dist/numeric/vec3.js';
import { useRuntime } from '../support/runtime';
import { mean, simulated, testContext } from '../support/simulated';

const backend = useRuntime();

describe('prediction', () => {
  test.each([1.5, -100])('finds the crossings that stepping through the angles does, at %f° a frame', async (step) => {
    const sweep = exampleSweep(1, step);
    const { detector, beam, goniometer, scan } = sweep.geometry;
    Object.assign(detector.panels[0], { sensorThickness: 0, fast: [1, 0, 0], slow: [0, -1, 0] });
    const block = await predictBlock(
      backend.runtime,
      sweep,
      { dMin: 5, rocking: { spread: 1e-7, radius: 0 }, follow: [0, 0], minZeta: 0.1 },
      0,
      scan.frames,
    );
    const { hkl, position, correction } = await backend.runtime.take(block.predicted);

    const turnAt = (z) =>
      multiply(
        rotation(goniometer.axis, (scan.start + z * step) * DEGREE),
        multiply(goniometer.mounting, sweep.crystal.knots[0]),
      );
    const turns = Array.from({ length: 1001 }, (_, i) => turnAt(i / 200));
    const outside = (turn, h) => norm(add(beam.direction, apply(turn, h))) > 1;
    const expected = [];
    for (let n = 0; n < 15 * 15 * 15; n++) {
      const h = [Math.floor(n / 225) - 7, (Math.floor(n / 15) % 15) - 7, (n % 15) - 7];
      if (norm(apply(turns[0], h)) > 1 / 5) continue;
      for (let i = 0; i < 1000; i++) {
        if (outside(turns[i], h) === outside(turns[i + 1], h)) continue;
        let z = i / 200;
        for (let gap = 1 / 400; gap > 1e-9; gap /= 2)
          if (outside(turnAt(z + gap), h) === outside(turns[i], h)) z += gap;
        const ray = add(beam.direction, apply(turnAt(z), h));
        const [x, y] = subtract(scale(ray, detector.panels[0].origin[2] / ray[2]), detector.panels[0].origin);
        const zeta = dot(goniometer.axis, unit(cross(ray, beam.direction)));
        const lorentzPolarisation =
          (0.99 * (1 - ray[0] ** 2) + 0.01 * (1 - ray[1] ** 2)) /
          Math.abs(dot(goniometer.axis, cross(ray, beam.direction)));
        if (Math.abs(zeta) > 0.1) expected.push({ h, place: [x / 0.172, -y / 0.172, z], lorentzPolarisation });
      }
    }
    expect(hkl.length / 3).toBe(expected.length);
    for (const { h, place, lorentzPolarisation } of expected) {
      const n = correction.findIndex((_, i) =>
        h.every((value, k) => hkl[3 * i + k] === value && Math.abs(position[3 * i + k] - place[k]) < 1e-3),
      );
      expect(correction[n] * lorentzPolarisation).toBeCloseTo(1, 4);
    }
  });

  test('the cap keeps the partials with the most on their frame', async () => {
    const partiality = Float32Array.of(0.1, 0.9, 0.5, 0.2, 0.7);
    const inputs = {
      frame: Int32Array.of(0, 0, 0, 1, 0),
      partiality,
      centre: Float32Array.of(1, 1, 9, 40, 5, 5, 1, 1, 2, 41),
    };
    const { order } = await backend.runtime.evaluate(
      layoutEngine,
      { width: 64, height: 64, first: 0, end: 2, cap: 3 },
      inputs,
    );
    expect([...order]).toEqual([2, 4, 1, 3]);
  });
});

describe('a spot', () => {
  const geometry = exampleSweep(1).geometry;
  const { width, height } = geometry.detector;
  const poisson = (random, expected) => {
    let count = 0;
    for (let time = -Math.log(random.uniform()); time < expected; time -= Math.log(random.uniform())) count++;
    return count;
  };
  const gaussian = (x, y, [cx, cy]) => Math.exp(-((x - cx) ** 2 + (y - cy) ** 2) / 2) / (2 * Math.PI);
  const grid = Array.from({ length: 42 }, (_, i) => [12.3 + 17.1 * (i % 7), 12.6 + 18.2 * Math.floor(i / 7)]);

  /** Integrates spots of σ = 1 at the places on `frames` frames whose pixels are value(x, y). */
  async function measure(places, value, { frames = 1, trim = 0, radial = new Int32Array(0) } = {}) {
    const length = places.length * frames;
    const frame = Int32Array.from({ length }, (_, i) => Math.floor(i / places.length));
    const centre = Float32Array.from(Array(frames).fill(places).flat(2));
    const layout = await backend.runtime.evaluate(
      layoutEngine,
      { width, height, first: 0, end: frames, cap: 999 },
      { frame, centre, partiality: new Float32Array(length) },
    );
    const pixels = Int32Array.from({ length: frames * width * height }, (_, i) =>
      Math.round(value((i % width) + 0.5, (Math.floor(i / width) % height) + 0.5)),
    );
    const columns = Object.fromEntries(
      await Promise.all(
        Object.entries(MEASURED).map(async ([name, type]) => [name, await backend.runtime.allocate(type, length)]),
      ),
    );
    const sizes = { maxLength: 0.6, across: Array(8).fill(1), along: Array(8).fill(1) };
    const params = {
      model: modelParams(geometry),
      sizes,
      first: 0,
      count: frames,
      gain: 1,
      trim,
      trimBias: trimBias(trim),
      sharpest: 1,
    };
    await backend.runtime.call(integrateEngine, params, {
      ...layout,
      ...columns,
      pixels,
      wanted: new Uint32Array(0),
      radial,
      profiles: await gaussianProfiles(backend.runtime),
    });
    return backend.runtime.take(columns);
  }

  test.each([
    [0.05, 0],
    [3, 0],
    [3, 0.1],
  ])(
    'that is absent measures zero within its error, on a background of %f with a trim of %f',
    async (background, trim) => {
      const random = new Random(2);
      const measured = await measure(grid, () => poisson(random, background), { frames: 40, trim });
      for (const [values, variances] of [
        [measured.sum, measured.sumVariance],
        [measured.fit, measured.fitVariance],
      ]) {
        expect(Math.abs(mean([...values]))).toBeLessThan(0.08 * Math.sqrt(mean([...variances])));
        expect(mean([...values].map((value) => value * value)) / mean([...variances])).toBeGreaterThan(0.6);
        expect(mean([...values].map((value) => value * value)) / mean([...variances])).toBeLessThan(1.15);
      }
    },
  );

  test('is measured beside a neighbour, a zinger, a gap and an overload', async () => {
    const places = [
      [20.2, 20.4],
      [26.1, 20.9],
      [60.5, 60.5],
      [90.5, 30.5],
      [100.5, 90.5],
    ];
    const special = { '64.5,65.5': 50_000, '92.5,30.5': MASKED, '100.5,90.5': SATURATED };
    const { fit, flags } = await measure(
      places,
      (x, y) => special[[x, y]] ?? 100 + 10_000 * places.reduce((total, place) => total + gaussian(x, y, place), 0),
    );
    expect([...flags]).toEqual([3, 3, 3, 2, 6]);
    for (const value of fit) expect(Math.abs(value / 10_000 - 1)).toBeLessThan(0.015);
  });

  test('on a ring is not taken for its curvature', async () => {
    const level = (length) => 1000 + 1000 * Math.exp(-(((length - 0.25) / 0.03) ** 2));
    const value = (x, y) => level(inverseResolutionAt(geometry, x, y));
    const worst = async (options) => Math.max(...(await measure(grid, value, options)).sum.map(Math.abs));
    const radial = Int32Array.from({ length: 2000 }, (_, i) => 30 * level(((i + 0.5) * 0.6) / 2000));
    expect(await worst({ radial })).toBeLessThan(0.1 * (await worst()));
  });
});

test('a simulated sweep gives its mosaicity, spot size and intensities, with honest errors', async () => {
  const { runtime } = backend;
  const { truth, intensities, open } = await simulated(runtime, {
    frames: 24,
    mosaicity: 0.15,
    spotSize: 0.9,
    slip: 0.1,
    anomalous: 0,
  });
  const sweeps = await open();
  const spots = [await findSpots(testContext(runtime), sweeps[0])];
  const indexing = await indexSweeps(runtime, sweeps, spots);
  const learnt = await learnSweep(testContext(runtime), sweeps[0], spots[0], indexing, 0, {});
  const { data, integrations } = await integrateSweeps(runtime, [
    { sweeps, lattices: [{ indexing, learnt: [learnt] }] },
  ]);
  const [[{ rocking, sizes }]] = integrations;
  const { spread, radius } = rocking;
  expect(Math.hypot(spread, 3 * radius) / DEGREE).toBeCloseTo(0.15, 2);
  expect(sizes.along[3]).toBeCloseTo(Math.sqrt(0.81 + 1 / 12), 1);

  const [reflections, partials] = [await runtime.take(data.reflections), await runtime.take(data.partials)];
  expect(await runtime.arraysHeld()).toBe(0);
  const symmetry = new ReflectionSymmetry(await findSpaceGroup(truth.spaceGroup));
  const rows = [];
  reflections.d.forEach((d, n) => {
    const [intensity] = intensities.get(
      symmetry.toAsu(apply(indexing.lattice.toConventional, reflections.hkl.subarray(3 * n, 3 * n + 3))).hkl.join(),
    ) ?? [0];
    const row = { expected: 0, fit: 0, variance: 0, share: 0, d };
    for (let i = reflections.firstPartial[n]; i < reflections.firstPartial[n + 1]; i++) {
      const frame = partials.frame[i];
      row.expected +=
        (partials.partiality[i] * intensity * truth.scales[frame] * Math.exp(-truth.bFactors[frame] / (2 * d * d))) /
        reflections.correction[n];
      row.fit += partials.fit[i];
      row.variance += partials.fitVariance[i];
      row.share += partials.flags[i] === 3 ? partials.partiality[i] : NaN;
    }
    if (row.share > 0.99) rows.push(row);
  });
  const ratio = (some) => mean(some.map(({ fit }) => fit)) / mean(some.map(({ expected }) => expected));
  expect(ratio(rows.filter(({ d }) => d < 2.5)) / ratio(rows)).toBeCloseTo(1, 1.7);
  const factor = ratio(rows);
  const deviations = rows.map(({ fit, expected, variance }) => (fit - factor * expected) / Math.sqrt(variance));
  expect(rows.length).toBeGreaterThan(3000);
  expect(Math.abs(mean(deviations))).toBeLessThan(0.12);
  expect(mean(deviations.map((value) => value * value))).toBeCloseTo(1, 0.5);
});
