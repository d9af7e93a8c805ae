// A space group with its cell, and the way there from the indices as they were given.
import type { SymmetryParams } from '../../crystal/engines.js';
import { roundMatrix } from '../../crystal/point-group.js';
import { indexOperators, laueRotations, type SpaceGroup } from '../../crystal/space-group.js';
import {
  cellOfMetric,
  changeMetric,
  metricOfCell,
  reciprocalMetric,
  symmetriseMetric,
  type UncertainCell,
  type UnitCell,
} from '../../crystal/unit-cell.js';
import { IDENTITY, matrixOf, transpose, type Mat3, type Vec3 } from '../../numeric/vec3.js';
import type { IndexParams } from './engines.js';

export interface Setting {
  group: SpaceGroup;
  /** h′ = change·h */
  change: Mat3;
  /** With the group's symmetry imposed. */
  cell: UnitCell;
}

export function settingOf(group: SpaceGroup, change: Mat3, givenCell: UnitCell): Setting {
  const metric = symmetriseMetric(changeMetric(change, metricOfCell(givenCell)), laueRotations(group));
  // Rounding makes lengths that symmetry relates equal, and is what the files store.
  const cell = cellOfMetric(metric).map((value) => Number(value.toFixed(4))) as unknown as UnitCell;
  return { group, change: roundMatrix(change, 12), cell };
}

/** The standard uncertainties of the cell in a setting, if it has any. Those of fixed angles are 0. */
export function cellErrorsIn({ group, change }: Setting, { cell, deviates }: UncertainCell): UnitCell | null {
  if (deviates.length === 0) return null;
  const rotations = laueRotations(group);
  const inSetting = (given: UnitCell): UnitCell =>
    cellOfMetric(symmetriseMetric(changeMetric(change, metricOfCell(given)), rotations));
  const moved = deviates.map(inSetting);
  return inSetting(cell).map((value, i) => {
    const variance = moved.reduce((total, other) => total + (other[i] - value) * (other[i] - value), 0);
    return Number(Math.sqrt(variance).toFixed(7));
  }) as unknown as UnitCell;
}

export const inTwelfths = (change: Mat3): Mat3 => matrixOf((i) => Math.round(12 * change[i]) + 0);

export function symmetryParams(group: SpaceGroup): SymmetryParams {
  const translations = group.operators.map(({ translation }) => translation);
  const toStandard = transpose(group.fromStandard);
  return {
    rotations: indexOperators(group),
    translations: translations.slice(0, group.primitiveOperators),
    centring: translations.filter((_, i) => i % group.primitiveOperators === 0),
    asuKind: group.asuKind,
    toStandard: group.standard ? IDENTITY : inTwelfths(toStandard),
  };
}

export function indexParams({ group, cell }: Setting, greatestInverseDSquared: number): IndexParams {
  const limit = (length: number): number => Math.ceil(length * Math.sqrt(greatestInverseDSquared));
  const box: Vec3 = [limit(cell[0]), limit(cell[1]), limit(cell[2])];
  return { symmetry: symmetryParams(group), metric: reciprocalMetric(cell), box };
}

/** As `-k,h/2+l/2,l`: each new index in terms of the old ones. */
export function describeChange(change: Mat3): string {
  const twelfths = inTwelfths(change);
  const term = (value: number, letter: string): string => {
    const denominator = [1, 2, 3, 4, 6, 12].find((n) => (value * n) % 12 === 0)!;
    const numerator = Math.abs(value * denominator) / 12;
    return `${value < 0 ? '-' : '+'}${numerator > 1 ? numerator : ''}${letter}${denominator > 1 ? `/${denominator}` : ''}`;
  };
  const index = (i: number): string =>
    [...'hkl']
      .map((letter, j) => (twelfths[3 * i + j] ? term(twelfths[3 * i + j], letter) : ''))
      .join('')
      .replace(/^\+/, '');
  return [0, 1, 2].map(index).join(',');
}
