// The spots of stills, frame by frame, and where a geometry puts them in reciprocal space.
import { median, range, sum } from '../../numeric/linalg.js';
import { IDENTITY, type Vec3, norm } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Detector, SweepGeometry } from '../experiment.js';
import { pixelPosition } from '../images/placement.js';
import type { Spots } from '../images/spot-list.js';
import { reciprocalEngine } from '../indexing/engines.js';
import { modelParams } from '../sweep-model.js';

/** A frame with this many spots is a hit. */
export const MIN_SPOTS = 10;
/** In pixels. The outermost lines of a CCD are often dead, and plain background beside them then passes for hundreds of spots. */
const BORDER = 5;

export interface Shot {
  frame: number;
  /** Of each spot, the strongest first: x and y in pixels, and 0 for the angle. */
  places: Float64Array;
  counts: Float32Array;
  /** The spots that are neither on an ice ring nor at the frame's edge. */
  usable: number[];
  /** The median over its spots, in pixels². */
  spotVariance: number;
}

export interface PlacedShot extends Shot {
  /** Three for each spot, in 1/Å. */
  vectors: Float64Array;
  /** From the sample, in millimetres. */
  distances: Float32Array;
}

export const isHit = ({ usable }: Shot): boolean => usable.length >= MIN_SPOTS;

export const vectorOf = ({ vectors }: PlacedShot, spot: number): Vec3 => [
  vectors[3 * spot],
  vectors[3 * spot + 1],
  vectors[3 * spot + 2],
];

/** The `count` spots of lowest resolution. */
export function innermost(shot: PlacedShot, spots: readonly number[], count: number): readonly number[] {
  if (spots.length <= count) return spots;
  const lengths = range(shot.counts.length).map((spot) => norm(vectorOf(shot, spot)));
  return [...spots].sort((a, b) => lengths[a] - lengths[b]).slice(0, count);
}

/** Stills are indexed in the laboratory's frame. */
export const withoutRotation = ({ detector, beam, goniometer, scan }: SweepGeometry): SweepGeometry => ({
  detector,
  beam,
  goniometer: { ...goniometer, mounting: IDENTITY },
  scan: { start: 0, step: 0, frames: scan.frames },
});

/** One for each of the consecutive frames on which the spots were found. */
export function shotsOf(spots: Spots, frames: readonly number[], { width, height }: Detector): Shot[] {
  const isUsable = (i: number): boolean =>
    !spots.ice[i] && Math.min(spots.x[i], spots.y[i], width - spots.x[i], height - spots.y[i]) > BORDER;
  const members = frames.map((): number[] => []);
  for (let i = 0; i < spots.count; i++) members[Math.floor(spots.z[i]) - frames[0]].push(i);
  return members.map((own, n) => {
    own.sort((a, b) => spots.counts[b] - spots.counts[a]);
    const places = new Float64Array(3 * own.length);
    own.forEach((i, spot) => {
      places[3 * spot] = spots.x[i];
      places[3 * spot + 1] = spots.y[i];
    });
    return {
      frame: frames[n],
      places,
      counts: Float32Array.from(own, (i) => spots.counts[i]),
      usable: range(own.length).filter((spot) => isUsable(own[spot])),
      spotVariance: median(own.map((i) => (spots.varianceX[i] + spots.varianceY[i]) / 2)),
    };
  });
}

/** `geometry` must come from `withoutRotation`. */
export async function reciprocalVectors(
  runtime: Runtime,
  geometry: SweepGeometry,
  spots: Float64Array,
): Promise<Float64Array> {
  const inputs = { knots: Float64Array.from(IDENTITY), spots };
  return (await runtime.evaluate(reciprocalEngine, { model: modelParams(geometry) }, inputs)).vectors;
}

/** The distances only weigh a move of the detector, so a shot keeps its first. */
export async function place(
  runtime: Runtime,
  geometry: SweepGeometry,
  shots: readonly (Shot | PlacedShot)[],
): Promise<PlacedShot[]> {
  const spots = joined(
    Float64Array,
    shots.map(({ places }) => places),
  );
  const vectors = await reciprocalVectors(runtime, geometry, spots);
  const distancesOf = ({ places, counts }: Shot): Float32Array =>
    counts.map((_, spot) => norm(pixelPosition(geometry.detector, places[3 * spot], places[3 * spot + 1])));
  let end = 0;
  return shots.map((shot) => {
    const start = end;
    end += shot.places.length;
    const distances = 'distances' in shot ? shot.distances : distancesOf(shot);
    return { ...shot, vectors: vectors.subarray(start, end), distances };
  });
}

/** The arrays one after another. */
export function joined<T extends Float64Array | Float32Array | Int32Array | Uint8Array>(
  Kind: new (length: number) => T,
  parts: readonly ArrayLike<number>[],
): T {
  const all = new Kind(sum(parts.map(({ length }) => length)));
  let at = 0;
  for (const part of parts) {
    all.set(part, at);
    at += part.length;
  }
  return all;
}
