// The engines of kernels/cubes. Boxes have x fastest, and a blank voxel is NaN.
import { defineEngine, definePart, type ParamsOf } from '../runtime/engine.js';
import { flag, list, optional, real, record, SEED, vector, whole, type ValueOf } from '../runtime/params.js';
import { volume } from './box.js';

const LONGEST_SIDE = 1 << 20;
export const SIZE = vector(whole(0, LONGEST_SIDE));

export const decodeEngine = defineEngine(
  {
    name: 'cubes.decode',
    params: {
      size: SIZE,
      start: whole(0),
      strides: vector(whole(0)),
      bitpix: whole(-64, 64),
      scale: real(),
      zero: real(),
      blank: optional(real()),
    },
    inputs: { bytes: 'u8' },
    outputs: { values: 'f32' },
  },
  ({ size }) => 4 * volume(size),
);

/** A box in a cube of size `whole`. */
const BOX = definePart({ name: 'CubeBox', params: { whole: SIZE, origin: SIZE, size: SIZE } });

export const storeEngine = defineEngine(
  { name: 'cubes.store', parts: [BOX], inputs: { values: 'f32' }, updates: { cube: 'f32' } },
  () => 0,
);

export const fetchEngine = defineEngine(
  { name: 'cubes.fetch', parts: [BOX], inputs: { cube: 'f32' }, outputs: { values: 'f32' } },
  ({ size }) => 4 * volume(size),
);

/** `weights` may be empty. */
export const weighEngine = defineEngine(
  {
    name: 'cubes.weigh',
    params: { size: SIZE, isNoise: flag },
    inputs: { regions: 'i32' },
    updates: { values: 'f32', weights: 'f32' },
  },
  () => 0,
);

/** Takes each channel's offset, and the continuum at the rising `places`, off the channels from `first`. */
export const subtractEngine = defineEngine(
  {
    name: 'cubes.subtract',
    params: { size: SIZE, first: whole(0), skipped: whole(0, LONGEST_SIDE), channels: whole(1, LONGEST_SIDE) },
    inputs: { offsets: 'f32', scales: 'f32', places: 'i32', terms: 'f32' },
    updates: { values: 'f32' },
  },
  () => 0,
);

/** The stamp has a value for each voxel; or with a `spectrum` for each pixel, which is multiplied by that. */
export const addStampEngine = defineEngine(
  { name: 'cubes.addStamp', parts: [BOX], inputs: { stamp: 'f32', spectrum: 'f32' }, updates: { values: 'f32' } },
  () => 0,
);

/** Where a box starts, if its array is a whole cube. Without it, the array holds the box alone. */
const CORNER = optional(record('CubeCorner', { whole: SIZE, origin: SIZE }));

/** `weights` has each voxel's √weight, or is empty. */
const VOXELS = definePart({
  name: 'WeightedVoxels',
  params: { size: SIZE, valuesAt: CORNER, weightsAt: CORNER },
  inputs: { values: 'f32', weights: 'f32' },
});

/** The mean and the variance of each tile of each channel. */
export const tileMomentsEngine = defineEngine(
  {
    name: 'cubes.tileMoments',
    params: { size: SIZE, valuesAt: CORNER, side: whole(1, 512) },
    inputs: { values: 'f32' },
    outputs: { moments: 'f32' },
  },
  ({ size, side }) => (8 * volume(size)) / (side * side),
);

export const MOST_BLOCKS = 16;
const BLOCKS = whole(1, MOST_BLOCKS);

/** Four sums for each pixel and block of channels. `gains` has each channel's 1/σ. */
export const blockSumsEngine = defineEngine(
  {
    name: 'cubes.blockSums',
    parts: [VOXELS],
    params: { blocks: BLOCKS },
    inputs: { gains: 'f32' },
    outputs: { sums: 'f32' },
  },
  ({ size, blocks }) => 16 * blocks * size[0] * size[1],
);

/** From block sums: each pixel's 1/σ, and the pixels that have a continuum, with three terms each. */
export const pixelModelEngine = defineEngine(
  {
    name: 'cubes.pixelModel',
    params: {
      size: SIZE,
      blocks: BLOCKS,
      /** Full widths in pixels: of the beam, and of the least detail in the noise map. */
      beam: real(1, 100),
      finest: real(1, 4000),
      robust: flag,
      continuum: flag,
    },
    inputs: { sums: 'f32' },
    outputs: { gains: 'f32', places: 'i32', terms: 'f32' },
  },
  ({ size, blocks }) => (8 * blocks + 56) * size[0] * size[1],
);

/** `gains` has each channel's, then the number of each channel's plane, and then those planes of the pixels' gains. */
export const standardiseEngine = defineEngine(
  {
    name: 'cubes.standardise',
    parts: [VOXELS],
    params: { padded: SIZE, margin: SIZE, clip: real(0, 1e30), weighted: flag },
    inputs: { gains: 'f32' },
    outputs: { signal: 'f32', precision: 'f32' },
  },
  ({ padded }) => 8 * volume(padded),
);

/**
 * Weighted means under a separable filter, at `count` places that are `step` apart along each axis. The first place's
 * first weight falls on voxel `first`. A place whose own pixel has no data gives 0.
 */
export const latticeMeansEngine = defineEngine(
  {
    name: 'cubes.latticeMeans',
    params: { size: SIZE, first: vector(whole(-LONGEST_SIDE, LONGEST_SIDE)), step: SIZE, count: SIZE },
    inputs: { signal: 'f32', across: 'f32', down: 'f32', along: 'f32' },
    outputs: { means: 'f32' },
  },
  ({ size, count }) => 12 * size[0] * size[1] * count[2],
);

/** Each pixel's amplitude of a waveform, from the arrays of weighted filters. Channels where that is 0 do not count. */
export const fitWaveformEngine = defineEngine(
  {
    name: 'cubes.fitWaveform',
    params: { size: SIZE },
    inputs: { signal: 'f32', precision: 'f32', waveform: 'f32' },
    outputs: { amplitudes: 'f32' },
  },
  ({ size }) => 4 * size[0] * size[1],
);

export const MAX_AXIS_TAPS = 1024;

/** Part of a bank's weights. Along an axis, the first is `start` voxels away. */
const TAPS = record('TapRange', { first: whole(0), count: whole(1), start: whole(-MAX_AXIS_TAPS, MAX_AXIS_TAPS) });

/** A value beyond ±cut has the score ±√((value/sigma)² + bonus). */
const FILTER = record('BankFilter', {
  taps: TAPS,
  step: whole(1, 64),
  cut: real(0, 1e31),
  sigma: real(1e-30, 1e30),
  bonus: real(-1e6, 1e6),
});

/** Voxel (x, y, z) is element corner + x + y·rowPitch + z·planePitch of the signal. `bankCall` makes these. */
export const BANK = definePart({
  name: 'FilterBank',
  params: {
    size: SIZE,
    corner: whole(0),
    rowPitch: whole(0),
    planePitch: whole(0),
    groups: list(record('FilterGroup', { gather: TAPS, across: TAPS, filters: list(FILTER) })),
  },
  inputs: { signal: 'f32', precision: 'f32', weights: 'f32', offsets: 'i32' },
});

/** Every filter's planes, one filter after another. */
export const filterEngine = defineEngine(
  { name: 'cubes.filter', parts: [BANK], outputs: { filtered: 'f32' } },
  ({ size, groups }, { signal }) => 4 * volume(size) * groups.flatMap(({ filters }) => filters).length + 8 * signal,
);

/** Each voxel's highest score: the bits of its size, doubled, plus 1 if it is positive. */
export const scoreEngine = defineEngine(
  { name: 'cubes.score', parts: [BANK], outputs: { scores: 'u32' } },
  (_, { signal }) => 12 * signal,
);

/** The values of cubes.filter that are beyond their cuts, with their rising places. */
export const candidatesEngine = defineEngine(
  { name: 'cubes.candidates', parts: [BANK], outputs: { places: 'i32', values: 'f32' } },
  (_, { signal }) => 12 * signal,
);

export const negativeNoiseEngine = defineEngine(
  {
    name: 'cubes.negativeNoise',
    params: { first: whole(0), size: SIZE, step: whole(1, 64) },
    inputs: { filtered: 'f32', present: 'f32' },
    results: { count: 'number', squares: 'number' },
  },
  () => 0,
);

/** Four numbers a run: z, y, the first x and the end. */
export const runsEngine = defineEngine(
  { name: 'cubes.runs', params: { size: SIZE }, inputs: { scores: 'u32' }, outputs: { runs: 'i32', peaks: 'f32' } },
  ({ size }) => volume(size) / 10,
);

export const whiteNoiseEngine = defineEngine(
  {
    name: 'cubes.whiteNoise',
    params: { seed: SEED, stream: whole(0), pairs: whole(0, 1 << 29) },
    outputs: { noise: 'f32' },
  },
  ({ pairs }) => 8 * pairs,
);

/** Gives big-endian floats. */
export const scaleNoiseEngine = defineEngine(
  {
    name: 'cubes.scaleNoise',
    params: { gain: real(1e-9, 1e9), unit: real(1e-9, 1e9) },
    inputs: { noise: 'f32', field: 'f32', band: 'f32' },
    outputs: { cube: 'u32', weights: 'u32' },
  },
  (_, { noise }) => 8 * noise,
);

export type DecodeParams = ParamsOf<typeof decodeEngine>;
export type BoxParams = ParamsOf<typeof BOX>;
export type VoxelLayout = ParamsOf<typeof VOXELS>;
export type BankParams = ParamsOf<typeof BANK>;
export type Storage = Pick<DecodeParams, 'bitpix' | 'scale' | 'zero' | 'blank'>;
export type TapRange = ValueOf<typeof TAPS>;
export type FilterScale = Pick<ValueOf<typeof FILTER>, 'cut' | 'sigma' | 'bonus'>;
