import { afterAll, beforeAll } from 'vitest';
import { openWasm } from '#dist/runtime/wasm/node.js';

/** A WebAssembly runtime for the tests of one file or suite: `const backend = useRuntime()`, then `backend.runtime`. */
export function useRuntime(threads = 2) {
  const holder = { runtime: undefined };
  beforeAll(async () => void (holder.runtime = await openWasm({ threads })));
  afterAll(() => holder.runtime.close());
  return holder;
}
