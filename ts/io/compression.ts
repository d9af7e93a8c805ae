// Files compressed as a whole with gzip or bzip2, recognised by their first bytes and not by their names.
import { concatenate } from '../base/bytes.js';
import { InputError } from '../base/errors.js';
import { memorySource, type ByteSource, type FileSystem } from '../base/source.js';
import { textOfFile } from './text.js';

export type Compression = 'gzip' | 'bzip2';

/** The most that one file may inflate to: 2 GiB, less a page. */
export const MAX_INFLATED_BYTES = 0x7fff0000;

/** Tables, models and reflections shrink 3 to 20 times. A file that claims much more would only fill the memory. */
const MOST_INFLATION = 200;
/** Whatever its ratio, this much is harmless. */
const ALWAYS_INFLATED_BYTES = 64 << 20;

export interface InflateOptions {
  /** For frames, masks and cubes, which may be almost all one value, and so shrink a thousandfold. */
  sparse?: boolean;
}

const limitOf = (storedBytes: number, { sparse }: InflateOptions): number =>
  sparse
    ? MAX_INFLATED_BYTES
    : Math.min(MAX_INFLATED_BYTES, Math.max(ALWAYS_INFLATED_BYTES, MOST_INFLATION * storedBytes));

export function compressionOf(head: Uint8Array): Compression | undefined {
  if (head[0] === 0x1f && head[1] === 0x8b) return 'gzip';
  const isBzip2 = head[0] === 0x42 && head[1] === 0x5a && head[2] === 0x68 && head[3] > 0x30 && head[3] <= 0x39;
  return isBzip2 && (head[4] === 0x31 || head[4] === 0x17) ? 'bzip2' : undefined;
}

export const withoutCompressionSuffix = (name: string): string => name.replace(/\.(gz|bz2)$/i, '');

/** For file systems without a decoder of their own. Like zlib, pako checks a stream's CRC or Adler-32. */
async function portableGunzip(bytes: Uint8Array, options: { limit: number; head?: boolean }): Promise<Uint8Array> {
  const { Inflate, Z_FINISH, Z_SYNC_FLUSH } = await import('pako');
  const parts: Uint8Array[] = [];
  let size = 0;
  const stream = new Inflate();
  stream.onData = (part: Uint8Array): void => {
    size += part.length;
    if (size > options.limit) throw new RangeError('too large');
    parts.push(part);
  };
  stream.push(bytes, options.head ? Z_SYNC_FLUSH : Z_FINISH);
  if (stream.err) throw new Error(stream.msg);
  return concatenate(parts);
}

/** `wanted`: stop once that many bytes are out, and accept a stream that is cut short. */
async function inflate(
  fileSystem: FileSystem,
  name: string,
  bytes: Uint8Array,
  limit: number,
  wanted?: number,
): Promise<Uint8Array> {
  const compression = compressionOf(bytes);
  try {
    if (compression === 'bzip2') return (await import('./bzip2.js')).bunzip2(bytes, limit, wanted);
    return await (fileSystem.gunzip ?? portableGunzip)(bytes, { limit, head: wanted !== undefined });
  } catch (error) {
    if (!(error instanceof RangeError))
      throw new InputError(`${name}: truncated or damaged ${compression} stream (${(error as Error).message})`, {
        cause: error,
      });
    const size = limit === MAX_INFLATED_BYTES ? '2 GiB' : `${MOST_INFLATION} times its size`;
    throw new InputError(`${name}: it inflates to more than ${size}. If that is right, uncompress it first`);
  }
}

/** All of a source's content, inflated if it is compressed. */
export async function readContent(
  fileSystem: FileSystem,
  source: ByteSource,
  options: InflateOptions = {},
): Promise<Uint8Array> {
  if (source.size > MAX_INFLATED_BYTES) throw new InputError(`${source.name}: larger than the limit of 2 GiB`);
  const bytes = await source.read(0, source.size);
  return compressionOf(bytes) ? inflate(fileSystem, source.name, bytes, limitOf(bytes.length, options)) : bytes;
}

/** The first `length` bytes of a source's content, or all of a shorter one, inflating no more than needed. */
export async function readHead(
  fileSystem: FileSystem,
  source: ByteSource,
  length: number,
): Promise<{ bytes: Uint8Array; compression?: Compression }> {
  let stored = await source.read(0, Math.min(source.size, length));
  const compression = compressionOf(stored);
  if (!compression) return { bytes: stored };
  // A bzip2 block, of up to 900 kB, is decoded whole or not at all.
  for (let size = compression === 'bzip2' ? 1 << 20 : length; ; size *= 4) {
    if (size > stored.length) stored = await source.read(0, Math.min(source.size, size));
    const whole = stored.length === source.size;
    const bytes = await inflate(fileSystem, source.name, stored, MAX_INFLATED_BYTES, length);
    if (bytes.length >= length) return { bytes: bytes.subarray(0, length), compression };
    if (whole) return { bytes: await inflate(fileSystem, source.name, stored, MAX_INFLATED_BYTES), compression };
  }
}

/** Opens a file for its content: the file itself if it is plain, otherwise its inflated bytes in memory. */
export async function openContent(fileSystem: FileSystem, path: string, options?: InflateOptions): Promise<ByteSource> {
  const source = await fileSystem.open(path);
  const compressed = compressionOf(await source.read(0, Math.min(source.size, 8)));
  return compressed ? memorySource(source.name, await readContent(fileSystem, source, options)) : source;
}

/** A whole file, inflated if it is compressed. */
export const readFile = async (fileSystem: FileSystem, path: string): Promise<Uint8Array> =>
  readContent(fileSystem, await fileSystem.open(path));

/** A text file in UTF-8, UTF-16 or Windows-1252, without its byte-order mark. */
export async function readText(fileSystem: FileSystem, path: string): Promise<string> {
  return textOfFile(await readFile(fileSystem, path));
}

/** A zlib stream, as in HDF5 and TIFF, of at most `size` bytes. */
export async function inflateZlib(fileSystem: FileSystem, bytes: Uint8Array, size: number): Promise<Uint8Array> {
  return (fileSystem.gunzip ?? portableGunzip)(bytes, { limit: size });
}
