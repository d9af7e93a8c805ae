// From a sweep's frames to its spots.
import type { AnalysisContext } from '../../job/analysis.js';
import { checkOptions } from '../../job/flags.js';
import { range } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { extractSpots, strongPixels, type FrameShape } from './engines.js';
import { spreadFrames, type BatchOptions, type Devices } from './frames.js';
import { requireGeometry } from './geometry.js';
import { flagIceRings } from './ice-rings.js';
import { SPOT_FLAGS, type SpotOptions } from './options.js';
import { keepAboveRings, ringBackground } from './ring-engines.js';
import { makeBins, resolutionRings, type PixelBins } from './rings.js';
import { SpotJoiner, type Extracted } from './spot-joiner.js';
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

/** For each frame of a batch, and each ring. */
type RingMeans = Record<'profile' | 'background', ArrayLike<number>>;

/** The adaptive finder's test against the background of a pixel's resolution ring. */
class RingTest {
  readonly binning: ReturnType<typeof resolutionRings>;
  private readonly params: { gain: number; sigma: number };
  private readonly sums: NonNullable<FoundSpots['rings']>;

  constructor(sweep: Sweep, sigma: number) {
    requireGeometry(sweep, ['beamCentre']);
    this.binning = resolutionRings(sweep, RING_WIDTH, 1);
    const {
      rings,
      radialRange: [low, high],
    } = this.binning;
    const chord = new Float64Array(rings).map((_, ring) => low + ((ring + 0.5) * (high - low)) / rings);
    this.sums = { chord, profile: new Float64Array(rings), background: new Float64Array(rings) };
    this.params = { gain: sweep.detector.gain, sigma };
  }

  async narrow(
    runtime: Runtime,
    bins: PixelBins,
    shape: FrameShape,
    pixels: DeviceArray<'i32'>,
    flags: DeviceArray<'u32'>,
  ): Promise<RingMeans> {
    const [params, inputs] = [
      { ...shape, ...bins.counts, ...this.params },
      { pixels, ...bins.arrays },
    ];
    const { thresholds, ...means } = await runtime.call(ringBackground, params, inputs);
    const narrowed = runtime.call(keepAboveRings, params, { ...inputs, thresholds, flags });
    runtime.free(thresholds);
    return (await Promise.all([runtime.take(means), narrowed]))[0];
  }

  /** Batches must come in order, as the sums round. */
  add({ profile, background }: RingMeans): void {
    const { sums, binning } = this;
    for (let i = 0; i < profile.length; i++) {
      sums.profile[i % binning.rings] += profile[i];
      sums.background[i % binning.rings] += background[i];
    }
  }

  means(frames: number): FoundSpots['rings'] {
    const { chord, profile, background } = this.sums;
    return { chord, profile: profile.map((sum) => sum / frames), background: background.map((sum) => sum / frames) };
  }
}

/** What is found on consecutive frames. */
export interface SearchedBatch {
  first: number;
  count: number;
  extracted: Extracted;
  means?: RingMeans;
  errors: number[];
  saturated: number[];
}

const ringTestOf = (sweep: Sweep, { finder, sigmaRing = 5 }: SpotOptions): RingTest | undefined =>
  finder === 'adaptive' ? new RingTest(sweep, sigmaRing) : undefined;

/** The detectors of free-electron lasers often state no gain either, but have many panels, and sharp spots. */
const mayBeCcd = ({ format, gainKnown, detector }: Sweep): boolean =>
  detector.panels.length === 1 && (format.bias > 0 || !gainKnown);

const sizeLimits = (sweep: Sweep, options: SpotOptions): { minPixels: number; maxPixels: number } => ({
  // A CCD spreads even one photon, or a cosmic ray, over several pixels.
  minPixels: options.minPixels ?? (mayBeCcd(sweep) ? 6 : 3),
  maxPixels: options.maxPixels ?? 1000,
});

/** Hands the batches to `take` in order. */
export async function searchFrames(
  context: Devices & Pick<AnalysisContext, 'progress'>,
  sweep: Sweep,
  options: FindSpotsOptions,
  take: (batch: SearchedBatch) => void,
): Promise<void> {
  const { width, height, gain } = sweep.detector;
  const { sigmaBackground = 6, sigmaStrong = 3, gatherPixels = false } = options;
  const limits = { joinFrames: sweep.scan.step !== 0, ...sizeLimits(sweep, options), gatherPixels };
  const ringTest = ringTestOf(sweep, options);
  const searched = options.frames ?? [...sweep.frames.keys()];
  const waiting = new Map<number, SearchedBatch>();
  let [taken, done] = [0, 0];
  const handOver = (): void => {
    for (let batch; (batch = waiting.get(taken)); waiting.delete(taken++)) take(batch);
  };
  // The host's work on a batch's first and last frames takes longer than a card takes for all the others.
  const batching = { frames: searched, batchSize: options.batchSize, onCard: 5, meanwhile: handOver };
  await spreadFrames(context, sweep, batching, async (runtime, batches) => {
    const bins = ringTest && (await makeBins(runtime, sweep, ringTest.binning));
    using binArrays = bins && runtime.own(bins.arrays);
    for await (const { index, first, count, pixels, errors, saturated } of batches) {
      const shape = { width, height, frames: count };
      using strong = await runtime.call(strongPixels, { ...shape, gain, sigmaBackground, sigmaStrong }, { pixels });
      const { flags } = strong;
      const means = bins && (await ringTest.narrow(runtime, bins, shape, pixels, flags));
      const extracted = await runtime.evaluate(extractSpots, { ...shape, ...limits }, { pixels, flags });
      waiting.set(index, { first, count, extracted, means, errors, saturated });
      context.progress('finding spots', (done += count), searched.length);
    }
  });
  handOver();
}

/** Makes a sweep's spots from its batches, which come in order and may have been cut anywhere. */
export interface SpotAssembly {
  add(batch: SearchedBatch): void;
  finish(runtime: Runtime): Promise<FoundSpots>;
}

export function spotAssembly(sweep: Sweep, options: FindSpotsOptions): SpotAssembly {
  const { maxPeakOffset = 2, gatherPixels, frames: searched = [...sweep.frames.keys()] } = options;
  const limits = { ...sizeLimits(sweep, options), maxPeakOffset };
  const collector = new SpotCollector(limits, gatherPixels ? sweep.detector.width : undefined);
  const joiner = new SpotJoiner(collector.add.bind(collector));
  const [errorPixels, saturatedPixels] = [new Int32Array(sweep.frames.length), new Int32Array(sweep.frames.length)];
  const ringTest = ringTestOf(sweep, options);
  return {
    add({ first, count, extracted, means, errors, saturated }) {
      joiner.add(first, count, extracted);
      if (means) ringTest?.add(means);
      errorPixels.set(errors, first);
      saturatedPixels.set(saturated, first);
    },
    async finish(runtime) {
      joiner.close();
      const spots = collector.finish();
      const iceRings = sweep.unknown.length === 0 ? flagIceRings(sweep, spots) : [];
      await runtime.checkpoint('spots', extractSpots, { x: spots.x, y: spots.y, z: spots.z, counts: spots.counts });
      const rings = ringTest?.means(searched.filter((frame) => sweep.frames[frame]).length);
      return { ...spots, iceRings, errorPixels, saturatedPixels, rings };
    },
  };
}

/** Batches are kept for a later search up to this many bytes. More means many spots, and then none follows. */
const MOST_KEPT_BYTES = 64 << 20;

/**
 * Spots are joined across the frames of a rotation, but not across those of stills. `kept` carries batches from one search
 * to the next, which must have the same options and take in the frames of the first.
 */
export async function findSpots(
  context: Devices & Pick<AnalysisContext, 'progress'>,
  sweep: Sweep,
  options: FindSpotsOptions = {},
  kept?: SearchedBatch[],
): Promise<FoundSpots> {
  checkOptions(SPOT_FLAGS, options);
  const assembly = spotAssembly(sweep, options);
  const earlier = kept?.splice(0) ?? [];
  const done = new Set(earlier.flatMap(({ first, count }) => range(count).map((i) => first + i)));
  const frames = (options.frames ?? [...sweep.frames.keys()]).filter((frame) => !done.has(frame));
  const addEarlier = (end: number): void => {
    while (earlier.length > 0 && earlier[0].first < end) assembly.add(earlier.shift()!);
  };
  let room = done.size === 0 ? MOST_KEPT_BYTES : 0;
  await searchFrames(context, sweep, { ...options, frames }, (batch) => {
    const { records, head, tail } = batch.extracted;
    room -= records.byteLength + head.byteLength + tail.byteLength;
    // Joining changes the records.
    if (room >= 0) kept?.push({ ...batch, extracted: { ...batch.extracted, records: records.slice() } });
    addEarlier(batch.first);
    assembly.add(batch);
  });
  addEarlier(Infinity);
  return assembly.finish(context.runtime);
}
