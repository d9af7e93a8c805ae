// The Laue group, from how well the intensities that each rotation of the lattice relates agree. The approach is
// Evans's (Acta Cryst. D62, 72, 2006): score each rotation, then each group by all the rotations in and out of it.
import { contains, isSubgroup, roundMatrix, sameMatrix, type RotationGroup } from '../../../crystal/point-group.js';
import { sum as sumOf } from '../../../numeric/linalg.js';
import { exp, log } from '../../../numeric/math.js';
import { inverse, multiply, type Mat3 } from '../../../numeric/vec3.js';
import { operatorSumsEngine } from '../engines.js';
import type { WilsonCurve } from '../merged.js';
import type { ReflectionSet } from '../reflection-set.js';
import { ERRORS_AS_GIVEN, type ScaleModel } from '../scaling/model.js';
import type { Lattice } from './lattice.js';

export interface OperatorScore {
  /** In the primitive basis. It stands for its inverse too. The identity compares repeats and Friedel mates. */
  rotation: Mat3;
  /** Weak pairs count for less than one. */
  pairs: number;
  cc: number;
  /** What the standard deviations allow. */
  expectedCc: number;
}

export interface LaueCandidate {
  rotations: RotationGroup;
  probability: number;
}

/** A correlation from fewer pairs says nothing. */
const LEAST_PAIRS = 5;
/** The most proper rotations that a lattice has, and the sums that the engine makes for each. */
const MOST_ROTATIONS = 24;
const SUMS_PER_ROTATION = 6;

/** The probability that the crystal has at least these rotations. */
export const supportFor = (rotations: RotationGroup, candidates: readonly LaueCandidate[]): number =>
  sumOf(candidates.map((candidate) => (isSubgroup(rotations, candidate.rotations) ? candidate.probability : 0)));

/** With less support than this, the intensities refute a group. */
export const LEAST_SUPPORT = 0.05;

/** Each pair of intensities has a weight of at most 1. `sum`, `squares` and `noise` count both of its members. */
function scoreOf(
  rotation: Mat3,
  [squaredWeights, weights, sum, squares, products, noise]: Float64Array,
): OperatorScore {
  const mean = sum / (2 * weights);
  const variance = squares / (2 * weights) - mean * mean;
  // Kish's effective number, which many equally faint pairs would overstate.
  const pairs = squaredWeights > 0 && variance > 0 ? Math.min((weights * weights) / squaredWeights, 4 * weights) : 0;
  if (pairs < LEAST_PAIRS) return { rotation, pairs, cc: NaN, expectedCc: NaN };
  const cc = (products / weights - mean * mean) / variance;
  return { rotation, pairs, cc, expectedCc: 1 - noise / (2 * weights) / variance };
}

/** `set` is sorted under the lattice's whole symmetry. */
export async function scoreOperators(
  set: ReflectionSet,
  lattice: Lattice,
  model: ScaleModel,
  { wilson, wilsonStep }: WilsonCurve,
): Promise<OperatorScore[]> {
  const rotations = lattice.rotationsOf(set.setting);
  const inverses = rotations.map((rotation) => roundMatrix(inverse(rotation)));
  const numberOf = (m: Mat3): number =>
    rotations.findIndex((rotation, i) => sameMatrix(rotation, m) || sameMatrix(inverses[i], m));
  const relations = new Uint8Array(MOST_ROTATIONS * MOST_ROTATIONS);
  rotations.forEach((rotation, i) =>
    inverses.forEach((other, j) => (relations[MOST_ROTATIONS * i + j] = numberOf(multiply(other, rotation)))),
  );
  const { params, inputs } = model.forEngines(ERRORS_AS_GIVEN);
  const totals = await set.tally(operatorSumsEngine, { ...params, wilsonStep }, { ...inputs, wilson, relations });
  return rotations.flatMap((rotation, i) =>
    numberOf(rotation) === i ? [scoreOf(rotation, totals.subarray(SUMS_PER_ROTATION * i))] : [],
  );
}

/** Fisher's z, after a floor of systematic error: whether a CC is 0.99 or 0.999 says nothing about symmetry. */
function fisher(cc: number, floor: number): number {
  const r = Math.max(-0.9, Math.min(1, cc)) / (1 + floor);
  return log((1 + r) / (1 - r)) / 2;
}

/** Student's density with six degrees of freedom. */
function density(x: number, deviation: number): number {
  const q = 1 + (x * x) / (6 * deviation * deviation);
  return 0.383 / (deviation * q * q * q * Math.sqrt(q));
}

/** `floor` is that of `fisher`, and `spread` how much the z of true rotations differ. Before scaling they can differ widely. */
const AGREEMENT = { scaled: { floor: 0.03, spread: 0.22 }, unscaled: { floor: 0.15, spread: 0.3 } };
/** The common z of the true rotations is unknown, so it is summed over this many values from `lowest` up. */
const LEVELS = { count: 24, lowest: 0.15 };
/** The level is expected where the noise allows, taken as a CC of at least `leastCc`. These are the widths of that prior. */
const LEVEL_PRIOR = { leastCc: 0.3, above: 0.3, shareBelow: 0.35 };
/**
 * A false rotation mostly scores near 0. Under pseudo-symmetry or twinning it scores some share of the true ones' level,
 * and each of these shares has the same chance.
 */
const FALSE_ROTATION = { unrelated: 0.7, width: 0.1, shares: [0.15, 0.3, 0.45, 0.6, 0.72], chanceOfEach: 0.06 };

/** The likelihood of one rotation's z, if it is true or if it is false. */
function likelihoodOf(z: number, pairs: number, isTrue: boolean, level: number, spread: number): number {
  const samplingVariance = 2 / (pairs - 3);
  const around = (centre: number, width: number): number =>
    density(z - centre, Math.sqrt(width * width + samplingVariance));
  if (isTrue) return around(level, spread * Math.min(1, level));
  const { unrelated, width, shares, chanceOfEach } = FALSE_ROTATION;
  return (
    unrelated * around(0, width) + chanceOfEach * sumOf(shares.map((share) => around(share * level, width * level)))
  );
}

/** The z that the standard deviations allow a true rotation. */
function allowedLevel(scores: readonly OperatorScore[], floor: number): number {
  const meanCc =
    sumOf(scores.map(({ pairs, expectedCc }) => pairs * expectedCc)) / sumOf(scores.map(({ pairs }) => pairs));
  return fisher(Math.max(LEVEL_PRIOR.leastCc, meanCc || 0), floor);
}

/** The groups from the most probable down. A true rotation scores about as the other true ones do, at a level that the noise bounds. */
export function rankLaueGroups(
  scores: OperatorScore[],
  groups: readonly RotationGroup[],
  data: keyof typeof AGREEMENT = 'scaled',
): LaueCandidate[] {
  const { floor, spread } = AGREEMENT[data];
  const measured = scores.filter(({ cc }) => !Number.isNaN(cc));
  const allowed = allowedLevel(measured, floor);
  const { count, lowest } = LEVELS;
  const levels = Array.from({ length: count }, (_, i) => lowest + ((fisher(1, floor) - lowest) * i) / (count - 1));
  function logPosterior(rotations: RotationGroup, level: number): number {
    const likelihoods = measured.map(({ rotation, cc, pairs }) =>
      likelihoodOf(fisher(cc, floor), pairs, contains(rotations, rotation), level, spread),
    );
    const priorWidth = level > allowed ? LEVEL_PRIOR.above : LEVEL_PRIOR.shareBelow * allowed;
    return sumOf(likelihoods.map((likelihood) => log(likelihood))) + log(density(level - allowed, priorWidth));
  }
  const table = groups.map((rotations) => levels.map((level) => logPosterior(rotations, level)));
  const best = Math.max(...table.flat());
  // Without evidence either way, the lower symmetry is the safe one.
  const weights = table.map((row, i) => sumOf(row.map((value) => exp(value - best))) / Math.sqrt(groups[i].length));
  return groups
    .map((rotations, i) => ({ rotations, probability: weights[i] / sumOf(weights) }))
    .sort((a, b) => b.probability - a.probability);
}
