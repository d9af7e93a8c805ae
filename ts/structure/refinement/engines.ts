// The engines of the likelihood targets, and of anisotropy and TLS (kernels/structure/refinement/).
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { real } from '../../runtime/params.js';
import { GRID, gridPoints, SAMPLING, SCATTERERS, SYMMETRY } from '../engines.js';

export const OBSERVATION_FLOATS = 6;
export const SHAPE_SLOPES = 7;
export const ELLIPSOID_FLOATS = 6;
export const TLS_PARAMETERS = 21;

const D_MIN = real(0.05, 1e4);

/**
 * What every target's engine takes, for kernels/structure/refinement/factor_chain.hpp: the atoms, how they are sampled,
 * and the reflections, of which no two may be equivalent. It adds `weight` times its gradient to `atomGradient`.
 */
export const REFINED_FACTORS = definePart({
  name: 'RefinedFactors',
  parts: [SCATTERERS],
  params: { grid: GRID, symmetry: SYMMETRY, sampling: SAMPLING, dMin: D_MIN, weight: real(0, 1e9) },
  inputs: {
    hkl: 'i32',
    /** 1 for each atom whose derivatives by anisotropy and occupancy are wanted. It may be empty, as may those two. */
    detailed: 'u8',
  },
  updates: {
    atomGradient: 'f64',
    /** SHAPE_SLOPES for each atom, as in tensors.hpp. It is written, not added to. */
    shapeGradient: 'f32',
    occupancyGradient: 'f32',
  },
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

/** The target for a twin. It gives −ln L. */
export const twinnedLikelihoodEngine = defineEngine(
  {
    name: 'refinement.twinnedLikelihood',
    parts: [REFINED_FACTORS],
    inputs: {
      /** For each reflection: the solvent's F, F_obs, F_calc's scale, the background, and 1/variance. */
      observations: 'f32',
      fractions: 'f32',
      /** For each reflection and domain: the reflection that this domain adds to it, or −1. */
      mates: 'i32',
      /** Each reflection's places in `mates`. */
      useStarts: 'i32',
      uses: 'i32',
    },
    results: { target: 'number' },
  },
  ({ grid }, { element, hkl }) => 12 * gridPoints(grid) + 2000 * element + 10 * hkl,
);

/** Fills `u` from five parameters for each refined atom. */
export const placeEllipsoidsEngine = defineEngine(
  { name: 'refinement.placeEllipsoids', inputs: { shapes: 'f64', bFactors: 'f64' }, updates: { u: 'f32' } },
  () => 0,
);

const WEIGHT = real(0, 1e12);

/** Restrains the shapes. `ellipsoidGradient` gets each atom's five derivatives, and its restraints' stiffness. */
export const collectEllipsoidsEngine = defineEngine(
  {
    name: 'refinement.collectEllipsoids',
    params: {
      /** The first two multiply the neighbours' weights in `contactValues`. */
      similarity: WEIGHT,
      rigidity: WEIGHT,
      sphericity: WEIGHT,
      /** Neighbours from this weight up are rigidly bonded. */
      leastRigid: WEIGHT,
    },
    inputs: {
      shapes: 'f64',
      bFactors: 'f64',
      positions: 'f64',
      shapeGradient: 'f32',
      contactStarts: 'i32',
      contactAtoms: 'i32',
      contactValues: 'f32',
      contactImages: 'i32',
    },
    updates: { atomGradient: 'f64', ellipsoidGradient: 'f32' },
    results: { energy: 'number' },
  },
  (_, { shapes }) => 16 * shapes,
);

const TLS_GROUPS = definePart({
  name: 'TlsGroups',
  inputs: {
    /** For each group: TLS_PARAMETERS; its origin and radius. */
    tensors: 'f64',
    frames: 'f64',
    /** Each refined atom's group, or −1. */
    groupOf: 'i32',
    positions: 'f64',
  },
});

export const placeTlsEngine = defineEngine(
  {
    name: 'refinement.placeTls',
    parts: [TLS_GROUPS],
    inputs: { carriers: 'i32', bFactors: 'f64' },
    updates: { totalB: 'f64', u: 'f32' },
  },
  () => 0,
);

/** `slopes` are the derivatives by `tensors`. */
export const collectTlsEngine = defineEngine(
  {
    name: 'refinement.collectTls',
    parts: [TLS_GROUPS],
    inputs: { memberStarts: 'i32', members: 'i32', carriedStarts: 'i32', carried: 'i32', shapeGradient: 'f32' },
    updates: { atomGradient: 'f64' },
    results: { slopes: 'numbers' },
  },
  (_, { groupOf }) => 72 * groupOf,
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
