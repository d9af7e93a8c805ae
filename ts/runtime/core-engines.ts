// The building blocks of kernels/core as engines.
import { defineEngine, shape } from './engine.js';

const SIZES = [0, 1, 33, 2049, 70_001];

/** Adds in a tree fixed by the length. */
export const sumEngine = defineEngine({
  name: 'core.sum',
  params: shape<object>(),
  inputs: { values: 'f64' },
  outputs: {},
  results: shape<{ sum: number }>(),
  memory: (_, { values }) => values / 256,
  cases: (random) =>
    SIZES.map((length) => ({
      params: {},
      inputs: { values: Float64Array.from({ length }, () => 1 / random.uniform(-1, 1)) },
    })),
});

export const scanEngine = defineEngine({
  name: 'core.scan',
  params: shape<object>(),
  inputs: { counts: 'i32' },
  outputs: { offsets: 'i32' },
  results: shape<{ total: number }>(),
  memory: (_, { counts }) => 4 * counts,
  cases: (random) =>
    SIZES.map((length) => ({ params: {}, inputs: { counts: Int32Array.from({ length }, () => random.integer(9)) } })),
});

/** A stable sort by the keys' low bits. `order` gives each sorted key's place in the input. */
export const sortEngine = defineEngine({
  name: 'core.sort',
  params: shape<{ keyBits: number }>(),
  inputs: { keys: 'u64' },
  outputs: { sorted: 'u64', order: 'i32' },
  memory: (_, { keys }) => 24 * keys,
  cases: (random) =>
    SIZES.map((length, i) => ({
      params: { keyBits: [64, 1, 5, 64, 23][i] },
      inputs: { keys: new BigUint64Array(Uint32Array.from({ length: 2 * length }, () => random.bits()).buffer) },
    })),
});

export const randomEngine = defineEngine({
  name: 'core.random',
  params: shape<{ seed: number; items: number; perItem: number }>(),
  inputs: {},
  outputs: { bits: 'u32' },
  memory: ({ items, perItem }) => 4 * items * perItem,
  cases: (random) => SIZES.map((items) => ({ params: { seed: random.bits() * 4099, items, perItem: 5 }, inputs: {} })),
});

/** Real arrays to interleaved half spectra, or back; not normalised. The last axis is the fastest. */
export const fftEngine = defineEngine({
  name: 'core.fft',
  params: shape<{ axes: number[]; batch: number; inverse: boolean }>(),
  inputs: { values: 'f32' },
  outputs: { transform: 'f32' },
  memory: (_, { values }) => 12 * values,
  // Between them the lengths have every radix, as leaf and as step, and prime factors that have no codelet.
  cases: (random) =>
    [
      [0, 8],
      [3, 1],
      [37, 256],
      [2, 15, 14],
      [1, 6, 10, 9],
      [1, 192, 160],
      [3, 1152],
      [2, 75, 81],
      [1, 2, 3, 4],
      [1, 5, 8, 96],
      [3, 63, 32],
      [1, 48, 64],
      [3, 3600],
    ].flatMap(([batch, ...axes]) =>
      [false, true].map((inverse) => {
        const rows = axes.slice(0, -1).reduce((a, b) => a * b, batch);
        const length = rows * (inverse ? 2 * (Math.floor(axes.at(-1)! / 2) + 1) : axes.at(-1)!);
        return {
          params: { axes, batch, inverse },
          inputs: { values: Float32Array.from({ length }, () => random.uniform(-1, 1)) },
        };
      }),
    ),
});

export const coreEngines = [sumEngine, scanEngine, sortEngine, randomEngine, fftEngine];
