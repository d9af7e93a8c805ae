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

const overlap = (a: Box, b: Box): boolean =>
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

/** Gives a function for the places in the list, rising, of the boxes that overlap any other box. */
export function overlapsAmong(boxes: readonly Box[]): (box: Box) => number[] {
  const members = new Map<number, number[]>();
  for (const [n, box] of boxes.entries())
    for (const cell of cellsOf(box)) {
      if (!members.has(cell)) members.set(cell, []);
      members.get(cell)!.push(n);
    }
  return (box) =>
    [...new Set(cellsOf(box).flatMap((cell) => members.get(cell) ?? []))]
      .filter((n) => overlap(box, boxes[n]))
      .sort((a, b) => a - b);
}
