// Where the rotation axis lies on the detector, from the spots alone. An electron microscope turns its image by any angle.
// Only about the right axis do the differences between spots gather along lattice rows: Gorelik, Stewart and Kolb (2011),
// doi:10.1111/j.1365-2818.2011.03550.x.
import { range, square, sum } from '../../numeric/linalg.js';
import { apply, DEGREE, rotation, subtract, unit, type Vec3 } from '../../numeric/vec3.js';
import type { SweepGeometry } from '../experiment.js';
import { pixelPosition } from '../images/placement.js';
import { sweepWidth } from '../sweep-model.js';
import { type Observations, sampleOf } from './observations.js';

const SPOTS = 500;
/** In degrees: the steps over half a turn, and those about the best of them. */
const STEPS = { coarse: 1.5, fine: 0.3 };
/** Spots that are nearer in the sweep than this share of it lie in one plane about any axis. */
const LEAST_APART = 0.15;
/** Directions are counted on three faces of a cube, in this many bins a side. Each is about 1.5° wide. */
const BINS = 64;

interface Sighting {
  /** The scattering vector in the laboratory. */
  vector: Vec3;
  /** In radians. */
  angle: number;
}

/** A direction and its opposite share a bin. */
function binOf(x: number, y: number, z: number): number {
  const [sizeX, sizeY, sizeZ] = [Math.abs(x), Math.abs(y), Math.abs(z)];
  const place = (face: number, u: number, v: number): number =>
    (face * BINS + Math.floor((u + 1) * 0.4999 * BINS)) * BINS + Math.floor((v + 1) * 0.4999 * BINS);
  if (sizeX >= sizeY && sizeX >= sizeZ) return place(0, y / x, z / x);
  return sizeY >= sizeZ ? place(1, x / y, z / y) : place(2, x / z, y / z);
}

/** How far neighbouring bins differ, over what counting alone would give. The sightings are in order of their frames. */
function sharpness(sightings: readonly Sighting[], axis: Vec3, leastApart: number): number {
  const points = Float64Array.from(sightings.flatMap(({ vector, angle }) => apply(rotation(axis, -angle), vector)));
  const counts = new Int32Array(3 * BINS * BINS);
  let far = 0;
  sightings.forEach(({ angle }, i) => {
    while (far < sightings.length && Math.abs(sightings[far].angle - angle) < leastApart) far++;
    for (let k = far; k < sightings.length; k++)
      counts[
        binOf(
          points[3 * k] - points[3 * i],
          points[3 * k + 1] - points[3 * i + 1],
          points[3 * k + 2] - points[3 * i + 2],
        )
      ]++;
  });
  let squares = 0;
  for (let bin = BINS; bin < counts.length; bin++)
    squares += square(counts[bin] - counts[bin - 1]) + square(counts[bin] - counts[bin - BINS]);
  return squares / (4 * sum(counts) + 1);
}

export const withAxisTurned = <T extends SweepGeometry>(header: T, degrees: number): T => ({
  ...header,
  goniometer: {
    ...header.goniometer,
    axis: apply(rotation(header.beam.direction, degrees * DEGREE), header.goniometer.axis),
  },
});

/** In degrees about the beam from the header's axis, within ±90. Which way the axis points is left to indexing. */
export function axisAzimuth(header: SweepGeometry, spots: Observations): number {
  const { detector, beam, scan } = header;
  const [{ positions }] = sampleOf([spots], SPOTS);
  const sightings = range(positions.length / 3).map((n) => ({
    vector: subtract(unit(pixelPosition(detector, positions[3 * n], positions[3 * n + 1])), beam.direction),
    angle: positions[3 * n + 2] * scan.step * DEGREE,
  }));
  const leastApart = LEAST_APART * sweepWidth(header) * DEGREE;
  function bestOf(azimuths: number[]): number {
    const scores = azimuths.map((azimuth) =>
      sharpness(sightings, withAxisTurned(header, azimuth).goniometer.axis, leastApart),
    );
    return azimuths[scores.indexOf(Math.max(...scores))];
  }
  const rough = bestOf(range(180 / STEPS.coarse).map((n) => n * STEPS.coarse - 90));
  const reach = Math.round(STEPS.coarse / STEPS.fine);
  return bestOf(range(2 * reach + 1).map((n) => rough + (n - reach) * STEPS.fine));
}
