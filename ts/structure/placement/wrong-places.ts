// What a body scores in its own orientation but in other places, and in the other groups of its point group.
//
// The right orientation explains much of the data wherever it lies, and a wrong screw axis or hand leaves some of the
// symmetry mates in phase. So a pose that stands out from random orientations may still be wrong.
import { similarGroups, type SpaceGroup } from '../../crystal/space-group.js';
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { apply } from '../../numeric/vec3.js';
import { toCartesian, triple } from '../grid.js';
import { classify } from '../reflections.js';
import type { Pose } from './body.js';
import type { Scored, Target } from './target.js';
import { periodOf, searchTranslations } from './translation.js';

/** A rival must gain this many times as much log-likelihood, and this much more, as equivalent poses refine unequally. */
const CLEARLY_BETTER = { factor: 1.2, margin: 25 };
/** The peaks of each group's translation function that are refined. */
const PEAKS_REFINED = 2;
/** Every screw axis shows among these indices. */
const PROBES = Int32Array.from(range(7 * 7 * 7).flatMap((n) => [n % 7, Math.floor(n / 7) % 7, Math.floor(n / 49)]));

/** The log-likelihood gain that a rival needs to displace a pose that gains `gain`. */
export const gainToBeat = (gain: number): number => CLEARLY_BETTER.factor * Math.max(gain, 0) + CLEARLY_BETTER.margin;

/** Which of a fixed list of reflections a group forbids. */
export const absencesOf = (group: SpaceGroup): Uint8Array => classify(group, PROBES).absent;

/** A group, and then those that differ from it in their screw axes or their hand, but not just in their origin. */
export async function screwVariants(own: SpaceGroup): Promise<SpaceGroup[]> {
  const distinct = new Map<string, SpaceGroup>();
  for (const group of [own, ...(await similarGroups(own))]) {
    const key = `${group.number} ${absencesOf(group).join('')}`;
    if (!distinct.has(key)) distinct.set(key, group);
  }
  return [...distinct.values()];
}

/** The pose at `count` random places in the cell. There are none for a first body in P 1, where every place is right. */
export function randomPlaces(target: Target, pose: Pose, count: number, random: Random): Pose[] {
  if (!periodOf(target).repeats.some(Boolean)) return [];
  const frame = toCartesian(target.normalised.data.cell);
  return range(count).map(() => ({
    ...pose,
    centre: apply(
      frame,
      triple(() => random.uniform()),
    ),
  }));
}

/** The best places for a pose's orientation in a target's group, refined, whether or not they pack. */
export async function bestPlaces(target: Target, pose: Pose, mostStrength: number): Promise<Scored[]> {
  const peaks = await searchTranslations(target, [pose], PEAKS_REFINED);
  return peaks.length ? target.refine(peaks, { steps: 8, mostStrength, tolerance: 0.5 }) : [];
}
