// A ray's way through regions of homogeneous material. One ray leaves for each that arrives, so the rays at a monitor
// are independent, and nothing depends on how the material is cut into regions.
import { bool, type Expr, int, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import type { Ray } from '../ray.js';
import { THERMAL_SPEED } from '../units.js';
import { deflected, times, vectorOf } from '../vector.js';
import { isInside, spanOf } from './crossing.js';
import { chosenScattering, type Material, type Scattering, scatteringOf } from './law.js';
import { bodiesOf, type Solid } from './shape.js';

/** Where regions overlap, the earliest holds. One without material is a void. */
export interface Region {
  solid: Solid;
  material?: Material;
  packing: number;
}

export interface Sampling {
  /** The most times that a ray scatters; then it is attenuated on its way out. */
  order: number;
  /** The chance with which a ray that has scattered `count` times is made to collide. By default, the true one. */
  chance?(ray: Ray, count: Expr, trueChance: Expr): Expr;
  /** Scattered rays that are lighter are dropped. */
  leastWeight?: Expr;
}

const MOST_SCATTERINGS = 100_000;
/** Below this, series keep the digits that 1 − exp(−x) and log(1 − x) would lose. */
const SMALL = 1e-5;

/** How far a flight gets. Depths are in mean free paths. */
interface Reach {
  /** Whether it got to the depth asked for, at `time` and in `region`. If not, it leaves the last material at `time`. */
  collides: Expr;
  time: Expr;
  region: Expr;
  depth: Expr;
}

/** `rates` are the regions' collisions a second. */
function flight(ray: Ray, regions: readonly Region[], rates: readonly Expr[]): (depth: Expr) => Reach {
  const bodies = regions.flatMap(({ solid }) => bodiesOf(solid));
  const spans = new Map(
    bodies.map((body) => [body, spanOf(body, ray.position, ray.velocity, (value) => ray.number(value))]),
  );
  if (bodies.length === 1) {
    const [enters, leaves] = [spans.get(bodies[0])![0].max(0), spans.get(bodies[0])![1]];
    const [hits, depth] = [enters.lt(leaves), leaves.sub(enters).max(0).mul(rates[0])];
    return (wanted) => {
      const collides = wanted.lt(depth);
      const time = select(collides, enters.add(wanted.div(rates[0])), select(hits, leaves, 0));
      return { collides, time, region: int(0), depth };
    };
  }
  // A body that the flight misses is no reason to stop.
  const surfaces = [...spans.values()].flatMap((span) => span.map((time) => select(span[0].lt(span[1]), time, -1)));
  return (wanted) => {
    const [now, time, depth] = [ray.variable(0), ray.variable(0), ray.variable(0)];
    const [collides, region] = [ray.variable(bool(0)), ray.variable(int(0))];
    ray.loop(surfaces.length, () => {
      const [start, before] = [now.value, depth.value];
      const end = surfaces.reduce(
        (first, surface) => select(surface.gt(start), first.min(surface), first),
        real(Infinity),
      );
      ray.break(end.eq(Infinity));
      const holds = regions.map(({ solid }) => isInside(solid, spans, start));
      const rate = holds.reduceRight((later, inside, i) => select(inside, rates[i], later), real(0));
      const after = before.add(rate.mul(end.sub(start)));
      ray.if(wanted.lt(after), () => {
        collides.value = 1;
        time.value = start.add(wanted.sub(before).div(rate));
        region.value = holds.reduceRight((later, inside, i) => select(inside, int(i), later), int(0));
        ray.break();
      });
      [now.value, depth.value, time.value] = [end, after, select(rate.gt(0), end, time.value)];
    });
    return { collides: collides.value, time: time.value, region: region.value, depth: depth.value };
  };
}

function leave(ray: Ray, when: Expr, time: Expr, factor: Expr): void {
  ray.if(when, () => {
    ray.fly(time);
    ray.weight = ray.weight.mul(factor);
    ray.absorb(ray.weight.eq(0));
    ray.break();
  });
}

/** Takes the ray to its next collision, or out of the loop. Absorption only ever lowers its weight. */
function collide(ray: Ray, reach: (depth: Expr) => Reach, count: Expr, isLast: Expr, { chance }: Sampling): Reach {
  if (!chance) {
    const next = reach(select(isLast, Infinity, ray.uniform().log().neg()));
    ray.if(isLast, () => (ray.weight = ray.weight.mul(next.depth.neg().exp())));
    leave(ray, next.collides.not(), next.time, real(1));
    return next;
  }
  const { depth, time } = reach(real(Infinity));
  const passing = depth.neg().exp();
  leave(ray, isLast.or(depth.eq(0)), time, passing);
  const colliding = select(depth.lt(SMALL), f`${depth} * (1 - ${depth} / 2)`, f`1 - ${passing}`);
  const forced = chance(ray, count, colliding);
  const pick = ray.uniform();
  leave(ray, pick.ge(forced), time, passing.div(f`1 - ${forced}`));
  const ratio = colliding.div(forced);
  ray.weight = ray.weight.mul(ratio);
  const share = ray.uniform().mul(colliding);
  return reach(select(share.lt(SMALL), f`${share} * (1 + ${share} / 2)`, f`-log(1 - ${share})`));
}

export function transport(ray: Ray, regions: readonly Region[], sampling: Sampling): void {
  const isPolarised = ray.spin.some((part) => !part.is(0));
  const order = ray.number(sampling.order);
  ray.loop(MOST_SCATTERINGS + 1, (count) => {
    ray.giveUp(count.eq(MOST_SCATTERINGS));
    const speed = ray.speed;
    const parts = regions.map(({ material, packing }) => {
      if (!material) return { scattering: real(0), rate: real(0) };
      const scattering = scatteringOf(material, ray, speed).mul(ray.number(packing)).mul(speed);
      // Absorption goes as 1/v per metre, which is a steady rate.
      return { scattering, rate: scattering.add(ray.number(packing * material.absorption * THERMAL_SPEED)) };
    });
    const reach = flight(
      ray,
      regions,
      parts.map(({ rate }) => rate),
    );
    const { time, region } = collide(ray, reach, count, real(count).ge(order), sampling);
    ray.fly(time);
    ray.take();

    const filled = regions.flatMap(({ material }, i) => (material ? [i] : []));
    const choices = filled.map((i) => (): Scattering => {
      const drawn = regions[i].material!.scatter(ray, speed);
      return { ...drawn, weight: parts[i].scattering.div(parts[i].rate).mul(drawn.weight ?? 1) };
    });
    const drawn = chosenScattering(ray, speed, choices, (i) => region.lt(filled[i]));
    ray.weight = ray.weight.mul(drawn.weight!);
    ray.absorb(ray.weight.abs().le(sampling.leastWeight ?? 0));
    const before = drawn.isotropic ? vectorOf((i) => Number(i === 2)) : times(ray.velocity, real(1).div(speed));
    const direction =
      drawn.direction ?? (drawn.cosine === undefined ? before : deflected(before, real(drawn.cosine), ray.uniform()));
    ray.velocity = times(direction, drawn.speed ?? speed);
    if (isPolarised) ray.spin = times(ray.spin, drawn.spin ?? 1);
  });
}
