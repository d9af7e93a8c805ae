// The ways to index a data set that could match a model: the lattice's ambiguities, and the model's own axes and group.
import { changeGroup, roundMatrix, sameGroup, sameMatrix } from '../../diffraction/crystal/point-group.js';
import { reducingChange } from '../../diffraction/crystal/reduction.js';
import { findSpaceGroup, laueRotations, type SpaceGroup } from '../../diffraction/crystal/space-group.js';
import { TO_PRIMITIVE, basisOfCell, changeCell, type UnitCell } from '../../diffraction/crystal/unit-cell.js';
import { InputError } from '../../runtime/errors.js';
import { range } from '../../runtime/linalg.js';
import {
  IDENTITY,
  apply,
  determinant,
  fromRows,
  inverse,
  multiply,
  norm,
  row,
  transpose,
  type Mat3,
  type Vec3,
} from '../../runtime/vec3.js';
import type { Model } from '../model.js';
import type { ReflectionData } from '../reflections.js';

export interface Indexing {
  group: SpaceGroup;
  /** h′ = change·h. `IDENTITY` itself if there is none. */
  change: Mat3;
}

/** Isomorphous crystals differ by no more than this share of an edge, and these degrees. */
const [EDGE_TOLERANCE, ANGLE_TOLERANCE] = [0.05, 4];
const STEPS = range(27).map((n): Vec3 => [(n % 3) - 1, (Math.floor(n / 3) % 3) - 1, Math.floor(n / 9) - 1]);

export const similarCells = (a: UnitCell, b: UnitCell): boolean =>
  a.every((value, i) => Math.abs(value - b[i]) <= (i < 3 ? EDGE_TOLERANCE * b[i] : ANGLE_TOLERANCE));

/** Of equivalent changes, the one to name has the most on its diagonal, and then the fewest minus signs. */
const plainness = (m: Mat3): number => m.reduce((total, value, i) => total + value * (i % 4 ? 1 : 10), 0);

function toReduced(cell: UnitCell, { centring }: SpaceGroup): Mat3 {
  const primitive: Mat3 = TO_PRIMITIVE[centring];
  return multiply(reducingChange(multiply(primitive, basisOfCell(cell))), primitive);
}

/** Every change of basis that gives the data nearly `cell`, with the rotations of `group`. */
function changesTo(data: Pick<ReflectionData, 'cell' | 'spaceGroup'>, cell: UnitCell, group: SpaceGroup): Mat3[] {
  const [from, to] = [toReduced(data.cell, data.spaceGroup), toReduced(cell, group)];
  const [have, want] = [multiply(from, basisOfCell(data.cell)), multiply(to, basisOfCell(cell))];
  const [a, b, c] = [0, 1, 2].map((axis) =>
    STEPS.filter((u) => Math.abs(norm(apply(transpose(have), u)) / norm(row(want, axis)) - 1) < 2 * EDGE_TOLERANCE),
  );
  const [own, theirs] = [laueRotations(data.spaceGroup), laueRotations(group)];
  return a
    .flatMap((u) => b.flatMap((v) => c.map((w) => fromRows(u, v, w))))
    .filter((between) => Math.abs(determinant(between)) === 1)
    .map((between) => roundMatrix(multiply(inverse(to), multiply(between, from)), 12))
    .filter(
      (change) =>
        determinant(change) > 0 &&
        similarCells(changeCell(change, data.cell), cell) &&
        sameGroup(changeGroup(change, own), theirs),
    );
}

/** Undefined if the model names none that is known. */
export async function groupOfModel({ cell, spaceGroup }: Model): Promise<SpaceGroup | undefined> {
  try {
    return spaceGroup ? await findSpaceGroup(spaceGroup, cell) : undefined;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** The data's own comes first. No two are related by the crystal's symmetry. */
export async function indexingsFor(model: Model, data: ReflectionData): Promise<Indexing[]> {
  const found: Indexing[] = [{ group: data.spaceGroup, change: IDENTITY }];
  const targets: [UnitCell, SpaceGroup][] = [[data.cell, data.spaceGroup]];
  if (model.cell) targets.push([model.cell, (await groupOfModel(model)) ?? data.spaceGroup]);
  for (const [cell, group] of targets) {
    const rotations = laueRotations(group);
    const plainest = changesTo(data, cell, group).sort((a, b) => plainness(b) - plainness(a));
    for (const change of plainest) {
      const mates = rotations.map((rotation) => roundMatrix(multiply(rotation, change), 12));
      if (
        found.some((other) => other.group.name === group.name && mates.some((mate) => sameMatrix(mate, other.change)))
      )
        continue;
      found.push({ group, change: sameMatrix(change, IDENTITY) ? IDENTITY : change });
    }
  }
  return found;
}

/** As `k,h,-l`. */
export function changeText(change: Mat3): string {
  const term = (value: number, i: number): string => {
    const parts = [1, 2, 3, 4, 6, 12].find((n) => Math.abs(value * n - Math.round(value * n)) < 1e-6) ?? 1;
    const count = Math.abs(Math.round(value * parts));
    return count
      ? `${value < 0 ? '-' : '+'}${count > 1 ? `${count}*` : ''}${'hkl'[i]}${parts > 1 ? `/${parts}` : ''}`
      : '';
  };
  return [0, 1, 2].map((i) => row(change, i).map(term).join('').replace(/^\+/, '')).join();
}
