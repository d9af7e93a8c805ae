// What one step of a search finds, and the tests that a copy must pass to be accepted.
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { Scored } from '../placement/target.js';
import type { NullTest } from '../result-schemas.js';
import type { Orientation } from './rotation.js';

/** A pose in a space group. */
export interface Candidate {
  group: SpaceGroup;
  pose: Scored;
  /** The log-likelihood that it adds to that of the copies already placed (LLG). */
  gain: number;
  /** The z-scores of its peaks in the rotation and translation functions (RFZ and TFZ). */
  rotationZ: number;
  translationZ: number;
  /** The share of its trace that clashes. */
  clashes: number;
}

export type Rival = Pick<Candidate, 'group' | 'pose' | 'gain' | 'clashes'>;

export interface Step {
  /** They are distinct, and the best comes first. There are none if every pose clashes. */
  candidates: Candidate[];
  /** The best candidate against random orientations, on the scale √(2·gain). Absent if there is none. */
  orientationTest?: NullTest;
  /** The best against its own orientation in random places. Absent if it is not oriented, or where all places are right. */
  placeTest?: NullTest;
  /** A clearly better place for the orientation of the best, which clashes or is in a group that was not searched. */
  rival?: Rival;
  /** The peaks of the rotation function that were followed up. */
  orientations: Orientation[];
  /** The highest TFZ among the poses that were dropped for their clashes. */
  clashingZ: number;
  /** The greatest gain in each group, at the step's own resolution. */
  byGroup: { group: SpaceGroup; gain: number }[];
}

/** A copy needs this z against random orientations. The best of a search's wrong poses reaches about 5. */
export const LEAST_ORIENTATION_Z = 8;
/** Much of that margin is for the roughness of a few replicates. Against this many, wrong poses reach about 3.5, and this z will do. */
export const FIRM_NULL = { replicates: 60, leastZ: 5.5 };
/** It needs this z against its own orientation in random places, which have no search to choose among. */
export const LEAST_PLACE_Z = 5;
/** It must also gain this much. Wrong poses reach about 30, however few translations the null had to choose from. */
export const LEAST_GAIN = 45;

export const neededZ = ({ replicates }: NullTest): number =>
  replicates.length >= FIRM_NULL.replicates ? FIRM_NULL.leastZ : LEAST_ORIENTATION_Z;

/** Whether the orientation of a step's best pose is beyond chance. */
export function isOriented({ orientationTest, candidates }: Step): boolean {
  if (!orientationTest) return false;
  return orientationTest.z >= neededZ(orientationTest) && candidates[0].gain >= LEAST_GAIN;
}

/** Whether its place and its space group are too. */
export function isAcceptable(step: Step): boolean {
  const isPlaced = !step.placeTest || step.placeTest.z >= LEAST_PLACE_Z;
  return isOriented(step) && isPlaced && !step.rival;
}

/** Sorts the greatest gain first. */
export const byGain = (a: { gain: number }, b: { gain: number }): number => b.gain - a.gain;
