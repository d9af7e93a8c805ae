// Space groups with glide planes, mirrors or an inversion. No chiral molecule has them, so they are considered only for a
// cell too small for a protein. Glide planes show in the absences of whole zones, and an inversion in the intensities' distribution.
import {
  ReflectionSymmetry,
  findSpaceGroup,
  hasInversion,
  laueRotations,
  type SpaceGroup,
} from '../../../crystal/space-group.js';
import { sameGroup, sameMatrix, type RotationGroup } from '../../../crystal/point-group.js';
import { cellVolume } from '../../../crystal/unit-cell.js';
import { range, square, sum } from '../../../numeric/linalg.js';
import { log } from '../../../numeric/math.js';
import { IDENTITY, type Vec3 } from '../../../numeric/vec3.js';
import { intensityMoments } from '../diagnosis/moments.js';
import type { Merged } from '../merged.js';
import type { ZoneEvidence } from '../result-schemas.js';
import type { Setting } from '../setting.js';
import { DECISIVE, absenceScores, indexIn, type Witness } from './absences.js';
import { distinctSettings, type Lattice } from './lattice.js';

/** In Å³, for each rotation and centring: room for some 800 atoms. A protein of 55 residues needs as much. */
const LARGEST_ASYMMETRIC_UNIT = 15_000;

export const isSmallMolecule = ({ cell, group }: Setting): boolean =>
  cellVolume(cell) / (laueRotations(group).length * (group.operators.length / group.primitiveOperators)) <
  LARGEST_ASYMMETRIC_UNIT;

/** The number in International Tables of the last space group of each Laue class. */
const LAST_OF_LAUE_CLASS = [2, 15, 74, 88, 142, 148, 167, 176, 194, 206, 230];
/** A primitive monoclinic cell is chosen for its short axes, and the glide then lies as it falls. */
const OTHER_SETTINGS: Record<number, string> = { 7: 'P 1 n 1', 13: 'P 1 2/n 1', 14: 'P 1 21/n 1' };
/** Groups that have an inversion, but not at their first origin. Refinement programs need it there. */
// prettier-ignore
const TWO_ORIGINS = [
  48, 50, 59, 68, 70, 85, 86, 88, 125, 126, 129, 130, 133, 134, 137, 138, 141, 142, 201, 203, 222, 224, 227, 228,
];

/** Roughly the percentage of small molecules in the commonest groups, by number. It decides where the data do not. */
// prettier-ignore
const FREQUENCY: Record<number, number> = {
  14: 34, 2: 25, 15: 8, 61: 3, 33: 1.4, 9: 1, 62: 1, 60: 0.8, 29: 0.7, 13: 0.6, 148: 0.6, 11: 0.5, 12: 0.5, 7: 0.4, 56: 0.4,
  88: 0.4, 43: 0.3,
};
const RARE = { centric: 0.08, acentric: 0.04 };

/** ⟨|E² − 1|⟩ by Wilson's distributions. Heavy atoms and repeated fragments move a real structure's by about `scatter`. */
const MEAN_DEVIATION = { acentric: 0.736, centric: 0.968, scatter: 0.045 };
/** Noise raises it, so a reflection counts only with a σ below this share of its expected intensity. */
const MOST_NOISE = 0.25;

/** What the distribution of the intensities says of an inversion. */
export interface InversionEvidence {
  /** ⟨|E² − 1|⟩ of general reflections. */
  meanDeviation: number;
  /** ln of the likelihood with an inversion over that without. */
  score: number;
}

/** `merged` is under a Sohncke group. `expected` must allow for anisotropy and weak classes, which imitate an inversion. */
export function inversionEvidence(merged: Merged, expected: (row: number) => number): InversionEvidence {
  const { meanDeviation, reflections } = intensityMoments(merged, expected, MOST_NOISE).acentric;
  const { acentric, centric, scatter } = MEAN_DEVIATION;
  const variance = 1 / reflections + square(scatter);
  return {
    meanDeviation,
    score: (square(meanDeviation - acentric) - square(meanDeviation - centric)) / (2 * variance) || 0,
  };
}

/** The groups other than Sohncke's in the Laue class of `plain`, with its lattice. */
async function achiralGroups(plain: SpaceGroup): Promise<SpaceGroup[]> {
  const place = LAST_OF_LAUE_CLASS.findIndex((last) => plain.number <= last);
  const first = (LAST_OF_LAUE_CLASS[place - 1] ?? 0) + 1;
  const names = range(LAST_OF_LAUE_CLASS[place] + 1)
    .slice(first)
    .flatMap((number) => [number, ...(number in OTHER_SETTINGS ? [OTHER_SETTINGS[number]] : [])]);
  const groups: SpaceGroup[] = [];
  for (const name of names) {
    const group = await findSpaceGroup(name);
    const hasLattice = group.centring.replace('A', 'C') === plain.centring;
    if (group.sohncke || !hasLattice || !sameGroup(laueRotations(group), laueRotations(plain))) continue;
    groups.push(TWO_ORIGINS.includes(group.number) ? await findSpaceGroup(`${group.name.split(':')[0]}:2`) : group);
  }
  return groups;
}

/** Each of those groups on each choice of axes. */
async function achiralSettings(lattice: Lattice, rotations: RotationGroup): Promise<Setting[]> {
  const { setting } = await lattice.laueClass(rotations);
  const byCentring = new Map<string, Setting[]>();
  return (await achiralGroups(setting.group)).flatMap((group) => {
    if (!byCentring.has(group.centring))
      byCentring.set(group.centring, distinctSettings(lattice.placements(group, rotations)));
    return byCentring.get(group.centring)!.map((placed) => ({ ...placed, group }));
  });
}

/** A zone holds tens of absences, so a glide plane is asked for far more evidence than a screw axis can give. */
const GLIDE_EVIDENCE = 4 * DECISIVE;

/**
 * The achiral settings that the data allow, the likeliest first. None unless absences or the distribution rule out every
 * one of the `chiral` settings, as a Sohncke group loses nothing where the two fit alike.
 */
export async function rankAchiralSettings(
  lattice: Lattice,
  rotations: RotationGroup,
  chiral: readonly Setting[],
  witnesses: readonly Witness[],
  inversion: InversionEvidence,
): Promise<Setting[]> {
  const isCentric = inversion.score > DECISIVE;
  const bestChiral = Math.max(...absenceScores(chiral, witnesses));
  const settings = await achiralSettings(lattice, rotations);
  const scores = absenceScores(settings, witnesses);
  const ranked = settings
    .map((setting, i) => ({ setting, absences: scores[i], centric: hasInversion(setting.group) }))
    .filter(({ absences, centric }) => absences > bestChiral + GLIDE_EVIDENCE || (centric && isCentric))
    .map(({ setting, absences, centric }) => {
      const frequency = FREQUENCY[setting.group.number] ?? (centric ? RARE.centric : RARE.acentric);
      const likelihood = absences + (centric ? inversion.score : 0);
      return { setting, likelihood, merit: likelihood + log(frequency) };
    });
  // Settings of one group with the same absences differ only in their axes: the given ones are best, and then the shortest.
  const length = ({ cell, change }: Setting): number =>
    sameMatrix(change, IDENTITY) && lattice.keepsAxes ? 0 : Math.round(1000 * (cell[0] + cell[1] + cell[2]));
  ranked.sort((a, b) => b.merit - a.merit || length(a.setting) - length(b.setting));
  return ranked.filter(({ likelihood }) => likelihood > ranked[0].likelihood - DECISIVE).map(({ setting }) => setting);
}

function zoneName(index: Vec3, { number }: SpaceGroup): string {
  const zero = index.indexOf(0);
  if (zero < 0) return 'hhl';
  // From tetragonal groups on, a and b are alike, and in cubic ones c is too.
  return ['0kl', 'h0l', 'hk0'][number >= 195 || (number >= 75 && zero < 2) ? 0 : zero];
}

/** For each zone in which a setting has a glide plane: how the reflections that it forbids compare with the others. */
export function describeZones(setting: Setting, witnesses: readonly Witness[]): ZoneEvidence[] {
  const symmetry = new ReflectionSymmetry(setting.group);
  const zonal = witnesses
    .filter(({ isAxial }) => !isAxial)
    .map(({ index, iOverSigma }) => ({ hkl: indexIn(setting, index), iOverSigma }))
    .map(({ hkl, iOverSigma }) => ({ zone: zoneName(hkl, setting.group), absent: symmetry.isAbsent(hkl), iOverSigma }));
  const zones = new Set(zonal.filter(({ absent }) => absent).map(({ zone }) => zone));
  return [...zones].sort().map((zone) => {
    const [forbidden, allowed] = [true, false].map((absent) => {
      const signals = zonal.filter((own) => own.zone === zone && own.absent === absent).map((own) => own.iOverSigma);
      return { reflections: signals.length, iOverSigma: sum(signals) / signals.length };
    });
    return { zone, forbidden, allowed };
  });
}
