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

/** Adds the voxels `first` to before `end` of channel k, whose σ is about `sigma`. */
function addRun(
  projections: Projections,
  values: Float32Array,
  k: number,
  first: number,
  end: number,
  sigma: number,
): void {
  for (let at = first, pixel = first - k * projections.map.length; at < end; at++, pixel++) {
    const value = values[at];
    projections.spectrum[k] += value;
    projections.map[pixel] += value;
    projections.first[pixel] += value * k;
    projections.second[pixel] += value * k * k;
    projections.variances[pixel] += sigma * sigma;
    projections.channels[pixel]++;
    if (value < projections.lowest) projections.lowest = value;
    if (value > projections.highest) projections.highest = value;
  }
  projections.voxels[k] += end - first;
}

export function project(cutout: Cutout): Projections {
  const { origin, size, values, mask, usage, correlations } = cutout;
  const projections = {
    spectrum: new Float64Array(size[2]),
    voxels: new Int32Array(size[2]),
    lowest: Infinity,
    highest: -Infinity,
    noise: NaN,
    ...emptySums(size[0] * size[1]),
  };
  let weights = 0;
  let counted = 0;
  for (let i = 0; i < mask.length; i += 4) {
    const k = mask[i] - origin[2];
    const length = mask[i + 3] - mask[i + 2];
    const sigma = usage[k] > 0 ? cutout.sigmaAt(mask[i + 2] + (length >> 1), mask[i + 1], mask[i]) : 0;
    const first = placeIn(cutout, mask[i + 2], mask[i + 1], mask[i]);
    addRun(projections, values, k, first, first + length, sigma);
    if (!(sigma > 0)) continue;
    weights += length / sigma;
    counted += length;
  }
  const shared = sharedOver(correlations.band);
  const variances = projections.variances.map((variance, i) => variance * Math.min(shared, projections.channels[i]));
  return { ...projections, variances, noise: counted / weights };
}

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
