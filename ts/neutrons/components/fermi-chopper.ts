// A Fermi chopper: a pack of blades, which absorb or are mirrors, in a drum that turns about y.
import { type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { DEGREE } from '../../numeric/vec3.js';
import { defineComponent } from '../component.js';
import type { Numbers, Ray } from '../ray.js';
import { level, type Span, spanOfBody, withinRadius } from '../samples/crossing.js';
import { any, count, demand, fixed, notNegative, positive } from '../settings.js';
import { TURN } from '../units.js';
import { arc, tube } from './aperture.js';
import { MOST_REFLECTIONS, reflect } from './guide-walls.js';
import { type Mirror, supermirror } from './supermirror.js';

const NEWTON_STEPS = 4;
const HALVINGS = 30;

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

/** The slit that a point is in. McStas's curved blade is two arcs, each level at its own end, which meet at an angle in the middle. */
function slitAt({ across, along }: ReturnType<Path>, { halfLength, curvature, pitch }: Numbers<Rotor>): Expr {
  const depth = f`max(${halfLength} - abs(${along}), 0)`;
  const bow = f`${curvature} * ${depth}^2 / (1 + sqrt(1 - (${curvature} * ${depth})^2))`;
  return across.add(bow).div(pitch).floor();
}

/** Between the ends of a path, McStas looks at one point: when the path's tangents at those meet. */
function turningTime(at: Path, start: Expr, end: Expr): Expr {
  const duration = end.sub(start);
  const [entry, exit] = [at(start), at(end)];
  const lag = f`${exit.across} - ${entry.across} - ${duration} * ${exit.rateAcross}`;
  const meeting = lag.div(entry.rateAcross.sub(exit.rateAcross));
  return start.add(select(meeting.ge(0).and(meeting.le(duration)), meeting, duration.div(2)));
}

const slitAtEnd = ({ across }: ReturnType<Path>, { pitch }: Numbers<Rotor>): Expr => across.div(pitch).floor();

/**
 * From the blades' start to their end, `duration` from now if nothing is met. As in McStas, a ray is lost that meets a
 * blade after the turning time, or that a reflection delays; and a blade reflects as if it stood still.
 */
function passMirrors(ray: Ray, rotor: Numbers<Rotor>, duration: Expr, mirror: Mirror): void {
  const entry = pathOf(ray, rotor)(real(0));
  const [slit, farEnd] = [slitAtEnd(entry, rotor), select(entry.along.gt(0), rotor.halfLength.neg(), rotor.halfLength)];
  const left = ray.variable(duration);
  ray.loop(MOST_REFLECTIONS + 1, (round) => {
    ray.giveUp(round.eq(MOST_REFLECTIONS));
    const [at, end] = [pathOf(ray, rotor), left.value];
    const turning = turningTime(at, real(0), end);
    const staysIn = slitAt(at(turning), rotor).eq(slit);
    ray.break(staysIn.and(slitAtEnd(at(end), rotor).eq(slit)));
    ray.absorb(staysIn);
    const [inside, step] = [real(0), turning].map((value) => ray.variable(value));
    ray.loop(HALVINGS, () => {
      step.value = step.value.div(2);
      const time = inside.value.add(step.value);
      inside.value = select(slitAt(at(time), rotor).eq(slit), time, inside.value);
    });
    ray.fly(inside.value);
    const angle = f`${rotor.omega} * ${ray.time} + ${rotor.phase}`;
    reflect(ray, [angle.cos(), real(0), angle.sin().neg()], (speed) => mirror(ray, speed));
    const [onward, before] = [pathOf(ray, rotor), end.sub(inside.value)];
    let time = before;
    for (let i = 0; i < NEWTON_STEPS; i++) time = time.sub(onward(time).along.sub(farEnd).div(onward(time).rateAlong));
    ray.absorb(time.ge(0).and(time.le(before)).not());
    left.value = time;
  });
  ray.fly(left.value);
}

/** Loses a ray that is outside the drum's opening after this time. */
function checkOpening(ray: Ray, rotor: Numbers<Rotor>, time: Expr): void {
  const [height, { across }] = [ray.positionAfter(time)[1], pathOf(ray, rotor)(time)];
  ray.absorb(f`!(abs(${height}) < ${rotor.halfHeight} && abs(${across}) < ${rotor.halfWidth})`);
}

function passDrum(ray: Ray, rotor: Numbers<Rotor>, mirror?: Mirror): void {
  const at = pathOf(ray, rotor);
  const spanOfDrum = (): Span => withinRadius(level(ray.position), level(ray.velocity), rotor.radius);
  const span = spanOfDrum();
  checkOpening(ray, rotor, span[0]);
  if (!mirror) checkOpening(ray, rotor, span[1]);
  const [start, end] = crossPack(ray, at, span, rotor);
  if (mirror) {
    ray.fly(start);
    passMirrors(ray, rotor, end.sub(start), mirror);
    checkOpening(ray, rotor, spanOfDrum()[1]);
  } else {
    const slit = slitAtEnd(at(start), rotor);
    ray.absorb(
      slit
        .eq(slitAt(at(turningTime(at, start, end)), rotor))
        .and(slit.eq(slitAtEnd(at(end), rotor)))
        .not(),
    );
  }
  ray.fly(spanOfDrum()[1]);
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
    R0: { usual: 0, most: 1 },
    Qc: any(0.02176),
    alpha: any(2.33),
    W: any(2e-3),
    verbose: any(0),
    m: notNegative(0),
    ...fixed({ zero_time: 0 }),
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
          passDrum(ray, ray.numbers(rotor), settings.m > 0 && settings.R0 > 0 ? supermirror(settings) : undefined);
          ray.weight = ray.weight.mul(ray.number(settings.eff));
        });
      },
    };
  },
});
