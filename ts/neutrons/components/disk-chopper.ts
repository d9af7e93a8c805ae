// The disk chopper.
import { apply, real } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { asin } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import { defineComponent } from '../component.js';
import { any, count, demand, flag, notNegative, positive } from '../settings.js';
import { TURN } from '../units.js';
import { arc } from './aperture.js';

export const diskChopper = defineComponent({
  type: 'DiskChopper',
  parameters: {
    ...{
      theta_0: notNegative(0),
      radius: positive(0.5),
      yheight: notNegative(0),
      xwidth: notNegative(0),
      nslit: count(3),
    },
    ...{
      nu: any(),
      delay: any(0),
      phase: any(0),
      jitter: notNegative(0),
      isfirst: flag(),
      n_pulse: count(1),
      abs_out: flag(1),
      verbose: any(0),
    },
  },
  make(settings, { name, warn }) {
    const { radius, nu, nslit, phase, delay } = settings;
    const height = settings.yheight || radius;
    const axle = radius - height / 2;
    const opening = settings.theta_0 ? settings.theta_0 * DEGREE : 2 * asin(settings.xwidth / 2 / axle);
    demand(height <= radius, 'yheight must not exceed radius');
    demand(opening > 0, 'give theta_0, or an xwidth that fits the disk');
    demand(opening * nslit < TURN, 'nslit × theta_0 must be below 360');
    demand(nu !== 0 || !settings.isfirst, 'isfirst needs a disk that turns');
    if (phase && delay) warn(`${name} has both phase and delay; the phase holds.`);
    // A phase is a delay whichever way the disk turns.
    const lag = phase ? (nu < 0 ? -phase : phase) * DEGREE : TURN * nu * delay;
    return {
      outline: [arc((c, s) => [radius * c, radius * s - axle, 0])],
      trace(ray) {
        const p = ray.numbers({ ...settings, height, axle, opening, lag, omega: TURN * nu, pitch: TURN / nslit });
        ray.flyToPlane();
        const [x, y] = [ray.position[0], ray.position[1].add(p.axle)];
        const squared = f`${x}^2 + ${y}^2`;
        ray.absorb(f`${squared} < (${p.radius} - ${p.height})^2 || (${p.abs_out} != 0 && ${squared} > ${p.radius}^2)`);
        const slip = settings.jitter ? ray.normal().mul(p.jitter) : real(0);
        const angle = apply('atan2', x, y).add(p.lag).add(slip.mul(p.omega));
        if (settings.isfirst) {
          // A steady beam gets its times from the opening, and its weight from the share of the time that is open.
          const pulse = f`floor(${p.n_pulse} * ${ray.uniform()}) * ${p.pitch} / abs(${p.omega})`;
          ray.time = f`(${angle} + ${p.opening} * (${ray.uniform()} - 0.5)) / ${p.omega} + ${pulse}`;
          ray.weight = ray.weight.mul(p.opening.div(p.pitch));
        } else {
          const slits = f`(${angle} - ${p.omega} * ${ray.time}) * (1 / ${p.pitch})`;
          ray.absorb(f`abs(${slits} - round(${slits})) > ${p.opening} / (2 * ${p.pitch})`);
        }
        ray.take();
      },
    };
  },
});
