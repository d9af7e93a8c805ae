// The thread behind node-hasher.ts.
import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';
import { CHUNK_BYTES } from './digest.js';
import type { HashReply, HashTask } from './node-hasher.js';

// Small enough to stay in the processor's cache between the read and the hash.
const buffer = new Uint8Array(256 << 10);

function hashChunks({ path, size, first, count }: HashTask): Uint8Array {
  const leaves = new Uint8Array(32 * count);
  const descriptor = openSync(path, 'r');
  try {
    for (let i = 0; i < count; i++) {
      const hash = createHash('sha256');
      const end = Math.min(size, (first + i + 1) * CHUNK_BYTES);
      for (let offset = (first + i) * CHUNK_BYTES; offset < end;) {
        const got = readSync(descriptor, buffer, 0, Math.min(buffer.length, end - offset), offset);
        if (got === 0) throw new Error('the file became shorter while it was being read');
        hash.update(buffer.subarray(0, got));
        offset += got;
      }
      leaves.set(hash.digest(), 32 * i);
    }
  } finally {
    closeSync(descriptor);
  }
  return leaves;
}

parentPort?.on('message', (task: HashTask) => {
  let reply: HashReply;
  try {
    reply = { leaves: hashChunks(task) };
  } catch (error) {
    reply = { failure: (error as Error).message };
  }
  parentPort?.postMessage(reply);
});
