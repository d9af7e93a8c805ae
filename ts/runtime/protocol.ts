// The messages that every backend answers, apart from how they travel.
//
// An exchange is a msgpack list of operations with a block of bulk bytes each way. The reply is a list as long,
// each item a result or {error, message}; a request that cannot be parsed gets one such error in place of the list.
// Clients choose handles, so an operation can use what an earlier one in the same message made.
// Not the package's main entry, which spends 20 ms on loading a native addon.
import { Packr } from 'msgpackr/pack';
import { BackendError, InputError } from '../base/errors.js';
import type { ElementType } from './device-array.js';

export const PROTOCOL_VERSION = 1;
/** The most bulk bytes that one exchange carries each way. */
export const MAX_BULK_BYTES = 64 << 20;
/** What one usually carries: a small block stays in the cache, and its pages are touched for the first time only once. */
export const BULK_PIECE_BYTES = 16 << 20;
const MAX_OPERATIONS = 4096;

export type BackendName = 'wasm' | 'native' | 'cuda';

export interface FileRange {
  path: string;
  offset: number;
  length: number;
  destination: number;
}

export type GivenInput = [type: ElementType, length: number, bulk: number];

/**
 * Offsets and lengths are in bytes, except the length of `allocate`. `bulk` is an offset into the bulk block.
 * A call's input is a handle, or else comes in the bulk block and lasts for the call. With `enclose`, a call's small outputs come back in its reply, and get no handle.
 */
export type Operation =
  | { op: 'hello'; version: number }
  | { op: 'allocate'; handle: number; type: ElementType; length: number; zeroed: boolean }
  | { op: 'write' | 'read'; handle: number; offset: number; length: number; bulk?: number }
  | { op: 'copy'; handle: number; offset: number; source: number; sourceOffset: number; length: number }
  | { op: 'load'; handle: number; ranges: FileRange[] }
  | {
      op: 'call';
      engine: string;
      params: object;
      inputs: Record<string, number | GivenInput>;
      outputs: Record<string, number>;
      enclose?: boolean;
    }
  | { op: 'free'; handle: number };

export interface Hello {
  version: number;
  backend: BackendName;
  device: string;
  /** The device's total memory in bytes. */
  memory: number;
  threads: number;
  /** How many arrays this client holds. */
  arrays: number;
  engines: string[];
}

export interface CallReply {
  seconds: number;
  outputs: Record<string, [type: ElementType, length: number, enclosed?: Uint8Array]>;
  results: Record<string, number | number[]>;
}

/** What a runtime leaves on its backend, for a transport that keeps the backend for another. */
export interface Leftovers {
  handles: readonly number[];
  /** After a fault, a card may fail every later launch. */
  hasFaulted: boolean;
}

/** Carries exchanges in order. A dead backend rejects every one with a BackendError. */
export interface Transport {
  /** Whether the backend can read files itself. */
  readonly readsFiles: boolean;
  /**
   * The bulk block that goes out is `send`, joined; the one that comes back fills `receive`, in order.
   * Resolves to the reply's msgpack. It may be called again before an earlier call has resolved.
   */
  exchange(request: Uint8Array, send: Uint8Array[], receive: Uint8Array[]): Promise<Uint8Array>;
  close(leftovers?: Leftovers): Promise<void>;
}

export const totalLength = (parts: Uint8Array[]): number => parts.reduce((sum, part) => sum + part.length, 0);

/** Up to whole words. V8 copies to and from a shared memory a byte at a time, five times slower, unless both sides are aligned. */
export const aligned = (bytes: number): number => 8 * Math.ceil(bytes / 8);

interface Failure {
  error: 'request' | 'data' | 'device';
  message: string;
}

interface Pending {
  operation: Operation;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

const packr = new Packr({ useRecords: false, encodeUndefinedAsNil: true, variableMapSize: true });
export const encode = (message: unknown): Uint8Array => packr.pack(message);
export const decode = (bytes: Uint8Array): unknown => packr.unpack(bytes);

function toError(failure: Failure, operation: Operation): Error {
  if (failure.error === 'data') return new InputError(failure.message);
  const message = `${operation.op === 'call' ? operation.engine : operation.op}: ${failure.message}`;
  return failure.error === 'device' ? new BackendError(message) : new RangeError(message);
}

/** Gathers the operations submitted in one turn of the event loop into one exchange. */
export class Channel {
  /** Whether the device has failed an operation. */
  hasFaulted = false;
  private pending: Pending[] = [];
  private bulk = { write: { parts: [] as Uint8Array[], bytes: 0 }, read: { parts: [] as Uint8Array[], bytes: 0 } };

  constructor(private readonly transport: Transport) {}

  /** `bytes` is what a write sends, or where a read lands. */
  submit<Result>(operation: Operation, bytes?: Uint8Array): Promise<Result> {
    if (this.pending.length >= MAX_OPERATIONS) this.flush();
    if (bytes && (operation.op === 'write' || operation.op === 'read')) {
      this.makeRoom(operation.op, bytes.length);
      operation.bulk = this.place(operation.op, bytes);
    }
    if (this.pending.length === 0) queueMicrotask(() => this.flush());
    return new Promise((resolve, reject) =>
      this.pending.push({ operation, resolve: resolve as Pending['resolve'], reject }),
    );
  }

  /** Submits a call together with the bytes of its `GivenInput`s, whose offsets are filled in. They must fit one exchange. */
  submitWithInputs<Result>(operation: Operation, given: readonly [GivenInput, Uint8Array][]): Promise<Result> {
    if (this.pending.length >= MAX_OPERATIONS) this.flush();
    this.makeRoom(
      'write',
      given.reduce((total, [, bytes]) => total + aligned(bytes.length), 0),
    );
    for (const [input, bytes] of given) input[2] = this.place('write', bytes);
    return this.submit(operation);
  }

  private makeRoom(way: 'write' | 'read', bytes: number): void {
    if (aligned(this.bulk[way].bytes) + bytes > BULK_PIECE_BYTES) this.flush();
  }

  /** Gives the offset of the bytes in the bulk block. */
  private place(way: 'write' | 'read', bytes: Uint8Array): number {
    const block = this.bulk[way];
    const offset = aligned(block.bytes);
    if (offset > block.bytes) block.parts.push(new Uint8Array(offset - block.bytes));
    block.parts.push(bytes);
    block.bytes = offset + bytes.length;
    return offset;
  }

  private flush(): void {
    const { pending, bulk } = this;
    if (pending.length === 0) return;
    this.pending = [];
    this.bulk = { write: { parts: [], bytes: 0 }, read: { parts: [], bytes: 0 } };
    this.exchange(pending, bulk.write.parts, bulk.read.parts).catch((error) =>
      pending.forEach(({ reject }) => reject(error)),
    );
  }

  private async exchange(pending: Pending[], send: Uint8Array[], receive: Uint8Array[]): Promise<void> {
    const request = encode(pending.map(({ operation }) => operation));
    const reply = decode(await this.transport.exchange(request, send, receive)) as object[] | Failure;
    if (!Array.isArray(reply)) throw toError(reply, pending[0].operation);
    if (reply.length !== pending.length) throw new BackendError('the backend answered another request');
    pending.forEach(({ operation, resolve, reject }, i) => {
      this.hasFaulted ||= (reply[i] as Failure).error === 'device';
      if ('error' in reply[i]) reject(toError(reply[i] as Failure, operation));
      else resolve(reply[i]);
    });
  }
}
