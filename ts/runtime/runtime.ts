// The facade: one way to hold arrays and call engines, whichever backend answers.
import { BackendError } from '../base/errors.js';
import { ARRAY_TYPES, type DeviceArray, type ElementType, type HostArray } from './device-array.js';
import type { ArrayTypes, DeviceArrays, Engine, HostArrays, Inputs } from './engine.js';
import { bytesOfCall, describeBytes } from './memory.js';
import {
  type BackendName,
  type CallReply,
  Channel,
  type FileRange,
  type GivenInput,
  type Hello,
  BULK_PIECE_BYTES,
  PROTOCOL_VERSION,
  type Transport,
} from './protocol.js';

/** Bytes of a file, or of anything else that can be read, and where they go in an array. */
export interface ByteRange {
  source: { readonly path?: string; read(offset: number, length: number): Promise<Uint8Array> };
  offset: number;
  length: number;
  destination: number;
}

// Some browsers lack the symbol, and this is the one that compiled `using` then looks for.
(Symbol as { dispose: symbol }).dispose ??= Symbol.for('Symbol.dispose');

/** Arrays that `using` frees at the end of its block. */
export type Owned<Arrays> = Arrays & { [Symbol.dispose](): void };

export type Checkpointed = Readonly<Record<string, DeviceArray | HostArray>>;

export interface RuntimeHooks {
  /** Once aborted, every request throws its reason. */
  signal?: AbortSignal;
  onLoad?(ranges: readonly ByteRange[]): void;
  onCheckpoint?(stage: string, engine: Pick<Engine, 'name'>, arrays: Checkpointed): Promise<void>;
}

export interface EngineTime {
  calls: number;
  seconds: number;
}

const bytesOf = (array: ArrayBufferView): Uint8Array =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
const elementBytes = (type: ElementType): number => ARRAY_TYPES[type].BYTES_PER_ELEMENT;

export const isDeviceArray = (value: unknown): value is DeviceArray =>
  typeof value === 'object' && value !== null && 'handle' in value;

const ELEMENT_TYPES = Object.keys(ARRAY_TYPES) as ElementType[];

export function elementTypeOf(array: HostArray): ElementType {
  const type = ELEMENT_TYPES.find((name) => array instanceof ARRAY_TYPES[name]);
  if (!type) throw new TypeError('not a typed array that engines take');
  return type;
}

/** Requests run in the order they are made. Those made without an `await` between them travel in one message. */
export class Runtime {
  readonly backend: BackendName;
  readonly times = new Map<string, EngineTime>();
  hooks: RuntimeHooks = {};
  private nextHandle = 1;
  private readonly live = new Set<number>();

  private constructor(
    private readonly transport: Transport,
    private readonly channel: Channel,
    readonly info: Hello,
  ) {
    this.backend = info.backend;
  }

  /** Takes the transport over, and closes it if the backend does not answer as it should. */
  static async connect(transport: Transport): Promise<Runtime> {
    const channel = new Channel(transport);
    try {
      const hello = await channel.submit<Hello>({ op: 'hello', version: PROTOCOL_VERSION });
      if (hello.version !== PROTOCOL_VERSION)
        throw new BackendError(`the backend speaks protocol version ${hello.version}, not ${PROTOCOL_VERSION}`);
      return new Runtime(transport, channel, hello);
    } catch (error) {
      await transport.close();
      throw error;
    }
  }

  /** An array of zeros. */
  allocate<T extends ElementType>(type: T, length: number): Promise<Owned<DeviceArray<T>>> {
    return this.create(type, length, true, () => []);
  }

  /** `data` must not change until this resolves. */
  upload<T extends ElementType>(type: T, data: HostArray<T>): Promise<Owned<DeviceArray<T>>> {
    return this.create(type, data.length, false, (array) => this.transfer('write', array, 0, data));
  }

  /** Overwrites part of an array, from element `first`. */
  async write<T extends ElementType>(array: DeviceArray<T>, data: HostArray<T>, first = 0): Promise<void> {
    await Promise.all(this.transfer('write', array, first, data));
  }

  async read<T extends ElementType>(
    array: DeviceArray<T>,
    first = 0,
    count = array.length - first,
  ): Promise<HostArray<T>> {
    const data = new ARRAY_TYPES[array.type](count) as HostArray<T>;
    await this.readInto(data, array, first);
    return data;
  }

  /** Fills `data` from element `first`. */
  async readInto<T extends ElementType>(data: HostArray<T>, array: DeviceArray<T>, first = 0): Promise<void> {
    await Promise.all(this.transfer('read', array, first, data));
  }

  /** Reads every array in a record, such as a call's outputs, and frees them. Other fields pass through. */
  async take<R extends object>(
    record: R,
  ): Promise<{ [K in keyof R]: R[K] extends DeviceArray<infer T> ? HostArray<T> : R[K] }> {
    const taken = { ...record } as Record<string, unknown>;
    const reads: Promise<unknown>[] = [];
    for (const [name, value] of Object.entries(taken)) {
      if (!isDeviceArray(value)) continue;
      const data = new ARRAY_TYPES[value.type](value.length);
      reads.push(...this.transfer('read', value, 0, data));
      taken[name] = data;
    }
    this.free(record);
    await Promise.all(reads);
    return taken as never;
  }

  /** A new array of the parts, end to end. */
  concatenate<T extends ElementType>(type: T, parts: readonly DeviceArray<T>[]): Promise<Owned<DeviceArray<T>>> {
    return this.join(
      type,
      parts.map((array) => ({ array, first: 0, count: array.length })),
    );
  }

  /** The same for `count` elements of each array, from its element `first`. */
  join<T extends ElementType>(
    type: T,
    parts: readonly { array: DeviceArray<T>; first: number; count: number }[],
  ): Promise<Owned<DeviceArray<T>>> {
    const total = parts.reduce((sum, { count }) => sum + count, 0);
    let offset = 0;
    return this.create(type, total, false, ({ handle }) =>
      parts.map(({ array, first, count }) => {
        const length = count * elementBytes(type);
        offset += length;
        return this.channel.submit({
          op: 'copy',
          handle,
          offset: offset - length,
          source: array.handle,
          sourceOffset: first * elementBytes(type),
          length,
        });
      }),
    );
  }

  /**
   * An array of `length` bytes filled from ranges; bytes that no range covers are undefined. The backend reads local
   * files itself; a sidecar does so in the background, so a failure to read may instead surface at the array's first use.
   */
  load(length: number, ranges: readonly ByteRange[]): Promise<Owned<DeviceArray<'u8'>>> {
    this.hooks.onLoad?.(ranges);
    return this.create('u8', length, false, (array) => {
      const direct: FileRange[] = [];
      const steps: Promise<unknown>[] = [];
      for (const { source, offset, length, destination } of ranges) {
        if (source.path && this.transport.readsFiles) direct.push({ path: source.path, offset, length, destination });
        else steps.push(source.read(offset, length).then((bytes) => this.write(array, bytes, destination)));
      }
      if (direct.length > 0) steps.push(this.channel.submit({ op: 'load', handle: array.handle, ranges: direct }));
      return steps;
    });
  }

  /** Gives the engine's outputs together with its results. */
  async call<Params extends object, In extends ArrayTypes, Out extends ArrayTypes, Results extends object>(
    engine: Engine<Params, In, Out, Results>,
    params: NoInfer<Params>,
    inputs: Inputs<NoInfer<In>>,
  ): Promise<Owned<DeviceArrays<Out> & Results>> {
    return this.own(await this.invoke(engine, params, inputs, false));
  }

  /** Calls an engine and brings its outputs to the host. */
  async evaluate<Params extends object, In extends ArrayTypes, Out extends ArrayTypes, Results extends object>(
    engine: Engine<Params, In, Out, Results>,
    params: NoInfer<Params>,
    inputs: Inputs<NoInfer<In>>,
  ): Promise<HostArrays<Out> & Results> {
    return (await this.take(await this.invoke(engine, params, inputs, true))) as unknown as HostArrays<Out> & Results;
  }

  /** Lets `using` free an array, or those that a plain record or list holds by the end of the block. */
  own<Arrays extends object>(arrays: Arrays): Owned<Arrays> {
    const value = (): void => this.free(arrays);
    return Object.defineProperty(arrays, Symbol.dispose, { value, configurable: true }) as Owned<Arrays>;
  }

  /** For arrays that outlive a block, or must go before its end; also those inside plain records and lists. Freeing twice does nothing. */
  free(...holders: unknown[]): void {
    for (const holder of holders) {
      if (isDeviceArray(holder)) {
        // If the backend has died, the next request that matters says so.
        if (this.live.delete(holder.handle)) this.channel.submit({ op: 'free', handle: holder.handle }).catch(() => {});
      } else if (Array.isArray(holder) || (holder as object | undefined)?.constructor === Object) {
        for (const item of Object.values(holder as object)) if (typeof item === 'object') this.free(item);
      }
    }
  }

  /** Marks what a stage produced, so that `verify` can name the first one that differs. Keep the arrays small. */
  async checkpoint(stage: string, engine: Pick<Engine, 'name'>, arrays: Checkpointed): Promise<void> {
    await this.hooks.onCheckpoint?.(stage, engine, arrays);
  }

  countTime(name: string, seconds: number): void {
    const time = this.times.get(name) ?? { calls: 0, seconds: 0 };
    this.times.set(name, { calls: time.calls + 1, seconds: time.seconds + seconds });
  }

  /** How many arrays the backend holds for this runtime. */
  async arraysHeld(): Promise<number> {
    return (await this.channel.submit<Hello>({ op: 'hello', version: PROTOCOL_VERSION })).arrays;
  }

  /** Frees everything and stops the backend's threads or process. */
  close(): Promise<void> {
    const handles = [...this.live];
    this.live.clear();
    return this.transport.close({ handles, hasFaulted: this.channel.hasFaulted });
  }

  /** With `enclose`, some of the outputs may already be on the host. */
  private async invoke<Params extends object, In extends ArrayTypes, Out extends ArrayTypes, Results extends object>(
    engine: Engine<Params, In, Out, Results>,
    params: Params,
    inputs: Inputs<In>,
    enclose: boolean,
  ): Promise<DeviceArrays<Out> & Results> {
    this.hooks.signal?.throwIfAborted();
    const uploads: Promise<unknown>[] = [];
    const temporaries: DeviceArray[] = [];
    const named: Record<string, number | GivenInput> = {};
    const given: [GivenInput, Uint8Array][] = [];
    const lengths = {} as Record<keyof In, number>;
    let room = BULK_PIECE_BYTES / 2;
    for (const name in engine.inputs) {
      const input: DeviceArray | HostArray | undefined = inputs[name];
      if (!input) throw new TypeError(`${engine.name}: input '${name}' is missing`);
      lengths[name] = input.length;
      if (isDeviceArray(input)) {
        named[name] = input.handle;
      } else if (input.byteLength <= room) {
        room -= input.byteLength;
        given.push([(named[name] = [elementTypeOf(input), input.length, 0]), bytesOf(input)]);
      } else {
        const [array, made] = this.begin(elementTypeOf(input), input.length, false);
        uploads.push(made, ...this.transfer('write', array, 0, input));
        temporaries.push(array);
        named[name] = array.handle;
      }
    }
    const outputs: Record<string, number> = {};
    for (const name in engine.outputs) outputs[name] = this.nextHandle++;
    const called = this.channel.submitWithInputs<CallReply>(
      { op: 'call', engine: engine.name, params, inputs: named, outputs, enclose },
      given,
    );
    this.free(temporaries);
    // A failed upload is the cause of a failed call, and settles before it.
    const [reply] = await Promise.all([called, ...uploads]).catch((error: Error) => {
      if (!(error instanceof BackendError) || !error.message.includes('out of memory')) throw error;
      const needed = describeBytes(bytesOfCall(engine, params, lengths));
      throw new BackendError(
        `${error.message}; ${engine.name} needs about ${needed} of the ${describeBytes(this.info.memory)} there`,
      );
    });

    this.countTime(engine.label ?? engine.name, reply.seconds);
    const made: Record<string, unknown> = reply.results;
    for (const name in reply.outputs) {
      const [type, length, enclosed] = reply.outputs[name];
      if (!enclosed) this.live.add(outputs[name]);
      if (type !== engine.outputs[name])
        throw new TypeError(`${engine.name}: output '${name}' is ${type}, not as declared`);
      // The copy aligns the bytes.
      made[name] = enclosed
        ? new ARRAY_TYPES[type](new Uint8Array(enclosed).buffer)
        : { handle: outputs[name], type, length };
    }
    return made as DeviceArrays<Out> & Results;
  }

  private begin<T extends ElementType>(type: T, length: number, zeroed: boolean): [DeviceArray<T>, Promise<unknown>] {
    const handle = this.nextHandle++;
    this.live.add(handle);
    return [{ handle, type, length }, this.channel.submit({ op: 'allocate', handle, type, length, zeroed })];
  }

  private async create<T extends ElementType>(
    type: T,
    length: number,
    zeroed: boolean,
    fill: (array: DeviceArray<T>) => Promise<unknown>[],
  ): Promise<Owned<DeviceArray<T>>> {
    this.hooks.signal?.throwIfAborted();
    const [array, made] = this.begin(type, length, zeroed);
    try {
      await Promise.all([made, ...fill(array)]);
      return this.own(array);
    } catch (error) {
      this.free(array);
      throw error;
    }
  }

  private transfer(op: 'write' | 'read', array: DeviceArray, first: number, data: HostArray): Promise<unknown>[] {
    if (elementTypeOf(data) !== array.type) throw new TypeError(`the array holds ${array.type}`);
    const bytes = bytesOf(data);
    const steps: Promise<unknown>[] = [];
    for (let done = 0; done < bytes.length; done += BULK_PIECE_BYTES) {
      const part = bytes.subarray(done, done + BULK_PIECE_BYTES);
      steps.push(
        this.channel.submit(
          { op, handle: array.handle, offset: first * elementBytes(array.type) + done, length: part.length },
          part,
        ),
      );
    }
    return steps;
  }
}
