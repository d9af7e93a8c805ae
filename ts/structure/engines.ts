// The engines of structure factors and maps (kernels/structure/). Complex arrays are pairs of floats.
import { defineEngine, shape, type Engine } from '../runtime/engine.js';
import type { Mat3, Vec3 } from '../runtime/vec3.js';
import { exampleAtoms, exampleCrystals, exampleFactors, exampleMask, exampleScaling } from './engine-cases.js';
import { gridPoints, type Grid, type SymmetryParams } from './grid.js';
import type { MASK_RULE, Sampling } from './scatterers.js';

/** Of the largest value in an array, for whatever passes through FFTW or cuFFT. */
export const TO_ROUNDING = { tolerance: 2e-5 };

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
  agreement: 'exact',
  memory: ({ grid }, { element }) => 4 * gridPoints(grid) + 2000 * element,
  cases: (random) =>
    exampleCrystals().map(({ grid, sampling, atoms }) => ({
      params: { grid, sampling },
      inputs: exampleAtoms(random, atoms),
    })),
});

export const atomFactorsEngine = defineEngine({
  name: 'structure.atomFactors',
  params: shape<{ grid: Grid; symmetry: SymmetryParams; sampling: Sampling; dMin: number }>(),
  inputs: { ...SCATTERER_TYPES, hkl: 'i32' },
  outputs: { fCalc: 'f32' },
  agreement: TO_ROUNDING,
  memory: ({ grid }, { element, hkl }) => 12 * gridPoints(grid) + 2000 * element + 3 * hkl,
  cases: (random) =>
    exampleCrystals().map(({ atoms, hkl, ...params }) => ({ params, inputs: { ...exampleAtoms(random, atoms), hkl } })),
});

type MaskParams = { grid: Grid; symmetry: SymmetryParams; rule: typeof MASK_RULE };

/** One bit a point, set for solvent. Each row starts a new word. */
export const maskEngine = defineEngine({
  name: 'structure.mask',
  params: shape<MaskParams>(),
  inputs: { xyz: 'f64', radii: 'f32' },
  outputs: { solvent: 'u32' },
  agreement: 'exact',
  memory: ({ grid }) => gridPoints(grid),
  cases: (random) => exampleCrystals().map((crystal) => exampleMask(random, crystal)),
});

export const maskFactorsEngine = defineEngine({
  name: 'structure.maskFactors',
  params: shape<MaskParams & { dMin: number }>(),
  inputs: { xyz: 'f64', radii: 'f32', hkl: 'i32' },
  outputs: { fMask: 'f32' },
  results: shape<{ solventFraction: number }>(),
  agreement: TO_ROUNDING,
  memory: ({ grid }, { hkl }) => 13 * gridPoints(grid) + 3 * hkl,
  cases: (random) =>
    exampleCrystals().map((crystal) => {
      const { params, inputs } = exampleMask(random, crystal);
      return { params: { ...params, dMin: crystal.dMin }, inputs: { ...inputs, hkl: crystal.hkl } };
    }),
});

/** A scale is ln k, k_sol, B_sol and the six elements of B. `fits` has those, the loss and R for each start. */
export const fitScalesEngine = defineEngine({
  name: 'structure.fitScales',
  params: shape<{
    reciprocal: Mat3;
    starts: number[][];
    directions: number[][];
    rescale: boolean;
    robust: number;
    steps: number;
    tolerance: number;
  }>(),
  inputs: { hkl: 'i32', fObs: 'f32', fCalc: 'f32', fMask: 'f32', rows: 'i32' },
  outputs: {},
  results: shape<{ fits: number[] }>(),
  agreement: 'exact',
  memory: ({ starts }, { rows }) => (32 + 8 * starts.length) * rows,
  cases: (random) =>
    exampleCrystals().map((crystal, i) => {
      const { reciprocal, scale, ...inputs } = exampleScaling(random, crystal);
      const directions = scale.map((_, p) => scale.map((_, q) => Number(p === q)));
      return {
        params: {
          reciprocal,
          starts: [scale, scale.map((value) => value / 2)],
          directions,
          rescale: true,
          robust: i % 2,
          steps: 8,
          tolerance: 1e-6,
        },
        inputs: { ...inputs, rows: Int32Array.from(inputs.fObs.keys()) },
      };
    }),
});

/** F_model = kOverall·(F_calc + kMask·F_mask). */
export const applyScaleEngine = defineEngine({
  name: 'structure.applyScale',
  params: shape<{ reciprocal: Mat3; scale: number[] }>(),
  inputs: { hkl: 'i32', fCalc: 'f32', fMask: 'f32' },
  outputs: { fModel: 'f32', kOverall: 'f32', kMask: 'f32' },
  agreement: 'exact',
  memory: (_, { fCalc }) => 8 * fCalc,
  cases: (random) =>
    exampleCrystals().map((crystal) => {
      const { reciprocal, scale, hkl, fCalc, fMask } = exampleScaling(random, crystal);
      return { params: { reciprocal, scale }, inputs: { hkl, fCalc, fMask } };
    }),
});

/** `rows` are those of maps.mtz, and `ranges` each column's least and greatest value in each run of rows. */
export const mapCoefficientsEngine = defineEngine({
  name: 'structure.mapCoefficients',
  params: shape<{ scale: number; flagged: boolean }>(),
  inputs: {
    hkl: 'i32',
    fObs: 'f32',
    sigma: 'f32',
    centric: 'u8',
    free: 'u8',
    fCalc: 'f32',
    fModel: 'f32',
    d: 'f32',
    variance: 'f32',
  },
  outputs: { rows: 'f32', ranges: 'f32', fom: 'f32', best: 'f32', difference: 'f32' },
  agreement: 'exact',
  memory: (_, { fObs }) => 80 * fObs,
  cases: (random) =>
    exampleCrystals().map((crystal, i) => {
      const { hkl, fObs, fCalc, fMask: fModel } = exampleScaling(random, crystal);
      const [sigma, d, variance] = [10, 1, 2e4].map((most) => fObs.map(() => random.uniform(0, most)));
      const [centric, free] = [4, 20].map((odds) => Uint8Array.from(fObs, () => Number(!random.integer(odds))));
      return {
        params: { scale: 2, flagged: i > 1 },
        inputs: { hkl, fObs, sigma, centric, free, fCalc, fModel, d, variance },
      };
    }),
});

/** Grid points from `origin`, which may lie outside the cell. */
export interface Box {
  origin: Vec3;
  size: Vec3;
}

/** `peaks` are those beyond `peakLevel` times the rms, of either sign: x, y and z in grid steps, and the value. */
export const mapEngine = defineEngine({
  name: 'structure.map',
  params: shape<{ grid: Grid; symmetry: SymmetryParams; dMin: number; box: Box; peakLevel: number }>(),
  inputs: { hkl: 'i32', coefficients: 'f32' },
  outputs: { values: 'f32', peaks: 'f32' },
  results: shape<{ rms: number; range: number[] }>(),
  agreement: TO_ROUNDING,
  memory: ({ grid, box }) => 12 * gridPoints(grid) + 4 * gridPoints(box),
  cases: (random) =>
    exampleCrystals().map(({ grid, symmetry, dMin, hkl }) => {
      // With h above k above zero, and l above both, no two are mates and none is centric.
      const general = [...hkl].filter(
        (_, i, all, at = i - (i % 3)) => all[at + 2] > all[at] && all[at] > all[at + 1] && all[at + 1] > 0,
      );
      return {
        params: { grid, symmetry, dMin, box: { origin: [-3, 0, 2], size: [37, 9, 11] } satisfies Box, peakLevel: 2 },
        inputs: { hkl: Int32Array.from(general), coefficients: exampleFactors(random, general.length / 3) },
      };
    }),
});

export const structureEngines: readonly Engine[] = [
  densityEngine,
  atomFactorsEngine,
  maskEngine,
  maskFactorsEngine,
  fitScalesEngine,
  applyScaleEngine,
  mapCoefficientsEngine,
  mapEngine,
];
