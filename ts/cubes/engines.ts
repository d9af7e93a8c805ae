// The engines of kernels/cubes. All are exact. Boxes have x fastest, and a blank voxel is NaN.
import { defineEngine, shape } from '../runtime/engine.js';
import { type Box, type Triple, volume } from './box.js';

export interface Storage {
  bitpix: number;
  scale: number;
  zero: number;
  blank?: number;
}

export type DecodeParams = Storage & { size: Triple; start: number; strides: Triple };

export const decodeEngine = defineEngine({
  name: 'cubes.decode',
  params: shape<DecodeParams>(),
  inputs: { bytes: 'u8' },
  outputs: { values: 'f32' },
  memory: ({ size }) => 4 * volume(size),
});

/** A box in a cube of size `whole`. */
export type BoxParams = Box & { whole: Triple };

/** Updates `cube`. */
export const storeEngine = defineEngine({
  name: 'cubes.store',
  params: shape<BoxParams>(),
  inputs: { cube: 'f32', values: 'f32' },
  outputs: {},
  memory: () => 0,
});

export const fetchEngine = defineEngine({
  name: 'cubes.fetch',
  params: shape<BoxParams>(),
  inputs: { cube: 'f32' },
  outputs: { values: 'f32' },
  memory: ({ size }) => 4 * volume(size),
});

/** Updates `values` and `weights`, which may be empty. */
export const weighEngine = defineEngine({
  name: 'cubes.weigh',
  params: shape<{ size: Triple; isNoise: boolean }>(),
  inputs: { values: 'f32', weights: 'f32', regions: 'i32' },
  outputs: {},
  memory: () => 0,
});

/** The mean and the standard deviation of each tile of each channel. */
export const tileMomentsEngine = defineEngine({
  name: 'cubes.tileMoments',
  params: shape<{ size: Triple; side: number }>(),
  inputs: { values: 'f32' },
  outputs: { moments: 'f32' },
  memory: ({ size, side }) => (8 * volume(size)) / (side * side),
});

export interface LevelParams {
  tiles: number;
  /** The channels in a cell. */
  side: number;
  robust: boolean;
  localMean: boolean;
}

/** Each channel's noise level, and each cell's mean and variance in units of that. */
export const noiseLevelsEngine = defineEngine({
  name: 'cubes.noiseLevels',
  params: shape<LevelParams>(),
  inputs: { moments: 'f32' },
  outputs: { channels: 'f32', grid: 'f32' },
  memory: (_, { moments }) => 4 * moments,
});

export interface StandardiseParams {
  size: Triple;
  origin: Triple;
  padded: Triple;
  margin: Triple;
  cell: Triple;
  cells: Triple;
  clip: number;
}

export const standardiseEngine = defineEngine({
  name: 'cubes.standardise',
  params: shape<StandardiseParams>(),
  inputs: { values: 'f32', weights: 'f32', grid: 'f32', channels: 'f32' },
  outputs: { signal: 'f32', precision: 'f32' },
  memory: ({ padded }) => 8 * volume(padded),
});

/** Part of a bank's weights. Along an axis, the first is `start` voxels away. */
export interface TapRange {
  first: number;
  count: number;
  start: number;
}

/** A value beyond ±cut has the score ±√((value/sigma)² + bonus). */
export interface FilterScale {
  cut: number;
  sigma: number;
  bonus: number;
}

/** Voxel (x, y, z) is element corner + x + y·rowPitch + z·planePitch of the signal. `bankCall` makes these. */
export interface BankParams {
  size: Triple;
  corner: number;
  rowPitch: number;
  planePitch: number;
  groups: { gather: TapRange; across: TapRange; filters: (FilterScale & { taps: TapRange; step: number })[] }[];
}

const bankEngine = {
  params: shape<BankParams>(),
  inputs: { signal: 'f32', precision: 'f32', weights: 'f32', offsets: 'i32' },
} as const;

/** Every filter's planes, one filter after another. */
export const filterEngine = defineEngine({
  ...bankEngine,
  name: 'cubes.filter',
  outputs: { filtered: 'f32' },
  memory: ({ size, groups }, { signal }) =>
    4 * volume(size) * groups.flatMap(({ filters }) => filters).length + 8 * signal,
});

/** Each voxel's highest score: the bits of its size, doubled, plus 1 if it is positive. */
export const scoreEngine = defineEngine({
  ...bankEngine,
  name: 'cubes.score',
  outputs: { scores: 'u32' },
  memory: (_, { signal }) => 12 * signal,
});

/** The values of cubes.filter that are beyond their cuts, with their rising places. */
export const candidatesEngine = defineEngine({
  ...bankEngine,
  name: 'cubes.candidates',
  outputs: { places: 'i32', values: 'f32' },
  memory: (_, { signal }) => 12 * signal,
});

export const negativeNoiseEngine = defineEngine({
  name: 'cubes.negativeNoise',
  params: shape<{ first: number; count: number }>(),
  inputs: { filtered: 'f32' },
  outputs: {},
  results: shape<{ count: number; squares: number }>(),
  memory: () => 0,
});

/** Four numbers a run: z, y, the first x and the end. */
export const runsEngine = defineEngine({
  name: 'cubes.runs',
  params: shape<{ size: Triple }>(),
  inputs: { scores: 'u32' },
  outputs: { runs: 'i32', peaks: 'f32' },
  memory: ({ size }) => volume(size) / 10,
});

export const whiteNoiseEngine = defineEngine({
  name: 'cubes.whiteNoise',
  params: shape<{ seed: number; stream: number; pairs: number }>(),
  inputs: {},
  outputs: { noise: 'f32' },
  memory: ({ pairs }) => 8 * pairs,
});

/** Gives big-endian floats. */
export const scaleNoiseEngine = defineEngine({
  name: 'cubes.scaleNoise',
  params: shape<{ gain: number; unit: number }>(),
  inputs: { noise: 'f32', field: 'f32', band: 'f32' },
  outputs: { cube: 'u32', weights: 'u32' },
  memory: (_, { noise }) => 8 * noise,
});
