// The first descent of an extended fit. A yield may be negative at the minimum, but far from it that is a trap: the
// density can turn negative where there are no events, and the likelihood then grows without bound.
import { gradient } from '../../formula/derivatives.js';
import { clamp, indicesWhere, sum } from '../../numeric/linalg.js';
import type { Matrix, Vector } from '../../numeric/matrix.js';
import { migrad } from '../minimise/migrad.js';
import { isFinitePoint, type Point, pointAt, type Problem } from '../minimise/problem.js';
import type { Density } from '../pdf/density.js';
import type { Likelihood } from './likelihood.js';

/** Of an equal part of the events, for each yield of a start that is far off. A shape without events cannot find its place. */
const LEAST_SHARE = 0.5;

/** The expected number of events, and the places of the parameters that are yields and not below zero. */
export async function yieldsAt(
  { shape, computation }: Density,
  x: Vector,
): Promise<{ expected: number; yields: number[] }> {
  if (!shape.total) return { expected: NaN, yields: [] };
  const [[expected, ...slopes]] = await computation.onHost([shape.total, ...gradient(shape.total, computation.free)])([
    { values: x },
  ]);
  return { expected, yields: indicesWhere(x.length, (i) => slopes[i] === 1 && x[i] >= 0) };
}

/** Descends with the yields kept above zero, having scaled them to the events if they were far off. */
export async function withPositiveYields(
  likelihood: Likelihood,
  problem: Problem,
  start: Point,
): Promise<Point & { metric?: Matrix }> {
  if (!likelihood.density.shape.total) return start;
  const { observed } = likelihood;
  const { x } = start;
  const { low, high } = problem;
  const { expected, yields } = await yieldsAt(likelihood.density, x);
  // Without events, nothing but zero stops a yield from falling.
  if (observed === 0) for (const i of yields) likelihood.low[i] = Math.max(low[i], 0);
  const given = sum(yields.map((i) => x[i]));
  const wanted = observed - (expected - given);
  let from = start;
  if (wanted > 0 && given > 0 && (wanted > 3 * given || given > 3 * wanted)) {
    const scaled = (i: number): number => wanted * Math.max(x[i] / given, LEAST_SHARE / yields.length);
    const inside = (i: number): number => clamp(scaled(i), (x[i] + 9 * low[i]) / 10, (x[i] + 9 * high[i]) / 10);
    const moved = await pointAt(
      problem,
      x.map((value, i) => (yields.includes(i) ? inside(i) : value)),
    );
    if (isFinitePoint(moved) && moved.value < start.value) from = moved;
  }
  if (yields.every((i) => low[i] >= 0)) return from;
  return migrad({ ...problem, low: low.map((limit, i) => (yields.includes(i) ? Math.max(limit, 0) : limit)) }, from);
}
