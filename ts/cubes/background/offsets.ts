// Offsets and ripples that whole channels share. A galaxy raises some regions of the field; only these raise them all.
import { median, quantile, range, square, thinned } from '../../numeric/linalg.js';
import { addScaled, known, knownMedian, type Tiles } from './tiles.js';

/** With fewer regions of a few tiles each, one source may fill the field. */
const FEWEST_REGIONS = 10;
const FEWEST_TILES = 3;
/** Offsets are looked for in running means over so many channels. */
const WIDTHS = [1, 3, 9, 27];
/** In σ of a region: all but one of them must be this far to one side of zero. Noise does so once in 10⁷. */
const SHIFTED = 0.6;
/** The quartiles of regions that agree are this many σ apart at most, twice the usual, plus a share of their offset. */
const FLAT_SPREAD = 2.7;
const FLAT_SHARE = 0.25;
/** Channels this far apart have independent noise. */
const LAG = 4;
/** So many channels give each tile's level and noise. */
const NOISE_CHANNELS = 96;
const SIGMA_PER_MAD = 1.4826;

const scatter = (values: ArrayLike<number>): number => SIGMA_PER_MAD * median(known(values).map(Math.abs));

function runningMean(values: Float64Array, width: number): Float64Array {
  const means = new Float64Array(values.length);
  for (let z = 0; z < values.length; z++) {
    const first = Math.max(0, Math.min(z - (width >> 1), values.length - width));
    let total = 0;
    let count = 0;
    for (let k = first; k < first + width; k++)
      if (values[k] === values[k]) {
        total += values[k];
        count++;
      }
    means[z] = 2 * count > width ? total / count : NaN;
  }
  return means;
}

/** Each in units of its own σ. */
function allShifted(regions: Float64Array): boolean {
  const sorted = regions.toSorted();
  const spared = regions.length > FEWEST_REGIONS + 3 ? 1 : 0;
  return regions.length >= FEWEST_REGIONS && (sorted[spared] > SHIFTED || sorted.at(-1 - spared)! < -SHIFTED);
}

const isFlat = (regions: Float64Array): boolean =>
  quantile(regions, 0.75) - quantile(regions, 0.25) < FLAT_SPREAD + FLAT_SHARE * Math.abs(median(regions));

/** For each channel, the regions' running means in units of their noise at that width. */
function standardisedMeans(spectra: readonly Float64Array[], sigmas: readonly number[], width: number): Float64Array[] {
  const smoothed = spectra.map((spectrum) => runningMean(spectrum, width));
  const channels = range(spectra[0].length).map((z) => known(smoothed.map((means, n) => means[z] / sigmas[n])));
  // The regions' scatter about one another allows for correlated channels.
  const deviations = channels
    .filter((_, z) => z % width === 0)
    .flatMap((regions) => {
      const middle = middleMean(regions);
      return [...regions].map((value) => value - middle);
    });
  const noise = Math.max(scatter(deviations), 1 / Math.sqrt(width));
  return channels.map((regions) => regions.map((value) => value / noise));
}

/** Fills the NaNs with straight lines between their neighbours. */
function interpolated(values: readonly number[]): number[] {
  return values.map((value, z) => {
    if (value === value) return value;
    const before = values.findLastIndex((other, k) => k < z && other === other);
    const after = values.findIndex((other, k) => k > z && other === other);
    if (before < 0 || after < 0) return values[Math.max(before, after)] ?? 0;
    return values[before] + ((values[after] - values[before]) * (z - before)) / (after - before);
  });
}

/** The mean of the middle half, which favours neither side as the median of an even number would. */
function middleMean(values: Float64Array): number {
  const dropped = values.length >> 2;
  const sorted = values.toSorted();
  let total = 0;
  for (let i = dropped; i < sorted.length - dropped; i++) total += sorted[i];
  return total / (sorted.length - 2 * dropped);
}

/** In standard errors of the skew: a channel that is crowded, and one that may be. */
const CROWDED = 3.5;
const SUSPECT = 1.8;
/** A crowd that hardly shows in the skew cannot raise the regions by this many σ of a tile. */
const BEYOND_A_CROWD = 0.6;

/**
 * An offset moves all tiles alike. A crowd of sources may raise every region too, but it stretches the upper side of
 * the tiles' scatter beyond the lower, which noisy channels and stripes do not. Gives that skew's significance.
 */
function crowding(means: readonly Float32Array[]): number[] {
  const significances = means.map(() => 0);
  const sums = new Float64Array(means[0].length);
  for (const width of WIDTHS.slice(1).filter((each) => 3 * each < means.length))
    for (let first = 0; first + width <= means.length; first += Math.ceil(width / 3)) {
      sums.fill(0);
      for (let z = first; z < first + width; z++) addScaled(sums, means[z], 1);
      const tiles = known(sums);
      const [low, middle, high] = [0.08, 0.5, 0.92].map((share) => quantile(tiles, share));
      const skew = (high + low - 2 * middle) / (high - low);
      for (let z = first; z < first + width; z++)
        significances[z] = Math.max(significances[z], skew * Math.sqrt(tiles.length) || 0);
    }
  return significances;
}

/** From each region's spectrum; undefined if no offset is significant. */
function offsetsOf(spectra: readonly Float64Array[]): Float32Array | undefined {
  const { length } = spectra[0];
  const sigmas = spectra.map((spectrum) => scatter(spectrum.map((value, z) => value - spectrum[z + LAG])) / Math.SQRT2);
  const levels = Float64Array.from(spectra, (spectrum) => middleMean(known(spectrum)));
  const level = middleMean(known(levels));
  const varying = spectra.map((spectrum, n) => spectrum.map((value) => value - levels[n]));
  const scales = WIDTHS.filter((width) => 3 * width < length).map((width) => standardisedMeans(varying, sigmas, width));
  if (!scales.some((channels) => channels.some((each) => allShifted(each) && isFlat(each)))) {
    // A middle mean of n channels has about the error of a mean of n/2, allowing a little for their correlation.
    const inSigmas = levels.map((each, n) => (each / sigmas[n]) * Math.sqrt(known(spectra[n]).length / 2));
    return allShifted(known(inSigmas)) ? new Float32Array(length).fill(level) : undefined;
  }
  // Where the regions disagree there is emission, and the offset comes from the channels on either side.
  const isUneven = (z: number): boolean =>
    scales.slice(0, 3).some((channels) => channels[z].length > 0 && !isFlat(channels[z]));
  const estimates = range(length).map((z) => (isUneven(z) ? NaN : middleMean(known(varying.map((each) => each[z])))));
  return Float32Array.from(interpolated(estimates), (estimate) => level + estimate);
}

function regionMean(channel: Float32Array, tiles: readonly number[]): number {
  const own = new Float64Array(tiles.length);
  let count = 0;
  for (let i = 0; i < tiles.length; i++) if (channel[tiles[i]] === channel[tiles[i]]) own[count++] = channel[tiles[i]];
  return count < FEWEST_TILES ? NaN : middleMean(own.subarray(0, count));
}

/** All zeros unless some offset is significant: to take an estimate off a clean cube would only add its error. */
export function findOffsets({ means, regions }: Tiles): Float32Array {
  const none = new Float32Array(means.length);
  const spectra = regions
    .map((tiles) => Float64Array.from(means, (channel) => regionMean(channel, tiles)))
    .filter((spectrum) => known(spectrum).length > 2 * LAG);
  const rough = spectra.length >= FEWEST_REGIONS && offsetsOf(spectra);
  if (!rough) return none;
  // A continuum would skew the tiles in every channel.
  const sampled = thinned(means, NOISE_CHANNELS);
  const levels = means[0].map((_, tile) => knownMedian(sampled.map((channel) => channel[tile])));
  const varying = means.map((channel) => channel.map((mean, tile) => mean - levels[tile]));
  const skews = crowding(varying);
  const outsideCrowds = (limit: number): Float32Array | undefined =>
    offsetsOf(spectra.map((spectrum) => spectrum.map((value, z) => (skews[z] > limit ? NaN : value))));
  const tileNoise = knownMedian(thinned(varying, 9).map(scatter));
  const isCertain = rough.some((offset) => Math.abs(offset) > BEYOND_A_CROWD * tileNoise) || outsideCrowds(SUSPECT);
  return (isCertain && outsideCrowds(CROWDED)) || none;
}

/** The ratio of the noisiest tenth of the field to the quietest, from which the shape of an offset matters. */
const UNEVEN = 1.4;

/** Whether the offsets rise with the noise, as they do in a cube that was divided by the primary beam. */
export function offsetsFollowNoise(tiles: Tiles, even: Float32Array): boolean {
  const sampled = thinned(tiles.variances, NOISE_CHANNELS);
  const sigmas = tiles.means[0].map((_, tile) => Math.sqrt(knownMedian(sampled.map((channel) => channel[tile]))));
  if (!(quantile(known(sigmas), 0.9) > UNEVEN * quantile(known(sigmas), 0.1))) return false;
  const standardised = tiles.means.map((channel) => channel.map((mean, tile) => mean / sigmas[tile]));
  const scaled = findOffsets({ ...tiles, means: standardised });
  if (!scaled.some(Boolean)) return false;
  // The χ² of the scaled offsets less that of the even ones. A source counts as no more than a tile of 4σ.
  let difference = 0;
  standardised.forEach((channel, z) =>
    channel.forEach((value, tile) => {
      difference += Math.min(square(value - scaled[z]), 16) - Math.min(square(value - even[z] / sigmas[tile]), 16) || 0;
    }),
  );
  return difference < 0;
}
