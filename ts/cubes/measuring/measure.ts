// Measures a source within its mask, in pixels and channels, with the errors that correlated noise gives.
import { clamp, range, square, sum } from '../../numeric/linalg.js';
import { atan2 } from '../../numeric/math.js';
import { inner } from '../../numeric/matrix.js';
import { DEGREE } from '../../numeric/vec3.js';
import { type Box, type Triple, triple } from '../box.js';
import { fluxScale } from '../fits/flux-scale.js';
import type { Cube } from '../fits/cube.js';
import { varianceOfSum } from '../noise-shape.js';
import { boxOfMask } from '../sources/mask.js';
import { channelVariances } from '../sources/mask-noise.js';
import type { Cutout } from './cutout.js';
import { lineWidths, type Width } from './line-widths.js';
import type { Projections } from './projections.js';
import { type Window, windowedCentre } from './windowed-centre.js';

/** Places are in the whole cube. */
export interface Measured {
  /** 1 for emission and −1 for absorption. */
  sign: number;
  extent: Box;
  centroid: Triple;
  centroidErrors: Triple;
  flux: number;
  fluxError: number;
  /** At 20% and at 50% of the peak. */
  widths: Width[];
  /** The σ of each channel's sum. */
  spectrumErrors: Float64Array;
  major: number;
  minor: number;
  angle: number;
  /** The step on the sky towards the side that lies in the higher channels; absent if no gradient is significant. */
  gradient?: readonly [number, number];
}

/** The errors that are not the noise of the mask's own voxels, as factors on it. */
export interface ErrorFactors {
  /** For sidelobes or stripes around the source. */
  excess: number;
  /** For a mask whose edge moves with the noise. It does not change a line's shape. */
  edge: number;
  /** For the error of a baseline that was taken off, which is the same in every channel of a pixel. */
  baseline: number;
}

/** The further factor on a centroid's errors where the mask's edge moves, from the scatter of simulated discs. */
const RIM_ERROR = 1.16;
/** The S/N that a velocity gradient needs, along its own direction. */
const GRADIENT_SNR = 3;

/** The weighted mean place of an image. */
function centreOf(image: Float64Array, width: number): [number, number] {
  let [total, x, y] = [0, 0, 0];
  for (let i = 0; i < image.length; i++) {
    total += image[i];
    x += image[i] * (i % width);
    y += image[i] * Math.floor(i / width);
  }
  return [x / total, y / total];
}

/** Twice the standard deviations of an image that is not negative, and the major axis's angle from +y towards −x. */
function ellipseOf(image: Float64Array, width: number): Pick<Measured, 'major' | 'minor' | 'angle'> {
  const [x, y] = centreOf(image, width);
  let [total, xx, yy, xy] = [0, 0, 0, 0];
  for (let i = 0; i < image.length; i++) {
    const dx = (i % width) - x;
    const dy = Math.floor(i / width) - y;
    total += image[i];
    xx += image[i] * dx * dx;
    yy += image[i] * dy * dy;
    xy += image[i] * dx * dy;
  }
  const split = Math.sqrt(square(xx - yy) + 4 * xy * xy);
  return {
    major: Math.sqrt((2 * (xx + yy + split)) / total) || 0,
    minor: Math.sqrt((2 * (xx + yy - split)) / total) || 0,
    angle: atan2(-2 * xy, yy - xx) / 2 / DEGREE || 0,
  };
}

/** The sums of v·dx·dz and v·dy·dz about a place in the box, which point along the velocity gradient. */
function shearOf({ map, first }: Projections, width: number, [x, y, z]: Triple): [number, number] {
  const shear: [number, number] = [0, 0];
  for (let i = 0; i < map.length; i++) {
    const moment = first[i] - z * map[i];
    shear[0] += moment * ((i % width) - x);
    shear[1] += moment * (Math.floor(i / width) - y);
  }
  return shear;
}

/** With a `window`, the centre is the one under that. */
export function measure(
  cube: Cube,
  cutout: Cutout,
  projections: Projections,
  { sign, window, factors }: { sign: number; window?: Window; factors: ErrorFactors },
): Measured {
  const { origin, size, mask, usage, correlations, sigmaAt } = cutout;
  const { spectrum, map } = projections;
  const extent = boxOfMask(mask);
  const total = sum(spectrum);
  const channels = range(size[2]);
  // Where noise has left the mask hardly any flux, the ratio may fall anywhere.
  const mean = [...centreOf(map, size[0]), inner(spectrum, channels) / total];
  const windowed = window && windowedCentre(cutout, window, factors.excess * correlations.excess * projections.noise);
  const centroid = triple((i) =>
    clamp(windowed?.centre[i] ?? (origin[i] + mean[i] || 0), extent.origin[i], extent.origin[i] + extent.size[i] - 1),
  );
  const inBox = triple((i) => centroid[i] - origin[i]);

  const variances = channelVariances(mask, correlations, sigmaAt, {
    x: centroid[0],
    y: centroid[1],
    front: origin[2],
    depth: size[2],
  });
  const sigmasOf = (each: Float64Array): Float64Array =>
    each.map((variance, k) => usage[k] && factors.excess * factors.edge * usage[k] * Math.sqrt(Math.max(0, variance)));
  const [sums, alongX, alongY] = [variances.sums, variances.alongX, variances.alongY].map(sigmasOf);
  const errorOf = (sigmas: Float64Array, weightAt: (k: number) => number = () => 1): number =>
    Math.sqrt(
      varianceOfSum(
        sigmas.map((sigma, k) => sigma * weightAt(k)),
        correlations.band,
      ),
    );
  const scales = channels.map((k) => fluxScale(cube, origin[2] + k).factor);
  const fromCentre = (k: number): number => k - inBox[2];
  const errors = [errorOf(alongX), errorOf(alongY), errorOf(sums, fromCentre)];

  // The voxels that come and go at the mask's edge have the longest lever on its centroid.
  const rim = factors.edge > 1 ? RIM_ERROR : 1;

  const shear = shearOf(projections, size[0], inBox);
  const shearChi2 = square(shear[0] / errorOf(alongX, fromCentre)) + square(shear[1] / errorOf(alongY, fromCentre));
  // With a beam for each channel, only flux densities are comparable from one channel to the next.
  const line = {
    values: spectrum.map((value, k) => sign * value * scales[k]),
    sigmas: sums.map((sigma, k) => usage[k] && (sigma / usage[k] / factors.edge) * scales[k]),
    correlations: correlations.band,
  };
  return {
    sign,
    extent,
    centroid,
    centroidErrors: triple(
      (i) => (i < 2 ? factors.baseline : 1) * (windowed?.errors[i] ?? (rim * errors[i]) / Math.abs(total)),
    ),
    flux: inner(spectrum, scales),
    fluxError: factors.baseline * errorOf(sums, (k) => scales[k]),
    widths: lineWidths(line).map((each) => ({ ...each, centre: origin[2] + each.centre })),
    spectrumErrors: sums.map((sigma, k) => sigma / usage[k] / factors.edge || 0),
    ...ellipseOf(
      map.map((value) => Math.max(0, sign * value)),
      size[0],
    ),
    gradient: shearChi2 > square(GRADIENT_SNR) ? [sign * shear[0], sign * shear[1]] : undefined,
  };
}
