// The header of NumPy's .npy files, in the format's versions 1.0 to 3.0 (numpy.lib.format).
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';

const MAGIC = '\x93NUMPY';
const ALIGNMENT = 64;
const MOST_DEPTH = 32;

export const isNpy = (head: Uint8Array): boolean => String.fromCharCode(...head.subarray(0, 6)) === MAGIC;

/** A tuple is a list here. */
type Literal = string | number | boolean | Literal[];

export interface NpyField {
  /** Empty for a plain array. A nested field is `outer.inner`, and an element of a list `name[0]`. */
  name: string;
  /** NumPy's code, as in "<f8". */
  type: string;
  /** In bytes, within an element of the array. */
  offset: number;
  size: number;
}

export interface NpyHeader {
  shape: number[];
  /** Whether the first index runs fastest. */
  fortranOrder: boolean;
  fields: NpyField[];
  itemSize: number;
  /** Where the data begin. */
  start: number;
}

const TOKEN = /'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|\d+|True|False|[[\](){}]/gs;
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t' };

const unescaped = (text: string): string =>
  text.replace(/\\(x[\da-f]{2}|u[\da-f]{4}|U000[\da-f]{5}|.)/gs, (_, code: string) =>
    code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
  );

/** The keys and values, in turn, of a Python dictionary. */
function entriesIn(text: string): Literal[] {
  const open: Literal[][] = [[]];
  for (const [token] of text.matchAll(TOKEN)) {
    const list = open[open.length - 1];
    if ('[({'.includes(token)) list.push((open[open.length] = []));
    else if ('])}'.includes(token)) open.pop();
    else if (/^['"]/.test(token)) list.push(unescaped(token.slice(1, -1)));
    else list.push(/^\d/.test(token) ? Number(token) : token === 'True');
    if (open.length === 0 || open.length > MOST_DEPTH) return [];
  }
  return open.length === 1 && Array.isArray(open[0][0]) ? open[0][0] : [];
}

const isShape = (value: unknown): value is number[] => Array.isArray(value) && value.every(Number.isSafeInteger);
const MOST_IN_A_LIST = 4096;

/** Adds a type's fields, and gives its size; NaN if it has none. */
function addFields(type: Literal | undefined, name: string, offset: number, fields: NpyField[]): number {
  if (typeof type === 'string') {
    const [, order, kind, count] = /^([<>|=]?)([a-zA-Z])(\d+)(\[\w+\])?$/.exec(type) ?? [];
    const size = kind === 'O' ? NaN : Number(count) * (kind === 'U' ? 4 : 1);
    // What lies between the fields of aligned records has no name.
    if (kind !== 'V' || /[^.]$/.test(name)) fields.push({ name, type: (order ? '' : '=') + type, offset, size });
    return size;
  }
  if (!Array.isArray(type)) return NaN;
  let size = 0;
  for (const field of type) {
    const [label, inner, shape = []] = Array.isArray(field) ? field : [];
    if (!isShape(shape)) return NaN;
    // A field with a title has both, and its name last.
    const own = `${name && `${name}.`}${[label].flat().at(-1)}`;
    const count = shape.reduce((a, b) => a * b, 1);
    if (shape.length === 0) size += addFields(inner, own, offset + size, fields);
    else if (typeof inner !== 'string' || count > MOST_IN_A_LIST) size += count * addFields(inner, own, 0, []);
    else for (let i = 0; i < count; i++) size += addFields(inner, `${own}[${i}]`, offset + size, fields);
  }
  return size;
}

export async function readNpyHeader(file: Pick<ByteSource, 'name' | 'read'>): Promise<NpyHeader> {
  const head = new DataView(new Uint8Array(await file.read(0, 12)).buffer);
  const [major, minor] = [head.getUint8(6), head.getUint8(7)];
  if (major < 1 || major > 3 || minor > 0)
    throw new InputError(`${file.name}: its .npy format is ${major}.${minor}, and only 1.0 to 3.0 are known`);
  const [textAt, length] = major === 1 ? [10, head.getUint16(8, true)] : [12, head.getUint32(8, true)];
  const entries = entriesIn(new TextDecoder(major < 3 ? 'latin1' : 'utf-8').decode(await file.read(textAt, length)));
  const [type, fortranOrder, shape] = ['descr', 'fortran_order', 'shape'].map((key) =>
    entries.find((_, i) => i % 2 === 1 && entries[i - 1] === key),
  );
  if (type === undefined || typeof fortranOrder !== 'boolean' || !isShape(shape))
    throw new InputError(`${file.name}: its .npy header is damaged`);
  const fields: NpyField[] = [];
  const itemSize = addFields(type, '', 0, fields);
  if (!(itemSize > 0))
    throw new InputError(`${file.name}: it holds Python objects, or a type that is unknown. Save it as numbers`);
  return { shape, fortranOrder, fields, itemSize, start: textAt + length };
}

/** For values of the given shape, last index fastest; or, with `names`, for records of those fields. */
export function npyHeaderBytes(shape: readonly number[], names?: readonly string[], element = '<f8'): Uint8Array {
  const escaped = (character: string): string => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`;
  const field = (name: string): string => `('${name.replace(/[\\'\p{Cc}]/gu, escaped)}', '<f8')`;
  const type = names ? `[${names.map(field).join(', ')}]` : `'${element}'`;
  const text = new TextEncoder().encode(
    `{'descr': ${type}, 'fortran_order': False, 'shape': (${shape.join(', ')},), }`,
  );
  const version = text.some((byte) => byte > 127) ? 3 : text.length < 65000 ? 1 : 2;
  const textAt = version === 1 ? 10 : 12;
  const bytes = new Uint8Array(ALIGNMENT * Math.ceil((textAt + text.length + 1) / ALIGNMENT)).fill(32).fill(10, -1);
  bytes.set([...Array.from(MAGIC, (character) => character.charCodeAt(0)), version, 0]);
  new DataView(bytes.buffer).setUint32(8, bytes.length - textAt, true);
  bytes.set(text, textAt);
  return bytes;
}
