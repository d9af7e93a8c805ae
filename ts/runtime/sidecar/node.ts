// The sidecar backends: exchanges over a Unix socket, with bulk data in shared memory where the addon is built.
import { connect, type Socket } from 'node:net';
import { availableParallelism } from 'node:os';
import { BackendError } from '../../base/errors.js';
import { MAX_BULK_BYTES, totalLength, type Transport } from '../protocol.js';
import { Runtime } from '../runtime.js';
import { type Reply, replyReader, requestFrame } from './frames.js';
import { createSharedMemory, type SharedMemory, type SidecarKind } from './node-location.js';
import { SidecarProcess } from './node-process.js';

export interface SidecarOptions {
  threads?: number;
  /** The card, from 0 among those visible. */
  device?: number;
  /** False sends bulk data through the socket. */
  sharedMemory?: boolean;
  /** Ends the sidecar at once. */
  signal?: AbortSignal;
}

interface Exchange {
  request: Uint8Array;
  send: Uint8Array[];
  receive: Uint8Array[];
  resolve(reply: Uint8Array): void;
  reject(reason: unknown): void;
}

function eachAtOffset(parts: Uint8Array[], offset: number, visit: (offset: number, part: Uint8Array) => void): void {
  for (const part of parts) {
    visit(offset, part);
    offset += part.length;
  }
}

export class SidecarTransport implements Transport {
  readonly readsFiles = true;
  private readonly process: SidecarProcess;
  private readonly memory?: SharedMemory;
  private socket?: Socket;
  private failure?: { reason: unknown };
  private readonly unsent: Exchange[] = [];
  private readonly unanswered: Exchange[] = [];

  constructor(
    private readonly kind: SidecarKind,
    options: SidecarOptions,
  ) {
    const { threads = availableParallelism(), sharedMemory = true, signal } = options;
    signal?.throwIfAborted();
    this.memory = sharedMemory ? createSharedMemory(2 * MAX_BULK_BYTES) : undefined;
    try {
      this.process = new SidecarProcess(kind, threads, this.memory?.descriptor, options.device);
    } catch (error) {
      this.memory?.close();
      throw error;
    }
    const abort = (): void => this.fail(signal?.reason);
    signal?.addEventListener('abort', abort);
    this.process.ended.catch((reason) => {
      signal?.removeEventListener('abort', abort);
      this.fail(reason);
    });
    this.process.listening.then((path) => this.connect(path)).catch((reason) => this.fail(reason));
  }

  exchange(request: Uint8Array, send: Uint8Array[], receive: Uint8Array[]): Promise<Uint8Array> {
    if (this.failure) return Promise.reject(this.failure.reason);
    if (this.unanswered.length + this.unsent.length === 0) this.process.expectAnswer(true);
    return new Promise((resolve, reject) => {
      this.unsent.push({ request, send, receive, resolve, reject });
      this.sendWhatMay();
    });
  }

  async close(): Promise<void> {
    const idle = !this.failure && !!this.socket && this.unanswered.length + this.unsent.length === 0;
    this.fail(new BackendError('the runtime is closed'), idle);
    // After a good run nothing needs to wait while the driver takes the context apart.
    if (!idle || this.kind !== 'cuda') await this.process.gone();
  }

  private connect(path: string): void {
    if (this.failure) return;
    const feed = replyReader((reply) => this.receive(reply));
    // A broken socket means a dead process, whose exit tells the cause. If it lives on, the watchdog ends it.
    this.socket = connect(path).unref();
    this.socket.on('error', () => {});
    this.socket.on('data', (chunk) => {
      try {
        feed(chunk);
      } catch (error) {
        this.fail(error);
      }
    });
    this.sendWhatMay();
  }

  // Requests are sent ahead of earlier replies, unless they need a half of the shared memory that is still in use.
  private sendWhatMay(): void {
    const { socket, memory, unsent, unanswered } = this;
    const clashes = (half: 'send' | 'receive'): boolean =>
      unsent[0][half].length > 0 && unanswered.some((earlier) => earlier[half].length > 0);
    while (socket && unsent.length > 0 && !(memory && (clashes('send') || clashes('receive')))) {
      const exchange = unsent.shift()!;
      unanswered.push(exchange);
      if (memory) eachAtOffset(exchange.send, 0, (offset, part) => memory.write(offset, part));
      socket.write(requestFrame(exchange.request, totalLength(exchange.send), totalLength(exchange.receive)));
      if (!memory) for (const part of exchange.send) socket.write(part);
    }
  }

  private receive({ message, bulk }: Reply): void {
    const { memory, unanswered } = this;
    if (unanswered.length === 0 || bulk.length !== (memory ? 0 : totalLength(unanswered[0].receive)))
      throw new BackendError(`the ${this.kind} sidecar answered another request`);
    const { receive, resolve } = unanswered.shift()!;
    if (memory) eachAtOffset(receive, MAX_BULK_BYTES, (offset, part) => memory.read(offset, part));
    else eachAtOffset(receive, 0, (offset, part) => part.set(bulk.subarray(offset, offset + part.length)));
    this.sendWhatMay();
    this.process.expectAnswer(unanswered.length > 0);
    resolve(message);
  }

  private fail(reason: unknown, idle = false): void {
    if (this.failure) return;
    this.failure = { reason };
    this.process.stop(reason, idle);
    this.socket?.destroy();
    this.memory?.close();
    for (const { reject } of [...this.unanswered.splice(0), ...this.unsent.splice(0)]) reject(reason);
  }
}

export const openSidecar = (kind: SidecarKind, options: SidecarOptions = {}): Promise<Runtime> =>
  connectSidecar(kind, () => new SidecarTransport(kind, options));

export async function connectSidecar(kind: SidecarKind, start: () => Transport): Promise<Runtime> {
  let runtime: Runtime;
  try {
    runtime = await Runtime.connect(start());
  } catch (error) {
    if (!(error instanceof BackendError)) throw error;
    throw new BackendError(error.message.replace(/^hello: /, `the ${kind} sidecar cannot run: `));
  }
  if (runtime.backend === kind) return runtime;
  await runtime.close();
  throw new BackendError(`the ${kind} sidecar is really a ${runtime.backend} one`);
}
