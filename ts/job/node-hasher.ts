// Tree digests of local files, and the MD5s that files carry, on worker threads, which read the page cache beside the analysis.
import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { CHUNK_BYTES, hasherOver, serialHasher, type InputHasher } from '../base/digest.js';
import { InputError } from '../base/errors.js';
import type { Md5Claim } from '../base/source.js';
import type { ByteSource } from '../base/source.js';

export type HashTask =
  /** Chunks `first` to `first + count - 1` of a file. */
  | { kind: 'tree'; path: string; size: number; first: number; count: number }
  | { kind: 'md5'; path: string; offset: number; length: number }
  | { kind: 'md5 of bytes'; bytes: Uint8Array };
export type HashReply = { digests: Uint8Array } | { failure: string };

// A worker takes as long to start as these bytes take to hash.
const BYTES_PER_WORKER = 48 << 20;
const CHUNKS_PER_TASK = 8;
// Idle workers leave during the run, so that its end need not wait for them.
const IDLE_MS = 200;
// Inflated files wait for a worker as copies. Beyond this many bytes of them, the calling thread hashes them itself.
const MOST_WAITING_BYTES = 256 << 20;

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
  let waitingBytes = 0;
  let closed = false;

  const dismiss = (): void => lanes.splice(0).forEach(({ worker }) => void worker.terminate());
  const idle = setTimeout(() => lanes.every(({ waiting }) => waiting.length === 0) && dismiss(), IDLE_MS).unref();

  // Tasks are dealt out at once, because the main thread may be busy for long stretches.
  async function deal(task: HashTask, bytes: number, name: string): Promise<Uint8Array> {
    let lane = lanes.reduce((least, next) => (next.bytes < least.bytes ? next : least), lanes[0]);
    if (!lane || (lane.bytes >= BYTES_PER_WORKER && lanes.length < mostLanes)) lanes.push((lane = startLane()));
    lane.bytes += bytes;
    lane.worker.postMessage(task);
    const reply = await new Promise<HashReply>((resolve) => lane.waiting.push(resolve));
    if (!closed) idle.refresh();
    if ('failure' in reply) throw new InputError(`${name}: ${reply.failure}`);
    return reply.digests;
  }

  async function md5Bytes({ source, offset, length }: Md5Claim): Promise<Uint8Array> {
    const { path, name } = source;
    seen += length;
    const isWorthSending = (): boolean => !closed && seen >= BYTES_PER_WORKER / 2;
    if (path && isWorthSending()) return deal({ kind: 'md5', path, offset, length }, length, name);
    const bytes = await source.read(offset, length);
    if (!isWorthSending() || waitingBytes > MOST_WAITING_BYTES) return createHash('md5').update(bytes).digest();
    waitingBytes += length;
    return deal({ kind: 'md5 of bytes', bytes }, length, name).finally(() => (waitingBytes -= length));
  }

  const md5 = async (claim: Md5Claim): Promise<string> => Buffer.from(await md5Bytes(claim)).toString('base64');

  async function leaves(source: ByteSource, start: number, count: number): Promise<Uint8Array> {
    const { path, size } = source;
    seen += Math.min(count * CHUNK_BYTES, size - start * CHUNK_BYTES);
    // The first files of a long sweep go to the workers too, once the others have been seen.
    if (seen < BYTES_PER_WORKER / 2) await setImmediate();
    if (closed || !path || seen < BYTES_PER_WORKER / 2) return serial.leaves(source, start, count);
    const replies: Promise<Uint8Array>[] = [];
    for (let first = start; first < start + count; first += CHUNKS_PER_TASK) {
      const chunks = Math.min(CHUNKS_PER_TASK, start + count - first);
      const bytes = Math.min(chunks * CHUNK_BYTES, size - first * CHUNK_BYTES);
      replies.push(deal({ kind: 'tree', path, size, first, count: chunks }, bytes, source.name));
    }
    const all = new Uint8Array(32 * count);
    for (const [task, digests] of (await Promise.all(replies)).entries()) all.set(digests, 32 * CHUNKS_PER_TASK * task);
    return all;
  }

  return hasherOver(leaves, md5, () => {
    closed = true;
    serial.close();
    clearTimeout(idle);
    dismiss();
  });
}
