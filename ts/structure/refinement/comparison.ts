// Whether a refinement has left a model better or worse than it found it.
import { square } from '../../numeric/linalg.js';
import { rowsWhere, workingRows, type ReflectionData } from '../reflections.js';
import { FEWEST_FREE } from '../sigma-a.js';
import type { Comparison } from './result-schemas.js';

/** R-free may rise by its standard error, but not by more than this, unless the free set is very small. */
const LARGEST_RISE = 0.002;
/** With a very small free set, a rise counts from this many standard errors. */
const SMALL_SET_ERRORS = 2;
/**
 * A start has seen the free set if its gap to R-work is under this many standard errors and this share of the final gap.
 * The gap must also have widened by as many errors, which a handful of free reflections can seldom show.
 */
const UNSEEN_GAP = { errors: 2, share: 0.5 };
/** A model with a higher R-work has not been refined against these data. */
const UNREFINED_R = 0.36;
/** Where R-free cannot decide, R-work may rise by this much, as tighter geometry than the start's costs some fit. */
const LARGEST_RISE_IN_R_WORK = 0.02;

/** Σ value / ΣF_obs over some rows, and its standard error. */
function shareOfAmplitudes(
  { fObs }: ReflectionData,
  rows: Int32Array,
  value: (row: number) => number,
): { mean: number; error: number } {
  const total = rows.reduce((sum, r) => sum + fObs[r], 0);
  const mean = rows.reduce((sum, r) => sum + value(r), 0) / total;
  return { mean, error: Math.sqrt(rows.reduce((sum, r) => sum + square(value(r) - mean * fObs[r]), 0)) / total };
}

/** The free reflections that the data file itself marked, as only those can have been kept from the start. */
function inheritedFreeRows({ count, free, file, fileRow }: ReflectionData): Int32Array {
  return rowsWhere(count, (r) => free[r] && (!file || !fileRow || file.free[Math.abs(fileRow[r]) - 1]));
}

/** From the two models' scaled amplitudes. */
export function compareModels(data: ReflectionData, before: Float32Array, after: Float32Array): Comparison {
  const working = workingRows(data);
  const inherited = inheritedFreeRows(data);
  const free = inherited.length ? inherited : rowsWhere(data.count, (r) => data.free[r]);
  const residual =
    (amplitudes: Float32Array) =>
    (r: number): number =>
      Math.abs(data.fObs[r] - amplitudes[r]);
  const [start, refined] = [before, after].map((amplitudes) => ({
    rWork: shareOfAmplitudes(data, working, residual(amplitudes)).mean,
    rFree: free.length ? shareOfAmplitudes(data, free, residual(amplitudes)).mean : null,
  }));
  const workIsWorse = refined.rWork > start.rWork + LARGEST_RISE_IN_R_WORK;
  if (start.rFree === null || refined.rFree === null)
    return { start, refined, noise: null, startHasSeenFreeSet: false, better: workIsWorse ? 'start' : 'refined' };

  const rise = shareOfAmplitudes(data, free, (r) => residual(after)(r) - residual(before)(r));
  const allowed = free.length < FEWEST_FREE ? SMALL_SET_ERRORS * rise.error : Math.min(rise.error, LARGEST_RISE);
  const gap = start.rFree - start.rWork;
  const finalGap = refined.rFree - refined.rWork;
  const hasNoGap =
    gap < UNSEEN_GAP.errors * shareOfAmplitudes(data, free, residual(before)).error &&
    gap < UNSEEN_GAP.share * finalGap &&
    finalGap - gap > UNSEEN_GAP.errors * rise.error;
  // A rough model has no gap either, but it has a high R, or its R-free falls.
  const startHasSeenFreeSet = rise.mean > 0 && start.rWork < UNREFINED_R && (hasNoGap || !inherited.length);
  const isWorse = startHasSeenFreeSet ? workIsWorse : rise.mean > allowed;
  return { start, refined, noise: rise.error, startHasSeenFreeSet, better: isWorse ? 'start' : 'refined' };
}
