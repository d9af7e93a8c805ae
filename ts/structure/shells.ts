// Resolution shells, and smooth curves through their means.
import { clamp } from '../numeric/linalg.js';

/** Shells of reflections, from low resolution to high. */
export interface Shells {
  count: number;
  /** Each reflection's shell. */
  of: Int32Array;
  /** The mean 1/d² of the counted reflections in each. */
  centres: Float64Array;
  /** The limits in 1/d², one more than the shells. */
  edges: number[];
}

const SLICES = 2048;

/** Each reflection's thin slice of 1/d², and the number and the summed 1/d² of the counted ones in each slice. */
function sliced(
  s2: Float64Array,
  counted?: Uint8Array,
): { low: number; high: number; of: Int32Array; counts: Int32Array; sums: Float64Array } {
  const slices = {
    low: Infinity,
    high: 1e-30,
    of: new Int32Array(s2.length),
    counts: new Int32Array(SLICES),
    sums: new Float64Array(SLICES),
  };
  const { of, counts, sums } = slices;
  for (let r = 0; r < s2.length; r++) {
    if (s2[r] < slices.low) slices.low = s2[r];
    if (s2[r] > slices.high) slices.high = s2[r];
  }
  const perSlice = (SLICES - 1e-6) / slices.high;
  for (let r = 0; r < s2.length; r++) {
    const slice = (of[r] = (s2[r] * perSlice) | 0);
    if (counted && !counted[r]) continue;
    counts[slice]++;
    sums[slice] += s2[r];
  }
  return slices;
}

function relabel(labels: Int32Array, table: Int32Array): Int32Array {
  for (let r = 0; r < labels.length; r++) labels[r] = table[labels[r]];
  return labels;
}

/**
 * Shells that each hold about `size(n)` counted reflections, where n is the number in the shells before.
 * All are counted unless `counted` says which.
 */
export function makeShells(s2: Float64Array, size: (before: number) => number, counted?: Uint8Array): Shells {
  const { low, high, of, counts, sums } = sliced(s2, counted);
  const total = counts.reduce((all, count) => all + count, 0);
  const shellOfSlice = new Int32Array(SLICES);
  const [edges, centres] = [[low], [] as number[]];
  for (let slice = 0, before = 0, held = 0, sum = 0; slice < SLICES; slice++) {
    shellOfSlice[slice] = centres.length;
    held += counts[slice];
    sum += sums[slice];
    const full = held >= size(before) && total - before - held >= size(before + held) / 2;
    if (!full && slice < SLICES - 1) continue;
    edges.push(((slice + 1) / SLICES) * high);
    centres.push(sum / Math.max(held, 1));
    [before, held, sum] = [before + held, 0, 0];
  }
  return { count: centres.length, of: relabel(of, shellOfSlice), centres: Float64Array.from(centres), edges };
}

/** Fine at low resolution, where the mean intensity changes fastest. */
export const wilsonShells = (s2: Float64Array): Shells =>
  makeShells(s2, (before) => clamp(before / 4, 50, Math.max(250, s2.length / 80)));

/** The mean of `values` in each shell. */
export function shellMeans({ count, of }: Shells, values: Float32Array): Float64Array {
  const [sums, counts] = [new Float64Array(count), new Int32Array(count)];
  for (let r = 0; r < of.length; r++) {
    sums[of[r]] += values[r];
    counts[of[r]]++;
  }
  return sums.map((sum, shell) => sum / Math.max(counts[shell], 1));
}

/** For each reflection, the line between the shells' values. It is flat beyond the first and last centres. */
export function interpolate({ count, of, centres }: Shells, s2: Float64Array, values: Float64Array): Float64Array {
  const curve = new Float64Array(s2.length);
  for (let r = 0; r < s2.length; r++) {
    const shell = of[r];
    const other = s2[r] > centres[shell] ? Math.min(shell + 1, count - 1) : Math.max(shell - 1, 0);
    const share = other === shell ? 0 : (s2[r] - centres[shell]) / (centres[other] - centres[shell]);
    curve[r] = values[shell] + share * (values[other] - values[shell]);
  }
  return curve;
}

function reducedIntensities(f: Float32Array, epsilon: Uint8Array): Float32Array {
  const intensities = new Float32Array(f.length);
  for (let r = 0; r < f.length; r++) intensities[r] = (f[r] * f[r]) / epsilon[r];
  return intensities;
}

/** The local mean of F²/ε for each reflection. */
export function meanIntensity(shells: Shells, s2: Float64Array, f: Float32Array, epsilon: Uint8Array): Float64Array {
  const means = shellMeans(shells, reducedIntensities(f, epsilon)).map((mean) => Math.max(mean, 1e-30));
  return interpolate(shells, s2, means);
}
