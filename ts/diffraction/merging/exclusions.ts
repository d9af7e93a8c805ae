// Frames and bands of resolution that are left out before anything is fitted.
import { InputError } from '../../base/errors.js';
import { square } from '../../numeric/linalg.js';
import { firstFrames, type Sweep } from './dataset.js';
import type { MergingOptions } from './options.js';

/** The least and the greatest 1/d². */
export type Band = readonly [number, number];

export interface Exclusions {
  /** 1 for each frame that is left out, counted through all sweeps. Empty if none is. */
  frames: Uint8Array;
  bands: readonly Band[];
}

type Batches = Pick<Sweep, 'firstBatch' | 'frames'>;

/** The first and the last batch number of each range in `--exclude-frames`. */
function excludedSpans({ excludeFrames = [] }: MergingOptions): [number, number][] {
  return excludeFrames
    .flatMap((text) => text.split(','))
    .map((text) => {
      const [, first, last = first] = /^\s*(\d+)\s*(?:[-–]\s*(\d+)\s*)?$/.exec(text) ?? [];
      if (!(Number(first) <= Number(last)))
        throw new InputError(`--exclude-frames must be given as first-last, such as 101-150, not '${text}'`);
      return [Number(first), Number(last)];
    });
}

/** As `Exclusions.frames`. A range that names no frame is taken for a mistake. */
export function excludedFrames(sweeps: readonly Batches[], options: MergingOptions): Uint8Array {
  const spans = excludedSpans(options);
  if (spans.length === 0) return new Uint8Array();
  const batches = sweeps.flatMap(({ firstBatch, frames }) => Array.from({ length: frames }, (_, i) => firstBatch + i));
  const present = sweeps.map(({ firstBatch, frames }) => `${firstBatch}-${firstBatch + frames - 1}`).join(', ');
  const flags = new Uint8Array(batches.length);
  for (const [first, last] of spans) {
    const named = [...batches.keys()].filter((frame) => batches[frame] >= first && batches[frame] <= last);
    if (named.length === 0)
      throw new InputError(`--exclude-frames ${first}-${last} names no frame: the frames are ${present}`);
    for (const frame of named) flags[frame] = 1;
  }
  if (!flags.includes(0)) throw new InputError(`--exclude-frames leaves none of the frames, which are ${present}`);
  return flags;
}

function excludedBands({ excludeResolution = [] }: MergingOptions): Band[] {
  return Array.from({ length: excludeResolution.length / 2 }, (_, i) => {
    const [one, other] = excludeResolution.slice(2 * i, 2 * i + 2).map((d) => 1 / square(d));
    if (one === other)
      throw new InputError(`--exclude-resolution needs two different limits, not ${excludeResolution[2 * i]} twice`);
    return [Math.min(one, other), Math.max(one, other)];
  });
}

export const exclusionsAskedFor = (sweeps: readonly Batches[], options: MergingOptions): Exclusions => ({
  frames: excludedFrames(sweeps, options),
  bands: excludedBands(options),
});

/** Also leaves out every sweep that passes the test. */
export function withoutSweeps(
  exclusions: Exclusions,
  sweeps: readonly Sweep[],
  isLeftOut: (sweep: Sweep, place: number) => boolean,
): Exclusions {
  const first = firstFrames(sweeps);
  const frames = new Uint8Array(first[sweeps.length]);
  frames.set(exclusions.frames);
  sweeps.forEach((sweep, i) => isLeftOut(sweep, i) && frames.fill(1, first[i], first[i + 1]));
  return { ...exclusions, frames };
}

/** Finds what is wrong with the options before any data are read. */
export function checkExclusions(options: MergingOptions): void {
  excludedSpans(options);
  excludedBands(options);
}
