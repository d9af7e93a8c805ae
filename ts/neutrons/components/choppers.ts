// Disk and Fermi choppers.
import { apply, type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { asin } from '../../runtime/math.js';
import { DEGREE } from '../../runtime/vec3.js';
import { defineComponent } from '../component.js';
import type { Ray } from '../ray.js';
import { level, withinRadius } from '../samples/crossing.js';
import { any, count, demand, fixed, flag, notNegative, positive } from '../settings.js';
import { TURN } from '../units.js';
import { arc, tube } from './aperture.js';

const diskChopper = defineComponent({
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

const NEWTON_STEPS = 4;

/** Where the ray is in the rotor's frame, so many seconds from now: across the slits and along them, and its speed along. */
function inRotor(ray: Ray, omega: Expr, phase: Expr): (time: Expr) => Record<'X' | 'Z' | 'rate', Expr> {
  const [[x0, , z0], [vx, , vz], now] = [ray.position, ray.velocity, ray.time];
  return (time) => {
    const [x, z, angle] = [x0.add(vx.mul(time)), z0.add(vz.mul(time)), f`${omega} * (${now} + ${time}) + ${phase}`];
    const [c, s] = [angle.cos(), angle.sin()];
    const X = f`${x} * ${c} - ${z} * ${s}`;
    return { X, Z: f`${x} * ${s} + ${z} * ${c}`, rate: f`${vx} * ${s} + ${vz} * ${c} + ${omega} * ${X}` };
  };
}

/** Its blades absorb. They may be bent to an arc of `curvature` per metre. */
const fermiChopper = defineComponent({
  type: 'FermiChopper',
  parameters: {
    ...{
      radius: positive(0.04),
      yheight: positive(0.08),
      length: positive(0.012),
      w: positive(0.00022475),
      nslit: count(200),
    },
    ...{
      xwidth: notNegative(0),
      curvature: any(0),
      nu: any(100),
      phase: any(0),
      delay: any(0),
      eff: { usual: 0.95, above: 0, most: 1 },
    },
    ...{
      R0: any(0),
      Qc: any(0.02176),
      alpha: any(2.33),
      W: any(2e-3),
      verbose: any(0),
      ...fixed({ m: 0, zero_time: 0 }),
    },
  },
  make(settings) {
    const { radius, yheight, nslit, nu } = settings;
    const w = settings.xwidth ? settings.xwidth / nslit : settings.w;
    demand(
      Math.max(nslit * w, settings.length) <= 2 * radius,
      'the blades (nslit × w across, length along) must fit within radius',
    );
    demand(Math.abs(settings.curvature * radius) <= 1, 'curvature is per metre, and must be at most 1 / radius');
    const phase = settings.phase ? settings.phase * DEGREE : -TURN * nu * settings.delay;
    return {
      outline: tube([-1, 1].map((sign) => arc((c, s) => [radius * c, (sign * yheight) / 2, radius * s]))),
      trace(ray) {
        const p = ray.numbers({
          ...settings,
          w,
          phase,
          omega: TURN * nu,
          halfWidth: (nslit * w) / 2,
          half: settings.length / 2,
        });
        const at = inRotor(ray, p.omega, p.phase);
        const isOpen = (time: Expr): Expr =>
          f`abs(${at(time).X}) < ${p.halfWidth} && abs(${ray.position[1]} + ${ray.velocity[1]} * ${time}) < ${p.yheight} / 2`;
        const [enters, leaves] = withinRadius(level(ray.position), level(ray.velocity), p.radius);
        const [first, last] = [at(enters).Z, at(leaves).Z];
        ray.absorb(
          f`!(${enters} > 0 && ${enters} < ${leaves} && ${isOpen(enters)} && ${isOpen(leaves)} && ${first} * ${last} < 0)`,
        );

        const [start, end] = [first, last].map((Z) => {
          const target = Z.max(p.half.neg()).min(p.half);
          let time = f`${enters} + (${leaves} - ${enters}) * (${target} - ${first}) / (${last} - ${first})`;
          for (let step = 0; step < NEWTON_STEPS; step++)
            time = time
              .sub(at(time).Z.sub(target).div(at(time).rate))
              .max(enters)
              .min(leaves);
          ray.absorb(f`!(${isOpen(time)} && abs(${at(time).Z} - ${target}) < 1e-3 * ${p.half})`);
          return time;
        });
        // In slit widths. Between the blades' ends this is nearly a parabola in time, so its turning point is tried too.
        const place = (time: Expr): Expr => {
          const drop = (Z: Expr): Expr => f`${p.curvature} * ${Z}^2 / (1 + sqrt(1 - (${p.curvature} * ${Z})^2))`;
          return f`(${at(time).X} + ${drop(p.half)} - ${drop(at(time).Z)}) / ${p.w}`;
        };
        const middle = start.add(end).div(2);
        const bend = f`${place(start)} - 2 * ${place(middle)} + ${place(end)}`;
        const turn = select(bend.eq(0), 0, f`min(max((${place(start)} - ${place(end)}) / (2 * ${bend}), -1), 1)`);
        const slits = [start, end, f`${middle} + ${turn} * (${end} - ${start}) / 2`].map((time) => place(time).floor());
        ray.absorb(slits[0].eq(slits[1]).and(slits[0].eq(slits[2])).not());
        ray.fly(leaves);
        ray.weight = ray.weight.mul(p.eff);
        ray.take();
      },
    };
  },
});

export const CHOPPERS = [diskChopper, fermiChopper];
