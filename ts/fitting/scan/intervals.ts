// Intervals and contours from a grid's totals.
import { square, sum } from '../../numeric/linalg.js';
import { inner } from '../../numeric/matrix.js';
import { regionHolding } from '../../report/regions.js';
import type { JointDensity } from '../../report/report.js';
import { PERCENTILES, summaryFrom } from '../posterior/summary.js';
import type { GridInterval } from '../result-schemas.js';
import type { Projection } from './totals.js';

/** The marginal density at each point of an axis. */
export function densityAlong(values: Float64Array, { mass }: Projection): Float64Array {
  const unit = sum(mass) * (values[1] - values[0]);
  return mass.map((share, i) => (share / unit) * (i === 0 || i === mass.length - 1 ? 2 : 1));
}

export function intervalOf(values: Float64Array, projection: Projection, bestIndex: number): GridInterval {
  const { mass, least } = projection;
  const [density, all, step] = [densityAlong(values, projection), sum(mass), values[1] - values[0]];
  const mean = inner(mass, values) / all;
  let held = 0;
  const cumulative = density.map((value, i) => (held += i === 0 ? 0 : ((value + density[i - 1]) * step) / 2));
  const percentiles = PERCENTILES.map((share) => {
    const i = cumulative.findIndex((value) => value >= share);
    return values[i] - (step * (cumulative[i] - share)) / (cumulative[i] - cumulative[i - 1]);
  });
  // The root of the rise is nearly straight between points.
  const roots = least.map((chi2) => Math.sqrt(chi2 - least[bestIndex]));
  const crossing = (inside: number, way: number): number | null =>
    roots[inside + way] === undefined
      ? null
      : values[inside] + (way * step * (1 - roots[inside])) / (roots[inside + way] - roots[inside]);
  const profile: GridInterval['profile'] = [
    crossing(
      roots.findIndex((root) => root <= 1),
      -1,
    ),
    crossing(
      roots.findLastIndex((root) => root <= 1),
      1,
    ),
  ];
  return {
    ...summaryFrom(
      mean,
      Math.sqrt(
        inner(
          mass,
          values.map((value) => square(value - mean)),
        ) / all,
      ),
      percentiles,
    ),
    profile,
  };
}

/** A pair's cells with the first axis across, and the limits of the cells along each axis. */
export function planeOf(
  { shape: [width, height], groups, axes }: Projection,
  cells: Float64Array,
  grid: readonly Float64Array[],
): JointDensity & { limits: [number, number][] } {
  const limits = axes.map((d, k): [number, number] => {
    const step = grid[d][1] - grid[d][0];
    return [grid[d][0] - step / 2, grid[d][0] + step * (groups[k] * [width, height][k] - 0.5)];
  });
  return { width, height, limits, values: cells.map((_, i) => cells[(i % width) * height + Math.floor(i / width)]) };
}

/** The closed curves around the smallest region that holds that probability. */
export function curvesOf(
  pair: Projection,
  grid: readonly Float64Array[],
  probability: number,
): { x: number[]; y: number[] }[] {
  const plane = planeOf(pair, pair.mass, grid);
  const along = (ring: number[][], k: number): number[] =>
    ring.map((point) => plane.limits[k][0] + point[k] * (plane.limits[k][1] - plane.limits[k][0]));
  return regionHolding(plane, probability).map((ring) => ({ x: along(ring, 0), y: along(ring, 1) }));
}
