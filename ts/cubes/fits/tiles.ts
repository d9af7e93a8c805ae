// A tile-compressed image (FITS Standard 4.0, section 10), presented as the bytes of a plain one.
import { InputError } from '../../base/errors.js';
import { type ByteSource, checkRange } from '../../base/source.js';
import { range, sum } from '../../numeric/linalg.js';
import { type FitsImage, type Header, numberIn, textIn } from './header.js';
import { readTable, type Table } from './table.js';
import { decodeGzip, decodePlio, decodeRice } from './tile-codecs.js';

const CODES = ['RICE_1', 'RICE_ONE', 'GZIP_1', 'GZIP_2', 'PLIO_1', 'NOCOMPRESS'];
/** Decoded tiles are kept up to this many bytes, as neighbouring reads share them. */
const KEPT_BYTES = 1 << 28;
const MAX_TILE_PIXELS = 1 << 28;
/** With SUBTRACTIVE_DITHER_2, this integer stands for exactly zero. */
const EXACT_ZERO = -2147483646;
const DITHERS = 10_000;

/** The standard's own sequence, of Park and Miller. */
function ditherSequence(): Float32Array {
  let seed = 1;
  return new Float32Array(DITHERS).map(() => (seed = (16807 * seed) % 2147483647) / 2147483647);
}

const product = (lengths: readonly number[]): number => lengths.reduce((a, b) => a * b, 1);

function integersOf(bytes: Uint8Array, count: number): Int32Array {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const bytesEach = bytes.length / count;
  if (![1, 2, 4].includes(bytesEach)) throw new RangeError(`it has ${bytes.length} bytes for ${count} pixels`);
  const read = bytesEach === 4 ? view.getInt32 : bytesEach === 2 ? view.getInt16 : view.getUint8;
  return new Int32Array(count).map((_, i) => read.call(view, bytesEach * i));
}

function bigEndian(values: Int32Array | Float64Array, bitpix: number): Uint8Array {
  const bytesEach = Math.abs(bitpix) / 8;
  const view = new DataView(new ArrayBuffer(bytesEach * values.length));
  for (let i = 0, at = 0; i < values.length; i++, at += bytesEach) {
    if (bitpix === -32) view.setFloat32(at, values[i]);
    else if (bitpix === -64) view.setFloat64(at, values[i]);
    else if (bitpix === 64) view.setBigInt64(at, BigInt(values[i]));
    else if (bitpix === 32) view.setInt32(at, values[i]);
    else if (bitpix === 16) view.setInt16(at, values[i]);
    else view.setUint8(at, values[i]);
  }
  return new Uint8Array(view.buffer);
}

/** A tile's bytes in the file. One that could not be quantised has a column and a code of its own. */
interface StoredTile {
  offset: number;
  length: number;
  code: string;
  isExact: boolean;
}

class TileDecoder {
  private readonly dithers = ditherSequence();

  constructor(
    private readonly header: Header,
    private readonly table: Table,
  ) {}

  storedTile(tile: number): StoredTile {
    const places = [
      ['COMPRESSED_DATA', textIn(this.header, 'ZCMPTYPE')],
      ['GZIP_COMPRESSED_DATA', 'GZIP_1'],
      ['UNCOMPRESSED_DATA', 'NOCOMPRESS'],
    ].map(([name, code], n) => ({
      ...(this.table.columns.get(name)?.arrayAt(tile) ?? { offset: 0, length: 0 }),
      code,
      isExact: n > 0,
    }));
    return places.find(({ length }) => length > 0) ?? places[0];
  }

  /** The tile's pixels as a plain image stores them. */
  decode(tile: number, count: number, { code, isExact }: StoredTile, bytes: Uint8Array): Uint8Array {
    const bitpix = numberIn(this.header, 'BITPIX')!;
    const isQuantised = bitpix < 0 && !isExact && Boolean(this.valueOf('ZSCALE', tile));
    let integers: Int32Array;
    if (code === 'PLIO_1') integers = decodePlio(bytes, count);
    else if (code.startsWith('RICE'))
      integers = decodeRice(bytes, count, this.parameter('BYTEPIX') ?? 4, this.parameter('BLOCKSIZE') ?? 32);
    else {
      const plain = code === 'NOCOMPRESS' ? bytes : decodeGzip(bytes, count, code === 'GZIP_2');
      if (!isQuantised && 8 * plain.length === count * Math.abs(bitpix)) return plain;
      integers = integersOf(plain, count);
    }
    if (bitpix < 0 && !isQuantised) throw new RangeError('it holds integers without a ZSCALE');
    return bigEndian(isQuantised ? this.unquantised(tile, integers) : integers, bitpix);
  }

  private unquantised(tile: number, integers: Int32Array): Float64Array {
    const [scale = 1, zero = 0, blank] = ['ZSCALE', 'ZZERO', 'ZBLANK'].map((name) => this.valueOf(name, tile));
    const method = textIn(this.header, 'ZQUANTIZ');
    const isDithered = method.startsWith('SUBTRACTIVE_DITHER');
    const keepsZeros = method === 'SUBTRACTIVE_DITHER_2';
    const values = new Float64Array(integers.length);
    let seed = (tile + (numberIn(this.header, 'ZDITHER0') ?? 1) - 1 + DITHERS) % DITHERS;
    let next = Math.floor(500 * this.dithers[seed]);
    for (let i = 0; i < integers.length; i++) {
      if (integers[i] === blank) values[i] = NaN;
      else if (!(keepsZeros && integers[i] === EXACT_ZERO))
        values[i] = (isDithered ? integers[i] - this.dithers[next] + 0.5 : integers[i]) * scale + zero;
      if (++next < DITHERS) continue;
      seed = (seed + 1) % DITHERS;
      next = Math.floor(500 * this.dithers[seed]);
    }
    return values;
  }

  /** A column gives each tile its own value, and a card gives all of them one. */
  private valueOf(name: string, tile: number): number | undefined {
    return this.table.columns.get(name)?.at(tile) ?? numberIn(this.header, name);
  }

  private parameter(name: string): number | undefined {
    const n = [1, 2, 3, 4].find((each) => textIn(this.header, `ZNAME${each}`).toUpperCase() === name);
    return n && numberIn(this.header, `ZVAL${n}`);
  }
}

/** Part of a row of a tile: `length` pixels from `from` of the tile go to `to` of what is being read. */
interface Piece {
  tile: number;
  from: number;
  to: number;
  length: number;
}

/** The pieces of the image's pixels `first` to before `end`, and the number of pixels in each of their tiles. */
function piecesOf(axes: number[], sides: number[], first: number, end: number): [Piece[], Map<number, number>] {
  const pieces: Piece[] = [];
  const counts = new Map<number, number>();
  for (let pixel = first; pixel < end; pixel += pieces.at(-1)!.length) {
    const piece = { tile: 0, from: 0, to: pixel - first, length: 0 };
    let count = 1;
    for (let axis = 0, rest = pixel, tiles = 1; axis < axes.length; axis++) {
      const place = rest % axes[axis];
      const within = place % sides[axis];
      const side = Math.min(sides[axis], axes[axis] - (place - within));
      if (axis === 0) piece.length = Math.min(side - within, end - pixel);
      piece.tile += (tiles * (place - within)) / sides[axis];
      piece.from += count * within;
      count *= side;
      tiles *= Math.ceil(axes[axis] / sides[axis]);
      rest = (rest - place) / axes[axis];
    }
    pieces.push(piece);
    counts.set(piece.tile, count);
  }
  return [pieces, counts];
}

/** Tiles that lie close together in the file are read at once. */
async function readStored(source: ByteSource, tiles: readonly StoredTile[]): Promise<Uint8Array[]> {
  if (tiles.length === 0) return [];
  const first = tiles.reduce((least, { offset }) => Math.min(least, offset), Infinity);
  const end = tiles.reduce((most, { offset, length }) => Math.max(most, offset + length), 0);
  if (end - first > 4 * sum(tiles.map(({ length }) => length)))
    return Promise.all(tiles.map(({ offset, length }) => source.read(offset, length)));
  const bytes = await source.read(first, end - first);
  return tiles.map(({ offset, length }) => bytes.subarray(offset - first, offset - first + length));
}

/** The data of the image, from offset 0. */
export async function untiled(source: ByteSource, { header, axes, tiles }: FitsImage): Promise<ByteSource> {
  const code = textIn(header, 'ZCMPTYPE');
  if (!CODES.includes(code))
    throw new InputError(
      `${source.name}: its tiles are compressed with ${code}, which is not read; unpack it with funpack`,
    );
  const table = await readTable(source, tiles!);
  const sides = axes.map((length, i) => Math.min(length, numberIn(header, `ZTILE${i + 1}`) ?? (i === 0 ? length : 1)));
  const fits = sides.every((side) => Number.isInteger(side) && side > 0) && product(sides) <= MAX_TILE_PIXELS;
  if (!fits || table.rows !== product(range(axes.length).map((i) => Math.ceil(axes[i] / sides[i]))))
    throw new InputError(
      `${source.name}: ${table.rows} tiles of ${sides.join(' × ')} do not make ${axes.join(' × ')} values`,
    );
  const decoder = new TileDecoder(header, table);
  const bytesEach = Math.abs(numberIn(header, 'BITPIX')!) / 8;
  const mostKept = Math.max(1, KEPT_BYTES / (bytesEach * product(sides) + 256));
  const kept = new Map<number, Uint8Array>();

  async function decodedTiles(counts: Map<number, number>): Promise<Map<number, Uint8Array | undefined>> {
    const decoded = new Map([...counts.keys()].map((tile) => [tile, kept.get(tile)]));
    const missing = [...counts.keys()].filter((tile) => !kept.has(tile));
    const stored = missing.map((tile) => decoder.storedTile(tile));
    for (const [n, bytes] of (await readStored(source, stored)).entries()) {
      const tile = missing[n];
      try {
        decoded.set(tile, decoder.decode(tile, counts.get(tile)!, stored[n], bytes));
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
        throw new InputError(`${source.name}: tile ${tile + 1} is damaged: ${error.message}`, { cause: error });
      }
      if (kept.size >= mostKept) kept.clear();
      kept.set(tile, decoded.get(tile)!);
    }
    return decoded;
  }

  // Reads take turns, so that each finds the tiles that the one before it decoded.
  let last: Promise<unknown> = Promise.resolve();
  async function read(offset: number, length: number): Promise<Uint8Array> {
    checkRange(plain, offset, length);
    const [pieces, counts] = piecesOf(axes, sides, offset / bytesEach, (offset + length) / bytesEach);
    const decoding = last.then(() => decodedTiles(counts));
    last = decoding.catch(() => {});
    const decoded = await decoding;
    const bytes = new Uint8Array(length);
    for (const { tile, from, to, length } of pieces)
      bytes.set(decoded.get(tile)!.subarray(bytesEach * from, bytesEach * (from + length)), bytesEach * to);
    return bytes;
  }
  const plain = { name: source.name, size: bytesEach * product(axes), read };
  return plain;
}
