// The engines of the likelihood target (kernels/structure/refinement/). They pass through Fourier transforms.
import { type Engine, defineEngine, shape } from '../../runtime/engine.js';
import type { Random } from '../../runtime/random.js';
import { type ExampleCrystal, exampleAtoms, exampleCrystals, exampleFactors } from '../engine-cases.js';
import { SCATTERER_TYPES, TO_ROUNDING } from '../engines.js';
import { type Grid, type SymmetryParams, gridPoints } from '../grid.js';
import { restraintEngines } from '../restraints/engines.js';
import type { Sampling } from '../scatterers.js';

/** Reflections of which no two are equivalent in any example's group, with centric and axial ones among them. */
function uniqueIndices({ hkl }: ExampleCrystal): Int32Array {
  const isKept = (h: number, k: number, l: number): boolean =>
    (h > k && k >= 0 && l > 0) || (h === 0 && k === 0 && l > 0);
  return hkl.filter((_, i) => isKept(hkl[i - (i % 3)], hkl[i - (i % 3) + 1], hkl[i - (i % 3) + 2]));
}

const uniform = (random: Random, length: number, low: number, high: number): number[] =>
  Array.from({ length }, () => random.uniform(low, high));

export const OBSERVATION_FLOATS = 6;

/** Gives −ln L, and adds `weight` times its gradient to `atomGradient`. No two reflections may be equivalent. */
export const likelihoodEngine = defineEngine({
  name: 'refinement.likelihood',
  params: shape<{ grid: Grid; symmetry: SymmetryParams; sampling: Sampling; dMin: number; weight: number }>(),
  inputs: {
    ...SCATTERER_TYPES,
    hkl: 'i32',
    /** For each reflection, as in observation.hpp: the solvent's F, F_obs, F_calc's scale, the variance, and 1 if centric. */
    observations: 'f32',
    atomGradient: 'f64',
  },
  outputs: {},
  results: shape<{ target: number }>(),
  agreement: { tolerance: 1e-4 },
  memory: ({ grid }, { element, hkl }) => 12 * gridPoints(grid) + 2000 * element + 6 * hkl,
  cases: (random) =>
    exampleCrystals().map((crystal) => {
      const [{ grid, symmetry, sampling, dMin, atoms }, hkl] = [crystal, uniqueIndices(crystal)];
      const observation = (_: unknown, r: number): number[] => [
        ...uniform(random, 2, -9, 9),
        random.uniform(0, 60),
        0.8,
        random.uniform(20, 400),
        r % 2,
      ];
      const observations = Float32Array.from(Array.from({ length: hkl.length / 3 }, observation).flat());
      return {
        params: { grid, symmetry, sampling, dMin, weight: 2 },
        inputs: {
          ...exampleAtoms(random, atoms),
          u: new Float32Array(),
          hkl,
          observations,
          atomGradient: new Float64Array(4 * atoms).fill(1),
        },
      };
    }),
});

/** The two linear halves of an evaluation: `density` to `factors`, and `derivatives` to `map`. They are adjoints. */
export const adjointEngine = defineEngine({
  name: 'refinement.adjoint',
  params: shape<{ grid: Grid; symmetry: SymmetryParams; dMin: number }>(),
  inputs: { hkl: 'i32', density: 'f32', derivatives: 'f32' },
  outputs: { factors: 'f32', map: 'f32' },
  agreement: TO_ROUNDING,
  memory: ({ grid }) => 12 * gridPoints(grid),
  cases: (random) =>
    exampleCrystals().map((crystal) => {
      const [{ grid, symmetry, dMin }, hkl] = [crystal, uniqueIndices(crystal)];
      const density = Float32Array.from(uniform(random, gridPoints(grid), -1, 1));
      return {
        params: { grid, symmetry, dMin },
        inputs: { hkl, density, derivatives: exampleFactors(random, hkl.length / 3) },
      };
    }),
});

export const refinementEngines: readonly Engine[] = [...restraintEngines, likelihoodEngine, adjointEngine];
