// The conventions by which files mark their free set.

/** No free set holds more than this share of the reflections. */
export const LARGEST_FREE_SHARE = 0.55;
/** A stretch of reflections was left out of the draw if this many of them should have been free, and none is. */
const MISSED_FREE = 12;
/** That stretch must also be this many times the longest between two free reflections, which thin shells make long. */
const LONGER_THAN_GAPS = 2;

/** `type` is CCP4's letter. Programs add suffixes and prefixes to the usual labels, as in `FreeR_flag_xia2`. */
export const isFreeColumn = ({ label, type }: { label: string; type: string }): boolean =>
  'IR'.includes(type) && /free|^status$|^(test|flag)/i.test(label);

function countsOf(flags: ArrayLike<number>): Map<number, number> {
  const counts = new Map<number, number>();
  // Flags are nearly always small whole numbers, which a table counts faster.
  const small = new Int32Array(256);
  for (let r = 0; r < flags.length; r++) {
    const flag = flags[r];
    if ((flag & 255) === flag) small[flag]++;
    else if (!Number.isNaN(flag)) counts.set(flag, (counts.get(flag) ?? 0) + 1);
  }
  small.forEach((count, flag) => count && counts.set(flag, count));
  return counts;
}

export interface FreeConvention {
  freeFlag: number;
  /** Whether a value puts its reflection in any set. */
  isFlag(value: number): boolean;
}

/**
 * CCP4 numbers many sets and keeps 0 free. Programs that write two values differ (Phenix frees 1 of 0 and 1, and SHELX
 * −1 of 1 and −1), so there the rarer is free. NaN is no flag, and so is a negative value beside two others.
 */
export function freeConventionOf(flags: ArrayLike<number>): FreeConvention | undefined {
  const all = [...countsOf(flags)].map(([flag, count]) => ({ flag, count })).sort((a, b) => a.flag - b.flag);
  const proper = all.filter(({ flag }) => flag >= 0);
  const sets = proper.length >= 2 ? proper : all;
  if (sets.length < 2) return undefined;
  const total = sets.reduce((sum, { count }) => sum + count, 0);
  const preferred = sets.length === 2 ? sets.toSorted((a, b) => a.count - b.count) : sets;
  const freeFlag = preferred.find(({ count }) => count <= LARGEST_FREE_SHARE * total)!.flag;
  return { freeFlag, isFlag: (value) => value >= sets[0].flag };
}

/**
 * The 1/d² beyond which a free set was never drawn, as where it comes from a crystal that diffracted less far and the
 * other reflections were all marked as working. It is infinite for a set that covers its data.
 */
export function limitOfFreeSet(s2: Float64Array, isFree: (row: number) => boolean): number {
  let limit = 0;
  let free = 0;
  for (let r = 0; r < s2.length; r++) {
    if (!isFree(r)) continue;
    limit = Math.max(limit, s2[r]);
    free++;
  }
  // Reflections of one resolution differ by rounding.
  limit *= 1 + 1e-9;
  const beyond = s2.reduce((count, value) => count + Number(value > limit), 0);
  if (!free || (beyond * free) / (s2.length - beyond) < MISSED_FREE) return Infinity;

  let gap = 0;
  let longestGap = 0;
  for (const r of [...s2.keys()].filter((row) => s2[row] <= limit).sort((a, b) => s2[a] - s2[b])) {
    gap = isFree(r) ? 0 : gap + 1;
    longestGap = Math.max(longestGap, gap);
  }
  return beyond > LONGER_THAN_GAPS * longestGap ? limit : Infinity;
}
