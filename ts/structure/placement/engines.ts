// The engines of rigid bodies and molecular replacement (kernels/structure/placement/).
import { defineEngine, shape, type Engine } from '../../runtime/engine.js';
import type { Mat3, Vec3 } from '../../numeric/vec3.js';
import { SCATTERER_TYPES } from '../engines.js';
import { gridPoints, type Grid, type SymmetryParams } from '../grid.js';
import type { Sampling } from '../scatterers.js';
import { exampleBody, examplePoints, exampleScenes } from '../../conformance/cases/placement.js';

/** A molecular transform's samples lie at s = (h, k, l) / edges, for |h|, |k| and |l| up to `most`. */
export interface TransformShape {
  most: Vec3;
  edges: Vec3;
}

export interface SceneParams {
  symmetry: SymmetryParams;
  reciprocal: Mat3;
  shape: TransformShape;
}

/** Floats in a row of reflections and in a pose: `Row` and `Pose` of likelihood.hpp. */
export const [ROW, POSE] = [12, 14];
/** For each orientation the translation function gives this many candidates, of five floats each. */
export const PEAKS = 32;

/** `power` is the mean of |M|² at even steps of |s| from 0 to `limit`. */
export const molecularTransformEngine = defineEngine({
  name: 'structure.molecularTransform',
  params: shape<{ grid: Grid; shape: TransformShape; sampling: Sampling; dMin: number; limit: number }>(),
  inputs: SCATTERER_TYPES,
  outputs: { transform: 'f32', power: 'f32' },
  memory: ({ grid }) => 16 * gridPoints(grid),
  cases: (random) => [0, 12].map((atoms) => exampleBody(random, atoms)),
});

export const normaliseTransformEngine = defineEngine({
  name: 'structure.normaliseTransform',
  params: shape<{ shape: TransformShape; limit: number }>(),
  inputs: { transform: 'f32', power: 'f32' },
  outputs: { intensities: 'u8' },
  memory: (_, { transform }) => transform,
  cases: (random) =>
    exampleScenes(random).map(({ params, transform }) => ({
      params: { shape: params.shape, limit: 0.4 },
      inputs: { transform, power: Float32Array.from({ length: 65 }, () => random.uniform(1, 3)) },
    })),
});

/** `strength` and `rms` are the limits of those two. `scores` has each pose's log-likelihood gain and correlation. */
export const refinePosesEngine = defineEngine({
  name: 'structure.refinePoses',
  params: shape<
    SceneParams & {
      radius: number;
      longestStep: number;
      strength: number[];
      rms: number[];
      steps: number;
      tolerance: number;
    }
  >(),
  inputs: { rows: 'f32', transform: 'f32', poses: 'f32' },
  outputs: { refined: 'f32' },
  results: shape<{ scores: number[] }>(),
  memory: (_, { rows, poses }) => (2 * rows * poses) / (ROW * POSE),
  cases: (random) =>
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
});

export const bodyFactorsEngine = defineEngine({
  name: 'structure.bodyFactors',
  params: shape<SceneParams>(),
  inputs: { rows: 'f32', transform: 'f32', pose: 'f32' },
  outputs: { part: 'f32' },
  memory: (_, { rows }) => rows,
  cases: (random) =>
    exampleScenes(random).map(({ params, rows, transform, poses }) => ({
      params,
      inputs: { rows, transform, pose: poses.slice(0, POSE) },
    })),
});

export const rotationEngine = defineEngine({
  name: 'structure.rotationFunction',
  params: shape<SceneParams & { least: number }>(),
  inputs: { rows: 'f32', intensities: 'u8', rotations: 'f32', prior: 'f32' },
  outputs: { scores: 'f32' },
  memory: (_, { rows, rotations }) => 40 * rows + (rows * rotations) / 6000,
  cases: (random) =>
    exampleScenes(random).map(({ params, rows, poses }, i) => ({
      params: { ...params, least: (i % 2) / 2 },
      inputs: {
        rows,
        intensities: Uint8Array.from(
          { length: params.shape.most.reduce((size, most) => size * (2 * most + 1), 1) },
          () => random.integer(100),
        ),
        rotations: Float32Array.from({ length: 9 * 12 }, () => random.uniform(-1, 1)),
        prior: poses.slice(0, POSE),
      },
    })),
});

export const translationEngine = defineEngine({
  name: 'structure.translationFunction',
  params: shape<SceneParams & { size: Vec3; repeats: Vec3 }>(),
  inputs: { rows: 'f32', transform: 'f32', poses: 'f32' },
  outputs: { peaks: 'f32' },
  memory: (grid) => 12 * Math.max(1 << 24, gridPoints(grid)),
  // Only in the last scene does no symmetry make two points tie for a peak.
  cases: (random) =>
    exampleScenes(random)
      .filter((_, i) => i === 0 || i === 3)
      .map(({ params, ...inputs }, i) => ({
        params: { ...params, size: (i ? [12, 10, 15] : [2, 2, 2]) satisfies Vec3, repeats: [i, i, i] satisfies Vec3 },
        inputs,
      })),
});

export const clashesEngine = defineEngine({
  name: 'structure.clashes',
  params: shape<{ symmetry: SymmetryParams; toCartesian: Mat3; distance: number }>(),
  inputs: { poses: 'f32', probes: 'f32', trace: 'f32', placed: 'f32' },
  outputs: { clashes: 'i32' },
  memory: (_, { poses, trace, placed }) => (poses * (trace + placed)) / 3,
  cases: (random) =>
    exampleScenes(random).map(({ params, poses }, i) => ({
      params: { symmetry: params.symmetry, toCartesian: [14, -2, 1, 0, 12, 3, 0, 0, 17] satisfies Mat3, distance: 2 },
      inputs: {
        poses,
        probes: examplePoints(random, 21),
        trace: examplePoints(random, 35),
        placed: examplePoints(random, 3 * i),
      },
    })),
});

export const placementEngines: readonly Engine[] = [
  molecularTransformEngine,
  normaliseTransformEngine,
  refinePosesEngine,
  bodyFactorsEngine,
  rotationEngine,
  translationEngine,
  clashesEngine,
];
