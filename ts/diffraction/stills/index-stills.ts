// Indexes stills with a known cell, and corrects the beam centre from many of them.
import { indicesWhere, median, minimise, range, square, sum, thinned } from '../../numeric/linalg.js';
import { cos, exp, log } from '../../numeric/math.js';
import { IDENTITY, type Mat3, type Vec3, add, apply, dot, inverse, norm, row, scale } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type SweepGeometry, referencePanel } from '../experiment.js';
import type { FoundSpots } from '../images/find-spots.js';
import { detectorDistance, shifted } from '../images/placement.js';
import { reciprocalEngine } from '../indexing/engines.js';
import { type StillLattice, orientKnownCell } from '../indexing/known-cell.js';
import type { RockingWidth } from '../integrated.js';
import { modelParams } from '../sweep-model.js';

export interface Still {
  frame: number;
  /** Places in the spot list: all on the frame, and those that are indexed. */
  spots: number[];
  indexed: number[];
  /** The rows a, b and c of the primitive cell in the laboratory; absent if the frame is not indexed. */
  basis?: Mat3;
  /** The lattice points of the indexed spots. */
  points(): Vec3[];
  shift: Vec3;
}

/** On each Miller index. */
const TOLERANCE = 0.25;
const MOST_SPOTS = 600;
export const MIN_SPOTS = 10;

/** A spot's Miller indices before rounding, into `h`. Says whether all three are within the tolerance. */
function indexOf({ basis, shift }: StillLattice, vectors: Float64Array, spot: number, h: Float64Array): boolean {
  const x = vectors[3 * spot] - shift[0];
  const y = vectors[3 * spot + 1] - shift[1];
  const z = vectors[3 * spot + 2] - shift[2];
  for (let axis = 0; axis < 3; axis++) {
    h[axis] = basis[3 * axis] * x + basis[3 * axis + 1] * y + basis[3 * axis + 2] * z;
    if (!(Math.abs(h[axis] - Math.round(h[axis])) < TOLERANCE)) return false;
  }
  return true;
}

/** A search over all orientations fits about ten spots of any list, and more of a long one, by chance. */
function convincing(cell: Mat3, lattice: StillLattice, vectors: Float64Array, spots: readonly number[]): boolean {
  const [h, sharpness] = [new Float64Array(3), new Float64Array(3)];
  let count = 0;
  for (const spot of spots) {
    if (!indexOf(lattice, vectors, spot, h)) continue;
    count++;
    for (let axis = 0; axis < 3; axis++) sharpness[axis] += cos(2 * Math.PI * (h[axis] - Math.round(h[axis])));
  }
  const byChance = spots.length * 8 * TOLERANCE * TOLERANCE * TOLERANCE;
  if (count < byChance + 4 * Math.sqrt(byChance) + 7 || count < 0.25 * spots.length) return false;
  // Offsets that are even over the tolerance give 0.64: that is how a lattice with one wrong axis shows.
  return range(3).every(
    (axis) =>
      sharpness[axis] > 0.76 * count && Math.abs(norm(row(lattice.basis, axis)) / norm(row(cell, axis)) - 1) < 0.04,
  );
}

/** The stills of consecutive frames, from the spots found on them. `geometry` must come from `withoutRotation`. */
export async function indexStills(
  runtime: Runtime,
  geometry: SweepGeometry,
  spots: FoundSpots,
  frames: readonly number[],
  cell: Mat3,
  fitShift = false,
): Promise<Still[]> {
  const { count, x, y, z, counts, ice } = spots;
  const stills = frames.map((frame): Still => ({ frame, spots: [], indexed: [], points: () => [], shift: [0, 0, 0] }));
  const usable = frames.map((): number[] => []);
  const positions = new Float64Array(3 * count);
  for (let i = 0; i < count; i++) {
    positions[3 * i] = x[i];
    positions[3 * i + 1] = y[i];
    stills[Math.floor(z[i]) - frames[0]].spots.push(i);
    if (!ice[i]) usable[Math.floor(z[i]) - frames[0]].push(i);
  }
  const inputs = { knots: Float64Array.from(IDENTITY), spots: positions };
  const { vectors } = await runtime.evaluate(reciprocalEngine, { model: modelParams(geometry) }, inputs);
  const vectorOf = (i: number): Vec3 => [vectors[3 * i], vectors[3 * i + 1], vectors[3 * i + 2]];

  const allHits = indicesWhere(frames.length, (n) => usable[n].length >= MIN_SPOTS);
  // A few dozen stills fix the beam centre.
  const hits = fitShift ? thinned(allHits, 32) : allHits;
  const used = hits.map((n) => usable[n].sort((a, b) => counts[b] - counts[a]).slice(0, MOST_SPOTS));
  const lattices = await orientKnownCell(
    runtime,
    cell,
    used.map((list) => list.map(vectorOf)),
    { fitShift },
  );

  const h = new Float64Array(3);
  lattices.forEach((lattice, n) => {
    if (!convincing(cell, lattice, vectors, used[n])) return;
    const { basis, shift } = lattice;
    const indexed = stills[hits[n]].spots.filter((i) => indexOf(lattice, vectors, i, h));
    const points = (): Vec3[] => {
      const orientation = inverse(basis);
      return indexed.map((i) => {
        indexOf(lattice, vectors, i, h);
        return apply(orientation, [Math.round(h[0]), Math.round(h[1]), Math.round(h[2])]);
      });
    };
    Object.assign(stills[hits[n]], { basis, shift, indexed, points });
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
  const { fast, slow } = referencePanel(detector);
  return { ...geometry, detector: shifted(detector, add(along(fast), along(slow))) };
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
