// Model galaxies, for simulated cubes and for injection: a Gaussian on the sky, times a Gaussian or a two-horned line.
import { range, square, sum } from '../numeric/linalg.js';
import { cos, erf, exp, log } from '../numeric/math.js';
import type { Random } from '../numeric/random.js';
import type { Triple } from './box.js';
import { FWHM_PER_SIGMA } from './filters.js';
import { AREA_PER_SQUARED_WIDTH } from './fits/beam.js';
import type { Galaxy } from './result-schemas.js';

export type GalaxyShape = Omit<Galaxy, 'flux'>;

export interface Population {
  /** In pixels. */
  beam: number;
  /** The limits of the S/N and of the line's width in channels, each even in its logarithm. */
  snr: readonly number[];
  widths: readonly number[];
}

/** The limits of a galaxy's own size, in beams. */
const SIZES = [0.3, 2];
/** Of lines wider than so many channels, this share has two horns. */
const HORNED = { from: 12, share: 0.75 };

export function drawGalaxy(random: Random, size: Triple, { beam, snr, widths }: Population): GalaxyShape {
  const logUniform = ([low, high]: readonly number[]): number => exp(random.uniform(log(low), log(high)));
  const width = logUniform(widths);
  const extent = beam * Math.sqrt(1 + square(logUniform(SIZES)));
  const [x, y, z] = [extent, extent, width].map((margin, i) =>
    random.uniform(Math.min(margin, size[i] / 3), Math.max(size[i] - 1 - margin, (2 * size[i]) / 3)),
  );
  return {
    x,
    y,
    z,
    snr: logUniform(snr),
    width,
    extent,
    profile: width > HORNED.from && random.uniform() < HORNED.share ? 'double horn' : 'gaussian',
  };
}

/** The sum of voxels that gives a galaxy its S/N in the line's width and the ellipse at a fifth of its peak, for unit noise. */
export const sumForSnr = ({ snr, width, extent }: GalaxyShape, beam: number): number =>
  snr *
  Math.sqrt(width * 2 * Math.PI * square(extent / FWHM_PER_SIGMA) * log(5) * AREA_PER_SQUARED_WIDTH * square(beam));

/** The share of the flux in each channel about the centre. A disc's flat rotation gives two horns. */
function lineProfile({ width, profile, z }: GalaxyShape, channel: number): number {
  const inChannel = (centre: number, sigma: number): number =>
    (erf((channel + 0.5 - centre) / sigma / Math.SQRT2) - erf((channel - 0.5 - centre) / sigma / Math.SQRT2)) / 2;
  if (profile === 'gaussian') return inChannel(z, width / FWHM_PER_SIGMA);
  const sigma = Math.max(1, width / 20);
  const speeds = range(48).map((i) => 0.6 * cos((Math.PI * (i + 0.5)) / 48) + 0.4 * (1 - (i + 0.5) / 24));
  return sum(speeds.map((speed) => inChannel(z + (width / 2 - sigma) * speed, sigma))) / speeds.length;
}

/** A galaxy on the grid, from `origin`: a voxel is the product of its three shares. */
export interface Stamp {
  origin: Triple;
  shares: number[][];
}

export function stampOf(galaxy: GalaxyShape, total: number, size: Triple): Stamp {
  const { x, y, z, width, extent } = galaxy;
  const sigma = extent / FWHM_PER_SIGMA;
  const near = (centre: number, reach: number, limit: number): number[] =>
    range(2 * Math.ceil(reach) + 1)
      .map((i) => Math.round(centre) - Math.ceil(reach) + i)
      .filter((i) => i >= 0 && i < limit);
  const [columns, rows, channels] = [
    near(x, 4 * sigma, size[0]),
    near(y, 4 * sigma, size[1]),
    near(z, 1.7 * width + 3, size[2]),
  ];
  const share = (offset: number): number => exp(-square(offset / sigma) / 2) / (sigma * Math.sqrt(2 * Math.PI));
  return {
    origin: [columns[0], rows[0], channels[0]],
    shares: [
      columns.map((i) => share(i - x)),
      rows.map((j) => share(j - y)),
      channels.map((channel) => total * lineProfile(galaxy, channel)),
    ],
  };
}
