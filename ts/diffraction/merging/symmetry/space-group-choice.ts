// The space group within its Laue class: screw axes, and for a small molecule glide planes and an inversion.
import type { RotationGroup } from '../../../crystal/point-group.js';
import { findSpaceGroup, type SpaceGroup } from '../../../crystal/space-group.js';
import type { UnitCell } from '../../../crystal/unit-cell.js';
import { apply, inverse } from '../../../numeric/vec3.js';
import { IntensityModel } from '../diagnosis/anisotropy.js';
import type { Merged, WilsonCurve } from '../merged.js';
import type { AxisEvidence, SymmetryResult } from '../result-schemas.js';
import type { Setting } from '../setting.js';
import { describeAxes, survivors, witnessesOf } from './absences.js';
import { cellDistance, distinctSettings, type Lattice } from './lattice.js';
import { classFactor, type WeakClass } from './pseudo-translation.js';
import { describeZones, inversionEvidence, isSmallMolecule, rankAchiralSettings } from './small-molecules.js';

/** Settings whose cells are as near, to a hundredth, keep their order. */
export function nearestFirst(settings: Setting[], cell: UnitCell | undefined): Setting[] {
  if (!cell) return settings;
  const distanceOf = (setting: Setting): number => Math.round(100 * cellDistance(setting.cell, cell));
  return settings.toSorted((a, b) => distanceOf(a) - distanceOf(b));
}

/** The group that was asked for, or that a reference or the file states. */
interface Wanted {
  group?: SpaceGroup;
  cell?: UnitCell;
  /** The one that matches the reference. */
  setting?: Setting;
  /** Whether it holds even against the absences. */
  imposed: boolean;
  /** Says that the user wants the statistics of the data as they are, so that nothing is taken from them. */
  asItIs: boolean;
}

function settingsOfWanted(lattice: Lattice, rotations: RotationGroup, { group, cell, setting }: Wanted): Setting[] {
  if (setting) return [setting];
  return group ? nearestFirst(lattice.placements(group, rotations), cell) : [];
}

/** The data merged under the group of a Laue class that has only rotations. */
export interface PlainMerge {
  rotations: RotationGroup;
  setting: Setting;
  merged: Merged;
  wilson: WilsonCurve;
  weakClasses: readonly WeakClass[];
}

export interface GroupChoice extends Pick<SymmetryResult, 'smallMolecule'> {
  setting: Setting;
  axes: AxisEvidence[];
  /** The groups that the data allow, the chosen one among them unless it was imposed. */
  possible: string[];
}

/** Each Sohncke group of the Laue class on each choice of axes. */
async function chiralSettings(lattice: Lattice, rotations: RotationGroup, cell?: UnitCell): Promise<Setting[]> {
  const { numbers } = await lattice.laueClass(rotations);
  const groups: SpaceGroup[] = [];
  for (const number of numbers) groups.push(await findSpaceGroup(number));
  const placed = distinctSettings(lattice.placements(groups[0], rotations));
  return groups.flatMap((group) => nearestFirst(placed, cell).map((setting) => ({ ...setting, group })));
}

/** A group that was asked for, or that a file states, is kept if it can be. */
export async function chooseGroup(lattice: Lattice, plain: PlainMerge, wanted: Wanted): Promise<GroupChoice> {
  const { rotations, merged, wilson, weakClasses } = plain;
  const mayBeAchiral = !wanted.imposed && !wanted.asItIs && isSmallMolecule(plain.setting);
  const model = (mayBeAchiral || wanted.group?.sohncke === false) && new IntensityModel(merged, wilson, plain.setting);
  const expected = model ? (row: number) => model.expected(row) : undefined;
  const witnesses = witnessesOf(merged, plain.setting, wilson, weakClasses, expected);
  const chiral = await chiralSettings(lattice, rotations, wanted.cell);
  const own = settingsOfWanted(lattice, rotations, wanted);

  const toGiven = inverse(plain.setting.change);
  const inClass = (row: number): number => expected!(row) * classFactor(weakClasses, apply(toGiven, merged.index(row)));
  const inversion = mayBeAchiral ? inversionEvidence(merged, inClass) : undefined;
  const achiral = inversion ? await rankAchiralSettings(lattice, rotations, chiral, witnesses, inversion) : [];
  const possible = achiral.length > 0 ? achiral : survivors(chiral, witnesses);

  let candidates = wanted.imposed ? own : [...own.slice(0, 1), ...chiral];
  if (achiral.length > 0) {
    const alike = survivors(
      achiral.filter(({ group }) => group.number === achiral[0].group.number),
      witnesses,
    );
    candidates = [...own.slice(0, 1).filter(({ group }) => !group.sohncke), nearestFirst(alike, wanted.cell)[0]];
  }
  const [setting] = survivors(candidates, witnesses);
  return {
    setting,
    axes: describeAxes(setting, possible, [...chiral, ...achiral], witnesses),
    possible: [...new Set(possible.map(({ group }) => group.name))],
    smallMolecule: inversion
      ? { meanDeviation: inversion.meanDeviation, zones: describeZones(setting, witnesses) }
      : null,
  };
}
