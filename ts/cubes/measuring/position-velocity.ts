// Position-velocity diagrams: slices of a cubelet through a source's centre, along the band and a line on the sky.
import { square } from '../../numeric/linalg.js';
import { atan2, cos, sin } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import type { Cutout } from './cutout.js';
import type { Measured } from './measure.js';

/** The offset is fastest, in steps of a pixel, and zero in the middle. NaN outside the cubelet. */
export interface Slice {
  length: number;
  values: Float32Array;
  mask: Uint8Array;
  /** Of rising offsets, in degrees from +y towards −x. */
  angle: number;
}

/** From +y towards −x: towards the side in the higher channels, or without a gradient along the major axis. */
export const sliceAngle = ({ gradient, angle }: Measured): number =>
  ((gradient ? atan2(-gradient[0], gradient[1]) / DEGREE : angle) + 360) % 360;

/** Between a pixel of a plane and those the given steps to its right and below it. */
function bilinear(
  values: Float32Array,
  plane: number,
  { pixel, right, below }: Record<'pixel' | 'right' | 'below', number>,
  dx: number,
  dy: number,
): number {
  const at = plane + pixel;
  const near = values[at] + dx * (values[at + right] - values[at]);
  const far = values[at + below] + dx * (values[at + below + right] - values[at + below]);
  return near + dy * (far - near);
}

/** `labels` is not zero for the voxels of the mask. */
export function sliceOf(
  { origin, size, values }: Cutout,
  labels: Uint8Array,
  { centroid }: Measured,
  angle: number,
): Slice {
  const [width, height, depth] = size;
  const [stepX, stepY] = [-sin(angle * DEGREE), cos(angle * DEGREE)];
  const reach = Math.floor(Math.sqrt(square(stepX * width) + square(stepY * height)) / 2);
  const length = 2 * reach + 1;
  const slice = {
    length,
    values: new Float32Array(length * depth).fill(NaN),
    mask: new Uint8Array(length * depth),
    angle,
  };
  for (let n = 0; n < length; n++) {
    const x = centroid[0] - origin[0] + (n - reach) * stepX;
    const y = centroid[1] - origin[1] + (n - reach) * stepY;
    if (!(x >= 0 && y >= 0 && x <= width - 1 && y <= height - 1)) continue;
    const pixel = Math.floor(y) * width + Math.floor(x);
    const corners = { pixel, right: Math.ceil(x) - Math.floor(x), below: (Math.ceil(y) - Math.floor(y)) * width };
    const nearest = Math.round(y) * width + Math.round(x);
    for (let z = 0; z < depth; z++) {
      slice.values[z * length + n] = bilinear(values, z * width * height, corners, x % 1, y % 1);
      slice.mask[z * length + n] = labels[z * width * height + nearest];
    }
  }
  return slice;
}
