// Screw axes and glide planes, from the reflections that they would extinguish.
import { ReflectionSymmetry } from '../../../crystal/space-group.js';
import { sum as sumOf } from '../../../numeric/linalg.js';
import { exp, log } from '../../../numeric/math.js';
import { apply, inverse, multiply, scale, type Vec3 } from '../../../numeric/vec3.js';
import { MERGED } from '../engines.js';
import type { Merged, WilsonCurve } from '../merged.js';
import type { AxisEvidence } from '../result-schemas.js';
import type { Setting } from '../setting.js';
import { type WeakClass, classFactor } from './pseudo-translation.js';

/** A reflection that some operator leaves in place, under the indices as given. */
export interface Witness {
  index: Vec3;
  iOverSigma: number;
  /** Whether it lies on an axis, and not only in a zone. */
  isAxial: boolean;
  /** ln of the likelihood if it is absent over that if it is present. */
  absence: number;
}

/** Hypotheses within this ln likelihood of the best, a factor of 20, are not ruled out. */
export const DECISIVE = 3;

const gaussian = (x: number, deviation: number): number =>
  exp((-x * x) / (2 * deviation * deviation)) / (2.5066 * deviation);

/**
 * An absent reflection can pick up a little from its neighbours' tails or from multiple scattering. These are the variances
 * of that. A zone has so many reflections that it can allow more, as electrons need.
 */
const STRAY = { axial: 1e-5, zonal: 4e-4 };
/** A zone's reflections with a larger σ, as a share of the expected intensity, would only add up the errors of that. */
const MOST_ZONAL_NOISE = 0.3;

/** All arguments are in units of the expected intensity. */
function absenceScore(intensity: number, sigma: number, strayVariance: number): number {
  const blur = Math.sqrt(sigma * sigma + strayVariance);
  const absent =
    0.95 * gaussian(intensity, 1.2 * blur) +
    0.05 / (Math.PI * 3 * blur * (1 + (intensity * intensity) / (9 * blur * blur)));
  // Wilson's centric density, which is the more generous to weak reflections, blurred by the error.
  const at = (x: number): number => gaussian(Math.sqrt(x), 1) / Math.sqrt(x);
  const present =
    intensity > blur ? at(intensity) : at(blur) * exp((-(intensity - blur) * (intensity - blur)) / (4 * blur * blur));
  const ratio = blur > 1 ? 0 : log(absent / (present + 1e-300));
  return Math.max(-6, Math.min(2.5, ratio));
}

/**
 * `merged` is in `setting`. Zones are needed only for glide planes, and are taken if `inZone` gives their rows' mean
 * intensities. A reflection of a weak class is not absent for being weak.
 */
export function witnessesOf(
  merged: Merged,
  setting: Setting,
  wilson: WilsonCurve,
  weakClasses: readonly WeakClass[],
  inZone?: (row: number) => number,
): Witness[] {
  const toGiven = inverse(setting.change);
  const witnesses: Witness[] = [];
  for (let row = 0; row < merged.count; row++) {
    const epsilon = merged.at(row, MERGED.epsilon);
    const isAxial = epsilon > 1;
    if (merged.at(row, MERGED.absent) || !(isAxial || (inZone && merged.at(row, MERGED.centric)))) continue;
    const index = apply(toGiven, merged.index(row));
    const intensity = merged.at(row, MERGED.intensity);
    const sigma = merged.at(row, MERGED.sigma);
    const factor = classFactor(weakClasses, index);
    const expected = isAxial
      ? epsilon * factor * wilson.at(merged.at(row, MERGED.inverseDSquared))
      : factor * inZone!(row);
    if (!isAxial && sigma > MOST_ZONAL_NOISE * expected && intensity < expected) continue;
    const absence = absenceScore(intensity / expected, sigma / expected, isAxial ? STRAY.axial : STRAY.zonal);
    witnesses.push({ index, iOverSigma: intensity / sigma, isAxial, absence });
  }
  return witnesses;
}

export const indexIn = ({ change }: Pick<Setting, 'change'>, index: Vec3): Vec3 =>
  apply(change, index).map((value) => Math.round(value) + 0) as unknown as Vec3;

/** For each setting, ln of the likelihood of its absences over that of none. */
export function absenceScores(settings: readonly Setting[], witnesses: readonly Witness[]): number[] {
  const axial = witnesses.filter(({ isAxial }) => isAxial);
  return settings.map((setting) => {
    const symmetry = new ReflectionSymmetry(setting.group);
    const concerned = setting.group.sohncke ? axial : witnesses;
    return sumOf(concerned.map(({ index, absence }) => (symmetry.isAbsent(indexIn(setting, index)) ? absence : 0)));
  });
}

/** The settings that the absences do not rule out, in the order given. */
export function survivors(settings: readonly Setting[], witnesses: readonly Witness[]): Setting[] {
  const scores = absenceScores(settings, witnesses);
  const best = Math.max(...scores);
  return settings.filter((_, i) => scores[i] > best - DECISIVE);
}

const AXES: Record<string, Vec3> = { h00: [1, 0, 0], '0k0': [0, 1, 0], '00l': [0, 0, 1] };

/** For each distinct axis of `chosen` along which `all` the hypotheses differ: what the `possible` ones say. */
export function describeAxes(
  chosen: Setting,
  possible: readonly Setting[],
  all: readonly Setting[],
  witnesses: readonly Witness[],
): AxisEvidence[] {
  const symmetry = new ReflectionSymmetry(chosen.group);
  const periodsOf = (settings: readonly Setting[], axis: Vec3): number[] => {
    const periods = settings.map(({ group, change }) => {
      const [own, there] = [new ReflectionSymmetry(group), { change: multiply(change, inverse(chosen.change)) }];
      return [1, 2, 3, 4, 6].find((n) => !own.isAbsent(indexIn(there, scale(axis, n)))) ?? 12;
    });
    return [...new Set(periods)].sort((a, b) => a - b);
  };
  const keyOf = (index: Vec3): string => symmetry.toAsu(index).hkl.join();
  return Object.entries(AXES).flatMap(([name, axis], i, axes) => {
    const allowed = periodsOf(all, axis);
    if (allowed.length < 2 || axes.slice(0, i).some(([, earlier]) => keyOf(earlier) === keyOf(axis))) return [];
    const reflections = witnesses
      .filter(({ isAxial }) => isAxial)
      .map(({ index, iOverSigma }) => ({ hkl: indexIn(chosen, index), iOverSigma }))
      .map(({ hkl, iOverSigma }) => ({ hkl, index: Math.max(...hkl.map(Math.abs)), iOverSigma }))
      .filter(({ hkl, index }) => keyOf(hkl) === keyOf(scale(axis, index)))
      .map(({ index, iOverSigma }) => ({ index, iOverSigma }))
      .sort((a, b) => a.index - b.index);
    const periods = periodsOf(possible, axis);
    const decided = periods[0] === allowed[0] ? 'no screw axis' : `screw axis: ${'hkl'[i]} = ${periods[0]}n`;
    const verdict =
      periods.length === 1
        ? decided
        : reflections.length
          ? 'undecided: too few or too weak'
          : 'undecided: not measured';
    return { axis: name, periods, verdict, reflections };
  });
}
