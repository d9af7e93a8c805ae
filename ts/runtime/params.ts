// The types of an engine's parameters. Each gives a TypeScript type, and a C++ type that a backend checks a request against.
import type { Mat3, Vec3 } from '../numeric/vec3.js';

export type ParamForm =
  | { kind: 'real' | 'whole'; low: number; high: number }
  | { kind: 'flag' | 'realOrNan' }
  | { kind: 'word'; words: readonly string[] }
  | { kind: 'tuple'; length: number; item: ParamForm }
  | { kind: 'list' | 'optional'; item: ParamForm }
  | { kind: 'record'; name: string; fields: Fields };

/** `value` is never set: it carries the type. */
export type Param<Value> = ParamForm & { readonly value?: [Value] };
export type Fields = Readonly<Record<string, Param<unknown>>>;

export type ValueOf<P> = P extends { readonly value?: [infer Value] } ? Value : never;
type OptionalKeys<F> = { [Key in keyof F]: undefined extends ValueOf<F[Key]> ? Key : never }[keyof F];
export type ValuesOf<F> = { [Key in Exclude<keyof F, OptionalKeys<F>>]: ValueOf<F[Key]> } & {
  [Key in OptionalKeys<F>]?: ValueOf<F[Key]>;
};

export const INT32_MAX = 0x7fffffff;

/** An f64 that may be infinite, but not NaN. */
export const real = (low = -Infinity, high = Infinity): Param<number> => ({ kind: 'real', low, high });
export const realOrNan: Param<number> = { kind: 'realOrNan' };
/** An i64. */
export const whole = (low: number, high = INT32_MAX): Param<number> => ({ kind: 'whole', low, high });
export const flag: Param<boolean> = { kind: 'flag' };
export const word = <const Word extends string>(...words: Word[]): Param<Word> => ({ kind: 'word', words });
export const list = <Item>(item: Param<Item>): Param<readonly Item[]> => ({ kind: 'list', item });
export const optional = <Item>(item: Param<Item>): Param<Item | undefined> => ({ kind: 'optional', item });

/** A fixed count of numbers. */
export const tuple = (length: number, item = real()): Param<readonly number[]> => ({ kind: 'tuple', length, item });
export const vector = (item = real()): Param<Vec3> => ({ kind: 'tuple', length: 3, item });
/** Row by row. */
export const matrix = (item = real()): Param<Mat3> => ({ kind: 'tuple', length: 9, item });

/** `name` is that of its C++ struct. */
export const record = <F extends Fields>(name: string, fields: F): Param<ValuesOf<F>> => ({
  kind: 'record',
  name,
  fields,
});

/** The key of counter-based random numbers. */
export const SEED = whole(0, Number.MAX_SAFE_INTEGER);
