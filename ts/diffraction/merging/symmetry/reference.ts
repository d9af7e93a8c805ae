// A reference data set: which of the possible indexings matches it, and its free flags.
import { sum as sumOf } from '../../../runtime/linalg.js';
import { InputError } from '../../../runtime/errors.js';
import { apply, type Vec3 } from '../../../runtime/vec3.js';
import { findColumn, readMtz } from '../../crystal/mtz.js';

import { ReflectionSymmetry, type SpaceGroup } from '../../crystal/space-group.js';
import { product, reciprocalMetric, type UnitCell } from '../../crystal/unit-cell.js';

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
}

export interface Indexing {
  setting: Setting;
  /** With the reference. NaN where too few reflections are in common. */
  cc: number;
  pairs: number;
}

export const keyOf = ([h, k, l]: Vec3): number => ((h + 0x4000) * 0x8000 + k + 0x4000) * 0x8000 + l + 0x4000;

const CELL_TOLERANCE = 0.05;
const MOST_COMPARED = 20_000;
const FREE_LABELS = ['FreeR_flag', 'FREE', 'RFREE', 'FREER', 'R-free-flags', 'FreeRflag', 'R-free-flags(+)', 'TEST'];

export async function readReference(bytes: Uint8Array, name: string): Promise<Reference> {
  const mtz = await readMtz(bytes, name);
  if (findColumn(mtz, 'M/ISYM') >= 0)
    throw new InputError(`${name}: a reference must be a merged file, and this one is unmerged`);
  const types = mtz.columns.map(({ type }) => type);
  const column = [...'JFKG'].map((type) => types.indexOf(type)).find((at) => at >= 0);
  const free = findColumn(mtz, ...FREE_LABELS);
  if (column === undefined && free < 0)
    throw new InputError(`${name}: a reference needs intensities, amplitudes or free flags`);
  const symmetry = new ReflectionSymmetry(mtz.spaceGroup);
  const metric = reciprocalMetric(mtz.cell);
  const freeFlags = new Map<number, number>();
  const rows: { key: number; inverseDSquared: number; intensity: number }[] = [];
  for (let at = 0; at < mtz.data.length; at += types.length) {
    const index: Vec3 = [mtz.data[at], mtz.data[at + 1], mtz.data[at + 2]];
    if (!index.every(Number.isInteger))
      throw new InputError(`${name}: row ${at / types.length + 1} has the index ${index.join(' ')}`);
    const key = keyOf(symmetry.toAsu(index).hkl);
    if (free >= 0 && mtz.data[at + free] >= 0) freeFlags.set(key, mtz.data[at + free]);
    const value = column === undefined ? NaN : mtz.data[at + column];
    const intensity = ('FG'.includes(types[column ?? 0]) ? value * value : value) / symmetry.epsilon(index);
    if (Number.isFinite(intensity)) rows.push({ key, inverseDSquared: product(metric, index, index), intensity });
  }
  rows.sort((a, b) => a.inverseDSquared - b.inverseDSquared);
  const normalised = new Map<number, number>();
  const size = Math.ceil(rows.length / Math.ceil(Math.sqrt(rows.length) / 4));
  for (let start = 0; start < rows.length; start += size) {
    const shell = rows.slice(start, start + size);
    const mean = sumOf(shell.map(({ intensity }) => Math.abs(intensity))) / shell.length;
    if (mean > 0) for (const { key, intensity } of shell) normalised.set(key, intensity / mean);
  }
  return { name, group: mtz.spaceGroup, cell: mtz.cell, normalised, freeFlags };
}

export function referenceOf(name: string, merged: Merged, { group, cell }: Setting, wilson: WilsonCurve): Reference {
  const normalised = new Map<number, number>();
  for (let row = 0; row < merged.count; row++) normalised.set(keyOf(merged.index(row)), wilson.normalised(merged, row));
  return { name, group, cell, normalised, freeFlags: new Map() };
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
