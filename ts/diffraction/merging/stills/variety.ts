// Whether the stills see each reflection at different places on its rocking curve. Those of one orientation do not: their
// repeats then agree whatever the curve is, so they can neither refine it nor check it.
import { indicesWhere, square, sum, thinned } from '../../../numeric/linalg.js';
import { type Mat3, apply, dot } from '../../../numeric/vec3.js';
import type { RockingWidth } from '../../integrated.js';

interface OrientedRows {
  table: { hkl: Int32Array; first: Int32Array };
  crystals: readonly { orientation: Mat3; wavelength: number }[];
  rocking: RockingWidth;
}

const SAMPLED_ROWS = 10_000;
/** With fewer reflections that repeat, the figure would be mostly noise. */
const LEAST_REFLECTIONS = 30;
const MOST_ROWS_OF_ONE = 50;

const meanOf = (values: readonly number[]): number => sum(values) / values.length;

function varianceOf(values: readonly number[]): number {
  const mean = meanOf(values);
  return sum(values.map((value) => square(value - mean))) / (values.length - 1);
}

function crystalOfRow(first: Int32Array, row: number): number {
  let low = 0;
  let high = first.length - 1;
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (first[middle] <= row) low = middle;
    else high = middle;
  }
  return low;
}

/** In widths of the rocking curve. It comes from indexing alone, as post-refinement is what may have failed. */
function distanceFromSphere({ table: { hkl, first }, crystals, rocking }: OrientedRows, row: number): number {
  const { orientation, wavelength } = crystals[crystalOfRow(first, row)];
  const point = apply(orientation, [hkl[3 * row], hkl[3 * row + 1], hkl[3 * row + 2]]);
  const squared = dot(point, point);
  return ((wavelength * squared) / 2 - point[2]) / Math.sqrt(square(rocking.radius) + square(rocking.spread) * squared);
}

/**
 * The variance of the distance from the Ewald sphere among a reflection's observations, over that among all: 1 for crystals in
 * random orientations, and 0 for one orientation. `order` lists the rows by reflection, and `runs` says where each starts in it.
 */
export function varietyOf(stills: OrientedRows, order: Int32Array, runs: Int32Array): number | null {
  const repeated = indicesWhere(runs.length - 1, (run) => runs[run + 1] - runs[run] > 1);
  if (repeated.length < LEAST_REFLECTIONS) return null;
  const rowsOfOne = Math.min(order.length / (runs.length - 1), MOST_ROWS_OF_ONE);
  const reflections = thinned(repeated, Math.ceil(SAMPLED_ROWS / rowsOfOne)).map((run) =>
    thinned([...order.subarray(runs[run], runs[run + 1])], MOST_ROWS_OF_ONE).map((row) =>
      distanceFromSphere(stills, row),
    ),
  );
  const overall = meanOf(reflections.map((own) => meanOf(own.map(square))));
  return Math.min(1, meanOf(reflections.map(varianceOf)) / overall) || 0;
}
