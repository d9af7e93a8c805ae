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
  const imports: WebAssembly.Imports = {
    env: { memory, emscripten_notify_memory_growth() {} },
    host: { seconds: () => performance.now() / 1000, startWorkers },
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
  return (await WebAssembly.instantiate(module, imports)).exports as unknown as EngineExports;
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
