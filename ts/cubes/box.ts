// Boxes of voxels, with x fastest.

/** x, y and z: two sky axes and the spectral one. */
export type Triple = readonly [number, number, number];

export interface Box {
  origin: Triple;
  size: Triple;
}

export const triple = (along: (axis: number) => number): Triple => [along(0), along(1), along(2)];

export const volume = ([x, y, z]: Triple): number => x * y * z;

/** The box with a margin, cut to the cube. */
export function grown({ origin, size }: Box, margin: Triple, limits: Triple): Box {
  const low = triple((i) => Math.max(0, origin[i] - margin[i]));
  return { origin: low, size: triple((i) => Math.min(limits[i], origin[i] + size[i] + margin[i]) - low[i]) };
}

export const boxBetween = (low: Triple, end: Triple): Box => ({
  origin: low,
  size: triple((i) => Math.max(0, end[i] - low[i])),
});

const endOf = ({ origin, size }: Box, axis: number): number => origin[axis] + size[axis];

/** What two boxes share, which may have no voxels. */
export const intersection = (a: Box, b: Box): Box =>
  boxBetween(
    triple((i) => Math.max(a.origin[i], b.origin[i])),
    triple((i) => Math.min(endOf(a, i), endOf(b, i))),
  );

/** The least box that holds both. */
export const hull = (a: Box, b: Box): Box =>
  boxBetween(
    triple((i) => Math.min(a.origin[i], b.origin[i])),
    triple((i) => Math.max(endOf(a, i), endOf(b, i))),
  );

/** The voxels within a reach of a point, cut to the cube. */
export const boxAround = (point: Triple, reach: Triple, limits: Triple): Box =>
  boxBetween(
    triple((i) => Math.max(0, Math.round(point[i]) - Math.ceil(reach[i]))),
    triple((i) => Math.min(limits[i], Math.round(point[i]) + Math.ceil(reach[i]) + 1)),
  );

/** The same on the sky along x and y. */
export const perAxis = ([pixels, channels]: readonly number[]): Triple => [pixels, pixels, channels];

/** The place of a voxel of the cube among the values of a box. */
export const placeIn = ({ origin, size }: Box, x: number, y: number, z: number): number =>
  ((z - origin[2]) * size[1] + y - origin[1]) * size[0] + x - origin[0];

/** A box with a value for each voxel. */
export interface Block extends Box {
  values: Float32Array;
}

/** What is added to a box of a cube. With a `spectrum`, the values are one plane, and each channel has them times its own. */
export interface Stamp extends Block {
  spectrum?: Float32Array;
}

/** The values of a block in a box that lies within it. */
export function partOf(block: Block, box: Box): Float32Array {
  const [left, top, front] = box.origin;
  const [width, height, depth] = box.size;
  const { values } = block;
  const part = new Float32Array(volume(box.size));
  for (let z = 0; z < depth; z++)
    for (let y = 0; y < height; y++) {
      const from = placeIn(block, left, top + y, front + z);
      const to = (z * height + y) * width;
      // A view of a short row costs more than copying it.
      if (width > 200) part.set(values.subarray(from, from + width), to);
      else for (let x = 0; x < width; x++) part[to + x] = values[from + x];
    }
  return part;
}

export const overlap = (a: Box, b: Box): boolean =>
  a.origin.every((low, i) => low < b.origin[i] + b.size[i] && b.origin[i] < low + a.size[i]);

export const contains = (outer: Box, { origin, size }: Box): boolean =>
  origin.every((low, i) => low >= outer.origin[i] && low + size[i] <= outer.origin[i] + outer.size[i]);

const CELL = 64;

/** The cells that a box touches, each as one number. An axis has at most 2^17 voxels. */
function cellsOf({ origin, size }: Box): number[] {
  const [low, high] = [triple((i) => Math.floor(origin[i] / CELL)), triple((i) => (origin[i] + size[i] - 1) / CELL)];
  const cells: number[] = [];
  for (let z = low[2]; z <= high[2]; z++)
    for (let y = low[1]; y <= high[1]; y++)
      for (let x = low[0]; x <= high[0]; x++) cells.push((z * 4096 + y) * 4096 + x);
  return cells;
}

/** Items by their boxes, for finding those near a place without a search of them all. */
export class BoxIndex<Item> {
  private readonly entries: { box: Box; item: Item }[] = [];
  private readonly members = new Map<number, number[]>();

  add(box: Box, item: Item): void {
    for (const cell of cellsOf(box)) {
      if (!this.members.has(cell)) this.members.set(cell, []);
      this.members.get(cell)!.push(this.entries.length);
    }
    this.entries.push({ box, item });
  }

  /** In the order in which they were added. */
  overlapping(box: Box): Item[] {
    return [...new Set(cellsOf(box).flatMap((cell) => this.members.get(cell) ?? []))]
      .filter((n) => overlap(box, this.entries[n].box))
      .sort((a, b) => a - b)
      .map((n) => this.entries[n].item);
  }
}
