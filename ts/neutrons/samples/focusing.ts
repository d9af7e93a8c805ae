// Isotropic scattering into only those directions that matter, weighted by their share of all.
import { type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import type { Vec3 } from '../../numeric/vec3.js';
import type { Ray } from '../ray.js';
import { TURN } from '../units.js';
import { across, combined, deflected, dot, length, minus, unit, type Vector, vectorOf } from '../vector.js';
import type { Scattering } from './law.js';

/** Around a target point: a disc, or a rectangle in metres or in radians. */
export type Window = { radius: number } | { width: number; height: number; angular: boolean };

const constant = (ray: Ray, vector: Vec3): Vector => vectorOf((i) => ray.number(vector[i]));
const centredDraw = (ray: Ray, full: Expr): Expr => ray.uniform().sub(0.5).mul(full);

/** A direction within a span of longitudes and latitudes (radians) about the unit vector `ahead`. */
export function inBand(
  ray: Ray,
  ahead: Vector,
  { width, height }: Record<'width' | 'height', Expr>,
  up: Vec3,
): Scattering {
  const [side, rising] = across(ahead, constant(ray, up));
  const azimuth = centredDraw(ray, width);
  const band = f`2 * sin(${height} / 2)`;
  const sine = centredDraw(ray, band);
  const cosine = f`sqrt(1 - ${sine}^2)`;
  const direction = combined([cosine.mul(azimuth.cos()), ahead], [cosine.mul(azimuth.sin()), side], [sine, rising]);
  return { direction, weight: width.mul(band).div(2 * TURN) };
}

/** `up` is the laboratory's. */
export function toward(ray: Ray, target: Vec3, window: Window, up: Vec3): Scattering {
  const path = minus(constant(ray, target), ray.position);
  const ahead = unit(path);
  if ('radius' in window) {
    const squared = ray.number(window.radius).square();
    const slant = dot(path, path).add(squared).sqrt();
    // 1 − cos of the disc's half angle.
    const cap = f`${squared} / (${slant} * (${slant} + ${length(path)}))`;
    return { direction: deflected(ahead, f`1 - ${cap} * ${ray.uniform()}`, ray.uniform()), weight: cap.div(2) };
  }
  const { width, height } = ray.numbers(window);
  if (window.angular) return inBand(ray, ahead, { width, height }, up);
  const [side, rising] = across(ahead, constant(ray, up));
  const point = combined([1, path], [centredDraw(ray, width), side], [centredDraw(ray, height), rising]);
  return {
    direction: unit(point),
    weight: f`${width} * ${height} * ${length(path)} / (${2 * TURN} * ${length(point)}^3)`,
  };
}

/**
 * A direction on a cone about the ray, within `height` (radians) about one plane, on the `side` of it or, for 0, on both.
 * As in McStas, that plane holds the ray and the x axis, or the z axis for a ray that is nearer to x. A cone that lies
 * wholly within the height is drawn all round, whatever the side.
 */
export function nearPlane(ray: Ray, cosine: Expr, height: number, side: number): Scattering {
  const ahead = unit(ray.velocity);
  const sine = f`sqrt(max(1 - ${cosine}^2, 1e-30))`;
  const sineOfReach = f`sin(${ray.number(height)} / 2) / ${sine}`;
  const reach = f`asin(min(${sineOfReach}, 1))`;
  const azimuth = centredDraw(ray, reach.mul(2));
  const isOneSided = ray.number(side).ne(0).and(sineOfReach.le(1));
  const eitherSide = select(ray.uniform().lt(0.5), 1, -1);
  const sign = select(isOneSided, ray.number(Math.sign(side)), eitherSide);
  const isAlongZ = ahead[0].abs().lt(ahead[2].abs());
  const axis = vectorOf((i) => [isAlongZ, 0, isAlongZ.not()][i]);
  const [rising, level] = across(ahead, axis);
  return {
    direction: combined([cosine, ahead], [sign.mul(sine).mul(azimuth.cos()), level], [sine.mul(azimuth.sin()), rising]),
    weight: reach.mul(select(isOneSided, 1 / Math.PI, 2 / Math.PI)),
  };
}
