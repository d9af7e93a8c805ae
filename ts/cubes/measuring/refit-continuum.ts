// The continuum under a mask, levelled again on the voxels outside all masks. The background's own fit could tell only
// the bright part of a line from the continuum, so it lies too high under a galaxy's faint wings.
import { range, square } from '../../numeric/linalg.js';
import { continuumPixels } from '../background/model.js';
import { type Box, grown, intersection, placeIn, type Stamp } from '../box.js';
import { boxOfMask, Canvas, type Mask, voxelsIn } from '../sources/mask.js';
import { readCleaned, type Scene } from '../sources/scene.js';

export interface Refit {
  /** What takes the rest off. */
  stamp: Stamp;
  /** What the levels' own errors make of the error of the flux. */
  errorFactor: number;
}

/** The channels on each side of the mask that are looked at, and the fewest that can give a level. */
const REACH = 64;
const FEWEST_FREE = 6;
const [OWN, OTHER] = [1, 2];

/** The places in a box's plane of the pixels that it shares with another. */
function pixelsOf(box: Box, other: Box): number[] {
  const { origin, size } = intersection(box, other);
  return range(size[1]).flatMap((j) =>
    range(size[0]).map((i) => placeIn(box, origin[0] + i, origin[1] + j, box.origin[2])),
  );
}

/** Undefined if no continuum was taken off there, and none was seen in the pixels of `seenIn`. */
export async function refitContinuum(
  scene: Scene,
  mask: Mask,
  masksNear: (box: Box) => Mask[],
  seenIn?: Box,
): Promise<Refit | undefined> {
  const extent = boxOfMask(mask);
  const pixels = [
    ...new Set([...continuumPixels(scene.background, extent), ...(seenIn ? pixelsOf(extent, seenIn) : [])]),
  ];
  if (pixels.length === 0) return undefined;
  const box = grown(extent, [0, 0, REACH], scene.input.cube.size);
  const { values, sigmaAt } = await readCleaned(scene, box);
  const canvas = new Canvas(box).paint(mask, OWN);
  for (const other of masksNear(box)) canvas.paint(other, OTHER);
  const [left, top, front] = box.origin;
  const [width, height, depth] = box.size;
  const levels = new Float32Array(width * height);
  // The variance that the levels add to a sum over the mask, for unit noise.
  let added = 0;
  for (const pixel of pixels) {
    const line = { total: 0, weights: 0, free: 0, masked: 0 };
    for (let k = 0, at = pixel; k < depth; k++, at += width * height) {
      if (canvas.labels[at] === OWN) line.masked++;
      if (canvas.labels[at] || !values[at]) continue;
      const weight = 1 / square(sigmaAt(left + (pixel % width), top + Math.floor(pixel / width), front + k));
      line.total += weight * values[at];
      line.weights += weight;
      line.free++;
    }
    if (line.free < FEWEST_FREE) continue;
    levels[pixel] = line.total / line.weights;
    added += square(line.masked) / line.free;
  }
  const stamp = { ...box, values: levels, spectrum: new Float32Array(depth).fill(-1) };
  return { stamp, errorFactor: Math.sqrt(1 + added / voxelsIn(mask)) };
}
