// The noise of sums over a mask, allowing for its correlation on the sky and along the band.
import type { NoiseShape } from '../noise-shape.js';
import { type MaskCorrelations, maskVarianceEngine } from './engines.js';
import { type Mask, voxelsIn } from './mask.js';
import type { Scene } from './scene.js';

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

/** Of the sum over a mask that is not empty, for voxels of unit σ. */
export const varianceOver = async (
  { runtime, shape }: Scene,
  mask: Mask,
  correlations = correlationsFor(shape, mask),
): Promise<number> => (await runtime.call(maskVarianceEngine, correlations, { mask })).variance;
