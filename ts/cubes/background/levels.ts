// Each channel's noise level, and the channels whose patterns would pass the filters.
import { clamp, quantile, range, square } from '../../numeric/linalg.js';
import { addScaled, known, knownMedian, type Tiles } from './tiles.js';

/** With fewer, a source may fill the field, and all channels get one level. */
const FEWEST_TILES = 32;
/** A tile with this many times the mean variance holds a source. */
const RAISED_VARIANCE = 3;
/** A channel has the level of this many around it, unless its own differs by so many standard errors. */
const NEIGHBOURS = 15;
const OWN_LEVEL_SIGNIFICANCE = 3;
/** A tenth of Gaussian noise is this many σ below zero. Emission only adds, so it does not raise that measure. */
const LOWEST_TENTH = 1.2816;

function meanVariance(variances: Float64Array, robust: boolean): number {
  let mean = Infinity;
  for (let round = 0; round < (robust ? 4 : 1); round++) {
    const limit = RAISED_VARIANCE * mean;
    let [total, count] = [0, 0];
    for (let i = 0; i < variances.length; i++)
      if (variances[i] <= limit) {
        total += variances[i];
        count++;
      }
    mean = total / count;
  }
  return mean > 0 ? mean : NaN;
}

const negativeSpread = (means: Float64Array): number => Math.max(0, -quantile(means, 0.1)) / LOWEST_TENTH;

/** Each channel's σ in the tiles' units. The variance within tiles gives its course, which a large source hardly moves. */
export function findLevels({ means, variances }: Tiles, robust: boolean): Float32Array {
  const measured = variances.map(known);
  const own = Float64Array.from(measured, (tiles) => meanVariance(tiles, robust));
  const typical = knownMedian(own);
  const between = knownMedian(
    means.filter((_, z) => z % 4 === 0 || means.length < 64).map((each) => negativeSpread(known(each))),
  );
  const total = typical + square(between || 0) || 1;
  return Float32Array.from(own, (variance, z) => {
    if (measured[z].length < FEWEST_TILES || !variance) return Math.sqrt(total);
    const first = clamp(z - (NEIGHBOURS >> 1), 0, Math.max(0, own.length - NEIGHBOURS));
    const around = knownMedian(own.subarray(first, first + NEIGHBOURS));
    // A tile has few beams, so its variance is uncertain by about two thirds.
    const isOwn = Math.abs(variance / around - 1) > (OWN_LEVEL_SIGNIFICANCE * 0.8) / Math.sqrt(measured[z].length);
    return Math.sqrt((total * (isOwn ? variance : around)) / typical);
  });
}

/** Patterns are looked for in sums over so many channels. */
const PATTERN_WIDTHS = [1, 3, 9];
/** In standard errors of a channel's spread, each of which is this number over the root of its tiles. */
const PATTERN_SIGNIFICANCE = 4.5;
const SPREAD_ERROR = 1.5;
/** A wide pattern has this many times the power in the widest filters that it has in the tiles. */
export const PATTERN_POWER = 3;
/** A pattern's wings are too faint to tell from noise in the tiles, and are taken to fall by this factor a channel. */
const WING_FALL = 3;

/**
 * The factor on each channel's σ that brings its noise after smoothing down to that of the others: the statistics of
 * interference, or of the Milky Way's emission, differ from those of noise only after a filter. NaN for an empty channel.
 */
export function findDamping({ means }: Tiles, levels: Float32Array): Float32Array {
  const damping = Float32Array.from(means, (tiles) => (tiles.some((mean) => mean === mean) ? 1 : NaN));
  if (damping.every(Number.isNaN)) return damping.fill(1);
  const sums = new Float64Array(means[0].length);
  for (const width of PATTERN_WIDTHS.filter((each) => 4 * each < means.length)) {
    const stride = Math.ceil(width / 2);
    const starts = range(Math.floor((means.length - width) / stride) + 1).map((k) => k * stride);
    const windows = starts.map((first) => {
      sums.fill(0);
      for (let z = first; z < first + width; z++)
        if (damping[z] > 0) addScaled(sums, means[z], 1 / (levels[z] * damping[z]));
      const tiles = known(sums);
      return { first, tiles: tiles.length, spread: negativeSpread(tiles) || NaN };
    });
    const typical = knownMedian(windows.map(({ spread }) => spread));
    const factors = new Float32Array(means.length).fill(1);
    for (const { first, tiles, spread } of windows) {
      const excess = spread / typical;
      if (!(tiles >= FEWEST_TILES && excess > 1 + (PATTERN_SIGNIFICANCE * SPREAD_ERROR) / Math.sqrt(tiles))) continue;
      const factor = Math.sqrt(1 + PATTERN_POWER * (square(excess) - 1));
      for (let z = first; z < first + width; z++) factors[z] = Math.max(factors[z], factor);
    }
    factors.forEach((factor, z) => (damping[z] *= factor));
  }
  for (let z = 1; z < damping.length; z++) damping[z] = Math.max(damping[z], damping[z - 1] / WING_FALL || 1);
  for (let z = damping.length - 2; z >= 0; z--) damping[z] = Math.max(damping[z], damping[z + 1] / WING_FALL || 1);
  return damping;
}
