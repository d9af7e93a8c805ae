import { afterAll, beforeAll } from 'vitest';
import { openSidecar } from '#dist/runtime/sidecar/node.js';

/** Some `native` sidecars for one file or suite. `on(n)` gives a context's fields for the first n, with their counts reset. */
export function useDevices(count = 3) {
  let all = [];
  beforeAll(
    async () =>
      void (all = await Promise.all(Array.from({ length: count }, () => openSidecar('native', { threads: 1 })))),
  );
  afterAll(() => Promise.all(all.map((runtime) => runtime.close())));
  return {
    on(count) {
      for (const runtime of all) runtime.times.clear();
      return { runtime: all[0], runtimes: all.slice(0, count) };
    },
    /** How often each has called an engine since `on`. */
    calls: (engine) => all.map(({ times }) => times.get(engine)?.calls ?? 0),
    /** How many arrays each holds. */
    held: () => Promise.all(all.map((runtime) => runtime.arraysHeld())),
  };
}

/** The same backend, reporting another size of memory. */
export const withMemory = (runtime, memory) => Object.create(runtime, { info: { value: { ...runtime.info, memory } } });
