// Spots as indexing and refinement use them.
import { range, square } from '../../runtime/linalg.js';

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

export function observe(spots: SpotList, frames: number, keep: (i: number) => boolean): Observations {
  const source = Int32Array.from(
    range(spots.x.length)
      .filter(keep)
      .sort((a, b) => spots.z[a] - spots.z[b]),
  );
  const positions = new Float64Array(3 * source.length);
  const sigmas = new Float64Array(3 * source.length);
  const counts = Float64Array.from(source, (i) => Math.max(spots.counts[i], 1));
  source.forEach((i, n) => {
    const variances = [spots.varianceX, spots.varianceY, spots.varianceZ].map((list) => (list?.[i] ?? 0.5) + 1 / 12);
    // Counting statistics, and a floor for all that the model leaves out.
    for (let axis = 0; axis < 3; axis++)
      sigmas[3 * n + axis] = Math.sqrt(variances[axis] / counts[n] + 0.01 * (1 + variances[axis]));
    // A spot that an end of the search cuts has its centroid inside, though its centre may be well outside.
    const [first, end] = spots.runs?.find((run) => spots.z[i] < run[1]) ?? [0, frames];
    const fromEnd = Math.min(spots.z[i] - first, end - spots.z[i]);
    if (square(fromEnd) < 4 * variances[2] + 0.25) sigmas[3 * n + 2] *= 4;
    positions.set([spots.x[i], spots.y[i], spots.z[i]], 3 * n);
  });
  return { source, positions, sigmas, counts };
}

/** The observations at the given places, which must rise. */
export function subset<T extends Observations>(all: T, places: readonly number[]): T {
  const columns = Object.entries(all).map(([name, values]: [string, Int32Array | Float64Array]) => {
    const width = values.length / all.source.length || 0;
    const picked = values.slice(0, width * places.length);
    places.forEach((place, n) => {
      for (let k = 0; k < width; k++) picked[width * n + k] = values[width * place + k];
    });
    return [name, picked];
  });
  return Object.fromEntries(columns);
}

/** The places of the observations from frame `first` to `end`. */
export const placesBetween = (all: Observations, first: number, end: number): number[] =>
  range(all.source.length).filter((n) => all.positions[3 * n + 2] >= first && all.positions[3 * n + 2] <= end);

export const strongest = (all: Observations, places: readonly number[], count: number): number[] =>
  places.length <= count
    ? [...places]
    : [...places]
        .sort((a, b) => all.counts[b] - all.counts[a])
        .slice(0, count)
        .sort((a, b) => a - b);

export const countOf = (sweeps: readonly Observations[]): number =>
  sweeps.reduce((total, { source }) => total + source.length, 0);
