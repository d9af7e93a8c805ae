// The binary arrays of a CBF file, each with a MIME header of its own, and the frame that they make together.
import { InputError } from '../../../base/errors.js';
import { checkImageSize, plainFormat, textIn } from '../header.js';
import { type Frame, frameBytes, PIXEL_BYTES, type PixelFormat, type PixelType } from '../sweep.js';
import { type PackedArray, unpack } from './cbf-packed.js';
import type { StoredFile } from './stored-file.js';

export const BINARY_BOUNDARY = '--CIF-BINARY-FORMAT-SECTION--';
/** An escape to 64 bits takes 1 + 2 + 4 + 8 bytes. */
const MAX_BYTES_PER_PIXEL = 15;
/** Six bits stand for at most 128 packed pixels. */
const MOST_PACKED_IN_A_BYTE = 171;
/** Enough for the padding after an array, and the MIME header of the next. */
const BETWEEN_ARRAYS = 1 << 14;

export interface CbfArray {
  width: number;
  /** Of one layer. */
  height: number;
  layers: number;
  /** A packed array counts as raw, which it is once the host has decoded it. */
  format: PixelFormat;
  packed?: PackedArray;
  offset: number;
  length: number;
  md5?: string;
}

/** Where the pixels start, or −1. They follow 0C 1A 04 D5, of which some writers leave out the first. */
export function startOfPixels(bytes: Uint8Array): number {
  for (let at = bytes.indexOf(0xd5); at >= 0; at = bytes.indexOf(0xd5, at + 1))
    if (bytes[at - 1] === 0x04 && bytes[at - 2] === 0x1a) return at + 1;
  return -1;
}

function pixelType(name: string, mime: string): PixelType {
  const element = /X-Binary-Element-Type:\s*"?([^"\r\n]*)/i.exec(mime)?.[1] ?? 'unsigned 32-bit integer';
  const [, unsigned, bits, kind] = /^(un)?signed (8|16|32)-bit (integer|real)/i.exec(element) ?? [];
  const type = (kind?.toLowerCase() === 'real' ? `f${bits}` : `${unsigned ? 'u' : 'i'}${bits}`) as PixelType;
  if (!(type in PIXEL_BYTES)) throw new InputError(`${name}: CBF pixels of type "${element}" are not supported`);
  return type;
}

function encodingOf(
  name: string,
  mime: string,
  shape: Pick<CbfArray, 'width' | 'height' | 'layers'>,
): Pick<CbfArray, 'format' | 'packed'> {
  const type = pixelType(name, mime);
  const conversion = /conversions\s*=\s*"?x-CBF_(\w+)/i.exec(mime)?.[1].toUpperCase() ?? 'NONE';
  if (conversion === 'NONE') return { format: plainFormat(type, /Byte-Order:\s*BIG/i.test(mime)) };
  if (conversion === 'BYTE_OFFSET' && type !== 'f32')
    return { format: { ...plainFormat(type), encoding: 'byte-offset' } };
  if (conversion !== 'PACKED' && conversion !== 'PACKED_V2')
    throw new InputError(
      `${name}: the CBF compression ${conversion} is not supported; only BYTE_OFFSET, PACKED, PACKED_V2 and none are`,
    );
  const packed = {
    ...shape,
    bytes: PIXEL_BYTES[type],
    isVersion2: conversion === 'PACKED_V2',
    isFlat: /"flat"/i.test(mime),
    areLayersUnrelated: /"uncorrelated_sections"/i.test(mime),
  };
  return { format: plainFormat(type), packed };
}

/** The fewest bytes that can hold an array's pixels. */
export function leastBytes({ width, height, layers, format, packed }: Omit<CbfArray, 'offset' | 'length'>): number {
  const pixels = width * height * layers;
  if (packed) return pixels / MOST_PACKED_IN_A_BYTE;
  return format.encoding === 'raw' ? pixels * PIXEL_BYTES[format.type] : pixels;
}

export function describeArray(name: string, mime: string, offset: number): CbfArray {
  const fields = new Map(
    Array.from(mime.matchAll(/X-Binary-([-\w]+):\s*(\S+)/gi), (match) => [match[1].toLowerCase(), match[2]]),
  );
  const field = (key: string): number => {
    const value = fields.get(key.toLowerCase());
    if (value === undefined) throw new InputError(`${name}: the CBF header has no X-Binary-${key}`);
    return Number(value);
  };
  const [width, height, length] = ['Size-Fastest-Dimension', 'Size-Second-Dimension', 'Size'].map(field);
  const layers = Math.max(Math.floor(Number(fields.get('size-third-dimension'))) || 1, 1);
  checkImageSize(name, width, height);
  checkImageSize(name, width, height * layers);
  const pixels = width * height * layers;
  const size = `${width} × ${height * layers}`;
  if (fields.has('number-of-elements') && field('Number-of-Elements') !== pixels)
    throw new InputError(`${name}: the CBF header gives ${field('Number-of-Elements')} pixels for ${size}`);
  const array = { width, height, layers, ...encodingOf(name, mime, { width, height, layers }) };
  if (!(Number.isInteger(length) && length >= leastBytes(array) && length <= 64 + pixels * MAX_BYTES_PER_PIXEL))
    throw new InputError(`${name}: truncated or damaged: ${length} bytes cannot hold ${size} pixels`);
  // Some writers leave the digest empty, or fill it with a stand-in that is none.
  const md5 = /^Content-MD5:[ \t]*([A-Za-z0-9+/]{22}==)/im.exec(mime)?.[1];
  return { ...array, offset, length, md5 };
}

/** All of a file's arrays in the order of `ids`, given its first. `before` is the text that leads up to that one. */
export async function arraysOf(
  file: StoredFile,
  first: CbfArray,
  before: string,
  ids: readonly string[],
): Promise<CbfArray[]> {
  const { name } = file;
  const idIn = (text: string): string | undefined => text.split(/\s+/).findLast((word) => ids.includes(word));
  const arrays = new Map([[idIn(before), first]]);
  for (let last = first, read = 1; read < ids.length; read++) {
    const end = last.offset + last.length;
    const between = await file.restReader()(end, BETWEEN_ARRAYS);
    const start = startOfPixels(between);
    if (start < 0) break;
    const text = textIn(between.subarray(0, start));
    last = describeArray(name, text.slice(text.lastIndexOf(BINARY_BOUNDARY)), end + start);
    arrays.set(idIn(text), last);
  }
  const shapeOf = ({ width, height, layers, format }: CbfArray): string =>
    JSON.stringify([width, height, layers, format]);
  return ids.map((id) => {
    const array = arrays.get(id);
    if (!array) throw new InputError(`${name}: truncated or damaged: it lacks the pixels of the array ${id}`);
    if (shapeOf(array) !== shapeOf(first) || array.format.encoding !== 'raw')
      throw new InputError(`${name}: its arrays must be alike in size and type, and either packed or plain`);
    return array;
  });
}

/** The arrays and their layers, one below the other. */
export function frameOf(file: StoredFile, arrays: readonly CbfArray[]): Frame {
  const { name } = file;
  const stored = arrays.map(({ offset, length, md5 }) => file.frame(offset, length, md5));
  if (arrays.length === 1 && !arrays[0].packed) return stored[0];
  const { width, height, layers, format } = arrays[0];
  const each = width * height * layers * PIXEL_BYTES[format.type];
  async function assemble(): Promise<Uint8Array> {
    const frame = new Uint8Array(each * arrays.length);
    for (const [i, { packed }] of arrays.entries()) {
      const bytes = await frameBytes(stored[i]);
      frame.set(packed ? unpack(name, bytes, packed) : bytes.subarray(0, each), i * each);
    }
    return frame;
  }
  return { name, length: each * arrays.length, assemble };
}
