// Turns what the learning frames gave into reference profiles and a radial background.
import { range, square, sum } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { POINTS_PER_SIGMA, PROFILE_SIDE, PROFILE_VALUES, SECTORS, SHELLS } from './engines.js';

const POINTS = PROFILE_SIDE * PROFILE_SIDE;
/** A profile departs from the one above it once a grid point has about this many photons behind it (× 256). */
const PRIOR_WEIGHT = 256 * 2000;

/** Convolves with [1 2 1]/4 each way. */
function blur(values: Float64Array, spare: Float64Array): void {
  for (let i = 1; i < POINTS - 1; i++) spare[i] = values[i - 1] + 2 * values[i] + values[i + 1];
  for (let i = PROFILE_SIDE; i < POINTS - PROFILE_SIDE; i++)
    values[i] = (spare[i - PROFILE_SIDE] + 2 * spare[i] + spare[i + PROFILE_SIDE]) / 16;
}

/** `parent` plus as much of the sums' smoothed difference from it as their weight supports. */
function refined(parent: Float64Array, sums: Float64Array, blurs: number): Float64Array {
  const [excess, weight, spare] = range(3).map(() => new Float64Array(POINTS));
  for (let i = 0; i < POINTS; i++) {
    excess[i] = sums[2 * i] - sums[2 * i + 1] * parent[i];
    weight[i] = sums[2 * i + 1];
  }
  for (let i = 0; i < blurs; i++) for (const values of [excess, weight]) blur(values, spare);
  for (let i = 0; i < POINTS; i++) excess[i] = Math.max(0, parent[i] + excess[i] / (weight[i] + PRIOR_WEIGHT));
  return excess;
}

/** Takes 64-bit integers as pairs of words, which is many times faster than through BigInt. */
function addRegion(words: Int32Array, region: Float64Array, shell: Float64Array, whole: Float64Array): void {
  for (let i = 0; i < region.length; i++) {
    region[i] = (words[2 * i] >>> 0) + 0x100000000 * words[2 * i + 1];
    shell[i] += region[i];
    whole[i] += region[i];
  }
}

/** Each region's profile leans on its shell's, that on the whole detector's, and that on a Gaussian. */
export function smoothProfiles(fixedPoint: BigInt64Array): Float32Array {
  const words = new Int32Array(fixedPoint.buffer, fixedPoint.byteOffset, 2 * fixedPoint.length);
  const part = (all: Float64Array, n: number): Float64Array => all.subarray(2 * POINTS * n, 2 * POINTS * (n + 1));
  const [regions, shells, whole] = [SHELLS * SECTORS, SHELLS, 1].map((count) => new Float64Array(2 * POINTS * count));
  for (let region = 0; region < SHELLS * SECTORS; region++)
    addRegion(
      words.subarray(4 * POINTS * region),
      part(regions, region),
      part(shells, Math.floor(region / SECTORS)),
      whole,
    );
  const sigmas = (i: number): number => (i - (PROFILE_SIDE - 1) / 2) / POINTS_PER_SIGMA;
  const gaussian = Float64Array.from(
    range(POINTS),
    (i) => exp(-(square(sigmas(i % PROFILE_SIDE)) + square(sigmas(Math.floor(i / PROFILE_SIDE)))) / 2) / (2 * Math.PI),
  );
  const overall = refined(refined(gaussian, whole, 3), whole, 1);
  const profiles = new Float32Array(PROFILE_VALUES);
  for (let shell = 0; shell < SHELLS; shell++) {
    const ofShell = refined(overall, part(shells, shell), 2);
    for (let region = shell * SECTORS; region < (shell + 1) * SECTORS; region++)
      profiles.set(refined(ofShell, part(regions, region), 3), region * POINTS);
  }
  return profiles;
}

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
