// The one rule for how much of a backend's memory a job plans for, and the arithmetic of such plans.
import { sum } from '../numeric/linalg.js';
import { ARRAY_TYPES, type DeviceArray } from './device-array.js';
import type { ArrayTypes, Engine } from './engine.js';
import type { Hello } from './protocol.js';

/** Of the total, and not of what is free, so that one input on one card always takes one path. The rest is the driver's and the display's. */
const USABLE_SHARE = 0.8;

export const MEBIBYTE = 1 << 20;

export const usableBytes = ({ info }: { info: Hello }): number => USABLE_SHARE * info.memory;

export const bytesOf = ({ type, length }: Pick<DeviceArray, 'type' | 'length'>): number =>
  length * ARRAY_TYPES[type].BYTES_PER_ELEMENT;

export function describeBytes(bytes: number): string {
  const mebibytes = Math.ceil(bytes / MEBIBYTE);
  return mebibytes < 10_000 ? `${mebibytes} MiB` : `${(mebibytes / 1024).toFixed(1)} GiB`;
}

/** What a call holds at its peak: its inputs, whose `lengths` are given, and what its declaration asks for beyond them. */
export function bytesOfCall<Params extends object, In extends ArrayTypes>(
  engine: Pick<Engine<Params, In>, 'inputs' | 'memory'>,
  params: NoInfer<Params>,
  lengths: Record<keyof NoInfer<In>, number>,
): number {
  const inputs = Object.entries(engine.inputs).map(([name, type]) =>
    bytesOf({ type, length: lengths[name as keyof In] }),
  );
  return sum(inputs) + engine.memory(params, lengths);
}

/** The same for each item of an engine whose need depends on its inputs' lengths alone. `lengths` are those for one item. */
export const bytesPerItem = <In extends ArrayTypes>(
  engine: Pick<Engine<never, In>, 'inputs' | 'memory'>,
  lengths: Record<keyof NoInfer<In>, number>,
): number => bytesOfCall(engine, {} as never, lengths);
