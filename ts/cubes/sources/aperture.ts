// The voxels that a template stands for.
import { clamp, square } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import type { Triple } from '../box.js';
import { FWHM_PER_SIGMA } from '../filters.js';
import type { Mask } from './mask.js';
import type { Profile, Template } from './template.js';

/** About a template, and slanted by its shear: a radius in the source's σ, and a half-length in full widths of each profile. */
export interface Extent {
  radius: number;
  halfLength: Record<Profile['kind'], number>;
}

/** It holds 97% of the flux, with room for a profile that noise has made the fit mistake for another. */
export const APERTURE: Extent = { radius: 3, halfLength: { gaussian: 1.2, box: 0.75, horns: 0.62 } };
/** Above this S/N, what the usual aperture loses would be a good part of the flux's error. */
const WIDER_FROM_SNR = 12;

/** The error of a fitted size or width, as a share of it, is about this over the S/N. */
const SIZE_ERROR = 0.9;

/** It allows for a fit that came out too small, and grows as a Gaussian's wings rise above the noise. */
export function apertureFor({ snr }: Template): Extent {
  const forError = 1 + SIZE_ERROR / Math.max(snr, 6);
  const forWings = Math.sqrt(1 + (2 * log(Math.max(1, snr / WIDER_FROM_SNR))) / square(APERTURE.radius));
  const { gaussian, box, horns } = APERTURE.halfLength;
  return {
    radius: forError * forWings * APERTURE.radius,
    halfLength: { gaussian: forError * forWings * gaussian, box: forError * box, horns: forError * horns },
  };
}

/** Where the source is above about a sixth of its peak. */
export const CORE: Extent = { radius: 1.9, halfLength: { gaussian: 0.85, box: 0.55, horns: 0.55 } };

/** The share of the radius that is left at a share of the half-length. A Gaussian's isophotes are ellipsoids. */
const taperOf = ({ kind }: Profile, along: number): number =>
  Math.sqrt(Math.max(0, 1 - (kind === 'gaussian' ? square(along) : square(square(square(along))))));

/** The share of a template's shear that a channel so far from its centre has. */
const shiftAt = ({ channels }: Profile, away: number): number => clamp((2.5 * away) / channels, -1, 1);

export function cylinderOf(template: Template, extent: Extent, limits: Triple): Mask {
  const { z, spot, profile, shear } = template;
  // A channel of a rotating disc is a fan, which reaches further than the spot that matches it.
  const widest = extent.radius * Math.sqrt(square(spot.spread) + (square(shear[0]) + square(shear[1])) / 6);
  const reach = extent.halfLength[profile.kind] * profile.channels + (profile.kind === 'gaussian' ? 0.5 : 1);
  const centre = z + profile.middle;
  const runs: number[] = [];
  for (let k = Math.max(0, Math.ceil(centre - reach)); k <= Math.min(limits[2] - 1, centre + reach); k++) {
    const radius = widest * taperOf(profile, (k - centre) / reach);
    const shift = shiftAt(profile, k - centre);
    const x = template.x + shift * shear[0];
    const y = template.y + shift * shear[1];
    for (let j = Math.max(0, Math.ceil(y - radius)); j <= Math.min(limits[1] - 1, y + radius); j++) {
      const half = Math.sqrt(Math.max(0, square(radius) - square(j - y)));
      const first = Math.max(0, Math.ceil(x - half));
      const end = Math.min(limits[0], Math.floor(x + half) + 1);
      if (first < end) runs.push(k, j, first, end);
    }
  }
  return Int32Array.from(runs);
}

/** The sum over a mask of the source that a template stands for, in standardised voxels, with the source's sign. */
export function modelOver({ x, y, z, spot, profile, shear, snr, sigma }: Template, mask: Mask): number {
  let total = 0;
  for (let i = 0; i < mask.length; i += 4) {
    const weight = profile.weights[mask[i] - z - profile.start];
    if (weight === undefined) continue;
    const shift = shiftAt(profile, mask[i] - z - profile.middle);
    const down = square(mask[i + 1] - y - shift * shear[1]);
    for (let column = mask[i + 2]; column < mask[i + 3]; column++)
      total += weight * exp(-(square(column - x - shift * shear[0]) + down) / (2 * square(spot.spread)));
  }
  // The filter sees the source smoothed by itself, on the sky and along the band.
  const onSky = 1 + square(spot.pixels / FWHM_PER_SIGMA / spot.spread);
  return (snr * sigma * onSky * total) / profile.weights.reduce((power, weight) => power + square(weight), 0);
}
