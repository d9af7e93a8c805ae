// Starts spread over the prior, from which descents look for modes.
import { clamp, range } from '../../numeric/linalg.js';
import { tan } from '../../numeric/math.js';
import { inner, type Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';
import type { Posterior } from '../posterior/posterior.js';
import type { Mode } from './modes.js';
import type { Target } from './sampler.js';

/** A start is the highest of so many draws from the prior, which finds basins far narrower than the starts' spacing. */
const DRAWS_FOR_A_START = 256;
/** Every so many starts, one is a plain draw, for a basin that is wide but low at its rim. */
const PLAIN_EVERY = 4;
/** Without limits, half the values lie within so many standard deviations of the mode, or within its distance from 0. */
const REACH = 10;
/** The points of a line across one parameter's prior: at first, and at most. */
const LINE_POINTS = { first: 256, most: 1 << 17 };
/** A line is resolved once its peaks are this many points apart on average. Noise has one at every third. */
const POINTS_FOR_A_PEAK = 8;
const PEAKS_OF_A_LINE = 16;

/** For each parameter, its value at a share of its prior. */
export type Spread = readonly ((share: number) => number)[];

/** A prior without limits says nothing of where to look, so those values lie in a Cauchy distribution about the mode. */
export function spreadOf({ outer, priors, names }: Posterior, { x, factor }: Mode): Spread {
  return outer.map((parameter, i) => {
    const { low, high } = parameter;
    const { quantile } = priors[names.free.indexOf(parameter)];
    if (quantile) return (share) => clamp(quantile(share), low, high);
    if (Number.isFinite(high - low)) return (share) => low + share * (high - low);
    const scale = Math.max(Math.abs(x[i]), REACH * Math.sqrt(inner(factor[i], factor[i])));
    return (share) => {
      const value = x[i] + scale * tan(Math.PI * (share - 0.5));
      if (value < low) return 2 * low - value;
      return value > high ? 2 * high - value : value;
    };
  });
}

export async function startsFromPrior(
  target: Target,
  spread: Spread,
  count: number,
  random: Random,
): Promise<Vector[]> {
  const starts: Vector[] = [];
  for (let k = 1; k <= count; k++) {
    const draws = range(k % PLAIN_EVERY === 0 ? 1 : DRAWS_FOR_A_START).map(() =>
      spread.map((valueAt) => valueAt(random.uniform())),
    );
    const logs = await target.logs(draws);
    starts.push(draws[logs.indexOf(Math.max(...logs))]);
  }
  return starts;
}

/**
 * The highest peaks along one parameter's whole prior, with the others held at a mode. That is where a frequency's
 * aliases lie, in basins too narrow for draws to hit.
 */
export async function startsAlongLine(
  target: Target,
  spread: Spread,
  { x }: Mode,
  i: number,
  random: Random,
): Promise<Vector[]> {
  for (let count = LINE_POINTS.first; ; count *= 2) {
    // Even steps could keep in time with the ripple, and hide it.
    const points = range(count).map((k) => x.with(i, spread[i]((k + random.uniform()) / count)));
    const logs = await target.logs(points);
    const peaks = range(count).filter((k) => logs[k] > (logs[k - 1] ?? -Infinity) && !(logs[k] <= logs[k + 1]));
    if (POINTS_FOR_A_PEAK * peaks.length > count && count < LINE_POINTS.most) continue;
    return peaks
      .sort((a, b) => logs[b] - logs[a])
      .slice(0, PEAKS_OF_A_LINE)
      .map((k) => points[k]);
  }
}
