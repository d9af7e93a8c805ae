// NumPy's .npy arrays as tables: a list of numbers, a matrix, or records with named fields.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { range } from '../../numeric/linalg.js';
import { isMissing, numberIn } from './cells.js';
import { type NpyField, npyHeaderBytes, readNpyHeader } from './npy-header.js';
import { Labels, type Table } from './table.js';

const PIECE_BYTES = 1 << 20;
/** The usual types, which these read ten times faster than a DataView. */
const FLOAT_ARRAYS = new Map(Object.entries({ '<f8': Float64Array, '<f4': Float32Array }));

type Reader = (view: DataView, at: number) => number;

function fromHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return (sign * (exponent ? (1024 + fraction) * (1 << (exponent - 1)) : fraction)) / (1 << 24);
}

/** Undefined unless the type is a real number's. */
export function numberReaderOf(type: string): Reader | undefined {
  const little = type[0] !== '>';
  const readers: Record<string, Reader> = {
    f8: (view, at) => view.getFloat64(at, little),
    f4: (view, at) => view.getFloat32(at, little),
    f2: (view, at) => fromHalf(view.getUint16(at, little)),
    i8: (view, at) => Number(view.getBigInt64(at, little)),
    u8: (view, at) => Number(view.getBigUint64(at, little)),
    i4: (view, at) => view.getInt32(at, little),
    u4: (view, at) => view.getUint32(at, little),
    i2: (view, at) => view.getInt16(at, little),
    u2: (view, at) => view.getUint16(at, little),
    i1: (view, at) => view.getInt8(at),
    u1: (view, at) => view.getUint8(at),
    b1: (view, at) => +(view.getUint8(at) !== 0),
  };
  return readers[type.slice(1)];
}

function textReaderOf({ type, size }: NpyField, labels: Labels): Reader {
  const step = type[1] === 'U' ? 4 : 1;
  return (view, at) => {
    let text = '';
    for (let i = at; i < at + size; i += step) {
      const code = step === 4 ? view.getUint32(i, type[0] !== '>') : view.getUint8(i);
      if (code > 0 && code < 0x110000) text += String.fromCodePoint(code);
    }
    return isMissing(text) ? NaN : labels.code(text);
  };
}

/** Fields whose rows lie `stride` bytes apart, and whose offsets count from the file's start, in one pass. */
async function readFields(
  source: ByteSource,
  fields: readonly { field: NpyField; element: Reader; values: Float64Array }[],
  stride: number,
  rows: number,
): Promise<void> {
  const from = fields.reduce((least, { field }) => Math.min(least, field.offset), Infinity);
  const to = fields.reduce((most, { field }) => Math.max(most, field.offset + field.size), 0);
  const step = Math.ceil(PIECE_BYTES / stride);
  for (let first = 0; first < rows; first += step) {
    const count = Math.min(step, rows - first);
    const bytes = await source.read(from + first * stride, (count - 1) * stride + to - from);
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (const { field, element, values } of fields) {
      const at = field.offset - from;
      const Floats = FLOAT_ARRAYS.get(field.type);
      if (!Floats || (bytes.byteOffset + at) % field.size || stride % field.size) {
        for (let i = 0; i < count; i++) values[first + i] = element(view, at + i * stride);
        continue;
      }
      const apart = stride / field.size;
      const floats = new Floats(bytes.buffer as ArrayBuffer, bytes.byteOffset + at, (count - 1) * apart + 1);
      if (apart === 1) values.set(floats, first);
      else for (let i = 0; i < count; i++) values[first + i] = floats[i * apart];
    }
  }
}

/** A column of text, read as the cells of a text table are. */
function numbersInTexts(codes: Float64Array, texts: readonly string[], name: string): Float64Array {
  const numbers = texts.map((text) => numberIn(text, 'point'));
  const bad = texts.findIndex((text, code) => numbers[code] === undefined || text.includes(','));
  if (bad >= 0)
    throw new InputError(`${name}, row ${codes.indexOf(bad)} (from 0): "${texts[bad].slice(0, 60)}" is not a number`);
  return codes.map((code) => numbers[code] ?? NaN);
}

/** `shownName` stands for the file's one column in messages. */
export async function npyTable(source: ByteSource, shownName?: string): Promise<Table> {
  const { shape, fortranOrder, fields: own, itemSize, start } = await readNpyHeader(source);
  const isPlain = own[0]?.name === '';
  const [rows, width = 1] = shape;
  if (rows === undefined || shape.length > (isPlain ? 2 : 1))
    throw new InputError(`${source.name}: the array must have one or two dimensions, or be a list of records`);
  if (rows * width * itemSize > source.size - start || width > source.size)
    throw new InputError(`${source.name}: it is truncated`);
  const [across, stride] = fortranOrder ? [rows * itemSize, itemSize] : [itemSize, width * itemSize];
  const fields = isPlain
    ? range(width).map((j) => ({ ...own[0], name: `col${j + 1}`, offset: start + j * across }))
    : own.map((field) => ({ ...field, offset: start + field.offset }));
  return {
    name: source.name,
    names: fields.map(({ name }) => name),
    async read(places, asText) {
      const columns = places.map((place) => {
        const field = fields[place];
        const labels = 'US'.includes(field.type[1]) ? new Labels() : undefined;
        const element = labels ? textReaderOf(field, labels) : numberReaderOf(field.type);
        if (!element)
          throw new InputError(
            `${source.name}: column ${field.name} holds '${field.type}', not numbers that can be read`,
          );
        return { field, element, labels, values: new Float64Array(rows) };
      });
      const passes = fortranOrder || columns.length === 0 ? columns.map((column) => [column]) : [columns];
      for (const together of passes) await readFields(source, together, stride, rows);
      return columns.map(({ field, values, labels }, k) => {
        if (!labels || asText.has(places[k])) return { values, labels: labels?.list };
        return { values: numbersInTexts(values, labels.list, shownName ?? `${source.name}, column ${field.name}`) };
      });
    },
    place: (row) => `row ${row} (from 0)`,
  };
}

/** Into zeros. NaN is written in one pattern. */
function interleave(values: Float64Array, stored: Float64Array, stride: number): void {
  const words = new Int32Array(stored.buffer, stored.byteOffset);
  for (let i = 0, at = 0; i < values.length; i++, at += stride)
    if (values[i] === values[i]) stored[at] = values[i];
    else words[2 * at + 1] = 0x7ff80000;
}

/** The columns side by side, after a header. */
function fileOf(header: Uint8Array, columns: readonly Float64Array[]): Uint8Array {
  const bytes = new Uint8Array(header.length + columns.length * columns[0].byteLength);
  bytes.set(header);
  const stored = new Float64Array(bytes.buffer, header.length);
  columns.forEach((values, j) => interleave(values, stored.subarray(j), columns.length));
  return bytes;
}

/** An array of the given shape, last index fastest. */
export const npyBytes = (values: Float64Array, shape: readonly number[]): Uint8Array =>
  fileOf(npyHeaderBytes(shape), [values]);

/** A list of texts, in NumPy's type of fixed-width Unicode. */
export function npyTextBytes(texts: readonly string[]): Uint8Array {
  const width = texts.reduce((most, { length }) => Math.max(most, length), 1);
  const header = npyHeaderBytes([texts.length], undefined, `<U${width}`);
  const bytes = new Uint8Array(header.length + 4 * width * texts.length);
  bytes.set(header);
  const letters = new Uint32Array(bytes.buffer, header.length);
  texts.forEach((text, row) =>
    letters.set(
      Array.from(text, (letter) => letter.codePointAt(0) as number),
      row * width,
    ),
  );
  return bytes;
}

/** Records with a field for each column, to follow a header. */
export const npyRows = (columns: readonly Float64Array[]): Uint8Array => fileOf(new Uint8Array(0), columns);
