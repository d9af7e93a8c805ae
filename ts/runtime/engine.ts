// The one declaration of an engine. Its TypeScript types follow from it here, and tools/engine-calls.js writes the C++
// struct through which its arithmetic gets its parameters and arrays. So a declaration imports nothing heavy.
import type { DeviceArray, ElementType, HostArray } from './device-array.js';
import type { Fields, ValuesOf } from './params.js';

export type ArrayTypes = Readonly<Record<string, ElementType>>;
export type DeviceArrays<Types extends ArrayTypes> = { [Name in keyof Types]: DeviceArray<Types[Name]> };
export type HostArrays<Types extends ArrayTypes> = { [Name in keyof Types]: HostArray<Types[Name]> };
/** A host array is uploaded for the one call. */
export type Inputs<Types extends ArrayTypes> = {
  [Name in keyof Types]: DeviceArray<Types[Name]> | HostArray<Types[Name]>;
};

/** What goes into a call and what comes out. */
export interface Signature {
  name: string;
  /** Pieces that it shares with other engines. In C++ they are its base classes. */
  parts?: readonly Signature[];
  params?: Fields;
  inputs?: ArrayTypes;
  /** Inputs that are changed in place. */
  updates?: ArrayTypes;
  outputs?: ArrayTypes;
  /** The numbers and short lists that come back with the reply. */
  results?: Readonly<Record<string, 'number' | 'numbers'>>;
}

type Section = Exclude<keyof Signature, 'name' | 'parts'>;
/** A section of a signature together with those of its parts. */
type Gathered<S, Key extends Section> = (S extends Record<Key, infer Own> ? Own : unknown) &
  (S extends { parts: infer Parts } ? GatheredFromAll<Parts, Key> : unknown);
type GatheredFromAll<Parts, Key extends Section> = Parts extends readonly [infer First, ...infer Rest]
  ? Gathered<First, Key> & GatheredFromAll<Rest, Key>
  : unknown;
type AsArrayTypes<T> = { [Name in keyof T & string]: T[Name] & ElementType };

type ParamsOfSignature<S> = ValuesOf<Gathered<S, 'params'>>;
type InputsOfSignature<S> = AsArrayTypes<Gathered<S, 'inputs'> & Gathered<S, 'updates'>>;
type ResultValues<T> = { [Name in keyof T]: T[Name] extends 'number' ? number : number[] };

export interface Engine<
  Params extends object = object,
  In extends ArrayTypes = ArrayTypes,
  Out extends ArrayTypes = ArrayTypes,
  Results extends object = object,
> {
  name: string;
  /** What its time is counted under, if not its name. */
  label?: string;
  signature: Signature;
  /** All of them: its parts' too, and those that it updates. */
  inputs: In;
  outputs: Out;
  /** The bytes that a call needs beyond its inputs, roughly. */
  memory(params: Params, lengths: Record<keyof In, number>): number;
  /** Never set: it carries the type. */
  results?: Results;
}

/** The parameters of an engine or of a part. */
export type ParamsOf<E> = E extends { memory(params: infer Params, lengths: never): number }
  ? Params
  : ParamsOfSignature<E>;

/** `name` is that of its C++ struct. */
export const definePart = <const S extends Signature>(signature: S): S => signature;

function gather(signature: Signature, section: 'inputs' | 'updates' | 'outputs'): ArrayTypes {
  return Object.assign({}, ...(signature.parts ?? []).map((part) => gather(part, section)), signature[section]);
}

export function defineEngine<const S extends Signature>(
  signature: S,
  memory: NoInfer<(params: ParamsOfSignature<S>, lengths: Record<keyof InputsOfSignature<S>, number>) => number>,
): Engine<
  ParamsOfSignature<S>,
  InputsOfSignature<S>,
  AsArrayTypes<Gathered<S, 'outputs'>>,
  ResultValues<Gathered<S, 'results'>>
> {
  return {
    name: signature.name,
    signature,
    inputs: { ...gather(signature, 'inputs'), ...gather(signature, 'updates') } as InputsOfSignature<S>,
    outputs: gather(signature, 'outputs') as AsArrayTypes<Gathered<S, 'outputs'>>,
    memory,
  };
}
