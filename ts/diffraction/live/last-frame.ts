// Whether a collection is over, by what the options and the files say was planned.
import type { FileSystem } from '../../base/source.js';
import { sum } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import { frameBatches } from '../images/frames.js';
import type { ImageOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';
import { undefinedIfUnreadable } from './arrivals.js';

const framesOf = (sweeps: readonly Sweep[]): number => sum(sweeps.map(({ scan }) => scan.frames));

export class Collection {
  /** A list of angles may grow with the frames. One that was twice as long as they were is the plan. */
  private announced?: number;

  constructor(
    private readonly files: FileSystem,
    private readonly options: ImageOptions,
  ) {}

  /** More sweeps may yet come to a folder, so there only `--frame-range` can say which frame is the last. */
  async isComplete(sweeps: readonly Sweep[]): Promise<boolean> {
    const { images, frameRange } = this.options;
    const [{ listedAngles = 0 }] = sweeps;
    if (listedAngles >= 2 * framesOf(sweeps) && images.length === 1) this.announced = listedAngles;
    if (sweeps.some(({ missing }) => missing.length > 0)) return false;
    if (frameRange) {
      const wanted = frameRange[1] - frameRange[0] + 1;
      return sweeps.length >= images.length && sweeps.every(({ scan }) => scan.frames === wanted);
    }
    for (const path of images) if (await this.files.isFolder(path)) return false;
    const isAsAnnounced = listedAngles === this.announced && listedAngles === framesOf(sweeps);
    return isAsAnnounced || sweeps.every(({ isAsPlanned }) => isAsPlanned);
  }
}

/** A file can list a frame before its bytes are there. */
export async function canDecodeLastFrames(runtime: Runtime, sweeps: readonly Sweep[]): Promise<boolean> {
  async function decodeAll(): Promise<boolean> {
    for (const sweep of sweeps)
      for await (const batch of frameBatches(
        runtime,
        { ...sweep, mask: undefined },
        { frames: [sweep.frames.length - 1] },
      ))
        void batch;
    return true;
  }
  return (await decodeAll().catch(undefinedIfUnreadable)) ?? false;
}
