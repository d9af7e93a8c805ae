// ΔCC½: what each crystal adds to the agreement of its own reflections, once all are on one scale (Assmann, Brehm and
// Diederichs, J. Appl. Cryst. 49, 1021, 2016). A weak crystal adds little, but only an unlike one takes away.
import { median, range, square } from '../../../numeric/linalg.js';
import { crystalOfFrames } from '../dataset.js';
import { CRYSTAL_SUMS, crystalSumsEngine } from '../engines.js';
import type { ReflectionSet } from '../reflection-set.js';
import type { Scaling } from '../scaling/scaling.js';

export interface Contribution {
  /** CC½ with the crystal less that without it. NaN where too few of its reflections have two other observations. */
  deltaCcHalf: number;
  /** The variance of its intensities about the others' that the errors do not explain, over the squared mean intensity. */
  excess: number;
  /** The share of all the reflections that it alone has. */
  alone: number;
}

const LEAST_COMPARED = 30;
/** The fitted relative error grows to take in unlike crystals, so it is held to this, which a sound crystal stays under. */
const MOST_RELATIVE_ERROR = 0.05;

/** By the σ–τ method: from the variance of the means, and the mean of their own variances. */
function ccHalfOf(weight: number, sum: number, squares: number, variances: number): number {
  const spread = squares / weight - square(sum / weight);
  return (spread - variances / weight) / (spread + variances / weight);
}

export async function contributionsOf(set: ReflectionSet, scaling: Scaling, crystals: number): Promise<Contribution[]> {
  const { model, errors, signalLimit } = scaling;
  const { wilson, wilsonStep } = scaling.wilson;
  const { params, inputs } = model.forEngines({ ...errors, b: Math.min(errors.b, MOST_RELATIVE_ERROR / errors.a) });
  const totals = await set.tally(
    crystalSumsEngine,
    { ...params, wilsonStep, signalLimit, crystals },
    { ...inputs, wilson, crystalOfFrame: crystalOfFrames(model.sweeps) },
  );
  return range(crystals).map((crystal) => {
    const of = (name: (typeof CRYSTAL_SUMS)[number]): number =>
      totals[crystal * CRYSTAL_SUMS.length + CRYSTAL_SUMS.indexOf(name)];
    const delta =
      ccHalfOf(of('weight'), of('sumWith'), of('squaresWith'), of('varianceWith')) -
      ccHalfOf(of('weight'), of('sumWithout'), of('squaresWithout'), of('varianceWithout'));
    return {
      deltaCcHalf: of('compared') < LEAST_COMPARED ? NaN : delta,
      excess: of('excess') / of('excessWeight'),
      alone: of('alone') / set.uniques,
    };
  });
}

/**
 * A crystal that lowers CC½ goes if its excess is above `excess`, which is a correlation of 0.98 with the rest, and this many
 * times the median one. One that alone has `needed` of the reflections stays, unless its excess is `gross`.
 */
const HARMFUL = { excess: 0.04, overUsual: 2.5, needed: 0.1, gross: 0.3 };

/** The worst of `members`, and those nearly as bad. Any others may only suffer from these, and are judged again later. */
export function harmfulCrystals(contributions: readonly Contribution[], members: readonly number[]): number[] {
  const usual = median(members.map((crystal) => contributions[crystal].excess || 0));
  const harmful = members.filter((crystal) => {
    const { deltaCcHalf, excess, alone } = contributions[crystal];
    const isUnlike = excess > Math.max(HARMFUL.excess, HARMFUL.overUsual * usual);
    return deltaCcHalf < 0 && isUnlike && (alone < HARMFUL.needed || excess > HARMFUL.gross);
  });
  harmful.sort((a, b) => contributions[b].excess - contributions[a].excess);
  return harmful.filter((crystal) => contributions[crystal].excess > contributions[harmful[0]].excess / 2);
}
