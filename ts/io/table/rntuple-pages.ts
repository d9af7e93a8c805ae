// The pages and envelopes of an RNTuple (binary format 1.0): checked, inflated and decoded a page at a time.
import { xxhash3 } from 'hash-wasm';
import type { ByteSource } from '../../base/source.js';
import { type ColumnDescription, type Page, R__unzip } from './jsroot.js';
import { numberReaderOf } from './npy.js';

const CHECKSUM_BYTES = 8;
const TYPE = { bit: 0x00, firstSplit: 0x11, lastSplit: 0x1b, truncated: 0x1c, quantised: 0x1d };
/** NumPy's names for the types from 0 on. The split ones repeat those from int16. */
const ELEMENTS = ['', 'u1', 'u1', 'i1', 'u1', 'i2', 'u2', 'i4', 'u4', 'i8', 'u8', 'f2', 'f4', 'f8', 'u4', 'u8'];
const FIRST_INDEX = 0x0e;
const INT16 = 0x05;

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
const isSplit = (type: number): boolean => type >= TYPE.firstSplit && type <= TYPE.lastSplit;
const unsplit = (type: number): number => (isSplit(type) ? type - TYPE.firstSplit + INT16 : type);

/** Whether a column holds the ends of collections. */
export const isIndex = ({ coltype }: ColumnDescription): boolean =>
  [FIRST_INDEX, FIRST_INDEX + 1].includes(unsplit(coltype));

/** The last eight bytes are the XXH3 of the others. */
async function withoutChecksum(bytes: Uint8Array, what: string): Promise<Uint8Array> {
  const content = bytes.subarray(0, -CHECKSUM_BYTES);
  if (BigInt(`0x${await xxhash3(content)}`) !== viewOf(bytes).getBigUint64(content.length, true))
    throw new Error(`${what} fails its checksum`);
  return content;
}

async function inflatedTo(length: number, stored: Uint8Array): Promise<Uint8Array> {
  if (stored.length === length) return new Uint8Array(stored);
  const view = await R__unzip(viewOf(new Uint8Array(stored)), length, true, 0);
  if (!view) throw new Error('a page does not inflate');
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

export async function readEnvelope(
  source: ByteSource,
  offset: number | bigint,
  stored: number | bigint,
  length: number | bigint,
): Promise<DataView> {
  const bytes = await inflatedTo(Number(length), await source.read(Number(offset), Number(stored)));
  await withoutChecksum(bytes, "an RNTuple's description");
  return viewOf(bytes);
}

/** Whole numbers of any number of bits, the lowest first. */
function unpacked(bytes: Uint8Array, count: number, bits: number): Float64Array {
  return new Float64Array(count).map((_, i) => {
    let value = 0;
    for (let bit = (i + 1) * bits - 1; bit >= i * bits; bit--)
      value = 2 * value + ((bytes[bit >>> 3] >> (bit & 7)) & 1);
    return value;
  });
}

/** A split page holds all the first bytes, then all the second ones. Its signed numbers are zigzagged, and its indices are differences. */
function decoded(bytes: Uint8Array, count: number, column: ColumnDescription): Float64Array {
  const { coltype: type, bitsOnStorage: bits, minValue, maxValue } = column;
  if (type === TYPE.bit) return unpacked(bytes, count, 1);
  if (type === TYPE.truncated)
    return Float64Array.from(
      new Float32Array(Uint32Array.from(unpacked(bytes, count, bits), (value) => value << (32 - bits)).buffer),
    );
  if (type === TYPE.quantised)
    return unpacked(bytes, count, bits).map((step) =>
      Math.fround(minValue + (step * (maxValue - minValue)) / (0xffffffff >>> (32 - bits))),
    );
  const element = ELEMENTS[unsplit(type)] ?? '';
  const isZigzag = isSplit(type) && element[0] === 'i';
  const read = numberReaderOf(`<${isZigzag ? `u${element[1]}` : element}`);
  const size = bits / 8;
  if (!read || size !== Number(element[1])) throw new Error(`a column is of type ${type}`);
  const joined = isSplit(type) ? new Uint8Array(bytes.length) : bytes;
  if (isSplit(type))
    for (let byte = 0; byte < size; byte++)
      for (let i = 0; i < count; i++) joined[i * size + byte] = bytes[byte * count + i];
  const view = viewOf(joined);
  const values = new Float64Array(count);
  for (let i = 0; i < count; i++) values[i] = read(view, i * size);
  if (isZigzag) return values.map((value, i) => (joined[i * size] & 1 ? -(value + 1) / 2 : value / 2));
  if (isSplit(type) && isIndex(column)) for (let i = 1; i < count; i++) values[i] += values[i - 1];
  return values;
}

export async function readPage(
  source: ByteSource,
  { numElements, hasChecksum, locator }: Page,
  column: ColumnDescription,
): Promise<Float64Array> {
  const count = Number(numElements);
  const stored = await source.read(Number(locator.offset), locator.size + (hasChecksum ? CHECKSUM_BYTES : 0));
  const content = hasChecksum ? await withoutChecksum(stored, 'a page') : stored;
  return decoded(await inflatedTo(Math.ceil((count * column.bitsOnStorage) / 8), content), count, column);
}
