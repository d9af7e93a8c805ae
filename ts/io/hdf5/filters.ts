// HDF5's filters on the host: for masks and metadata, and for frames in a form that the engines do not decode.
import type { FileSystem } from '../../base/source.js';
import { inflateZlib } from '../compression.js';
import type { Cursor } from './space.js';

export const FILTER = {
  deflate: 1,
  shuffle: 2,
  fletcher32: 3,
  lzf: 32000,
  lz4: 32004,
  bitshuffle: 32008,
  zstd: 32015,
} as const;
/** What bitshuffle's fifth parameter says of the compression that follows. */
export const BITSHUFFLE_LZ4 = 2;
const BITSHUFFLE_ZSTD = 3;

export interface Filter {
  id: number;
  values: number[];
}

export function parseFilters(body: Cursor): Filter[] {
  const [version, count] = body.take(2);
  return body.skip(version === 1 ? 6 : 0).list(count, () => {
    const id = body.uint(2);
    const nameBytes = version === 1 || id >= 256 ? body.uint(2) : 0;
    const valueCount = body.skip(2).uint(2);
    const values = body.skip(nameBytes).list(valueCount, () => body.uint(4));
    if (version === 1 && valueCount % 2) body.skip(4);
    return { id, values };
  });
}

const NAMES: Record<number, string> = {
  4: 'szip',
  5: 'n-bit',
  6: 'scale-offset',
  307: 'bzip2',
  32001: 'Blosc',
  32026: 'Blosc2',
};

/** The name of the first filter that cannot be undone. */
export function unsupportedFilter(filters: readonly Filter[]): string | undefined {
  const known: readonly number[] = Object.values(FILTER);
  const other = filters.find(({ id }) => !known.includes(id));
  if (other) return `filter ${other.id}${other.id in NAMES ? ` (${NAMES[other.id]})` : ''}`;
  return filters.some(({ id, values }) => id === FILTER.bitshuffle && (values[4] ?? 0) > BITSHUFFLE_ZSTD)
    ? 'bitshuffle with an unknown compression'
    : undefined;
}

function check(condition: boolean): void {
  if (!condition) throw new Error('the stream is not sound');
}

/** Copies a match, which may overlap its own output. */
function repeat(out: Uint8Array, at: number, distance: number, count: number): void {
  check(distance > 0 && distance <= at && at + count <= out.length);
  if (count < 32) for (let i = at; i < at + count; i++) out[i] = out[i - distance];
  else
    for (let done = 0; done < count; done += done + distance)
      out.copyWithin(at + done, at - distance, Math.min(at + done, at - distance + count - done));
}

function copy(out: Uint8Array, to: number, stored: Uint8Array, from: number, count: number): void {
  check(from + count <= stored.length && to + count <= out.length);
  if (count < 32) for (let i = 0; i < count; i++) out[to + i] = stored[from + i];
  else out.set(stored.subarray(from, from + count), to);
}

function decodeLz4Block(stored: Uint8Array, out: Uint8Array): void {
  let [from, to] = [0, 0];
  const extended = (count: number): number => {
    for (let more = count === 15 ? 255 : 0; more === 255; count += more) more = stored[from++];
    return count;
  };
  while (from < stored.length) {
    const token = stored[from++];
    const literals = extended(token >> 4);
    copy(out, to, stored, from, literals);
    to += literals;
    if ((from += literals) === stored.length) break;
    const distance = stored[from++] + 256 * stored[from++];
    const matched = extended(token & 15) + 4;
    repeat(out, to, distance, matched);
    to += matched;
  }
  check(to === out.length);
}

type BlockDecoder = (stored: Uint8Array, out: Uint8Array) => void;

/** Zstandard's own library, which checks a frame's checksum if it has one. */
async function zstdDecoder(): Promise<BlockDecoder> {
  const decoder = new (await import('zstddec')).ZSTDDecoder();
  await decoder.init();
  return (stored, out) => {
    // A failure shows as a result of another length.
    const bytes = decoder.decode(stored, out.length);
    check(bytes.length === out.length);
    out.set(bytes);
  };
}

async function decodeZstd(stored: Uint8Array, size: number): Promise<Uint8Array> {
  const out = new Uint8Array(size);
  (await zstdDecoder())(stored, out);
  return out;
}

function decodeLzf(stored: Uint8Array, size: number): Uint8Array {
  const out = new Uint8Array(size);
  let to = 0;
  for (let from = 0; from < stored.length;) {
    const control = stored[from++];
    const count = control < 32 ? control + 1 : 2 + (control >> 5) + (control >= 224 ? stored[from++] : 0);
    if (control < 32) copy(out, to, stored, (from += count) - count, count);
    else repeat(out, to, 256 * (control & 31) + stored[from++] + 1, count);
    to += count;
  }
  return out.subarray(0, to);
}

/** The framing that the LZ4 and bitshuffle filters share: the whole size, the block size, and each block after its length. */
class Blocks {
  private at = 12;
  private readonly view: DataView;
  readonly blockBytes: number;
  constructor(
    private readonly stored: Uint8Array,
    size: number,
  ) {
    this.view = new DataView(stored.buffer, stored.byteOffset, stored.length);
    check(this.view.getBigUint64(0) === BigInt(size));
    this.blockBytes = this.view.getUint32(8);
  }
  next(): Uint8Array {
    const length = this.view.getUint32(this.at);
    return this.stored.subarray(this.at + 4, (this.at += 4 + length));
  }
  rest(): Uint8Array {
    return this.stored.subarray(this.at);
  }
}

function decodeLz4(stored: Uint8Array, size: number): Uint8Array {
  const [blocks, out] = [new Blocks(stored, size), new Uint8Array(size)];
  check(blocks.blockBytes > 0);
  for (let at = 0; at < size; at += blocks.blockBytes) {
    const [block, target] = [blocks.next(), out.subarray(at, at + blocks.blockBytes)];
    if (block.length === target.length) target.set(block);
    else decodeLz4Block(block, target);
  }
  return out;
}

function unshuffleBits(planes: Uint8Array, out: Uint8Array, elementBytes: number): void {
  const planeBytes = planes.length / elementBytes / 8;
  for (let plane = 0; plane < 8 * elementBytes; plane++) {
    for (let column = 0; column < planeBytes; column++) {
      let to = 8 * column * elementBytes + (plane >> 3);
      for (let bits = planes[plane * planeBytes + column]; bits; bits >>= 1, to += elementBytes)
        out[to] |= (bits & 1) << (plane & 7);
    }
  }
}

async function decodeBitshuffle(
  stored: Uint8Array,
  size: number,
  [, , elementBytes, blockElements, compression]: number[],
): Promise<Uint8Array> {
  const blocks = compression >= BITSHUFFLE_LZ4 ? new Blocks(stored, size) : undefined;
  const decodeBlock = compression === BITSHUFFLE_ZSTD ? await zstdDecoder() : decodeLz4Block;
  const group = 8 * elementBytes;
  const blockBytes =
    blocks?.blockBytes || blockElements * elementBytes || Math.max(16, Math.floor(8192 / group)) * group;
  check(blockBytes % group === 0 && (blocks !== undefined || stored.length === size));
  const [out, whole] = [new Uint8Array(size), size - (size % group)];
  const inflated = new Uint8Array(Math.min(blockBytes, whole));
  for (let at = 0; at < whole; at += blockBytes) {
    const length = Math.min(blockBytes, whole - at);
    if (blocks) decodeBlock(blocks.next(), inflated.subarray(0, length));
    unshuffleBits(
      blocks ? inflated.subarray(0, length) : stored.subarray(at, at + length),
      out.subarray(at),
      elementBytes,
    );
  }
  copy(out, whole, blocks?.rest() ?? stored.subarray(whole), 0, size - whole);
  return out;
}

function unshuffleBytes(stored: Uint8Array, elementBytes: number): Uint8Array {
  check(elementBytes > 0 && elementBytes <= stored.length);
  const out = stored.slice();
  const count = Math.floor(stored.length / elementBytes);
  for (let byte = 0; byte < elementBytes; byte++) {
    for (let i = 0; i < count; i++) out[i * elementBytes + byte] = stored[byte * count + i];
  }
  return out;
}

/** Checks Fletcher's sum of big-endian 16-bit words. HDF5 before 1.6.3 stored its halves with their bytes swapped. */
function withoutChecksum(stored: Uint8Array): Uint8Array {
  const bytes = stored.subarray(0, -4);
  const sums = [0, 0];
  for (let i = 0; i < bytes.length; i += 2) {
    sums[0] = (sums[0] + 256 * bytes[i] + (i + 1 < bytes.length ? bytes[i + 1] : 0)) % 0xffff;
    sums[1] = (sums[1] + sums[0]) % 0xffff;
  }
  const view = new DataView(stored.buffer, stored.byteOffset + bytes.length, 4);
  check([true, false].some((order) => sums.every((sum, i) => view.getUint16(2 * i, order) % 0xffff === sum)));
  return bytes;
}

/** Gives exactly `size` bytes, or throws. */
export async function undoFilters(
  fileSystem: FileSystem,
  filters: readonly Filter[],
  stored: Uint8Array,
  size: number,
): Promise<Uint8Array> {
  let bytes = stored;
  for (const [i, { id, values }] of [...filters.entries()].reverse()) {
    const entered = size + 4 * filters.slice(0, i).filter((before) => before.id === FILTER.fletcher32).length;
    if (id === FILTER.deflate) bytes = await inflateZlib(fileSystem, bytes, entered);
    else if (id === FILTER.shuffle) bytes = unshuffleBytes(bytes, values[0]);
    else if (id === FILTER.lzf) bytes = decodeLzf(bytes, entered);
    else if (id === FILTER.lz4) bytes = decodeLz4(bytes, entered);
    else if (id === FILTER.bitshuffle) bytes = await decodeBitshuffle(bytes, entered, values);
    else if (id === FILTER.zstd) bytes = await decodeZstd(bytes, entered);
    else bytes = withoutChecksum(bytes);
  }
  check(bytes.length === size);
  return bytes;
}
