// The engines of rigid bodies and molecular replacement (kernels/structure/placement/).
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { matrix, real, record, tuple, vector, whole, type ValueOf } from '../../runtime/params.js';
import { GRID, gridPoints, SAMPLING, SCATTERERS, SYMMETRY } from '../engines.js';

/** A molecular transform's samples lie at s = (h, k, l) / edges, for |h|, |k| and |l| up to `most`. */
const TRANSFORM_SHAPE = record('TransformShape', { most: vector(whole(1, 500)), edges: vector() });
const TRANSFORM = definePart({
  name: 'MolecularTransform',
  params: { shape: TRANSFORM_SHAPE },
  inputs: { transform: 'f32' },
});
/** The reflections that a body is placed against. */
const SCENE = definePart({
  name: 'Scene',
  params: { symmetry: SYMMETRY, reciprocal: matrix() },
  inputs: { rows: 'f32' },
});
/** The greatest |s|, in 1/Å. */
const LIMIT = real(1e-6, 100);

/** Floats in a row of reflections and in a pose: `Row` and `Pose` of likelihood.hpp. */
export const [ROW, POSE] = [12, 14];
/** For each orientation the translation function gives this many candidates, of five floats each. */
export const PEAKS = 32;

/** `power` is the mean of |M|² at even steps of |s| from 0 to `limit`. */
export const molecularTransformEngine = defineEngine(
  {
    name: 'structure.molecularTransform',
    parts: [SCATTERERS],
    params: { grid: GRID, shape: TRANSFORM_SHAPE, sampling: SAMPLING, dMin: real(), limit: LIMIT },
    outputs: { transform: 'f32', power: 'f32' },
  },
  ({ grid }) => 16 * gridPoints(grid),
);

export const normaliseTransformEngine = defineEngine(
  {
    name: 'structure.normaliseTransform',
    parts: [TRANSFORM],
    params: { limit: LIMIT },
    inputs: { power: 'f32' },
    outputs: { intensities: 'u8' },
  },
  (_, { transform }) => transform,
);

/** `strength` and `rms` are the limits of those two. `scores` has each pose's log-likelihood gain and correlation. */
export const refinePosesEngine = defineEngine(
  {
    name: 'structure.refinePoses',
    parts: [SCENE, TRANSFORM],
    params: {
      radius: real(1e-3, 1e4),
      longestStep: real(0, 100),
      strength: tuple(2),
      rms: tuple(2),
      steps: whole(0, 1000),
      tolerance: real(0, 1e9),
    },
    inputs: { poses: 'f32' },
    outputs: { refined: 'f32' },
    results: { scores: 'numbers' },
  },
  (_, { rows, poses }) => (2 * rows * poses) / (ROW * POSE),
);

export const bodyFactorsEngine = defineEngine(
  { name: 'structure.bodyFactors', parts: [SCENE, TRANSFORM], inputs: { pose: 'f32' }, outputs: { part: 'f32' } },
  (_, { rows }) => rows,
);

export const rotationEngine = defineEngine(
  {
    name: 'structure.rotationFunction',
    parts: [SCENE],
    params: { shape: TRANSFORM_SHAPE, least: real(0, 100) },
    inputs: { intensities: 'u8', rotations: 'f32', prior: 'f32' },
    outputs: { scores: 'f32' },
  },
  (_, { rows, rotations }) => 40 * rows + (rows * rotations) / 6000,
);

export const translationEngine = defineEngine(
  {
    name: 'structure.translationFunction',
    parts: [SCENE, TRANSFORM],
    params: { size: vector(whole(2, 1024)), repeats: vector(whole(0, 24)) },
    inputs: { poses: 'f32' },
    outputs: { peaks: 'f32' },
  },
  (grid) => 12 * Math.max(1 << 24, gridPoints(grid)),
);

export const clashesEngine = defineEngine(
  {
    name: 'structure.clashes',
    params: { symmetry: SYMMETRY, toCartesian: matrix(), distance: real(0, 100) },
    inputs: { poses: 'f32', probes: 'f32', trace: 'f32', placed: 'f32' },
    outputs: { clashes: 'i32' },
  },
  (_, { poses, trace, placed }) => (poses * (trace + placed)) / 3,
);

export type TransformShape = ValueOf<typeof TRANSFORM_SHAPE>;
export type SceneParams = ParamsOf<typeof SCENE> & ParamsOf<typeof TRANSFORM>;
