// A disc fades exponentially, so a large one has much of its flux in a skirt that no shell shows. A mask that stopped
// where noise hid that would lose a different share each time, so a large source's mask takes it in unseen.
import { clamp, square } from '../../numeric/linalg.js';
import { BoxIndex } from '../box.js';
import { FWHM_PER_SIGMA } from '../filters.js';
import type { Extracted } from './extract.js';
import { grownBy } from './grow.js';
import { boxOfMask, type Mask, union } from './mask.js';
import type { Scene } from './scene.js';
import type { Template } from './template.js';

/**
 * A source's size is its σ before the beam smears it, with its shear. The skirt starts at a size of so many beams,
 * widens this steeply, and is at most so many sizes wide.
 */
const SKIRT = { from: 0.65, slope: 3, most: 1.2 };

/** In pixels beyond the source's aperture or outline. */
export function skirtOf({ spot, shear }: Template, beam: number): number {
  const size = Math.sqrt(square(spot.pixels / FWHM_PER_SIGMA) + square(shear[0]) + square(shear[1]));
  return Math.floor(clamp(SKIRT.slope * (size - SKIRT.from * beam), 0, SKIRT.most * size));
}

/** Where two skirts meet, the earlier source has the voxels. `given` voxels stay as they are. */
export function withSkirts(scene: Scene, sources: readonly Extracted[], given: readonly Mask[]): Extracted[] {
  const masks = new BoxIndex<Mask>();
  for (const mask of [...given, ...sources.map((source) => source.mask)]) masks.add(boxOfMask(mask), mask);
  return sources.map((source) => {
    const pixels = skirtOf(source.candidate.template, scene.input.beam);
    if (pixels === 0) return source;
    const skirted = grownBy(scene, source.start, [pixels, 0, 0], (box) => masks.overlapping(box));
    masks.add(boxOfMask(skirted), skirted);
    return { ...source, mask: union([source.mask, skirted]) };
  });
}
