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

/** Calls `visit` with the places of every ordered pair of runs in one channel whose rows are correlated, and by how much. */
function forEachPair(mask: Mask, sky: Float64Array, visit: (i: number, j: number, correlation: number) => void): void {
  for (let i = 0, first = 0; i < mask.length; i += 4) {
    while (mask[first] < mask[i] || mask[first + 1] <= mask[i + 1] - sky.length) first += 4;
    for (let j = first; mask[j] === mask[i] && mask[j + 1] < mask[i + 1] + sky.length; j += 4)
      visit(i, j, sky[Math.abs(mask[j + 1] - mask[i + 1])]);
  }
}

/** Gives the sum of a term of the distance d, over all d below a limit. */
function cumulative(sky: Float64Array, term: (d: number) => number): (limit: number) => number {
  const reach = sky.length;
  const table = new Float64Array(2 * reach + 1);
  for (let d = 1 - reach; d < reach; d++) table[d + reach + 1] = table[d + reach] + term(d) * sky[Math.abs(d)];
  return (limit) => table[limit < -reach ? 0 : limit > reach ? 2 * reach : limit + reach];
}

/** The variance of a sum over a mask, of voxels with unit σ. */
export function varianceOver(mask: Mask, { sky, band, excess }: MaskCorrelations): number {
  const [below, momentBelow] = [cumulative(sky, () => 1), cumulative(sky, (d) => d)];
  // The correlations of all pairs of a voxel before x = 0 and one at or after x = −limit.
  const ramp = (limit: number): number => limit * below(limit) - momentBelow(limit);
  const variances = new Float64Array(mask[mask.length - 4] - mask[0] + 1);
  forEachPair(mask, sky, (i, j, correlation) => {
    const outer = ramp(mask[j + 3] - mask[i + 2]) + ramp(mask[j + 2] - mask[i + 3]);
    const inner = ramp(mask[j + 3] - mask[i + 3]) + ramp(mask[j + 2] - mask[i + 2]);
    variances[mask[i] - mask[0]] += correlation * (outer - inner);
  });
  return square(excess) * varianceOfSum(variances.map(Math.sqrt), band);
}

/** For each channel from `front`: the variances of its sum, and of its first moments about a place on the sky. */
export function channelVariances(
  mask: Mask,
  { sky, excess }: MaskCorrelations,
  sigmaAt: (x: number, y: number, z: number) => number,
  { x: centreX, y: centreY, front, depth }: Record<'x' | 'y' | 'front' | 'depth', number>,
): Record<'sums' | 'alongX' | 'alongY', Float64Array> {
  const [below, momentBelow] = [cumulative(sky, () => 1), cumulative(sky, (d) => d)];
  const [sums, alongX, alongY] = [0, 1, 2].map(() => new Float64Array(depth));
  // The noise changes little along one run.
  const sigmas = new Float64Array(mask.length / 4).map(
    (_, n) => excess * sigmaAt((mask[4 * n + 2] + mask[4 * n + 3]) >> 1, mask[4 * n + 1], mask[4 * n]),
  );
  forEachPair(mask, sky, (i, j, correlation) => {
    let total = 0;
    let moment = 0;
    const end = Math.min(mask[i + 3], mask[j + 3] + sky.length);
    for (let x = Math.max(mask[i + 2], mask[j + 2] - sky.length); x < end; x++) {
      const shared = below(mask[j + 3] - x) - below(mask[j + 2] - x);
      total += shared;
      moment += (x - centreX) * ((x - centreX) * shared + momentBelow(mask[j + 3] - x) - momentBelow(mask[j + 2] - x));
    }
    const weight = correlation * sigmas[i / 4] * sigmas[j / 4] || 0;
    sums[mask[i] - front] += weight * total;
    alongX[mask[i] - front] += weight * moment;
    alongY[mask[i] - front] += weight * total * (mask[i + 1] - centreY) * (mask[j + 1] - centreY);
  });
  return { sums, alongX, alongY };
}
