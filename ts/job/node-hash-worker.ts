// The thread behind node-hasher.ts.
import { createHash, type Hash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';
import { CHUNK_BYTES } from '../base/digest.js';
import type { HashReply, HashTask } from './node-hasher.js';

// Small enough to stay in the processor's cache between the read and the hash.
const buffer = new Uint8Array(256 << 10);

function hashRange(hash: Hash, path: string, start: number, end: number): Uint8Array {
  const descriptor = openSync(path, 'r');
  try {
    for (let offset = start; offset < end;) {
      const got = readSync(descriptor, buffer, 0, Math.min(buffer.length, end - offset), offset);
      if (got === 0) throw new Error('the file became shorter while it was being read');
      hash.update(buffer.subarray(0, got));
      offset += got;
    }
  } finally {
    closeSync(descriptor);
  }
  return hash.digest();
}

function digestsOf(task: HashTask): Uint8Array {
  if (task.kind === 'md5 of bytes') return createHash('md5').update(task.bytes).digest();
  if (task.kind === 'md5') return hashRange(createHash('md5'), task.path, task.offset, task.offset + task.length);
  const leaves = new Uint8Array(32 * task.count);
  for (let i = 0; i < task.count; i++) {
    const start = (task.first + i) * CHUNK_BYTES;
    leaves.set(hashRange(createHash('sha256'), task.path, start, Math.min(task.size, start + CHUNK_BYTES)), 32 * i);
  }
  return leaves;
}

parentPort?.on('message', (task: HashTask) => {
  let reply: HashReply;
  try {
    reply = { digests: digestsOf(task) };
  } catch (error) {
    reply = { failure: (error as Error).message };
  }
  parentPort?.postMessage(reply);
});
