// The lattice of a data set, its possible Laue groups, and the ways in which a space group can sit on it.
import { bravaisLattices } from '../../../crystal/bravais.js';
import { conventionalSetting, type LatticeSymbol } from '../../../crystal/conventional.js';
import {
  changeGroup,
  contains,
  generateGroup,
  generatedGroups,
  roundMatrix,
  sameGroup,
  type RotationGroup,
} from '../../../crystal/point-group.js';
import { reducingChange } from '../../../crystal/reduction.js';
import { findSpaceGroup, laueRotations, type SpaceGroup } from '../../../crystal/space-group.js';
import { TO_PRIMITIVE, basisOfCell, cellOfBasis, type UnitCell } from '../../../crystal/unit-cell.js';
import { IDENTITY, determinant, inverse, matrixOf, multiply, type Mat3 } from '../../../numeric/vec3.js';
import type { Dataset } from '../dataset.js';
import { settingOf, type Setting } from '../setting.js';

/** The Sohncke groups of each lattice and number of rotations. In each class, those without screw axes come first. */
// prettier-ignore
const SOHNCKE: Record<string, number[][]> = {
  aP1: [[1]], mP2: [[3, 4]], mC2: [[5]], oP4: [[16, 17, 18, 19]], oC4: [[21, 20]], oF4: [[22]], oI4: [[23, 24]],
  tP4: [[75, 77, 76, 78]], tI4: [[79, 80]], tP8: [[89, 90, 93, 91, 95, 94, 92, 96]], tI8: [[97, 98]],
  hP3: [[143, 144, 145]], hP6: [[149, 151, 153], [150, 152, 154], [168, 173, 171, 172, 169, 170]],
  hP12: [[177, 182, 180, 181, 178, 179]], hR3: [[146]], hR6: [[155]],
  cP12: [[195, 198]], cF12: [[196]], cI12: [[197, 199]], cP24: [[207, 208, 212, 213]], cF24: [[209, 210]], cI24: [[211, 214]],
};

export const isWithoutScrews = ({ number }: SpaceGroup): boolean =>
  Object.values(SOHNCKE).some((classes) => classes.some(([first]) => first === number));

const isWhole = (m: Mat3): boolean => m.every((value) => Math.abs(value - Math.round(value)) < 1e-6);

let unimodular: Mat3[] | undefined;

/** The 3,480 right-handed changes of basis with elements of −1, 0 and 1, the identity first. */
function smallChanges(): Mat3[] {
  if (unimodular) return unimodular;
  unimodular = [];
  const m = [...IDENTITY];
  for (let code = 0; code < 19683; code++) {
    const minor = (i: number, j: number): number => m[3 + i] * m[6 + j] - m[3 + j] * m[6 + i];
    if (m[0] * minor(1, 2) - m[1] * minor(0, 2) + m[2] * minor(0, 1) === 1) unimodular.push(matrixOf((i) => m[i]));
    for (let i = 0; i < 9; i++) if ((m[i] = ((m[i] + 2) % 3) - 1) !== IDENTITY[i]) break;
  }
  return unimodular;
}

/** Those that keep the unique axis b as one axis, and the other two at right angles to it. */
const monoclinicChanges = (): Mat3[] =>
  smallChanges().filter((m) => [0, 3, 6].every((i) => m[i + 1] === 0 || (m[i] === 0 && m[i + 2] === 0)));

const CUBIC = generateGroup([
  [0, -1, 0, 1, 0, 0, 0, 0, 1],
  [0, 1, 0, 0, 0, 1, 1, 0, 0],
])!;
const HEXAGONAL = generateGroup([
  [1, 1, 0, -1, 0, 0, 0, 0, 1],
  [0, 1, 0, 1, 0, 0, 0, 0, -1],
])!;

/** The greatest relative difference of the lengths, and of the angles in radians. */
export const cellDistance = (a: UnitCell, b: UnitCell): number =>
  Math.max(...a.map((value, i) => Math.abs(value - b[i]) / (i < 3 ? b[i] : 57.3)));

/** The first of each set of settings of one group that its own rotations relate. */
export function distinctSettings(settings: readonly Setting[]): Setting[] {
  const rotations = settings.length > 0 ? laueRotations(settings[0].group) : [];
  const seen: Mat3[] = [];
  return settings.filter(
    ({ change }) =>
      !contains(seen, change) && seen.push(...rotations.map((rotation) => roundMatrix(multiply(rotation, change), 12))),
  );
}

/** Rotations are in a primitive basis. A `Setting`'s change starts from the indices as given. */
export class Lattice {
  readonly symbol: LatticeSymbol;
  readonly rotations: Mat3[];
  readonly toPrimitive: Mat3;
  private readonly basis: Mat3;

  constructor(
    private readonly dataset: Pick<Dataset, 'cell' | 'group' | 'keepAxes'>,
    tolerance: number,
  ) {
    this.toPrimitive = TO_PRIMITIVE[dataset.group.centring];
    this.basis = multiply(this.toPrimitive, basisOfCell(dataset.cell));
    ({ symbol: this.symbol, rotations: this.rotations } = bravaisLattices(this.basis, tolerance)[0]);
  }

  /** Whether the given axes are kept where the symmetry allows. */
  get keepsAxes(): boolean {
    return this.dataset.keepAxes;
  }

  /** In rising order. */
  subgroups(): Mat3[][] {
    return generatedGroups(this.rotations);
  }

  /** The least symmetric Laue group that needs this lattice. */
  leastGroup(): RotationGroup {
    return this.subgroups().find((group) => conventionalSetting(this.basis, group).symbol === this.symbol)!;
  }

  rotationsOf({ group, change }: Pick<Setting, 'group' | 'change'>): Mat3[] {
    return changeGroup(multiply(this.toPrimitive, inverse(change)), laueRotations(group));
  }

  /** The Sohncke groups with these rotations, and the conventional setting of the first, which has no screw axes. */
  async laueClass(rotations: RotationGroup): Promise<{ setting: Setting; numbers: number[] }> {
    const { symbol, toConventional } = conventionalSetting(this.basis, rotations);
    const conventional = changeGroup(toConventional, rotations);
    for (const numbers of SOHNCKE[`${symbol}${rotations.length}`]) {
      const group = await findSpaceGroup(numbers[0]);
      if (sameGroup(laueRotations(group), conventional))
        return { setting: this.setting(group, toConventional), numbers };
    }
    throw new Error(`no Sohncke group for ${symbol} with ${rotations.length} rotations`);
  }

  /** Every setting of `group` that has these rotations: the given axes if they do, then the more conventional. */
  placements(group: SpaceGroup, rotations: RotationGroup): Setting[] {
    const wanted = laueRotations(group);
    if (wanted.length !== rotations.length) return [];
    const { symbol, toConventional } = conventionalSetting(this.basis, rotations);
    const turns = symbol[0] === 'm' ? monoclinicChanges() : ({ a: [IDENTITY], h: HEXAGONAL }[symbol[0]] ?? CUBIC);
    const last = group.name.endsWith(':R') ? TO_PRIMITIVE.R : IDENTITY;
    const fits = (change: Mat3): boolean => {
      const primitive = multiply(TO_PRIMITIVE[group.centring], change);
      return (
        isWhole(primitive) &&
        Math.abs(determinant(primitive) - 1) < 1e-6 &&
        sameGroup(changeGroup(change, rotations), wanted)
      );
    };
    // Short axes first of all, then obtuse angles, then rising lengths.
    const awkwardness = ({ cell: [a, b, c, ...angles] }: Setting): number =>
      Number(
        (1e5 * (a + b + c) + (a + b + c) * 3 * angles.filter((angle) => angle < 90).length + 2 * a + b).toPrecision(12),
      );
    const changes = turns.map((turn) => multiply(last, multiply(turn, toConventional)));
    const found = changes.filter(fits).map((change) => this.setting(group, change));
    found.sort((a, b) => awkwardness(a) - awkwardness(b));
    const given = inverse(this.toPrimitive);
    return fits(given) && this.dataset.keepAxes ? [this.setting(group, given), ...found] : found;
  }

  /** Every setting of `group` whose cell is within `tolerance` of `cell`, the nearest first. */
  settingsNear(group: SpaceGroup, cell: UnitCell, tolerance: number): Setting[] {
    const theirBasis = multiply(TO_PRIMITIVE[group.centring], basisOfCell(cell));
    const [theirs, ours] = [reducingChange(theirBasis), reducingChange(this.basis)];
    const [target, reduced] = [cellOfBasis(multiply(theirs, theirBasis)), multiply(ours, this.basis)];
    const back = inverse(multiply(theirs, TO_PRIMITIVE[group.centring]));
    const hasLengths = (basis: Mat3): boolean =>
      [0, 3, 6].every(
        (i) =>
          Math.abs(
            Math.sqrt(basis[i] * basis[i] + basis[i + 1] * basis[i + 1] + basis[i + 2] * basis[i + 2]) / target[i / 3] -
              1,
          ) <= tolerance,
      );
    const fromIdentity = ({ change }: Setting): number =>
      change.reduce((sum, value, i) => sum + Math.abs(value - IDENTITY[i]), 0);
    return smallChanges()
      .filter((turn) => hasLengths(multiply(turn, reduced)))
      .map((turn) => ({ turn, distance: cellDistance(cellOfBasis(multiply(turn, reduced)), target) }))
      .filter(({ distance }) => distance <= tolerance)
      .map(({ turn, distance }) => ({
        setting: this.setting(group, multiply(back, multiply(turn, ours))),
        distance: Math.round(distance * 1e6),
      }))
      .sort((a, b) => a.distance - b.distance || fromIdentity(a.setting) - fromIdentity(b.setting))
      .map(({ setting }) => setting);
  }

  private setting(group: SpaceGroup, fromPrimitive: Mat3): Setting {
    return settingOf(group, roundMatrix(multiply(fromPrimitive, this.toPrimitive), 12), this.dataset.cell);
  }
}
