// A source's box of the cube, ready to be measured: without baselines, and with its line carried across bad channels.
import { range, sum } from '../../numeric/linalg.js';
import { BAD_DAMPING, perChannel } from '../background/model.js';
import { grown, perAxis, placeIn, triple } from '../box.js';
import { varianceOfSum } from '../noise-shape.js';
import type { MaskCorrelations } from '../sources/engines.js';
import { boxOfMask, Canvas, forEachStretch, type Mask, NO_GROWTH, shifted } from '../sources/mask.js';
import { correlationsFor, varianceOver } from '../sources/mask-noise.js';
import { type Cleaned, readCleaned, type Scene } from '../sources/scene.js';

/** In the coordinates of the whole cube. */
export interface Cutout extends Cleaned {
  mask: Mask;
  correlations: MaskCorrelations;
  /** For each channel, how many times its noise enters a sum: 0 if it was interpolated, and more if it served for that. */
  usage: Float64Array;
  /** Whether the mask met blank, flagged or bad voxels. */
  hasGaps: boolean;
}

/** The margin of a cubelet, in pixels and channels: the one that the SoFiA Image Pipeline assumes. */
export const CUBELET_MARGIN = 10;
/** A line is interpolated across at most this many channels, from up to so many on each side. */
const WIDEST_GAP = 24;
const MOST_ANCHORS = 3;
/** Bad channels keep their values if these differ from the interpolation by so many σ, as a bright line there does. */
const LINE_IN_GAP = 3;

/** The stretches of channels that pass a test. */
export function stretchesWhere(length: number, test: (k: number) => boolean): [first: number, end: number][] {
  const stretches: [number, number][] = [];
  for (let k = 0; k < length; k++) {
    if (!test(k)) continue;
    if (stretches.at(-1)?.[1] === k) stretches.at(-1)![1]++;
    else stretches.push([k, k + 1]);
  }
  return stretches;
}

function planeOf(mask: Mask, z: number): Mask {
  let first = 0;
  while (mask[first] < z) first += 4;
  let end = first;
  while (mask[end] === z) end += 4;
  return mask.subarray(first, end);
}

/** Replaces the mask's voxels in channels `first` to before `end` of the box by straight lines between the good ones. */
async function interpolateGap(
  scene: Scene,
  cutout: Cutout,
  isGood: (k: number) => boolean,
  [first, end]: readonly number[],
): Promise<void> {
  const { origin, size, values, mask, usage, correlations } = cutout;
  const anchors = range(Math.min(MOST_ANCHORS, Math.ceil((end - first) / 2)));
  const sides = [anchors.map((n) => first - 1 - n), anchors.map((n) => end + n)].map((side) => side.filter(isGood));
  if (end - first > WIDEST_GAP || sides.some((side) => side.length === 0)) return;
  // A source that lies wholly within the gap has no line to carry across.
  if (sides.every(([nearest]) => planeOf(mask, origin[2] + nearest).length === 0)) return;
  const [low, high] = sides.map((side) => sum(side) / side.length);
  const area = size[0] * size[1];
  const changes: { at: number; value: number }[] = [];
  const sigmas: number[] = [];
  const added = new Float64Array(size[2]);
  for (let k = first; k < end; k++) {
    const plane = planeOf(mask, origin[2] + k);
    if (plane.length === 0) continue;
    const shares = [(high - k) / (high - low), (k - low) / (high - low)];
    const terms = sides.flatMap((side, n) => side.map((anchor) => ({ anchor, weight: shares[n] / side.length })));
    for (const { anchor, weight } of terms) added[anchor] += weight;
    forEachStretch(plane, NO_GROWTH, cutout, (from, to) => {
      for (let at = from; at < to; at++)
        changes.push({ at, value: sum(terms.map(({ anchor, weight }) => weight * values[at + (anchor - k) * area])) });
    });
    sigmas.push(
      cutout.sigmaAt(plane[2], plane[1], plane[0]) * Math.sqrt(await varianceOver(scene, plane, correlations)),
    );
  }
  const difference = sum(changes.map(({ at, value }) => values[at] - value || 0));
  if (Math.abs(difference) > LINE_IN_GAP * Math.sqrt(varianceOfSum(sigmas, correlations.band))) return;
  for (const { at, value } of changes) values[at] = value;
  usage.fill(0, first, end);
  added.forEach((weight, k) => (usage[k] += weight));
}

/** Blank voxels that could not be interpolated leave the mask. */
function withoutBlanks(cutout: Cutout): Mask {
  const canvas = new Canvas(cutout);
  forEachStretch(cutout.mask, NO_GROWTH, cutout, (first, end) => {
    for (let i = first; i < end; i++) canvas.labels[i] = Number(cutout.values[i] === cutout.values[i]);
  });
  return canvas.maskOf(1);
}

/** For each channel, the voxels of the mask that have values and those that do not. */
function countVoxels(block: Cleaned, mask: Mask): Record<'known' | 'blank', Int32Array> {
  const known = new Int32Array(block.size[2]);
  const blank = new Int32Array(block.size[2]);
  const { values } = block;
  for (let i = 0; i < mask.length; i += 4) {
    const first = placeIn(block, mask[i + 2], mask[i + 1], mask[i]);
    const length = mask[i + 3] - mask[i + 2];
    let blanks = 0;
    for (let at = first; at < first + length; at++) if (values[at] !== values[at]) blanks++;
    blank[mask[i] - block.origin[2]] += blanks;
    known[mask[i] - block.origin[2]] += length - blanks;
  }
  return { known, blank };
}

/** `mask` is in the coordinates of the region. What comes back may have an empty one. */
export async function cutOut(scene: Scene, mask: Mask): Promise<Cutout> {
  const { cube, beam } = scene.input;
  const box = grown(
    boxOfMask(mask),
    perAxis([Math.max(CUBELET_MARGIN, Math.ceil(2 * beam)), CUBELET_MARGIN]),
    cube.size,
  );
  const cleaned = await readCleaned(scene, box);
  const depth = box.size[2];
  const cutout = {
    ...cleaned,
    mask,
    correlations: correlationsFor(scene.shape, mask),
    usage: new Float64Array(depth).fill(1),
    hasGaps: false,
  };

  const { known, blank } = countVoxels(cleaned, mask);
  const damping = perChannel(scene.background, box, (segment, k) => segment.damping[k]);
  const isGood = (k: number): boolean =>
    k >= 0 && k < depth && !(damping[k] >= BAD_DAMPING) && (known[k] > 0 || (blank[k] === 0 && damping[k] > 0));
  for (const gap of stretchesWhere(depth, (k) => !isGood(k))) await interpolateGap(scene, cutout, isGood, gap);

  const [left, top, front] = cube.corner;
  return {
    ...cutout,
    origin: triple((i) => box.origin[i] + cube.corner[i]),
    mask: shifted(blank.some(Boolean) ? withoutBlanks(cutout) : mask, cube.corner),
    hasGaps: range(depth).some((k) => blank[k] > 0 || (known[k] > 0 && !isGood(k))),
    sigmaAt: (x, y, z) => cleaned.sigmaAt(x - left, y - top, z - front),
  };
}
