// Turns what the learning frames gave into a background against resolution.
import { range, square, sum } from '../../numeric/linalg.js';

/** Table entries to a bin of the survey. */
const FINER = 4;

/**
 * The background against 1/d, from pairs of pixels and counts. Each bin takes the widest local line that agrees with
 * all narrower ones within their noise (Goldenshluger and Nemirovski's rule), so a sharp ring stays sharp while noise
 * is not mistaken for curvature. Empty if there are too few counts to say.
 */
export function radialBackground(rings: BigInt64Array, gain: number): Int32Array {
  const bins = rings.length / 2;
  const [pixels, counts] = [0, 1].map((column) => range(bins).map((bin) => Number(rings[2 * bin + column])));
  const mean = sum(counts) / sum(pixels);
  if (!(sum(counts) > 50 * gain * bins)) return new Int32Array(0);
  const levels = range(bins).map((bin) => {
    let level = mean;
    let low = -Infinity;
    let high = Infinity;
    for (const reach of [1, 2, 4, 8, 16]) {
      let n = 0,
        nx = 0,
        nxx = 0,
        c = 0,
        cx = 0;
      for (let x = Math.max(-reach, -bin); x <= Math.min(reach, bins - 1 - bin); x++) {
        n += pixels[bin + x];
        nx += pixels[bin + x] * x;
        nxx += pixels[bin + x] * x * x;
        c += counts[bin + x];
        cx += counts[bin + x] * x;
      }
      const determinant = n * nxx - nx * nx;
      if (c < 30 * gain || determinant <= 0) continue;
      const estimate = (c * nxx - cx * nx) / determinant;
      const noise = 2 * Math.sqrt((gain * (c / n) * nxx) / determinant + square(0.002 * estimate));
      low = Math.max(low, estimate - noise);
      high = Math.min(high, estimate + noise);
      if (low > high) break;
      level = Math.max(estimate, (0.2 * c) / n);
    }
    return level;
  });
  const top = Math.max(...levels);
  return new Int32Array(FINER * bins).map((_, i) => {
    const place = Math.min(Math.max((i + 0.5) / FINER - 0.5, 0), bins - 1);
    const below = Math.min(Math.floor(place), bins - 2);
    return Math.max(
      1,
      Math.round((65535 * (levels[below] + (place - below) * (levels[below + 1] - levels[below]))) / top),
    );
  });
}
