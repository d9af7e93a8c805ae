// The distributions of test statistics over toys. A hypothesis's toys are drawn with the other parameters fitted to the
// data under it, and repeat every auxiliary measurement.
import { AnalysisError } from '../../base/errors.js';
import type { Context } from '../model/rows.js';
import type { Ratios } from './asymptotic.js';
import { holding } from './experiment.js';
import { freeRequest, nameOf, twoSided } from './profile-ratio.js';

/** Fits end within this of their minimum, so statistics that differ by less are equal, as those of equal counts are. */
const TIE = 1e-4;
/** Shares of the toys whose fits may fail without a warning, and at all. */
const FAILED = { notable: 0.005, most: 0.05 };

export interface ToyPlan {
  ratios: Ratios;
  toys: number;
  context: Context;
}

export interface Question {
  /** The μ of the toys, and those at which the statistic is wanted. */
  truth: number;
  tested: readonly number[];
  stream: number;
  isOneSided: boolean;
}

/** For each tested μ, the toys' statistics in rising order. */
export async function toyStatistics(
  { ratios, toys, context }: ToyPlan,
  { truth, tested, stream, isOneSided }: Question,
): Promise<Float64Array[]> {
  const { experiment, place, observed } = ratios;
  const [atTruth, ...atTested] = await observed.fitsAt([truth, ...tested]);
  const stage = `toys at ${nameOf(ratios)} = ${+truth.toPrecision(3)}`;
  const [free, ...held] = await experiment.toys({
    truth: atTruth.x,
    stream,
    count: toys,
    fits: [
      freeRequest(ratios, atTruth.x),
      ...atTested.map(({ x }, k) => holding(freeRequest(ratios, x), place, tested[k])),
    ],
    watched: place,
    advance: (done) => context.progress(stage, done, toys),
  });
  return held.map(({ nll }, k) => {
    const all = nll.map((value, toy) =>
      isOneSided && free.values[toy] > tested[k] && free.nll[toy] < Infinity ? 0 : twoSided(value, free.nll[toy]),
    );
    const fitted = all.filter((statistic) => !Number.isNaN(statistic));
    const failed = 1 - fitted.length / toys;
    if (failed > FAILED.most)
      throw new AnalysisError(
        `${toys - fitted.length} of the ${toys} ${stage} could not be fitted. Limit the parameters`,
      );
    if (failed > FAILED.notable)
      context.warn(`over ${100 * FAILED.notable}% of some toys could not be fitted, and are left out`);
    return fitted.sort();
  });
}

/** The share of rising statistics that are at least this one. */
export function tailOf(statistics: Float64Array, least: number): number {
  let first = 0;
  for (let end = statistics.length; first < end;) {
    const middle = (first + end) >> 1;
    if (statistics[middle] >= least - TIE) end = middle;
    else first = middle + 1;
  }
  return 1 - first / statistics.length;
}
