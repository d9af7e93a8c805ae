// Object headers, and the messages in them that describe values and links.
import { Cursor, textOf, type Space } from './space.js';
import { globalHeapObject } from './trees.js';

export const MESSAGE = {
  dataspace: 0x01,
  linkInfo: 0x02,
  datatype: 0x03,
  oldFillValue: 0x04,
  fillValue: 0x05,
  link: 0x06,
  externalFiles: 0x07,
  layout: 0x08,
  groupInfo: 0x0a,
  filters: 0x0b,
  attribute: 0x0c,
  continuation: 0x10,
  symbolTable: 0x11,
  attributeInfo: 0x15,
} as const;

export interface Message {
  type: number;
  /** The bytes then only say where the message is. */
  shared: boolean;
  bytes: Uint8Array;
}

export async function readObjectHeader(space: Space, address: number): Promise<Message[]> {
  const head = await space.readUpTo(address, 40);
  const isNew = textOf(head.bytes.subarray(0, 4)) === 'OHDR';
  if (!isNew && head.bytes[0] !== 1) space.damaged(`no object at address ${address}`);
  const flags = isNew ? head.skip(5).uint(1) : 0;
  const length = isNew
    ? head.skip((flags & 0x20 ? 16 : 0) + (flags & 0x10 ? 4 : 0)).uint(1 << (flags & 3))
    : head.skip(8).uint(4);
  const blocks = [{ at: address, before: isNew ? head.at : 16, length }];
  const padding = isNew ? (flags & 4 ? 2 : 0) : 3;
  const messages: Message[] = [];
  const visit = space.walk();
  for (const { at, before, length } of blocks) {
    visit(at);
    const block = await (isNew
      ? space.checked("an object's header", at, before, length)
      : space.read(at + before, length));
    while (block.left >= (isNew ? 4 : 5) + padding) {
      const [type, size, shared] = [block.uint(isNew ? 1 : 2), block.uint(2), (block.uint(1) & 2) !== 0];
      const body = block.skip(padding).part(size);
      if (type !== MESSAGE.continuation) messages.push({ type, shared, bytes: body.bytes });
      // A new block has a signature before its messages and a checksum after them.
      else blocks.push({ at: body.address(), before: isNew ? 4 : 0, length: body.length() - (isNew ? 8 : 0) });
    }
  }
  return messages;
}

export async function messageBody(space: Space, { type, shared, bytes }: Message): Promise<Cursor> {
  const body = new Cursor(space, bytes);
  if (!shared) return body;
  const [version, kind] = body.take(2);
  if (version < 2 || (version === 3 && kind !== 2)) space.unsupported('table of shared messages');
  const target = (await readObjectHeader(space, body.address())).find(
    (message) => message.type === type && !message.shared,
  );
  return new Cursor(space, target?.bytes ?? space.damaged('a shared message is missing'));
}

export interface Dataspace {
  shape: number[];
  /** Infinity along an axis that can grow without limit. */
  maxShape: number[];
}

export function parseDataspace(body: Cursor): Dataspace {
  const [version, rank, flags, kind] = body.take(4);
  if (version > 1 && kind === 2) return { shape: [0], maxShape: [0] };
  const shape = body.skip(version === 1 ? 4 : 0).list(rank, () => body.length());
  if (!shape.every(Number.isSafeInteger)) body.space.damaged('a dataset of an absurd size');
  return { shape, maxShape: flags & 1 ? body.list(rank, () => body.length()) : shape };
}

export interface Datatype {
  /** `text` has a fixed length, and `heapText` a varying one. Booleans are enumerations, which count as integers. */
  kind: 'signed' | 'unsigned' | 'float' | 'text' | 'heapText' | 'other';
  size: number;
  bigEndian: boolean;
}

export function parseDatatype(body: Cursor): Datatype {
  const [first, bits] = body.take(4);
  const size = body.uint(4);
  if ((first & 15) === 8 && (body.bytes[body.at] & 15) === 0) return parseDatatype(body);
  const kinds: Record<number, Datatype['kind'] | false> = {
    0: [1, 2, 4, 8].includes(size) && (bits & 8 ? 'signed' : 'unsigned'),
    1: [4, 8].includes(size) && 'float',
    3: size > 0 && 'text',
    9: size > 0 && (bits & 15) === 1 && 'heapText',
  };
  return { kind: kinds[first & 15] || 'other', size, bigEndian: (bits & 1) !== 0 && size > 1 };
}

/** Undefined where the file sets none. */
export function parseFillValue(body: Cursor): Uint8Array | undefined {
  const version = body.uint(1);
  const isSet = version < 3 ? body.skip(2).uint(1) !== 0 : (body.uint(1) & 0x20) !== 0;
  const size = isSet ? body.bounded(4) : 0;
  return size > 0 && size < Infinity ? body.take(size) : undefined;
}

export const product = (values: readonly number[]): number => values.reduce((a, b) => a * b, 1);

/** A small dataset's or an attribute's elements, flattened. Those of a type that is not supported are left out. */
export async function decodeValues(
  space: Space,
  { kind, size, bigEndian }: Datatype,
  bytes: Uint8Array,
): Promise<(number | string)[]> {
  if (kind === 'other') return [];
  const elements = Array.from({ length: Math.floor(bytes.length / size) }, (_, i) =>
    bytes.subarray(i * size, (i + 1) * size),
  );
  if (kind === 'text') return elements.map((element) => textOf(element).trimEnd());
  if (kind === 'heapText') {
    const references = elements.map((element) => new Cursor(space, element));
    return Promise.all(
      references.map(async (reference) => (reference.uint(4) ? textOf((await globalHeapObject(reference)).bytes) : '')),
    );
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const getters = {
    float: { 4: view.getFloat32, 8: view.getFloat64 },
    signed: { 1: view.getInt8, 2: view.getInt16, 4: view.getInt32, 8: view.getBigInt64 },
    unsigned: { 1: view.getUint8, 2: view.getUint16, 4: view.getUint32, 8: view.getBigUint64 },
  };
  const get: (at: number, littleEndian: boolean) => number | bigint = getters[kind][size as 4 | 8];
  return elements.map((_, i) => Number(get.call(view, i * size, !bigEndian)));
}

/** An attribute's name, and the means to read it. */
export function parseAttribute(body: Cursor): [string, () => Promise<(number | string)[]>] {
  const { space } = body;
  const [version, flags] = body.take(2);
  const sizes = body.list(3, () => body.uint(2));
  body.skip(version === 3 ? 1 : 0);
  const [name, datatype, dataspace] = sizes.map((size) => body.take(version === 1 ? 8 * Math.ceil(size / 8) : size));
  const shared = (bit: number): boolean => version > 1 && (flags & bit) !== 0;
  const read = async (): Promise<(number | string)[]> => {
    const type = parseDatatype(
      await messageBody(space, { type: MESSAGE.datatype, shared: shared(1), bytes: datatype }),
    );
    const { shape } = parseDataspace(
      await messageBody(space, { type: MESSAGE.dataspace, shared: shared(2), bytes: dataspace }),
    );
    return decodeValues(space, type, new Cursor(space, body.bytes).skip(body.at).take(product(shape) * type.size));
  };
  return [textOf(name), read];
}

/** A hard link has an address, a soft one a path, and an external one a file too. */
export type Link = { address: number } | { path: string; file?: string };

export function parseLink(body: Cursor): [string, Link] {
  const flags = body.skip(1).uint(1);
  const kind = flags & 8 ? body.uint(1) : 0;
  const name = textOf(body.take(body.skip((flags & 4 ? 8 : 0) + (flags & 16 ? 1 : 0)).uint(1 << (flags & 3))));
  if (kind === 0) return [name, { address: body.address() }];
  const value = body.part(body.uint(2));
  return [name, kind === 1 ? { path: textOf(value.bytes) } : { file: value.skip(1).string(), path: value.string() }];
}
