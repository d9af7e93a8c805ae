// A file of one image, which may be compressed as a whole.
import { checkMd5 } from '../../../base/md5.js';
import { type ByteSource, checkRange, type FileSystem, memorySource } from '../../../base/source.js';
import { readContent, readHead } from '../../../io/compression.js';
import { clamp } from '../../../numeric/linalg.js';
import type { Frame } from '../sweep.js';

/** Enough for nearly every header. */
const HEAD_BYTES = 4096;

/**
 * Inflated files, kept for the next pass over the frames. A pass visits them in order, so replacing the oldest would
 * never give a hit: once the cache is full, it keeps what it has.
 */
export class InflatedCache {
  private readonly contents = new Map<ByteSource, Uint8Array>();
  private room = 256 << 20;
  constructor(readonly fileSystem: FileSystem) {}

  async content(source: ByteSource): Promise<Uint8Array> {
    const bytes = this.contents.get(source) ?? (await readContent(this.fileSystem, source, { sparse: true }));
    if (!this.contents.has(source) && bytes.buffer.byteLength <= this.room) {
      this.room -= bytes.buffer.byteLength;
      this.contents.set(source, bytes);
    }
    return bytes;
  }
}

async function inflatedRange(
  cache: InflatedCache,
  source: ByteSource,
  offset: number,
  length: number,
): Promise<Uint8Array> {
  const content = await cache.content(source);
  checkRange({ name: source.name, size: content.length }, offset, length);
  return content.subarray(offset, offset + length);
}

/** Checks a range once, however often it is asked to. */
function md5Checker(
  fileSystem: FileSystem,
  offset: number,
  length: number,
  digest?: string,
): (source: ByteSource) => Promise<void> {
  let checked: Promise<void> | undefined;
  return async (source) => {
    if (digest !== undefined) checked ??= checkMd5(fileSystem, { source, offset, length, digest });
    return checked;
  };
}

/** The frames that this gives do not hold on to it, so that the headers of a long sweep are freed. */
export class StoredFile {
  private constructor(
    readonly source: ByteSource,
    private readonly cache: InflatedCache,
    public head: Uint8Array,
    readonly compressed: boolean,
  ) {}

  static async open(cache: InflatedCache, path: string): Promise<StoredFile> {
    const source = await cache.fileSystem.open(path);
    const { bytes, compression } = await readHead(cache.fileSystem, source, HEAD_BYTES);
    return new StoredFile(source, cache, bytes, compression !== undefined);
  }

  get fileSystem(): FileSystem {
    return this.cache.fileSystem;
  }

  get name(): string {
    return this.source.name;
  }

  /** Makes `head` that long, or the whole file if it is shorter. */
  async extendHead(length: number): Promise<void> {
    if (length > this.head.length) this.head = (await readHead(this.cache.fileSystem, this.source, length)).bytes;
  }

  async read(offset: number, length: number): Promise<Uint8Array> {
    if (offset >= 0 && length >= 0 && offset + length <= this.head.length)
      return this.head.subarray(offset, offset + length);
    return this.reader()(offset, length);
  }

  reader(): ByteSource['read'] {
    return this.compressed ? inflatedRange.bind(null, this.cache, this.source) : this.source.read.bind(this.source);
  }

  /** As `reader`, but it stops at the file's end. */
  restReader(): ByteSource['read'] {
    const { source, cache, compressed } = this;
    return async (offset, most) =>
      compressed
        ? (await cache.content(source)).subarray(offset, offset + most)
        : source.read(Math.min(offset, source.size), clamp(source.size - offset, 0, most));
  }

  /** `md5` is the digest that the file gives for these bytes, in base 64. */
  frame(offset: number, length: number, md5?: string): Frame {
    const { name, source } = this;
    if (!this.compressed) {
      checkRange(source, offset, length);
      return {
        name,
        source,
        offset,
        length,
        check: md5Checker(this.fileSystem, offset, length, md5).bind(null, source),
      };
    }
    const read = this.reader();
    const check = md5Checker(this.fileSystem, 0, length, md5);
    async function assemble(): Promise<Uint8Array> {
      const bytes = await read(offset, length);
      await check(memorySource(name, bytes));
      return bytes;
    }
    return { name, length, assemble };
  }
}
