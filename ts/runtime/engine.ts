// The one declaration of an engine. Its arithmetic is the C++ function registered under the same name.
import type { DeviceArray, ElementType, HostArray } from './device-array.js';

export type ArrayTypes = Readonly<Record<string, ElementType>>;
export type DeviceArrays<Types extends ArrayTypes> = { [Name in keyof Types]: DeviceArray<Types[Name]> };
export type HostArrays<Types extends ArrayTypes> = { [Name in keyof Types]: HostArray<Types[Name]> };
/** A host array is uploaded for the one call. */
export type Inputs<Types extends ArrayTypes> = {
  [Name in keyof Types]: DeviceArray<Types[Name]> | HostArray<Types[Name]>;
};

export interface Engine<
  Params extends object = object,
  In extends ArrayTypes = ArrayTypes,
  Out extends ArrayTypes = ArrayTypes,
  Results extends object = object,
> {
  name: string;
  /** What its time is counted under, if not its name. */
  label?: string;
  /** Numbers, booleans, text, and plain lists and records of them: `shape<{…}>()`. */
  params: Params;
  inputs: In;
  outputs: Out;
  /** The numbers and short lists that come back with the reply. */
  results?: Results;
  /** The bytes that a call needs beyond its inputs, roughly, for planning. */
  memory(params: Params, lengths: Record<keyof In, number>): number;
}

/** Stands for a type in a declaration. */
export const shape = <T extends object>(): T => ({}) as T;

export function defineEngine<
  Params extends object,
  const In extends ArrayTypes,
  const Out extends ArrayTypes,
  Results extends object = object,
>(engine: Engine<Params, In, Out, Results>): Engine<Params, In, Out, Results> {
  return engine;
}
