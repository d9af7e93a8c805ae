// The parameters of components and of scattering laws: their defaults and limits.
import { InputError } from '../base/errors.js';

/** Without `usual`, it must be given. */
export type Parameter =
  | { kind?: 'number'; usual?: number; above?: number; least?: number; most?: number; whole?: boolean }
  | { kind: 'text'; usual?: string }
  /** Anything that JSON can hold. */
  | { kind: 'data'; usual?: unknown }
  /** One that McStas has, and that isobit takes at this value only. */
  | { kind: 'fixed'; usual: number | string };

export type ParameterTable = Record<string, Parameter>;

export type Settings<Table extends ParameterTable> = {
  [Name in keyof Table]: Table[Name] extends { kind: 'text' }
    ? string
    : Table[Name] extends { kind: 'data' | 'fixed' }
      ? unknown
      : number;
};

type Numeric = Parameter & { kind?: 'number' };
export const any = (usual?: number): Numeric => ({ usual });
export const positive = (usual?: number): Numeric => ({ usual, above: 0 });
export const notNegative = (usual?: number): Numeric => ({ usual, least: 0 });
export const fraction = (usual?: number): Numeric => ({ usual, least: 0, most: 1 });
export const count = (usual?: number, least = 1): Numeric => ({ usual, least, most: 1e7, whole: true });
export const flag = (usual = 0): Numeric => ({ usual, least: 0, most: 1, whole: true });
export const text = (usual?: string): Parameter & { kind: 'text' } => ({ kind: 'text', usual });
export const data = (usual?: unknown): Parameter & { kind: 'data' } => ({ kind: 'data', usual });

export const fixed = <Name extends string>(
  values: Record<Name, number | string>,
): Record<Name, Parameter & { kind: 'fixed' }> =>
  Object.fromEntries(Object.entries(values).map(([name, usual]) => [name, { kind: 'fixed', usual }])) as never;

/** Throws unless `holds`. Whoever catches it adds the component's name. */
export function demand(holds: unknown, message: string): asserts holds {
  if (!holds) throw new InputError(message);
}

/** What a McStas file may hold, and the built-in reader and components do not do. Such a file is compiled. */
export class NotBuiltIn extends InputError {}

export function demandBuiltIn(holds: unknown, message: string): asserts holds {
  if (!holds) throw new NotBuiltIn(message);
}

/** For pairs such as Lmin and Lmax. */
export function demandOrder<Name extends string>(values: Record<Name, number>, low: Name, high: Name): void {
  demand(values[low] < values[high], `${low} (${values[low]}) must be below ${high} (${values[high]})`);
}

function checked(name: string, parameter: Parameter, given: unknown): unknown {
  if (given === undefined) {
    demand(parameter.usual !== undefined, `${name} must be given`);
    return parameter.usual;
  }
  // McStas has three ways to write no text.
  const isText = typeof parameter.usual === 'string' || parameter.kind === 'text';
  const value = isText && [0, '0', 'NULL'].includes(given as string) && parameter.usual !== undefined ? '' : given;
  const shown = typeof value === 'number' ? String(value) : JSON.stringify(value);
  switch (parameter.kind) {
    case 'data':
      return value;
    case 'text':
      demand(typeof value === 'string', `${name} must be text, not ${shown}`);
      return value;
    case 'fixed':
      demandBuiltIn(
        [value].flat().every((item) => item === parameter.usual),
        `${name}=${shown} is not supported`,
      );
      return value;
  }
  const { above = -Infinity, least = -Infinity, most = Infinity, whole } = parameter;
  demand(typeof value === 'number' && Number.isFinite(value), `${name} must be a finite number, not ${shown}`);
  demand(value > above, `${name} must be above ${above}, not ${value}`);
  demand(value >= least, `${name} must be at least ${least}, not ${value}`);
  demand(value <= most, `${name} must be at most ${most}, not ${value}`);
  demand(!whole || Number.isInteger(value), `${name} must be a whole number, not ${value}`);
  return value;
}

export function settingsOf<Table extends ParameterTable>(
  table: Table,
  given: Record<string, unknown>,
): Settings<Table> {
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(table, name));
  const known = Object.keys(table).filter((name) => table[name].kind !== 'fixed');
  demandBuiltIn(unknown === undefined, `it has no parameter ${unknown}; it has ${known.join(', ') || 'none'}`);
  return Object.fromEntries(
    Object.entries(table).map(([name, parameter]) => [name, checked(name, parameter, given[name])]),
  ) as never;
}

/** Runs `work`, and puts `context` in front of the message of an InputError. */
export async function explained<T>(context: (message: string) => InputError, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const told = context(error.message);
    throw error instanceof NotBuiltIn ? new NotBuiltIn(told.message) : told;
  }
}
