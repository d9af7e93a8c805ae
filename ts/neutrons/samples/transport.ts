// A ray's way through regions of homogeneous material. One ray leaves for each that arrives, so the rays at a monitor
// are independent, and nothing depends on how the material is cut into regions.
import { bool, type Expr, int, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import type { Ray } from '../ray.js';
import { demand } from '../settings.js';
import { THERMAL_SPEED } from '../units.js';
import { deflected, times, vectorOf } from '../vector.js';
import { isInside, type Span, spanOf } from './crossing.js';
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
  /** For how long a ray flies that collides no more, after `count` scatterings. By default, until it leaves the material. */
  lastFlight?(ray: Ray, exits: Exits, count: Expr): Expr;
  /** For a sample of one body: the stretch of a flight that counts, in place of the one inside that body. */
  span?(ray: Ray): Span;
  /** Whether the way out after the last order is absorbed as at the speed before that scattering. */
  absorbsAtEarlierSpeed?: boolean;
}

/** Times from now, for a flight that does not collide. All are zero if it meets nothing. */
export interface Exits {
  material: Expr;
  /** The same, less the voids between the pieces of material. */
  materialWithoutVoids: Expr;
  /** When it leaves the last body, which may be a void. */
  bodies: Expr;
}

const MOST_SCATTERINGS = 100_000;
/** The kernel's size grows with the bodies, and the time for a flight with their square. A sample in a can has under ten. */
const MOST_BODIES = 200;
/** Below this, series keep the digits that 1 − exp(−x) and log(1 − x) would lose. */
const SMALL = 1e-5;

/** How far a flight gets. Depths are in mean free paths. */
interface Reach {
  /** Whether it got to the depth asked for, at `time` and in `region`. If not, it has `exits`. */
  collides: Expr;
  time: Expr;
  region: Expr;
  depth: Expr;
  exits: Exits;
}

/** `rates` are the regions' collisions a second. */
function flight(
  ray: Ray,
  regions: readonly Region[],
  rates: readonly Expr[],
  { span: own }: Sampling,
): (depth: Expr) => Reach {
  const bodies = regions.flatMap(({ solid }) => bodiesOf(solid));
  demand(bodies.length <= MOST_BODIES, `a sample may have at most ${MOST_BODIES} bodies, not ${bodies.length}`);
  const spans = new Map(
    bodies.map((body) => [body, own?.(ray) ?? spanOf(body, ray.position, ray.velocity, (value) => ray.number(value))]),
  );
  if (bodies.length === 1) {
    const [enters, leaves] = [spans.get(bodies[0])![0].max(0), spans.get(bodies[0])![1]];
    const [hits, depth] = [enters.lt(leaves), leaves.sub(enters).max(0).mul(rates[0])];
    return (wanted) => {
      const exit = select(hits, leaves, 0);
      const exits = { material: exit, materialWithoutVoids: exit, bodies: exit };
      return { collides: wanted.lt(depth), time: enters.add(wanted.div(rates[0])), region: int(0), depth, exits };
    };
  }
  // A body that the flight misses is no reason to stop.
  const surfaces = [...spans.values()].flatMap((span) => span.map((time) => select(span[0].lt(span[1]), time, -1)));
  return (wanted) => {
    const [now, time, withoutVoids, depth] = [0, 0, 0, 0].map((zero) => ray.variable(zero));
    const collides = ray.variable(bool(0));
    const region = ray.variable(int(0));
    ray.loop(surfaces.length, () => {
      const start = now.value;
      const before = depth.value;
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
      const entered = select(before.gt(0), withoutVoids.value, start);
      withoutVoids.value = select(rate.gt(0), entered.add(end.sub(start)), withoutVoids.value);
      time.value = select(rate.gt(0), end, time.value);
      now.value = end;
      depth.value = after;
    });
    const exits = { material: time.value, materialWithoutVoids: withoutVoids.value, bodies: now.value };
    return { collides: collides.value, time: exits.material, region: region.value, depth: depth.value, exits };
  };
}

/** Takes the ray to its next collision, or out of the loop. Absorption only ever lowers its weight. */
function collide(ray: Ray, reach: (depth: Expr) => Reach, count: Expr, isLast: Expr, sampling: Sampling): Reach {
  const { chance, lastFlight } = sampling;
  const leave = (when: Expr, exits: Exits, factor: Expr): void =>
    ray.if(when, () => {
      ray.fly(lastFlight?.(ray, exits, count) ?? exits.material);
      ray.weight = ray.weight.mul(factor);
      ray.absorb(ray.weight.eq(0));
      ray.break();
    });
  if (!chance) {
    const next = reach(select(isLast, Infinity, ray.uniform().log().neg()));
    ray.if(isLast, () => (ray.weight = ray.weight.mul(next.depth.neg().exp())));
    leave(next.collides.not(), next.exits, real(1));
    return next;
  }
  const { depth, exits } = reach(real(Infinity));
  const passing = depth.neg().exp();
  leave(isLast.or(depth.eq(0)), exits, passing);
  const colliding = select(depth.lt(SMALL), f`${depth} * (1 - ${depth} / 2)`, f`1 - ${passing}`);
  const forced = chance(ray, count, colliding);
  const pick = ray.uniform();
  leave(pick.ge(forced), exits, passing.div(f`1 - ${forced}`));
  const ratio = colliding.div(forced);
  ray.weight = ray.weight.mul(ratio);
  const share = ray.uniform().mul(colliding);
  return reach(select(share.lt(SMALL), f`${share} * (1 + ${share} / 2)`, f`-log(1 - ${share})`));
}

export function transport(ray: Ray, regions: readonly Region[], sampling: Sampling): void {
  const isPolarised = ray.spin.some((part) => !part.is(0));
  const order = ray.number(sampling.order);
  const earlierSpeed = sampling.absorbsAtEarlierSpeed ? ray.variable(ray.speed) : undefined;
  ray.loop(MOST_SCATTERINGS + 1, (count) => {
    ray.giveUp(count.eq(MOST_SCATTERINGS));
    const speed = ray.speed;
    const isLast = real(count).ge(order);
    const absorbing = earlierSpeed ? select(isLast, speed.div(earlierSpeed.value), 1) : real(1);
    if (earlierSpeed) earlierSpeed.value = speed;
    const parts = regions.map(({ material, packing }) => {
      if (!material) return { scattering: real(0), rate: real(0) };
      const scattering = scatteringOf(material, ray, speed).mul(ray.number(packing)).mul(speed);
      // Absorption goes as 1/v per metre, which is a steady rate.
      const absorption = material.absorptionAt
        ? material.absorptionAt(ray, speed).mul(ray.number(packing)).mul(speed)
        : ray.number(packing * material.absorption * THERMAL_SPEED).mul(absorbing);
      return { scattering, rate: scattering.add(absorption) };
    });
    const reach = flight(
      ray,
      regions,
      parts.map(({ rate }) => rate),
      sampling,
    );
    const { time, region } = collide(ray, reach, count, isLast, sampling);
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
