// The values that a user gives an instrument's parameters.
import { demand } from '../settings.js';

export type Parameters = Record<string, number | string>;

interface Declared {
  name: string;
  type: string;
  usual?: unknown;
  /** For messages. */
  place?: string;
}

const NUMBER = /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i;

/** The given values, each of its parameter's type. A parameter that is left out must have a default. */
export function checkedValues(declared: readonly Declared[], given: Parameters, path: string): Parameters {
  const names = declared.map(({ name }) => name);
  const unknown = Object.keys(given).find((key) => !names.includes(key));
  demand(unknown === undefined, `${path}: there is no parameter ${unknown}; it has ${names.join(', ') || 'none'}`);
  const pairs = declared.flatMap(({ name, type, usual, place = path }): [string, number | string][] => {
    if (!Object.hasOwn(given, name)) {
      demand(usual !== undefined, `${place}: the parameter ${name} has no default; give --param ${name}=VALUE`);
      return [];
    }
    const text = String(given[name]);
    if (type !== 'int' && type !== 'double') return [[name, text]];
    const number = NUMBER.test(text) ? Number(text) : NaN;
    demand(
      type === 'int' ? Number.isInteger(number) : Number.isFinite(number),
      `the parameter ${name} must be a ${type === 'int' ? 'whole ' : ''}number, not "${text}"`,
    );
    return [[name, number]];
  });
  return Object.fromEntries(pairs);
}
