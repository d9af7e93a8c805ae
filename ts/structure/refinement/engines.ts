// The engines of the likelihood target (kernels/structure/refinement/). They pass through Fourier transforms.
import { defineEngine, shape } from '../../runtime/engine.js';
import { SCATTERER_TYPES } from '../engines.js';
import { type Grid, type SymmetryParams, gridPoints } from '../grid.js';
import type { Sampling } from '../scatterers.js';

export const OBSERVATION_FLOATS = 6;

export interface LikelihoodParams {
  grid: Grid;
  symmetry: SymmetryParams;
  sampling: Sampling;
  dMin: number;
  weight: number;
}
export const LIKELIHOOD_INPUTS = {
  ...SCATTERER_TYPES,
  hkl: 'i32',
  /** For each reflection, as in observation.hpp: the solvent's F, F_obs, F_calc's scale, the variance, and 1 if centric. */
  observations: 'f32',
  atomGradient: 'f64',
} as const;

/** Gives −ln L, and adds `weight` times its gradient to `atomGradient`. No two reflections may be equivalent. */
export const likelihoodEngine = defineEngine({
  name: 'refinement.likelihood',
  params: shape<LikelihoodParams>(),
  inputs: LIKELIHOOD_INPUTS,
  outputs: {},
  results: shape<{ target: number }>(),
  memory: ({ grid }, { element, hkl }) => 12 * gridPoints(grid) + 2000 * element + 6 * hkl,
});

export interface TransformParams {
  grid: Grid;
  symmetry: SymmetryParams;
  dMin: number;
}
export const ADJOINT_INPUTS = { hkl: 'i32', density: 'f32', derivatives: 'f32' } as const;

/** The two linear halves of an evaluation: `density` to `factors`, and `derivatives` to `map`. They are adjoints. */
export const adjointEngine = defineEngine({
  name: 'refinement.adjoint',
  params: shape<TransformParams>(),
  inputs: ADJOINT_INPUTS,
  outputs: { factors: 'f32', map: 'f32' },
  memory: ({ grid }) => 12 * gridPoints(grid),
});
