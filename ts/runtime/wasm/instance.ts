// One thread's instance of the engines' module. Workers load only this file, so it imports nothing.

export interface EngineExports {
  _initialize(): void;
  configure(threads: number, mayBlock: number): void;
  reserve(bytes: number): number;
  unreserve(address: number): void;
  answer(
    request: number,
    requestBytes: number,
    bulkIn: number,
    inBytes: number,
    bulkOut: number,
    outBytes: number,
  ): number;
  reset(): number;
  setStack(top: number): void;
  serve(worker: number): void;
  abandonTask(): void;
}

/** The message that starts a worker. */
export interface WorkerStart {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  worker: number;
  stackTop: number;
}

/** Fills each target from its offset in a local file, or throws. */
export type RangeReader = (path: string, ranges: { offset: number; target: Uint8Array }[]) => void;

/** Each holds some tens of kilobytes, so a process that compiles model after model drops the oldest. */
const MOST_PROGRAMS = 200;

export async function instantiate(
  module: WebAssembly.Module,
  memory: WebAssembly.Memory,
  readRanges?: RangeReader,
  startWorkers = (): void => {},
): Promise<EngineExports> {
  // Growing by nothing refreshes the buffer, in case another thread grew the memory.
  const view = (address: number, length: number): Uint8Array => {
    if ((address >>> 0) + length > memory.buffer.byteLength) memory.grow(0);
    return new Uint8Array(memory.buffer, address >>> 0, length);
  };
  const readFile = (...[path, pathBytes, pieces, count, complaint, complaintBytes]: number[]): void => {
    try {
      if (!readRanges) throw new Error('files cannot be read by their paths here');
      const words = new Float64Array(view(pieces, 24 * count).slice().buffer);
      const ranges = Array.from({ length: count }, (_, i) => ({
        offset: words[3 * i],
        target: view(words[3 * i + 2], words[3 * i + 1]),
      }));
      readRanges(new TextDecoder().decode(view(path, pathBytes).slice()), ranges);
    } catch (error) {
      // Node words it as "ENOENT: no such file or directory, open '…'".
      const cause = (error as Error).message.replace(/^E[A-Z]+: ([^,]*).*/s, '$1');
      view(complaint, complaintBytes).set(new TextEncoder().encode(cause).subarray(0, complaintBytes));
    }
  };
  // Compiled programs, as places in this thread's table of functions, with the one that ran longest ago first.
  const programs = new Map<number, number>();
  const linkProgram = (key: number, address: number, length: number): number => {
    let place = programs.get(key);
    if (place === undefined) {
      const code = new WebAssembly.Module(view(address, length).slice());
      const { run } = new WebAssembly.Instance(code, { env: { memory }, engines: exports }).exports;
      const table = exports.__indirect_function_table as WebAssembly.Table;
      const [oldest] = programs.size < MOST_PROGRAMS ? [] : programs;
      if (oldest) programs.delete(oldest[0]);
      place = oldest ? oldest[1] : table.grow(1);
      table.set(place, run);
    }
    programs.delete(key);
    programs.set(key, place);
    return place;
  };
  const imports: WebAssembly.Imports = {
    env: { memory, emscripten_notify_memory_growth() {} },
    host: { seconds: () => performance.now() / 1000, startWorkers, linkProgram, readFile },
  };
  // The C library asks for more (streams, the clock, the environment) than engines use: all of it is empty.
  for (const { module: group, name, kind } of WebAssembly.Module.imports(module)) {
    if (kind !== 'function') continue;
    const harmless = /^(environ_|clock_|__throw_exception)/.test(name);
    (imports[group] ??= {})[name] ??= () => {
      if (harmless) return 0;
      throw new WebAssembly.RuntimeError(`the engines called ${name}`);
    };
  }
  const { exports } = await WebAssembly.instantiate(module, imports);
  return exports as unknown as EngineExports;
}

/** Runs tasks until the thread is terminated. */
export async function serve(
  { module, memory, worker, stackTop }: WorkerStart,
  readRanges?: RangeReader,
): Promise<void> {
  const exports = await instantiate(module, memory, readRanges);
  exports.setStack(stackTop);
  try {
    exports.serve(worker);
  } catch (error) {
    exports.abandonTask();
    throw error;
  }
}
