// The Laue group, from how well the intensities that each rotation of the lattice relates agree. The approach is
// Evans's (Acta Cryst. D62, 72, 2006): score each rotation, then each group by all the rotations in and out of it.
import { sum as sumOf } from '../../../numeric/linalg.js';
import { exp, log } from '../../../numeric/math.js';
import { inverse, multiply, type Mat3 } from '../../../numeric/vec3.js';
import { contains, roundMatrix, sameMatrix, type RotationGroup } from '../../../crystal/point-group.js';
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

const LEAST_PAIRS = 5;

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
  const relations = new Uint8Array(24 * 24);
  rotations.forEach((rotation, i) =>
    inverses.forEach((other, j) => (relations[24 * i + j] = numberOf(multiply(other, rotation)))),
  );
  const { params, inputs } = model.forEngines(ERRORS_AS_GIVEN);
  const totals = await set.tally(operatorSumsEngine, { ...params, wilsonStep }, { ...inputs, wilson, relations });
  return rotations.flatMap((rotation, i) => {
    if (numberOf(rotation) !== i) return [];
    const [ww, w, sum, squares, products, noise] = totals.subarray(6 * i);
    const mean = sum / (2 * w);
    const variance = squares / (2 * w) - mean * mean;
    const pairs = ww > 0 && variance > 0 ? Math.min((w * w) / ww, 4 * w) : 0;
    const [cc, expectedCc] =
      pairs < LEAST_PAIRS ? [NaN, NaN] : [(products / w - mean * mean) / variance, 1 - noise / (2 * w) / variance];
    return { rotation, pairs, cc, expectedCc };
  });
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

/**
 * The groups from the most probable down. A true rotation scores about as the other true ones do, at a level that the
 * noise bounds. A false one scores near 0, or, for pseudo-symmetry and twins, anywhere below that level. `lenient` is
 * for data that are not yet scaled, whose true rotations can differ widely.
 */
export function rankLaueGroups(
  scores: OperatorScore[],
  groups: readonly RotationGroup[],
  lenient = false,
): LaueCandidate[] {
  const [floor, spread] = lenient ? [0.15, 0.3] : [0.03, 0.22];
  const measured = scores.filter(({ cc }) => !Number.isNaN(cc));
  const allowed = fisher(
    Math.max(0.3, sumOf(measured.map((s) => s.pairs * s.expectedCc)) / sumOf(measured.map((s) => s.pairs)) || 0),
    floor,
  );
  const levels = Array.from({ length: 24 }, (_, i) => 0.15 + ((fisher(1, floor) - 0.15) * i) / 23);
  const logLikelihood = (rotations: RotationGroup, level: number): number =>
    sumOf(
      measured.map(({ rotation, cc, pairs }) => {
        const [z, sampling] = [fisher(cc, floor), 2 / (pairs - 3)];
        const around = (centre: number, width: number): number =>
          density(z - centre, Math.sqrt(width * width + sampling));
        if (contains(rotations, rotation)) return log(around(level, spread * Math.min(1, level)));
        return log(
          0.7 * around(0, 0.1) +
            0.06 * sumOf([0.15, 0.3, 0.45, 0.6, 0.72].map((share) => around(share * level, 0.1 * level))),
        );
      }),
    ) + log(density(level - allowed, level > allowed ? 0.3 : 0.35 * allowed));
  const table = groups.map((rotations) => levels.map((level) => logLikelihood(rotations, level)));
  const best = Math.max(...table.flat());
  // Without evidence either way, the lower symmetry is the safe one.
  const weights = table.map((row, i) => sumOf(row.map((value) => exp(value - best))) / Math.sqrt(groups[i].length));
  return groups
    .map((rotations, i) => ({ rotations, probability: weights[i] / sumOf(weights) }))
    .sort((a, b) => b.probability - a.probability);
}
