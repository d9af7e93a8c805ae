// A flat mosaic crystal, infinitely thin, in the plane x = 0.
import { apply, type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { defineComponent } from '../component.js';
import type { Ray } from '../ray.js';
import { any, demandOrder, fraction, notNegative, positive } from '../settings.js';
import { ARCMINUTE, FULL_WIDTH, K2V, TURN } from '../units.js';
import { combined, plus, times, type Vector, vectorOf } from '../vector.js';
import { isWithin, outlineOf, rectangleOf } from './aperture.js';

/** McStas draws the azimuth from a Gaussian, which it narrows by this factor until its tails fit the mosaic. */
const NARROWING = 2 / 3;
const MOST_NARROWINGS = 100;
/** In standard deviations: how far those tails reach, and the span over which the mosaic's density is integrated. */
const REACH = 5;
const INTEGRATION_STEPS = 16;

/** The blocks' normals are Gaussian about x. These are 1/σ² of their tilts toward y and toward z. */
type Mosaic = Record<'y' | 'z', Expr>;

/** The unit normal of the block that reflects the ray, at each azimuth about the ray's direction. */
type Cone = (azimuth: Expr) => Vector;

/** In standard deviations of the mosaic, squared. */
const squaredTilt = ([x, y, z]: Vector, mosaic: Mosaic): Expr =>
  f`(${mosaic.y} * ${y}^2 + ${mosaic.z} * ${z}^2) / ${x}^2`;

/**
 * An azimuth, and its weight: the mosaic's density there over that of the draw. McStas caps the weight at 1, which loses a
 * few percent where the two mosaics differ.
 */
function drawAzimuth(ray: Ray, cone: Cone, mosaic: Mosaic, widest: Expr): { azimuth: Expr; weight: Expr } {
  const narrowed = ray.variable(widest);
  ray.loop(MOST_NARROWINGS, () => {
    ray.break(squaredTilt(cone(narrowed.value.mul(REACH)), mosaic).lt((REACH * REACH) / NARROWING));
    narrowed.value = narrowed.value.mul(NARROWING);
  });
  const sigma = narrowed.value;
  const density = (deviations: Expr): Expr => f`exp(-${squaredTilt(cone(sigma.mul(deviations)), mosaic)} / 2)`;
  const step = (2 * REACH) / INTEGRATION_STEPS;
  const integral = ray.variable(0);
  ray.loop(INTEGRATION_STEPS, (i) => {
    integral.value = integral.value.add(density(f`(${i} + 0.5) * ${step} - ${REACH}`).mul(step));
  });
  const deviations = ray.normal();
  const drawnDensity = f`exp(-${deviations}^2 / 2) / sqrt(${TURN})`;
  return { azimuth: sigma.mul(deviations), weight: density(deviations).div(integral.value.mul(drawnDensity)).min(1) };
}

/** For a ray that meets the crystal after `time`. `Q` is that of the first order. */
function reflectOrPass(ray: Ray, time: Expr, { r0, Q }: Record<'r0' | 'Q', Expr>, mosaic: Mosaic): void {
  const k = ray.speed.mul(1 / K2V);
  const direction = times(ray.velocity, f`1 / ${ray.speed}`);
  const sinGlancing = direction[0].abs();
  const cosGlancing = f`max(hypot(${direction[1]}, ${direction[2]}), 1e-100)`;
  // The nearest order that the wavelength allows.
  const order = f`min(max(round(2 * ${k} * ${sinGlancing} / ${Q}), 1), floor(2 * ${k} / ${Q}))`;
  const sinBragg = f`${order} * ${Q} / (2 * ${k})`;
  const cosBragg = f`sqrt(max(1 - ${sinBragg}^2, 1e-30))`;
  const tilt = apply('asin', sinGlancing.min(1)).sub(apply('asin', sinBragg.min(1)));
  // The direction of the ray's shadow on the crystal.
  const shadowY = direction[1].div(cosGlancing);
  const shadowZ = select(cosGlancing.gt(1e-100), direction[2].div(cosGlancing), 1);
  const chance = f`${r0} * exp(-(${mosaic.y} * ${shadowY}^2 + ${mosaic.z} * ${shadowZ}^2) * ${tilt}^2 / 2)`;
  ray.if(order.gt(0).and(ray.uniform().lt(chance)), () => {
    const facing = select(direction[0].lt(0), 1, -1);
    const inPlane: Vector = [facing.mul(cosGlancing), sinGlancing.mul(shadowY), sinGlancing.mul(shadowZ)];
    const sideways = vectorOf((i) => [0, facing.mul(shadowZ), facing.mul(shadowY).neg()][i]);
    const cone: Cone = (azimuth) =>
      combined(
        [sinBragg.neg(), direction],
        [cosBragg.mul(azimuth.cos()), inPlane],
        [cosBragg.mul(azimuth.sin()), sideways],
      );
    const widest = f`1 / (sqrt(min(${mosaic.y}, ${mosaic.z})) * ${cosBragg})`;
    const { azimuth, weight } = drawAzimuth(ray, cone, mosaic, widest);
    ray.absorb(weight.gt(0).not());
    ray.fly(time);
    ray.velocity = plus(ray.velocity, times(cone(azimuth), order.mul(Q).mul(K2V)));
    ray.weight = ray.weight.mul(weight);
    ray.take();
  });
}

export const monochromatorFlat = defineComponent({
  type: 'Monochromator_flat',
  parameters: {
    zmin: any(-0.05),
    zmax: any(0.05),
    ymin: any(-0.05),
    ymax: any(0.05),
    zwidth: notNegative(0),
    yheight: notNegative(0),
    mosaich: positive(30),
    mosaicv: positive(30),
    r0: fraction(0.7),
    Q: positive(1.8734),
    DM: notNegative(0),
  },
  make(settings) {
    if (!settings.zwidth) demandOrder(settings, 'zmin', 'zmax');
    const face = rectangleOf({ ...settings, xmin: settings.zmin, xmax: settings.zmax, xwidth: settings.zwidth });
    return {
      outline: [outlineOf(face).map(([z, y]) => [0, y, z])],
      trace(ray) {
        const crystal = ray.numbers({ r0: settings.r0, Q: settings.DM ? TURN / settings.DM : settings.Q });
        const precisionOf = (minutes: number): Expr => ray.number(FULL_WIDTH / (minutes * ARCMINUTE)).square();
        const mosaic = { y: precisionOf(settings.mosaicv), z: precisionOf(settings.mosaich) };
        const time = ray.position[0].neg().div(ray.velocity[0]);
        const [, y, z] = plus(ray.position, times(ray.velocity, time));
        ray.if(time.ge(0).and(isWithin(ray, face, [z, y])), () => reflectOrPass(ray, time, crystal, mosaic));
      },
    };
  },
});
