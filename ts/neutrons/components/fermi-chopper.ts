// A Fermi chopper: a pack of absorbing blades in a drum that turns about y.
import { type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { DEGREE } from '../../numeric/vec3.js';
import { defineComponent } from '../component.js';
import type { Numbers, Ray } from '../ray.js';
import { level, type Span, spanOfBody, withinRadius } from '../samples/crossing.js';
import { any, count, demand, fixed, notNegative, positive } from '../settings.js';
import { TURN } from '../units.js';
import { arc, tube } from './aperture.js';

const NEWTON_STEPS = 4;

/** In metres, radians and seconds. */
interface Rotor {
  radius: number;
  halfHeight: number;
  halfWidth: number;
  halfLength: number;
  /** The width of one slit. */
  pitch: number;
  curvature: number;
  omega: number;
  phase: number;
}

/** Where the ray is in the rotor's frame so many seconds from now, across the slits and along them, and how fast those change. */
type Path = (time: Expr) => Record<'across' | 'along' | 'rateAcross' | 'rateAlong', Expr>;

function pathOf(ray: Ray, { omega, phase }: Numbers<Rotor>): Path {
  const { position, time: now } = ray;
  const [vx, , vz] = ray.velocity;
  return (time) => {
    const x = position[0].add(vx.mul(time));
    const z = position[2].add(vz.mul(time));
    const angle = f`${omega} * (${now} + ${time}) + ${phase}`;
    const cosine = angle.cos();
    const sine = angle.sin();
    const across = f`${x} * ${cosine} - ${z} * ${sine}`;
    const along = f`${x} * ${sine} + ${z} * ${cosine}`;
    return {
      across,
      along,
      rateAcross: f`${vx} * ${cosine} - ${vz} * ${sine} - ${omega} * ${along}`,
      rateAlong: f`${vx} * ${sine} + ${vz} * ${cosine} + ${omega} * ${across}`,
    };
  };
}

/** When the ray passes the two ends of the blades. It is lost unless it passes both within the pack and the drum. */
function crossPack(ray: Ray, at: Path, [enters, leaves]: Span, { halfLength, halfWidth }: Numbers<Rotor>): Expr[] {
  const first = at(enters).along;
  const last = at(leaves).along;
  ray.absorb(f`!(${first} * ${last} < 0 && min(abs(${first}), abs(${last})) >= ${halfLength})`);
  return [first, last].map((side) => {
    const target = select(side.gt(0), halfLength, halfLength.neg());
    let time = f`${enters} + (${leaves} - ${enters}) * (${target} - ${first}) / (${last} - ${first})`;
    for (let step = 0; step < NEWTON_STEPS; step++)
      time = time
        .sub(at(time).along.sub(target).div(at(time).rateAlong))
        .max(enters)
        .min(leaves);
    const { across, along } = at(time);
    ray.absorb(f`!(abs(${across}) < ${halfWidth} && abs(${along} - ${target}) < 1e-3 * ${halfLength})`);
    return time;
  });
}

/**
 * McStas looks at three points of the path: the blades' ends, and where the path's tangents at those meet. Its curved
 * blade is two arcs, each level at its own end, which meet at an angle in the middle.
 */
function staysInSlit(at: Path, start: Expr, end: Expr, { halfLength, curvature, pitch }: Numbers<Rotor>): Expr {
  const duration = end.sub(start);
  const entry = at(start);
  const exit = at(end);
  const lag = f`${exit.across} - ${entry.across} - ${duration} * ${exit.rateAcross}`;
  const meeting = lag.div(entry.rateAcross.sub(exit.rateAcross));
  const middle = at(start.add(select(meeting.ge(0).and(meeting.le(duration)), meeting, duration.div(2))));
  const depth = f`max(${halfLength} - abs(${middle.along}), 0)`;
  const bow = f`${curvature} * ${depth}^2 / (1 + sqrt(1 - (${curvature} * ${depth})^2))`;
  const slits = [entry.across, middle.across.add(bow), exit.across].map((across) => across.div(pitch).floor());
  return slits[0].eq(slits[1]).and(slits[0].eq(slits[2]));
}

function passDrum(ray: Ray, rotor: Numbers<Rotor>): void {
  const at = pathOf(ray, rotor);
  const span = withinRadius(level(ray.position), level(ray.velocity), rotor.radius);
  for (const time of span) {
    const height = ray.position[1].add(ray.velocity[1].mul(time));
    ray.absorb(f`!(abs(${height}) < ${rotor.halfHeight} && abs(${at(time).across}) < ${rotor.halfWidth})`);
  }
  const [start, end] = crossPack(ray, at, span, rotor);
  ray.absorb(staysInSlit(at, start, end, rotor).not());
  ray.fly(span[1]);
}

export const fermiChopper = defineComponent({
  type: 'FermiChopper',
  parameters: {
    radius: positive(0.04),
    yheight: positive(0.08),
    length: positive(0.012),
    w: positive(0.00022475),
    nslit: count(200),
    xwidth: notNegative(0),
    curvature: any(0),
    nu: any(100),
    phase: any(0),
    delay: any(0),
    eff: { usual: 0.95, above: 0, most: 1 },
    R0: any(0),
    Qc: any(0.02176),
    alpha: any(2.33),
    W: any(2e-3),
    verbose: any(0),
    ...fixed({ m: 0, zero_time: 0 }),
  },
  make(settings) {
    const { radius, yheight, xwidth, length, nslit, nu, curvature } = settings;
    const pitch = xwidth ? xwidth / nslit : settings.w;
    demand(
      Math.max(nslit * pitch, length) <= 2 * radius,
      'the blades (nslit × w across, length along) must fit within radius',
    );
    demand(Math.abs(curvature * radius) <= 1, 'curvature is per metre, and must be at most 1 / radius');
    const rotor: Rotor = {
      radius,
      halfHeight: yheight / 2,
      halfWidth: (nslit * pitch) / 2,
      halfLength: length / 2,
      pitch,
      curvature,
      omega: TURN * nu,
      phase: settings.phase ? settings.phase * DEGREE : -TURN * nu * settings.delay,
    };
    return {
      outline: tube([-1, 1].map((sign) => arc((c, s) => [radius * c, (sign * yheight) / 2, radius * s]))),
      trace(ray) {
        const drum = { kind: 'cylinder', radius, height: yheight } as const;
        const [enters, leaves] = spanOfBody(drum, ray.position, ray.velocity, (value) => ray.number(value));
        // A ray that misses the drum flies on.
        ray.if(enters.lt(leaves), () => {
          ray.absorb(enters.le(0));
          ray.take();
          passDrum(ray, ray.numbers(rotor));
          ray.weight = ray.weight.mul(ray.number(settings.eff));
        });
      },
    };
  },
});
