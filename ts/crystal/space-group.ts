// Space groups from gemmi's tables, and what they say about a reflection.
import { InputError } from '../base/errors.js';
import { apply, determinant, dot, matrixOf, scale, transpose, type Mat3, type Vec3 } from '../numeric/vec3.js';
import type { LatticeSymbol } from './conventional.js';
import { callGemmi } from './gemmi.js';
import { contains } from './point-group.js';
import { metricOfCell, symmetriseMetric, type Centring, type UnitCell } from './unit-cell.js';

/** Translations are whole multiples of one part in this many. */
export const TRANSLATION_PARTS = 24;

/** x′ = rotation·x + translation / TRANSLATION_PARTS, in fractional coordinates. */
export interface SymmetryOperator {
  rotation: Mat3;
  translation: Vec3;
  /** As `-x,y+1/2,-z`. */
  triplet: string;
}

export interface SpaceGroup {
  /** The full Hermann–Mauguin symbol, as `P 1 21 1`. `R 3` is on hexagonal axes and `R 3:R` on rhombohedral ones. */
  name: string;
  /** As CCP4 and the PDB write it: `H 3` on hexagonal axes. */
  mtzName: string;
  /** In International Tables. */
  number: number;
  /** CCP4's number for this setting, or 0. */
  ccp4: number;
  centring: Centring;
  pointGroup: string;
  laueClass: string;
  /** Has only proper rotations, as a chiral molecule needs. */
  sohncke: boolean;
  enantiomorphic: boolean;
  /** Is the reference setting. */
  standard: boolean;
  /** The first `primitiveOperators` have no centring translation. The others repeat them with one. */
  operators: SymmetryOperator[];
  primitiveOperators: number;
  /** Which of CCP4's ten asymmetric units applies, after `fromStandard`ᵀ has been applied to the indices. */
  asuKind: number;
  fromStandard: Mat3;
}

/** By symbol (`P43212`, `C 2`, `H3`) or number. A cell, if given, tells the two settings of an R group apart. */
export async function findSpaceGroup(name: string | number, cell?: UnitCell): Promise<SpaceGroup> {
  const symbol = String(name)
    .normalize('NFKC')
    .replace(/[()_'"]/g, '')
    .trim();
  const group = /^0*$/.test(symbol)
    ? null
    : callGemmi<SpaceGroup | null>('groupByName', symbol, cell?.[3] ?? 0, cell?.[5] ?? 0).reply;
  if (!group)
    throw new InputError(`'${name}' is not a space group. Give a symbol such as P43212, or a number such as 96.`);
  return group;
}

/** From all its operators, centring included, if it is a tabulated setting. */
export async function spaceGroupOfOperators(triplets: readonly string[]): Promise<SpaceGroup | undefined> {
  return callGemmi<SpaceGroup | null>('groupByOperators', triplets.join(';')).reply ?? undefined;
}

/** The tabulated settings of chiral crystals with a group's rotations and centring: they differ only in screw axes. */
export async function similarGroups(group: SpaceGroup): Promise<SpaceGroup[]> {
  return callGemmi<SpaceGroup[]>('similarGroups', group.name).reply;
}

/** The primitive operators as they act on Miller indices (h′ = R·h), in the order that an MTZ file's ISYM counts. */
export const indexOperators = (group: SpaceGroup): Mat3[] =>
  group.operators.slice(0, group.primitiveOperators).map(({ rotation }) => transpose(rotation));

export const hasInversion = ({ operators }: SpaceGroup): boolean =>
  operators.some(({ rotation }) => rotation[0] + rotation[4] + rotation[8] === -3);

/** Whether a cell has a group's symmetry, to about 1%. */
export function suitsCell(group: SpaceGroup, cell: UnitCell): boolean {
  const metric = metricOfCell(cell);
  const symmetric = symmetriseMetric(metric, indexOperators(group));
  return metric.every((value, i) => Math.abs(value - symmetric[i]) < 0.01 * cell[i % 3] * cell[Math.floor(i / 3)]);
}

/** The proper rotations of the Laue group, on Miller indices. */
export function laueRotations(group: SpaceGroup): Mat3[] {
  const rotations: Mat3[] = [];
  for (const operator of indexOperators(group)) {
    const proper = matrixOf((i) => operator[i] * determinant(operator) + 0);
    if (!contains(rotations, proper)) rotations.push(proper);
  }
  return rotations;
}

/** The Bravais lattice, whatever the setting: I 1 2 1 is mC. */
export function latticeOf({ number, centring, name }: SpaceGroup): LatticeSymbol {
  const family = 'amothc'[[2, 15, 74, 142, 194, 230].findIndex((last) => number <= last)];
  if (name[0] === 'R') return 'hR';
  if (family === 'a' || centring === 'P') return `${family}P` as LatticeSymbol;
  if (family === 'm') return 'mC';
  if (family === 't') return centring === 'C' ? 'tP' : 'tI';
  return `${family}${'ABC'.includes(centring) ? 'C' : centring}` as LatticeSymbol;
}

const ASU_CONDITIONS: ((h: number, k: number, l: number) => boolean)[] = [
  (h, k, l) => l > 0 || (l === 0 && (h > 0 || (h === 0 && k >= 0))),
  (h, k, l) => k >= 0 && (l > 0 || (l === 0 && h >= 0)),
  (h, k, l) => h >= 0 && k >= 0 && l >= 0,
  (h, k, l) => l >= 0 && ((h >= 0 && k > 0) || (h === 0 && k === 0)),
  (h, k, l) => h >= k && k >= 0 && l >= 0,
  (h, k, l) => (h >= 0 && k > 0) || (h === 0 && k === 0 && l >= 0),
  (h, k, l) => h >= k && k >= 0 && (k > 0 || l >= 0),
  (h, k, l) => h >= k && k >= 0 && (h > k || l >= 0),
  (h, k, l) => h >= 0 && ((l >= h && k > h) || (l === h && k === h)),
  (h, k, l) => k >= l && l >= h && h >= 0,
];

/** What a space group says about Miller indices. */
export class ReflectionSymmetry {
  private readonly rotations: Mat3[];
  private readonly toStandard: Mat3;

  constructor(readonly group: SpaceGroup) {
    this.rotations = indexOperators(group);
    this.toStandard = transpose(group.fromStandard);
  }

  isInAsu(h: Vec3): boolean {
    const [x, y, z] = this.group.standard ? h : apply(this.toStandard, h);
    return ASU_CONDITIONS[this.group.asuKind](x, y, z);
  }

  /** The equivalent in CCP4's asymmetric unit. `isym` is odd for I(+) and even for I(−). */
  toAsu(h: Vec3): { hkl: Vec3; isym: number } {
    for (let isym = 1; ; isym++) {
      const [x, y, z] = scale(apply(this.rotations[(isym - 1) >> 1], h), isym % 2 ? 1 : -1);
      if (this.isInAsu([x, y, z])) return { hkl: [x + 0, y + 0, z + 0], isym };
    }
  }

  isAbsent(h: Vec3): boolean {
    return this.group.operators.some(
      ({ translation }, i) =>
        dot(h, translation) % TRANSLATION_PARTS !== 0 && maps(this.rotations[i % this.rotations.length], h, 1),
    );
  }

  isCentric(h: Vec3): boolean {
    return this.rotations.some((rotation) => maps(rotation, h, -1));
  }

  /** The number of operators that leave the reflection in place, not counting the centring. */
  epsilon(h: Vec3): number {
    return this.rotations.filter((rotation) => maps(rotation, h, 1)).length;
  }
}

const maps = (r: Mat3, [h, k, l]: Vec3, sign: number): boolean =>
  r[0] * h + r[1] * k + r[2] * l === sign * h &&
  r[3] * h + r[4] * k + r[5] * l === sign * k &&
  r[6] * h + r[7] * k + r[8] * l === sign * l;
