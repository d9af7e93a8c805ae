// NumPy's .npy arrays (format versions 1 to 3): a list of numbers, a matrix, or records with named fields.
import { InputError } from '../../runtime/errors.js';
import { range } from '../../runtime/linalg.js';
import type { ByteSource } from '../source.js';
import { type Column, Labels, type Table } from './table.js';

const PIECE_BYTES = 1 << 26;

export const isNpy = (head: Uint8Array): boolean => String.fromCharCode(...head.subarray(0, 6)) === '\x93NUMPY';

interface Field {
  name: string;
  /** NumPy's code, as in "<f8". */
  type: string;
  /** Of its first element, and from one to the next, in bytes. */
  offset: number;
  stride: number;
}

const sizeOf = (type: string): number => Number(type.slice(2)) * (type[1] === 'U' ? 4 : 1);

function readerOf({ type }: Field, labels: Labels): ((view: DataView, at: number) => number) | undefined {
  const little = type[0] !== '>';
  const text = (view: DataView, at: number): number => {
    const codes = range(Number(type.slice(2))).map((i) =>
      type[1] === 'U' ? view.getUint32(at + 4 * i, little) : view.getUint8(at + i),
    );
    return labels.code(String.fromCodePoint(...codes.filter((code) => code > 0 && code < 0x110000)));
  };
  const readers: Record<string, (view: DataView, at: number) => number> = {
    f8: (view, at) => view.getFloat64(at, little),
    f4: (view, at) => view.getFloat32(at, little),
    i8: (view, at) => Number(view.getBigInt64(at, little)),
    u8: (view, at) => Number(view.getBigUint64(at, little)),
    i4: (view, at) => view.getInt32(at, little),
    u4: (view, at) => view.getUint32(at, little),
    i2: (view, at) => view.getInt16(at, little),
    u2: (view, at) => view.getUint16(at, little),
    i1: (view, at) => view.getInt8(at),
    u1: (view, at) => view.getUint8(at),
    b1: (view, at) => view.getUint8(at),
  };
  return 'US'.includes(type[1]) ? text : readers[type.slice(1)];
}

async function layoutOf(source: ByteSource): Promise<{ rows: number; fields: Field[] }> {
  const head = new DataView(new Uint8Array(await source.read(0, 12)).buffer);
  const [textAt, length] = head.getUint8(6) === 1 ? [10, head.getUint16(8, true)] : [12, head.getUint32(8, true)];
  const text = new TextDecoder(head.getUint8(6) < 3 ? 'latin1' : 'utf-8').decode(
    (await source.read(textAt, length)).slice(),
  );
  const shape = /'shape':\s*\(([\d,\sL]*)\)/.exec(text)?.[1].match(/\d+/g)?.map(Number) ?? [];
  const plain = /'descr':\s*'([<>|=]\w+)'/.exec(text)?.[1];
  const [rows, columns = 1] = shape;
  const start = textAt + length;
  const refuse = (): never => {
    throw new InputError(
      `${source.name}: the array must have one or two dimensions, or be a list of records of plain fields`,
    );
  };
  if (rows === undefined || shape.length > (plain ? 2 : 1)) refuse();
  if (plain) {
    const size = sizeOf(plain);
    if (!(size * rows * columns <= source.size - start) || columns > source.size)
      throw new InputError(`${source.name}: it is truncated, or holds Python objects`);
    const [across, down] = /'fortran_order':\s*True/.test(text) ? [rows * size, size] : [size, columns * size];
    return {
      rows,
      fields: range(columns).map((j) => ({
        name: `col${j + 1}`,
        type: plain,
        offset: start + j * across,
        stride: down,
      })),
    };
  }
  const list = /'descr':\s*\[(.*)\]/s.exec(text)?.[1] ?? refuse();
  const pair = /\((['"])(.*?)\1,\s*'([<>|=][a-zA-Z]\d+)'\),?\s*/g;
  if (list.replace(pair, '') !== '') refuse();
  let stride = 0;
  const fields = [...list.matchAll(pair)].map(([, , name, type]) => ({
    name,
    type,
    offset: start + (stride += sizeOf(type)) - sizeOf(type),
  }));
  if (stride * rows > source.size - start) throw new InputError(`${source.name}: it is truncated`);
  return { rows, fields: fields.filter(({ name }) => name !== '').map((field) => ({ ...field, stride })) };
}

async function readField(source: ByteSource, field: Field, rows: number, mayBeText: boolean): Promise<Column> {
  const { name, type, offset, stride } = field;
  const labels = new Labels();
  const isText = 'US'.includes(type[1]);
  const element = readerOf(field, labels);
  if (!element || (isText && !mayBeText))
    throw new InputError(`${source.name}: column ${name} holds '${type}', not numbers that can be read`);
  const values = new Float64Array(rows);
  const step = Math.ceil(PIECE_BYTES / stride);
  for (let first = 0; first < rows; first += step) {
    const count = Math.min(step, rows - first);
    const bytes = await source.read(offset + first * stride, (count - 1) * stride + sizeOf(type));
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    if (type === '<f8' && stride === 8) new Uint8Array(values.buffer).set(bytes, 8 * first);
    else for (let i = 0; i < count; i++) values[first + i] = element(view, i * stride);
  }
  return { values, labels: isText ? labels.list : undefined };
}

export async function npyTable(source: ByteSource): Promise<Table> {
  const { rows, fields } = await layoutOf(source);
  return {
    name: source.name,
    names: fields.map(({ name }) => name),
    read: (places, asText) =>
      Promise.all(places.map((place) => readField(source, fields[place], rows, asText.has(place)))),
    place: (row) => `row ${row} (from 0)`,
  };
}

/** Float64 values of the given shape, last index fastest; or, with `names`, that many records of those fields. */
export function npyBytes(values: Float64Array, shape: readonly number[], names?: readonly string[]): Uint8Array {
  const quoted = (name: string): string => `'${name.replace(/[\\'\n\r]/g, '_')}'`;
  const type = names ? `[${names.map((name) => `(${quoted(name)}, '<f8')`).join(', ')}]` : `'<f8'`;
  const text = new TextEncoder().encode(
    `{'descr': ${type}, 'fortran_order': False, 'shape': (${shape.join(', ')},), }`,
  );
  const [version, textAt] = text.length < 65000 && text.every((byte) => byte < 128) ? [1, 10] : [3, 12];
  const start = 64 * Math.ceil((textAt + text.length + 1) / 64);
  const bytes = new Uint8Array(start + values.byteLength).fill(32, 0, start);
  bytes.set([0x93, ...new TextEncoder().encode('NUMPY'), version, 0]);
  new DataView(bytes.buffer).setUint32(8, start - textAt, true);
  bytes.set(text, textAt);
  bytes[start - 1] = 10;
  const stored = new Float64Array(bytes.buffer, start);
  // NaN is written in one pattern.
  for (let i = 0; i < values.length; i++)
    if (values[i] === values[i]) stored[i] = values[i];
    else bytes.set([0xf8, 0x7f], start + 8 * i + 6);
  return bytes;
}
