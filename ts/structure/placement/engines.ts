// The engines of rigid bodies and molecular replacement (kernels/structure/placement/).
import { defineEngine, shape } from '../../runtime/engine.js';
import type { Mat3, Vec3 } from '../../numeric/vec3.js';
import { SCATTERER_TYPES } from '../engines.js';
import { gridPoints, type Grid, type SymmetryParams } from '../grid.js';
import type { Sampling } from '../scatterers.js';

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
});

export const normaliseTransformEngine = defineEngine({
  name: 'structure.normaliseTransform',
  params: shape<{ shape: TransformShape; limit: number }>(),
  inputs: { transform: 'f32', power: 'f32' },
  outputs: { intensities: 'u8' },
  memory: (_, { transform }) => transform,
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
});

export const bodyFactorsEngine = defineEngine({
  name: 'structure.bodyFactors',
  params: shape<SceneParams>(),
  inputs: { rows: 'f32', transform: 'f32', pose: 'f32' },
  outputs: { part: 'f32' },
  memory: (_, { rows }) => rows,
});

export const rotationEngine = defineEngine({
  name: 'structure.rotationFunction',
  params: shape<SceneParams & { least: number }>(),
  inputs: { rows: 'f32', intensities: 'u8', rotations: 'f32', prior: 'f32' },
  outputs: { scores: 'f32' },
  memory: (_, { rows, rotations }) => 40 * rows + (rows * rotations) / 6000,
});

export const translationEngine = defineEngine({
  name: 'structure.translationFunction',
  params: shape<SceneParams & { size: Vec3; repeats: Vec3 }>(),
  inputs: { rows: 'f32', transform: 'f32', poses: 'f32' },
  outputs: { peaks: 'f32' },
  memory: (grid) => 12 * Math.max(1 << 24, gridPoints(grid)),
});

export const clashesEngine = defineEngine({
  name: 'structure.clashes',
  params: shape<{ symmetry: SymmetryParams; toCartesian: Mat3; distance: number }>(),
  inputs: { poses: 'f32', probes: 'f32', trace: 'f32', placed: 'f32' },
  outputs: { clashes: 'i32' },
  memory: (_, { poses, trace, placed }) => (poses * (trace + placed)) / 3,
});
