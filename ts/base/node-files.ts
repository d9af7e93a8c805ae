// The local file system. Reads are synchronous, and hold no descriptor between calls: a sweep has thousands of files,
// and a header read from the page cache takes less time than a trip through Node's thread pool.
import { closeSync, openSync, readdirSync, readSync, statSync, type Stats } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { InputError } from './errors.js';
import { checkRange, memorySource, type ByteSource, type FileSystem } from './source.js';

const CAUSES: Record<string, string> = {
  ENOENT: 'no such file',
  ENOTDIR: 'no such file',
  EACCES: 'permission denied',
  EISDIR: 'is a folder, not a file',
};

function naming<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (error instanceof InputError) throw error;
    const { code, message } = error as NodeJS.ErrnoException;
    throw new InputError(`${path}: ${CAUSES[code ?? ''] ?? message}`, { cause: error });
  }
}

/** Some file systems keep times to the second or two, so a second change within this may not show. */
const TIME_GRAIN_MS = 2000;

function fileSource(name: string, { size, ino, mtimeMs, ctimeMs }: Stats): ByteSource {
  const path = resolve(name);
  const fill = (offset: number, target: Uint8Array): void => {
    const descriptor = openSync(path, 'r');
    try {
      for (let done = 0; done < target.length;) {
        const got = readSync(descriptor, target, done, Math.min(target.length - done, 1 << 30), offset + done);
        if (got === 0) throw new InputError(`${name}: the file became shorter while it was being read`);
        done += got;
      }
    } finally {
      closeSync(descriptor);
    }
  };
  return {
    name,
    size,
    path,
    stamp: Date.now() - ctimeMs > TIME_GRAIN_MS ? [ino, size, mtimeMs, ctimeMs].join(' ') : undefined,
    changed: ctimeMs,
    async read(offset, length) {
      checkRange({ name, size }, offset, length);
      const bytes = new Uint8Array(length);
      naming(name, () => fill(offset, bytes));
      return bytes;
    },
  };
}

function statOrNothing(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

const plain = (buffer: Buffer): Uint8Array => new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.length);

export const nodeFileSystem: FileSystem = {
  async open(path) {
    const stats = naming(path, () => statSync(path));
    if (stats.isDirectory()) throw new InputError(`${path}: ${CAUSES.EISDIR}`);
    if (stats.isFile()) return fileSource(path, stats);
    if (!stats.isFIFO()) throw new InputError(`${path}: not a regular file`);
    // A pipe, as from a shell's <(…), can be read only once.
    const { readFile } = await import('node:fs/promises');
    return memorySource(path, plain(await readFile(path)));
  },
  async list(folder) {
    return naming(folder, () => readdirSync(folder, { withFileTypes: true }))
      .filter(
        (entry) => entry.isFile() || (entry.isSymbolicLink() && statOrNothing(join(folder, entry.name))?.isFile()),
      )
      .map((entry) => join(folder, entry.name))
      .sort();
  },
  isFolder: async (path) => statOrNothing(path)?.isDirectory() ?? false,
  isFile: async (path) => statOrNothing(path)?.isFile() ?? false,
  async gunzip(bytes, { limit, head }) {
    const zlib = await import('node:zlib');
    if (head)
      return plain(zlib.gunzipSync(bytes, { finishFlush: zlib.constants.Z_SYNC_FLUSH, maxOutputLength: limit }));
    // With the whole output as its chunk, zlib's thread needs the main thread only once. gzip's trailer has the size.
    const isGzip = bytes[0] === 0x1f && bytes.length > 4;
    const size = isGzip ? new DataView(bytes.buffer, bytes.byteOffset).getUint32(bytes.length - 4, true) : limit;
    const chunkSize = Math.max(1 << 16, Math.min(size + 1, 1100 * bytes.length, limit + 1, 1 << 28));
    return plain(await promisify(zlib.unzip)(bytes, { chunkSize, maxOutputLength: limit }));
  },
};
