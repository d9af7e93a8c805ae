// The noise of sums over a mask, allowing for its correlation on the sky and along the band.
import { square } from '../../numeric/linalg.js';
import { type NoiseShape, varianceOfSum } from '../noise-shape.js';
import { type Mask, voxelsIn } from './mask.js';

/** The correlations on the scale of a mask, and the factor on its voxels' σ there. */
export interface MaskCorrelations {
  sky: Float64Array;
  band: Float64Array;
  excess: number;
}

export function correlationsFor(shape: NoiseShape, mask: Mask): MaskCorrelations {
  const channels = mask[mask.length - 4] - mask[0] + 1;
  // The Gaussian filter that averages over as much as the mask does.
  const widths = [Math.sqrt(voxelsIn(mask) / channels / 2.27), channels / 1.5] as const;
  return {
    sky: shape.skyCorrelations(widths[0]),
    band: shape.bandCorrelations(widths[1]),
    excess: shape.unitAt(...widths) / shape.unit,
  };
}

/** The end of the runs from `i` on that are in its channel, and in rows that are correlated with its own. */
function endOfNear(mask: Mask, i: number, reach: number): number {
  let j = i;
  while (j < mask.length && mask[j] === mask[i] && mask[j + 1] < mask[i + 1] + reach) j += 4;
  return j;
}

/** For limits from −reach to reach, the sums over all distances d below the limit of the correlation, and of d times it. */
function cumulativeTables(sky: Float64Array): Float64Array {
  const tables = new Float64Array(4 * sky.length + 2);
  for (let d = 1 - sky.length, at = 2; d < sky.length; d++, at += 2) {
    tables[at + 2] = tables[at] + sky[Math.abs(d)];
    tables[at + 3] = tables[at + 1] + d * sky[Math.abs(d)];
  }
  return tables;
}

function placeOfLimit(tables: Float64Array, limit: number): number {
  const reach = (tables.length - 2) >> 2;
  return 2 * Math.min(Math.max(limit + reach, 0), 2 * reach);
}

/** The correlations of all pairs of a voxel before x = 0 and one at or after x = −limit. */
function ramp(tables: Float64Array, limit: number): number {
  const at = placeOfLimit(tables, limit);
  return limit * tables[at] - tables[at + 1];
}

/** The sum of the correlations along x of all pairs of a voxel of run i and one of run j. */
const sharedByRuns = (tables: Float64Array, mask: Mask, i: number, j: number): number =>
  ramp(tables, mask[j + 3] - mask[i + 2]) +
  ramp(tables, mask[j + 2] - mask[i + 3]) -
  ramp(tables, mask[j + 3] - mask[i + 3]) -
  ramp(tables, mask[j + 2] - mask[i + 2]);

/** The same, with each pair weighted by the product of their distances along x from a centre. */
function momentOfRuns(tables: Float64Array, mask: Mask, i: number, j: number, centre: number): number {
  let moment = 0;
  for (let x = mask[i + 2]; x < mask[i + 3]; x++) {
    const low = placeOfLimit(tables, mask[j + 2] - x);
    const high = placeOfLimit(tables, mask[j + 3] - x);
    moment += (x - centre) * ((x - centre) * (tables[high] - tables[low]) + tables[high + 1] - tables[low + 1]);
  }
  return moment;
}

/** The correlation of the rows of two runs, doubled if they differ, as each pair is visited once. */
const pairWeight = (sky: Float64Array, mask: Mask, i: number, j: number): number =>
  (i === j ? 1 : 2) * sky[mask[j + 1] - mask[i + 1]];

function unitVariances(mask: Mask, sky: Float64Array): Float64Array {
  const tables = cumulativeTables(sky);
  const variances = new Float64Array(mask[mask.length - 4] - mask[0] + 1);
  for (let i = 0; i < mask.length; i += 4)
    for (let j = i, end = endOfNear(mask, i, sky.length); j < end; j += 4)
      variances[mask[i] - mask[0]] += pairWeight(sky, mask, i, j) * sharedByRuns(tables, mask, i, j);
  return variances;
}

/** The variance of a sum over a mask, of voxels with unit σ. */
export const varianceOver = (mask: Mask, { sky, band, excess }: MaskCorrelations): number =>
  square(excess) * varianceOfSum(unitVariances(mask, sky).map(Math.sqrt), band);

/** For each channel from `front`: the variances of its sum, and of its first moments about a place on the sky. */
export function channelVariances(
  mask: Mask,
  { sky, excess }: MaskCorrelations,
  sigmaAt: (x: number, y: number, z: number) => number,
  { x: centreX, y: centreY, front, depth }: Record<'x' | 'y' | 'front' | 'depth', number>,
): Record<'sums' | 'alongX' | 'alongY', Float64Array> {
  const tables = cumulativeTables(sky);
  const variances = { sums: new Float64Array(depth), alongX: new Float64Array(depth), alongY: new Float64Array(depth) };
  // The noise changes little along one run.
  const sigmas = new Float64Array(mask.length / 4).map(
    (_, n) => excess * sigmaAt((mask[4 * n + 2] + mask[4 * n + 3]) >> 1, mask[4 * n + 1], mask[4 * n]),
  );
  function addPairsOf(i: number): void {
    const k = mask[i] - front;
    for (let j = i, end = endOfNear(mask, i, sky.length); j < end; j += 4) {
      const weight = pairWeight(sky, mask, i, j) * sigmas[i >> 2] * sigmas[j >> 2] || 0;
      const shared = weight * sharedByRuns(tables, mask, i, j);
      variances.sums[k] += shared;
      variances.alongX[k] += weight * momentOfRuns(tables, mask, i, j, centreX);
      variances.alongY[k] += shared * (mask[i + 1] - centreY) * (mask[j + 1] - centreY);
    }
  }
  for (let i = 0; i < mask.length; i += 4) addPairsOf(i);
  return variances;
}
