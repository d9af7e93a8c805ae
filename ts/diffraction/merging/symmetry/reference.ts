// A reference data set: which of the possible indexings matches it, and its free flags.
import { InputError } from '../../../base/errors.js';
import { freeConventionOf, isFreeColumn, limitOfFreeSet, flagsAsMeant } from '../../../crystal/free-flags.js';
import { findColumn, readMtz, type Mtz } from '../../../crystal/mtz.js';
import { ReflectionSymmetry, type SpaceGroup } from '../../../crystal/space-group.js';
import { product, reciprocalMetric, type UnitCell } from '../../../crystal/unit-cell.js';
import { sum as sumOf } from '../../../numeric/linalg.js';
import { apply, type Vec3 } from '../../../numeric/vec3.js';

import { MERGED } from '../engines.js';
import type { Merged, WilsonCurve } from '../merged.js';
import type { Setting } from '../setting.js';
import { Correlation } from '../statistics.js';
import { distinctSettings, type Lattice } from './lattice.js';

/** Both maps are by `keyOf` an index in the asymmetric unit. Either may be empty. */
export interface Reference {
  name: string;
  group: SpaceGroup;
  cell: UnitCell;
  normalised: Map<number, number>;
  freeFlags: Map<number, number>;
  /** The one that marks the free set, if there are flags. */
  freeFlag?: number;
}

export interface Indexing {
  setting: Setting;
  /** With the reference. NaN where too few reflections are in common. */
  cc: number;
  pairs: number;
}

export const keyOf = ([h, k, l]: Vec3): number => ((h + 0x4000) * 0x8000 + k + 0x4000) * 0x8000 + l + 0x4000;

/** As `cellDistance` measures it: cells that differ by more are not of one crystal form. */
export const CELL_TOLERANCE = 0.05;
const MOST_COMPARED = 20_000;

/** From the first column that marks a free set, as far as that set reaches. `keys` and `s2` are those of the rows. */
function freeFlagsOf(
  { columns, data }: Mtz,
  keys: Float64Array,
  s2: Float64Array,
): Pick<Reference, 'freeFlags' | 'freeFlag'> {
  for (const [column, header] of columns.entries()) {
    if (!isFreeColumn(header)) continue;
    const flags = flagsAsMeant(
      keys.map((_, row) => data[row * columns.length + column]),
      s2,
    );
    const convention = freeConventionOf(flags);
    if (!convention) continue;
    const { freeFlag, isFlag } = convention;
    const limit = limitOfFreeSet(s2, (row) => flags[row] === freeFlag);
    // To CCP4's programs a negative flag is a missing one, so SHELX's set is written as 0 among 1.
    const written = (flag: number): number => (isFlag(-1) ? Number(flag !== freeFlag) : flag);
    const rows = [...keys.keys()].filter((row) => isFlag(flags[row]) && s2[row] <= limit);
    return { freeFlags: new Map(rows.map((row) => [keys[row], written(flags[row])])), freeFlag: written(freeFlag) };
  }
  return { freeFlags: new Map() };
}

export async function readReference(bytes: Uint8Array, name: string): Promise<Reference> {
  const mtz = await readMtz(bytes, name);
  if (findColumn(mtz, 'M/ISYM') >= 0)
    throw new InputError(`${name}: a reference must be a merged file, and this one is unmerged`);
  const types = mtz.columns.map(({ type }) => type);
  const column = [...'JFKG'].map((type) => types.indexOf(type)).find((at) => at >= 0);
  if (column === undefined && !mtz.columns.some(isFreeColumn))
    throw new InputError(`${name}: a reference needs intensities, amplitudes or free flags`);
  const [h, k, l] = mtz.indices;
  const symmetry = new ReflectionSymmetry(mtz.spaceGroup);
  const metric = reciprocalMetric(mtz.cell);
  const keys = new Float64Array(mtz.data.length / types.length);
  const s2 = new Float64Array(keys.length);
  const rows: { key: number; inverseDSquared: number; intensity: number }[] = [];
  for (let at = 0; at < mtz.data.length; at += types.length) {
    const index: Vec3 = [mtz.data[at + h], mtz.data[at + k], mtz.data[at + l]];
    if (!index.every(Number.isInteger))
      throw new InputError(`${name}: row ${at / types.length + 1} has the index ${index.join(' ')}`);
    const key = keyOf(symmetry.toAsu(index).hkl);
    const inverseDSquared = product(metric, index, index);
    keys[at / types.length] = key;
    s2[at / types.length] = inverseDSquared;
    const value = column === undefined ? NaN : mtz.data[at + column];
    const intensity = ('FG'.includes(types[column ?? 0]) ? value * value : value) / symmetry.epsilon(index);
    if (Number.isFinite(intensity)) rows.push({ key, inverseDSquared, intensity });
  }
  rows.sort((a, b) => a.inverseDSquared - b.inverseDSquared);
  const normalised = new Map<number, number>();
  const size = Math.ceil(rows.length / Math.ceil(Math.sqrt(rows.length) / 4));
  for (let start = 0; start < rows.length; start += size) {
    const shell = rows.slice(start, start + size);
    const mean = sumOf(shell.map(({ intensity }) => Math.abs(intensity))) / shell.length;
    if (mean > 0) for (const { key, intensity } of shell) normalised.set(key, intensity / mean);
  }
  return { name, group: mtz.spaceGroup, cell: mtz.cell, normalised, ...freeFlagsOf(mtz, keys, s2) };
}

/** The distinct ways to index data like the reference, best first. `merged` is in P1, with the indices as given, and is used up. */
export function rankIndexings(reference: Reference, lattice: Lattice, merged: Merged, wilson: WilsonCurve): Indexing[] {
  const distinct = distinctSettings(lattice.settingsNear(reference.group, reference.cell, CELL_TOLERANCE));
  const symmetry = new ReflectionSymmetry(reference.group);
  const limit = wilson.limitOfSignal(2);
  const strong = merged.keep((row) => merged.at(row, MERGED.inverseDSquared) <= limit);
  const indexings = distinct.map((setting): Indexing => {
    const correlation = new Correlation();
    for (let row = 0; row < strong.count; row += Math.ceil(strong.count / MOST_COMPARED)) {
      const index = apply(setting.change, strong.index(row)).map(Math.round) as unknown as Vec3;
      const theirs = reference.normalised.get(keyOf(symmetry.toAsu(index).hkl));
      if (theirs !== undefined) correlation.add(Math.min(8, theirs), Math.min(8, wilson.normalised(strong, row)));
    }
    return { setting, cc: correlation.count >= 20 ? correlation.value() : NaN, pairs: correlation.count };
  });
  const rank = ({ cc }: Indexing): number => (Number.isNaN(cc) ? -2 : cc);
  return indexings.sort((a, b) => rank(b) - rank(a));
}
