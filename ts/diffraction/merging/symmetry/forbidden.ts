// Whether the reflections that a space group forbids are really absent.
import { MERGED } from '../engines.js';
import type { Merged, WilsonCurve } from '../merged.js';

/** A reflection shows itself beyond this many σ, and this share of the mean intensity. Tails and multiple scattering give less. */
const PRESENT = { sigmas: 5, share: 0.3 };
/** A group is refuted by this many, if they are this share of those that could have shown. One false screw axis of three gives 0.2. */
const REFUTING = { count: 4, share: 0.15 };

/** How many forbidden reflections were measured well enough to judge, and how many of those are there. */
export interface Forbidden {
  judged: number;
  present: number;
}

export function countForbidden(all: Merged, wilson: WilsonCurve): Forbidden {
  const forbidden = { judged: 0, present: 0 };
  for (let row = 0; row < all.count; row++) {
    if (!all.at(row, MERGED.absent)) continue;
    const usual = all.at(row, MERGED.epsilon) * wilson.at(all.at(row, MERGED.inverseDSquared));
    const noise = PRESENT.sigmas * all.at(row, MERGED.sigma);
    const isPresent = all.at(row, MERGED.intensity) > Math.max(noise, PRESENT.share * usual);
    forbidden.judged += Number(isPresent || usual > noise);
    forbidden.present += Number(isPresent);
  }
  return forbidden;
}

export const refutesGroup = ({ judged, present }: Forbidden): boolean =>
  present >= REFUTING.count && present >= REFUTING.share * judged;
