// The building blocks of kernels/core as engines.
import { defineEngine, shape } from './engine.js';

/** Adds in a tree fixed by the length. */
export const sumEngine = defineEngine({
  name: 'core.sum',
  params: shape<object>(),
  inputs: { values: 'f64' },
  outputs: {},
  results: shape<{ sum: number }>(),
  memory: (_, { values }) => values / 256,
});

export const scanEngine = defineEngine({
  name: 'core.scan',
  params: shape<object>(),
  inputs: { counts: 'i32' },
  outputs: { offsets: 'i32' },
  results: shape<{ total: number }>(),
  memory: (_, { counts }) => 4 * counts,
});

/** A stable sort by the keys' low bits. `order` gives each sorted key's place in the input. */
export const sortEngine = defineEngine({
  name: 'core.sort',
  params: shape<{ keyBits: number }>(),
  inputs: { keys: 'u64' },
  outputs: { sorted: 'u64', order: 'i32' },
  memory: (_, { keys }) => 24 * keys,
});

export const randomEngine = defineEngine({
  name: 'core.random',
  params: shape<{ seed: number; items: number; perItem: number }>(),
  inputs: {},
  outputs: { bits: 'u32' },
  memory: ({ items, perItem }) => 4 * items * perItem,
});

/** Real arrays to interleaved half spectra, or back; not normalised. The last axis is the fastest. */
export const fftEngine = defineEngine({
  name: 'core.fft',
  params: shape<{ axes: number[]; batch: number; inverse: boolean }>(),
  inputs: { values: 'f32' },
  outputs: { transform: 'f32' },
  memory: (_, { values }) => 12 * values,
});

export const MATH_FUNCTIONS = 'exp expm1 log log1p pow sin cos tan asin acos atan atan2 erf erfc cbrt expf logf'.split(
  ' ',
);

/** `function` indexes MATH_FUNCTIONS. Only pow and atan2 use `second`. */
export const mathEngine = defineEngine({
  name: 'core.math',
  params: shape<{ function: number }>(),
  inputs: { first: 'f64', second: 'f64' },
  outputs: { values: 'f64' },
  memory: (_, { first }) => 8 * first,
});
