// The ways to index a data set that could match a model: the lattice's ambiguities, and the model's own axes and group.
import { InputError } from '../base/errors.js';
import { changeGroup, isSubgroup, plainness, roundMatrix, sameMatrix } from '../crystal/point-group.js';
import { reducingChange } from '../crystal/reduction.js';
import { findSpaceGroup, laueRotations, type SpaceGroup } from '../crystal/space-group.js';
import { TO_PRIMITIVE, basisOfCell, changeCell, type UnitCell } from '../crystal/unit-cell.js';
import { range } from '../numeric/linalg.js';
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
} from '../numeric/vec3.js';
import type { Model } from './model.js';
import type { ReflectionData } from './reflections.js';

type Crystal = Pick<ReflectionData, 'cell' | 'spaceGroup'>;

export interface Indexing {
  group: SpaceGroup;
  /** h′ = change·h. `IDENTITY` itself if there is none. */
  change: Mat3;
}

/** How far two cells may differ: by a share of each edge, and by degrees. */
interface Tolerance {
  edge: number;
  angle: number;
}

/** Between crystals of one form. */
const ISOMORPHOUS: Tolerance = { edge: 0.05, angle: 4 };
/** Between the lattices of a twin's domains, whose spots must overlap. */
const OVERLAID: Tolerance = { edge: 0.02, angle: 2 };
const STEPS = range(27).map((n): Vec3 => [(n % 3) - 1, (Math.floor(n / 3) % 3) - 1, Math.floor(n / 9) - 1]);

export const similarCells = (a: UnitCell, b: UnitCell, { edge, angle } = ISOMORPHOUS): boolean =>
  a.every((value, i) => Math.abs(value - b[i]) <= (i < 3 ? edge * b[i] : angle));

function toReduced(cell: UnitCell, { centring }: SpaceGroup): Mat3 {
  const primitive: Mat3 = TO_PRIMITIVE[centring];
  return multiply(reducingChange(multiply(primitive, basisOfCell(cell))), primitive);
}

/** Every change of basis that gives the data nearly `cell`, where one point group is, or lies within, the other. The plainest is first. */
function changesTo(data: Crystal, cell: UnitCell, group: SpaceGroup): Mat3[] {
  const [from, to] = [toReduced(data.cell, data.spaceGroup), toReduced(cell, group)];
  const [have, want] = [multiply(from, basisOfCell(data.cell)), multiply(to, basisOfCell(cell))];
  const [a, b, c] = [0, 1, 2].map((axis) =>
    STEPS.filter((u) => Math.abs(norm(apply(transpose(have), u)) / norm(row(want, axis)) - 1) < 2 * ISOMORPHOUS.edge),
  );
  const [own, theirs] = [laueRotations(data.spaceGroup), laueRotations(group)];
  const isNested = (rotations: Mat3[]): boolean => isSubgroup(rotations, theirs) || isSubgroup(theirs, rotations);
  return a
    .flatMap((u) => b.flatMap((v) => c.map((w) => fromRows(u, v, w))))
    .filter((between) => Math.abs(determinant(between)) === 1)
    .map((between) => roundMatrix(multiply(inverse(to), multiply(between, from)), 12))
    .filter(
      (change) =>
        determinant(change) > 0 &&
        similarCells(changeCell(change, data.cell), cell) &&
        isNested(changeGroup(change, own)),
    )
    .sort((first, second) => plainness(second) - plainness(first));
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

/** The `known` indexings, and those into `group` that the symmetry of neither the data nor the group relates to one. */
function withIndexingsTo(known: readonly Indexing[], data: Crystal, cell: UnitCell, group: SpaceGroup): Indexing[] {
  const found = [...known];
  const before = laueRotations(data.spaceGroup);
  const after = laueRotations(group);
  const seen = new Set<string>();
  const see = (change: Mat3): void => {
    for (const first of before)
      for (const second of after) seen.add(roundMatrix(multiply(second, multiply(change, first)), 12).join());
  };
  for (const other of known) if (other.group.name === group.name) see(other.change);
  for (const change of changesTo(data, cell, group)) {
    if (seen.has(change.join())) continue;
    see(change);
    found.push({ group, change: sameMatrix(change, IDENTITY) ? IDENTITY : change });
  }
  return found;
}

const asGiven = ({ spaceGroup }: Crystal): Indexing => ({ group: spaceGroup, change: IDENTITY });

/** The ways to index a crystal in its own group. The given one comes first. */
const ambiguitiesOf = (data: Crystal): Indexing[] => withIndexingsTo([asGiven(data)], data, data.cell, data.spaceGroup);

/** The rotations of the lattice that the crystal lacks, one for each way in which a twin could be laid over it. */
export const twinLaws = (data: Crystal): Mat3[] =>
  ambiguitiesOf(data)
    .slice(1)
    .map(({ change }) => change)
    .filter((change) => similarCells(changeCell(change, data.cell), data.cell, OVERLAID));

/** The data's own comes first. No two are related by the crystal's symmetry. */
export async function indexingsFor(model: Model, data: ReflectionData): Promise<Indexing[]> {
  if (!model.cell) return ambiguitiesOf(data);
  return withIndexingsTo(ambiguitiesOf(data), data, model.cell, (await groupOfModel(model)) ?? data.spaceGroup);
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
