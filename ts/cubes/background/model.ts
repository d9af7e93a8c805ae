// What lies under the lines of a cube: the baseline and the noise of every voxel, for each segment of the band.
import type { Span } from '../../job/pieces.js';
import { median, range } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Owned, Runtime } from '../../runtime/runtime.js';
import { type Box, partOf, type Triple } from '../box.js';
import { standardiseEngine, subtractEngine } from '../engines.js';
import type { Voxels } from '../sections.js';

/** A voxel's σ is its channel's level and damping, over its pixel's gain and its own √weight. */
export interface Segment extends Span {
  /** For each channel, what all its pixels have in common, in the cube's unit. */
  offsets: Float32Array;
  /** Each pixel's factor on the offsets, where they rise with the noise, as after a primary-beam correction. Else empty. */
  scales: Float32Array;
  levels: Float32Array;
  /** Above 1 for a channel with stripes or other patterns, which filters would take for sources. NaN for an empty one. */
  damping: Float32Array;
  gains: Float32Array;
  /** The rising places of the pixels that have a continuum, and for each three terms in t, from −1 to 1 over the segment. */
  places: Int32Array;
  terms: Float32Array;
}

/** A channel whose σ is damped by this factor is bad. */
export const BAD_DAMPING = 2;

/** In order. A shard has only those near its slab. */
export interface Background {
  width: number;
  height: number;
  /** False if the user wants no baseline taken off. */
  subtracts: boolean;
  segments: readonly Segment[];
}

/** The band in nearly equal parts of about `channels`. */
export function segmentSpans(depth: number, channels: number): Span[] {
  const count = Math.max(1, Math.round(depth / channels));
  return range(count).map((k) => ({
    first: Math.floor((k * depth) / count),
    end: Math.floor(((k + 1) * depth) / count),
  }));
}

const segmentsIn = ({ segments }: Background, { origin, size }: Box): Segment[] =>
  segments.filter(({ first, end }) => first < origin[2] + size[2] && end > origin[2]);

/** A value for each channel of a box. */
export function perChannel(
  background: Background,
  box: Box,
  valueOf: (segment: Segment, k: number) => number,
): Float32Array {
  const values = new Float32Array(box.size[2]);
  const front = box.origin[2];
  for (const segment of segmentsIn(background, box))
    for (let z = Math.max(segment.first, front); z < Math.min(segment.end, front + box.size[2]); z++)
      values[z - front] = valueOf(segment, z - segment.first);
  return values;
}

export const channelGain = ({ levels, damping }: Segment, k: number): number => 1 / (levels[k] * (damping[k] || 1));

function firstNotBelow(rising: Int32Array, least: number): number {
  let [first, end] = [0, rising.length];
  while (first < end) {
    const middle = (first + end) >> 1;
    if (rising[middle] < least) first = middle + 1;
    else end = middle;
  }
  return first;
}

/** The part of a segment's continuum that is in a box, with places in the box's plane. */
function continuumIn(
  { width }: Background,
  { places, terms }: Segment,
  { origin, size }: Box,
): Pick<Segment, 'places' | 'terms'> {
  const part = { places: [] as number[], terms: [] as number[] };
  for (let y = 0; y < size[1] && places.length > 0; y++) {
    const left = (origin[1] + y) * width + origin[0];
    for (let n = firstNotBelow(places, left); places[n] < left + size[0]; n++) {
      part.places.push(y * size[0] + places[n] - left);
      part.terms.push(terms[3 * n], terms[3 * n + 1], terms[3 * n + 2]);
    }
  }
  return { places: Int32Array.from(part.places), terms: Float32Array.from(part.terms) };
}

/** The places in a box's plane that have a continuum in any of its channels. */
export const continuumPixels = (background: Background, box: Box): number[] => [
  ...new Set(segmentsIn(background, box).flatMap((segment) => [...continuumIn(background, segment, box).places])),
];

/**
 * A continuum that fades within a segment looks like a wide line there, and is left in. For a voxel without one, this
 * gives the continuum of each segment beside its own where they meet, in units of the noise.
 */
export function continuumBeside(background: Background, [x, y, z]: Triple): number[] {
  const voxel: Box = { origin: [x, y, z], size: [1, 1, 1] };
  if (continuumPixels(background, voxel).length > 0) return [];
  const own = background.segments.findIndex(({ end }) => end > z);
  return [-1, 1].flatMap((side) => {
    const segment = background.segments[own + side];
    const [level, slope, curvature] = segment ? continuumIn(background, segment, voxel).terms : [];
    if (level === undefined) return [];
    return ((level - side * slope + curvature) * segment.gains[y * background.width + x]) / median(segment.levels);
  });
}

/** About this share of a segment's channels fix its continuum. */
const CONTINUUM_SHARE = 0.75;

/** The channels that the continuum in a box was fitted to; infinite if it has none. */
export const continuumChannels = (background: Background, box: Box): number =>
  continuumPixels(background, box).length > 0
    ? CONTINUUM_SHARE * (background.segments[0].end - background.segments[0].first)
    : Infinity;

/** The pixels of a box, from an image of the whole field. */
const planeIn = ({ width, height }: Background, values: Float32Array, { origin, size }: Box): Float32Array =>
  partOf(
    { origin: [0, 0, 0], size: [width, height, 1], values },
    { origin: [origin[0], origin[1], 0], size: [size[0], size[1], 1] },
  );

export const hasBaselines = (background: Background, box: Box): boolean =>
  segmentsIn(background, box).some(
    (segment) => segment.offsets.some(Boolean) || continuumIn(background, segment, box).places.length > 0,
  );

/** Takes the offsets and the continuum off the voxels. */
export async function subtractBaselines(
  runtime: Runtime,
  background: Background,
  { box, values }: Voxels,
): Promise<void> {
  const front = box.origin[2];
  for (const segment of segmentsIn(background, box)) {
    const first = Math.max(segment.first, front);
    const offsets = segment.offsets.subarray(first - segment.first, front + box.size[2] - segment.first);
    const continuum = continuumIn(background, segment, box);
    if (continuum.places.length === 0 && !offsets.some(Boolean)) continue;
    const scales = segment.scales.length > 0 ? planeIn(background, segment.scales, box) : segment.scales;
    const params = {
      size: box.size,
      first: first - front,
      skipped: first - segment.first,
      channels: segment.end - segment.first,
    };
    await runtime.call(subtractEngine, params, { offsets, scales, ...continuum, values });
  }
}

/** The gains of a box's channels and pixels, as cubes.standardise takes them. */
export function gainsIn(background: Background, box: Box): Float32Array {
  const segments = segmentsIn(background, box);
  const [width, height, depth] = box.size;
  const gains = new Float32Array(2 * depth + segments.length * width * height);
  gains.set(perChannel(background, box, channelGain));
  for (const [n, segment] of segments.entries()) {
    gains.fill(n, depth + Math.max(0, segment.first - box.origin[2]), 2 * depth);
    gains.set(planeIn(background, segment.gains, box), 2 * depth + n * width * height);
  }
  return gains;
}

/** How the voxels are laid out for the filters. By default they stand alone and unclipped. */
export interface Layout {
  padded?: Triple;
  margin?: Triple;
  clip?: number;
  weighted?: boolean;
}

export type Standardised = Owned<{ signal: DeviceArray<'f32'>; precision: DeviceArray<'f32'> }>;

/** The voxels without their baselines, in units of their noise, with 0 for no data. It changes `voxels`. */
export async function standardise(
  runtime: Runtime,
  background: Background,
  voxels: Voxels,
  { padded = voxels.box.size, margin = [0, 0, 0], clip = 1e30, weighted = false }: Layout = {},
): Promise<Standardised> {
  const { box, values, weights } = voxels;
  await subtractBaselines(runtime, background, voxels);
  const params = { ...voxels.layout, padded, margin, clip, weighted };
  return runtime.call(standardiseEngine, params, { values, weights, gains: gainsIn(background, box) });
}
