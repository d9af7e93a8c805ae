// The parameters by which refinement corrects a header's beam and detector. The rotation axis itself fixes the frame.
import { rotationVector, turn } from '../../numeric/rotation-vectors.js';
import {
  type Mat3,
  type Vec3,
  add,
  apply,
  cross,
  dot,
  fromColumns,
  inverse,
  multiply,
  norm,
  scale,
  subtract,
  transpose,
  unit,
} from '../../numeric/vec3.js';
import { type Detector, type Panel, referencePanel, type SweepGeometry } from '../experiment.js';
import { moved } from '../images/placement.js';

/**
 * A detector's shifts along fast, slow and its normal in millimetres; then its tilts about fast and slow, and its turn about
 * the beam, in radians. The axes are its reference panel's. All panels move together: panels/ moves them singly.
 */
export type DetectorBlock = readonly number[];
export const UNMOVED_DETECTOR: DetectorBlock = [0, 0, 0, 0, 0, 0];

/** A beam's tilt towards the rotation axis, in radians. */
export type BeamBlock = number;

export const detectorTiltOf = ([, , , aboutFast, aboutSlow]: DetectorBlock): number => norm([aboutFast, aboutSlow, 0]);

/** Only the shifts within the detector's plane, which are what moves the beam centre. */
export const slideOf = ([alongFast, alongSlow]: DetectorBlock): DetectorBlock => [alongFast, alongSlow, 0, 0, 0, 0];

export function corrected(header: SweepGeometry, block: DetectorBlock, beamTilt: BeamBlock): SweepGeometry {
  const { detector, beam, goniometer, scan } = header;
  const [alongFast, alongSlow, alongNormal, aboutFast, aboutSlow, aboutBeam] = block;
  const { origin, fast, slow } = referencePanel(detector);
  const normal = cross(fast, slow);
  const foot = scale(normal, dot(origin, normal));
  const tilt = turn(add(scale(fast, aboutFast), scale(slow, aboutSlow)));
  const shift = add(add(scale(fast, alongFast), scale(slow, alongSlow)), scale(normal, alongNormal));
  // The detector follows the beam, so that neither of these moves the beam centre.
  const together = multiply(
    turn(scale(unit(cross(beam.direction, goniometer.axis)), beamTilt)),
    turn(scale(beam.direction, aboutBeam)),
  );
  const place = (point: Vec3): Vec3 => apply(together, add(foot, apply(tilt, add(subtract(point, foot), shift))));
  return {
    detector: moved(detector, place, multiply(together, tilt)),
    beam: { ...beam, direction: apply(together, beam.direction) },
    goniometer,
    scan,
  };
}

const axesOf = ({ fast, slow }: Panel): Mat3 =>
  fromColumns(fast, unit(cross(cross(fast, slow), fast)), unit(cross(fast, slow)));

/** Rotations add only to first order, so each round takes up what the last one left. */
const PLACING_ROUNDS = 3;

/** The block that puts the header's detector at `wanted`, with the beam so tilted. */
export function detectorBlockFor(header: SweepGeometry, wanted: Detector, beamTilt: BeamBlock): DetectorBlock {
  const stated = referencePanel(header.detector);
  const target = referencePanel(wanted);
  const toAngles = inverse(fromColumns(stated.fast, stated.slow, header.beam.direction));
  let angles: Vec3 = [0, 0, 0];
  const placed = (): Panel => referencePanel(corrected(header, [0, 0, 0, ...angles], beamTilt).detector);
  for (let round = 0; round < PLACING_ROUNDS; round++) {
    const remaining = rotationVector(multiply(axesOf(target), transpose(axesOf(placed()))));
    angles = add(angles, apply(toAngles, remaining));
  }
  const { origin, fast, slow } = placed();
  const shifts = apply(inverse(fromColumns(fast, slow, cross(fast, slow))), subtract(target.origin, origin));
  return [...shifts, ...angles];
}
