// Measures the background of a segment of the band: first its channels, then its pixels, then its channels again.
import type { AnalysisContext } from '../../job/analysis.js';
import type { Span } from '../../job/pieces.js';
import { divide } from '../../job/units.js';
import { clamp, range } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Box } from '../box.js';
import { blockSumsEngine, MOST_BLOCKS, pixelModelEngine } from '../engines.js';
import type { Input } from '../input.js';
import { streamBoxes } from '../sections.js';
import { readBandEnds, withoutWideLines } from './band-ends.js';
import { channelLevelsEngine, channelOffsetsEngine } from './engines.js';
import { type Background, channelGain, hasBaselines, type Segment, subtractBaselines } from './model.js';
import { measureTiles, type Tiles } from './tiles.js';

export interface BackgroundSettings {
  /** The least detail of the noise map in pixels, and the channels of a segment. */
  window: readonly number[];
  robust: boolean;
  subtracts: boolean;
}

/** A larger field is modelled in patches of whole rows, which bounds the memory. */
const PATCH_PIXELS = 1 << 21;

const backgroundOf = ({ cube }: Input, segments: Segment[], subtracts = true): Background => ({
  width: cube.size[0],
  height: cube.size[1],
  subtracts,
  segments,
});

/** Cuts rows `first` to before `end` into the fewest equal parts of at most about `most`. */
function rowSpans({ first, end }: Span, most: number): Span[] {
  const count = Math.ceil((end - first) / Math.max(1, most));
  const at = (k: number): number => first + Math.floor((k * (end - first)) / count);
  return range(count).map((k) => ({ first: at(k), end: at(k + 1) }));
}

/** Each pixel's gain and continuum, given the segment's channels. */
async function modelPixels(
  runtime: Runtime,
  input: Input,
  segment: Segment,
  { window, robust, subtracts }: BackgroundSettings,
): Promise<Pick<Segment, 'gains' | 'places' | 'terms'>> {
  const [width, height] = input.cube.size;
  const channels = segment.end - segment.first;
  const blocks = clamp(channels >> 1, 1, MOST_BLOCKS);
  const channelGains = segment.levels.map((_, k) => channelGain(segment, k));
  const boxVoxels = runtime.backend === 'cuda' ? 1 << 26 : 1 << 20;
  const gains = new Float32Array(width * height);
  const background = backgroundOf(input, [segment]);
  const patches: { places: Int32Array; terms: Float32Array }[] = [];
  for (const patch of rowSpans({ first: 0, end: height }, PATCH_PIXELS / width)) {
    const boxes = rowSpans(patch, Math.max(8, boxVoxels / (width * channels))).map(({ first, end }): Box => ({
      origin: [0, first, segment.first],
      size: [width, end - first, channels],
    }));
    using parts = runtime.own([] as DeviceArray<'f32'>[]);
    for await (const voxels of streamBoxes(runtime, input, boxes, (box) => !hasBaselines(background, box))) {
      const { layout, values, weights } = voxels;
      await subtractBaselines(runtime, background, voxels);
      parts.push(
        (await runtime.call(blockSumsEngine, { ...layout, blocks }, { values, weights, gains: channelGains })).sums,
      );
    }
    using sums = await runtime.concatenate('f32', parts);
    runtime.free(parts);
    const size = [width, patch.end - patch.first, channels] as const;
    const params = { size, blocks, beam: input.beam, finest: Math.min(window[0], 4000), robust, continuum: subtracts };
    const model = await runtime.evaluate(pixelModelEngine, params, { sums });
    gains.set(model.gains, patch.first * width);
    patches.push({ places: model.places.map((place) => place + patch.first * width), terms: model.terms });
  }
  return {
    gains,
    places: Int32Array.from(patches.flatMap(({ places }) => [...places])),
    terms: Float32Array.from(patches.flatMap(({ terms }) => [...terms])),
  };
}

async function measureSegment(
  runtime: Runtime,
  input: Input,
  span: Span,
  settings: BackgroundSettings,
  bandEnds: () => Promise<Float32Array[]>,
): Promise<Segment> {
  const ones = new Float32Array(span.end - span.first).fill(1);
  const bare = {
    ...span,
    offsets: ones.map(() => 0),
    scales: new Float32Array(),
    levels: ones,
    damping: ones,
    gains: new Float32Array(input.cube.size[0] * input.cube.size[1]).fill(1),
    places: new Int32Array(),
    terms: new Float32Array(),
  };
  const tilesAgainst = (segment: Segment, seen = input): Promise<Tiles> =>
    measureTiles(runtime, seen, span, backgroundOf(input, [{ ...segment, levels: ones, damping: ones }]));
  async function withChannels(segment: Segment, tiles: Tiles): Promise<Segment> {
    const params = { ...tiles.layout, robust: settings.robust };
    return { ...segment, ...(await runtime.evaluate(channelLevelsEngine, params, tiles)) };
  }
  async function remeasured(segment: Segment): Promise<Segment> {
    using tiles = await tilesAgainst(segment);
    return await withChannels(segment, tiles);
  }
  using plain = await measureTiles(runtime, input, span);
  async function withOffsets(): Promise<Segment> {
    const { offsets, followsNoise } = await runtime.evaluate(channelOffsetsEngine, plain.layout, plain);
    if (!followsNoise) return { ...bare, offsets };
    const unweighted = { ...input, ignoresWeights: true };
    const { gains } = await modelPixels(runtime, unweighted, await withChannels(bare, plain), {
      ...settings,
      subtracts: false,
    });
    using evened = await tilesAgainst({ ...bare, gains }, unweighted);
    const scaled = await runtime.evaluate(channelOffsetsEngine, evened.layout, evened);
    return { ...bare, offsets: scaled.offsets, scales: gains.map((gain) => 1 / gain) };
  }
  const levelled = settings.subtracts ? await withOffsets() : bare;
  const isPlain = !input.weights && !levelled.offsets.some(Boolean);
  const first = await (isPlain ? withChannels(levelled, plain) : remeasured(levelled));
  const second = { ...first, ...(await modelPixels(runtime, input, first, settings)) };
  return await remeasured(second.places.length > 0 ? withoutWideLines(second, await bandEnds(), input) : second);
}

/** Each segment depends on its own channels and the band's ends alone, so a shard finds the same as a whole run. */
export async function measureBackground(
  { runtime, runtimes, progress }: AnalysisContext,
  input: Input,
  spans: readonly Span[],
  settings: BackgroundSettings,
): Promise<Background> {
  const segments: Segment[] = [];
  let ends: Promise<Float32Array[]> | undefined;
  const bandEnds = (): Promise<Float32Array[]> => (ends ??= readBandEnds(runtime, input));
  const pieces = divide(
    { runtime, runtimes, progress },
    {
      stage: 'measuring baselines and noise',
      counts: [spans.length],
      most: 1,
      compute: (task) => measureSegment(task.runtime, input, spans[task.first], settings, bandEnds),
    },
  );
  for await (const { value } of pieces) segments.push(value);
  return backgroundOf(input, segments, settings.subtracts);
}
