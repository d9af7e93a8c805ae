// The conventions by which files mark their free set.

/** No free set holds more than this share of the reflections. */
export const LARGEST_FREE_SHARE = 0.55;
/** A lone flag marks a free set if it is on no more than this share of the reflections, as far as it reaches. */
const LARGEST_SPARSE_SHARE = 0.25;
/** A stretch of reflections was left out of the draw if this many of them should have been free, and none is. */
const MISSED_FREE = 12;
/** That stretch must also be this many times the longest between two free reflections, which thin shells make long. */
const LONGER_THAN_GAPS = 2;
/** By chance, fewer reflections than this could all have one flag. */
const LEAST_PADDING = 30;
/** The 1/d² of reflections of one resolution differ by up to this share. */
const ROUNDING = 1e-9;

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

/** The longest run of rows that `belongs` picks, in order of resolution, among those up to 1/d² = `limit`. */
function longestRun(s2: Float64Array, limit: number, belongs: (row: number) => boolean): number {
  let run = 0;
  let longest = 0;
  for (const r of [...s2.keys()].filter((row) => s2[row] <= limit).sort((a, b) => s2[a] - s2[b])) {
    run = belongs(r) ? run + 1 : 0;
    longest = Math.max(longest, run);
  }
  return longest;
}

/** Some files give a flag only to the free reflections. This gives the others one that marks a working set. */
function withWorkingSet<Flags extends Float32Array | Float64Array>(flags: Flags, s2: Float64Array): Flags {
  const counts = countsOf(flags);
  if (counts.size !== 1) return flags;
  const [[freeFlag, count]] = counts;
  const limit = s2.reduce((most, value, r) => (flags[r] === freeFlag ? Math.max(most, value) : most), 0);
  const isSparse = count <= LARGEST_SPARSE_SHARE * s2.filter((value) => value <= limit).length;
  return isSparse ? (flags.map((flag) => (flag === freeFlag ? flag : Number(freeFlag === 0))) as Flags) : flags;
}

/**
 * Programs without a missing value give 0 to the reflections that a free set never reached, though 0 is CCP4's mark of
 * a free one. Where the outer shells all have a flag that is rare inside them, this gives them NaN.
 */
function withoutPadding<Flags extends Float32Array | Float64Array>(flags: Flags, s2: Float64Array): Flags {
  let outermost = -1;
  for (let r = 0; r < flags.length; r++) if (!Number.isNaN(flags[r]) && !(s2[r] <= s2[outermost])) outermost = r;
  const padding = flags[outermost];
  let limit = 0;
  for (let r = 0; r < flags.length; r++)
    if (flags[r] !== padding && !Number.isNaN(flags[r])) limit = Math.max(limit, s2[r]);
  limit *= 1 + ROUNDING;

  const count = { inside: 0, alikeInside: 0, beyond: 0 };
  for (let r = 0; r < flags.length; r++) {
    if (Number.isNaN(flags[r])) continue;
    count[s2[r] > limit ? 'beyond' : 'inside']++;
    if (s2[r] <= limit && flags[r] === padding) count.alikeInside++;
  }
  const isRareInside = count.alikeInside < LARGEST_FREE_SHARE * count.inside;
  if (!isRareInside || count.beyond < LEAST_PADDING) return flags;
  const isThinShell = count.beyond <= LONGER_THAN_GAPS * longestRun(s2, limit, (r) => flags[r] === padding);
  return isThinShell ? flags : (flags.map((flag, r) => (s2[r] > limit ? NaN : flag)) as Flags);
}

/** A file's flags, with NaN for just those reflections that are in no set. `s2` is each one's 1/d². */
export const flagsAsMeant = <Flags extends Float32Array | Float64Array>(flags: Flags, s2: Float64Array): Flags =>
  withoutPadding(withWorkingSet(flags, s2), s2);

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
  limit *= 1 + ROUNDING;
  const beyond = s2.reduce((count, value) => count + Number(value > limit), 0);
  if (!free || (beyond * free) / (s2.length - beyond) < MISSED_FREE) return Infinity;
  return beyond > LONGER_THAN_GAPS * longestRun(s2, limit, (r) => !isFree(r)) ? limit : Infinity;
}
