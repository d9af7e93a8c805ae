// Fits a scale model by L-BFGS. The merged intensities are at their best values in every evaluation, and each term's
// own normal matrix preconditions the steps, so the method only has to learn how the terms are coupled.
import { inner } from '../../../numeric/matrix.js';
import { scaleSumsEngine } from '../engines.js';
import type { ReflectionSet } from '../reflection-set.js';
import type { ErrorModel, ScaleModel } from './model.js';

export interface Misfit {
  chiSquared: number;
  freedom: number;
}

/** What weighs the observations in a fit. */
export interface Weighting {
  errors: ErrorModel;
  /** The 1/d² beyond which the data are noise, and have no weight. */
  signalLimit: number;
}

/** No observation weighs more than one with this relative error, so that a few strong ones cannot set a scale. */
const LEAST_RELATIVE_ERROR = 0.02;
const REMEMBERED_STEPS = 12;

async function sums(
  set: ReflectionSet,
  model: ScaleModel,
  { errors: { a, b, c }, signalLimit }: Weighting,
  curvature: boolean,
): Promise<Misfit & { totals: Float64Array }> {
  const { params, inputs } = model.forEngines({ a, c, b: Math.max(b, LEAST_RELATIVE_ERROR / a) });
  const totals = await set.tally(scaleSumsEngine, { ...params, signalLimit, curvature }, inputs);
  return { totals, chiSquared: totals[totals.length - 2], freedom: totals[totals.length - 1] };
}

export const misfitOf = (set: ReflectionSet, model: ScaleModel, weighting: Weighting): Promise<Misfit> =>
  sums(set, model, weighting, false);

/** a + factor·b */
function plus(a: Float64Array, factor: number, b: Float64Array): Float64Array {
  const sum = new Float64Array(a.length);
  for (let i = 0; i < a.length; i++) sum[i] = a[i] + factor * b[i];
  return sum;
}

interface Point {
  x: Float64Array;
  /** Half of χ² and the restraints, and minus its gradient. */
  value: number;
  descent: Float64Array;
}

/** The two-loop recursion, over the changes between the last points. */
function nextStep(points: Point[], precondition: (v: Float64Array) => Float64Array): Float64Array {
  const changes = points
    .slice(1)
    .map((point, i) => ({ s: plus(point.x, -1, points[i].x), y: plus(points[i].descent, -1, point.descent), alpha: 0 }))
    .map((change) => ({ ...change, sy: inner(change.s, change.y) }))
    .filter(({ sy }) => sy > 0);
  let step = points[points.length - 1].descent;
  for (const change of changes.toReversed()) {
    change.alpha = inner(change.s, step) / change.sy;
    step = plus(step, -change.alpha, change.y);
  }
  step = precondition(step);
  for (const { s, y, sy, alpha } of changes) step = plus(step, alpha - inner(y, step) / sy, s);
  return step;
}

/** Stops after `evaluations` passes over the data, or once a step would gain less than `tolerance` of χ². */
export async function fitScales(
  set: ReflectionSet,
  start: ScaleModel,
  weighting: Weighting,
  { evaluations = 30, tolerance = 2e-5 } = {},
): Promise<ScaleModel> {
  const { parts, cells } = start;
  const ends = [0];
  for (const { term } of parts) ends.push(ends[ends.length - 1] + term.size);
  const ofPart = (x: Float64Array, i: number): Float64Array => x.subarray(ends[i], ends[i + 1]);
  const joined = (make: (i: number) => Float64Array): Float64Array => {
    const all = new Float64Array(ends[parts.length]);
    parts.forEach((_, i) => all.set(make(i), ends[i]));
    return all;
  };
  const cellsOf = (totals: Float64Array, i: number): Float64Array =>
    totals.subarray(parts[i].offset, parts[i].offset + parts[i].term.cells);
  const modelAt = (x: Float64Array): ScaleModel =>
    start.withParts(parts.map((part, i) => ({ ...part, parameters: ofPart(x, i) })));

  const initial = await sums(set, start, weighting, true);
  if (initial.freedom === 0) return start;
  const matrices = parts.map(({ term }, i) => term.matrices(cellsOf(initial.totals.subarray(cells), i)));
  const solvers = matrices.map(({ normal }) => normal.solver());
  const pointAt = (x: Float64Array, { totals, chiSquared }: typeof initial): Point => {
    const restrained = joined((i) => matrices[i].restraint.times(ofPart(x, i)));
    const pull = joined((i) => parts[i].term.collect(cellsOf(totals, i)));
    return { x, value: (chiSquared + inner(x, restrained)) / 2, descent: plus(pull, -1, restrained) };
  };

  const points = [
    pointAt(
      joined((i) => parts[i].parameters),
      initial,
    ),
  ];
  let step: Float64Array | undefined;
  for (let used = 1; used < evaluations; used++) {
    const here = points[points.length - 1];
    step ??= nextStep(points, (v) => joined((i) => solvers[i](ofPart(v, i))));
    const promised = inner(step, here.descent);
    if (!(promised > 2 * tolerance * here.value)) break;
    const x = plus(here.x, 1, step);
    const there = pointAt(x, await sums(set, modelAt(x), weighting, false));
    if (there.value < here.value) {
      if (points.push(there) > REMEMBERED_STEPS) points.shift();
      step = undefined;
    } else {
      // To the lowest point of the parabola along the step.
      const share = Math.max(0.1, promised / (2 * (there.value - here.value + promised)));
      step = step.map((value) => share * value);
    }
  }
  return modelAt(points[points.length - 1].x);
}
