// A line that fills a segment of the band looks like a continuum there. But a continuum goes on to an end of the band,
// where a line has faded, and all the pixels of a source together show that far better than any one.
import { clamp, median, range, square, sum, thinnedRange } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Box } from '../box.js';
import { latticeMeansEngine } from '../engines.js';
import type { Input } from '../input.js';
import { streamBoxes } from '../sections.js';
import type { Segment } from './model.js';

/** An end of the band is this share of it, within these limits in channels. */
const END = { share: 1 / 32, least: 2, most: 8 };
/** What is taken for a continuum is a line if each end has under this share of it, and zero fits them better. */
const MOST_AT_ENDS = 0.4;
/** The χ² by which it must. A band of one segment is often cut to one galaxy, so less evidence is enough there. */
const LEAST_CHI2 = { oneSegment: 2, several: 9 };
const SIGMA_PER_MAD = 1.4826;
const SAMPLED_PIXELS = 4000;

/** The mean image of each end of the band, with 0 or NaN for no data. */
export async function readBandEnds(runtime: Runtime, input: Input): Promise<Float32Array[]> {
  const [width, height, depth] = input.cube.size;
  const channels = Math.min(depth, Math.round(clamp(END.share * depth, END.least, END.most)));
  const size = [width, height, channels] as const;
  const boxes = [0, depth - channels].map((z): Box => ({ origin: [0, 0, z], size }));
  const one = Float32Array.of(1);
  const lines = { across: one, down: one, along: new Float32Array(channels).fill(1 / channels) };
  const params = { size, first: [0, 0, 0], step: [1, 1, 1], count: [width, height, 1] } as const;
  const ends: Float32Array[] = [];
  for await (const { values } of streamBoxes(runtime, input, boxes))
    ends.push((await runtime.evaluate(latticeMeansEngine, params, { signal: values, ...lines })).means);
  return ends;
}

/** The sets of touching pixels, as their numbers among the rising `places`. */
function regionsOf(places: Int32Array, width: number): number[][] {
  const waiting = new Map(Array.from(places, (place, n) => [place, n]));
  const regions: number[][] = [];
  for (const [start, first] of waiting) {
    const region = [first];
    waiting.delete(start);
    for (const n of region)
      for (const next of [places[n] - 1, places[n] + 1, places[n] - width, places[n] + width]) {
        if (waiting.has(next)) region.push(waiting.get(next)!);
        waiting.delete(next);
      }
    regions.push(region);
  }
  return regions;
}

/** An image in units of the segment's noise map, with the level that the field shares and the σ about that. */
function standardised(image: Float32Array, { gains }: Segment): { level: number; sigma: number } {
  const sample = thinnedRange(image.length, SAMPLED_PIXELS)
    .map((i) => image[i] * gains[i])
    .filter(Boolean);
  const level = median(sample);
  return { level, sigma: SIGMA_PER_MAD * median(sample.map((value) => Math.abs(value - level))) };
}

/** The segment without the continuum of the regions that hold a wide line. */
export function withoutWideLines(segment: Segment, ends: readonly Float32Array[], { cube, beam }: Input): Segment {
  const { places, terms, gains } = segment;
  const noises = ends.map((image) => standardised(image, segment));
  const leastChi2 = segment.end - segment.first === cube.size[2] ? LEAST_CHI2.oneSegment : LEAST_CHI2.several;
  function isLine(region: readonly number[]): boolean {
    const pixels = region.filter((n) => ends.every((image) => image[places[n]]));
    const weights = pixels.map((n) => Math.max(0, terms[3 * n] * gains[places[n]]));
    const power = sum(weights.map(square));
    // Pixels share their noise over a beam's area.
    const shared = Math.min(1.13 * square(beam), square(sum(weights)) / power);
    const shares = ends.map(
      (image, side) =>
        sum(pixels.map((n, i) => weights[i] * (image[places[n]] * gains[places[n]] - noises[side].level))) / power,
    );
    const errors = noises.map(({ sigma }) => sigma * Math.sqrt(shared / power));
    const chi2 = sum(shares.map((share, side) => (square(1 - share) - square(share)) / square(errors[side])));
    // A continuum that slopes through zero is far below it at one end.
    const hasFaded = (share: number, side: number): boolean => Math.abs(share) < MOST_AT_ENDS + errors[side];
    return chi2 > leastChi2 && shares.every(hasFaded);
  }
  const dropped = new Set(regionsOf(places, cube.size[0]).filter(isLine).flat());
  if (dropped.size === 0) return segment;
  const kept = range(places.length).filter((n) => !dropped.has(n));
  return {
    ...segment,
    places: Int32Array.from(kept, (n) => places[n]),
    terms: Float32Array.from(kept.flatMap((n) => [...terms.subarray(3 * n, 3 * n + 3)])),
  };
}
