// How deep a step of the search goes: its resolution, and how many orientations it follows up.
import { square } from '../../numeric/linalg.js';
import { gridPoints } from '../engines.js';
import { ROW } from '../placement/engines.js';
import { resolutionOfCount, sigmaAOf, type Normalised, type Target } from '../placement/target.js';
import { periodOf } from '../placement/translation.js';
import type { ReflectionData } from '../reflections.js';
import type { SearchBody } from './search-body.js';

export interface Depth {
  /** In ångströms. */
  dMin: number;
  mostOrientations: number;
  /** Fewer orientations are taken where they would cost more than about this many seconds of one CPU. */
  seconds: number;
}

export interface Level extends Omit<Depth, 'dMin'> {
  /** The resolution is that at which the rotation function is expected to gain this much log-likelihood. */
  expectedGain: number;
  /** It stays between these, in ångströms. */
  coarsest: number;
  finest: number;
}

/** A copy is sought quickly, and only then more deeply, as most models are found at once. */
export const QUICK: Level = { expectedGain: 30, coarsest: 7, finest: 3.2, mostOrientations: 24, seconds: 2 };
export const THOROUGH: Level = { expectedGain: 100, coarsest: 6, finest: 2.7, mostOrientations: 120, seconds: 5 };
export const EXHAUSTIVE: Level = { expectedGain: 300, coarsest: 5, finest: 0, mostOrientations: 600, seconds: 15 };

/** With fewer reflections, chance correlations rival a weak model's signal. */
const FEWEST_REFLECTIONS = 1200;
const FEWEST_ORIENTATIONS = 8;
/** The expected gain is summed over this many shells of equal width in 1/d. */
const SHELLS = 50;
/** Seconds of one CPU, as measured on WebAssembly. They are fixed, so that no result depends on the machine. */
const COST = { gridPoint: 2e-8, reflection: 2e-7, reflectionAndCopy: 1e-7, reflectionAndPair: 7e-9 };

/** How many reflections, from low resolution up, give the rotation function an expected gain of `wanted`. */
function reflectionsToGain(wanted: number, { rows, dMin, data }: Normalised, { prior }: SearchBody): number {
  const all = rows.length / ROW;
  const copies = data.spaceGroup.primitiveOperators;
  let count = 0;
  let expected = 0;
  for (let middle = 0.5; middle < SHELLS; middle++) {
    if (expected >= wanted && count >= FEWEST_REFLECTIONS) break;
    // Reflections are about evenly spread in 1/d³, and each gains σA⁴ / 2 over the number of symmetry copies.
    const inShell = (3 * all * middle * middle) / (SHELLS * SHELLS * SHELLS);
    const sigmaA = sigmaAOf(prior, square(middle / SHELLS / dMin));
    expected += (inShell * square(square(sigmaA))) / (2 * copies);
    count += inShell;
  }
  return count;
}

export function depthOf(level: Level, component: SearchBody, normalised: Normalised, data: ReflectionData): Depth {
  const { expectedGain, coarsest, finest, mostOrientations, seconds } = level;
  const needed = resolutionOfCount(data, reflectionsToGain(expectedGain, normalised, component));
  return { dMin: Math.max(normalised.dMin, finest, Math.min(coarsest, needed)), mostOrientations, seconds };
}

/** Seconds of one CPU for one orientation's translation function and the scoring of its peaks. */
function translationCost(target: Target): number {
  const copies = target.normalised.data.spaceGroup.primitiveOperators;
  const perReflection = COST.reflectionAndPair * copies * copies + COST.reflectionAndCopy * copies + COST.reflection;
  return COST.gridPoint * gridPoints(periodOf(target)) + (target.rows.length / ROW) * perReflection;
}

/** How many orientations a step follows up, when each is translated in this many space groups. */
export function orientationCount({ mostOrientations, seconds }: Depth, target: Target, groups: number): number {
  const affordable = Math.floor(seconds / (groups * translationCost(target)));
  return Math.max(FEWEST_ORIENTATIONS, Math.min(mostOrientations, affordable));
}
