// Tree digests of local files on worker threads, which read the page cache beside the analysis.
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import type { ByteSource } from '../../io/source.js';
import { InputError } from '../errors.js';
import { CHUNK_BYTES, hasherOver, serialHasher, type InputHasher } from './digest.js';

/** Chunks `first` to `first + count - 1` of a file. */
export interface HashTask {
  path: string;
  size: number;
  first: number;
  count: number;
}
export type HashReply = { leaves: Uint8Array } | { failure: string };

// A worker takes as long to start as these bytes take to hash.
const BYTES_PER_WORKER = 48 << 20;
const CHUNKS_PER_TASK = 8;
// Idle workers leave during the run, so that its end need not wait for them.
const IDLE_MS = 200;

interface Lane {
  worker: Worker;
  waiting: ((reply: HashReply) => void)[];
  bytes: number;
}

function startLane(): Lane {
  const worker = new Worker(new URL('./node-hash-worker.js', import.meta.url), { execArgv: [] });
  const lane: Lane = { worker, waiting: [], bytes: 0 };
  worker.on('message', (reply: HashReply) => lane.waiting.shift()?.(reply));
  worker.on('error', (error) => lane.waiting.splice(0).forEach((settle) => settle({ failure: error.message })));
  return lane;
}

export function nodeHasher(threads: number): InputHasher {
  const serial = serialHasher();
  const lanes: Lane[] = [];
  const mostLanes = Math.min(8, Math.ceil(threads / 2));
  let seen = 0;
  let closed = false;

  const dismiss = (): void => lanes.splice(0).forEach(({ worker }) => void worker.terminate());
  const idle = setTimeout(() => lanes.every(({ waiting }) => waiting.length === 0) && dismiss(), IDLE_MS).unref();

  // Tasks are dealt out at once, because the main thread may be busy for long stretches.
  function deal(task: HashTask): Promise<HashReply> {
    let lane = lanes.reduce((least, next) => (next.bytes < least.bytes ? next : least), lanes[0]);
    if (!lane || (lane.bytes >= BYTES_PER_WORKER && lanes.length < mostLanes)) lanes.push((lane = startLane()));
    lane.bytes += Math.min(task.count * CHUNK_BYTES, task.size - task.first * CHUNK_BYTES);
    lane.worker.postMessage(task);
    return new Promise((resolve) => lane.waiting.push(resolve));
  }

  async function leaves(source: ByteSource, start: number, count: number): Promise<Uint8Array> {
    const { path, size } = source;
    seen += Math.min(count * CHUNK_BYTES, size - start * CHUNK_BYTES);
    // The first files of a long sweep go to the workers too, once the others have been seen.
    if (seen < BYTES_PER_WORKER / 2) await setImmediate();
    if (closed || !path || seen < BYTES_PER_WORKER / 2) return serial.leaves(source, start, count);
    const replies: Promise<HashReply>[] = [];
    for (let done = 0; done < count; done += CHUNKS_PER_TASK)
      replies.push(deal({ path, size, first: start + done, count: Math.min(CHUNKS_PER_TASK, count - done) }));
    const all = new Uint8Array(32 * count);
    for (const [task, reply] of (await Promise.all(replies)).entries()) {
      if ('failure' in reply) throw new InputError(`${source.name}: ${reply.failure}`);
      all.set(reply.leaves, 32 * CHUNKS_PER_TASK * task);
    }
    if (!closed) idle.refresh();
    return all;
  }

  return hasherOver(leaves, () => {
    closed = true;
    serial.close();
    clearTimeout(idle);
    dismiss();
  });
}
