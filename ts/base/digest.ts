// Outputs get a plain SHA-256, which sha256sum can check. Inputs get a tree, whose chunks can be hashed in parallel:
// the SHA-256 of the concatenated SHA-256s of each 4 MiB.
import { portableMd5 } from './md5.js';
import type { Md5Claim } from './source.js';
import type { ByteSource } from './source.js';

export const CHUNK_BYTES = 4 << 20;

export const hex = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');

async function sha256Bytes(bytes: Uint8Array): Promise<Uint8Array> {
  // Browsers withhold Web Crypto from pages served over plain HTTP, and it refuses shared memory.
  if (!globalThis.crypto?.subtle) return (await import('@noble/hashes/sha2')).sha256(bytes);
  const unshared = bytes.buffer instanceof ArrayBuffer ? (bytes as Uint8Array<ArrayBuffer>) : new Uint8Array(bytes);
  return new Uint8Array(await crypto.subtle.digest('SHA-256', unshared));
}

export const sha256 = async (bytes: Uint8Array): Promise<string> => hex(await sha256Bytes(bytes));

/** A SHA-256 of bytes that come in pieces, made on the calling thread. */
export interface GrowingDigest {
  update(bytes: Uint8Array): GrowingDigest;
  digest(): Uint8Array;
}

/** A copy fit for digesting: the sign and payload of a NaN are up to the JavaScript engine and the processor. */
export function withOneNaN(array: Float32Array | Float64Array): Float32Array | Float64Array {
  const copy = array.slice();
  const words = new Uint32Array(copy.buffer);
  const quiet = copy instanceof Float32Array ? [0x7fc00000] : [0, 0x7ff80000];
  for (let i = 0; i < copy.length; i++) if (Number.isNaN(copy[i])) words.set(quiet, quiet.length * i);
  return copy;
}

export const chunkCount = (size: number): number => Math.ceil(size / CHUNK_BYTES);

async function leavesOf(source: ByteSource, first: number, count: number, signal?: AbortSignal): Promise<Uint8Array> {
  const leaves = new Uint8Array(32 * count);
  for (let i = 0; i < count; i++) {
    signal?.throwIfAborted();
    const offset = (first + i) * CHUNK_BYTES;
    leaves.set(await sha256Bytes(await source.read(offset, Math.min(CHUNK_BYTES, source.size - offset))), 32 * i);
  }
  return leaves;
}

export const treeDigest = async (source: ByteSource, signal?: AbortSignal): Promise<string> =>
  sha256(await leavesOf(source, 0, chunkCount(source.size), signal));

/** Makes tree digests beside a running analysis. */
export interface InputHasher {
  digest(source: ByteSource): Promise<string>;
  /** The binary SHA-256s of `count` chunks from chunk `first`, joined. */
  leaves(source: ByteSource, first: number, count: number): Promise<Uint8Array>;
  /** The digest that the claimed bytes have, in base 64. */
  md5(claim: Md5Claim): Promise<string>;
  /** Abandons what is unfinished. */
  close(): void;
}

export const hasherOver = (leaves: InputHasher['leaves'], md5: InputHasher['md5'], close: () => void): InputHasher => ({
  digest: async (source) => sha256(await leaves(source, 0, chunkCount(source.size))),
  leaves,
  md5,
  close,
});

/** One source at a time, on the calling thread. */
export function serialHasher(): InputHasher {
  const closing = new AbortController();
  let last: Promise<unknown> = Promise.resolve();
  const leaves: InputHasher['leaves'] = (source, first, count) => {
    const digests = last.then(() => leavesOf(source, first, count, closing.signal));
    last = digests.catch(() => {});
    return digests;
  };
  return hasherOver(leaves, portableMd5, () => closing.abort());
}
