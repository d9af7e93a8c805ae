// The binary and ASCII tables of FITS files (FITS Standard 4.0, section 7).
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { range } from '../../numeric/linalg.js';
import { type Header, numberIn, textIn, type Unit, unitsIn } from '../fits-header.js';
import { chosenTable } from './choose.js';
import { ColumnBuilder, rowPlace } from './column-builder.js';
import { numberReaderOf } from './npy.js';
import type { Table } from './table.js';

const PIECE_BYTES = 1 << 22;
const BYTES: Readonly<Record<string, number>> = {
  L: 1,
  X: 1 / 8,
  B: 1,
  I: 2,
  J: 4,
  K: 8,
  A: 1,
  E: 4,
  D: 8,
  C: 8,
  M: 16,
  P: 8,
  Q: 16,
};
const NUMPY_TYPES: Readonly<Record<string, string>> = { B: '>u1', I: '>i2', J: '>i4', K: '>i8', E: '>f4', D: '>f8' };

/** Gives the cell of the row that starts at `at`. Lists of varying length lie in the heap. */
type CellReader = (view: DataView, at: number, heap: DataView) => unknown;
type ElementsReader = (view: DataView, at: number, count: number, isList: boolean) => unknown;

interface Field {
  name: string;
  /** Undefined for complex numbers. */
  cellAt?: CellReader;
  usesHeap?: boolean;
}

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
const decoder = new TextDecoder('latin1');
function textAt(view: DataView, at: number, length: number): string {
  if (at + length > view.byteLength) throw new RangeError('a text passes the end');
  return decoder
    .decode(new Uint8Array(view.buffer, view.byteOffset + at, length))
    .replace(/\0.*/s, '')
    .trim();
}

const scalingOf = (header: Header, n: number): { scale: number; zero: number } => ({
  scale: numberIn(header, `TSCAL${n}`) ?? 1,
  zero: numberIn(header, `TZERO${n}`) ?? 0,
});

function elementsReaderOf(letter: string, header: Header, n: number): ElementsReader | undefined {
  if (letter === 'A') return textAt;
  const { scale, zero } = scalingOf(header, n);
  const missing = 'BIJK'.includes(letter) ? numberIn(header, `TNULL${n}`) : undefined;
  const stored = numberReaderOf(NUMPY_TYPES[letter] ?? '');
  function element(view: DataView, at: number, i: number): number | null {
    if (letter === 'X') return (view.getUint8(at + (i >> 3)) >> (7 - (i & 7))) & 1;
    if (!stored) return view.getUint8(at + i) === 0 ? null : +(view.getUint8(at + i) === 'T'.charCodeAt(0));
    const value = stored(view, at + i * BYTES[letter]);
    if (value === missing) return null;
    // An unsigned 64-bit number is stored less 2⁶³, where a float has lost its low digits.
    if (letter === 'K' && scale === 1 && Number.isInteger(zero) && zero !== 0)
      return Number(view.getBigInt64(at + 8 * i) + BigInt(zero));
    return zero + scale * value;
  }
  if (!stored && !'LX'.includes(letter)) return undefined;
  return (view, at, count, isList) => {
    if (at + count * BYTES[letter] > view.byteLength) throw new RangeError('a list passes the end');
    return isList ? range(count).map((i) => element(view, at, i)) : element(view, at, 0);
  };
}

function binaryFields({ header, axes }: Unit, count: number, refuse: (cause: string) => never): Field[] {
  let end = 0;
  const fields = range(count).map((j): Field => {
    const form = textIn(header, `TFORM${j + 1}`).toUpperCase();
    const [, repeat, letter, inner] =
      /^(\d*)([LXBIJKAEDCMPQ])([LXBIJKAEDCM]?)/.exec(form) ?? refuse(`TFORM${j + 1} is "${form}"`);
    const elements = Number(repeat || 1);
    const offset = end;
    end += Math.ceil(elements * BYTES[letter]);
    const name = textIn(header, `TTYPE${j + 1}`) || `col${j + 1}`;
    const usesHeap = 'PQ'.includes(letter) && elements > 0;
    const read = elementsReaderOf(usesHeap ? inner : letter, header, j + 1);
    if (!usesHeap) return { name, cellAt: read && ((view, at) => read(view, at + offset, elements, elements !== 1)) };
    const word = numberReaderOf(letter === 'P' ? '>u4' : '>u8') as (view: DataView, at: number) => number;
    const cellAt: CellReader | undefined =
      read &&
      ((view, at, heap) => read(heap, word(view, at + offset + BYTES[letter] / 2), word(view, at + offset), true));
    return { name, cellAt, usesHeap };
  });
  return end === axes[0] ? fields : refuse(`its columns take ${end} bytes, and its rows ${axes[0]}`);
}

function asciiFields({ header, axes }: Unit, count: number, refuse: (cause: string) => never): Field[] {
  return range(count).map((j) => {
    const n = j + 1;
    const form = textIn(header, `TFORM${n}`).toUpperCase();
    const [, letter, width, decimals = '0'] =
      /^([AIFED])(\d+)(?:\.(\d+))?/.exec(form) ?? refuse(`TFORM${n} is "${form}"`);
    const start = (numberIn(header, `TBCOL${n}`) ?? 0) - 1;
    if (!(start >= 0 && start + Number(width) <= axes[0])) refuse(`column ${n} lies outside the rows`);
    const { scale, zero } = scalingOf(header, n);
    const missing = textIn(header, `TNULL${n}`);
    const cellAt: CellReader = (view, at) => {
      const text = textAt(view, at + start, Number(width));
      if (text === '' || text === missing) return null;
      const [, digits, exponent = '0'] = /^([+-]?[\d.]+)(?:[ED]?([+-]?\d+))?$/i.exec(text) ?? [];
      if (letter === 'A' || digits === undefined) return text;
      // As in Fortran, digits without a point have one implied.
      return zero + scale * Number(`${digits}e${Number(exponent) - (digits.includes('.') ? 0 : Number(decimals))}`);
    };
    return { name: textIn(header, `TTYPE${n}`) || `col${n}`, cellAt };
  });
}

/** DATASUM is the ones' complement sum of the data's 32-bit words. */
async function passesChecksum(source: ByteSource, { header, offset, end }: Unit): Promise<boolean> {
  const expected = numberIn(header, 'DATASUM');
  if (expected === undefined) return true;
  const last = Math.min(end, source.size);
  let sum = 0;
  for (let at = offset; at < last; at += PIECE_BYTES) {
    const view = viewOf(await source.read(at, Math.min(PIECE_BYTES, last - at)));
    for (let i = 0; i + 4 <= view.byteLength; i += 4) sum += view.getUint32(i);
    sum %= 0xffffffff;
  }
  return sum === expected % 0xffffffff;
}

/** `wanted` is an extension's name, or its number, with the primary header as 0. */
export async function fitsTable(source: ByteSource, wanted?: string): Promise<Table> {
  const { name } = source;
  const refuse = (cause: string): never => {
    throw new InputError(`${name}: truncated or damaged FITS table: ${cause}`);
  };
  const units = await unitsIn(source);
  const tables = units.filter(
    ({ header }) => /^(BIN|A3D)?TABLE$/.test(textIn(header, 'XTENSION')) && header.ZIMAGE !== true,
  );
  const extensions = tables.map(({ header }) => textIn(header, 'EXTNAME'));
  const labels = extensions.map((label, k) =>
    label && extensions.indexOf(label) === extensions.lastIndexOf(label) ? label : String(units.indexOf(tables[k])),
  );
  const unit =
    tables.find((each) => String(units.indexOf(each)) === wanted) ?? tables[chosenTable(name, labels, wanted)];
  const { header, axes, offset, length } = unit;
  if (header.ZTABLE === true)
    throw new InputError(`${name}: its table is tile-compressed; unpack it with funpack first`);
  const count = numberIn(header, 'TFIELDS') ?? NaN;
  const end = offset + length + (numberIn(header, 'PCOUNT') ?? 0);
  if (axes.length !== 2 || !(axes[0] > 0 && count >= 0 && count < 1000)) refuse('its NAXIS or TFIELDS is not valid');
  if (end > source.size) refuse(`it needs ${end} bytes, and the file has ${source.size}`);
  const fields = (header.XTENSION === 'TABLE' ? asciiFields : binaryFields)(unit, count, refuse);
  const [stride, rows] = axes;

  return {
    name,
    names: fields.map((field) => field.name),
    place: rowPlace,
    async read(places, asText) {
      if (!(await passesChecksum(source, unit)))
        refuse('its data do not agree with DATASUM. If they were edited, renew or remove that keyword');
      const heapStart = offset + (numberIn(header, 'THEAP') ?? length);
      const heap = viewOf(
        await source.read(heapStart, places.some((place) => fields[place].usesHeap) ? end - heapStart : 0),
      );
      const columns = places.map((place) => {
        const { cellAt, name: column } = fields[place];
        if (!cellAt) throw new InputError(`${name}: column ${column} holds complex numbers`);
        return { cellAt, builder: new ColumnBuilder(`${name}, column ${column}`, asText.has(place)) };
      });
      const step = Math.ceil(PIECE_BYTES / stride);
      for (let first = 0; first < rows; first += step) {
        const view = viewOf(await source.read(offset + first * stride, Math.min(step, rows - first) * stride));
        try {
          for (const { cellAt, builder } of columns)
            for (let at = 0; at < view.byteLength; at += stride) builder.push(cellAt(view, at, heap));
        } catch (error) {
          throw error instanceof RangeError ? refuse('a list lies outside the heap') : error;
        }
      }
      return columns.map(({ builder }) => builder.finish());
    },
  };
}
