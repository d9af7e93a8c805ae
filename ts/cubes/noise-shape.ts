// How the noise is correlated over the sky and along the band, which gives the σ of any filter and of any sum.
// On each scale the correlation is the Gaussian that reproduces what filters of that scale measure.
import { clamp, range, square } from '../numeric/linalg.js';
import { exp, log } from '../numeric/math.js';
import type { Triple } from './box.js';
import { type Filter, type FilterGroup, FWHM_PER_SIGMA, gaussian, gaussianBank, type Line } from './filters.js';

/** A filter's σ in standardised voxels, from a sample that stands for so many of them. */
export interface Sampled {
  sigma: number;
  voxels: number;
}

/** The σ of the Gaussian correlation, in pixels or channels, that filters of a full width see. */
interface Knot {
  width: number;
  length: number;
}

/** A correlation length at which neighbours are independent. */
const UNCORRELATED = 0.2;
const LONGEST = 60;
/** A measurement replaces what the narrower filters predict if it is this many standard errors away. */
const SIGNIFICANCE = 2.5;
/** No σ is taken to be known better than this share, whatever the sample. */
const LEAST_ERROR = 0.005;

/** The correlation at distances 0, 1, …, for as long as it matters. */
export const correlationsOf = (length: number): number[] =>
  range(Math.floor(3.5 * length) + 1).map((distance) => exp(-square(distance / length) / 2));

/** The variance of a weighted sum along an axis, of values with unit variance. */
export function varianceOfSum(weights: ArrayLike<number>, correlations: readonly number[]): number {
  let total = 0;
  for (let lag = 0; lag < correlations.length; lag++) {
    let products = 0;
    for (let i = lag; i < weights.length; i++) products += weights[i] * weights[i - lag];
    total += (lag === 0 ? 1 : 2) * correlations[lag] * products;
  }
  return total;
}

/** The factor by which correlation raises the variance of a long sum. */
export const sharedOver = (correlations: readonly number[]): number =>
  correlations.reduce((total, each) => total + 2 * each, -1);

function lengthGiving(variance: number, { weights }: Line): number {
  let [low, high] = [UNCORRELATED, LONGEST];
  for (let round = 0; round < 16; round++) {
    const middle = Math.sqrt(low * high);
    if (varianceOfSum(weights, correlationsOf(middle)) < variance) low = middle;
    else high = middle;
  }
  return low;
}

function lengthAt(knots: readonly Knot[], width: number): number {
  const above = knots.findIndex((knot) => knot.width >= width);
  if (above <= 0) return knots.at(above)!.length;
  const [low, high] = [knots[above - 1], knots[above]];
  return low.length + ((high.length - low.length) * log(width / low.width)) / log(high.width / low.width);
}

/** The filters that measure the correlation: the voxels themselves, then wider ones along the band, then on the sky. */
export const probeBank = (beam: number, [width, height, depth]: Triple): FilterGroup[] => [
  ...gaussianBank([0], [0, ...[4, 20].filter((channels) => 4 * channels < depth)]),
  ...gaussianBank(
    [beam, 2 * beam, 4 * beam].filter((pixels) => 4 * pixels < Math.min(width, height)),
    [0],
  ),
];

export class NoiseShape {
  /** The σ of a standardised voxel, which is near 1. */
  readonly unit: number;
  private readonly sky: Knot[];
  private readonly band: Knot[] = [{ width: 1, length: UNCORRELATED }];
  /** Where filters wide in both ways have more noise than either way predicts, as faint baselines give them. */
  private readonly excesses: { widths: readonly number[]; factor: number }[] = [];

  /** Until measurements say otherwise, the noise is an interferometer's: shared over the beam, and not between channels. */
  constructor(beam: number, probes: ReadonlyMap<Filter, Sampled>, others: ReadonlyMap<Filter, Sampled>) {
    this.sky = [{ width: beam / 2, length: beam / FWHM_PER_SIGMA }];
    this.unit = [...probes].find(([{ widths }]) => `${widths}` === '0,0')?.[1].sigma ?? 1;
    for (const [filter, sampled] of probes) {
      const [pixels, channels] = filter.widths!;
      if (pixels + channels === 0) continue;
      const knots = pixels > 0 ? this.sky : this.band;
      const share = sampled.sigma / this.unit;
      const measured = pixels > 0 ? lengthGiving(share, gaussian(pixels)) : lengthGiving(square(share), filter.line);
      const length = this.departure(filter, sampled) === 0 ? knots.at(-1)!.length : measured;
      // The narrowest measurement also stands for narrower filters.
      if (knots.length === 1) knots[0].length = length;
      knots.push({ width: pixels + channels, length });
    }
    const gaussians = [...others].filter(([{ widths }]) => widths);
    const factors = gaussians.map(([filter, sampled]) => exp(Math.max(0, this.departure(filter, sampled))));
    this.excesses = gaussians.map(([{ widths }], n) => ({ widths: widths!, factor: factors[n] }));
  }

  skyLength(pixels: number): number {
    return lengthAt(this.sky, pixels);
  }

  skyCorrelations(pixels: number): number[] {
    return correlationsOf(this.skyLength(pixels));
  }

  bandCorrelations(channels: number): number[] {
    return correlationsOf(lengthAt(this.band, channels));
  }

  /** The σ of a voxel, raised by the excess of the measured filter that is nearest to these widths. */
  unitAt(pixels: number, channels: number): number {
    if (this.excesses.every(({ factor }) => factor === 1)) return this.unit;
    const floor = this.sky[0].width;
    const distance = ({ widths }: { widths: readonly number[] }): number =>
      2 * square(log((widths[0] + floor) / (pixels + floor))) + square(log((widths[1] + 1) / (channels + 1)));
    return this.unit * this.excesses.reduce((best, each) => (distance(each) < distance(best) ? each : best)).factor;
  }

  /** Of a Gaussian filter. */
  sigmaOf({ widths, line }: Filter): number {
    const [pixels, channels] = widths!;
    const onSky = varianceOfSum(gaussian(pixels).weights, this.skyCorrelations(pixels));
    return (
      this.unitAt(pixels, channels) * onSky * Math.sqrt(varianceOfSum(line.weights, this.bandCorrelations(channels)))
    );
  }

  /** The logarithm of a filter's measured σ over the predicted one, or 0 if that is not significant. */
  private departure(filter: Filter, { sigma, voxels }: Sampled): number {
    const [pixels, channels] = filter.widths!;
    const area = Math.PI * (square(this.skyLength(pixels)) + 2 * square(pixels / FWHM_PER_SIGMA));
    const depth = Math.max(0.75 * channels, 0.75 * sharedOver(this.bandCorrelations(channels)), 1);
    const error = clamp(Math.sqrt((Math.max(area, 3) * depth) / voxels), LEAST_ERROR, 1);
    const departure = log(sigma / this.sigmaOf(filter));
    return Math.abs(departure) > SIGNIFICANCE * error ? departure : 0;
  }
}
