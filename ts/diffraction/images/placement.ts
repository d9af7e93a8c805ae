// Where a flat detector stands, and the changes that flags and the pre-scan make to that.
import { add, apply, cross, DEGREE, dot, rotation, scale, subtract, unit, type Vec3 } from '../../numeric/vec3.js';
import type { Detector } from '../experiment.js';

export const ALONG_BEAM: Vec3 = [0, 0, -1];

/** In millimetres, for a position in pixels. */
export const pixelPosition = (detector: Detector, x: number, y: number): Vec3 =>
  add(
    detector.origin,
    add(scale(detector.fast, x * detector.pixelSize[0]), scale(detector.slow, y * detector.pixelSize[1])),
  );

/** The unit normal that points away from the sample. */
export function detectorNormal({ origin, fast, slow }: Detector): Vec3 {
  const normal = unit(cross(fast, slow));
  return dot(normal, origin) < 0 ? scale(normal, -1) : normal;
}

export const detectorDistance = (detector: Detector): number => dot(detector.origin, detectorNormal(detector));

/** Where the beam meets the detector's plane, in pixels; undefined if it never does. */
export function beamCentreOf(detector: Detector, direction: Vec3 = ALONG_BEAM): [number, number] | undefined {
  const { origin, fast, slow, pixelSize } = detector;
  const facing = dot(detectorNormal(detector), direction);
  if (facing < 1e-6) return undefined;
  const inPlane = subtract(scale(direction, detectorDistance(detector) / facing), origin);
  const [u, v, skew] = [dot(inPlane, fast), dot(inPlane, slow), dot(fast, slow)];
  return [(u - skew * v) / (1 - skew * skew) / pixelSize[0], (v - skew * u) / (1 - skew * skew) / pixelSize[1]];
}

/** Slides the detector in its own plane until the beam meets it at `centre`. */
export function withBeamCentre(detector: Detector, centre: readonly number[], direction: Vec3 = ALONG_BEAM): Detector {
  const [x, y] = beamCentreOf(detector, direction) ?? centre;
  return { ...detector, origin: pixelPosition(detector, x - centre[0], y - centre[1]) };
}

export function withDistance(detector: Detector, distance: number): Detector {
  const origin = add(detector.origin, scale(detectorNormal(detector), distance - detectorDistance(detector)));
  return { ...detector, origin };
}

/** Turns the two-theta arm by an angle in degrees about +x. */
export function swung(detector: Detector, angle: number): Detector {
  if (angle === 0) return detector;
  const [origin, fast, slow] = [detector.origin, detector.fast, detector.slow].map((v) =>
    apply(rotation([1, 0, 0], angle * DEGREE), v),
  );
  return { ...detector, origin, fast, slow };
}

/** The same rectangle in space, with its pixels counted from another corner. */
export function flipped(detector: Detector, flip: 'vertical' | 'horizontal' | 'both'): Detector {
  const [across, down] = [flip !== 'vertical', flip !== 'horizontal'];
  return {
    ...detector,
    origin: pixelPosition(detector, across ? detector.width : 0, down ? detector.height : 0),
    fast: scale(detector.fast, across ? -1 : 1),
    slow: scale(detector.slow, down ? -1 : 1),
  };
}
