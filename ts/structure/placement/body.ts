// A rigid body on a backend: the molecular transform of its atoms.
import { smoothSize } from '../../crystal/grid-sizes.js';
import { InputError } from '../../base/errors.js';
import { square } from '../../numeric/linalg.js';
import { cbrt } from '../../numeric/math.js';
import { apply, norm, subtract, type Mat3, type Vec3 } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Radiation } from '../form-factors.js';
import { triple } from '../grid.js';
import { isHydrogen, positionOf, type Atoms, type Transform } from '../model.js';
import { rowsWhere } from '../reflections.js';
import { samplingFor, scatterersOf } from '../scatterers.js';
import { POSE, molecularTransformEngine, type TransformShape } from './engines.js';

/** The atoms of a body without its hydrogens, about their centre. */
export interface Outline {
  /** Positions in the model's atoms. */
  members: Int32Array;
  centre: Vec3;
  /** Twice the furthest reach from the centre along each axis. */
  extent: Vec3;
  /** Of gyration. */
  radius: number;
}

export interface Body extends Outline {
  shape: TransformShape;
  /** The transform can be read up to this 1/d. */
  limit: number;
  transform: DeviceArray<'f32'>;
  /** The mean of |M|² at even steps from 0 to `limit`. */
  power: Float32Array;
}

/** A body's atoms go to rotation·(x − body.centre) + centre. Its σA is about strength·exp(−2π²·rms²/3d²). */
export interface Pose {
  rotation: Mat3;
  centre: Vec3;
  strength: number;
  rms: number;
}

/** The box is this many times the body's extent, which keeps the error of interpolation near 1%. */
const OVERSAMPLING = 2.8;
/** An atom this many radii of gyration out would only blow up the box. */
const STRAY = 6;
const RATE = 1.2;
const MOST_POINTS = 1 << 25;

/** The mean, twice the furthest reach from it, and the sum of the squared distances from it. */
function momentsAlong(xyz: Float64Array, members: Int32Array, axis: number): number[] {
  let [mean, reach, squares] = [0, 3, 0];
  for (let i = 0; i < members.length; i++) mean += xyz[3 * members[i] + axis] / members.length;
  for (let i = 0; i < members.length; i++) {
    const distance = Math.abs(xyz[3 * members[i] + axis] - mean);
    reach = Math.max(reach, distance);
    squares += distance * distance;
  }
  return [mean, 2 * reach, squares];
}

export function outlineOf(atoms: Atoms, name: string, keep: (atom: number) => boolean = () => true): Outline {
  const { xyz } = atoms;
  const members = rowsWhere(atoms.count, (i) => atoms.occupancy[i] > 0 && !isHydrogen(atoms.element[i]) && keep(i));
  if (!members.length) throw new InputError(`${name}: every atom is a hydrogen or has no occupancy`);
  const moments = [0, 1, 2].map((axis) => momentsAlong(xyz, members, axis));
  const [centre, extent, spread] = [0, 1, 2].map((which) => triple((axis) => moments[axis][which]));
  const radius = Math.max(1, Math.sqrt((spread[0] + spread[1] + spread[2]) / members.length));
  const isNear = (i: number): boolean => norm(subtract(positionOf(atoms, i), centre)) < STRAY * radius;
  if (Math.max(...extent) > 2.01 * STRAY * radius) return outlineOf(atoms, name, (i) => keep(i) && isNear(i));
  if (!(Math.max(...extent) <= 5000))
    throw new InputError(`${name}: its atoms lie thousands of ångströms apart. Is one misplaced?`);
  return { members, centre, extent, radius };
}

/** The finest resolution at which a body's transform stays within its budget of memory. */
export const finestFor = ({ extent: [x, y, z] }: Outline): number =>
  2 * RATE * OVERSAMPLING * Math.max(cbrt((x * y * z) / MOST_POINTS), Math.max(x, y, z) / 1000);

/** Free it with `runtime.free`. */
export async function transformBody(
  runtime: Runtime,
  atoms: Atoms,
  outline: Outline,
  dMin: number,
  radiation?: Radiation,
): Promise<Body> {
  const { members, centre, extent } = outline;
  const edges = triple((axis) => OVERSAMPLING * extent[axis]);
  const limit = 1.01 / dMin;
  const kept = limit + Math.sqrt(edges.reduce((sum, edge) => sum + 1 / (edge * edge), 0));
  const shape = { most: triple((axis) => Math.ceil(limit * edges[axis]) + 1), edges };
  const all = scatterersOf(atoms, 1 / kept, radiation, 1e-2);
  const { length } = members;
  const [xyz, b, occupancy] = [new Float64Array(3 * length), new Float64Array(length), new Float64Array(length)];
  const element = new Uint8Array(length);
  let sharpest = Infinity;
  members.forEach((atom, i) => {
    occupancy[i] = atoms.occupancy[atom];
    for (let axis = 0; axis < 3; axis++) {
      xyz[3 * i + axis] = atoms.xyz[3 * atom + axis] - centre[axis];
      // Linear interpolation fades an atom by sinc² of its place in the box, so it is made that much heavier.
      const x2 = square((Math.PI * xyz[3 * i + axis]) / edges[axis]);
      occupancy[i] *= 1 + x2 / 3 + (x2 * x2) / 15;
    }
    b[i] = Math.max(all.b[atom], 0);
    element[i] = all.element[atom];
    sharpest = Math.min(sharpest, b[i]);
  });
  const params = {
    grid: {
      size: triple((axis) => smoothSize(2 * RATE * kept * edges[axis])),
      toCartesian: [edges[0], 0, 0, 0, edges[1], 0, 0, 0, edges[2]] as const,
    },
    shape,
    sampling: samplingFor(1 / kept, RATE, sharpest, 0.03, 3e-4),
    dMin: 1 / kept,
    limit,
  };
  const inputs = { xyz, b, occupancy, element, u: new Float32Array(), formFactors: all.formFactors };
  const { transform, power } = await runtime.call(molecularTransformEngine, params, inputs);
  return { ...outline, shape, limit, transform, ...(await runtime.take({ power })) };
}

export const packPoses = (poses: readonly Pose[]): Float32Array =>
  new Float32Array(
    poses.flatMap(({ rotation, centre, strength, rms }) => [...rotation, ...centre, strength, rms * rms]),
  );

export function unpackPose(values: Float32Array, i: number): Pose {
  const [a, b, c, d, e, f, g, h, k, x, y, z, strength, rmsSquared] = values.subarray(POSE * i, POSE * (i + 1));
  return { rotation: [a, b, c, d, e, f, g, h, k], centre: [x, y, z], strength, rms: Math.sqrt(rmsSquared) };
}

/** What a pose does to the model's own coordinates. */
export const transformOf = (body: Outline, { rotation, centre }: Pick<Pose, 'rotation' | 'centre'>): Transform => ({
  rotation,
  translation: subtract(centre, apply(rotation, body.centre)),
});
