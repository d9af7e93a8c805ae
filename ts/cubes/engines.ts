// The engines of source finding. Boxes have x fastest, and a blank voxel is NaN.
import { defineEngine, shape } from '../runtime/engine.js';
import type { Random } from '../runtime/random.js';

/** x, y and z: two sky axes and the spectral one. */
export type Triple = readonly [number, number, number];

export const volume = ([x, y, z]: Triple): number => x * y * z;

const SIZES: Triple[] = [
  [0, 3, 2],
  [1, 1, 1],
  [67, 19, 11],
];
const noise = (random: Random, length: number): Float32Array =>
  Float32Array.from({ length }, () => (random.integer(40) ? random.normal() : NaN));
const finite = (random: Random, length: number): Float32Array => noise(random, length).map((value) => value || 0);

export interface Storage {
  bitpix: number;
  scale: number;
  zero: number;
  blank?: number;
}

export const decodeEngine = defineEngine({
  name: 'cubes.decode',
  params: shape<Storage & { size: Triple; start: number; strides: Triple }>(),
  inputs: { bytes: 'u8' },
  outputs: { values: 'f32' },
  agreement: 'exact',
  memory: ({ size }) => 4 * volume(size),
  cases: (random) =>
    [8, 16, 32, 64, -32, -64, -32].map((bitpix, n) => ({
      params: {
        bitpix,
        scale: n > 5 ? 1 : 0.3,
        zero: n > 5 ? 0 : -2,
        blank: 7,
        size: [n === 1 ? 0 : 35, 3, 2] as const,
        start: 1,
        strides: [3, 1, 105] as const,
      },
      inputs: { bytes: Uint8Array.from({ length: 8 * 211 }, () => random.integer(256)) },
    })),
});

/** Updates `values` and `weights`, which may be empty. */
export const weighEngine = defineEngine({
  name: 'cubes.weigh',
  params: shape<{ size: Triple; isNoise: boolean }>(),
  inputs: { values: 'f32', weights: 'f32', regions: 'i32' },
  outputs: {},
  agreement: 'exact',
  memory: () => 0,
  cases: (random) =>
    SIZES.map((size, n) => ({
      params: { size, isNoise: n === 1 },
      inputs: {
        values: noise(random, volume(size)),
        weights: noise(random, volume(size)),
        regions: Int32Array.of(-5, 40, 2, 9, 3, 4),
      },
    })),
});

/** The mean and the standard deviation of each tile of each channel. */
export const tileMomentsEngine = defineEngine({
  name: 'cubes.tileMoments',
  params: shape<{ size: Triple; side: number }>(),
  inputs: { values: 'f32' },
  outputs: { moments: 'f32' },
  agreement: 'exact',
  memory: ({ size, side }) => (8 * volume(size)) / (side * side),
  cases: (random) =>
    [16, 50].flatMap((side) =>
      SIZES.map((size) => ({ params: { size, side }, inputs: { values: noise(random, volume(size)) } })),
    ),
});

export const standardiseEngine = defineEngine({
  name: 'cubes.standardise',
  params: shape<{
    size: Triple;
    origin: Triple;
    padded: Triple;
    margin: Triple;
    cell: Triple;
    cells: Triple;
    clip: number;
  }>(),
  inputs: { values: 'f32', weights: 'f32', grid: 'f32', channels: 'f32' },
  outputs: { signal: 'f32', precision: 'f32' },
  agreement: 'exact',
  memory: ({ padded }) => 8 * volume(padded),
  cases: (random) =>
    [0, 1].flatMap((weighted) =>
      SIZES.map((size) => ({
        params: {
          size,
          origin: [0, 5, 2] as const,
          padded: [80, 22, 13] as const,
          margin: [4, 1, 2] as const,
          cell: [16, 16, 4] as const,
          cells: [5, 2, 4] as const,
          clip: 2,
        },
        inputs: {
          values: noise(random, volume(size)),
          weights: finite(random, weighted * volume(size)),
          grid: Float32Array.from({ length: 80 }, () => random.uniform(0.5, 1)),
          channels: noise(random, 13).map(Math.abs),
        },
      })),
    ),
});

/** filtered[line·length + i] = Σ taps[k]·values[line·lineStride + i + offsets[k]]. `length` is a multiple of 16. */
export const convolveEngine = defineEngine({
  name: 'cubes.convolve',
  params: shape<{ lines: number; length: number; lineStride: number }>(),
  inputs: { values: 'f32', taps: 'f32', offsets: 'i32' },
  outputs: { filtered: 'f32' },
  agreement: 'exact',
  memory: ({ lines, length }) => 4 * lines * length,
  cases: (random) =>
    [
      [0, 16],
      [1, 16],
      [7, 592],
      [1, 80_000],
    ].map(([lines, length]) => ({
      params: { lines, length, lineStride: 1201 },
      inputs: {
        values: finite(random, 1201 * lines + length + 700),
        taps: finite(random, 9),
        offsets: Int32Array.from({ length: 9 }, () => random.integer(700)),
      },
    })),
});

/** Updates `filtered`. */
export const normaliseEngine = defineEngine({
  name: 'cubes.normalise',
  params: shape<object>(),
  inputs: { filtered: 'f32', variance: 'f32' },
  outputs: {},
  agreement: 'exact',
  memory: () => 0,
  cases: (random) =>
    [0, 33].map((length) => ({
      params: {},
      inputs: { filtered: finite(random, length), variance: finite(random, length) },
    })),
});

export const negativeNoiseEngine = defineEngine({
  name: 'cubes.negativeNoise',
  params: shape<{ pitch: number; first: number; end: number; limit: number }>(),
  inputs: { filtered: 'f32' },
  outputs: {},
  results: shape<{ count: number; squares: number }>(),
  agreement: 'exact',
  memory: () => 0,
  cases: (random) =>
    [0, 2100].map((rows) => ({
      params: { pitch: 16, first: 1, end: 14, limit: 2 },
      inputs: { filtered: finite(random, 16 * rows) },
    })),
});

/** Updates `scores`. */
export const thresholdEngine = defineEngine({
  name: 'cubes.threshold',
  params: shape<{ size: Triple; pitch: number; step: number; sigma: number; bonus: number; threshold: number }>(),
  inputs: { filtered: 'f32', scores: 'f32' },
  outputs: {},
  agreement: 'exact',
  memory: () => 0,
  cases: (random) =>
    SIZES.map((size) => ({
      params: { size, pitch: 80, step: 4, sigma: 0.7, bonus: -1, threshold: 3 },
      inputs: {
        filtered: finite(random, 80 * size[1] * Math.ceil(size[2] / 4)),
        scores: finite(random, volume(size)).map((value) => 3 * value),
      },
    })),
});

export const candidatesEngine = defineEngine({
  name: 'cubes.candidates',
  params: shape<{ size: Triple; pitch: number; cut: number }>(),
  inputs: { filtered: 'f32' },
  outputs: { places: 'i32', values: 'f32' },
  agreement: 'exact',
  memory: ({ size }) => volume(size) / 10,
  cases: (random) =>
    SIZES.map((size) => ({
      params: { size, pitch: 80, cut: 1.5 },
      inputs: { filtered: finite(random, 80 * size[1] * size[2]) },
    })),
});

/** Four numbers a run: z, y, the first x and the end. */
export const runsEngine = defineEngine({
  name: 'cubes.runs',
  params: shape<{ size: Triple }>(),
  inputs: { scores: 'f32' },
  outputs: { runs: 'i32', peaks: 'f32' },
  agreement: 'exact',
  memory: ({ size }) => volume(size) / 10,
  cases: (random) =>
    SIZES.map((size) => ({ params: { size }, inputs: { scores: finite(random, volume(size)).map(Math.trunc) } })),
});

export const whiteNoiseEngine = defineEngine({
  name: 'cubes.whiteNoise',
  params: shape<{ seed: number; stream: number; pairs: number }>(),
  inputs: {},
  outputs: { noise: 'f32' },
  agreement: 'exact',
  memory: ({ pairs }) => 8 * pairs,
  cases: () => [0, 5001].map((pairs) => ({ params: { seed: 3, stream: 9, pairs }, inputs: {} })),
});

export const cubeEngines = [
  decodeEngine,
  weighEngine,
  tileMomentsEngine,
  standardiseEngine,
  convolveEngine,
  normaliseEngine,
  negativeNoiseEngine,
  thresholdEngine,
  candidatesEngine,
  runsEngine,
  whiteNoiseEngine,
];
