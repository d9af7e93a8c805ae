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

export async function instantiate(
  module: WebAssembly.Module,
  memory: WebAssembly.Memory,
  startWorkers = (): void => {},
): Promise<EngineExports> {
  // Compiled programs, as places in this thread's table of functions.
  const programs = new Map<number, number>();
  const linkProgram = (key: number, address: number, length: number): number => {
    if (!programs.has(key)) {
      if ((address >>> 0) + length > memory.buffer.byteLength) memory.grow(0);
      const code = new WebAssembly.Module(new Uint8Array(memory.buffer, address >>> 0, length).slice());
      const { run } = new WebAssembly.Instance(code, { env: { memory }, engines: exports }).exports;
      const table = exports.__indirect_function_table as WebAssembly.Table;
      programs.set(key, table.grow(1));
      table.set(table.length - 1, run);
    }
    return programs.get(key) as number;
  };
  const imports: WebAssembly.Imports = {
    env: { memory, emscripten_notify_memory_growth() {} },
    host: { seconds: () => performance.now() / 1000, startWorkers, linkProgram },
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
export async function serve({ module, memory, worker, stackTop }: WorkerStart): Promise<void> {
  const exports = await instantiate(module, memory);
  exports.setStack(stackTop);
  try {
    exports.serve(worker);
  } catch (error) {
    exports.abandonTask();
    throw error;
  }
}
