// Independent units of work spread over several devices.
import type { Runtime } from './runtime.js';

/**
 * The results of units `first` to before `end`, in order. A unit goes to whichever device is free, so its result must
 * not depend on that. `device` is the runtime's place in the list. Each device has at most `depth` units under way,
 * and few finished units wait for the caller.
 */
export async function* spread<T>(
  runtimes: readonly Runtime[],
  { first = 0, end, depth = 1 }: { first?: number; end: number; depth?: number },
  work: (unit: number, runtime: Runtime, device: number) => Promise<T>,
): AsyncGenerator<T> {
  const idle = Array.from({ length: depth * runtimes.length }, (_, k) => k % runtimes.length);
  const ahead = 2 * idle.length;
  const started = new Map<number, Promise<T>>();
  let [next, wanted, stopped] = [first, first, false];
  function start(): void {
    while (!stopped && idle.length > 0 && next < Math.min(end, wanted + ahead)) {
      const device = idle.shift() as number;
      const result = work(next, runtimes[device], device);
      started.set(next++, result);
      result.then(
        () => (idle.push(device), start()),
        () => (stopped = true),
      );
    }
  }
  try {
    for (; wanted < end; wanted++) {
      start();
      const result = await started.get(wanted);
      started.delete(wanted);
      yield result as T;
    }
  } finally {
    stopped = true;
  }
}
