// What of the merged reflections is kept: those that the group allows, within the resolution limit.
import { MERGED } from './engines.js';
import type { Merged } from './merged.js';
import type { MergingOptions } from './options.js';
import type { ResolutionLimit } from './statistics.js';

const MOST_UNCUT = 20_000;

export interface Cut {
  merged: Merged;
  /** A sample that also has the reflections beyond the limit. */
  uncut: Merged;
  limit: ResolutionLimit;
  /** Of 1/d², with the absent reflections: of all the data, and of what the limit leaves. */
  edge: number;
  extentWithAbsences: [number, number];
  /** The observations left out. */
  absent: number;
  beyond: number;
}

/** Takes the absent reflections out of the merged data, and cuts them at their resolution limit. */
export function cut(all: Merged, options: MergingOptions, limitOf: (present: Merged) => ResolutionLimit): Cut {
  const absences: number[] = [];
  let [absent, beyond] = [0, 0];
  const present = all.keep((row) => {
    if (options.rejection === false || !all.at(row, MERGED.absent)) return true;
    absences.push(all.at(row, MERGED.inverseDSquared));
    absent += all.observations(row);
    return false;
  });
  const limit = limitOf(present);
  const greatest = Math.fround(limit.inverseDSquared);
  const edge = absences.reduce((most, value) => Math.max(most, value), present.extent()[1]);
  const uncut = greatest >= edge ? present : present.copyOf(present.sample(MOST_UNCUT));
  const merged =
    greatest >= edge
      ? present
      : present.keep((row) => {
          const inside = present.at(row, MERGED.inverseDSquared) <= greatest;
          if (!inside) beyond += present.observations(row);
          return inside;
        });
  const extentWithAbsences = absences
    .filter((value) => value <= greatest)
    .reduce<[number, number]>(([low, high], value) => [Math.min(low, value), Math.max(high, value)], merged.extent());
  return { merged, uncut, limit, edge, extentWithAbsences, absent, beyond };
}
