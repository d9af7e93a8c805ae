// From a sweep's frames to its spots.
import type { AnalysisContext } from '../../runtime/analysis.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { extractSpots, strongPixels, type FrameShape } from './engines.js';
import { frameBatches, framesPerBatch, type BatchOptions } from './frames.js';
import { requireGeometry } from './geometry.js';
import { flagIceRings } from './ice-rings.js';
import { checkOptions } from '../../runtime/flags.js';
import { SPOT_FLAGS, type SpotOptions } from './options.js';
import { keepAboveRings, ringBackground } from './ring-engines.js';
import { makeBins, resolutionRings, type PixelBins } from './rings.js';
import { SpotJoiner } from './spot-joiner.js';
import { SpotCollector, type Spots } from './spot-list.js';
import type { Sweep } from './sweep.js';

export interface FoundSpots extends Spots {
  /** The spacings in Å of the ice rings that were recognised. */
  iceRings: number[];
  /** Per frame of the sweep; 0 for frames that were not searched. */
  errorPixels: Int32Array;
  saturatedPixels: Int32Array;
  /** From the adaptive finder: each ring's 2·sin θ, and its mean and its robust mean over the frames. */
  rings?: { chord: Float64Array; profile: Float64Array; background: Float64Array };
}

export interface FindSpotsOptions extends SpotOptions, Pick<BatchOptions, 'frames' | 'batchSize'> {
  /** Also brings back every spot's strong pixels. */
  gatherPixels?: boolean;
}

/** In pixels: thin enough to follow an ice ring. */
const RING_WIDTH = 3;

/** The adaptive finder's test against the background of a pixel's resolution ring. */
class RingTest {
  private constructor(
    private readonly runtime: Runtime,
    readonly bins: PixelBins,
    private readonly params: { gain: number; sigma: number },
    private readonly sums: NonNullable<FoundSpots['rings']>,
  ) {}

  static async make(runtime: Runtime, sweep: Sweep, sigma: number): Promise<RingTest> {
    requireGeometry(sweep, ['beamCentre']);
    const binning = resolutionRings(sweep, RING_WIDTH, 1);
    const {
      rings,
      radialRange: [low, high],
    } = binning;
    const chord = new Float64Array(rings).map((_, ring) => low + ((ring + 0.5) * (high - low)) / rings);
    const sums = { chord, profile: new Float64Array(rings), background: new Float64Array(rings) };
    return new RingTest(runtime, await makeBins(runtime, sweep, binning), { gain: sweep.detector.gain, sigma }, sums);
  }

  async narrow(shape: FrameShape, pixels: DeviceArray<'i32'>, flags: DeviceArray<'u32'>): Promise<void> {
    const { runtime, bins, sums } = this;
    const [params, inputs] = [
      { ...shape, ...bins.counts, ...this.params },
      { pixels, ...bins.arrays },
    ];
    const { thresholds, ...means } = await runtime.call(ringBackground, params, inputs);
    const narrowed = runtime.call(keepAboveRings, params, { ...inputs, thresholds, flags });
    runtime.free(thresholds);
    const [{ profile, background }] = await Promise.all([runtime.take(means), narrowed]);
    profile.forEach((value, i) => {
      sums.profile[i % bins.counts.rings] += value;
      sums.background[i % bins.counts.rings] += background[i];
    });
  }

  means(frames: number): FoundSpots['rings'] {
    const { chord, profile, background } = this.sums;
    return { chord, profile: profile.map((sum) => sum / frames), background: background.map((sum) => sum / frames) };
  }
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

  const ringTest =
    options.finder === 'adaptive' ? await RingTest.make(runtime, sweep, options.sigmaRing ?? 5) : undefined;
  const searched = options.frames ?? [...sweep.frames.keys()];
  const unjoined: Parameters<SpotJoiner['add']>[] = [];
  const join = (): void => unjoined.splice(0).forEach((batch) => joiner.add(...batch));
  // The host's work on a batch's first and last frames takes longer than a card takes for all the others.
  const batchSize = options.batchSize ?? framesPerBatch(runtime, width * height, 2);
  let done = 0;
  let flags: DeviceArray<'u32'> | undefined;
  try {
    for await (const { first, count, pixels, errors, saturated } of frameBatches(runtime, sweep, {
      frames: options.frames,
      batchSize,
      meanwhile: join,
    })) {
      const shape = { width, height, frames: count };
      ({ flags } = await runtime.call(strongPixels, { ...shape, gain, sigmaBackground, sigmaStrong }, { pixels }));
      await ringTest?.narrow(shape, pixels, flags);
      const limits = { joinFrames, minPixels, maxPixels, gatherPixels };
      unjoined.push([first, count, await runtime.evaluate(extractSpots, { ...shape, ...limits }, { pixels, flags })]);
      runtime.free(flags);
      errorPixels.set(errors, first);
      saturatedPixels.set(saturated, first);
      context.progress('finding spots', (done += count), searched.length);
    }
  } finally {
    runtime.free(flags, ringTest?.bins.arrays);
  }
  join();
  joiner.close();
  const spots = collector.finish();
  const iceRings = sweep.unknown.length === 0 ? flagIceRings(sweep, spots) : [];
  await runtime.checkpoint('spots', extractSpots, { x: spots.x, y: spots.y, z: spots.z, counts: spots.counts });
  const rings = ringTest?.means(searched.filter((frame) => sweep.frames[frame]).length);
  return { ...spots, iceRings, errorPixels, saturatedPixels, rings };
}
