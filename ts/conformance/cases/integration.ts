// Inputs of the prediction and integration engines for the conformance suite.
import { exampleSweep, withSecondPanel } from '../../diffraction/example-sweep.js';
import { MASKED, SATURATED } from '../../diffraction/images/sweep.js';
import {
  type LayoutParams,
  type MEASURED,
  POINTS_PER_SIGMA,
  PROFILE_SIDE,
  PROFILE_VALUES,
  type REGION_INPUTS,
  type RegionParams,
  type RotationParams,
  SHELLS,
} from '../../diffraction/integration/engines.js';
import * as declared from '../../diffraction/integration/engines.js';
import { modelParams, mountedKnots } from '../../diffraction/sweep-model.js';
import { range, square } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import type { Random } from '../../numeric/random.js';
import { type Case, withCases } from '../run-cases.js';

export const rotationCases = (): Case<RotationParams, { knots: 'f64' }>[] =>
  [
    [1, 1.5, 100],
    [1, 1.5, 2],
    [3, -0.2, 2],
    [2, 100, 4],
  ].map(([knots, step, dMin]) => {
    const sweep = knots > 1 ? withSecondPanel(exampleSweep(knots, step)) : exampleSweep(knots, step);
    return {
      params: {
        model: modelParams(sweep.geometry),
        first: knots - 1,
        end: 5,
        dMin,
        minZeta: 0.05,
        rocking: { spread: 0.003, radius: 5e-4 },
        reach: 3,
        follow: [0.3, 1],
      },
      inputs: { knots: mountedKnots(sweep) },
    };
  });

export const layoutCases = (random: Random): Case<LayoutParams, { frame: 'i32'; partiality: 'f32'; centre: 'f32' }>[] =>
  [
    [0, 9],
    [1, 9],
    [1001, 1000],
    [1001, 333],
  ].map(([length, cap]) => ({
    params: { width: 131, height: 119, first: 2, end: 5, cap },
    inputs: {
      frame: Int32Array.from({ length }, () => 2 + random.integer(3)),
      partiality: Float32Array.from({ length }, () => random.integer(50) / 50),
      centre: Float32Array.from({ length: 2 * length }, () => random.uniform(-3, 133)),
    },
  }));

/** Two frames with spots, gaps and overloads, and their layout. */
export const regionCases = (random: Random): Case<RegionParams, typeof REGION_INPUTS>[] =>
  [
    [0, 1, 0],
    [150, 0.6, 0],
    [70, 1.2, 0.1],
    [9, 4.5, 0],
  ].map(([count, sigma, trim], n) => {
    const model = modelParams((n === 2 ? withSecondPanel(exampleSweep(1)) : exampleSweep(1)).geometry);
    const { width, height } = model;
    const bands = Math.ceil(height / 16);
    const spots = range(count)
      .map(() => [random.uniform(0, width), random.uniform(0, height)])
      .map(([x, y], i) => ({ x, y, frame: i % 2, band: (i % 2) * bands + Math.floor(y / 16) }))
      .sort((a, b) => a.band - b.band || a.x - b.x);
    const pixels = Int32Array.from(
      { length: 2 * width * height },
      () => [MASKED, SATURATED, 900][random.integer(700)] ?? random.integer(2 + 5 * n),
    );
    for (const { x, y, frame } of spots) {
      const peak = 300 * square(random.uniform());
      for (let j = Math.max(0, Math.floor(y - 4 * sigma)); j < Math.min(height, y + 4 * sigma); j++)
        for (let i = Math.max(0, Math.floor(x - 4 * sigma)); i < Math.min(width, x + 4 * sigma); i++) {
          const at = (frame * height + j) * width + i;
          if (pixels[at] >= 0 && pixels[at] < SATURATED)
            pixels[at] += Math.round(peak * exp(-(square(i + 0.5 - x) + square(j + 0.5 - y)) / (2 * square(sigma))));
        }
    }
    const sizes = {
      maxLength: 0.5,
      across: range(SHELLS).map((shell) => sigma * (1 + shell / 20)),
      along: range(SHELLS).map(() => sigma),
    };
    return {
      params: { model, sizes, first: 0, count: 2, gain: 1 + n / 4, trim, trimBias: trim, sharpest: 0.5 * n },
      inputs: {
        order: Int32Array.from(range(count).reverse()),
        places: Float32Array.from(spots.flatMap(({ x, y }) => [x, y])),
        faintness: Float32Array.from(spots, () => random.uniform(0, 8)),
        bandStarts: Int32Array.from(range(2 * bands + 1), (band) => spots.filter((spot) => spot.band < band).length),
        pixels,
        wanted: new Uint32Array(0),
        radial: Int32Array.from({ length: n % 2 ? 77 : 0 }, () => 900 + random.integer(200)),
      },
    };
  });

export function integrateCases(
  random: Random,
): Case<RegionParams, typeof REGION_INPUTS & typeof MEASURED & { profiles: 'f32' }>[] {
  const profiles = Float32Array.from({ length: PROFILE_VALUES }, (_, i) => {
    const [u, v] = [i, Math.floor(i / PROFILE_SIDE)].map(
      (at) => ((at % PROFILE_SIDE) - (PROFILE_SIDE - 1) / 2) / POINTS_PER_SIGMA,
    );
    return exp(-(u * u + v * v) / 2);
  });
  return regionCases(random).map(({ params, inputs }) => {
    const column = (): Float32Array => new Float32Array(inputs.order.length);
    const measured = {
      sum: column(),
      sumVariance: column(),
      fit: column(),
      fitVariance: column(),
      background: column(),
    };
    return { params, inputs: { ...inputs, ...measured, profiles, flags: new Uint8Array(inputs.order.length) } };
  });
}

export const integrationEngines = [
  withCases(declared.predictRotationEngine, rotationCases),
  withCases(declared.predictStillsEngine, () =>
    rotationCases().map(({ params, inputs: { knots } }, n) => ({
      params,
      inputs: {
        orientations: n > 0 ? knots : knots.slice(0, 0),
        frames: Int32Array.from({ length: n > 0 ? knots.length / 9 : 0 }, (_, i) => i),
      },
    })),
  ),
  withCases(declared.labelEngine, () =>
    [[0], [0, 2, 2, 7]].map((offsets) => ({
      params: { sweep: 2, partialsBefore: 11 },
      inputs: { firstPartial: Int32Array.from(offsets) },
    })),
  ),
  withCases(declared.layoutEngine, layoutCases),
  withCases(declared.wantedEngine, (random) =>
    regionCases(random).map(({ params, inputs }) => ({ params: { ...params, spots: 100 }, inputs })),
  ),
  withCases(declared.surveyEngine, (random) =>
    regionCases(random).map(({ params, inputs }) => ({
      params: { ...params, ringsEvery: 2 },
      inputs: {
        ...inputs,
        rows: new Float32Array(declared.SURVEY_FIELDS * inputs.order.length),
        rings: new BigInt64Array(90),
      },
    })),
  ),
  withCases(declared.profilesEngine, (random) =>
    regionCases(random).map(({ params, inputs }) => ({
      params: { ...params, minSignal: 3, maxWeight: 500, spots: 1e6 },
      inputs: { ...inputs, sums: new BigInt64Array(2 * PROFILE_VALUES) },
    })),
  ),
  withCases(declared.smoothProfilesEngine, (random) => [
    {
      params: {},
      inputs: {
        sums: BigInt64Array.from({ length: 2 * PROFILE_VALUES }, (_, i) => BigInt(random.integer(i % 2 ? 1e6 : 1e5))),
      },
    },
  ]),
  withCases(declared.fitRockingEngine, (random) =>
    [0, 1, 45].map((curves) => ({
      params: { typical: 3, start: -6, fitsShare: curves > 1 },
      inputs: {
        d: Float64Array.from({ length: curves }, () => random.uniform(1.5, 9)),
        first: Int32Array.from({ length: curves + 1 }, (_, n) => 3 * n),
        edges: Float64Array.from({ length: 4 * curves }, (_, i) => 0.002 * ((i % 4) - 1.5)),
        counts: Float64Array.from({ length: 3 * curves }, (_, i) => random.uniform(80, 120) * (i % 3 === 1 ? 4 : 1)),
        weights: Float64Array.from({ length: 3 * curves }, () => random.uniform(0.005, 0.01)),
      },
    })),
  ),
  withCases(declared.integrateEngine, integrateCases),
];
