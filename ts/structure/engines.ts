// The engines of structure factors and maps (kernels/structure/). Complex arrays are pairs of floats.
import { defineEngine, shape } from '../runtime/engine.js';
import type { Mat3, Vec3 } from '../numeric/vec3.js';
import { gridPoints, type Grid, type SymmetryParams } from './grid.js';
import type { MASK_RULE, Sampling } from './scatterers.js';

export const SCATTERER_TYPES = {
  xyz: 'f64',
  b: 'f64',
  occupancy: 'f64',
  u: 'f32',
  element: 'u8',
  formFactors: 'f32',
} as const;

/** One copy of the atoms, blurred. */
export const densityEngine = defineEngine({
  name: 'structure.density',
  params: shape<{ grid: Grid; sampling: Sampling }>(),
  inputs: SCATTERER_TYPES,
  outputs: { density: 'f32' },
  memory: ({ grid }, { element }) => 4 * gridPoints(grid) + 2000 * element,
});

export const atomFactorsEngine = defineEngine({
  name: 'structure.atomFactors',
  params: shape<{ grid: Grid; symmetry: SymmetryParams; sampling: Sampling; dMin: number }>(),
  inputs: { ...SCATTERER_TYPES, hkl: 'i32' },
  outputs: { fCalc: 'f32' },
  memory: ({ grid }, { element, hkl }) => 12 * gridPoints(grid) + 2000 * element + 3 * hkl,
});

type MaskParams = { grid: Grid; symmetry: SymmetryParams; rule: typeof MASK_RULE };

/** One bit a point, set for solvent. Each row starts a new word. */
export const maskEngine = defineEngine({
  name: 'structure.mask',
  params: shape<MaskParams>(),
  inputs: { xyz: 'f64', radii: 'f32' },
  outputs: { solvent: 'u32' },
  memory: ({ grid }) => gridPoints(grid),
});

export const maskFactorsEngine = defineEngine({
  name: 'structure.maskFactors',
  params: shape<MaskParams & { dMin: number }>(),
  inputs: { xyz: 'f64', radii: 'f32', hkl: 'i32' },
  outputs: { fMask: 'f32' },
  results: shape<{ solventFraction: number }>(),
  memory: ({ grid }, { hkl }) => 13 * gridPoints(grid) + 3 * hkl,
});

export interface ScaleFitParams {
  reciprocal: Mat3;
  starts: number[][];
  directions: number[][];
  rescale: boolean;
  robust: number;
  steps: number;
  tolerance: number;
}
export const SCALE_FIT_INPUTS = { hkl: 'i32', fObs: 'f32', fCalc: 'f32', fMask: 'f32', rows: 'i32' } as const;

/** A scale is ln k, k_sol, B_sol and the six elements of B. `fits` has those, the loss and R for each start. */
export const fitScalesEngine = defineEngine({
  name: 'structure.fitScales',
  params: shape<ScaleFitParams>(),
  inputs: SCALE_FIT_INPUTS,
  outputs: {},
  results: shape<{ fits: number[] }>(),
  memory: ({ starts }, { rows }) => (32 + 8 * starts.length) * rows,
});

/** F_model = kOverall·(F_calc + kMask·F_mask). */
export const applyScaleEngine = defineEngine({
  name: 'structure.applyScale',
  params: shape<{ reciprocal: Mat3; scale: number[] }>(),
  inputs: { hkl: 'i32', fCalc: 'f32', fMask: 'f32' },
  outputs: { fModel: 'f32', kOverall: 'f32', kMask: 'f32' },
  memory: (_, { fCalc }) => 8 * fCalc,
});

export interface CoefficientParams {
  scale: number;
  flagged: boolean;
}
export const COEFFICIENT_INPUTS = {
  hkl: 'i32',
  fObs: 'f32',
  sigma: 'f32',
  centric: 'u8',
  free: 'u8',
  fCalc: 'f32',
  fModel: 'f32',
  d: 'f32',
  variance: 'f32',
} as const;

/** `rows` are those of maps.mtz. */
export const mapCoefficientsEngine = defineEngine({
  name: 'structure.mapCoefficients',
  params: shape<CoefficientParams>(),
  inputs: COEFFICIENT_INPUTS,
  outputs: { rows: 'f32', fom: 'f32', best: 'f32', difference: 'f32' },
  memory: (_, { fObs }) => 80 * fObs,
});

/** Grid points from `origin`, which may lie outside the cell. */
export interface Box {
  origin: Vec3;
  size: Vec3;
}

export interface MapParams {
  grid: Grid;
  symmetry: SymmetryParams;
  dMin: number;
  box: Box;
  peakLevel: number;
}
export const MAP_INPUTS = { hkl: 'i32', coefficients: 'f32' } as const;

/** `peaks` are those beyond `peakLevel` times the rms, of either sign: x, y and z in grid steps, and the value. */
export const mapEngine = defineEngine({
  name: 'structure.map',
  params: shape<MapParams>(),
  inputs: MAP_INPUTS,
  outputs: { values: 'f32', peaks: 'f32' },
  results: shape<{ rms: number; range: number[] }>(),
  memory: ({ grid, box }) => 12 * gridPoints(grid) + 4 * gridPoints(box),
});
