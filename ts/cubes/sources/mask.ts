// Sets of voxels as runs along x, and the few operations that masks are made with.
import { square } from '../../numeric/linalg.js';
import { type Block, type Box, boxBetween, hull, placeIn, volume } from '../box.js';

/** Four numbers a run: z, y, the first x and the end. The runs do not overlap, and are in that order. */
export type Mask = Int32Array;

/** How far voxels are grown: by a circle on the sky, and by channels towards the start and the end of the band. */
export type Growth = readonly [pixels: number, before: number, after: number];
export const NO_GROWTH: Growth = [0, 0, 0];

export function voxelsIn(mask: Mask): number {
  let count = 0;
  for (let i = 0; i < mask.length; i += 4) count += mask[i + 3] - mask[i + 2];
  return count;
}

/** Of a mask that is not empty. */
export function boxOfMask(mask: Mask): Box {
  let left = mask[2];
  let right = mask[3];
  let top = mask[1];
  let bottom = top;
  for (let i = 0; i < mask.length; i += 4) {
    left = Math.min(left, mask[i + 2]);
    right = Math.max(right, mask[i + 3]);
    top = Math.min(top, mask[i + 1]);
    bottom = Math.max(bottom, mask[i + 1] + 1);
  }
  return boxBetween([left, top, mask[0]], [right, bottom, mask[mask.length - 4] + 1]);
}

export function holds(mask: Mask, voxel: readonly number[]): boolean {
  for (let i = 0; i < mask.length && mask[i] <= voxel[2]; i += 4)
    if (mask[i] === voxel[2] && mask[i + 1] === voxel[1] && mask[i + 2] <= voxel[0] && voxel[0] < mask[i + 3])
      return true;
  return false;
}

/** The same runs in coordinates that are higher by a vector. */
export function shifted(mask: Mask, by: readonly number[]): Mask {
  const moved = new Int32Array(mask.length);
  for (let i = 0; i < mask.length; i++) moved[i] = mask[i] + by[Math.max(0, 2 - (i & 3))];
  return moved;
}

/** Calls `visit` with the places in a box of the grown runs, cut to the box. Where they overlap, a place comes again. */
export function forEachStretch(
  runs: Int32Array,
  growth: Growth,
  { origin, size }: Box,
  visit: (first: number, end: number) => void,
): void {
  const pixels = growth[0];
  const reaches = new Int32Array(2 * pixels + 1).map((_, j) => Math.sqrt(square(pixels + 0.4) - square(j - pixels)));
  for (let i = 0; i < runs.length; i += 4) {
    const channel = runs[i] - origin[2];
    const firstRow = runs[i + 1] - origin[1] - pixels;
    for (let z = Math.max(channel - growth[1], 0); z <= Math.min(channel + growth[2], size[2] - 1); z++)
      for (let y = Math.max(firstRow, 0); y < Math.min(firstRow + reaches.length, size[1]); y++) {
        const row = (z * size[1] + y) * size[0];
        const first = Math.max(runs[i + 2] - origin[0] - reaches[y - firstRow], 0);
        const end = Math.min(runs[i + 3] - origin[0] + reaches[y - firstRow], size[0]);
        if (first < end) visit(row + first, row + end);
      }
  }
}

/** A label for each voxel of a box, where 0 is none. */
export class Canvas {
  readonly labels: Uint8Array;

  constructor(readonly box: Box) {
    this.labels = new Uint8Array(volume(box.size));
  }

  /** Labels the voxels of the grown runs that have no label yet. */
  paint(runs: Int32Array, label: number, growth = NO_GROWTH): this {
    const { labels } = this;
    forEachStretch(runs, growth, this.box, (first, end) => {
      for (let i = first; i < end; i++) labels[i] ||= label;
    });
    return this;
  }

  /** Labels the voxels of the runs, whatever they had. */
  relabel(runs: Mask, label: number): this {
    const { labels } = this;
    forEachStretch(runs, NO_GROWTH, this.box, (first, end) => {
      for (let i = first; i < end; i++) labels[i] = label;
    });
    return this;
  }

  maskOf(label: number): Mask {
    const { labels } = this;
    const { origin, size } = this.box;
    const width = size[0];
    const runs: number[] = [];
    for (let first = labels.indexOf(label), end = 0; first >= 0; first = labels.indexOf(label, end)) {
      const row = Math.floor(first / width);
      for (end = first + 1; end < (row + 1) * width && labels[end] === label;) end++;
      const left = origin[0] - row * width;
      runs.push(origin[2] + Math.floor(row / size[1]), origin[1] + (row % size[1]), left + first, left + end);
    }
    return new Int32Array(runs);
  }
}

/** The mean number of channels that a mask has in its pixels. */
export function typicalDepth(mask: Mask): number {
  const { origin, size } = boxOfMask(mask);
  const covered = new Uint8Array(size[0] * size[1]);
  let pixels = 0;
  for (let i = 0; i < mask.length; i += 4) {
    const row = (mask[i + 1] - origin[1]) * size[0] - origin[0];
    for (let at = row + mask[i + 2]; at < row + mask[i + 3]; at++) {
      pixels += 1 - covered[at];
      covered[at] = 1;
    }
  }
  return voxelsIn(mask) / pixels;
}

/** The voxels of any of `masks` that are in none of `others`. */
export function union(masks: readonly Mask[], others: readonly Mask[] = []): Mask {
  const filled = masks.filter((mask) => mask.length > 0);
  if (filled.length === 0) return new Int32Array();
  if (filled.length === 1 && others.length === 0) return filled[0];
  const canvas = new Canvas(filled.map(boxOfMask).reduce(hull));
  for (const other of others) canvas.paint(other, 2);
  for (const mask of filled) canvas.paint(mask, 1);
  return canvas.maskOf(1);
}

export function sharedVoxels(a: Mask, b: Mask): number {
  let count = 0;
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    const rows = a[i] - b[j] || a[i + 1] - b[j + 1];
    if (rows === 0) count += Math.max(0, Math.min(a[i + 3], b[j + 3]) - Math.max(a[i + 2], b[j + 2]));
    if ((rows || a[i + 3] - b[j + 3]) < 0) i += 4;
    else j += 4;
  }
  return count;
}

/** The runs of several masks, end to end. */
export function allRuns(masks: readonly Mask[]): Int32Array {
  const runs = new Int32Array(masks.reduce((total, mask) => total + mask.length, 0));
  let at = 0;
  for (const mask of masks) {
    runs.set(mask, at);
    at += mask.length;
  }
  return runs;
}

/** The mask lies within the block. */
export function sumOver(block: Block, mask: Mask): number {
  const { values } = block;
  let total = 0;
  for (let i = 0; i < mask.length; i += 4) {
    const first = placeIn(block, mask[i + 2], mask[i + 1], mask[i]);
    for (let at = first; at < first + mask[i + 3] - mask[i + 2]; at++) total += values[at];
  }
  return total;
}
