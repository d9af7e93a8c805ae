// The template that best matches a source: a Gaussian on the sky, times a line profile. It is a matched filter from a
// much finer family than the bank's, so its S/N is the best measure of a faint source, and its shape the best mask.
import { range, square, sum } from '../../numeric/linalg.js';
import { erf, exp, log } from '../../numeric/math.js';
import type { Block, Box, Triple } from '../box.js';
import { FWHM_PER_SIGMA, gaussian, type Line } from '../filters.js';
import { type NoiseShape, varianceOfSum } from '../noise-shape.js';
import type { Mask } from './mask.js';

/** A Gaussian on the sky. Its lines are centred on a pixel and half-way to the next, and have those variances. */
interface Spot {
  pixels: number;
  lines: { start: number; weights: Float64Array }[];
  variances: number[];
  /** The σ in pixels of the source that it matches, as the beam shows it. */
  spread: number;
  bonus: number;
}

interface Profile {
  kind: 'gaussian' | 'box' | 'horns';
  channels: number;
  /** 0, or a half for one that is centred between channels. */
  middle: number;
  start: number;
  weights: Float64Array;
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
  /** The filter's σ in standardised voxels, and its value over that, with the source's sign. */
  sigma: number;
  snr: number;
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
/** A rotating disc has at least this share of its horns' brightness between them. With less, they are two lines. */
const LEAST_MIDDLE = 0.08;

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
    const skyVariance = (pixels: number, line = gaussian(pixels)): number => varianceOfSum(line.weights, shape.skyCorrelations(pixels));
    this.spots = SIZES.filter((size) => size < 1.2 || size * beam <= largest.pixels).map((size) => {
      const pixels = size * beam;
      const lines = [0, 0.5].map((middle) => gaussian(pixels, middle));
      const smeared = square(pixels / FWHM_PER_SIGMA) + Math.min(square(shape.skyLength(0)), square(beam / FWHM_PER_SIGMA));
      return {
        pixels,
        lines: lines.map(({ start, weights }) => ({ start, weights: Float64Array.from(weights) })),
        variances: lines.map((line) => skyVariance(pixels, line)),
        spread: Math.max(Math.sqrt(smeared), beam / FWHM_PER_SIGMA),
        bonus: 4 * log(skyVariance(beam) / skyVariance(pixels) / Math.max(1, size / LARGE_FROM)),
      };
    });
    const bandSigma = (channels: number, { weights }: Line): number => Math.sqrt(varianceOfSum(weights, shape.bandCorrelations(channels)));
    const typical = bandSigma(TYPICAL_CHANNELS, gaussian(TYPICAL_CHANNELS));
    this.profiles = (['gaussian', 'box', 'horns'] as const).flatMap((kind) => {
      const widest = Math.max(NARROWEST.gaussian, kind === 'gaussian' ? 0.6 * largest.channels : largest.channels);
      const count = Math.floor(log(widest / NARROWEST[kind]) / log(WIDTH_STEPS[kind])) + 1;
      return range(count).flatMap((k) => {
        const channels = NARROWEST[kind] * exp(k * log(WIDTH_STEPS[kind]));
        return (channels < 5 ? [0, 0.5] : [0]).map((middle) => {
          const line = profileWeights(kind, channels, middle);
          const sigma = bandSigma(channels, line);
          return { kind, channels, middle, start: line.start, weights: Float64Array.from(line.weights), sigma, bonus: 4 * log(typical / sigma) };
        });
      });
    });
  }
}

/** The squared S/N with its bonuses. */
export const meritOf = ({ snr, spot, profile }: Template): number => snr * Math.abs(snr) + spot.bonus + profile.bonus;

type Place = Pick<Template, 'x' | 'y' | 'spot'>;

const phaseOf = (place: number): number => (2 * place) & 1;
export const skySigma = ({ x, y, spot }: Place): number => Math.sqrt(spot.variances[phaseOf(x)] * spot.variances[phaseOf(y)]);

/** The sum of `weights` times a row of `length` values at `row`, when the first weight falls on its element `first`. */
function weighted(weights: Float64Array, values: Float32Array, row: number, length: number, first: number): number {
  const end = Math.min(weights.length, length - first);
  let total = 0;
  for (let i = Math.max(0, -first); i < end; i++) total += weights[i] * values[row + first + i];
  return total;
}

/** The weighted mean under a spot of each of `count` planes of a box's size. */
export function underSpot({ origin, size }: Box, values: Float32Array, count: number, { x, y, spot }: Place): Float32Array {
  const across = spot.lines[phaseOf(x)];
  const down = spot.lines[phaseOf(y)];
  const left = Math.floor(x) + across.start - origin[0];
  const top = Math.floor(y) + down.start - origin[1];
  const endRow = Math.min(down.weights.length, size[1] - top);
  const means = new Float32Array(count);
  for (let plane = 0; plane < count; plane++)
    for (let j = Math.max(0, -top); j < endRow; j++)
      means[plane] += down.weights[j] * weighted(across.weights, values, (plane * size[1] + top + j) * size[0], size[0], left);
  return means;
}

function addPlane(map: Float32Array, values: Float32Array, first: number, weight: number): void {
  for (let i = 0; i < map.length; i++) map[i] += weight * values[first + i];
}

/** The weighted mean of each pixel under a template's profile. */
export function underProfile({ origin, size, values }: Block, { z, profile }: Pick<Template, 'z' | 'profile'>): Float32Array {
  const map = new Float32Array(size[0] * size[1]);
  const front = z + profile.start - origin[2];
  for (let k = Math.max(0, -front); k < Math.min(profile.weights.length, size[2] - front); k++)
    addPlane(map, values, (front + k) * map.length, profile.weights[k]);
  return map;
}

const underProfileAt = (spectrum: Float32Array, { weights, start }: Profile, z: number): number =>
  weighted(weights, spectrum, 0, spectrum.length, z + start);

/** The channel where a profile matches a spectrum best, of those where it covers `start`. */
function bestCentre(spectrum: Float32Array, profile: Profile, start: number): number {
  const step = Math.ceil(profile.channels / 16);
  const reach = step * Math.floor((profile.channels / 2 + 3) / step);
  let highest = -Infinity;
  let centre = start;
  for (let z = start - reach; z <= start + reach && z < spectrum.length; z += step) {
    const value = z < 0 ? -Infinity : underProfileAt(spectrum, profile, z);
    if (value <= highest) continue;
    highest = value;
    centre = z;
  }
  return centre;
}

function isHollow(spectrum: Float32Array, centre: number, { kind, channels }: Profile): boolean {
  if (kind === 'gaussian') return false;
  const meanOf = (from: number, to: number): number => {
    const part = spectrum.subarray(Math.max(0, Math.round(centre + from * channels)), Math.max(0, Math.round(centre + to * channels) + 1));
    return sum(part) / part.length || 0;
  };
  return meanOf(-0.2, 0.2) < (LEAST_MIDDLE * (meanOf(-0.5, -0.25) + meanOf(0.25, 0.5))) / 2;
}

/** Finds the best template for a source of a sign at a place in a block of standardised voxels. */
export class TemplateFit {
  constructor(
    private readonly family: TemplateFamily,
    private readonly block: Block,
    private readonly sign: number,
    private readonly start: Triple,
  ) {}

  /** From a few sizes, and then by turns on the sky and along the band. */
  best(): Template {
    const [x, y] = this.start;
    const starts = this.family.spots.filter((_, n) => [0, 3, 5].includes(n));
    let best = starts.map((spot) => this.bestProfile({ x, y, spot })).reduce((a, b) => (meritOf(b) > meritOf(a) ? b : a));
    for (let round = 0; round < 3; round++) {
      const moved = this.bestSpot(best);
      if (moved.x === best.x && moved.y === best.y && moved.spot === best.spot) break;
      best = this.bestProfile(moved);
    }
    return best;
  }

  private templateOf({ x, y, spot }: Place, z: number, profile: Profile, value: number): Template {
    const sigma = this.family.shape.unitAt(spot.pixels, profile.channels) * skySigma({ x, y, spot }) * profile.sigma;
    return { x, y, z, spot, profile, sigma, snr: value / sigma };
  }

  /** Tries every profile at every channel where it covers the start. */
  private bestProfile(place: Place): Template {
    const { block, family, sign } = this;
    const spectrum = underSpot(block, block.values, block.size[2], place).map((value) => sign * value);
    const start = this.start[2] - block.origin[2];
    let best: Template | undefined;
    for (const profile of family.profiles) {
      const centre = bestCentre(spectrum, profile, start);
      const tried = this.templateOf(place, centre + block.origin[2], profile, underProfileAt(spectrum, profile, centre));
      if (!best || (meritOf(tried) > meritOf(best) && !isHollow(spectrum, centre, profile))) best = tried;
    }
    return best!;
  }

  /** Climbs in place and size, staying near enough to the start that the source is still the same. */
  private bestSpot(from: Template): Template {
    const { block, family, sign, start } = this;
    const map = underProfile(block, from);
    for (let best = from; ; ) {
      const { x, y, spot } = best;
      const size = family.spots.indexOf(spot);
      const step = Math.max(0.5, Math.round(spot.spread / 2) / 2);
      const moves = [
        ...[-step, step].flatMap((by) => [
          { x: x + by, y, spot },
          { x, y: y + by, spot },
        ]),
        ...family.spots.filter((_, n) => Math.abs(n - size) === 1).map((other) => ({ x, y, spot: other })),
      ].filter((move) => square(move.x - start[0]) + square(move.y - start[1]) <= square(2 * move.spot.spread + 1));
      const last = best;
      for (const move of moves) {
        const tried = this.templateOf(move, from.z, from.profile, sign * underSpot(block, map, 1, move)[0]);
        if (meritOf(tried) > meritOf(best)) best = tried;
      }
      if (best === last) return best;
    }
  }
}

/** A cylinder about a template: its radius in the source's σ, and its half-length in full widths of each profile. */
export interface Extent {
  radius: number;
  halfLength: Record<Profile['kind'], number>;
}

/** It holds 97% of the flux, with room for a profile that noise has made the fit mistake for another. */
export const APERTURE: Extent = { radius: 2.9, halfLength: { gaussian: 1.1, box: 0.8, horns: 0.7 } };
/** Above this S/N, what the usual aperture loses would be a good part of the flux's error. */
const WIDER_FROM_SNR = 12;

/** It grows as a Gaussian's wings rise above the noise. A disc's line has no such wings. */
export function apertureFor({ snr }: Template): Extent {
  const radius = Math.sqrt(square(APERTURE.radius) + 2 * log(Math.max(1, snr / WIDER_FROM_SNR)));
  return { radius, halfLength: { ...APERTURE.halfLength, gaussian: (APERTURE.halfLength.gaussian * radius) / APERTURE.radius } };
}

/** Where the source is above about a sixth of its peak. */
export const CORE: Extent = { radius: 1.9, halfLength: { gaussian: 0.8, box: 0.55, horns: 0.55 } };

export function cylinderOf({ x, y, z, spot, profile }: Template, extent: Extent, limits: Triple): Mask {
  const radius = extent.radius * spot.spread;
  const reach = extent.halfLength[profile.kind] * profile.channels + 0.25;
  const centre = z + profile.middle;
  const runs: number[] = [];
  for (let k = Math.max(0, Math.ceil(centre - reach)); k <= Math.min(limits[2] - 1, centre + reach); k++)
    for (let j = Math.max(0, Math.ceil(y - radius)); j <= Math.min(limits[1] - 1, y + radius); j++) {
      const half = Math.sqrt(Math.max(0, square(radius) - square(j - y)));
      const first = Math.max(0, Math.ceil(x - half));
      const end = Math.min(limits[0], Math.floor(x + half) + 1);
      if (first < end) runs.push(k, j, first, end);
    }
  return Int32Array.from(runs);
}
