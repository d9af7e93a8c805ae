// Frees what a job has left. V8 alone lets garbage grow to several times the live heap, and keeps it while the process idles.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** A collection takes some tens of milliseconds, so small jobs share one. */
const WORTH_COLLECTING_BYTES = 24 << 20;

function bytesInUse(): number {
  const { used_heap_size: objects, external_memory: buffers } = getHeapStatistics();
  return objects + buffers;
}

/** Gives a function to call between jobs. */
export function garbageCollector(): () => void {
  setFlagsFromString('--expose-gc');
  const collect: () => void = runInNewContext('gc');
  let least = bytesInUse();
  return () => {
    least = Math.min(least, bytesInUse());
    if (bytesInUse() < least + WORTH_COLLECTING_BYTES) return;
    collect();
    least = bytesInUse();
  };
}
