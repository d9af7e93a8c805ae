// Options as a script may give them: one value for a list, a pair for "P,Q", a flag's own text.
import * as z from 'zod/mini';
import { valueOfUses } from '../job/flag-values.js';
import { type Flag, flagsOf } from '../job/flags.js';
import type { OptionShape } from '../job/option-schemas.js';

const isRecord = (value: unknown): value is object => typeof value === 'object' && !Array.isArray(value);
const isTextOrNumber = (value: unknown): boolean => typeof value === 'string' || typeof value === 'number';

/** `{ Ei: [10, 30, 5] }` is "Ei=10:30:5". The parts of a list in a list are joined as the placeholder shows. */
function usesOf({ placeholder }: Flag, value: unknown): unknown[] {
  if (isRecord(value)) return Object.entries(value).map(([name, parts]) => `${name}=${[parts].flat().join(':')}`);
  const separator = /[,:-]/.exec(placeholder)?.[0] ?? ',';
  return [value].flat().map((use) => ([use].flat().every(isTextOrNumber) ? [use].flat().join(separator) : use));
}

function inStrictForm(flag: Flag, value: unknown): unknown {
  switch (flag.kind) {
    case 'on':
    case 'off':
      return value;
    case 'texts':
      return usesOf(flag, value);
    case 'text': {
      const isListOfNames = Array.isArray(value) && value.every((item) => typeof item === 'string');
      return typeof value === 'number' || (isListOfNames && flag.placeholder.includes(',')) ? String(value) : value;
    }
    case 'number':
      return typeof value === 'string' ? valueOfUses(flag, [value]) : value;
    default:
      return typeof value === 'string' ? valueOfUses(flag, [value]) : [value].flat(2);
  }
}

/** A value that the schema takes stays as it is, and so does one that no reading mends. Null is not given. */
export function strictOptions(shape: OptionShape, options: Record<string, unknown>): Record<string, unknown> {
  const given = Object.entries(options).filter(([, value]) => value !== null && value !== undefined);
  return Object.fromEntries(
    given.map(([name, value]) => {
      if (!Object.hasOwn(shape, name) || z.safeParse(shape[name], value).success) return [name, value];
      return [name, inStrictForm(flagsOf({ [name]: shape[name] })[name], value)];
    }),
  );
}
