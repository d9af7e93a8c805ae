// Gathers a run's files, with their digests, in a folder or in memory.
import { concatenate } from '../base/bytes.js';
import { type GrowingDigest, hex, sha256 } from '../base/digest.js';
import type { Host, OutputFolder } from './host.js';
import { isOutputName, type OutputRecord } from './record.js';

/** Web Crypto digests a copy, on another thread. From this size on, making the copy takes as long as the digest. */
const LARGE_BYTES = 32 << 20;

interface GrowingFile {
  size: number;
  pieces?: Uint8Array[];
  /** Once every piece so far is digested and written. */
  digest: Promise<GrowingDigest>;
}

const bytesOf = (content: Uint8Array | string): Uint8Array =>
  typeof content === 'string' ? new TextEncoder().encode(content) : content;

export class Outputs {
  /** What the caller gets back. */
  readonly kept: Record<string, Uint8Array> = {};
  private readonly records = new Map<string, Promise<OutputRecord>>();
  private readonly growing = new Map<string, GrowingFile>();
  private closed = false;

  constructor(
    private readonly host: Pick<Host, 'growingDigest'>,
    private readonly folder?: OutputFolder,
  ) {}

  async add(name: string, content: Uint8Array | string, keep: boolean): Promise<void> {
    this.check(name, !this.growing.has(name));
    const bytes = bytesOf(content);
    if (keep) this.kept[name] = bytes;
    const written = this.folder?.write(name, bytes);
    const digest =
      bytes.length < LARGE_BYTES
        ? sha256(bytes)
        : this.host.growingDigest().then((hash) => hex(hash.update(bytes).digest()));
    const record = Promise.all([digest, written]).then(([sha256]) => ({ name, size: bytes.length, sha256 }));
    this.records.set(name, record);
    await record;
  }

  /** Waits only for the pieces before this one, so that the next can be made while it is written. */
  async append(name: string, content: Uint8Array | string, keep: boolean): Promise<void> {
    this.check(name);
    const bytes = bytesOf(content);
    const file = this.growing.get(name) ?? {
      size: 0,
      pieces: keep ? [] : undefined,
      digest: this.host.growingDigest(),
    };
    this.growing.set(name, file);
    file.size += bytes.length;
    file.pieces?.push(bytes);
    const before = file.digest;
    file.digest = before.then(async (hash) => {
      const written = this.folder?.write(name, bytes);
      hash.update(bytes);
      await written;
      return hash;
    });
    // A failure is reported with the next piece, or by `list`.
    file.digest.catch(() => {});
    await before;
  }

  /** Ends the files that came in pieces. */
  async list(): Promise<OutputRecord[]> {
    for (const [name, { size, pieces, digest }] of this.growing) {
      if (pieces) this.kept[name] = concatenate(pieces);
      this.records.set(
        name,
        digest.then((hash) => ({ name, size, sha256: hex(hash.digest()) })),
      );
    }
    this.growing.clear();
    return Promise.all([...this.records.keys()].sort().map((name) => this.records.get(name)!));
  }

  /** Waits for writes under way, then removes what is not committed. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.allSettled([...this.records.values(), ...[...this.growing.values()].map(({ digest }) => digest)]);
    this.folder?.discard();
  }

  private check(name: string, isFree = true): void {
    if (this.closed) throw new Error(`${name} was written after its run had ended`);
    if (!isOutputName(name) || this.records.has(name) || !isFree)
      throw new Error(`an output cannot be named "${name}"`);
  }
}
