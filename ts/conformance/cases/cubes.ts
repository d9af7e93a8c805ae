// Conformance cases for the engines of source finding.
import { type Triple, volume } from '../../cubes/box.js';
import type { BankParams, BoxParams, DecodeParams, VoxelLayout } from '../../cubes/engines.js';
import * as declared from '../../cubes/engines.js';
import { bankCall, gaussianBank, generalFilter, haloOf, paddedSize, SLACK } from '../../cubes/filters.js';
import type { Random } from '../../numeric/random.js';
import { type Case, withCases } from '../run-cases.js';

type Floats<Names extends string> = Record<Names, 'f32'>;

const SIZES: Triple[] = [
  [0, 3, 2],
  [1, 1, 1],
  [67, 19, 11],
];

const noise = (random: Random, length: number): Float32Array =>
  Float32Array.from({ length }, () => (random.integer(40) ? random.normal() : NaN));
const finite = (random: Random, length: number): Float32Array => noise(random, length).map((value) => value || 0);
const between = (random: Random, length: number, low: number, high: number): Float32Array =>
  new Float32Array(length).map(() => random.uniform(low, high));

export const decodeCases = (random: Random): Case<DecodeParams, { bytes: 'u8' }>[] =>
  [8, 16, 32, 64, -32, -64, -32, -32].map((bitpix, n) => ({
    params: {
      bitpix,
      scale: n > 5 ? 1 : 0.3,
      zero: n > 5 ? 0 : -2,
      blank: 7,
      size: [n === 1 ? 0 : 35, 3, 2] as const,
      start: 1,
      strides: n > 6 ? ([1, 35, 105] as const) : ([3, 1, 105] as const),
    },
    inputs: { bytes: Uint8Array.from({ length: 8 * 211 }, () => random.integer(256)) },
  }));

export const boxCases = (random: Random): Case<BoxParams, Floats<'cube' | 'values'>>[] =>
  SIZES.map((size) => ({
    params: { whole: [70, 20, 13], origin: [3, 1, 1], size },
    inputs: { cube: finite(random, 70 * 20 * 13), values: finite(random, volume(size)) },
  }));

export const weighCases = (
  random: Random,
): Case<{ size: Triple; isNoise: boolean }, Floats<'values' | 'weights'> & { regions: 'i32' }>[] =>
  SIZES.map((size, n) => ({
    params: { size, isNoise: n === 1 },
    inputs: {
      values: noise(random, volume(size)),
      weights: noise(random, volume(size)),
      regions: Int32Array.of(-5, 40, 2, 9, 3, 4),
    },
  }));

export const momentCases = (random: Random): Case<{ size: Triple; side: number }, Floats<'values'>>[] =>
  [1, 6].flatMap((side) =>
    SIZES.map((size) => ({ params: { size, side }, inputs: { values: noise(random, volume(size)) } })),
  );

/** The weighted ones have their values in a larger cube. */
const sizesWithAndWithoutWeights = (random: Random): (VoxelLayout & Record<'values' | 'weights', Float32Array>)[] =>
  [0, 1].flatMap((weighted) =>
    SIZES.map((size) => ({
      size,
      valuesAt: weighted ? ({ whole: [70, 20, 13], origin: [3, 1, 1] } as const) : undefined,
      values: noise(random, weighted ? 70 * 20 * 13 : volume(size)),
      weights: between(random, weighted * volume(size), 0.1, 2),
    })),
  );

/** Block sums of noise that rises along x, with a continuum that is compact and bright in places, and faint in others. */
function patchSums(random: Random, [width, rows, channels]: Triple, blocks: number): Float32Array {
  const each = channels / blocks;
  const sums = new Float32Array(4 * blocks * width * rows);
  for (let y = 0; y < rows; y++)
    for (let k = 0; k < blocks; k++)
      for (let x = 0; x < width; x++) {
        if (x + y < 3 || (k === 2 && x > 60)) continue;
        const sigma = 1 + x / 20;
        const continuum = x % 30 === 7 && y === 4 ? 40 * x + k * k : y > 12 ? 0.3 : 0;
        const mean = continuum + (k === 5 ? 9 : 0) + (sigma * random.normal()) / Math.sqrt(each);
        const own = [each * mean, each, each * sigma * sigma * (k === 5 ? 30 : random.uniform(0.6, 1.4)), each];
        own.forEach((value, which) => (sums[((y * blocks + k) * 4 + which) * width + x] = value));
      }
  return sums;
}

/** Wider, taller and deeper than either schedule's tiles. A low cut has more candidates than their first pass has room for. */
export function bankCases(
  random: Random,
): Case<BankParams, Floats<'signal' | 'precision' | 'weights'> & { offsets: 'i32' }>[] {
  const bank = [...gaussianBank([0, 2], [0, 11]), generalFilter(finite(random, 12), [2, 3, 2])];
  const corner = haloOf(bank);
  const sizes: Triple[] = [...SIZES.slice(0, 2), [269, 5, 3], [3, 1, 2051], [33, 2, 70]];
  return sizes.map((size, n) => {
    const padded = paddedSize(size, corner);
    const scale = { cut: n === 2 ? 0.2 : 0.9, sigma: 0.3, bonus: -1 };
    const [params, tables] = bankCall(bank, { padded, corner, size }, () => scale);
    const signal = between(random, volume(padded) + SLACK, -0.91, 0.91);
    const precision = between(random, n % 3 === 1 ? signal.length : 0, -0.2, 1).map((value) => Math.max(value, 0));
    return { params, inputs: { signal, precision, ...tables } };
  });
}

export const negativeNoiseCases = (
  random: Random,
): Case<{ first: number; size: Triple; step: number }, Floats<'filtered' | 'present'>>[] =>
  SIZES.map((size) => ({
    params: { first: 3, size, step: 2 },
    inputs: {
      filtered: finite(random, volume(size) + 5).map((value) => value * value * value),
      present: finite(random, volume(size)),
    },
  }));

export const runCases = (random: Random): Case<{ size: Triple }, { scores: 'u32' }>[] =>
  SIZES.map((size) => {
    const bits = new Uint32Array(finite(random, volume(size)).map(Math.trunc).buffer);
    return { params: { size }, inputs: { scores: bits.map((word) => word << 1 && (word << 1) | (~word >>> 31)) } };
  });

export const scaleNoiseCases = (
  random: Random,
): Case<{ gain: number; unit: number }, Floats<'noise' | 'field' | 'band'>>[] =>
  [0, 4099].map((area) => ({
    params: { gain: 0.3, unit: 2 },
    inputs: { noise: finite(random, 2 * area), field: between(random, area, 1, 2), band: Float32Array.of(0.5, 3) },
  }));

export const cubeEngines = [
  withCases(declared.decodeEngine, decodeCases),
  withCases(declared.storeEngine, boxCases),
  withCases(declared.fetchEngine, boxCases),
  withCases(declared.weighEngine, weighCases),
  withCases(declared.tileMomentsEngine, momentCases),
  withCases(declared.subtractEngine, (random) =>
    SIZES.map((size) => {
      const places = Int32Array.from({ length: Math.ceil(0.9 * size[0] * size[1]) }, (_, i) => i);
      return {
        params: { size, first: size[2] >> 1, skipped: 3, channels: 20 },
        inputs: {
          values: finite(random, volume(size)),
          offsets: finite(random, size[2] - (size[2] >> 1)).map(Math.trunc),
          scales: between(random, size[0] > 1 ? size[0] * size[1] : 0, 1, 3),
          places,
          terms: finite(random, 3 * places.length),
        },
      };
    }),
  ),
  withCases(declared.addStampEngine, (random) =>
    boxCases(random).flatMap(({ params, inputs: { cube: values, values: stamp } }) => {
      const [width, height, depth] = params.size;
      return [
        { params, inputs: { values, stamp, spectrum: new Float32Array() } },
        { params, inputs: { values, stamp: stamp.slice(0, width * height), spectrum: finite(random, depth) } },
      ];
    }),
  ),
  withCases(declared.fitWaveformEngine, (random) =>
    SIZES.map((size) => ({
      params: { size },
      inputs: {
        signal: finite(random, volume(size)).map((value, i) => (i === 4000 ? 90 : value)),
        precision: between(random, volume(size), 0.5, 2).map((value, i) => (i % 67 === 3 ? 0 : value)),
        waveform: finite(random, size[2]).map((value, z) => (z === 5 ? 0 : value)),
      },
    })),
  ),
  withCases(declared.blockSumsEngine, (random) =>
    sizesWithAndWithoutWeights(random).map(({ size, valuesAt, ...arrays }) => ({
      params: { size, valuesAt, blocks: 3 },
      inputs: { ...arrays, gains: between(random, size[2], 0.5, 2) },
    })),
  ),
  withCases(declared.pixelModelEngine, (random) =>
    [...SIZES, SIZES[2]].map(([width, rows], n) => {
      const size = [width, rows, 163] as const;
      const blocks = n === 3 ? 9 : 16;
      return {
        params: { size, blocks, beam: 2.2, finest: 3, robust: n !== 3, continuum: true },
        inputs: { sums: patchSums(random, size, blocks) },
      };
    }),
  ),
  withCases(declared.standardiseEngine, (random) =>
    [false, true].flatMap((weighted) =>
      sizesWithAndWithoutWeights(random).map(({ size, valuesAt, ...arrays }) => ({
        params: { size, valuesAt, padded: [79, 22, 13] as const, margin: [4, 1, 2] as const, clip: 2, weighted },
        inputs: {
          ...arrays,
          gains: Float32Array.of(
            ...between(random, size[2], 0.5, 2),
            ...between(random, size[2], -1, 3).map(Math.round),
            ...between(random, 2 * size[0] * size[1], 0.5, 1),
          ),
        },
      })),
    ),
  ),
  withCases(declared.latticeMeansEngine, (random) =>
    SIZES.map((size) => ({
      params: { size, first: [-3, -1, -2] as const, step: [2, 3, 1] as const, count: [37, 7, 12] as const },
      inputs: {
        signal: finite(random, volume(size)),
        across: finite(random, 5),
        down: finite(random, 4),
        along: finite(random, 3),
      },
    })),
  ),
  withCases(declared.filterEngine, bankCases),
  withCases(declared.scoreEngine, bankCases),
  withCases(declared.candidatesEngine, bankCases),
  withCases(declared.negativeNoiseEngine, negativeNoiseCases),
  withCases(declared.runsEngine, runCases),
  withCases(declared.whiteNoiseEngine, () =>
    [0, 5001].map((pairs) => ({ params: { seed: 3, stream: 9, pairs }, inputs: {} })),
  ),
  withCases(declared.scaleNoiseEngine, scaleNoiseCases),
];
