// A flat mosaic crystal, infinitely thin, in the plane x = 0.
import { apply, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { defineComponent } from '../component.js';
import { any, demandOrder, fraction, notNegative, positive } from '../settings.js';
import { ARCMINUTE, FULL_WIDTH, K2V, TURN } from '../units.js';
import { combined, plus, times, vectorOf } from '../vector.js';
import { isWithin, outlineOf, rectangleOf } from './aperture.js';

export const monochromatorFlat = defineComponent({
  type: 'Monochromator_flat',
  parameters: {
    ...{
      zmin: any(-0.05),
      zmax: any(0.05),
      ymin: any(-0.05),
      ymax: any(0.05),
      zwidth: notNegative(0),
      yheight: notNegative(0),
    },
    ...{ mosaich: positive(30), mosaicv: positive(30), r0: fraction(0.7), Q: positive(1.8734), DM: notNegative(0) },
  },
  make(settings) {
    if (!settings.zwidth) demandOrder(settings, 'zmin', 'zmax');
    const face = rectangleOf({ ...settings, xmin: settings.zmin, xmax: settings.zmax, xwidth: settings.zwidth });
    return {
      outline: [outlineOf(face).map(([z, y]) => [0, y, z])],
      trace(ray) {
        const [r0, Q] = [ray.number(settings.r0), ray.number(settings.DM ? TURN / settings.DM : settings.Q)];
        // The blocks' normals are Gaussian about x. These are 1/σ² of their tilts toward y and toward z.
        const [py, pz] = [settings.mosaicv, settings.mosaich].map((minutes) =>
          ray.number(FULL_WIDTH / (minutes * ARCMINUTE)).square(),
        );
        const time = ray.position[0].neg().div(ray.velocity[0]);
        const [, y, z] = plus(ray.position, times(ray.velocity, time));
        ray.if(time.ge(0).and(isWithin(ray, face, [z, y])), () => {
          const [k, u] = [ray.speed.mul(1 / K2V), times(ray.velocity, f`1 / ${ray.speed}`)];
          const [sinGlancing, cosGlancing] = [u[0].abs(), f`max(hypot(${u[1]}, ${u[2]}), 1e-100)`];
          // The nearest order that the wavelength allows.
          const order = f`min(max(round(2 * ${k} * ${sinGlancing} / ${Q}), 1), floor(2 * ${k} / ${Q}))`;
          const sinBragg = f`${order} * ${Q} / (2 * ${k})`;
          const cosBragg = f`sqrt(max(1 - ${sinBragg}^2, 1e-30))`;
          const tilt = apply('asin', sinGlancing.min(1)).sub(apply('asin', sinBragg.min(1)));
          // Along the ray's shadow on the crystal.
          const [ey, ez] = [u[1].div(cosGlancing), select(cosGlancing.gt(1e-100), u[2].div(cosGlancing), 1)];
          const chance = f`${r0} * exp(-(${py} * ${ey}^2 + ${pz} * ${ez}^2) * ${tilt}^2 / 2)`;
          ray.if(order.gt(0).and(ray.uniform().lt(chance)), () => {
            // Bragg's law fixes the tilt along the shadow. The tilt across it follows the mosaic, given that one.
            const precision = f`${py} * ${ez}^2 + ${pz} * ${ey}^2`;
            const mean = f`-${tilt} * (${pz} - ${py}) * ${ey} * ${ez} / ${precision}`;
            const angle = f`(${mean} + ${ray.normal()} / sqrt(${precision})) / ${cosBragg}`;
            const facing = select(u[0].lt(0), 1, -1);
            const inPlane = vectorOf((i) => [facing.mul(cosGlancing), sinGlancing.mul(ey), sinGlancing.mul(ez)][i]);
            const sideways = vectorOf((i) => [0, ez.neg(), ey][i]);
            const normal = combined(
              [sinBragg.neg(), u],
              [cosBragg.mul(angle.cos()), inPlane],
              [cosBragg.mul(angle.sin()), sideways],
            );
            ray.fly(time);
            ray.velocity = plus(ray.velocity, times(normal, order.mul(Q).mul(K2V)));
            ray.take();
          });
        });
      },
    };
  },
});
