// A model's parameters: free, limited or fixed.
import { InputError } from '../../base/errors.js';
import { Expr, real } from '../../formula/expression.js';
import type { AnalysisContext } from '../../job/analysis.js';
import type { BlindOptions, ModelOptions } from '../options.js';
import { type Assignment, assignmentsOf, namesInFormulas, numbersOf } from './assignments.js';
import { offsetsOf } from './blinding.js';
import { EarlierResult } from './earlier-result.js';

const MOST_LISTED = 40;

export interface Parameter {
  name: string;
  start: number;
  low: number;
  high: number;
  fixed: boolean;
  /** A constant if it is fixed. */
  symbol: Expr;
  /** Of a blinded one: the secret amount by which its values, start and limits lie above those that the model sees. */
  offset?: number;
}

export const isBlind = (parameters: readonly Parameter[]): boolean =>
  parameters.some(({ offset }) => offset !== undefined);

export function blindingFacts(parameters: readonly Parameter[]): [string, string][] {
  const names = parameters.flatMap(({ name, offset }) => (offset === undefined ? [] : [name]));
  return names.length > 0 ? [['Blinded by a secret offset', names.join(', ')]] : [];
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

/** `known` are a workspace's own parameters, which the options may change, but not add to. */
export async function parametersOf(
  options: ModelOptions & BlindOptions,
  { files, warn }: Pick<AnalysisContext, 'files' | 'warn'>,
  known?: readonly Parameter[],
): Promise<Parameter[]> {
  const earlier = options.start === undefined ? undefined : await EarlierResult.read(files, options.start);
  const offsets = await offsetsOf(options, files);
  const all = new Map<string, Parameter>();
  for (const own of known ?? []) {
    // A workspace's bounds are of the true value, so a parameter that met one would give its offset away.
    const { low, high } = offsets.has(own.name) ? { low: -Infinity, high: Infinity } : own;
    all.set(
      own.name,
      own.fixed ? own : { ...own, low, high, start: earlier?.valueOf(own.name, low, high) ?? own.start },
    );
  }
  const requireKnown = ({ name, shown }: Assignment): void => {
    if (known && !all.has(name)) throw new InputError(`${shown}: the workspace has no parameter ${name}`);
  };
  for (const assignment of assignmentsOf('param', options.param)) {
    const { name, shown } = assignment;
    requireKnown(assignment);
    const own = assignment.value.includes(':') || all.get(name)?.fixed ? undefined : all.get(name);
    const [start = NaN, low = own?.low ?? -Infinity, high = own?.high ?? Infinity] = numbersOf(
      assignment,
      'P=START or P=START:LO:HI',
      [1, 3],
    );
    if (!Number.isFinite(start)) throw new InputError(`${shown}: it needs a starting value, as in ${name}=1`);
    if (!(low < high))
      throw new InputError(`${shown}: the lower limit must be below the upper; --fix holds a parameter`);
    if (start < low || start > high)
      throw new InputError(`${shown}: the start lies outside the limits; the order is START:LO:HI`);
    all.set(name, freeParameter(name, earlier?.valueOf(name, low, high) ?? start, low, high));
  }
  const mentioned = new Set(options.fix ? namesInFormulas(options) : []);
  for (const assignment of assignmentsOf('fix', options.fix)) {
    const { name, shown } = assignment;
    if (!known && !all.has(name) && !mentioned.has(name))
      throw new InputError(`${shown}: ${name} appears nowhere in the model`);
    requireKnown(assignment);
    const [value = all.get(name)?.start ?? earlier?.valueOf(name) ?? NaN] = numbersOf(assignment, 'P or P=VALUE', [1]);
    if (!Number.isFinite(value)) throw new InputError(`${shown}: it needs a value, here or from --param`);
    all.set(name, fixedParameter(name, value));
  }
  earlier?.checkAgainst([...all.values()], warn);
  const free = [...all.values()].filter(({ fixed }) => !fixed);
  for (const [name, offset] of offsets) all.set(name, { ...free[placeOf(free, name, '--blind')], offset });
  return [...all.values()];
}

export function placeOf(free: readonly Parameter[], name: string, option: string): number {
  const place = free.findIndex((parameter) => parameter.name === name.trim());
  if (place < 0)
    throw new InputError(
      `${option}: "${name}" is not a free parameter; those are ${free
        .slice(0, MOST_LISTED)
        .map(({ name }) => name)
        .join(', ')}${free.length > MOST_LISTED ? ', …' : ''}`,
    );
  return place;
}
