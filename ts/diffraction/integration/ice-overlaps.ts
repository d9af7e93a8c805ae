// Leaves out the reflections that a spot of ice lies on. Merging can reject only those that have enough equivalents.
import { range, square } from '../../numeric/linalg.js';
import type { SpotList } from '../indexing/observations.js';

/** A found spot is not a reflection's own if it is this many r.m.s. residuals, and pixels or frames, from the prediction. */
const FOREIGN = { residuals: 3, pixels: 0.4, frames: 0.8 };
/** It adds to the reflection if it is within this many standard deviations of a spot. */
const OVERLAP_SIGMAS = 4;
/** It spreads over this many frames on each side of its centroid. */
const SPREAD_FRAMES = 0.5;

export interface PredictedPartials {
  /** Three for each reflection: x and y in pixels, z in frames. */
  position: Float32Array;
  firstPartial: Int32Array;
  frame: Int32Array;
}

export interface SpotScatter {
  /** Of indexed spots about their predictions: pixels, pixels and frames. */
  rmsd: readonly number[];
  /** The standard deviation of a spot, in pixels. */
  spotWidth: number;
}

/** For each frame, the spots on ice rings that reach it. */
function iceByFrame({ z, ice }: SpotList): number[][] {
  const frames: number[][] = [];
  for (const spot of range(z.length).filter((i) => ice?.[i]))
    for (let frame = Math.floor(z[spot] - SPREAD_FRAMES); frame < z[spot] + SPREAD_FRAMES; frame++)
      (frames[frame] ??= []).push(spot);
  return frames;
}

/**
 * The reflections with a spot of an ice ring beside their predicted place. Where ice and reflection are found as one
 * spot, the ice pulls its centroid aside, so that counts too.
 */
export function reflectionsUnderIce(
  { position, firstPartial, frame }: PredictedPartials,
  spots: SpotList,
  { rmsd, spotWidth }: SpotScatter,
): number[] {
  const icy = iceByFrame(spots);
  const ownPixels = Math.max(FOREIGN.pixels, (FOREIGN.residuals * (rmsd[0] + rmsd[1])) / 2);
  const ownFrames = Math.max(FOREIGN.frames, FOREIGN.residuals * rmsd[2]);
  const intrudes = (spot: number, n: number): boolean => {
    const squared = square(spots.x[spot] - position[3 * n]) + square(spots.y[spot] - position[3 * n + 1]);
    if (squared > square(OVERLAP_SIGMAS * spotWidth)) return false;
    return squared > square(ownPixels) || Math.abs(spots.z[spot] - position[3 * n + 2]) > ownFrames;
  };
  return range(position.length / 3).filter((n) =>
    frame.subarray(firstPartial[n], firstPartial[n + 1]).some((own) => icy[own]?.some((spot) => intrudes(spot, n))),
  );
}
