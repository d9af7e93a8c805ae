// Ties a part to its inputs without reading them whole. A shard digests the chunks that it worked on. The gather puts
// those digests together for run.json, and reads a chunk itself only if no shard vouches for it in the file as it is.
import { CHUNK_BYTES, chunkCount, hex, type InputHasher, sha256 } from '../base/digest.js';
import type { ByteSource, FileSystem } from '../base/source.js';
import type { ByteRange } from '../runtime/runtime.js';
import type { PartRecord } from './part.js';

export type Fingerprint = PartRecord['inputs'][number];

/** Every shard reads every file's header, but would read the whole sweep if that made it digest a chunk of each. */
const HEAD_BYTES = 16 << 10;

const headOf = async (source: ByteSource): Promise<string> =>
  sha256(await source.read(0, Math.min(source.size, HEAD_BYTES)));

/** The runs of consecutive chunks that pass the test. */
function runsOf(chunks: number, passes: (chunk: number) => boolean): { first: number; count: number }[] {
  const runs: { first: number; count: number }[] = [];
  for (let chunk = 0; chunk < chunks; chunk++) {
    if (!passes(chunk)) continue;
    const last = runs.at(-1);
    if (last && last.first + last.count === chunk) last.count++;
    else runs.push({ first: chunk, count: 1 });
  }
  return runs;
}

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
      const { path, size, stamp } = source;
      const amounts = this.amounts.get(path ?? name)!;
      const isWorkedOn = (chunk: number): boolean =>
        2 * amounts[chunk] >= Math.min(CHUNK_BYTES, size - chunk * CHUNK_BYTES);
      const digests = runsOf(amounts.length, isWorkedOn).map(async ({ first, count }) => ({
        first,
        sha256: hex(await hasher.leaves(source, first, count)),
      }));
      const [head, chunks] = await Promise.all([headOf(source), Promise.all(digests)]);
      return { name, path, size, stamp, head, chunks };
    };
    return Promise.all([...this.opened.keys()].sort().map(fingerprint));
  }
}

const bytesOfHex = (text: string): Uint8Array =>
  new Uint8Array(text.length >> 1).map((_, i) => parseInt(text.slice(2 * i, 2 * i + 2), 16));

/** The file's tree digest, and the place of the first fingerprint that is of another file, or −1. */
export async function compareInput(
  source: ByteSource,
  fingerprints: readonly Fingerprint[],
  hasher: InputHasher,
): Promise<{ digest: string; stranger: number }> {
  const count = chunkCount(source.size);
  const [leaves, isKnown] = [new Uint8Array(32 * count), new Uint8Array(count)];
  for (const { stamp, chunks } of fingerprints)
    for (const { first, sha256: text } of stamp !== undefined && stamp === source.stamp ? chunks : []) {
      leaves.set(bytesOfHex(text), 32 * first);
      isKnown.fill(1, first, first + text.length / 64);
    }
  const reading = runsOf(count, (chunk) => !isKnown[chunk]).map(async ({ first, count }) =>
    leaves.set(await hasher.leaves(source, first, count), 32 * first),
  );
  const [present] = await Promise.all([headOf(source), ...reading]);
  const stranger = fingerprints.findIndex(
    ({ size, head, chunks }) =>
      size !== source.size ||
      head !== present ||
      chunks.some(({ first, sha256: text }) => hex(leaves.subarray(32 * first, 32 * first + text.length / 2)) !== text),
  );
  return { digest: await sha256(leaves), stranger };
}
