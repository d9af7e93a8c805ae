// Indexes stills with a known cell, and corrects the beam centre from many of them.
import { median, minimise, range, square, sum, thinned } from '../../runtime/linalg.js';
import { cos, exp, log } from '../../runtime/math.js';
import type { Runtime } from '../../runtime/runtime.js';
import {
  IDENTITY,
  type Mat3,
  type Vec3,
  add,
  apply,
  dot,
  inverse,
  norm,
  row,
  scale,
  subtract,
} from '../../runtime/vec3.js';
import type { SweepGeometry } from '../experiment.js';
import type { FoundSpots } from '../images/find-spots.js';
import { detectorDistance } from '../images/placement.js';
import { type StillLattice, orientKnownCell } from '../indexing/known-cell.js';
import { reciprocalVectors } from '../indexing/wedge.js';
import type { RockingWidth } from '../integrated.js';

export interface Still {
  frame: number;
  /** Places in the spot list: all on the frame, and those that are indexed. */
  spots: number[];
  indexed: number[];
  /** The rows a, b and c of the primitive cell in the laboratory; absent if the frame is not indexed. */
  basis?: Mat3;
  /** The lattice points of the indexed spots. */
  points: Vec3[];
  shift: Vec3;
}

/** On each Miller index. */
const TOLERANCE = 0.25;
const MOST_SPOTS = 600;
export const MIN_SPOTS = 10;

const nearest = (h: Vec3): Vec3 => [Math.round(h[0]), Math.round(h[1]), Math.round(h[2])];

/** A search over all orientations fits about ten spots of any list, and more of a long one, by chance. */
function convincing(cell: Mat3, basis: Mat3, offsets: readonly Vec3[], spots: number): boolean {
  const byChance = spots * 8 * TOLERANCE * TOLERANCE * TOLERANCE;
  if (offsets.length < byChance + 4 * Math.sqrt(byChance) + 7 || offsets.length < 0.25 * spots) return false;
  // Offsets that are even over the tolerance give 0.64: that is how a lattice with one wrong axis shows.
  const sharp = (axis: number): boolean =>
    sum(offsets.map((offset) => cos(2 * Math.PI * offset[axis]))) > 0.76 * offsets.length;
  return range(3).every((axis) => sharp(axis) && Math.abs(norm(row(basis, axis)) / norm(row(cell, axis)) - 1) < 0.04);
}

/** The stills of consecutive frames, from the spots found on them. `geometry` must have no rotation. */
export async function indexStills(
  runtime: Runtime,
  geometry: SweepGeometry,
  spots: FoundSpots,
  frames: readonly number[],
  cell: Mat3,
  fitShift = false,
): Promise<Still[]> {
  const positions = new Float64Array(3 * spots.count).map((_, i) =>
    i % 3 === 2 ? 0 : [spots.x, spots.y][i % 3][Math.floor(i / 3)],
  );
  const vectors = await reciprocalVectors(runtime, geometry, positions);
  const stills = frames.map((frame): Still => ({ frame, spots: [], indexed: [], points: [], shift: [0, 0, 0] }));
  for (let i = 0; i < spots.count; i++) stills[Math.floor(spots.z[i]) - frames[0]].spots.push(i);
  const allHits = stills
    .map((still) => ({
      still,
      used: still.spots
        .filter((i) => !spots.ice[i])
        .sort((a, b) => spots.counts[b] - spots.counts[a])
        .slice(0, MOST_SPOTS),
    }))
    .filter(({ used }) => used.length >= MIN_SPOTS);
  // A few dozen stills fix the beam centre.
  const hits = fitShift ? thinned(allHits, 32) : allHits;
  const lattices = await orientKnownCell(
    runtime,
    cell,
    hits.map(({ used }) => used.map((i) => vectors[i])),
    { fitShift },
  );

  const offsetOf = ({ basis, shift }: StillLattice, i: number): Vec3 => {
    const h = apply(basis, subtract(vectors[i], shift));
    return subtract(h, nearest(h));
  };
  const within = ([h, k, l]: Vec3): boolean =>
    Math.abs(h) < TOLERANCE && Math.abs(k) < TOLERANCE && Math.abs(l) < TOLERANCE;
  hits.forEach(({ still, used }, n) => {
    const { basis, shift } = lattices[n];
    if (!convincing(cell, basis, used.map((i) => offsetOf(lattices[n], i)).filter(within), used.length)) return;
    const orientation = inverse(basis);
    const indexed = still.spots.filter((i) => within(offsetOf(lattices[n], i)));
    Object.assign(still, {
      basis,
      shift,
      indexed,
      points: indexed.map((i) => apply(orientation, nearest(apply(basis, subtract(vectors[i], shift))))),
    });
  });
  return stills;
}

/** Stills are indexed in the laboratory's frame. */
export const withoutRotation = ({ detector, beam, goniometer, scan }: SweepGeometry): SweepGeometry => ({
  detector,
  beam,
  goniometer: { ...goniometer, mounting: IDENTITY },
  scan: { start: 0, step: 0, frames: scan.frames },
});

/** Slides the detector by the typical shift of stills that were indexed with `fitShift`. */
export function withShiftRemoved(geometry: SweepGeometry, stills: readonly Still[]): SweepGeometry {
  const indexed = stills.filter(({ basis }) => basis);
  if (indexed.length === 0) return geometry;
  const { detector, beam } = geometry;
  const millimetres = -beam.wavelength * detectorDistance(detector);
  const along = (axis: Vec3): Vec3 => scale(axis, millimetres * median(indexed.map(({ shift }) => dot(shift, axis))));
  return {
    ...geometry,
    detector: { ...detector, origin: add(detector.origin, add(along(detector.fast), along(detector.slow))) },
  };
}

/** The Gaussian that is likeliest for the indexed spots' distances from the Ewald sphere. It is only a start: how far from the peak a spot is found depends on its strength. */
export function fitExcitation(
  { beam }: SweepGeometry,
  points: readonly Vec3[],
): { rocking: RockingWidth; radialScale: number } {
  const squares = points.map((p) => dot(p, p));
  const curvature = squares.map((value) => (beam.wavelength * value) / 2);
  const gaps = points.map((p, i) => curvature[i] + dot(beam.direction, p));
  const radialScale = Math.max(-0.05, Math.min(0.05, sum(gaps) / sum(curvature)));
  const errors = gaps.map((gap, i) => square(gap - radialScale * curvature[i]));
  const typical = median(squares);
  const shapeAt = (share: number): number[] => squares.map((value) => share + ((1 - share) * value) / typical);
  const varianceAt = (shape: number[]): number =>
    Math.max(median(errors.map((error, i) => error / shape[i])) / 0.455, 1e-10);
  const share = minimise(
    (value) => {
      const shape = shapeAt(value);
      const variance = varianceAt(shape);
      // A tenth of the spots may be strays.
      return -sum(
        shape.map((width, i) =>
          log(
            (exp(-errors[i] / (2 * variance * width)) + 0.02 * exp(-errors[i] / (50 * variance * width))) /
              Math.sqrt(variance * width) +
              1e-300,
          ),
        ),
      );
    },
    0.02,
    1,
    8,
  );
  const variance = varianceAt(shapeAt(share));
  return {
    rocking: { spread: Math.sqrt((variance * (1 - share)) / typical), radius: Math.sqrt(variance * share) },
    radialScale,
  };
}
