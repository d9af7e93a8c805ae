// The smallest regions of a plane that hold given shares of a probability.
import { contours } from 'd3-contour';
import type { JointDensity } from './report.js';

/** Closed curves, in shares of the width and the height. */
export type Region = [x: number, y: number][][];

export function regionHolding({ width, height, values }: JointDensity, probability: number): Region {
  const falling = Float64Array.from(values).sort().reverse();
  const all = falling.reduce((sum, value) => sum + value, 0);
  let held = 0;
  const level = falling.find((value) => (held += value) >= probability * all);
  if (!level) return [];
  const rings = contours().size([width, height]).contour(Array.from(values), level).coordinates.flat();
  return rings.map((ring) => ring.map(([x, y]) => [x / width, y / height]));
}
