// The ways in which headers misstate a geometry too grossly for refinement to mend.
import { asin } from '../../numeric/math.js';
import { DEGREE, type Vec3, cross, norm, rotation, scale, unit } from '../../numeric/vec3.js';
import type { SweepGeometry } from '../experiment.js';
import { beamCentreOf, detectorNormal, withBeamCentre, turnedAboutSample } from '../images/placement.js';

export const AXIS_CHOICES = [
  'as given',
  'reversed',
  'turned by +90° about the beam',
  'turned by −90° about the beam',
] as const;
export type AxisChoice = (typeof AXIS_CHOICES)[number];
/** How the axis that won relates to the header's. */
export type AxisFinding = AxisChoice | 'turned about the beam';

/** Beamlines differ in the sign of two-theta, and in whether the stated beam centre is that of the swung detector. */
export const TWO_THETA_CHOICES = ['as given', 'reversed', 'reversed about the beam centre'] as const;
export type TwoThetaChoice = (typeof TWO_THETA_CHOICES)[number];

/** Refinement itself mends a two-theta that is smaller than this and has the wrong sign. */
const LEAST_SWING = DEGREE;

export function withAxis({ detector, beam, goniometer, scan }: SweepGeometry, choice: AxisChoice): SweepGeometry {
  const across = unit(cross(beam.direction, goniometer.axis));
  const axis = [goniometer.axis, scale(goniometer.axis, -1), across, scale(across, -1)][AXIS_CHOICES.indexOf(choice)];
  return { detector, beam, goniometer: { ...goniometer, axis }, scan };
}

/** The axis about which the detector turns to face the beam. Its length is the sine of two-theta. */
const swingOf = ({ detector, beam }: SweepGeometry): Vec3 => cross(detectorNormal(detector), beam.direction);

export const isSwung = (header: SweepGeometry): boolean => norm(swingOf(header)) > LEAST_SWING;

export function withTwoTheta<T extends SweepGeometry>(header: T, choice: TwoThetaChoice): T {
  if (choice === 'as given' || !isSwung(header)) return header;
  const { detector, beam } = header;
  const swing = swingOf(header);
  const toOtherSide = rotation(unit(swing), 2 * asin(Math.min(norm(swing), 1)));
  const reversed = turnedAboutSample(detector, toOtherSide);
  const centre = choice === 'reversed about the beam centre' ? beamCentreOf(detector, beam.direction) : undefined;
  return { ...header, detector: centre ? withBeamCentre(reversed, centre, beam.direction) : reversed };
}
