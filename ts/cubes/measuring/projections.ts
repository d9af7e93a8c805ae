// The sums of a source's voxels over the sky and along the band, from which its spectrum and its moment maps come.
import { range, square } from '../../numeric/linalg.js';

/** For each pixel. Negative values count as they are: to leave them out would widen every line. */
export interface MomentSums {
  /** The sums of v, v·z and v·z², with z from the first channel of the box. */
  map: Float64Array;
  first: Float64Array;
  second: Float64Array;
  /** Of `map`. */
  variances: Float64Array;
  channels: Float64Array;
}

export interface Projections extends MomentSums {
  /** For each channel. */
  spectrum: Float64Array;
  voxels: Int32Array;
  lowest: number;
  highest: number;
  /** The mean σ of the voxels. */
  noise: number;
}

/** From five planes, in the order of the fields. */
export function sumsIn(planes: Float64Array): MomentSums {
  const pixels = planes.length / 5;
  const [map, first, second, variances, channels] = range(5).map((n) => planes.subarray(n * pixels, (n + 1) * pixels));
  return { map, first, second, variances, channels };
}

export const emptySums = (pixels: number): MomentSums => sumsIn(new Float64Array(5 * pixels));

/** Moments 1 and 2 are ratios to moment 0, and mean nothing where that has less than this S/N. */
const LEAST_MOMENT_SNR = 2.5;

/** Each pixel's mean channel and its dispersion in channels; NaN where they cannot be measured. */
export function momentsOf(
  { map, first, second, variances }: MomentSums,
  sign: number,
): Record<'mean' | 'dispersion', Float64Array> {
  const mean = map.map((total, i) =>
    sign * total > LEAST_MOMENT_SNR * Math.sqrt(variances[i]) ? first[i] / total : NaN,
  );
  return { mean, dispersion: mean.map((centre, i) => Math.sqrt(second[i] / map[i] - square(centre))) };
}
