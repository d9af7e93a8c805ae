// The WebAssembly backend in Node.
import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { Runtime } from '../runtime.js';
import { readRanges } from './node-ranges.js';
import { wasmTransport } from './transport.js';

let compiled: Promise<WebAssembly.Module> | undefined;

export async function openWasm({ threads = availableParallelism() }: { threads?: number } = {}): Promise<Runtime> {
  compiled ??= readFile(new URL('isobit.wasm', import.meta.url)).then(WebAssembly.compile);
  const transport = await wasmTransport({
    module: await compiled,
    threads,
    mayBlock: true,
    readRanges,
    startWorker(workerData) {
      const worker = new Worker(new URL('node-worker.js', import.meta.url), { workerData, execArgv: [] });
      // The main thread reports a task that failed, and does the work of a worker that never started.
      worker.on('error', () => {});
      worker.unref();
      return worker;
    },
  });
  return Runtime.connect(transport);
}
