// The engines of kernels/cubes/sources, which work on one source. A run has four numbers: z, y, the first x and the end.
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { flag, list, optional, real, record, vector, whole } from '../../runtime/params.js';
import { volume } from '../box.js';
import { BANK, SIZE } from '../engines.js';

/** A group of voxels with this score could be a source by itself. */
export const STRONG_GROUP = 7;

/** 1 for emission and −1 for absorption. */
const SIGN = whole(-1, 1);
const PLACE = vector(real(-1e7, 1e7));

/** Where an array's voxels are in the cube. Places and runs are those of the cube. */
const BOX = definePart({ name: 'SourceBox', params: { origin: SIZE, size: SIZE } });

/** The noise's correlation at distances 0, 1, …, and the factor on a voxel's σ, on the scale of a mask. */
const CORRELATIONS = definePart({
  name: 'MaskCorrelations',
  params: { sky: list(real(-1, 1)), band: list(real(-1, 1)), excess: real(0) },
});

/** The best template for a source at `place`, without the `hidden` runs. `TemplateFamily` makes the tables. */
export const fitTemplateEngine = defineEngine(
  {
    name: 'cubes.fitTemplate',
    parts: [BOX],
    params: { place: SIZE, sign: SIGN, refusesSpikes: flag },
    inputs: { signal: 'f32', hidden: 'i32', spots: 'f64', profiles: 'f64', weights: 'f32', units: 'f64' },
    results: {
      centre: 'numbers',
      shear: 'numbers',
      spot: 'number',
      profile: 'number',
      sigma: 'number',
      snr: 'number',
      bonus: 'number',
    },
  },
  () => 0,
);

/**
 * Each step takes the bank's next `groups`, whose mean σ is `sigma`. The voxels found so far count as `dimmed`, and
 * where margins meet, the brightness is about `bridge`.
 */
const STEP = record('SegmentStep', { groups: whole(1), sigma: real(0), dimmed: real(0), bridge: real(0) });

/**
 * The groups of significant voxels in a bank's box. Each has seven numbers in `found`: its score, its place, 1 if it
 * holds `centre`, and the counts of the runs of its mask and of its core, which follow one another in `runs`.
 */
export const segmentEngine = defineEngine(
  {
    name: 'cubes.segment',
    parts: [BANK],
    params: { origin: SIZE, centre: SIZE, sign: SIGN, marginPixels: whole(0, 64), steps: list(STEP) },
    inputs: { hidden: 'i32' },
    outputs: { found: 'f64', runs: 'i32' },
    /** The place of the strongest feature of the other sign, if one is strong. */
    results: { opposite: 'numbers' },
  },
  (_, { signal }) => 16 * signal,
);

/** A mask with the shells around it that hold flux, outside `others`. Empty if they reach beyond the box. */
export const growMaskEngine = defineEngine(
  {
    name: 'cubes.growMask',
    parts: [BOX, CORRELATIONS],
    params: {
      /** The size of the cube. */
      limits: SIZE,
      sign: SIGN,
      /** A shell's thickness on the sky and along the band, and the channels that the mask has in a typical pixel. */
      pixels: whole(1, 256),
      channels: whole(1, 1 << 17),
      depth: real(0),
      /** The σ of a standardised voxel. */
      unit: real(0),
      floor: real(0),
      baselineChannels: real(0),
      isCore: flag,
    },
    inputs: { signal: 'f32', mask: 'i32', others: 'i32' },
    outputs: { grown: 'i32' },
  },
  ({ size }) => volume(size),
);

/** Of the sum over a mask, for voxels of unit σ. */
export const maskVarianceEngine = defineEngine(
  { name: 'cubes.maskVariance', parts: [CORRELATIONS], inputs: { mask: 'i32' }, results: { variance: 'number' } },
  () => 0,
);

/**
 * The sums over a mask, with their errors. `sigmas` has each run's σ, and `usage` how many times each channel's noise
 * enters a sum. `pixels` has five planes, in the order of `MomentSums`. With a `window`, the centre is the one under that.
 */
export const measureEngine = defineEngine(
  {
    name: 'cubes.measure',
    parts: [BOX, CORRELATIONS],
    params: { window: optional(record('CentreWindow', { centre: PLACE, sigmas: vector(real(0.01, 1e7)) })) },
    inputs: { values: 'f32', mask: 'i32', sigmas: 'f64', usage: 'f64' },
    outputs: { pixels: 'f64', spectrum: 'f64', spectrumErrors: 'f64', voxels: 'i32' },
    results: {
      lowest: 'number',
      highest: 'number',
      noise: 'number',
      centre: 'numbers',
      centreErrors: 'numbers',
      /** Of the moment 0 map: the variances along x and y, and the covariance. */
      spreads: 'numbers',
      /** The sums of v·dx·dz and v·dy·dz. */
      shear: 'numbers',
      shearErrors: 'numbers',
    },
  },
  ({ size }) => 40 * size[0] * size[1],
);

/**
 * Of lines that are upwards and lie end to end. A channel whose σ is 0 lies outside the mask. Each line gives its
 * centre, that one's error, its width and that one's error: at 20% of its peak, and then at 50%.
 */
export const lineWidthsEngine = defineEngine(
  {
    name: 'cubes.lineWidths',
    params: { lines: list(record('LineSpectrum', { channels: whole(1), band: list(real(-1, 1)) })) },
    inputs: { values: 'f64', sigmas: 'f64' },
    outputs: { widths: 'f64' },
  },
  (_, { values }) => 16 * values,
);

export type Window = NonNullable<ParamsOf<typeof measureEngine>['window']>;
export type MaskCorrelations = ParamsOf<typeof CORRELATIONS>;
