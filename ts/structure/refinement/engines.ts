// The engines of the likelihood target (kernels/structure/refinement/). They pass through Fourier transforms.
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { real } from '../../runtime/params.js';
import { GRID, gridPoints, SAMPLING, SCATTERERS, SYMMETRY } from '../engines.js';

export const OBSERVATION_FLOATS = 6;

const D_MIN = real(0.05, 1e4);

/**
 * What every target's engine takes, for kernels/structure/refinement/factor_chain.hpp: the atoms, how they are sampled,
 * and the reflections, of which no two may be equivalent. It adds `weight` times its gradient to `atomGradient`.
 */
export const REFINED_FACTORS = definePart({
  name: 'RefinedFactors',
  parts: [SCATTERERS],
  params: { grid: GRID, symmetry: SYMMETRY, sampling: SAMPLING, dMin: D_MIN, weight: real(0, 1e9) },
  inputs: { hkl: 'i32' },
  updates: { atomGradient: 'f64' },
});

/** The target on amplitudes. It gives −ln L. */
export const likelihoodEngine = defineEngine(
  {
    name: 'refinement.likelihood',
    parts: [REFINED_FACTORS],
    inputs: {
      /** For each reflection, as in observation.hpp: the solvent's F, F_obs, F_calc's scale, the variance, and 1 if centric. */
      observations: 'f32',
    },
    results: { target: 'number' },
  },
  ({ grid }, { element, hkl }) => 12 * gridPoints(grid) + 2000 * element + 6 * hkl,
);

export const ADJOINT_INPUTS = { hkl: 'i32', density: 'f32', derivatives: 'f32' } as const;

/** The two linear halves of an evaluation: `density` to `factors`, and `derivatives` to `map`. They are adjoints. */
export const adjointEngine = defineEngine(
  {
    name: 'refinement.adjoint',
    params: { grid: GRID, symmetry: SYMMETRY, dMin: D_MIN },
    inputs: ADJOINT_INPUTS,
    outputs: { factors: 'f32', map: 'f32' },
  },
  ({ grid }) => 12 * gridPoints(grid),
);

export type LikelihoodParams = ParamsOf<typeof likelihoodEngine>;
export type TransformParams = ParamsOf<typeof adjointEngine>;
