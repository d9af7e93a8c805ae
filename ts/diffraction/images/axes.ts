// Chains of rotations and translations, by which imgCIF and NXmx place the sample and the detector.
import { add, apply, DEGREE, IDENTITY, multiply, rotation, scale, type Mat3, type Vec3 } from '../../numeric/vec3.js';

/** One link, in the imgCIF frame. It rotates about or moves along `vector` by `setting`, then adds `offset`. */
export interface Axis {
  name: string;
  rotates: boolean;
  /** A unit vector. */
  vector: Vec3;
  offset: Vec3;
  /** Degrees or millimetres, at the start of the frame. */
  setting: number;
}

/** A rotation through the sample, by an angle in degrees. */
export const turnAbout = (vector: Vec3, setting: number): Axis => ({
  name: '',
  rotates: true,
  vector,
  offset: [0, 0, 0],
  setting,
});

const turn = (axis: Axis): Mat3 =>
  axis.rotates && axis.setting !== 0 ? rotation(axis.vector, axis.setting * DEGREE) : IDENTITY;

/** Every chain here runs from the object to the floor. */
export const chainRotation = (chain: readonly Axis[]): Mat3 =>
  chain.reduce((inner, axis) => multiply(turn(axis), inner), IDENTITY);

export const chainPosition = (chain: readonly Axis[], point: Vec3 = [0, 0, 0]): Vec3 =>
  chain.reduce(
    (at, axis) => add(axis.offset, axis.rotates ? apply(turn(axis), at) : add(at, scale(axis.vector, axis.setting))),
    point,
  );

/** Splits a goniometer into its scanned axis, as it lies in the laboratory, and all that stands still. */
export function goniometerOf(chain: readonly Axis[], scanned: number): { axis: Vec3; mounting: Mat3; start: number } {
  const outer = chainRotation(chain.slice(scanned + 1));
  return {
    axis: apply(outer, chain[scanned].vector),
    mounting: multiply(outer, chainRotation(chain.slice(0, scanned))),
    start: chain[scanned].setting,
  };
}
