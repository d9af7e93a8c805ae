// The engines of prediction and Bragg integration.
import { defineEngine, shape } from '../../runtime/engine.js';
import type { RockingWidth } from '../integrated.js';
import type { ModelParams } from '../sweep-model.js';

export const SHELLS = 8;
export const SECTORS = 8;
export const PROFILE_SIDE = 31;
export const POINTS_PER_SIGMA = 4;
export const SURVEY_FIELDS = 7;
export const SPOT_SIGMA_LIMITS = [0.3, 4.5] as const;

/** Standard deviations in pixels across and along the resolution ring, in the middle of shells equally wide in 1/d. */
export interface SpotSizes {
  /** 1/d at the outer edge of the last shell. */
  maxLength: number;
  across: readonly number[];
  along: readonly number[];
}

export interface RotationParams {
  model: ModelParams;
  /** Frames. */
  first: number;
  end: number;
  dMin: number;
  minZeta: number;
  rocking: RockingWidth;
  /** How many standard deviations of the rocking curve are recorded. */
  reach: number;
  /** How much of its lattice point's motion a spot follows from frame to frame, across and along its ring. */
  follow: readonly number[];
}

export const PREDICTED = {
  hkl: 'i32',
  position: 'f32',
  zeta: 'f32',
  d: 'f32',
  correction: 'f32',
  firstPartial: 'i32',
  frame: 'i32',
  partiality: 'f32',
  centre: 'f32',
} as const;

export const predictRotationEngine = defineEngine({
  name: 'prediction.rotation',
  params: shape<RotationParams>(),
  inputs: { knots: 'f64' },
  outputs: { ...PREDICTED, drift: 'f32', lag: 'f32' },
  // For a crowded frame: a spot to every 200 pixels.
  memory: ({ model, first, end }) => (model.width * model.height * (end - first)) / 5,
});

export interface StillParams extends Pick<RotationParams, 'model' | 'dMin' | 'rocking' | 'reach'> {
  /** The relative error of the wavelength or the cell's size, on which the window is centred. */
  radialScale: number;
}

/** For crystals given by their orientations in the laboratory and their frames. `lag` is the excitation error in σ. */
export const predictStillsEngine = defineEngine({
  name: 'prediction.stills',
  params: shape<StillParams>(),
  inputs: { orientations: 'f64', frames: 'i32' },
  outputs: { ...PREDICTED, lag: 'f32' },
  memory: ({ model }, { frames }) => (model.width * model.height * frames) / 3,
});

/** A sweep's number for each of its reflections, and where their partials end in a table of several sweeps. */
export const labelEngine = defineEngine({
  name: 'prediction.label',
  params: shape<{ sweep: number; partialsBefore: number }>(),
  inputs: { firstPartial: 'i32' },
  outputs: { sweep: 'i32', ends: 'i32' },
  memory: (_, { firstPartial }) => 8 * firstPartial,
});

export const LAYOUT = { order: 'i32', places: 'f32', faintness: 'f32', bandStarts: 'i32' } as const;

export interface LayoutParams {
  width: number;
  height: number;
  first: number;
  end: number;
  /** The most spots on one frame. */
  cap: number;
}

/** Sorts partials by frame and place. */
export const layoutEngine = defineEngine({
  name: 'integration.layout',
  params: shape<LayoutParams>(),
  inputs: { frame: 'i32', partiality: 'f32', centre: 'f32' },
  outputs: LAYOUT,
  memory: (_, { frame }) => 36 * frame,
});

export interface RegionParams {
  model: ModelParams;
  sizes: SpotSizes;
  /** The frames in `pixels`, counted from the layout's first. */
  first: number;
  count: number;
  gain: number;
  trim: number;
  trimBias: number;
}

export const REGION_INPUTS = { ...LAYOUT, pixels: 'i32', radial: 'i32' } as const;

/** Updates `rows` and `rings`. */
export const surveyEngine = defineEngine({
  name: 'integration.survey',
  params: shape<RegionParams & { ringsEvery: number }>(),
  inputs: { ...REGION_INPUTS, rows: 'f32', rings: 'i64' },
  outputs: {},
  memory: () => 0,
});

export const PROFILE_VALUES = SHELLS * SECTORS * PROFILE_SIDE * PROFILE_SIDE;

/** Updates `sums`. */
export const profilesEngine = defineEngine({
  name: 'integration.profiles',
  params: shape<RegionParams & { minSignal: number; maxWeight: number }>(),
  inputs: { ...REGION_INPUTS, sums: 'i64' },
  outputs: {},
  memory: () => 0,
});

export const MEASURED = {
  sum: 'f32',
  sumVariance: 'f32',
  fit: 'f32',
  fitVariance: 'f32',
  background: 'f32',
  flags: 'u8',
} as const;

/** Updates the measured columns of the table of partials. */
export const integrateEngine = defineEngine({
  name: 'integration.integrate',
  params: shape<RegionParams>(),
  inputs: { ...REGION_INPUTS, profiles: 'f32', ...MEASURED },
  outputs: {},
  memory: () => 0,
});
