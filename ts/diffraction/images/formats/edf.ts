// ESRF's data format, in which pyFAI saves masks: "Key = value ;" lines in braces, then plain pixels. It has no geometry.
import { InputError } from '../../../base/errors.js';
import { baseName } from '../../../base/source.js';
import { checkImageSize, plainFormat, textIn, type ImageFile } from '../header.js';
import { PIXEL_BYTES, type PixelType } from '../sweep.js';
import type { StoredFile } from './stored-file.js';

const MAX_HEADER_BYTES = 1 << 16;
const TYPES: [RegExp, PixelType][] = [
  [/^Unsigned(Byte|Char|8)$/i, 'u8'],
  [/^Signed(Byte|Char|8)$/i, 'i8'],
  [/^Unsigned(Short(Integer)?|16)$/i, 'u16'],
  [/^Signed(Short(Integer)?|16)$/i, 'i16'],
  [/^Unsigned(Integer|Long(Integer)?|32)$/i, 'u32'],
  [/^Signed(Integer|Long(Integer)?|32)$/i, 'i32'],
  [/^Float(Value|IEEE32|32)?$/i, 'f32'],
];

export const isEdf = (head: Uint8Array): boolean => /^\s*\{[^}]*\bDim_1\s*=/i.test(textIn(head));

/** Only a file's first image is read. */
export async function readEdf(file: StoredFile): Promise<ImageFile> {
  const { name } = file;
  await file.extendHead(MAX_HEADER_BYTES);
  const { head } = file;
  const end = head.findIndex(
    (byte, at) => byte === 0x0a && (head[at - 1] === 0x7d || (head[at - 1] === 0x0d && head[at - 2] === 0x7d)),
  );
  if (end < 0) throw new InputError(`${name}: truncated or damaged: the EDF header has no end`);
  const text = textIn(head.subarray(0, end));
  const field = (key: string): string => new RegExp(`\\b${key}\\s*=([^;]*);`, 'i').exec(text)?.[1].trim() ?? '';
  const [width, height] = [Number(field('Dim_1')), Number(field('Dim_2'))];
  checkImageSize(name, width, height);
  const type = TYPES.find(([pattern]) => pattern.test(field('DataType')))?.[1];
  if (!type) throw new InputError(`${name}: EDF pixels of type "${field('DataType')}" are not supported`);
  if (!/^(None|NoCompression|)$/i.test(field('Compression')))
    throw new InputError(`${name}: compression within an EDF file is not supported`);
  const header = { width, height, format: plainFormat(type, /^High/i.test(field('ByteOrder'))) };
  const length = width * height * PIXEL_BYTES[type];
  const frames = [file.frame(end + 1, length)];
  // A compressed file would have to be inflated to tell.
  const hasMore = !file.compressed && file.source.size > end + 2 * length;
  return {
    name,
    header,
    frames,
    warnings: hasMore ? [`${baseName(name)} holds more than one image; only the first is read`] : [],
  };
}
