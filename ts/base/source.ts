// Where input bytes come from: local files, files dropped on a page, or memory.
import { InputError } from './errors.js';

export interface ByteSource {
  /** The path as the user gave it, for messages. */
  readonly name: string;
  readonly size: number;
  /** An absolute path, set only when the bytes are a plain local file, so that the sidecar can read ranges itself. */
  readonly path?: string;
  /** Of a local file: it stays the same only while the file does. Absent if the file was changed a moment ago. */
  readonly stamp?: string;
  /** Of a local file: the time of its last change, in milliseconds. */
  readonly changed?: number;
  /** Exactly `length` bytes, which the caller must not change. A range that passes the end is an InputError. */
  read(offset: number, length: number): Promise<Uint8Array>;
}

/** What a file says of the MD5 digest of some of its bytes. */
export interface Md5Claim {
  source: ByteSource;
  offset: number;
  length: number;
  /** In base 64. */
  digest: string;
}

export interface FileSystem {
  /** The bytes as stored; compression.ts inflates them. A missing or unreadable file is an InputError. */
  open(path: string): Promise<ByteSource>;
  /** The paths of the files directly in a folder, sorted by code unit. */
  list(folder: string): Promise<string[]>;
  isFolder(path: string): Promise<boolean>;
  isFile(path: string): Promise<boolean>;
  /** The platform's decoder of gzip and zlib, which fails beyond `limit` bytes. With `head`, the stream may be cut short. */
  gunzip?(bytes: Uint8Array, options: { limit: number; head?: boolean }): Promise<Uint8Array>;
  /** @internal A run's own file system has this. It throws the mismatch of an earlier claim, if one is known. */
  checkMd5Later?(claim: Md5Claim): void;
}

export function checkRange(source: Pick<ByteSource, 'name' | 'size'>, offset: number, length: number): void {
  const whole = Number.isSafeInteger(offset) && Number.isSafeInteger(length);
  if (whole && offset >= 0 && length >= 0 && offset + length <= source.size) return;
  throw new InputError(
    `${source.name}: truncated or damaged: ${length} bytes are needed at offset ${offset}, but it has ${source.size}`,
  );
}

export function memorySource(name: string, bytes: Uint8Array): ByteSource {
  const source: ByteSource = {
    name,
    size: bytes.length,
    async read(offset, length) {
      checkRange(source, offset, length);
      return bytes.subarray(offset, offset + length);
    },
  };
  return source;
}

export function blobSource(name: string, blob: Blob): ByteSource {
  const source: ByteSource = {
    name,
    size: blob.size,
    async read(offset, length) {
      checkRange(source, offset, length);
      return new Uint8Array(await blob.slice(offset, offset + length).arrayBuffer());
    },
  };
  return source;
}

const lastSeparator = (path: string): number => Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\'));

export const baseName = (path: string): string => path.slice(lastSeparator(path) + 1);

/** The path of `name` in the folder that holds `path`. */
export const sibling = (path: string, name: string): string => path.slice(0, lastSeparator(path) + 1) + name;

/** Files by path, with "/" between folders. The top folder is ".". */
export function memoryFileSystem(files: Iterable<readonly [string, Uint8Array | Blob]>): FileSystem {
  const normal = (path: string): string =>
    path
      .split('/')
      .filter((part) => part !== '' && part !== '.')
      .join('/');
  const prefix = (folder: string): string => (normal(folder) ? `${normal(folder)}/` : '');
  const contents = new Map([...files].map(([path, content]) => [normal(path), content]));
  const under = (folder: string): string[] => [...contents.keys()].filter((path) => path.startsWith(folder));
  return {
    async open(path) {
      const content = contents.get(normal(path));
      if (!content) throw new InputError(`${path}: no such file`);
      return content instanceof Blob ? blobSource(path, content) : memorySource(path, content);
    },
    async list(folder) {
      const start = prefix(folder);
      return under(start)
        .filter((path) => !path.includes('/', start.length))
        .sort();
    },
    isFolder: async (path) => !contents.has(normal(path)) && under(prefix(path)).length > 0,
    isFile: async (path) => contents.has(normal(path)),
  };
}
