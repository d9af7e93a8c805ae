// The bins that --bins asks for.
import { InputError } from '../../base/errors.js';
import { type Assignment, assignmentsOf, numbersOf } from '../model/assignments.js';
import type { Assignments } from '../options.js';
import type { Density } from '../pdf/density.js';
import { type Interval, limitsOf } from '../pdf/shape.js';
import { axisWithEdges, binCount, type BinnedAxis } from '../stages/axis.js';

export const MOST_BINS = 1 << 26;

export function axisAskedFor(assignment: Assignment, name: string, limits: Interval): BinnedAxis {
  const value = assignment.value || assignment.name;
  const parts = value.split(':').length;
  if (parts === 1) {
    const bins = Number(value);
    if (!(Number.isInteger(bins) && bins >= 1))
      throw new InputError(`--bins: ${name} needs a whole number of bins, as in --bins ${name}=100`);
    return { range: limits, bins };
  }
  const edges = numbersOf({ ...assignment, value }, 'X=E0:E1:…', [parts]).map((edge) => edge ?? NaN);
  if (edges.some((edge, i) => i > 0 && !(edge > edges[i - 1])) || edges[0] !== limits[0] || edges.at(-1) !== limits[1])
    throw new InputError(`${assignment.shown}: the edges must rise from one end of the range of ${name} to the other`);
  return axisWithEdges(edges);
}

/** For each observable, what --bins asks for, if anything. */
export function binsAskedFor({ shape, names }: Density, bins?: Assignments | number): (BinnedAxis | undefined)[] {
  const given = assignmentsOf('bins', bins);
  const named = given.filter(({ value }) => value !== '');
  const stray = named.find(({ name }) => !shape.observables.some((x) => x === names.column(name)?.symbol));
  if (stray) throw new InputError(`${stray.shown}: ${stray.name} is not an observable of the model`);
  return shape.observables.map((x) => {
    const own =
      named.find(({ name }) => names.column(name)?.symbol === x) ?? given.findLast(({ value }) => value === '');
    if (own && !limitsOf(shape, x).every(Number.isFinite))
      throw new InputError(`--bins: ${x.name} needs a finite --range`);
    return own && axisAskedFor(own, x.name, limitsOf(shape, x));
  });
}

export function requireFewEnoughBins(count: number): void {
  if (count > MOST_BINS) throw new InputError(`--bins: ${count} bins are more than ${MOST_BINS}`);
}

/** For each observable; undefined for an unbinned fit. */
export function binningOf(density: Density, bins?: Assignments | number): BinnedAxis[] | undefined {
  const asked = binsAskedFor(density, bins);
  if (asked.every((axis) => !axis)) return undefined;
  const lacking = density.shape.observables.find((_, d) => !asked[d]);
  if (lacking)
    throw new InputError(`--bins: ${lacking.name} needs a whole number of bins, as in --bins ${lacking.name}=100`);
  requireFewEnoughBins(binCount(asked as BinnedAxis[]));
  return asked as BinnedAxis[];
}
