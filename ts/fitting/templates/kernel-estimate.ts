// An adaptive Gaussian kernel estimate, as a fine histogram: Silverman's rule gives a pilot, and each kernel's width is
// then inverse to the root of the pilot's density (Abramson, 1982, doi:10.1214/aos/1176345986).
import { range, square, sum } from '../../numeric/linalg.js';
import { erfc, exp, log, pow } from '../../numeric/math.js';

/** The events are binned this finely first, and so is the estimate. */
export const KERNEL_CELLS = 2048;
/** In widths: a kernel is cut off here, at 1e-15 of its area. */
const REACH = 8;
/** Of a normal distribution, in standard deviations. */
const INTERQUARTILE_RANGE = 1.349;

export interface Mirrors {
  lower: boolean;
  upper: boolean;
}

/** Spreads each cell's content over a Gaussian of its own width, in cells. What passes a mirror comes back. */
function smoothed(contents: Float64Array, widthOf: (cell: number) => number, { lower, upper }: Mirrors): Float64Array {
  const { length } = contents;
  const result = new Float64Array(length);
  function add(cell: number, content: number): void {
    let at = cell;
    if (at < 0 && lower) at = -1 - at;
    else if (at >= length && upper) at = 2 * length - 1 - at;
    if (at >= 0 && at < length) result[at] += content;
  }
  for (const [cell, content] of contents.entries()) {
    if (content === 0) continue;
    const scale = Math.SQRT1_2 / widthOf(cell);
    let beyond = erfc(scale / 2) / 2;
    result[cell] += content * (1 - 2 * beyond);
    for (let step = 1; step <= Math.min(REACH * widthOf(cell), 2 * length); step++) {
      const further = erfc((step + 0.5) * scale) / 2;
      add(cell - step, content * (beyond - further));
      add(cell + step, content * (beyond - further));
      beyond = further;
    }
  }
  return result;
}

/** In cells: the lesser of the standard deviation and its estimate from the quartiles. */
function spreadOf(contents: Float64Array): number {
  const all = sum(contents);
  const mean = sum(contents.map((content, cell) => content * cell)) / all;
  const deviation = Math.sqrt(Math.max(sum(contents.map((content, cell) => content * square(cell - mean))) / all, 0));
  const running = [0];
  for (const content of contents) running.push(running[running.length - 1] + content);
  const [first, third] = [0.25, 0.75].map((share) => running.findIndex((below) => below >= share * all));
  return Math.max(Math.min(deviation, (third - first) / INTERQUARTILE_RANGE || Infinity), 1);
}

/** `bandwidth` multiplies every width. */
export function kernelEstimateOf(
  { contents, variances }: { contents: Float64Array; variances: Float64Array },
  bandwidth: number,
  mirrors: Mirrors,
): Float64Array {
  const events = square(sum(contents)) / sum(variances);
  const width = bandwidth * 0.9 * spreadOf(contents) * pow(events, -0.2);
  const sizes = contents.map(Math.abs);
  const pilot = smoothed(sizes, () => width, mirrors);
  const filled = range(contents.length).filter((cell) => sizes[cell] > 0);
  const typical = exp(sum(filled.map((cell) => sizes[cell] * log(pilot[cell]))) / sum(sizes));
  return smoothed(contents, (cell) => width * Math.sqrt(typical / pilot[cell]), mirrors);
}
