// The engines of structure factors and maps (kernels/structure/). Complex arrays are pairs of floats.
import type { Vec3 } from '../numeric/vec3.js';
import { defineEngine, definePart, type ParamsOf } from '../runtime/engine.js';
import { flag, list, matrix, real, record, tuple, vector, whole, type ValueOf } from '../runtime/params.js';

export const GRID = record('CellGrid', {
  /** Points along a, b and c. The first is the fastest. */
  size: vector(whole(4, 1 << 14)),
  toCartesian: matrix(),
});

export const gridPoints = ({ size }: { size: Vec3 }): number => size[0] * size[1] * size[2];

export const SYMMETRY = record('CellSymmetry', {
  /** For each primitive operator, its rotation and then its translation in 24ths. */
  operators: list(whole(-24, 24)),
  centring: list(whole(0, 24)),
});

export const SAMPLING = record('DensitySampling', {
  /** Added to every B, in Å², and taken out of the structure factors again. */
  blur: real(-1e4, 1e4),
  /** The share of an atom's electrons that may lie beyond its radius. */
  tail: real(1e-9, 0.1),
});

export const SCATTERER_TYPES = {
  xyz: 'f64',
  b: 'f64',
  occupancy: 'f64',
  u: 'f32',
  element: 'u8',
  formFactors: 'f32',
} as const;
export const SCATTERERS = definePart({ name: 'Scatterers', inputs: SCATTERER_TYPES });

/** One copy of the atoms, blurred. */
export const densityEngine = defineEngine(
  {
    name: 'structure.density',
    parts: [SCATTERERS],
    params: { grid: GRID, sampling: SAMPLING },
    outputs: { density: 'f32' },
  },
  ({ grid }, { element }) => 4 * gridPoints(grid) + 2000 * element,
);

export const atomFactorsEngine = defineEngine(
  {
    name: 'structure.atomFactors',
    parts: [SCATTERERS],
    params: { grid: GRID, symmetry: SYMMETRY, sampling: SAMPLING, dMin: real() },
    inputs: { hkl: 'i32' },
    outputs: { fCalc: 'f32' },
  },
  ({ grid }, { element, hkl }) => 12 * gridPoints(grid) + 2000 * element + 3 * hkl,
);

const SOLVENT_MASK = definePart({
  name: 'SolventMask',
  params: {
    grid: GRID,
    symmetry: SYMMETRY,
    rule: record('MaskRule', { probe: real(0, 5), shrink: real(0, 5), island: real(0, 1e9) }),
  },
  inputs: { xyz: 'f64', radii: 'f32' },
});

/** One bit a point, set for solvent. Each row starts a new word. */
export const maskEngine = defineEngine(
  { name: 'structure.mask', parts: [SOLVENT_MASK], outputs: { solvent: 'u32' } },
  ({ grid }) => gridPoints(grid),
);

export const maskFactorsEngine = defineEngine(
  {
    name: 'structure.maskFactors',
    parts: [SOLVENT_MASK],
    params: { dMin: real() },
    inputs: { hkl: 'i32' },
    outputs: { fMask: 'f32' },
    results: { solventFraction: 'number' },
  },
  ({ grid }, { hkl }) => 13 * gridPoints(grid) + 3 * hkl,
);

/** ln k, k_sol, B_sol and the six elements of B. */
const SCALE = tuple(9);
export const SCALE_FIT_INPUTS = { hkl: 'i32', fObs: 'f32', fCalc: 'f32', fMask: 'f32', rows: 'i32' } as const;

/** `fits` has the scale, the loss and R for each start. */
export const fitScalesEngine = defineEngine(
  {
    name: 'structure.fitScales',
    params: {
      reciprocal: matrix(),
      starts: list(SCALE),
      directions: list(SCALE),
      rescale: flag,
      robust: real(0, 100),
      steps: whole(0, 1000),
      tolerance: real(0, 1),
    },
    inputs: SCALE_FIT_INPUTS,
    results: { fits: 'numbers' },
  },
  ({ starts }, { rows }) => (32 + 8 * starts.length) * rows,
);

/** F_model = kOverall·(F_calc + kMask·F_mask). */
export const applyScaleEngine = defineEngine(
  {
    name: 'structure.applyScale',
    params: { reciprocal: matrix(), scale: SCALE },
    inputs: { hkl: 'i32', fCalc: 'f32', fMask: 'f32' },
    outputs: { fModel: 'f32', kOverall: 'f32', kMask: 'f32' },
  },
  (_, { fCalc }) => 8 * fCalc,
);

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
export const mapCoefficientsEngine = defineEngine(
  {
    name: 'structure.mapCoefficients',
    params: { scale: real(1e-30, 1e30), flagged: flag },
    inputs: COEFFICIENT_INPUTS,
    outputs: { rows: 'f32', fom: 'f32', best: 'f32', difference: 'f32' },
  },
  (_, { fObs }) => 80 * fObs,
);

/** Grid points from `origin`, which may lie outside the cell. */
const MAP_BOX = record('MapBox', { origin: vector(whole(-(1 << 24), 1 << 24)), size: vector(whole(1, 1 << 15)) });
export const MAP_INPUTS = { hkl: 'i32', coefficients: 'f32' } as const;

/** `peaks` are those beyond `peakLevel` times the rms, of either sign: x, y and z in grid steps, and the value. */
export const mapEngine = defineEngine(
  {
    name: 'structure.map',
    params: { grid: GRID, symmetry: SYMMETRY, dMin: real(), box: MAP_BOX, peakLevel: real(1, 1e30) },
    inputs: MAP_INPUTS,
    outputs: { values: 'f32', peaks: 'f32' },
    results: { rms: 'number', range: 'numbers' },
  },
  ({ grid, box }) => 12 * gridPoints(grid) + 4 * gridPoints(box),
);

export type ScaleFitParams = ParamsOf<typeof fitScalesEngine>;
export type CoefficientParams = ParamsOf<typeof mapCoefficientsEngine>;
export type MapParams = ParamsOf<typeof mapEngine>;
export type Grid = ValueOf<typeof GRID>;
export type SymmetryParams = ValueOf<typeof SYMMETRY>;
export type Sampling = ValueOf<typeof SAMPLING>;
export type Box = ValueOf<typeof MAP_BOX>;
