// Inputs of the indexing engines for the conformance suite.
import type { ModelParams } from '../../diffraction/engines.js';
import { exampleSweep, withSecondPanel } from '../../diffraction/example-sweep.js';
import type { KnownCellParams, NormalParams, SearchParams } from '../../diffraction/indexing/engines.js';
import * as declared from '../../diffraction/indexing/engines.js';
import { modelParams, mountedKnots } from '../../diffraction/sweep-model.js';
import type { Random } from '../../numeric/random.js';
import { type Vec3, apply, inverse, row } from '../../numeric/vec3.js';
import { type Case, withCases } from '../run-cases.js';

type SpotInputs = { knots: 'f64'; spots: 'f64' };

export function spotCases(random: Random): Case<{ model: ModelParams }, SpotInputs>[] {
  return [0, 1, 777, 300].map((count, n) => {
    const sweep = n < 3 ? exampleSweep(n + 1) : withSecondPanel(exampleSweep(1));
    const { detector, scan } = sweep.geometry;
    const limits = [detector.width, detector.height, scan.frames];
    const spots = Float64Array.from({ length: 3 * count }, (_, i) => random.uniform(0, limits[i % 3]));
    return { params: { model: modelParams(sweep.geometry) }, inputs: { knots: mountedKnots(sweep), spots } };
  });
}

export function normalCases(
  random: Random,
): Case<NormalParams, SpotInputs & { hkl: 'i32'; sigmas: 'f64'; segments: 'i32' }>[] {
  return spotCases(random).map(({ params, inputs }) => {
    const { length } = inputs.spots;
    return {
      params: { ...params, scales: [50, 50, 2], robustness: 9, reject: 30 },
      inputs: {
        ...inputs,
        hkl: Int32Array.from({ length }, () => random.integer(13) - 6),
        sigmas: Float64Array.from({ length }, () => random.uniform(0.5, 2)),
        segments: Int32Array.of(0, 0, Math.floor(length / 7), length / 3),
      },
    };
  });
}

/** Noisy points of the example's reciprocal lattice. */
export function latticePoints(random: Random, count: number): Float32Array {
  const [orientation] = exampleSweep(1).crystal.knots;
  const index = (): number => random.integer(17) - 8 + 0.03 * random.normal();
  return Float32Array.from(Array.from({ length: count }, () => apply(orientation, [index(), index(), index()])).flat());
}

export const searchCases = (random: Random): Case<SearchParams, { vectors: 'f32' }>[] =>
  [
    [1, 0, 16],
    [1, 33, 64],
    [301, 4500, 256],
  ].map(([spots, directions, bins]) => ({
    params: { directions, bins, binsPerUnit: 200, minLength: 3, maxLength: 50 },
    inputs: { vectors: latticePoints(random, spots) },
  }));

export function sharpenCases(random: Random): Case<{ rounds: number }, { vectors: 'f32'; starts: 'f32' }>[] {
  const basis = inverse(exampleSweep(1).crystal.knots[0]);
  const start = (_: unknown, i: number): Vec3 =>
    row(basis, i % 3).map((value) => value + 0.1 * i * random.normal()) as unknown as Vec3;
  return [
    [1, 0],
    [1, 2],
    [301, 37],
  ].map(([spots, length]) => ({
    params: { rounds: 6 },
    inputs: { vectors: latticePoints(random, spots), starts: Float32Array.from(Array.from({ length }, start).flat()) },
  }));
}

export const knownCellCases = (random: Random): Case<KnownCellParams, { vectors: 'f32'; offsets: 'i32' }>[] =>
  [[0], [0, 0, 1, 60, 333]].map((offsets, n) => ({
    params: {
      cell: inverse(exampleSweep(1).crystal.knots[0]),
      axes: 2,
      directions: 3000,
      candidates: 5,
      spins: 101,
      tolerance: 0.15,
      fitShift: n > 0,
    },
    inputs: { vectors: latticePoints(random, offsets[offsets.length - 1]), offsets: Int32Array.from(offsets) },
  }));

export const indexingEngines = [
  withCases(declared.reciprocalEngine, spotCases),
  withCases(declared.searchEngine, searchCases),
  withCases(declared.sharpenEngine, sharpenCases),
  withCases(declared.assignEngine, spotCases),
  withCases(declared.normalEquationsEngine, normalCases),
  withCases(declared.knownCellEngine, knownCellCases),
];
