// The building blocks of kernels/core as engines.
import { defineEngine } from './engine.js';
import { flag, list, SEED, whole } from './params.js';

/** Adds in a tree fixed by the length. */
export const sumEngine = defineEngine(
  { name: 'core.sum', inputs: { values: 'f64' }, results: { sum: 'number' } },
  (_, { values }) => values / 256,
);

export const scanEngine = defineEngine(
  { name: 'core.scan', inputs: { counts: 'i32' }, outputs: { offsets: 'i32' }, results: { total: 'number' } },
  (_, { counts }) => 4 * counts,
);

/** A stable sort by the keys' low bits. `order` gives each sorted key's place in the input. */
export const sortEngine = defineEngine(
  {
    name: 'core.sort',
    params: { keyBits: whole(0, 64) },
    inputs: { keys: 'u64' },
    outputs: { sorted: 'u64', order: 'i32' },
  },
  (_, { keys }) => 24 * keys,
);

export const randomEngine = defineEngine(
  {
    name: 'core.random',
    params: { seed: SEED, items: whole(0), perItem: whole(1, 1 << 20) },
    outputs: { bits: 'u32' },
  },
  ({ items, perItem }) => 4 * items * perItem,
);

/** Real arrays to interleaved half spectra, or back; not normalised. The last axis is the fastest. */
export const fftEngine = defineEngine(
  {
    name: 'core.fft',
    params: { axes: list(whole(1)), batch: whole(0), inverse: flag },
    inputs: { values: 'f32' },
    outputs: { transform: 'f32' },
  },
  (_, { values }) => 12 * values,
);

export const MATH_FUNCTIONS = 'exp expm1 log log1p pow sin cos tan asin acos atan atan2 erf erfc cbrt expf logf'.split(
  ' ',
);

/** `function` indexes MATH_FUNCTIONS. Only pow and atan2 use `second`. */
export const mathEngine = defineEngine(
  {
    name: 'core.math',
    params: { function: whole(0, MATH_FUNCTIONS.length - 1) },
    inputs: { first: 'f64', second: 'f64' },
    outputs: { values: 'f64' },
  },
  (_, { first }) => 8 * first,
);
