// The engines of prediction and Bragg integration.
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { flag, real, record, tuple, whole, type ValueOf } from '../../runtime/params.js';
import { DETECTOR_SIDE, MOST_FRAMES, SWEEP_GEOMETRY, SWEEP_MODEL } from '../engines.js';

export const SHELLS = 8;
export const SECTORS = 8;
export const PROFILE_SIDE = 31;
export const POINTS_PER_SIGMA = 4;
export const SURVEY_FIELDS = 8;
export const SPOT_SIGMA_LIMITS = [0.3, 4.5] as const;

export const FRAME = whole(0, MOST_FRAMES);
const D_MIN = real(0.05, 1e4);

/** Standard deviations in pixels across and along the resolution ring, in the middle of shells equally wide in 1/d. */
export const SPOT_SIZES = record('SpotSizes', {
  /** 1/d at the outer edge of the last shell. */
  maxLength: real(1e-4, 100),
  across: tuple(SHELLS),
  along: tuple(SHELLS),
});

const ROCKING = definePart({
  name: 'Rocking',
  params: {
    /** See `RockingWidth`. */
    rocking: record('RockingWidth', { spread: real(0, 1), radius: real(0, 1) }),
    /** How many standard deviations of the rocking curve are recorded. */
    reach: real(0, 10),
  },
});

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

export const predictRotationEngine = defineEngine(
  {
    name: 'prediction.rotation',
    parts: [SWEEP_MODEL, ROCKING],
    params: {
      /** Frames. */
      first: FRAME,
      end: FRAME,
      dMin: D_MIN,
      minZeta: real(1e-3, 1),
      /** How much of its lattice point's motion a spot follows from frame to frame, across and along its ring. */
      follow: tuple(2),
    },
    outputs: { ...PREDICTED, drift: 'f32', lag: 'f32' },
  },
  ({ model, first, end }) => (model.width * model.height * (end - first)) / 5,
);

/** For crystals given by their orientations in the laboratory and their frames. `lag` is the excitation error in σ. */
export const predictStillsEngine = defineEngine(
  {
    name: 'prediction.stills',
    parts: [ROCKING],
    params: { model: SWEEP_GEOMETRY, dMin: D_MIN },
    inputs: { orientations: 'f64', frames: 'i32' },
    /** Crystal i has the rows from firstRows[i] to firstRows[i + 1] − 1. */
    outputs: { ...PREDICTED, lag: 'f32', efficiency: 'f32', firstRows: 'i32' },
  },
  ({ model }, { frames }) => (model.width * model.height * frames) / 3,
);

/** A sweep's number for each of its reflections, and where their partials end in a table of several sweeps. */
export const labelEngine = defineEngine(
  {
    name: 'prediction.label',
    params: { sweep: whole(0), partialsBefore: whole(0) },
    inputs: { firstPartial: 'i32' },
    outputs: { sweep: 'i32', ends: 'i32' },
  },
  (_, { firstPartial }) => 8 * firstPartial,
);

export const LAYOUT = { order: 'i32', places: 'f32', faintness: 'f32', bandStarts: 'i32' } as const;

/** Sorts partials by frame and place. */
export const layoutEngine = defineEngine(
  {
    name: 'integration.layout',
    params: {
      width: DETECTOR_SIDE,
      height: DETECTOR_SIDE,
      first: FRAME,
      end: FRAME,
      /** The most spots on one frame. */
      cap: whole(1),
    },
    inputs: { frame: 'i32', partiality: 'f32', centre: 'f32' },
    outputs: LAYOUT,
  },
  (_, { frame }) => 36 * frame,
);

/** The spots of `count` consecutive frames, from `first` after the layout's own first. */
export const LAID_OUT_SPOTS = definePart({
  name: 'LaidOutSpots',
  params: { first: FRAME, count: FRAME },
  inputs: LAYOUT,
});

/** The `sharpest` with which no pixel counts as a zinger. */
export const ANY_SHARPNESS = 1e9;

const PATCHES = definePart({
  name: 'SpotPatches',
  parts: [LAID_OUT_SPOTS],
  params: { model: SWEEP_GEOMETRY, sizes: SPOT_SIZES },
});

/** The cells of the frames that are needed to measure the first `spots` partials. See `decodeWanted`. */
export const wantedEngine = defineEngine(
  { name: 'integration.wanted', parts: [PATCHES], params: { spots: whole(0) }, outputs: { wanted: 'u32' } },
  ({ model, count }) => (model.width * model.height * count) / 256,
);

/** `pixels` holds the `wanted` cells, or whole frames if `wanted` is empty. */
const REGIONS = definePart({
  name: 'SpotRegions',
  parts: [PATCHES],
  params: {
    gain: real(1e-3, 1e6),
    trim: real(0, 0.45),
    trimBias: real(0, 1),
    /** The most that one pixel of a real spot holds, as a multiple of all its other pixels. More is a zinger. */
    sharpest: real(0, ANY_SHARPNESS),
  },
  inputs: { pixels: 'i32', wanted: 'u32', radial: 'i32' },
});
export const REGION_INPUTS = { ...LAYOUT, ...REGIONS.inputs };

export const surveyEngine = defineEngine(
  {
    name: 'integration.survey',
    parts: [REGIONS],
    params: { ringsEvery: whole(1) },
    updates: { rows: 'f32', rings: 'i64' },
  },
  () => 0,
);

export const PROFILE_VALUES = SHELLS * SECTORS * PROFILE_SIDE * PROFILE_SIDE;

export const profilesEngine = defineEngine(
  {
    name: 'integration.profiles',
    parts: [REGIONS],
    params: { minSignal: real(0, 1e6), maxWeight: real(1, 1e9), spots: whole(0) },
    updates: { sums: 'i64' },
  },
  () => 0,
);

/** Reference profiles from the sums of `integration.profiles`. Sums of zero give Gaussians. */
export const smoothProfilesEngine = defineEngine(
  { name: 'integration.smoothProfiles', inputs: { sums: 'i64' }, outputs: { profiles: 'f32' } },
  () => 16 * PROFILE_VALUES,
);

/**
 * The rocking width that best shares reflections' counts among their frames; see `widthOf`. Reflection n has the counts and
 * weights from first[n] to first[n + 1] − 1, and one edge more: ζ·(φ − predicted φ) in radians.
 */
export const fitRockingEngine = defineEngine(
  {
    name: 'integration.fitRocking',
    params: { typical: D_MIN, start: real(-100, 100), fitsShare: flag },
    inputs: { d: 'f64', first: 'i32', edges: 'f64', counts: 'f64', weights: 'f64' },
    results: { logSigma: 'number', share: 'number' },
  },
  (_, { d }) => 8 * d,
);

export const MEASURED = {
  sum: 'f32',
  sumVariance: 'f32',
  fit: 'f32',
  fitVariance: 'f32',
  background: 'f32',
  flags: 'u8',
} as const;

/** Updates the measured columns of the table of partials. */
export const integrateEngine = defineEngine(
  { name: 'integration.integrate', parts: [REGIONS], inputs: { profiles: 'f32' }, updates: MEASURED },
  () => 0,
);

export type RotationParams = ParamsOf<typeof predictRotationEngine>;
export type StillParams = ParamsOf<typeof predictStillsEngine>;
export type LayoutParams = ParamsOf<typeof layoutEngine>;
export type RegionParams = ParamsOf<typeof REGIONS>;
export type SpotSizes = ValueOf<typeof SPOT_SIZES>;
