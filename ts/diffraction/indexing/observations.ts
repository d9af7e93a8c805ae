// Spots as indexing and refinement use them.
import { clamp, indicesWhere, quantile, range, square, sum, thinned } from '../../numeric/linalg.js';

/** A sweep's spots. Positions are in pixels and in frames from the sweep's start; variances are about the centroid. */
export interface SpotList {
  x: ArrayLike<number>;
  y: ArrayLike<number>;
  z: ArrayLike<number>;
  counts: ArrayLike<number>;
  varianceX?: ArrayLike<number>;
  varianceY?: ArrayLike<number>;
  varianceZ?: ArrayLike<number>;
  /** Not zero for a spot on an ice ring. */
  ice?: ArrayLike<number>;
  /** The first and the end of each run of frames that was searched, if not the whole sweep. */
  runs?: readonly (readonly [number, number])[];
}

/** In order of z. Arrays of positions, sigmas and indices hold three numbers for each spot. */
export interface Observations {
  /** Each one's place in its SpotList. */
  source: Int32Array;
  positions: Float64Array;
  /** Good only in proportion: refinement scales them to the residuals. */
  sigmas: Float64Array;
  counts: Float64Array;
}

export interface IndexedObservations extends Observations {
  hkl: Int32Array;
}

export function observe(spots: SpotList, frames: number): Observations {
  const { x, y, z, varianceX, varianceY, varianceZ, runs = [[0, frames]] } = spots;
  // A counting sort by sixteenths of a frame, which is all the order that is needed.
  const slotOf = (i: number): number => clamp(Math.floor(16 * z[i]), 0, 16 * frames) || 0;
  const next = new Int32Array(16 * frames + 2);
  for (let i = 0; i < z.length; i++) next[slotOf(i) + 1]++;
  for (let slot = 1; slot < next.length; slot++) next[slot] += next[slot - 1];
  const [source, counts] = [new Int32Array(z.length), new Float64Array(z.length)];
  const [positions, sigmas] = [new Float64Array(3 * z.length), new Float64Array(3 * z.length)];
  // Counting statistics, and a floor for all that the model leaves out.
  const sigmaOf = (variance: number, total: number): number => Math.sqrt(variance / total + 0.01 * (1 + variance));
  const widthOf = (variances: ArrayLike<number> | undefined, i: number): number =>
    (variances ? variances[i] : 0.5) + 1 / 12;
  for (let i = 0; i < z.length; i++) {
    const n = next[slotOf(i)]++;
    source[n] = i;
    counts[n] = Math.max(spots.counts[i], 1);
    positions[3 * n] = x[i];
    positions[3 * n + 1] = y[i];
    positions[3 * n + 2] = z[i];
    sigmas[3 * n] = sigmaOf(widthOf(varianceX, i), counts[n]);
    sigmas[3 * n + 1] = sigmaOf(widthOf(varianceY, i), counts[n]);
    sigmas[3 * n + 2] = sigmaOf(widthOf(varianceZ, i), counts[n]);
    // A spot that an end of the search cuts has its centroid inside, though its centre may be well outside.
    let run = 0;
    while (run + 1 < runs.length && z[i] >= runs[run][1]) run++;
    if (square(Math.min(z[i] - runs[run][0], runs[run][1] - z[i])) < 4 * widthOf(varianceZ, i) + 0.25)
      sigmas[3 * n + 2] *= 4;
  }
  return { source, positions, sigmas, counts };
}

function pick<T extends Int32Array | Float64Array>(values: T, width: number, places: readonly number[]): T {
  const picked = values.slice(0, width * places.length) as T;
  for (let n = 0; n < places.length; n++)
    for (let k = 0; k < width; k++) picked[width * n + k] = values[width * places[n] + k];
  return picked;
}

/** The observations at the given places, which must rise. */
export function subset<T extends Observations>(all: T, places: readonly number[]): T {
  if (places.length === all.source.length) return all;
  return Object.fromEntries(
    Object.entries(all).map(([name, values]) => [name, pick(values, values.length / all.source.length, places)]),
  ) as unknown as T;
}

/** The places of the observations from frame `first` to `end`. */
export const placesBetween = ({ source, positions }: Observations, first: number, end: number): number[] =>
  indicesWhere(source.length, (n) => positions[3 * n + 2] >= first && positions[3 * n + 2] <= end);

/** Where spots tie at the cut, an even sample of them is kept. */
export function strongest({ counts }: Observations, places: readonly number[], count: number): number[] {
  if (places.length <= count) return [...places];
  const least = quantile(pick(counts, 1, places), 1 - count / places.length);
  return thinned(
    places.filter((n) => counts[n] >= least),
    count,
  );
}

export const countOf = (sweeps: readonly Observations[]): number =>
  sweeps.reduce((total, { source }) => total + source.length, 0);

/** The strongest `count` spots of each sweep. */
export const strongestOfEach = (spots: readonly Observations[], count: number): Observations[] =>
  spots.map((all) => subset(all, strongest(all, range(all.source.length), Math.ceil(count))));

/** Where there are plenty of spots, a sample is drawn from this share of them, the strongest. */
const STRONG_SHARE = 0.7;
const LEAST_SAMPLE = 100;

/** About `count` spots in all, spread over the sweeps, from the given places in each or else from everywhere. */
export function sampleOf(
  spots: readonly Observations[],
  count: number,
  places = spots.map(({ source }) => range(source.length)),
): Observations[] {
  const share = count / sum(places.map(({ length }) => length));
  return spots.map((all, s) => {
    const wanted = Math.max(Math.ceil(share * places[s].length), LEAST_SAMPLE);
    const strong = strongest(all, places[s], Math.max(wanted, Math.ceil(STRONG_SHARE * places[s].length)));
    return subset(all, thinned(strong, wanted));
  });
}

/** The same spots with `frames` added to each z. */
export const withFramesAdded = <T extends Observations>(spots: T, frames: number): T =>
  frames === 0
    ? spots
    : { ...spots, positions: spots.positions.map((value, i) => (i % 3 === 2 ? value + frames : value)) };

/** Numbers of several arrays, end to end. */
export function joined<T extends Int32Array | Float32Array | Float64Array>(arrays: readonly T[]): T {
  if (arrays.length === 1) return arrays[0];
  const whole = new (arrays[0].constructor as new (length: number) => T)(sum(arrays.map(({ length }) => length)));
  let at = 0;
  for (const array of arrays) {
    whole.set(array, at);
    at += array.length;
  }
  return whole;
}

/** The frames that were searched for spots, in order. */
export const searchedFrames = ({ runs }: SpotList, frames: number): number[] =>
  runs?.flatMap(([first, end]) => range(end - first).map((i) => first + i)) ?? range(frames);
