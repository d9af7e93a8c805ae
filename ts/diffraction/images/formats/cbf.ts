// Crystallographic Binary Files: a CIF header, a MIME header, and pixels that are plain or byte-offset compressed.
import { InputError } from '../../../base/errors.js';
import { baseName } from '../../../base/source.js';
import {
  checkImageSize,
  textIn,
  overlay,
  panelsRefusal,
  plainFormat,
  type ImageFile,
  type ImageHeader,
} from '../header.js';
import { PIXEL_BYTES, type PixelFormat, type PixelType } from '../sweep.js';
import { parseImgCif } from './imgcif.js';
import { parsePilatusHeader } from './pilatus.js';
import type { StoredFile } from './stored-file.js';

export const BINARY_BOUNDARY = '--CIF-BINARY-FORMAT-SECTION--';
const MAX_HEADER_BYTES = 16 << 20;
/** An escape to 64 bits takes 1 + 2 + 4 + 8 bytes. */
const MAX_BYTES_PER_PIXEL = 15;

export const isCbf = (head: Uint8Array): boolean => /^\s*###\s?CBF/i.test(textIn(head.subarray(0, 32)));

/** The header as text, and where the pixels start. */
async function readHeader(file: StoredFile): Promise<{ text: string; offset: number }> {
  for (let size = file.head.length; ; size *= 4) {
    await file.extendHead(size);
    const { head } = file;
    for (let at = head.indexOf(0xd5); at >= 0; at = head.indexOf(0xd5, at + 1)) {
      // The pixels follow 0C 1A 04 D5, of which some writers leave out the first.
      if (head[at - 1] === 0x04 && head[at - 2] === 0x1a)
        return { text: textIn(head.subarray(0, at - 2)), offset: at + 1 };
    }
    if (/Content-Transfer-Encoding:\s*(?!BINARY)[A-Z][-\w]+\s/i.test(textIn(head))) {
      throw new InputError(`${file.name}: its pixels are encoded as text; only binary CBF is supported`);
    }
    if (head.length < size || size >= MAX_HEADER_BYTES) {
      throw new InputError(`${file.name}: truncated or damaged: no pixel data follow the CBF header`);
    }
  }
}

function pixelFormat(name: string, mime: string): PixelFormat {
  const element = /X-Binary-Element-Type:\s*"?([^"\r\n]*)/i.exec(mime)?.[1] ?? 'unsigned 32-bit integer';
  const [, unsigned, bits, kind] = /^(un)?signed (8|16|32)-bit (integer|real)/i.exec(element) ?? [];
  const type = (kind?.toLowerCase() === 'real' ? `f${bits}` : `${unsigned ? 'u' : 'i'}${bits}`) as PixelType;
  if (!(type in PIXEL_BYTES)) throw new InputError(`${name}: CBF pixels of type "${element}" are not supported`);
  const conversion = /conversions\s*=\s*"?x-CBF_(\w+)/i.exec(mime)?.[1].toUpperCase() ?? 'NONE';
  if (conversion === 'NONE') return plainFormat(type, /Byte-Order:\s*BIG/i.test(mime));
  if (conversion === 'BYTE_OFFSET' && type !== 'f32') return { ...plainFormat(type), encoding: 'byte-offset' };
  throw new InputError(`${name}: the CBF compression ${conversion} is not supported; only BYTE_OFFSET and none are`);
}

/** In base 64. Some writers leave the field empty, or fill it with a stand-in that is no digest. */
const md5In = (mime: string): string | undefined => /^Content-MD5:[ \t]*([A-Za-z0-9+/]{22}==)/im.exec(mime)?.[1];

/** A compressed file would have to be inflated to tell. */
async function hasFurtherImage(file: StoredFile, end: number, leastBytes: number): Promise<boolean> {
  const left = file.compressed ? 0 : file.source.size - end;
  return left > leastBytes && /X-Binary-Size:/i.test(textIn(await file.read(end, Math.min(left, 1 << 16))));
}

export async function readCbf(file: StoredFile): Promise<ImageFile> {
  const { name } = file;
  const { text, offset } = await readHeader(file);
  const boundary = text.lastIndexOf(BINARY_BOUNDARY);
  const cif = text.slice(0, Math.max(boundary, 0));
  const mime = text.slice(cif.length);
  // These come first, so that a detector of several panels is named as such, whatever its pixels are.
  const { stated, countCutoff } = parsePilatusHeader(name, cif);
  const imgCif = /\s_(axis|diffrn_radiation_wavelength|array_structure_list)\./i.test(cif) && parseImgCif(name, cif);
  const fields = new Map(
    Array.from(mime.matchAll(/X-Binary-([-\w]+):\s*(\S+)/gi), (match) => [match[1].toLowerCase(), match[2]]),
  );
  const field = (key: string): number => {
    const value = fields.get(key.toLowerCase());
    if (value === undefined) throw new InputError(`${name}: the CBF header has no X-Binary-${key}`);
    return Number(value);
  };
  const [width, height, length] = ['Size-Fastest-Dimension', 'Size-Second-Dimension', 'Size'].map(field);
  checkImageSize(name, width, height);
  if (fields.has('size-third-dimension') && field('Size-Third-Dimension') > 1)
    throw panelsRefusal(name, `an image of ${field('Size-Third-Dimension')} layers`);
  const pixels = width * height;
  if (fields.has('number-of-elements') && field('Number-of-Elements') !== pixels) {
    throw new InputError(
      `${name}: the CBF header gives ${field('Number-of-Elements')} pixels for ${width} × ${height}`,
    );
  }
  const format = pixelFormat(name, mime);
  const least = format.encoding === 'raw' ? pixels * PIXEL_BYTES[format.type] : pixels;
  if (!(Number.isInteger(length) && length >= least && length <= pixels * MAX_BYTES_PER_PIXEL)) {
    throw new InputError(`${name}: truncated or damaged: ${length} bytes cannot hold ${width} × ${height} pixels`);
  }

  let header: ImageHeader = Object.assign(stated, { width, height, format });
  format.saturation = Math.min(format.saturation, countCutoff ?? Infinity);
  if (imgCif) {
    const { overload, bias, undefinedValue, ...full } = imgCif;
    // The imgCIF part is a beamline's template, whose polarisation is seldom more than the dictionary's example.
    header = overlay(overlay(header, full), { polarisationFraction: stated.polarisationFraction });
    format.saturation = Math.min(format.saturation, (overload ?? Infinity) - 1);
    format.bias = bias;
    if (undefinedValue && undefinedValue > format.saturation)
      format.highest = Math.min(format.highest, undefinedValue - 1);
  }
  const warnings = (await hasFurtherImage(file, offset + length, least))
    ? [`${baseName(name)} holds more than one image; only the first is read`]
    : undefined;
  return { name, header, frames: [file.frame(offset, length, md5In(mime))], warnings };
}
