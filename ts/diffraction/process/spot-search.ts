// Chooses the frames on which `process` looks for spots.
import { range } from '../../numeric/linalg.js';
import { type FindSpotsOptions, type FoundSpots, findSpots, type SearchedBatch } from '../images/find-spots.js';
import type { Sweep } from '../images/sweep.js';
import type { IntegrationContext } from '../integration/integrator.js';

export interface SearchedSpots extends FoundSpots {
  /** The first and the end of each run of frames that was searched. */
  runs: [number, number][];
}

/** In degrees: refinement needs spots all along the sweep, but not from every frame. */
const RUN_WIDTH = 3;
const RUN_SPACING = 15;
/** With fewer spots than this in the runs, the whole sweep is searched. */
const ENOUGH_SPOTS = 10_000;

export async function searchSpots(
  context: IntegrationContext,
  sweep: Sweep,
  options: FindSpotsOptions & { allSpots?: boolean },
): Promise<SearchedSpots> {
  const { frames, step } = sweep.scan;
  const length = Math.max(8, Math.ceil(RUN_WIDTH / Math.abs(step)));
  const count = Math.ceil((frames * Math.abs(step)) / RUN_SPACING) + 1;
  const searched: SearchedBatch[] = [];
  if (!options.allSpots && frames >= 200 && 2 * count * length <= frames) {
    const runs = range(count).map((run): [number, number] => {
      const first = Math.round((run * (frames - length)) / (count - 1));
      return [first, first + length];
    });
    const spots = await findSpots(
      context,
      sweep,
      { ...options, frames: runs.flatMap(([first]) => range(length).map((i) => first + i)) },
      searched,
    );
    if (spots.count >= ENOUGH_SPOTS) return { ...spots, runs };
  }
  return { ...(await findSpots(context, sweep, options, searched)), runs: [[0, frames]] };
}
