// The free set of a data file: its column, its flag, and the reflections that it never reached.
import { InputError } from '../../base/errors.js';
import {
  LARGEST_FREE_SHARE,
  freeConventionOf,
  isFreeColumn,
  limitOfFreeSet,
  flagsAsMeant,
} from '../../crystal/free-flags.js';
import { withDrawnFlags } from '../free-set.js';
import type { DataOptions } from '../options.js';
import { rowsWhere, type ReflectionData } from '../reflections.js';
import { columnNamed } from './columns.js';
import { STATUS, type Column, type ReflectionTable } from './reflection-table.js';

/** By the file's rows. `flagged` is 1 where the file puts a reflection in any set. */
type FileFreeSet = Pick<ReflectionData, 'free' | 'freeSet'> & { flagged: Uint8Array };

/** A set that lacks flags for less than this share of the reflections is left as it is: they are working ones. */
const NEGLIGIBLE_SHARE = 0.02;

/** Those that may hold the flags, the preferred first. */
function candidateColumns(table: ReflectionTable, { freeColumn, columns }: DataOptions): Column[] {
  if (freeColumn) return freeColumn === 'none' ? [] : [columnNamed(table, freeColumn)];
  const listed = (columns?.split(',') ?? [])
    .map((label) => columnNamed(table, label))
    .filter(({ type }) => 'IR'.includes(type));
  return listed.length ? listed.slice(0, 1) : table.columns.filter(isFreeColumn);
}

/** NaN for rows that are not `measured`. Phenix writes a column for each Friedel mate, of which either may be empty. */
function flagsIn({ columns }: ReflectionTable, column: Column, measured: Float32Array): Float32Array {
  const other = columns
    .find(({ label }) => label !== column.label && label === column.label.replace('(+)', '(-)'))
    ?.values();
  return column.values().map((flag, r) => {
    if (Number.isNaN(measured[r])) return NaN;
    return Number.isNaN(flag) && other ? other[r] : flag;
  });
}

/** `measured` is NaN for the rows without a measurement, and `s2` is each row's 1/d². */
export function readFreeSet(
  table: ReflectionTable,
  options: DataOptions,
  measured: Float32Array,
  s2: Float64Array,
  notes: string[],
): FileFreeSet {
  const candidates = candidateColumns(table, options);
  if (!candidates.length && options.freeFlag !== undefined && options.freeColumn !== 'none')
    throw new InputError(
      `${table.name} has no column of free flags that --free-flag could apply to. Name one with --free-column.`,
    );
  const total = rowsWhere(measured.length, (r) => !Number.isNaN(measured[r])).length;
  for (const column of candidates) {
    const flags = flagsAsMeant(flagsIn(table, column, measured), s2);
    const isStatus = column.label === STATUS.label;
    const convention = freeConventionOf(flags);
    const flag = options.freeFlag ?? (isStatus ? STATUS.free : convention?.freeFlag);
    const free = new Uint8Array(flags.length).map((_, r) => Number(flags[r] === flag));
    const count = free.reduce((sum, one) => sum + one, 0);
    if (flag !== undefined && count > 0 && count <= LARGEST_FREE_SHARE * total) {
      // Where only the free reflections have a value, the others are the working set.
      const flagged = free.map((isFree, r) => isFree || Number(convention?.isFlag(flags[r]) ?? true));
      return { free, flagged, freeSet: { column: column.label, flag: isStatus ? 'f' : flag } };
    }
    if (options.freeFlag !== undefined)
      throw new InputError(
        `${table.name}: ${count} of ${total} reflections have ${column.label} = ${flag}, which is no free set`,
      );
  }
  if (candidates.length) notes.push(`${table.name}: ${candidates[0].label} marks no free set, so there is no R-free`);
  return { free: new Uint8Array(measured.length), flagged: new Uint8Array(measured.length) };
}

/** Draws flags, in the set's own proportion, for reflections that have none or that lie beyond the set's resolution. */
export function completeFreeSet(data: ReflectionData, flagged: Uint8Array): ReflectionData {
  const { name, count, s2, free, fileRow, notes } = data;
  if (!free.includes(1)) return { ...data, freeSet: undefined };
  const limit = limitOfFreeSet(s2, (r) => free[r] === 1);
  const isOpen = (r: number): boolean => !free[r] && (s2[r] > limit || !flagged[Math.abs(fileRow![r]) - 1]);
  const open = rowsWhere(count, isOpen).length;
  if (limit === Infinity && open < NEGLIGIBLE_SHARE * count) return data;
  const share = free.reduce((sum, one) => sum + one, 0) / (count - open);
  const cause = limit < Infinity ? `ends at ${(1 / Math.sqrt(limit)).toFixed(2)} Å` : 'is incomplete';
  const note = `${name}: its free set ${cause}, so it was extended to ${open} more reflections. maps.mtz has the whole set.`;
  return { ...withDrawnFlags(data, isOpen, share, 0), notes: [...notes, note] };
}
