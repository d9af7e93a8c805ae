// Poisson's errors are those of whole events. Fractions may be an expectation, but a histogram that was normalised or
// scaled has lost its number of events, and would give errors of any size.
import { InputError } from '../../base/errors.js';
import { sum } from '../../numeric/linalg.js';

/** A total this near 1 or 100, as a share of it, has been normalised. Heights that were printed briefly pass too. */
const NORMALISED = 5e-3;
/** The lowest filled bin is tried with up to so many events. */
const MOST_IN_THE_LOWEST = 2000;
/** In events. With so many different heights, they all come this near whole numbers by chance once in a million. */
const NEARLY_WHOLE = 0.002;
const FEWEST_HEIGHTS = 5;

export interface Heights {
  /** Of the bins that are fitted, with their widths or volumes. */
  counts: Float64Array;
  volumes: Float64Array;
  /** Of all the table's bins. */
  all: Float64Array;
}

/** Whether the heights are whole numbers times one factor, other than the last digit that they were printed to. */
function areScaledCounts(heights: Float64Array): boolean {
  const different = [...new Set(heights)].filter((height) => height > 0).sort((a, b) => a - b);
  if (different.length < FEWEST_HEIGHTS) return false;
  for (let events = 1; events <= MOST_IN_THE_LOWEST; events++) {
    const factor = different[0] / events;
    if (different.every((height) => Math.abs(height / factor - Math.round(height / factor)) < NEARLY_WHOLE))
      return !factor.toExponential(3).startsWith('1.000e-');
  }
  return false;
}

function scalingOf({ counts, volumes, all }: Heights): string | undefined {
  const areas = counts.map((count, bin) => count * volumes[bin]);
  const whole = sum(all.filter(Number.isFinite));
  const totals = [sum(counts), sum(areas), whole, (whole * sum(volumes)) / volumes.length];
  const norm = [1, 100].find((size) => totals.some((total) => Math.abs(total / size - 1) < NORMALISED));
  if (norm) return `is normalised to ${norm}`;
  if (counts.every((count) => count <= 1)) return 'holds fractions, and none above 1';
  const areUnequal = volumes.some((volume) => volume !== volumes[0]);
  return areScaledCounts(counts) || (areUnequal && areScaledCounts(areas))
    ? 'holds counts that were scaled'
    : undefined;
}

export function checkWholeCounts(heights: Heights, table: string, column: string, warn: (text: string) => void): void {
  if (heights.counts.every(Number.isInteger)) return;
  const scaling = scalingOf(heights);
  if (scaling)
    throw new InputError(
      `${table}: ${column} ${scaling}, and --counts needs numbers of events. Scale it back, or give its squared errors with --variances. If it is an expectation, give --variances ${column}`,
    );
  warn(
    `${table}: ${column} holds fractions, which are given the errors of so many events. If the events have weights, give --variances`,
  );
}
