// The bank of filters, and how it is run over a section.
import type { DeviceArray } from '../runtime/device-array.js';
import { range, square, sum } from '../runtime/linalg.js';
import { exp } from '../runtime/math.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Triple, convolveEngine, normaliseEngine, volume } from './engines.js';

/** Weights, and the offsets in x, y and z of the voxels that they take. */
export type Taps = readonly { weight: number; offset: Triple }[];

export interface Filter {
  name: string;
  taps: Taps;
  /** It is evaluated once for this many channels, about their middle. */
  step: number;
}

/** Filters that share their passes over the sky. */
export interface FilterGroup {
  passes: readonly Taps[];
  filters: readonly Filter[];
}

/** Sections start on multiples of this channel, so that the steps fall alike however the cube is cut. */
export const MAX_STEP = 8;
export const FWHM_PER_SIGMA = Math.sqrt(8 * Math.LN2);

/** To 2.2σ, which loses under 0.5% of a source's S/N, with unit sum, centred `middle` voxels along an axis. */
export function gaussian(fwhm: number, axis: number, middle = 0, reach = 2.2): Taps {
  const sigma = Math.max(fwhm / FWHM_PER_SIGMA, 0.01);
  const first = Math.ceil(middle - reach * sigma - 0.25);
  const places = range(Math.floor(middle + reach * sigma + 0.25) - first + 1).map((i) => first + i);
  const weights = places.map((place) => exp(-square((place - middle) / sigma) / 2));
  return places.map((place, i) => ({
    weight: weights[i] / sum(weights),
    offset: range(3).map((k) => (k === axis ? place : 0)) as unknown as Triple,
  }));
}

/** Every pairing of full widths in pixels and channels. A step of a fifth of the width loses about 1% of a peak. */
export const gaussianBank = (spatial: readonly number[], spectral: readonly number[]): FilterGroup[] =>
  spatial.map((pixels) => ({
    passes: pixels > 0 ? [gaussian(pixels, 0), gaussian(pixels, 1)] : [],
    filters: spectral.map((channels) => {
      const step = [MAX_STEP, 4, 2].find((each) => 5 * each <= channels) ?? 1;
      return {
        name: `${Number(pixels.toFixed(1))} pixels × ${channels} channels`,
        taps: gaussian(channels, 2, (step - 1) / 2),
        step,
      };
    }),
  }));

/** A template with x fastest, centred on its middle voxel. */
export function generalFilter(values: Float32Array, [nx, ny, nz]: Triple): FilterGroup {
  const total = sum(values.map((value) => Math.abs(value) || 0));
  const taps = range(values.length)
    .filter((i) => values[i])
    .map((i) => ({
      weight: values[i] / total,
      offset: [
        (i % nx) - (nx >> 1),
        (Math.floor(i / nx) % ny) - (ny >> 1),
        Math.floor(i / nx / ny) - (nz >> 1),
      ] as const,
    }));
  return { passes: [], filters: [{ name: `a kernel of ${nx} × ${ny} × ${nz}`, taps, step: 1 }] };
}

const reachOf = (taps: Taps, axis: number): number =>
  taps.reduce((most, { offset }) => Math.max(most, Math.abs(offset[axis])), 0);

export function haloOf(bank: readonly FilterGroup[]): Triple {
  const reach = (axis: number): number =>
    Math.max(
      ...bank.flatMap(({ passes, filters }) =>
        filters.map(({ taps }) => sum([...passes, taps].map((each) => reachOf(each, axis)))),
      ),
    );
  return [reach(0), reach(1), reach(2)];
}

/** A section inside its halo, with zeros beyond the cube. */
export interface Padded {
  core: Triple;
  halo: Triple;
  /** Its size, whose rows are whole lanes. */
  padded: Triple;
  signal: DeviceArray<'f32'>;
  /** Empty unless the filters are weighted. */
  precision: DeviceArray<'f32'>;
}

/** Two spare planes keep the last rows' taps inside the array. */
export const paddedSize = (core: Triple, halo: Triple): Triple => [
  16 * Math.ceil((core[0] + 2 * halo[0]) / 16),
  core[1] + 2 * halo[1],
  core[2] + 2 * halo[2] + 2,
];

/**
 * Gives each filter's output: planes of the core's rows, `padded[0]` long, one for each step. A weighted filter's is
 * Σ f·w·d/√(Σ f²·w) times √Σf², so that its noise is that of the unweighted one where the weights are even.
 */
export async function* runFilters(
  runtime: Runtime,
  bank: readonly FilterGroup[],
  section: Padded,
): AsyncGenerator<{ filter: Filter; filtered: DeviceArray<'f32'> }> {
  const { core, halo, padded } = section;
  const strides = [1, padded[0], padded[0] * padded[1]];
  const flat = (offset: Triple): number => sum(offset.map((value, i) => value * strides[i]));
  const weighted = section.precision.length > 0;
  type Pair = DeviceArray<'f32'>[];

  /** Element 0 of the output is element `start` of the input. */
  const convolve = (
    from: Pair,
    taps: Taps,
    start: number,
    params: { lines: number; length: number; lineStride: number },
  ): Promise<Pair> => {
    const offsets = Int32Array.from(taps, ({ offset }) => start + flat(offset));
    const norm = sum(taps.map(({ weight }) => square(weight)));
    const weights = [
      Float32Array.from(taps, ({ weight }) => weight),
      Float32Array.from(taps, ({ weight }) => square(weight) / norm),
    ];
    return Promise.all(
      from.map(
        async (values, i) =>
          (await runtime.call(convolveEngine, params, { values, taps: weights[i], offsets })).filtered,
      ),
    );
  };

  const original = weighted ? [section.signal, section.precision] : [section.signal];
  for (const { passes, filters } of bank) {
    let [arrays, corner, length] = [original, flat(halo), volume(padded)];
    for (const taps of passes) {
      const reach = flat([reachOf(taps, 0), reachOf(taps, 1), reachOf(taps, 2)]);
      length = 16 * Math.floor((length - 2 * reach) / 16);
      const next = await convolve(arrays, taps, reach, { lines: 1, length, lineStride: 0 });
      if (arrays !== original) runtime.free(arrays);
      [arrays, corner] = [next, corner - reach];
    }
    for (const filter of filters) {
      const params = {
        lines: Math.ceil(core[2] / filter.step),
        length: padded[0] * core[1],
        lineStride: filter.step * strides[2],
      };
      const [filtered, variance] = await convolve(arrays, filter.taps, corner, params);
      if (weighted) await runtime.call(normaliseEngine, {}, { filtered, variance });
      yield { filter, filtered };
      runtime.free(filtered, variance);
    }
    if (arrays !== original) runtime.free(arrays);
  }
}
