// Small bodies and scenes for the placement engines' conformance cases.
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { inverse, type Mat3, transpose, type Vec3 } from '../../numeric/vec3.js';
import type { Grid } from '../../structure/engines.js';
import type { Sampling } from '../../structure/engines.js';
import type { SceneParams, TransformShape } from '../../structure/placement/engines.js';
import * as declared from '../../structure/placement/engines.js';
import { randomRotation } from '../../structure/placement/orientations.js';
import type { Scatterers } from '../../structure/scatterers.js';
import { withCases } from '../run-cases.js';
import { exampleAtoms, exampleCrystals } from './structure.js';

const SHAPE: TransformShape = { most: [8, 9, 10], edges: [18, 20, 22] };

export const exampleBody = (
  random: Random,
  atoms: number,
): {
  params: { grid: Grid; shape: TransformShape; sampling: Sampling; dMin: number; limit: number };
  inputs: Scatterers;
} => ({
  params: {
    grid: { size: [20, 24, 25], toCartesian: [18, 0, 0, 0, 20, 0, 0, 0, 22] },
    shape: SHAPE,
    sampling: { blur: 30, tail: 1e-3 },
    dMin: 2.3,
    limit: 0.35,
  },
  inputs: exampleAtoms(random, atoms),
});

export const examplePoints = (random: Random, count: number): Float32Array =>
  Float32Array.from({ length: 3 * count }, () => 4 * random.normal());

/** The last has a body already placed. */
export function exampleScenes(
  random: Random,
): ({ params: SceneParams } & Record<'rows' | 'transform' | 'poses', Float32Array>)[] {
  return exampleCrystals().map(({ grid, symmetry, hkl }, n) => {
    const placed = n === 3 ? 0.3 : 0;
    const row = (r: number): number[] => [
      ...hkl.subarray(3 * r, 3 * r + 3),
      ...[random.uniform(0.1, 2.5), r % 5 ? 1 : 0.5, 1.05, placed],
      ...[random.uniform(0.5, 1), random.uniform(0, 1), 0.5, placed * random.normal(), placed * random.normal()],
    ];
    const pose = (): number[] => [...randomRotation(random), ...examplePoints(random, 1), 0.6, 0.5];
    return {
      params: { symmetry, reciprocal: transpose(inverse(grid.toCartesian)), shape: SHAPE },
      rows: Float32Array.from(range(hkl.length / 3).flatMap(row)),
      transform: Float32Array.from({ length: 2 * 9 * 19 * 21 }, () => random.uniform(-2, 2)),
      poses: Float32Array.from(range(n + 1).flatMap(pose)),
    };
  });
}

export const placementEngines = [
  withCases(declared.molecularTransformEngine, (random) => [0, 12].map((atoms) => exampleBody(random, atoms))),
  withCases(declared.normaliseTransformEngine, (random) =>
    exampleScenes(random).map(({ params, transform }) => ({
      params: { shape: params.shape, limit: 0.4 },
      inputs: { transform, power: Float32Array.from({ length: 65 }, () => random.uniform(1, 3)) },
    })),
  ),
  withCases(declared.refinePosesEngine, (random) =>
    exampleScenes(random).map(({ params, ...inputs }, i) => ({
      params: {
        ...params,
        radius: 4,
        longestStep: 0.5,
        strength: [0.1, 0.8],
        rms: [0.2, 2],
        steps: i === 1 ? 0 : 4,
        tolerance: 1e-3,
      },
      inputs,
    })),
  ),
  withCases(declared.bodyFactorsEngine, (random) =>
    exampleScenes(random).map(({ params, rows, transform, poses }) => ({
      params,
      inputs: { rows, transform, pose: poses.slice(0, declared.POSE) },
    })),
  ),
  withCases(declared.rotationEngine, (random) =>
    exampleScenes(random).map(({ params, rows, poses }, i) => ({
      params: { ...params, least: (i % 2) / 2 },
      inputs: {
        rows,
        intensities: Uint8Array.from(
          { length: params.shape.most.reduce((size, most) => size * (2 * most + 1), 1) },
          () => random.integer(100),
        ),
        rotations: Float32Array.from({ length: 9 * 12 }, () => random.uniform(-1, 1)),
        prior: poses.slice(0, declared.POSE),
      },
    })),
  ),
  // Only in the last scene does no symmetry make two points tie for a peak.
  withCases(declared.translationEngine, (random) =>
    exampleScenes(random)
      .filter((_, i) => i === 0 || i === 3)
      .map(({ params, ...inputs }, i) => ({
        params: { ...params, size: (i ? [12, 10, 15] : [2, 2, 2]) satisfies Vec3, repeats: [i, i, i] satisfies Vec3 },
        inputs,
      })),
  ),
  withCases(declared.clashesEngine, (random) =>
    exampleScenes(random).map(({ params, poses }, i) => ({
      params: { symmetry: params.symmetry, toCartesian: [14, -2, 1, 0, 12, 3, 0, 0, 17] satisfies Mat3, distance: 2 },
      inputs: {
        poses,
        probes: examplePoints(random, 21),
        trace: examplePoints(random, 35),
        placed: examplePoints(random, 3 * i),
      },
    })),
  ),
];
