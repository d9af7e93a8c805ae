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

export const overlap = (a: Box, b: Box): boolean =>
  a.origin.every((low, i) => low < b.origin[i] + b.size[i] && b.origin[i] < low + a.size[i]);

export const contains = (outer: Box, { origin, size }: Box): boolean =>
  origin.every((low, i) => low >= outer.origin[i] && low + size[i] <= outer.origin[i] + outer.size[i]);
