// The WebAssembly backend in a browser.
import { BackendError } from '../../base/errors.js';
import { Runtime } from '../runtime.js';
import { wasmTransport } from './transport.js';

let compiled: WebAssembly.Module | undefined;

// Not compileStreaming, which needs a media type that some static hosts do not send.
async function compile(): Promise<WebAssembly.Module> {
  const response = await fetch(new URL('./isobit.wasm', import.meta.url));
  if (!response.ok) throw new BackendError(`${response.url} could not be loaded: status ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

/** Only a cross-origin isolated page may hand shared memory to a worker; any other gets one thread. */
export async function openWasm({ threads }: { threads: number }): Promise<Runtime> {
  const transport = await wasmTransport({
    module: (compiled ??= await compile()),
    threads: globalThis.crossOriginIsolated ? threads : 1,
    mayBlock: typeof document === 'undefined',
    startWorker(start) {
      const worker = new Worker(new URL('./browser-worker.js', import.meta.url), { type: 'module' });
      worker.postMessage(start);
      return worker;
    },
  });
  return Runtime.connect(transport);
}
