// Learns a data set's spot shapes and background from a few frames, and then measures every predicted spot.
// Rotations and stills differ only in how their spots are predicted.
import type { AnalysisContext } from '../../job/analysis.js';
import { clamp, median, minimise, range, square, sum } from '../../numeric/linalg.js';
import { erf, exp } from '../../numeric/math.js';
import { copyTo, gatherInto, mapArrays } from '../../runtime/copies.js';
import type { DeviceArray, HostArray } from '../../runtime/device-array.js';
import type { DeviceArrays } from '../../runtime/engine.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { type BatchOptions, canDecodeParts, type Devices, type FrameSource, spreadFrames } from '../images/frames.js';
import type { SpotList } from '../indexing/observations.js';
import { modelParams, reciprocalPixel } from '../sweep-model.js';
import {
  ANY_SHARPNESS,
  type LAYOUT,
  MEASURED,
  type PREDICTED,
  PROFILE_VALUES,
  type RegionParams,
  SHELLS,
  SURVEY_FIELDS,
  type SpotSizes,
  integrateEngine,
  layoutEngine,
  profilesEngine,
  smoothProfilesEngine,
  surveyEngine,
  wantedEngine,
} from './engines.js';
import { radialBackground } from './radial-background.js';
import { type SurveyedBlock, strongPartials } from './survey.js';

export interface IntegrationOptions {
  /** The share of background pixels to drop at each end, in place of clipping outliers. */
  backgroundTrim?: number;
  /** The most reflections on one frame; those with the largest share on it are kept. */
  maxPerFrame?: number;
}

export type IntegrationContext = Devices & Pick<AnalysisContext, 'progress'>;

/** The predictions for frames `first` to `end` − 1. */
export interface Block {
  first: number;
  end: number;
  /** The frames among them that have predictions, if not all. */
  frames?: readonly number[];
  /** The predictions of other lattices on those frames. Their pixels are avoided, and they are not measured. */
  neighbours?: readonly PlacedBlock[];
  predicted: DeviceArrays<typeof PREDICTED> & Partial<DeviceArrays<{ drift: 'f32'; lag: 'f32' }>>;
}

/** As much of a block as places its partials on the frames. */
export interface PlacedBlock extends Omit<Block, 'predicted'> {
  predicted: Pick<Block['predicted'], 'frame' | 'partiality' | 'centre'>;
}

/** What trimming takes from the mean of Poisson counts, in photons: their skew, by Cornish and Fisher's expansion. */
export function trimBias(trim: number): number {
  if (trim === 0) return 0;
  const z = minimise((value) => square(erf(value * Math.SQRT1_2) - (1 - 2 * trim)), 0, 6, 40);
  return (z * exp(-square(z) / 2)) / Math.sqrt(2 * Math.PI) / (3 * (1 - 2 * trim));
}

/** Generous, as the spot finder sees only the cores of spots, and predictions are `error` pixels off. */
export function initialSizes(spots: SpotList, indexed: ArrayLike<number>, error: number, dMin: number): SpotSizes {
  const variance =
    median(Array.from(indexed, (i) => ((spots.varianceX?.[i] ?? 1) + (spots.varianceY?.[i] ?? 1)) / 2)) || 1;
  const sigmas = range(SHELLS).map(() => 1.2 * Math.sqrt(variance + 0.2 + square(error)));
  return { maxLength: 1 / dMin, across: sigmas, along: sigmas };
}

/** Integer sums add. In any other array only one device has written an element, and the rest have left it zero. */
function combine(into: HostArray, from: HostArray): void {
  if (into instanceof BigInt64Array) return (from as BigInt64Array).forEach((value, i) => void (into[i] += value));
  const [to, bits] = [into, from].map((array) =>
    array.BYTES_PER_ELEMENT === 4 ? new Int32Array(array.buffer) : new Uint8Array(array.buffer),
  );
  for (let i = 0; i < to.length; i++) to[i] |= bits[i];
}

/** The most pixels that are decoded for a spot: the rows of its patch, each out to whole cells of 32 pixels. */
function pixelsPerSpot({ across, along }: SpotSizes): number {
  const side = Math.min(14 * Math.max(...across, ...along) + 8, 45);
  return side * (side + 32);
}

export async function gaussianProfiles(runtime: Runtime): Promise<Float32Array> {
  return (await runtime.evaluate(smoothProfilesEngine, {}, { sums: new BigInt64Array(2 * PROFILE_VALUES) })).profiles;
}

export class Integrator {
  /** Partials that the cap left out. */
  dropped = 0;
  private radial: Int32Array = new Int32Array(0);
  private profiles?: Float32Array;
  private sharpest = ANY_SHARPNESS;
  private readonly common: Omit<RegionParams, 'first' | 'count' | 'sizes' | 'sharpest'>;

  constructor(
    private readonly context: IntegrationContext,
    private readonly frames: FrameSource,
    private readonly geometry: SweepGeometry,
    public sizes: SpotSizes,
    private readonly options: IntegrationOptions,
  ) {
    const trim = options.backgroundTrim ?? 0;
    this.common = { model: modelParams(geometry), gain: geometry.detector.gain, trim, trimBias: trimBias(trim) };
  }

  /** With what this one has learnt, on other devices. */
  on(context: IntegrationContext): Integrator {
    const { frames, geometry, sizes, options, radial, profiles, sharpest } = this;
    return Object.assign(new Integrator(context, frames, geometry, sizes, options), { radial, profiles, sharpest });
  }

  /** Sums the spots of the blocks with the present sizes, and learns the radial background and how sharp spots are. */
  async survey(blocks: readonly Block[]): Promise<SurveyedBlock[]> {
    const { runtime } = this.context;
    const bins = clamp(Math.round(this.sizes.maxLength / reciprocalPixel(this.geometry)), 16, 4096);
    const rings = await runtime.allocate('i64', 2 * bins);
    const ringsEvery = Math.ceil((1 + sum(blocks.map(({ predicted }) => predicted.frame.length))) / (30 * bins));
    const surveyed: SurveyedBlock[] = [];
    for (const block of blocks) {
      const { position, zeta, d, correction, firstPartial, frame, drift, lag } = block.predicted;
      using rows = await runtime.allocate('f32', SURVEY_FIELDS * frame.length);
      await this.eachBatch(block, {}, { rows, rings }, (device, params, inputs) =>
        device.call(surveyEngine, { ...params, ringsEvery, sharpest: ANY_SHARPNESS }, inputs),
      );
      const columns = Object.entries({ position, zeta, d, correction, firstPartial, frame, drift, lag, rows }).map(
        async ([name, array]) => [name, array && (await runtime.read(array))],
      );
      surveyed.push(Object.fromEntries(await Promise.all(columns)));
    }
    this.radial = radialBackground((await runtime.take({ rings })).rings, this.geometry.detector.gain);
    this.sharpest = strongPartials(surveyed).sharpest;
    return surveyed;
  }

  async learnProfiles(blocks: readonly Block[]): Promise<void> {
    const { runtime } = this.context;
    using sums = await runtime.allocate('i64', 2 * PROFILE_VALUES);
    for (const block of blocks)
      await this.eachBatch(block, {}, { sums }, (device, params, inputs) =>
        device.call(
          profilesEngine,
          { ...params, minSignal: 6, maxWeight: 2000, spots: block.predicted.frame.length },
          inputs,
        ),
      );
    this.profiles = (await runtime.evaluate(smoothProfilesEngine, {}, { sums })).profiles;
    await runtime.checkpoint('profiles', profilesEngine, { profiles: this.profiles });
  }

  /** The caller frees the columns. */
  async integrate(block: Block): Promise<DeviceArrays<typeof MEASURED>> {
    let done = block.first;
    const { measured, dropped } = await this.measure(block, (frames) => {
      done += frames;
      this.context.progress('integrating', done, this.geometry.scan.frames);
    });
    this.dropped += dropped;
    return measured;
  }

  /** As `integrate`, for spots that are no part of the result. `advance` is told of each batch's frames. */
  async measure(
    block: PlacedBlock,
    advance?: (frames: number) => void,
  ): Promise<{ measured: DeviceArrays<typeof MEASURED>; dropped: number }> {
    const { runtime } = this.context;
    const columns = Object.entries(MEASURED).map(async ([name, type]) => [
      name,
      await runtime.allocate(type, block.predicted.frame.length),
    ]);
    const measured = Object.fromEntries(await Promise.all(columns)) as DeviceArrays<typeof MEASURED>;
    using profiles = await runtime.upload('f32', this.profiles ?? (await gaussianProfiles(runtime)));
    const dropped = await this.eachBatch(block, { profiles }, measured, async (device, params, inputs) => {
      await device.call(integrateEngine, params, inputs);
      advance?.(params.count);
    });
    return { measured, dropped };
  }

  /**
   * Gives the number of partials that the cap left out. A further device gets copies of the `constant` arrays and zeros
   * for the `updated` ones, which are gathered at the end.
   */
  private async eachBatch<Constant extends Record<string, DeviceArray>, Updated extends Record<string, DeviceArray>>(
    {
      first,
      end,
      frames = range(end - first).map((i) => first + i),
      predicted: ownSpots,
      neighbours = [],
    }: PlacedBlock,
    constant: Constant,
    updated: Updated,
    work: (
      device: Runtime,
      params: RegionParams,
      inputs: DeviceArrays<typeof LAYOUT & { pixels: 'i32'; wanted: 'u32'; radial: 'i32' }> & Constant & Updated,
    ) => Promise<unknown>,
  ): Promise<number> {
    const { runtime } = this.context;
    const { width, height } = this.geometry.detector;
    const cap = this.options.maxPerFrame ?? Math.ceil((width * height) / 16);
    const all = [ownSpots, ...neighbours.map((block) => block.predicted)];
    const join = <Type extends 'i32' | 'f32'>(type: Type, name: keyof typeof ownSpots): Promise<DeviceArray<Type>> =>
      runtime.concatenate(
        type,
        all.map((spots) => spots[name] as DeviceArray<Type>),
      );
    using joined =
      neighbours.length > 0
        ? runtime.own({
            frame: await join('i32', 'frame'),
            partiality: await join('f32', 'partiality'),
            centre: await join('f32', 'centre'),
          })
        : undefined;
    const predicted = joined ?? ownSpots;
    const [layout, radial, wholeFrames] = await Promise.all([
      runtime.call(layoutEngine, { width, height, first, end, cap }, predicted),
      runtime.upload('i32', this.radial),
      runtime.allocate('u32', 0),
    ]);
    const others = new Map<Runtime, Updated>();
    const made: [Runtime, object][] = [];
    const layouts = new Map<Runtime, DeviceArrays<typeof LAYOUT>>();
    const markWanted: BatchOptions['wanted'] = async (device, batch) => {
      const patches = { model: this.common.model, sizes: this.sizes, first: batch.first - first, count: batch.count };
      return (await device.call(wantedEngine, { ...patches, spots: ownSpots.frame.length }, layouts.get(device)!))
        .wanted;
    };
    const decoded = (ownSpots.frame.length * pixelsPerSpot(this.sizes)) / Math.max(1, frames.length * width * height);
    const batching = { frames, wanted: markWanted, share: canDecodeParts(this.frames) ? decoded : 1 };
    try {
      await spreadFrames(this.context, this.frames, batching, async (device, batches) => {
        let [given, own] = [{ ...layout, radial, wanted: wholeFrames, ...constant }, updated];
        if (device !== runtime) {
          made.push([device, (given = await mapArrays(given, (array) => copyTo(device, [runtime, array])))]);
          made.push([device, (own = await mapArrays(updated, ({ type, length }) => device.allocate(type, length)))]);
          others.set(device, own);
        }
        layouts.set(device, given);
        for await (const batch of batches)
          await work(
            device,
            {
              ...this.common,
              sizes: this.sizes,
              sharpest: this.sharpest,
              first: batch.first - first,
              count: batch.count,
            },
            { ...given, ...own, pixels: batch.pixels, wanted: batch.wanted ?? given.wanted },
          );
      });
      for (const [name, array] of Object.entries(updated))
        await gatherInto(
          [runtime, array],
          [...others].map(([device, own]) => [device, own[name]]),
          combine,
        );
      return predicted.frame.length - layout.order.length;
    } finally {
      runtime.free(layout, radial, wholeFrames);
      for (const [device, arrays] of made) device.free(arrays);
    }
  }
}
