// The bank of filters, and how it is put to the engines.
import { range, square, sum } from '../numeric/linalg.js';
import { exp } from '../numeric/math.js';
import { type Triple, triple } from './box.js';
import type { BankParams, FilterScale, TapRange } from './engines.js';

/** Weights along one axis, the first of which is `start` voxels away. */
export interface Line {
  start: number;
  weights: readonly number[];
}

export interface Filter {
  name: string;
  /** Along z. */
  line: Line;
  /** It is evaluated once for this many channels, about their middle. */
  step: number;
  /** Of a Gaussian: its full widths in pixels and channels. */
  widths?: readonly [number, number];
}

/** Filters that share their sums over the sky: one over any offsets, then one along x. */
export interface FilterGroup {
  gather: readonly { weight: number; offset: Triple }[];
  across: Line;
  filters: readonly Filter[];
}

/** Sections start on multiples of this channel, so that the steps fall alike however the cube is cut. */
export const MAX_STEP = 8;
export const FWHM_PER_SIGMA = Math.sqrt(8 * Math.LN2);
/** The floats after a padded box, which the engines' last vectors may read. */
export const SLACK = 64;
export const UNCHANGED: Line = { start: 0, weights: [1] };

/** To 2.2σ, which loses under 0.5% of a source's S/N, with unit sum, centred `middle` voxels along. */
export function gaussian(fwhm: number, middle = 0, reach = 2.2): Line {
  const sigma = Math.max(fwhm / FWHM_PER_SIGMA, 0.01);
  const start = Math.ceil(middle - reach * sigma - 0.25) + 0;
  const count = Math.floor(middle + reach * sigma + 0.25) - start + 1;
  const weights = range(count).map((i) => exp(-square((start + i - middle) / sigma) / 2));
  const total = sum(weights);
  return { start, weights: weights.map((weight) => weight / total) };
}

/** The same line along y and x. */
export const circular = (line: Line, filters: readonly Filter[]): FilterGroup => ({
  gather: line.weights.map((weight, i) => ({ weight, offset: [0, line.start + i, 0] })),
  across: line,
  filters,
});

/** Every pairing of full widths in pixels and channels. A step of a quarter of the width loses 2% of a peak at most. */
export const gaussianBank = (spatial: readonly number[], spectral: readonly number[]): FilterGroup[] =>
  spatial.map((pixels) =>
    circular(
      gaussian(pixels),
      spectral.map((channels) => {
        const step = [MAX_STEP, 4, 2].find((each) => 3.5 * each <= channels) ?? 1;
        const name = `${Number(pixels.toFixed(1))} pixels × ${channels} channels`;
        return { name, line: gaussian(channels, (step - 1) / 2), step, widths: [pixels, channels] as const };
      }),
    ),
  );

/** A template with x fastest, centred on its middle voxel. */
export function generalFilter(values: Float32Array, size: Triple): FilterGroup {
  const total = sum(values.map((value) => Math.abs(value) || 0));
  const strides = [1, size[0], size[0] * size[1]];
  const gather = range(values.length)
    .filter((i) => values[i])
    .map((i) => ({
      weight: values[i] / total,
      offset: triple((axis) => (Math.floor(i / strides[axis]) % size[axis]) - (size[axis] >> 1)),
    }));
  return {
    gather,
    across: UNCHANGED,
    filters: [{ name: `a kernel of ${size.join(' × ')}`, line: UNCHANGED, step: 1 }],
  };
}

export const filtersOf = (bank: readonly FilterGroup[]): Filter[] => bank.flatMap(({ filters }) => filters);

export function haloOf(bank: readonly FilterGroup[]): Triple {
  const reachOf = ({ start, weights }: Line): number => Math.max(-start, start + weights.length - 1, 0);
  const reaches = bank.map(({ gather, across, filters }) => {
    const lines = [reachOf(across), 0, Math.max(...filters.map(({ line }) => reachOf(line)))];
    return triple((i) => lines[i] + gather.reduce((most, { offset }) => Math.max(most, Math.abs(offset[i])), 0));
  });
  return triple((i) => Math.max(...reaches.map((reach) => reach[i])));
}

/** Of a section inside its halo. */
export const paddedSize = (core: Triple, halo: Triple): Triple => triple((i) => core[i] + 2 * halo[i]);

/** The voxels to filter: `size` of them from `corner` of a padded box, in every row or every few. */
export interface View {
  padded: Triple;
  corner: Triple;
  size: Triple;
  rowStep?: number;
}

export const outputLength = ({ step }: Filter, [width, rows, depth]: Triple): number =>
  width * rows * Math.ceil(depth / step);

const UNSCALED: FilterScale = { cut: 0, sigma: 1, bonus: 0 };

/**
 * The parameters and tables of an engine that runs a bank. A weighted filter gives Σ f·w·d/√(Σ f²·w) times √Σf², so
 * that its noise is that of the unweighted one where the weights are even.
 */
export function bankCall(
  bank: readonly FilterGroup[],
  { padded, corner, size, rowStep = 1 }: View,
  scaleOf: (filter: Filter) => FilterScale = () => UNSCALED,
): [BankParams, { weights: Float32Array; offsets: Int32Array }] {
  const flat = ([x, y, z]: Triple): number => x + padded[0] * (y + padded[1] * z);
  const [plain, squared, offsets]: number[][] = [[], [], []];
  function store({ start, weights }: Line, places?: readonly number[]): TapRange {
    const [first, norm] = [plain.length, sum(weights.map(square))];
    for (const [i, weight] of weights.entries()) {
      plain.push(weight);
      squared.push(square(weight) / norm);
      offsets.push(places?.[i] ?? 0);
    }
    return { first, count: weights.length, start };
  }
  const groups = bank.map(({ gather, across, filters }) => ({
    gather: store(
      { start: 0, weights: gather.map(({ weight }) => weight) },
      gather.map(({ offset }) => flat(offset)),
    ),
    across: store(across),
    filters: filters.map((filter) => ({ taps: store(filter.line), step: filter.step, ...scaleOf(filter) })),
  }));
  return [
    { size, corner: flat(corner), rowPitch: flat([0, rowStep, 0]), planePitch: flat([0, 0, 1]), groups },
    { weights: Float32Array.from(plain.concat(squared)), offsets: Int32Array.from(offsets) },
  ];
}
