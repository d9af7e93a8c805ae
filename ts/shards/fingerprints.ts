// Ties a part to its inputs without reading them whole: a shard digests the chunks that it worked on, and the gather,
// which digests everything for run.json, compares.
import type { ByteSource, FileSystem } from '../io/source.js';
import { CHUNK_BYTES, chunkCount, type InputHasher, sha256 } from '../runtime/run/digest.js';
import type { ByteRange } from '../runtime/runtime.js';
import type { PartRecord } from './part.js';

export type Fingerprint = PartRecord['inputs'][number];

/** Every shard reads every file's header, but would read the whole sweep if that made it digest a chunk of each. */
const HEAD_BYTES = 16 << 10;

export const headOf = async (source: ByteSource): Promise<string> =>
  sha256(await source.read(0, Math.min(source.size, HEAD_BYTES)));

export class ReadingLog {
  readonly files: FileSystem;
  private readonly opened = new Map<string, ByteSource>();
  /** The bytes read from each chunk, by path or name. */
  private readonly amounts = new Map<string, Float64Array>();

  constructor(base: FileSystem) {
    const open = async (name: string): Promise<ByteSource> => {
      const source = await base.open(name);
      const key = source.path ?? name;
      this.opened.set(name, source);
      if (!this.amounts.has(key)) this.amounts.set(key, new Float64Array(chunkCount(source.size)));
      const read: ByteSource['read'] = (offset, length) => (this.add(key, offset, length), source.read(offset, length));
      return { name: source.name, size: source.size, path: source.path, read };
    };
    this.files = {
      open,
      list: (folder) => base.list(folder),
      isFolder: (path) => base.isFolder(path),
      isFile: (path) => base.isFile(path),
      gunzip: base.gunzip?.bind(base),
    };
  }

  /** What a backend loads is data, however little of a chunk it is. */
  readonly onLoad = (ranges: readonly ByteRange[]): void => {
    for (const { source, offset, length } of ranges) if (source.path) this.add(source.path, offset, length, Infinity);
  };

  private add(key: string, offset: number, length: number, weight = 1): void {
    const amounts = this.amounts.get(key) ?? [];
    const end = Math.min(offset + length, amounts.length * CHUNK_BYTES);
    for (let at = Math.max(0, offset); at < end;) {
      const chunk = Math.floor(at / CHUNK_BYTES);
      const next = Math.min(end, (chunk + 1) * CHUNK_BYTES);
      amounts[chunk] += weight * (next - at);
      at = next;
    }
  }

  fingerprints(hasher: InputHasher): Promise<Fingerprint[]> {
    const fingerprint = async (name: string): Promise<Fingerprint> => {
      const source = this.opened.get(name)!;
      const { path, size } = source;
      const runs: { first: number; count: number }[] = [];
      this.amounts.get(path ?? name)!.forEach((amount, chunk) => {
        if (2 * amount < Math.min(CHUNK_BYTES, size - chunk * CHUNK_BYTES)) return;
        const last = runs.at(-1);
        if (last && last.first + last.count === chunk) last.count++;
        else runs.push({ first: chunk, count: 1 });
      });
      const chunks = runs.map(async (run) => ({
        ...run,
        sha256: await sha256(await hasher.leaves(source, run.first, run.count)),
      }));
      const [head, digested] = await Promise.all([headOf(source), Promise.all(chunks)]);
      return { name, path, size, head, chunks: digested };
    };
    return Promise.all([...this.opened.keys()].sort().map(fingerprint));
  }
}

/** A whole input, as the gather finds it. */
export interface Digested {
  size: number;
  head: string;
  leaves: Uint8Array;
}

export async function matches({ size, head, chunks }: Fingerprint, input: Digested): Promise<boolean> {
  if (size !== input.size || head !== input.head) return false;
  for (const { first, count, sha256: expected } of chunks)
    if ((await sha256(input.leaves.subarray(32 * first, 32 * (first + count)))) !== expected) return false;
  return true;
}
