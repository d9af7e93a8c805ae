// Finds the frames on which the indexed crystal does not diffract: it has left the beam, the beam was off, or it has
// moved beyond recovery.
import { range, sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';

/**
 * As shares of the usual number of spots on a frame: the fewest that a diffracting crystal is taken to give, and the
 * most that strays give. Frames are blank below about a twentieth, where the two are equally likely.
 */
const WEAKEST = 0.15;
const STRAYS = 0.01;
/** The log of the odds against a change from diffracting to blank, or back, at any one frame. */
const CHANGE_COST = 6;
/** The usual rate is measured over runs of frames with this many spots, so that sparse frames have one too. */
const SPOTS_PER_RUN = 30;

/** The spots per frame around the median spot. However many frames are blank, they do not lower it. */
function usualRate(counts: readonly number[]): number {
  const runs: { spots: number; frames: number }[] = [{ spots: 0, frames: 0 }];
  for (const count of counts) {
    if (runs[runs.length - 1].spots >= SPOTS_PER_RUN) runs.push({ spots: 0, frames: 0 });
    runs[runs.length - 1].spots += count;
    runs[runs.length - 1].frames++;
  }
  let remaining = sum(counts) / 2;
  for (const { spots, frames } of runs.toSorted((a, b) => a.spots / a.frames - b.spots / b.frames)) {
    remaining -= spots;
    if (remaining <= 0) return spots / frames;
  }
  return 0;
}

/**
 * Takes the number of indexed spots centred on each of a series of frames, and says which are blank. This is the
 * likeliest path through two states with Poisson counts, by Viterbi's algorithm.
 */
export function findBlanks(counts: readonly number[]): boolean[] {
  const rate = usualRate(counts);
  // How much likelier the best path that ends blank is than the best that ends diffracting, as a logarithm.
  const leads: number[] = [];
  let lead = 0;
  for (const count of counts) {
    lead = Math.min(Math.max(lead, -CHANGE_COST), CHANGE_COST);
    lead += (WEAKEST - STRAYS) * rate - count * log(WEAKEST / STRAYS);
    leads.push(lead);
  }
  const blank = counts.map(() => false);
  // The sweep is taken to diffract at its ends unless the spots say otherwise.
  let isBlank = false;
  for (const frame of range(counts.length).reverse()) {
    if (Math.abs(leads[frame]) > CHANGE_COST) isBlank = leads[frame] > 0;
    blank[frame] = isBlank;
  }
  return blank;
}
