// The WebAssembly backend. An exchange runs on the calling thread, helped by workers that start when first needed.
import { BackendError } from '../../base/errors.js';
import { aligned, totalLength, type Transport } from '../protocol.js';
import { type EngineExports, instantiate, type RangeReader, type WorkerStart } from './instance.js';

/** What differs between Node and a browser. */
export interface WasmHost {
  module: WebAssembly.Module;
  threads: number;
  /** False on a browser's main thread. */
  mayBlock: boolean;
  /** Where there are local files. The workers must have it too. */
  readRanges?: RangeReader;
  /** Starts a thread that passes the message to `serve`. */
  startWorker(start: WorkerStart): { terminate(): unknown };
}

const INITIAL_PAGES = 256;
const MAXIMUM_PAGES = 1 << 16;
const STACK_BYTES = 1 << 20;

/** A memory, with the module's instance on it and its workers. */
interface Machine {
  readonly threads: number;
  exchange(request: Uint8Array, send: Uint8Array[], receive: Uint8Array[]): Uint8Array;
  /** Frees every array. False if the machine has failed, and cannot serve again. */
  reset(): boolean;
  stop(): Promise<unknown>;
}

// Garbage collectors do not count a shared memory's size, so a program that made one for each run would grow by
// gigabytes. Each is kept for the next run instead.
const idle: Machine[] = [];

async function startMachine(host: WasmHost): Promise<Machine> {
  const { module, threads } = host;
  const memory = new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum: MAXIMUM_PAGES, shared: true });
  const workers: { terminate(): unknown }[] = [];
  let failure: Error | undefined;

  const reserve = (bytes: number): number => {
    const address = exports.reserve(bytes) >>> 0;
    if (address === 0) throw new BackendError('out of memory: WebAssembly has 4 GiB at most');
    return address;
  };
  // Growing by nothing refreshes the buffer, in case a worker grew the memory.
  const view = (address: number, length: number): Uint8Array => {
    if (address + length > memory.buffer.byteLength) memory.grow(0);
    return new Uint8Array(memory.buffer, address, length);
  };

  const exports: EngineExports = await instantiate(module, memory, host.readRanges, () => {
    for (let worker = 1; worker < threads; worker++)
      workers.push(host.startWorker({ module, memory, worker, stackTop: stacks + worker * STACK_BYTES }));
  });
  exports._initialize();
  exports.configure(threads, Number(host.mayBlock));
  const stacks = Math.ceil(reserve((threads - 1) * STACK_BYTES + 16) / 16) * 16;

  function exchange(request: Uint8Array, send: Uint8Array[], receive: Uint8Array[]): Uint8Array {
    if (failure) throw failure;
    const [inBytes, outBytes] = [totalLength(send), totalLength(receive)];
    const start = reserve(aligned(request.length) + aligned(inBytes) + outBytes);
    const bulkIn = start + aligned(request.length);
    const bulkOut = bulkIn + aligned(inBytes);
    view(start, request.length).set(request);
    let at = bulkIn;
    for (const part of send) view((at += part.length) - part.length, part.length).set(part);
    let place: number;
    try {
      place = exports.answer(start, request.length, bulkIn, inBytes, bulkOut, outBytes) >>> 0;
    } catch (cause) {
      // After a trap the module's state cannot be trusted.
      throw (failure = new BackendError(`the WebAssembly engines failed: ${cause}`, { cause }));
    }
    at = bulkOut;
    for (const part of receive) part.set(view((at += part.length) - part.length, part.length));
    exports.unreserve(start);
    const [address, length] = new Uint32Array(view(place, 8).slice().buffer);
    return view(address, length).slice();
  }

  return {
    threads,
    exchange,
    reset: () => !failure && exports.reset() !== 0,
    stop: () => Promise.all(workers.map((worker) => worker.terminate())),
  };
}

export async function wasmTransport(host: WasmHost): Promise<Transport> {
  const place = idle.findIndex(({ threads }) => threads === host.threads);
  let machine: Machine | undefined = place < 0 ? await startMachine(host) : idle.splice(place, 1)[0];
  let lastPause = performance.now();
  return {
    readsFiles: host.readRanges !== undefined,
    async exchange(request, send, receive) {
      if (!machine) throw new BackendError('the runtime is closed');
      const reply = machine.exchange(request, send, receive);
      // A chain of calls would otherwise never let timers, signals or finished reads be seen.
      if (performance.now() - lastPause > 50) {
        await new Promise((resume) => (globalThis.setImmediate ?? setTimeout)(resume));
        lastPause = performance.now();
      }
      return reply;
    },
    async close() {
      const used = machine;
      machine = undefined;
      if (used?.reset()) idle.push(used);
      else await used?.stop();
    },
  };
}
