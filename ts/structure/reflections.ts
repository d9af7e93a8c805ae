// Merged amplitudes, one for each reflection of the asymmetric unit.
import { InputError } from '../base/errors.js';
import { changeGroup, cosetLeaders, isSubgroup } from '../crystal/point-group.js';
import {
  ReflectionSymmetry,
  TRANSLATION_PARTS,
  indexOperators,
  laueRotations,
  type SpaceGroup,
} from '../crystal/space-group.js';
import {
  cellOfMetric,
  changeCell,
  metricOfCell,
  reciprocalMetric,
  symmetriseMetric,
  type UnitCell,
} from '../crystal/unit-cell.js';
import { IDENTITY, apply, multiply, type Mat3 } from '../numeric/vec3.js';
import type { Radiation } from './form-factors.js';
import type { Dispersion } from './result-schemas.js';

/** Rows in any order, under any of their symmetric indices. */
export interface Measurements {
  /** h, k and l of each. */
  hkl: Int32Array;
  fObs: Float32Array;
  /** Zero where the file gives none. */
  sigma: Float32Array;
  /** 1 for the free set. */
  free: Uint8Array;
  /** The row of the data file that each came from, counted from 1. It is negative where that held the Friedel mate. */
  fileRow?: Int32Array;
}

/** What the data file holds beside the amplitudes, by its own rows. */
export interface DataFile {
  columns: { label: string; type: string; values(): Float32Array }[];
  /** 1 where the file itself marks a reflection as free. */
  free: Uint8Array;
  /** In ångströms; zero where unknown. */
  wavelength: number;
  /** Whether every reflection still has the indices and the group that the file gave it, and so its phase. */
  asIndexed: boolean;
}

/** Sorted by h, k and l in CCP4's asymmetric unit. Every row has an amplitude. */
export interface ReflectionData extends Measurements {
  /** The file's name, for messages. */
  name: string;
  cell: UnitCell;
  spaceGroup: SpaceGroup;
  count: number;
  /** 1/d² */
  s2: Float64Array;
  /** Not counting the centring. */
  epsilon: Uint8Array;
  centric: Uint8Array;
  dMin: number;
  dMax: number;
  /** Measured reflections that the group says are absent. Another group may not. */
  absent: Measurements;
  /** The labels that were used. */
  columns: string[];
  /** The free set's column and its value there. */
  freeSet?: { column: string; flag: number | string };
  file?: DataFile;
  /** Absent where nothing says which it is. It is then taken to be X-rays. */
  radiation?: Radiation;
  /** The anomalous terms that apply at the data's wavelength. */
  dispersion?: Dispersion[];
  /** What the reader chose, changed or left out, for the user. */
  notes: string[];
}

type Source = Pick<
  ReflectionData,
  'name' | 'cell' | 'spaceGroup' | 'columns' | 'freeSet' | 'file' | 'radiation' | 'notes'
>;

/** An index, with a row's number, fits in a float64. */
const MOST_INDEX = 1023;
const MOST_ROWS = 1 << 20;

export function pickRows({ hkl, fObs, sigma, free, fileRow }: Measurements, rows: ArrayLike<number>): Measurements {
  const { length } = rows;
  let same = length === fObs.length;
  for (let i = 0; same && i < length; i++) same = rows[i] === i;
  if (same)
    return {
      hkl: hkl.slice(),
      fObs: fObs.slice(),
      sigma: sigma.slice(),
      free: free.slice(),
      fileRow: fileRow?.slice(),
    };
  const picked = {
    hkl: new Int32Array(3 * length),
    fObs: new Float32Array(length),
    sigma: new Float32Array(length),
    free: new Uint8Array(length),
    fileRow: fileRow && new Int32Array(length),
  };
  for (let i = 0; i < length; i++) {
    const r = rows[i];
    for (let axis = 0; axis < 3; axis++) picked.hkl[3 * i + axis] = hkl[3 * r + axis];
    picked.fObs[i] = fObs[r];
    picked.sigma[i] = sigma[r];
    picked.free[i] = free[r];
    if (fileRow) picked.fileRow![i] = fileRow[r];
  }
  return picked;
}

export function inverseDSquared(cell: UnitCell, hkl: Int32Array): Float64Array {
  const [hh, hk, hl, , kk, kl, , , ll] = reciprocalMetric(cell);
  const s2 = new Float64Array(hkl.length / 3);
  for (let r = 0; r < s2.length; r++) {
    const h = hkl[3 * r];
    const k = hkl[3 * r + 1];
    const l = hkl[3 * r + 2];
    s2[r] = h * h * hh + k * k * kk + l * l * ll + 2 * (h * k * hk + h * l * hl + k * l * kl);
  }
  return s2;
}

/** Moves the indices into the asymmetric unit, and gives the rows in order of them. */
function sortIntoAsu(
  name: string,
  symmetry: ReflectionSymmetry,
  { hkl, fileRow }: Measurements,
): { order: Int32Array; keys: Float64Array } {
  const keys = new Float64Array(hkl.length / 3);
  const order = new Int32Array(keys.length);
  const index: [number, number, number] = [0, 0, 0];
  let sorted = true;
  for (let r = 0; r < keys.length; r++) {
    for (let axis = 0; axis < 3; axis++) index[axis] = hkl[3 * r + axis];
    if (!symmetry.isInAsu(index)) {
      const equivalent = symmetry.toAsu(index);
      hkl.set(equivalent.hkl, 3 * r);
      if (fileRow && equivalent.isym % 2 === 0) fileRow[r] *= -1;
    }
    for (let axis = 0; axis < 3; axis++) {
      if (Math.abs(hkl[3 * r + axis]) > MOST_INDEX)
        throw new InputError(`${name}: the index ${index.join(' ')} is beyond ±${MOST_INDEX}`);
      keys[r] = keys[r] * 2048 + hkl[3 * r + axis] + 1024;
    }
    if (r > 0 && keys[r] < keys[r - 1]) sorted = false;
    order[r] = r;
  }
  if (!sorted && keys.length > MOST_ROWS) order.sort((a, b) => keys[a] - keys[b] || a - b);
  else if (!sorted)
    order.set(
      keys
        .map((key, r) => key * MOST_ROWS + r)
        .sort()
        .map((tagged) => tagged % MOST_ROWS),
    );
  return { order, keys };
}

/** Replaces each run of equal keys with its weighted mean. It is free if any of its rows is. */
function averageDuplicates(rows: Measurements, order: Int32Array, keys: Float64Array): Int32Array {
  const { fObs, sigma, free } = rows;
  const kept = new Int32Array(order.length);
  let count = 0;
  for (let start = 0, end = 1; start < order.length; start = end++) {
    const first = (kept[count++] = order[start]);
    while (end < order.length && keys[order[end]] === keys[first]) end++;
    if (end === start + 1) continue;
    const run = order.subarray(start, end);
    const weighted = run.every((r) => sigma[r] > 0);
    let [total, sum] = [0, 0];
    for (const r of run) {
      const weight = weighted ? 1 / (sigma[r] * sigma[r]) : 1;
      total += weight;
      sum += weight * fObs[r];
      free[first] |= free[r];
    }
    // Copies of one measurement are no new evidence.
    if (run.some((r) => fObs[r] !== fObs[first])) sigma[first] = weighted ? 1 / Math.sqrt(total) : 0;
    fObs[first] = sum / total;
  }
  return kept.subarray(0, count);
}

type Classes = Record<'epsilon' | 'centric' | 'absent', Uint8Array>;

/** Notes the reflections that one operator, `m` on the indices with the translation `t`, leaves in place or inverts. */
function relate(
  hkl: Int32Array,
  m: Int32Array,
  t: Int32Array,
  counted: number,
  { epsilon, centric, absent }: Classes,
): void {
  const { imul } = Math;
  for (let r = 0; r < epsilon.length; r++) {
    const h = hkl[3 * r];
    const k = hkl[3 * r + 1];
    const l = hkl[3 * r + 2];
    const x = imul(m[0], h) + imul(m[1], k) + imul(m[2], l);
    if (x !== h && x + h !== 0) continue;
    const y = imul(m[3], h) + imul(m[4], k) + imul(m[5], l);
    const z = imul(m[6], h) + imul(m[7], k) + imul(m[8], l);
    const inverted = Number(((x + h) | (y + k) | (z + l)) === 0);
    const fixed = Number(((x - h) | (y - k) | (z - l)) === 0);
    if (!(inverted | fixed)) continue;
    centric[r] |= inverted;
    epsilon[r] += fixed & counted;
    absent[r] |= fixed & Number((((imul(h, t[0]) + imul(k, t[1]) + imul(l, t[2])) % TRANSLATION_PARTS) | 0) !== 0);
  }
}

/** ε, whether centric, and whether absent. An absent reflection still has its ε. */
export function classify(group: SpaceGroup, hkl: Int32Array): Classes {
  const count = hkl.length / 3;
  const [epsilon, centric, absent] = [new Uint8Array(count).fill(1), new Uint8Array(count), new Uint8Array(count)];
  const rotations = indexOperators(group);
  // The primitive operators, and the centring translations on their own.
  group.operators.forEach(({ translation }, op) => {
    const primitive = op < rotations.length;
    if (op > 0 && (primitive || op % rotations.length === 0))
      relate(hkl, Int32Array.from(rotations[op % rotations.length]), Int32Array.from(translation), Number(primitive), {
        epsilon,
        centric,
        absent,
      });
  });
  return { epsilon, centric, absent };
}

/** One row for each distinct reflection, in order. `rows` is changed. */
export function uniqueRows(name: string, group: SpaceGroup, rows: Measurements): Measurements {
  const { order, keys } = sortIntoAsu(name, new ReflectionSymmetry(group), rows);
  return pickRows(rows, averageDuplicates(rows, order, keys));
}

/** From the result of `uniqueRows`. Rows with no amplitude, or outside the limits in ångströms, are dropped. */
export function reflectionData(
  source: Source,
  unique: Measurements,
  limits: { dMin?: number; dMax?: number } = {},
): ReflectionData {
  const { name, cell, spaceGroup, columns, freeSet, file, radiation, notes } = source;
  const { dMin = 0, dMax = Infinity } = limits;
  const [all, classes] = [inverseDSquared(cell, unique.hkl), classify(spaceGroup, unique.hkl)];
  const [kept, absent] = [new Int32Array(all.length), [] as number[]];
  let count = 0;
  const [s2, epsilon, centric] = [new Float64Array(all.length), classes.epsilon, classes.centric];
  let [low, high] = [Infinity, 0];
  for (let r = 0; r < all.length; r++) {
    if (!(unique.fObs[r] >= 0 && all[r] > 0 && all[r] * dMin * dMin <= 1 && all[r] * dMax * dMax >= 1)) continue;
    if (classes.absent[r]) {
      absent.push(r);
      continue;
    }
    const at = count++;
    kept[at] = r;
    s2[at] = all[r];
    epsilon[at] = epsilon[r];
    centric[at] = centric[r];
    low = Math.min(low, all[r]);
    high = Math.max(high, all[r]);
  }

  if (!count)
    throw new InputError(
      `${name}: no measured reflections${dMin || dMax < Infinity ? ' within the resolution limits' : ''}`,
    );
  return {
    ...{ name, cell, spaceGroup, columns, freeSet, file, radiation, notes, count },
    ...(count === all.length ? unique : pickRows(unique, kept.subarray(0, count))),
    s2: s2.subarray(0, count),
    epsilon: epsilon.slice(0, count),
    centric: centric.slice(0, count),
    dMin: 1 / Math.sqrt(high),
    dMax: 1 / Math.sqrt(low),
    absent: pickRows(unique, absent),
  };
}

/** With the reflections that the group says are absent, and each under every one of `rotations`. */
function expandedRows(data: ReflectionData, rotations: readonly Mat3[]): Measurements {
  const count = data.count + data.absent.fObs.length;
  const rows = pickRows(data, new Int32Array(count));
  for (const key of ['hkl', 'fObs', 'sigma', 'free', 'fileRow'] as const) {
    rows[key]?.set(data[key]!);
    rows[key]?.set(data.absent[key]!, data[key]!.length);
  }
  const expanded = pickRows(
    rows,
    new Int32Array(count * rotations.length).map((_, i) => i % count),
  );
  const { hkl, fObs } = expanded;
  for (let r = 0; r < fObs.length; r++) {
    const rotation = rotations[Math.floor(r / count)];
    if (rotation === IDENTITY) continue;
    const index = apply(rotation, [hkl[3 * r], hkl[3 * r + 1], hkl[3 * r + 2]]);
    // A reflection that the old centring forbade may have no whole indices on the new axes.
    if (index.some((value) => Math.abs(value - Math.round(value)) > 0.01)) fObs[r] = NaN;
    else hkl.set(index.map(Math.round), 3 * r);
  }
  return pickRows(
    expanded,
    rowsWhere(fObs.length, (r) => fObs[r] >= 0),
  );
}

/**
 * The same measurements in another space group, with the indices h′ = change·h. In a group of higher symmetry
 * equivalents are averaged, and in one of lower symmetry they are repeated.
 */
export function inSetting(data: ReflectionData, spaceGroup: SpaceGroup, change: Mat3 = IDENTITY): ReflectionData {
  const before = changeGroup(change, laueRotations(data.spaceGroup));
  const after = laueRotations(spaceGroup);
  const further = isSubgroup(before, after) ? [] : cosetLeaders(after, before).slice(1);
  const rows = expandedRows(data, [change, ...further.map((rotation) => multiply(rotation, change))]);
  const changed = change === IDENTITY ? data.cell : changeCell(change, data.cell);
  const cell = isSubgroup(after, before) ? changed : cellOfMetric(symmetriseMetric(metricOfCell(changed), after));
  const file = data.file && { ...data.file, asIndexed: false };
  return reflectionData({ ...data, cell, spaceGroup, file }, uniqueRows(data.name, spaceGroup, rows));
}

/** The working set to a resolution in ångströms, which may be empty. */
export function workingSetTo(data: ReflectionData, dMin: number): ReflectionData {
  const rows = workingRows(data, (1 + 1e-9) / (dMin * dMin));
  const [s2, epsilon, centric] = [
    new Float64Array(rows.length),
    new Uint8Array(rows.length),
    new Uint8Array(rows.length),
  ];
  for (let i = 0; i < rows.length; i++) {
    s2[i] = data.s2[rows[i]];
    epsilon[i] = data.epsilon[rows[i]];
    centric[i] = data.centric[rows[i]];
  }
  return {
    ...data,
    ...pickRows(data, rows),
    count: rows.length,
    s2,
    epsilon,
    centric,
    dMin: Math.max(dMin, data.dMin),
  };
}

/** Up to a 1/d², if one is given. */
export function workingRows({ free, s2 }: Pick<ReflectionData, 'free' | 's2'>, limit = Infinity): Int32Array {
  const rows = new Int32Array(free.length);
  let found = 0;
  for (let r = 0; r < free.length; r++) if (s2[r] <= limit && !free[r]) rows[found++] = r;
  return rows.subarray(0, found);
}

export function rowsWhere(count: number, test: (row: number) => unknown): Int32Array {
  const rows = new Int32Array(count);
  let found = 0;
  for (let r = 0; r < count; r++) if (test(r)) rows[found++] = r;
  return rows.slice(0, found);
}
