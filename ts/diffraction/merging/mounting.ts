// The beam and the rotation axis in the crystal's frame, from the reflections alone. Programs disagree about the
// orientation matrices in their headers, but every observed p obeys 2·s₀·p + p² = 0, which is linear in s₀.
import { basisOfCell, type UnitCell } from '../../crystal/unit-cell.js';
import { cos, sin } from '../../numeric/math.js';
import {
  DEGREE,
  add,
  apply,
  cross,
  dot,
  inverse,
  norm,
  rotation,
  scale,
  unit,
  type Mat3,
  type Vec3,
} from '../../numeric/vec3.js';
import type { Mounting, Sweep } from './dataset.js';
import { BandMatrix } from './scaling/band-matrix.js';

/** A reflection with its indices as measured, and its position in frames. */
export interface Sighting {
  hkl: Vec3;
  z: number;
}

/** In radians. Indices that were reduced to an asymmetric unit, or wrong angles, miss the sphere by far more. */
const TOLERANCE = 2 * DEGREE;

/** The median angle by which the reflections miss the Ewald sphere. */
export function missOf(
  { orientation, axis, beam }: Mounting,
  { start, step }: Sweep,
  sightings: readonly Sighting[],
): number {
  const misses = sightings.map(({ hkl, z }) => {
    const p = apply(rotation(axis, (start + z * step) * DEGREE), apply(orientation, hkl));
    return Math.abs(dot(p, beam) + dot(p, p) / 2) / (norm(p) * norm(beam));
  });
  return Float64Array.from(misses).sort()[misses.length >> 1];
}

/** s₀ = a + b·cos φ + c·sin φ, with φ from the middle of the sweep. */
function fitBeam(orientation: Mat3, sweep: Sweep, sightings: readonly Sighting[]): [Vec3, Vec3, Vec3] {
  const normal = new BandMatrix(9, 8);
  const right = new Float64Array(9);
  for (const { hkl, z } of sightings) {
    const p = apply(orientation, hkl);
    const angle = (z - sweep.frames / 2) * sweep.step * DEGREE;
    const along = unit(p);
    const terms = [...along, ...scale(along, cos(angle)), ...scale(along, sin(angle))];
    const height = norm(p) / 2;
    for (let i = 0; i < 9; i++) {
      right[i] -= terms[i] * height;
      for (let j = 0; j <= i; j++) normal.add(i, j, terms[i] * terms[j]);
    }
  }
  // A narrow sweep cannot tell a from b. Then the axis is taken to be at right angles to the beam, as it usually is.
  for (let i = 0; i < 9; i++) normal.add(i, i, sightings.length * (i < 3 ? 1e-4 : 1e-10));
  const x = normal.solver()(right);
  return [
    [x[0], x[1], x[2]],
    [x[3], x[4], x[5]],
    [x[6], x[7], x[8]],
  ];
}

/** `stated`, if the reflections bear it out; else what they give; else nothing. */
export function findMounting(
  cell: UnitCell,
  sweep: Sweep,
  sightings: readonly Sighting[],
  stated?: Mounting,
): Mounting | undefined {
  if (sweep.step === 0 || sightings.length < 30) return stated;
  if (stated && missOf(stated, sweep, sightings) < TOLERANCE) return stated;
  const orientation = inverse(basisOfCell(cell));
  const [a, b, c] = fitBeam(orientation, sweep, sightings);
  // In the crystal's frame the beam turns backwards.
  const axis = unit(cross(c, b));
  const middle = (sweep.start + (sweep.frames / 2) * sweep.step) * DEGREE;
  const found = { orientation, axis, beam: apply(rotation(axis, middle), add(a, b)) };
  return missOf(found, sweep, sightings) < TOLERANCE ? found : undefined;
}
