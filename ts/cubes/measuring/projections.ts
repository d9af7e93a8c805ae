// The sums of a source's voxels over the sky and along the band, from which its spectrum and its moment maps come.
import { range, square } from '../../numeric/linalg.js';
import { placeIn } from '../box.js';
import { sharedOver } from '../noise-shape.js';
import type { Cutout } from './cutout.js';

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

export function emptySums(pixels: number): MomentSums {
  const [map, first, second, variances, channels] = range(5).map(() => new Float64Array(pixels));
  return { map, first, second, variances, channels };
}

export function project(cutout: Cutout): Projections {
  const { origin, size, values, mask, usage, correlations } = cutout;
  const sums = emptySums(size[0] * size[1]);
  const { map, first, second, variances, channels } = sums;
  const [spectrum, voxels] = [new Float64Array(size[2]), new Int32Array(size[2])];
  let [lowest, highest, weights, counted] = [Infinity, -Infinity, 0, 0];
  for (let i = 0; i < mask.length; i += 4) {
    const k = mask[i] - origin[2];
    const length = mask[i + 3] - mask[i + 2];
    const sigma = usage[k] > 0 ? cutout.sigmaAt(mask[i + 2] + (length >> 1), mask[i + 1], mask[i]) : 0;
    const start = placeIn(cutout, mask[i + 2], mask[i + 1], mask[i]);
    const offset = k * map.length;
    for (let at = start; at < start + length; at++) {
      const value = values[at];
      spectrum[k] += value;
      map[at - offset] += value;
      first[at - offset] += value * k;
      second[at - offset] += value * k * k;
      variances[at - offset] += sigma * sigma;
      channels[at - offset]++;
      if (value < lowest) lowest = value;
      if (value > highest) highest = value;
    }
    voxels[k] += length;
    if (!(sigma > 0)) continue;
    weights += length / sigma;
    counted += length;
  }
  const shared = sharedOver(correlations.band);
  for (let i = 0; i < map.length; i++) variances[i] *= Math.min(shared, channels[i]);
  return { ...sums, spectrum, voxels, lowest, highest, noise: counted / weights };
}

/** Moments 1 and 2 are ratios to moment 0, and mean nothing where that has less than this S/N. */
const LEAST_MOMENT_SNR = 2.5;

/** Each pixel's mean channel and its dispersion in channels; NaN where they cannot be measured. */
export function momentsOf({ map, first, second, variances }: MomentSums, sign: number): Record<'mean' | 'dispersion', Float64Array> {
  const mean = map.map((total, i) => (sign * total > LEAST_MOMENT_SNR * Math.sqrt(variances[i]) ? first[i] / total : NaN));
  return { mean, dispersion: mean.map((centre, i) => Math.sqrt(second[i] / map[i] - square(centre))) };
}
