// Isotropic scattering into only those directions that matter, weighted by their share of all.
import { type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import type { Vec3 } from '../../runtime/vec3.js';
import type { Ray } from '../ray.js';
import { TURN } from '../units.js';
import { across, combined, deflected, dot, length, minus, times, unit, type Vector, vectorOf } from '../vector.js';
import type { Scattering } from './law.js';

/** Around a target point: a disc, or a rectangle in metres or in radians. */
export type Window = { radius: number } | { width: number; height: number; angular: boolean };

const constant = (ray: Ray, vector: Vec3): Vector => vectorOf((i) => ray.number(vector[i]));
const centredDraw = (ray: Ray, full: Expr): Expr => ray.uniform().sub(0.5).mul(full);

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
  const [side, rising] = across(ahead, constant(ray, up));
  if (window.angular) {
    const [azimuth, band] = [centredDraw(ray, width), f`2 * sin(${height} / 2)`];
    const sine = centredDraw(ray, band);
    const cosine = f`sqrt(1 - ${sine}^2)`;
    const direction = combined([cosine.mul(azimuth.cos()), ahead], [cosine.mul(azimuth.sin()), side], [sine, rising]);
    return { direction, weight: width.mul(band).div(2 * TURN) };
  }
  const point = combined([1, path], [centredDraw(ray, width), side], [centredDraw(ray, height), rising]);
  return {
    direction: unit(point),
    weight: f`${width} * ${height} * ${length(path)} / (${2 * TURN} * ${length(point)}^3)`,
  };
}

/** Keeps a draw to the parts of its cone that lie within `height` (radians) about the plane y = 0, on one side or both. */
export function nearPlane(ray: Ray, speed: Expr, drawn: Scattering, height: number, side: number): Scattering {
  const [u, cosine] = [times(ray.velocity, real(1).div(speed)), real(drawn.cosine!)];
  const sine = f`sqrt(max(1 - ${cosine}^2, 1e-30))`;
  const reach = f`asin(min(sin(${ray.number(height)} / 2) / ${sine}, 1))`;
  const azimuth = centredDraw(ray, reach.mul(2));
  const sign = side ? ray.number(Math.sign(side)) : select(ray.uniform().lt(0.5), 1, -1);
  const [level, rising] = across(
    u,
    vectorOf((i) => Number(i === 1)),
  );
  return {
    direction: combined([cosine, u], [sign.mul(sine).mul(azimuth.cos()), level], [sine.mul(azimuth.sin()), rising]),
    weight: reach.mul((side ? 1 : 2) / Math.PI).mul(drawn.weight ?? 1),
    spin: drawn.spin,
  };
}
