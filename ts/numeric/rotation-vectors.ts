// Rotations as vectors along their axes, whose lengths are their angles in radians.
import { atan2 } from './math.js';
import { IDENTITY, type Mat3, type Vec3, norm, rotation, scale, unit } from './vec3.js';

/** The rotation about a vector by its length in radians. */
export function turn([x, y, z]: readonly number[]): Mat3 {
  const angle = norm([x, y, z]);
  return angle === 0 ? IDENTITY : rotation(scale([x, y, z], 1 / angle), angle);
}

/** The inverse of `turn`, for angles well under 180°. */
export function rotationVector(m: Mat3): Vec3 {
  const sine: Vec3 = [(m[7] - m[5]) / 2, (m[2] - m[6]) / 2, (m[3] - m[1]) / 2];
  const cosine = (m[0] + m[4] + m[8] - 1) / 2;
  return norm(sine) === 0 ? sine : scale(unit(sine), atan2(norm(sine), cosine));
}
