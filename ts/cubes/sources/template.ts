// Templates of sources: a Gaussian on the sky, which rotation may shift from channel to channel, times a line profile.
// They are matched filters from a much finer family than the bank's, so the best one's S/N is the best measure of a faint
// source, and its shape the best mask.
import { range, square, sum } from '../../numeric/linalg.js';
import { erf, exp, log } from '../../numeric/math.js';
import { FWHM_PER_SIGMA, gaussian, type Line } from '../filters.js';
import { type NoiseShape, varianceOfSum } from '../noise-shape.js';

/** A Gaussian on the sky. Its lines are centred on a pixel and half-way to the next, and have those variances. */
export interface Spot {
  pixels: number;
  lines: { start: number; weights: Float32Array }[];
  variances: number[];
  /** The σ in pixels of the source that it matches, as the beam shows it. */
  spread: number;
  bonus: number;
}

export interface Profile {
  kind: 'gaussian' | 'box' | 'horns';
  channels: number;
  /** 0, or a half for one that is centred between channels. */
  middle: number;
  start: number;
  weights: Float32Array;
  sigma: number;
  bonus: number;
}

export interface Template {
  /** To half a pixel, and a whole channel. */
  x: number;
  y: number;
  z: number;
  spot: Spot;
  profile: Profile;
  /** The pixels by which the end of the line in the higher channels is off the centre. The other end is off as far the other way. */
  shear: readonly [number, number];
  /** The filter's σ in standardised voxels, and its value over that, with the source's sign. */
  sigma: number;
  snr: number;
  /** On its squared S/N: that of its spot and its profile, less what its shear costs. */
  bonus: number;
}

/** The sizes of sources before the beam smears them, in beams. */
const SIZES = [0.3, 0.55, 0.8, 1.1, 1.5, 2.1, 3, 4.2, 6, 8.5];
/** Each width is this many times the last, which loses about 1% of the S/N. */
const WIDTH_STEPS = { gaussian: 1.3, box: 1.22, horns: 1.16 };
const NARROWEST = { gaussian: 1.6, box: 6.4, horns: 12.8 };
/** The bonus is zero for the middle of the usual bank. */
const TYPICAL_CHANNELS = 11;
/** Sources grow rarer beyond so many beams. */
const LARGE_FROM = 2;

function profileWeights(kind: Profile['kind'], channels: number, middle: number): Line {
  if (kind === 'gaussian') return gaussian(channels, middle, 2.6);
  const edge = Math.SQRT2 * Math.max(0.8, channels / 16);
  const reach = Math.ceil(channels / 2 + 1.5 * edge);
  const weights = range(2 * reach + 1).map((i) => {
    const away = Math.abs(i - reach);
    const horns = kind === 'horns' ? 2.5 * Math.min(1, square(square((2.2 * away) / channels))) : 0;
    return (1 + horns) * (1 + erf((channels / 2 - away) / edge));
  });
  const total = sum(weights);
  return { start: -reach, weights: weights.map((weight) => weight / total) };
}

/**
 * Noise has as many chances to match a template as templates of its size fit into the cube. As in the bank, a bonus on
 * the squared S/N evens that out, so that their sum is the logarithm of the odds of a source, doubled.
 */
export class TemplateFamily {
  readonly spots: Spot[];
  readonly profiles: Profile[];

  constructor(
    readonly shape: NoiseShape,
    readonly beam: number,
    readonly largest: { pixels: number; channels: number },
  ) {
    const skyVariance = (pixels: number, line = gaussian(pixels)): number =>
      varianceOfSum(line.weights, shape.skyCorrelations(pixels));
    this.spots = SIZES.filter((size) => size < 1.2 || size * beam <= largest.pixels).map((size) => {
      const pixels = size * beam;
      const lines = [0, 0.5].map((middle) => gaussian(pixels, middle));
      const smeared =
        square(pixels / FWHM_PER_SIGMA) + Math.min(square(shape.skyLength(0)), square(beam / FWHM_PER_SIGMA));
      return {
        pixels,
        lines: lines.map(({ start, weights }) => ({ start, weights: Float32Array.from(weights) })),
        variances: lines.map((line) => skyVariance(pixels, line)),
        spread: Math.max(Math.sqrt(smeared), beam / FWHM_PER_SIGMA),
        bonus: 4 * log(skyVariance(beam) / skyVariance(pixels) / Math.max(1, size / LARGE_FROM)),
      };
    });
    const bandSigma = (channels: number, { weights }: Line): number =>
      Math.sqrt(varianceOfSum(weights, shape.bandCorrelations(channels)));
    const typical = bandSigma(TYPICAL_CHANNELS, gaussian(TYPICAL_CHANNELS));
    this.profiles = (['gaussian', 'box', 'horns'] as const).flatMap((kind) => {
      const widest = Math.max(NARROWEST.gaussian, kind === 'gaussian' ? 0.6 * largest.channels : largest.channels);
      const count = Math.floor(log(widest / NARROWEST[kind]) / log(WIDTH_STEPS[kind])) + 1;
      return range(count).flatMap((k) => {
        const channels = NARROWEST[kind] * exp(k * log(WIDTH_STEPS[kind]));
        return (channels < 5 ? [0, 0.5] : [0]).map((middle) => {
          const line = profileWeights(kind, channels, middle);
          const sigma = bandSigma(channels, line);
          return {
            kind,
            channels,
            middle,
            start: line.start,
            weights: Float32Array.from(line.weights),
            sigma,
            bonus: 4 * log(typical / sigma),
          };
        });
      });
    });
  }
}

/** The family as cubes.fitTemplate takes it. A line is its start, the place and the count of its weights, and its σ. */
export function tablesOf({
  spots,
  profiles,
  shape,
}: TemplateFamily): { weights: Float32Array } & Record<'spots' | 'profiles' | 'units', Float64Array> {
  const weights: number[] = [];
  function stored(line: Spot['lines'][0], sigma: number): number[] {
    const first = weights.length;
    weights.push(...line.weights);
    return [line.start, first, line.weights.length, sigma];
  }
  const spotRows = spots.flatMap(({ spread, bonus, lines, variances }) => [
    spread,
    bonus,
    ...lines.flatMap((line, n) => stored(line, Math.sqrt(variances[n]))),
  ]);
  const profileRows = profiles.flatMap((profile) => [
    profile.channels,
    profile.bonus,
    Number(profile.kind === 'gaussian'),
    ...stored(profile, profile.sigma),
  ]);
  const units = spots.flatMap(({ pixels }) => profiles.map(({ channels }) => shape.unitAt(pixels, channels)));
  return {
    spots: Float64Array.from(spotRows),
    profiles: Float64Array.from(profileRows),
    units: Float64Array.from(units),
    weights: Float32Array.from(weights),
  };
}

export type Place = Pick<Template, 'x' | 'y' | 'spot'>;

export const phaseOf = (place: number): number => (2 * place) & 1;
export const skySigma = ({ x, y, spot }: Place): number =>
  Math.sqrt(spot.variances[phaseOf(x)] * spot.variances[phaseOf(y)]);

/** From so many beams a galaxy shows as several faint pieces, while two such galaxies seldom meet by chance. */
const VAST = 2.5;
export const isVast = ({ spot }: Template, beam: number): boolean => spot.pixels > VAST * beam;
