// From a sweep's frames to its spots.
import type { AnalysisContext } from '../../runtime/analysis.js';
import { extractSpots, strongPixels } from './engines.js';
import { frameBatches, type BatchOptions } from './frames.js';
import { flagIceRings } from './ice-rings.js';
import { checkOptions, SPOT_FLAGS, type SpotOptions } from './options.js';
import { SpotJoiner } from './spot-joiner.js';
import { SpotCollector, type Spots } from './spot-list.js';
import type { Sweep } from './sweep.js';

export interface FoundSpots extends Spots {
  /** The spacings in Å of the ice rings that were recognised. */
  iceRings: number[];
  /** Per frame of the sweep; 0 for frames that were not searched. */
  errorPixels: Int32Array;
  saturatedPixels: Int32Array;
}

export interface FindSpotsOptions extends SpotOptions, Pick<BatchOptions, 'frames' | 'batchSize'> {
  /** Also brings back every spot's strong pixels. */
  gatherPixels?: boolean;
}

/** Spots are joined across the frames of a rotation, but not across those of stills. */
export async function findSpots(
  context: Pick<AnalysisContext, 'runtime' | 'progress'>,
  sweep: Sweep,
  options: FindSpotsOptions = {},
): Promise<FoundSpots> {
  checkOptions(SPOT_FLAGS, options);
  const { runtime } = context;
  const { width, height, gain } = sweep.detector;
  const { sigmaBackground = 6, sigmaStrong = 3, maxPixels = 1000, maxPeakOffset = 2, gatherPixels = false } = options;
  // A CCD spreads even one photon, or a cosmic ray, over several pixels.
  const minPixels = options.minPixels ?? (sweep.format.bias > 0 || !sweep.gainKnown ? 6 : 3);
  const joinFrames = sweep.scan.step !== 0;
  const collector = new SpotCollector({ minPixels, maxPixels, maxPeakOffset }, gatherPixels ? width : undefined);
  const joiner = new SpotJoiner(collector.add.bind(collector));
  const [errorPixels, saturatedPixels] = [new Int32Array(sweep.frames.length), new Int32Array(sweep.frames.length)];

  let done = 0;
  for await (const { first, count, pixels, errors, saturated } of frameBatches(runtime, sweep, options)) {
    const shape = { width, height, frames: count };
    const { flags } = await runtime.call(strongPixels, { ...shape, gain, sigmaBackground, sigmaStrong }, { pixels });
    try {
      const limits = { joinFrames, minPixels, maxPixels, gatherPixels };
      joiner.add(first, count, await runtime.evaluate(extractSpots, { ...shape, ...limits }, { pixels, flags }));
    } finally {
      runtime.free(flags);
    }
    errorPixels.set(errors, first);
    saturatedPixels.set(saturated, first);
    context.progress('Finding spots', (done += count), options.frames?.length ?? sweep.frames.length);
  }
  joiner.close();
  const spots = collector.finish();
  const iceRings = sweep.unknown.length === 0 ? flagIceRings(sweep, spots) : [];
  await runtime.checkpoint('spots', extractSpots, { x: spots.x, y: spots.y, z: spots.z, counts: spots.counts });
  return { ...spots, iceRings, errorPixels, saturatedPixels };
}
