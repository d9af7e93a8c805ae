// McStas's PowderN: one scattering, after which the ray is left where it scattered, already weighted for its way out.
import { type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { sum } from '../../numeric/linalg.js';
import { DEGREE, type Vec3 } from '../../numeric/vec3.js';
import { defineComponent } from '../component.js';
import type { Ray } from '../ray.js';
import { type Span, spanOfBody } from '../samples/crossing.js';
import { inBand, nearPlane } from '../samples/focusing.js';
import { type Material, scatteringOf } from '../samples/law.js';
import { wiresOf } from '../samples/outline.js';
import { type Body, solidOf } from '../samples/shape.js';
import { any, demand, fixed, fraction } from '../settings.js';
import { THERMAL_SPEED, TURN } from '../units.js';
import { times, vectorOf } from '../vector.js';
import { POWDER, powderOf } from './materials.js';
import { bodiesOfSample, GEOMETRY, shapeOf, upOf } from './samples.js';

/** As in McStas, a chance of zero becomes this, so that nothing is left out. */
const LEAST_CHANCE = 0.01;

/** What lies ahead of the two walls that the ray crosses. Without a hollow, they are the two halves of its chord. */
interface Walls {
  hits: Expr;
  front: Span;
  back: Span;
  /** The seconds spent in both. */
  duration: Expr;
}

function wallsOf(ray: Ray, bodies: readonly Body[]): Walls {
  const spans = bodies.map((body) => spanOfBody(body, ray.position, ray.velocity, (value) => ray.number(value)));
  const [[enters, leaves], hollow] = spans;
  const middle = enters.add(leaves).div(2);
  const inner = [0, 1].map((end) => (hollow ? select(hollow[0].lt(hollow[1]), hollow[end], middle) : middle).max(0));
  const front: Span = [enters.max(0), inner[0]];
  const back: Span = [inner[1], leaves];
  const duration = f`${front[1]} - ${front[0]} + ${back[1]} - ${back[0]}`;
  return { hits: enters.lt(leaves).and(leaves.gt(0)), front, back, duration };
}

/** A `concentric` sample ends at its hollow, and a second copy of it stands for the far wall. */
function frontWallOf(ray: Ray, bodies: readonly Body[]): Walls {
  const { hits, front } = wallsOf(ray, bodies);
  return { hits: hits.and(front[1].gt(0)), front, back: [front[1], front[1]], duration: front[1].sub(front[0]) };
}

/** The seconds of attenuation on the way out. For a concentric sample, McStas counts a hollow behind the ray as a gain. */
function wayOut(ray: Ray, { bodies, isConcentric }: Powder): Expr {
  const { duration } = wallsOf(ray, bodies);
  if (!isConcentric) return duration;
  const [enters, leaves] = spanOfBody(bodies[1], ray.position, ray.velocity, (value) => ray.number(value));
  return select(enters.lt(leaves), enters, duration);
}

interface Powder {
  bodies: Body[];
  isConcentric: boolean;
  coherent: Material;
  /** Per metre. */
  incoherent: number;
  packing: number;
  /** The shares of the rays that are spent on each outcome. */
  chances: Record<'coherent' | 'incoherent' | 'passing', number>;
  /** Radians about the plane of the detectors into which rays are scattered, and on which side of the beam. */
  band: { height: number; side: number; up: Vec3 };
}

/** Turns the ray onto a Debye–Scherrer cone or in any direction, and gives the scattering per metre that it stands for. */
function turn(ray: Ray, powder: Powder, isCoherent: Expr): Expr {
  const { speed } = ray;
  const { height, side, up } = powder.band;
  const chances = ray.numbers(powder.chances);
  const strength = ray.variable(0);
  const diffract = (): void => {
    const line = powder.coherent.scatter(ray, speed);
    const { direction, weight } = nearPlane(ray, real(line.cosine!), height, side);
    ray.velocity = times(direction!, speed);
    strength.value = scatteringOf(powder.coherent, ray, speed).mul(line.weight!).mul(weight!).div(chances.coherent);
  };
  const diffuse = (): void => {
    const ahead = vectorOf((i) => Number(i === 2));
    const { direction, weight } = inBand(ray, ahead, { width: real(TURN), height: ray.number(height) }, up);
    ray.velocity = times(direction!, speed);
    strength.value = ray.number(powder.incoherent).mul(weight!).div(chances.incoherent);
  };
  ray.if(isCoherent, diffract, diffuse);
  return strength.value;
}

function passPowder(ray: Ray, powder: Powder, { front, back, duration }: Walls): void {
  const { speed } = ray;
  const { packing, incoherent } = ray.numbers(powder);
  const chances = ray.numbers(powder.chances);
  const absorption = ray.number(powder.coherent.absorption * THERMAL_SPEED);
  const perSecond = f`${packing} * ((${scatteringOf(powder.coherent, ray, speed)} + ${incoherent}) * ${speed} + ${absorption})`;
  const outcome = ray.uniform();
  const pass = (): void => {
    ray.fly(back[1]);
    ray.weight = f`${ray.weight} * exp(-${perSecond} * ${duration}) / ${chances.passing}`;
  };
  const scatter = (): void => {
    // McStas gives each wall half of the rays, whatever its length, and attenuates the way in over the hollow too.
    const place = powder.isConcentric ? ray.uniform().neg() : f`2 * ${ray.uniform()} - 1`;
    const inFront = f`${front[0]} - ${place} * (${front[1]} - ${front[0]})`;
    const inBack = f`${back[0]} + ${place} * (${back[1]} - ${back[0]})`;
    const time = select(place.lt(0), inFront, inBack);
    ray.fly(time);
    ray.take();
    const strength = turn(ray, powder, outcome.ge(chances.passing.add(chances.incoherent)));
    ray.absorb(strength.gt(0).not());
    const attenuation = f`exp(-${perSecond} * (${time} - ${front[0]} + ${wayOut(ray, powder)}))`;
    ray.weight = f`${ray.weight} * ${packing} * ${strength} * ${speed} * ${duration} * ${attenuation}`;
  };
  ray.if(outcome.lt(chances.passing), pass, scatter);
}

export const powderN = defineComponent({
  type: 'PowderN',
  parameters: {
    ...GEOMETRY,
    ...POWDER,
    sigma_abs: any(0),
    sigma_inc: any(0),
    p_inc: fraction(0.1),
    p_transmit: fraction(0.1),
    p_interact: fraction(0.8),
    d_phi: { usual: 0, least: 0, most: 180 },
    tth_sign: any(0),
    ...fixed({ d_omega: 0, focus_flip: 0, target_index: 0, order: 1 }),
  },
  async make(settings, context) {
    demand(settings.d_phi || !settings.tth_sign, 'tth_sign needs d_phi');
    const given = [settings.p_interact, settings.p_inc, settings.p_transmit].map((chance) => chance || LEAST_CHANCE);
    const [coherent, incoherent, passing] = given.map((chance) => chance / sum(given));
    const powder: Powder = {
      ...(await powderOf(settings, context)),
      bodies: bodiesOfSample(settings, true),
      isConcentric: settings.concentric === 1 && settings.thickness > 0,
      packing: settings.pack,
      chances: { coherent, incoherent, passing },
      band: { height: (settings.d_phi || 180) * DEGREE, side: settings.tth_sign, up: upOf(context) },
    };
    return {
      outline: wiresOf(solidOf(shapeOf(powder.bodies))),
      trace(ray) {
        const walls = (powder.isConcentric ? frontWallOf : wallsOf)(ray, powder.bodies);
        ray.if(walls.hits, () => passPowder(ray, powder, walls));
      },
    };
  },
});
