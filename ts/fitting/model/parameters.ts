// A model's parameters: free, limited or fixed.
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { Expr, real } from '../../formula/expression.js';
import { readText } from '../../io/compression.js';
import { clamp } from '../../numeric/linalg.js';
import type { ModelOptions } from '../options.js';
import { assignmentsOf, numbersOf } from './assignments.js';

export interface Parameter {
  name: string;
  start: number;
  low: number;
  high: number;
  fixed: boolean;
  /** A constant if it is fixed. */
  symbol: Expr;
}

export const freeParameter = (name: string, start: number, low = -Infinity, high = Infinity): Parameter => ({
  name,
  start,
  low,
  high,
  fixed: false,
  symbol: Expr.symbol(name),
});

export const fixedParameter = (name: string, value: number): Parameter => ({
  name,
  start: value,
  low: value,
  high: value,
  fixed: true,
  symbol: real(value),
});

async function earlierValues(files: FileSystem, path: string): Promise<Map<string, number>> {
  const text = await readText(files, path);
  try {
    const entries = Object.entries<{ value: number }>(JSON.parse(text).parameters);
    if (entries.every(([, { value }]) => Number.isFinite(value)))
      return new Map(entries.map(([name, { value }]) => [name, value]));
  } catch {
    // Refused below.
  }
  throw new InputError(`${path}: it is not the result.json of a fit`);
}

export async function parametersOf(options: ModelOptions, files: FileSystem): Promise<Parameter[]> {
  const earlier = options.start === undefined ? undefined : await earlierValues(files, options.start);
  const all = new Map<string, Parameter>();
  for (const assignment of assignmentsOf('param', options.param)) {
    const { name, shown } = assignment;
    const [start = NaN, low = -Infinity, high = Infinity] = numbersOf(assignment, 'P=START or P=START:LO:HI', [1, 3]);
    if (!Number.isFinite(start)) throw new InputError(`${shown}: it needs a starting value, as in ${name}=1`);
    if (!(low < high))
      throw new InputError(`${shown}: the lower limit must be below the upper; --fix holds a parameter`);
    if (start < low || start > high)
      throw new InputError(`${shown}: the start lies outside the limits; the order is START:LO:HI`);
    all.set(name, freeParameter(name, clamp(earlier?.get(name) ?? start, low, high), low, high));
  }
  for (const assignment of assignmentsOf('fix', options.fix)) {
    const { name, shown } = assignment;
    const [value = all.get(name)?.start ?? earlier?.get(name) ?? NaN] = numbersOf(assignment, 'P or P=VALUE', [1]);
    if (!Number.isFinite(value)) throw new InputError(`${shown}: it needs a value, here or from --param`);
    all.set(name, fixedParameter(name, value));
  }
  return [...all.values()];
}

export function placeOf(free: readonly Parameter[], name: string, option: string): number {
  const place = free.findIndex((parameter) => parameter.name === name.trim());
  if (place < 0)
    throw new InputError(
      `${option}: "${name}" is not a free parameter; those are ${free.map(({ name }) => name).join(', ')}`,
    );
  return place;
}
