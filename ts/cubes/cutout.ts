// A source's box of the cube, and its grown mask.
import { AnalysisError } from '../base/errors.js';
import { clamp, range, square } from '../numeric/linalg.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Box, type Triple, volume } from './box.js';
import { readBox } from './fits/cube.js';
import type { Detection } from './link.js';
import type { Input } from './sections.js';

/** A source's box is held whole while it is measured. */
export const MAX_SOURCE_VOXELS = 1 << 28;

export interface Cutout extends Box {
  values: Float32Array;
  /** 1 is the source's own voxel, and 2 another's. */
  mask: Uint8Array;
}

/** With flagged voxels blank, and an empty mask. */
export async function cutOut(runtime: Runtime, { cube, flagged, held }: Input, box: Box): Promise<Cutout> {
  if (volume(box.size) > MAX_SOURCE_VOXELS)
    throw new AnalysisError(
      `a detection spans ${box.size.join(' × ')} voxels, too many to measure. If it is an artefact, flag it or give --max-size.`,
    );
  const values = held?.isFull
    ? (await runtime.take({ part: await held.fetch(cube, box) })).part
    : await readBox(runtime, cube, box);
  const [width, height] = box.size;
  for (let i = 0; i < flagged.length; i += 6) {
    const [x0, x1, y0, y1, z0, z1] = range(6).map((k) =>
      clamp(flagged[i + k] + (k & 1) - box.origin[k >> 1], 0, box.size[k >> 1]),
    );
    for (let z = z0; z < z1; z++)
      for (let y = y0; y < y1; y++) values.fill(NaN, (z * height + y) * width + x0, (z * height + y) * width + x1);
  }
  return { ...box, values, mask: new Uint8Array(values.length) };
}

/**
 * Sets the voxels of the box that lie within an ellipse in x and y, and `growth[2]` channels, of a detection's runs.
 * Gives how many the source has gained.
 */
function paint(
  { origin, size, mask }: Cutout,
  runs: Int32Array,
  { runs: places }: Detection,
  growth: Triple,
  value: number,
): number {
  const reaches = new Int32Array(2 * growth[1] + 1).map((_, j) =>
    Math.sqrt(square(growth[0] + 0.4) - square(j - growth[1])),
  );
  const [width, height, depth] = size;
  let gained = 0;
  for (let n = 0; n < places.length; n++) {
    const at = 4 * places[n];
    let end = runs[at + 3];
    // Runs that touch differ only in level, and are painted as one.
    for (; n + 1 < places.length; end = runs[4 * places[++n] + 3]) {
      const next = 4 * places[n + 1];
      if (runs[next + 2] !== end || runs[next + 1] !== runs[at + 1] || runs[next] !== runs[at]) break;
    }
    const channel = runs[at] - origin[2];
    const top = runs[at + 1] - origin[1] - growth[1];
    for (let z = Math.max(channel - growth[2], 0); z <= Math.min(channel + growth[2], depth - 1); z++)
      for (let y = Math.max(top, 0); y < Math.min(top + reaches.length, height); y++) {
        const row = (z * height + y) * width;
        const last = row + Math.min(end - origin[0] + reaches[y - top], width);
        for (let i = row + Math.max(runs[at + 2] - origin[0] - reaches[y - top], 0); i < last; i++) {
          gained += (value & 1) - (mask[i] & 1);
          mask[i] = value;
        }
      }
  }
  return gained;
}

/** A detected voxel stays with its source; a grown one goes to the first source that reaches it. Gives whether it lost any. */
export function drawMask(
  cutout: Cutout,
  runs: Int32Array,
  near: readonly Detection[],
  own: Detection,
  growth: Triple,
): boolean {
  paint(cutout, runs, own, growth, 1);
  if (near.length === 1) return false;
  let gained = 0;
  for (const reach of [growth, [0, 0, 0] as const])
    for (const detection of near.toReversed())
      gained += paint(cutout, runs, detection, reach, detection === own ? 1 : 2);
  return gained < 0;
}
