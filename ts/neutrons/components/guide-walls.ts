// A ray between four flat mirrors. It is left at its last reflection, or where a steep taper has turned it back.
import { type Expr, real, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { timeToClose } from '../parabola.js';
import type { Ray } from '../ray.js';
import { dot, minus, times, type Vector, vectorOf } from '../vector.js';
import type { Mirror } from './supermirror.js';

export const MOST_REFLECTIONS = 100_000;
const SQUARINGS = 5;
/** In seconds. A wall that is nearer than this is the one that the ray has just left. */
const LEAST_FLIGHT = 1e-10;

/** At +x, −x, +y and −y. */
export type Walls = readonly [Mirror, Mirror, Mirror, Mirror];

/** Half widths in x and y at its two ends. */
export interface Segment {
  start: Expr;
  length: Expr;
  entrance: readonly Expr[];
  exit: readonly Expr[];
  /** For a ray that may start outside the walls, and then meets their backs. */
  isTwoSided?: boolean;
}

/** Loses a ray that stands outside an opening of these half widths. */
export function absorbOutside(ray: Ray, halves: readonly Expr[]): void {
  const [x, y] = ray.position;
  ray.absorb(x.abs().lt(halves[0]).and(y.abs().lt(halves[1])).not());
}

/** For a base from 0 to 1 and a whole exponent. Squaring is quicker than a logarithm for the usual few reflections. */
function power(ray: Ray, base: Expr, exponent: Expr): Expr {
  let [result, rest] = [real(1), exponent];
  for (let bit = 0; bit < SQUARINGS; bit++, base = base.square()) {
    const half = rest.div(2).floor();
    [result, rest] = [result.mul(select(rest.eq(half.mul(2)), 1, base)), half];
  }
  return result.mul(
    ray.either(
      rest.gt(0),
      () => f`exp(${rest} * log(${base}))`,
      () => 1,
    ),
  );
}

/**
 * Between parallel mirrors that are alike, every reflection has the same angle. So the flight is unfolded into a
 * straight line, and the reflections are counted, not followed.
 */
export function passParallel(ray: Ray, { length, entrance }: Segment, walls: Walls): void {
  const [r, v] = [ray.position, ray.velocity];
  const duration = length.sub(r[2]).div(v[2]);
  const axes = entrance.map((half, i) => {
    const count = f`floor((${r[i]} + ${v[i]} * ${duration}) * (0.5 / ${half}) + 0.5)`;
    const last = select(count.eq(0), 0, f`((2 * ${count} - sign(${count})) * ${half} - ${r[i]}) / ${v[i]}`);
    return {
      count,
      last,
      passed: power(ray, walls[2 * i](ray, v[i]), count.abs()),
      sign: f`1 - 2 * (${count} - 2 * floor(${count} / 2))`,
    };
  });
  ray.weight = ray.weight.mul(axes[0].passed).mul(axes[1].passed);
  ray.absorb(ray.weight.eq(0));
  ray.fly(axes[0].last.max(axes[1].last));
  const unfolded = ray.position;
  ray.position = axes.map(({ count, sign }, i) => f`${sign} * (${unfolded[i]} - 2 * ${entrance[i]} * ${count})`);
  ray.velocity = axes.map(({ sign }, i) => sign.mul(v[i]));
}

/** Turns the ray at a wall with this unit normal. */
export function reflect(ray: Ray, normal: Vector, reflectivity: (normalSpeed: Expr) => Expr): void {
  const normalSpeed = dot(ray.velocity, normal);
  ray.velocity = minus(ray.velocity, times(normal, normalSpeed.mul(2)));
  const factor = reflectivity(normalSpeed);
  ray.weight = ray.weight.mul(factor);
  ray.absorb(ray.weight.eq(0));
  ray.take();
}

/** For a ray that flies toward +z. */
export function flyForwardTo(ray: Ray, z: Expr): void {
  const [gap, rate] = [z.sub(ray.position[2]), ray.velocity[2]];
  if (!ray.gravity) return ray.fly(gap.div(rate));
  const time = timeToClose(gap.max(0), rate, ray.gravity[2]);
  ray.absorb(time.eq(Infinity));
  ray.fly(time);
}

/** The wall that a ray meets next. The time is infinite if there is none. */
type Meeting = Record<'time' | 'isX' | 'isPlus', Expr>;

/** For x and y, the two walls at + and −. */
function approachesOf(ray: Ray, { start, entrance }: Segment, slopes: readonly Expr[]): Approach[][] {
  const [r, v] = [ray.position, ray.velocity];
  return slopes.map((slope, i) =>
    [1, -1].map((sign) => ({
      gap: f`${entrance[i]} + ${slope} * ${r[2].sub(start)} - ${sign} * ${r[i]}`,
      rate: f`${sign} * ${v[i]} - ${slope} * ${v[2]}`,
    })),
  );
}

function wallOnLine(ray: Ray, segment: Segment, slopes: readonly Expr[]): Meeting {
  const seen = ({ gap, rate }: Approach): Approach => {
    if (!segment.isTwoSided) return { gap: gap.max(0), rate };
    const isAhead = f`${gap} * ${rate} > ${LEAST_FLIGHT} * ${rate}^2`;
    return { gap: gap.abs(), rate: select(isAhead, rate.abs(), 0) };
  };
  // Times are compared as gap / rate, so that only the nearest needs a division.
  const [toX, toY] = approachesOf(ray, segment, slopes).map(([plus, minus]) => nearer(seen(plus), seen(minus)));
  const { gap, rate, isFirst } = nearer(toX, toY);
  return {
    time: select(rate.gt(0), gap.div(rate), Infinity),
    isX: isFirst,
    isPlus: select(isFirst, toX.isFirst, toY.isFirst),
  };
}

function wallOnParabola(ray: Ray, segment: Segment, slopes: readonly Expr[]): Meeting {
  const g = ray.gravity!;
  const [xs, ys] = approachesOf(ray, segment, slopes).map((sides, i) =>
    sides.map(({ gap, rate }, side) =>
      timeToClose(gap.max(0), rate, f`${1 - 2 * side} * ${g[i]} - ${slopes[i]} * ${g[2]}`),
    ),
  );
  const [toX, toY] = [xs, ys].map(([plus, minus]) => plus.min(minus));
  const isX = toX.le(toY);
  return { time: toX.min(toY), isX, isPlus: select(isX, xs[0].le(xs[1]), ys[0].le(ys[1])) };
}

export function passTapered(ray: Ray, segment: Segment, walls: Walls): void {
  const { start, length, entrance, exit } = segment;
  const slopes = entrance.map((half, i) => exit[i].sub(half).div(length));
  const cosines = slopes.map((slope) => f`1 / sqrt(1 + ${slope}^2)`);
  ray.loop(MOST_REFLECTIONS + 1, (round) => {
    ray.giveUp(round.eq(MOST_REFLECTIONS));
    const { time, isX, isPlus } = (ray.gravity ? wallOnParabola : wallOnLine)(ray, segment, slopes);
    const isWithin = ray.positionAfter(time)[2].sub(start).lt(length);
    ray.break(ray.velocity[2].gt(0).and(time.lt(Infinity)).and(isWithin).not());
    ray.fly(time);
    const [slope, cosine] = [select(isX, slopes[0], slopes[1]), select(isX, cosines[0], cosines[1])];
    const outward = select(isPlus, cosine, cosine.neg());
    const normal = vectorOf((i) => [select(isX, outward, 0), select(isX, 0, outward), slope.mul(cosine).neg()][i]);
    reflect(ray, normal, (speed) => {
      const among = ([a, b]: readonly Mirror[]): Expr =>
        a === b
          ? a(ray, speed)
          : ray.either(
              isPlus,
              () => a(ray, speed),
              () => b(ray, speed),
            );
      return new Set(walls).size === 1
        ? among(walls)
        : ray.either(
            isX,
            () => among(walls),
            () => among(walls.slice(2)),
          );
    });
  });
}

type Approach = Record<'gap' | 'rate', Expr>;

function nearer(a: Approach, b: Approach): Approach & { isFirst: Expr } {
  const isFirst = a.rate.gt(0).and(b.rate.le(0).or(a.gap.mul(b.rate).le(b.gap.mul(a.rate))));
  return { isFirst, gap: select(isFirst, a.gap, b.gap), rate: select(isFirst, a.rate, b.rate) };
}
