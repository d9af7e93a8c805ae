// The parameters' values at which a figure of merit is highest.
//
// Every trial traces the same random numbers, so the merit is one fixed function of the parameters, and nearly smooth.
// The box is sampled evenly first, and Nelder and Mead's simplex then climbs from the best sample.
import { AnalysisError } from '../base/errors.js';
import { formula } from '../formula/formula.js';
import { clamp, range, sum } from '../numeric/linalg.js';
import type { MonitorTotal, Trial } from './result-schemas.js';

const SAMPLES_A_PARAMETER = 8;
const STEPS_A_PARAMETER = 60;
/** As shares of each range: the simplex's first size, and the one at which the search ends. */
const FIRST_SIZE = 0.15;
const LAST_SIZE = 1e-3;
/** Values are rounded, so that a trial is the very run that its printed values give. */
const DIGITS = 6;
export const MOST_OPTIMISED = 10;
const PRIMES = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29];

export interface Limits {
  name: string;
  low: number;
  high: number;
}

/** In the unit cube. */
type Point = number[];
interface Vertex {
  point: Point;
  merit: number;
}

/** McStas's names: NAME_I, _ERR and _N, and along each axis the mean _X0 or _Y0 and the deviation _dX or _dY. */
function namesOf(monitors: Record<string, MonitorTotal>): Record<string, number> {
  return Object.fromEntries(
    Object.entries(monitors).flatMap(([name, { intensity, error, count, mean, deviation }]) => [
      [`${name}_I`, intensity],
      [`${name}_ERR`, error],
      [`${name}_N`, count],
      ...mean.map((value, i) => [`${name}_${'XY'[i]}0`, value ?? NaN]),
      ...deviation.map((value, i) => [`${name}_d${'XY'[i]}`, value ?? NaN]),
    ]),
  );
}

/** Null where it is not a finite number, as for the width of a beam that does not arrive. */
export function meritOf(text: string, monitors: Record<string, MonitorTotal>): number | null {
  const names = namesOf(monitors);
  const { value } = formula(text, {
    value: (name: string) => (Object.hasOwn(names, name) ? names[name] : undefined),
    unknown: () => `the monitors give ${Object.keys(names).join(', ')}`,
  });
  return Number.isFinite(value) ? value! : null;
}

/** Halton's sequence, which fills the cube evenly. */
function sampleOf(index: number, dimensions: number): Point {
  return PRIMES.slice(0, dimensions).map((base) => {
    let value = 0;
    for (let rest = index, unit = 1 / base; rest > 0; rest = Math.floor(rest / base), unit /= base)
      value += unit * (rest % base);
    return value;
  });
}

const highestFirst = (a: Vertex, b: Vertex): number => Number(a.merit < b.merit) - Number(a.merit > b.merit);

async function climb(start: Vertex, visit: (point: Point) => Promise<Vertex>): Promise<void> {
  const simplex = [start];
  for (const [axis, value] of start.point.entries())
    simplex.push(
      await visit(
        start.point.map((other, i) => (i === axis ? value + (value < 0.5 ? FIRST_SIZE : -FIRST_SIZE) : other)),
      ),
    );
  const last = simplex.length - 1;
  for (let step = 0; step < STEPS_A_PARAMETER * last; step++) {
    simplex.sort(highestFirst);
    const [best, worst] = [simplex[0], simplex[last]];
    if (simplex.every(({ point }) => point.every((value, i) => Math.abs(value - best.point[i]) < LAST_SIZE))) return;
    const centre = best.point.map((_, i) => sum(simplex.slice(0, last).map(({ point }) => point[i])) / last);
    const beyond = (share: number): Promise<Vertex> =>
      visit(centre.map((value, i) => value + share * (value - worst.point[i])));
    let next = await beyond(1);
    if (next.merit > best.merit) next = [next, await beyond(2)].sort(highestFirst)[0];
    else if (next.merit <= simplex[last - 1].merit) next = await beyond(next.merit > worst.merit ? 0.5 : -0.5);
    if (next.merit > worst.merit) simplex[last] = next;
    else
      for (let k = 1; k <= last; k++)
        simplex[k] = await visit(simplex[k].point.map((value, i) => (value + best.point[i]) / 2));
  }
}

/** Every trial in its order, and the best. A trial's merit is null where the instrument cannot be built or the formula fails. */
export async function optimise(
  limits: readonly Limits[],
  meritAt: (parameters: Record<string, number>) => Promise<number | null>,
): Promise<{ trials: Trial[]; best: Trial }> {
  const trials = new Map<string, Trial>();
  async function visit(wanted: Point): Promise<Vertex> {
    const point = wanted.map((value) => clamp(value, 0, 1));
    const values = limits.map(({ low, high }, i) =>
      clamp(Number((low + point[i] * (high - low)).toPrecision(DIGITS)), low, high),
    );
    const parameters = Object.fromEntries(limits.map(({ name }, i) => [name, values[i]]));
    if (!trials.has(`${values}`)) trials.set(`${values}`, { parameters, merit: await meritAt(parameters) });
    // A point outside the box counts as less than any inside, so that the simplex does not flatten against a limit.
    const isInside = point.every((value, i) => value === wanted[i]);
    return { point: wanted, merit: isInside ? (trials.get(`${values}`)!.merit ?? -Infinity) : -Infinity };
  }
  const samples: Vertex[] = [];
  for (const i of range(SAMPLES_A_PARAMETER * limits.length)) samples.push(await visit(sampleOf(i + 1, limits.length)));
  const [start] = samples.sort(highestFirst);
  if (start.merit === -Infinity)
    throw new AnalysisError(`the merit has no value at any of ${samples.length} points within the limits`);
  await climb(start, visit);
  const best = [...trials.values()].reduce((a, b) => ((b.merit ?? -Infinity) > (a.merit ?? -Infinity) ? b : a));
  return { trials: [...trials.values()], best };
}
