// Greyscale TIFF 6.0, in strips or tiles, with the headers that PILATUS and marCCD detectors put in it.
// A library would decode the pixels on the host. This finds a detector's one plain strip, whose bytes go straight to the backend.
import { InputError } from '../../../base/errors.js';
import { checkImageSize, textIn, MAX_PIXELS, plainFormat, type ImageFile, type ImageHeader } from '../header.js';
import { PIXEL_BYTES, type Frame, type PixelFormat, type PixelType } from '../sweep.js';
import { MARCCD_HEADER_BYTES, MARCCD_TAG, parseMarCcdHeader } from './marccd.js';
import { parsePilatusHeader } from './pilatus.js';
import type { StoredFile } from './stored-file.js';
import { assemblePieces, TIFF_COMPRESSIONS } from './tiff-pieces.js';

const TAG = {
  subfileType: 254,
  width: 256,
  height: 257,
  bitsPerSample: 258,
  compression: 259,
  description: 270,
  stripOffsets: 273,
  samplesPerPixel: 277,
  rowsPerStrip: 278,
  stripByteCounts: 279,
  predictor: 317,
  tileWidth: 322,
  tileHeight: 323,
  tileOffsets: 324,
  tileByteCounts: 325,
  sampleFormat: 339,
};
const MAX_PAGES = 100_000;
const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export function isTiff(head: Uint8Array): boolean {
  return ['II*\0', 'MM\0*', 'II+\0', 'MM\0+'].includes(textIn(head.subarray(0, 4)));
}

/** One image file directory. */
class Directory {
  private readonly entries = new Map<number, number>();
  private readonly view: DataView;
  constructor(
    private readonly file: StoredFile,
    private readonly bytes: Uint8Array,
    readonly littleEndian: boolean,
  ) {
    this.view = viewOf(bytes);
    for (let at = 0; at + 12 <= bytes.length; at += 12) this.entries.set(this.view.getUint16(at, littleEndian), at);
  }

  get next(): number {
    return this.view.getUint32(this.bytes.length - 4, this.littleEndian);
  }
  has(tag: number): boolean {
    return this.entries.has(tag);
  }
  private async value(tag: number): Promise<{ bytes: Uint8Array; size: number }> {
    const at = this.entries.get(tag);
    if (at === undefined) return { bytes: new Uint8Array(0), size: 1 };
    const size = [1, 1, 1, 2, 4][this.view.getUint16(at + 2, this.littleEndian)] ?? 1;
    const length = size * this.view.getUint32(at + 4, this.littleEndian);
    if (length <= 4) return { bytes: this.bytes.subarray(at + 8, at + 8 + length), size };
    if (length > 1 << 24) throw new InputError(`${this.file.name}: damaged: TIFF tag ${tag} claims ${length} bytes`);
    return { bytes: await this.file.read(this.view.getUint32(at + 8, this.littleEndian), length), size };
  }
  async numbers(tag: number): Promise<number[]> {
    const { bytes, size } = await this.value(tag);
    const view = viewOf(bytes);
    const get = size === 4 ? view.getUint32 : size === 2 ? view.getUint16 : view.getUint8;
    return Array.from({ length: bytes.length / size }, (_, i) => get.call(view, i * size, this.littleEndian));
  }
  async number(tag: number, otherwise: number): Promise<number> {
    return (await this.numbers(tag))[0] ?? otherwise;
  }
  async text(tag: number): Promise<string> {
    return textIn((await this.value(tag)).bytes);
  }
}

async function pixelFormat(name: string, page: Directory): Promise<PixelFormat> {
  const [bits, kind] = [await page.number(TAG.bitsPerSample, 1), await page.number(TAG.sampleFormat, 1)];
  if ((await page.number(TAG.samplesPerPixel, 1)) !== 1)
    throw new InputError(`${name}: a colour TIFF is not a detector image`);
  const type = `${' uifu'[kind]}${bits}` as PixelType;
  if (type in PIXEL_BYTES) return plainFormat(type, !page.littleEndian);
  throw new InputError(`${name}: TIFF pixels of ${bits} bits are not supported; 8, 16 and 32 bits are`);
}

async function frameOf(file: StoredFile, page: Directory, { width, height, format }: ImageHeader): Promise<Frame> {
  const { name } = file;
  const tiled = page.has(TAG.tileOffsets);
  const offsets = await page.numbers(tiled ? TAG.tileOffsets : TAG.stripOffsets);
  const lengths = await page.numbers(tiled ? TAG.tileByteCounts : TAG.stripByteCounts);
  const pieceWidth = tiled ? await page.number(TAG.tileWidth, 0) : width;
  const pieceHeight = tiled
    ? await page.number(TAG.tileHeight, 0)
    : Math.min(height, await page.number(TAG.rowsPerStrip, height));
  const [compression, predictor] = [await page.number(TAG.compression, 1), await page.number(TAG.predictor, 1)];
  if (!TIFF_COMPRESSIONS.has(compression) || predictor > 2) {
    throw new InputError(`${name}: TIFF compression ${compression} with predictor ${predictor} is not supported`);
  }
  const pieces = Math.ceil(width / pieceWidth) * Math.ceil(height / pieceHeight);
  if (offsets.length !== pieces || pieceWidth * pieceHeight > MAX_PIXELS) {
    throw new InputError(
      `${name}: damaged: the TIFF lists ${offsets.length} strips or tiles for ${width} × ${height} pixels`,
    );
  }
  const pixelBytes = PIXEL_BYTES[format.type];
  const length = width * height * pixelBytes;
  const inOneRun = offsets.every((offset, i) => offset === offsets[0] + i * pieceHeight * width * pixelBytes);
  if (!tiled && compression === 1 && inOneRun) return file.frame(offsets[0], length);
  const layout = { name, width, height, pieceWidth, pieceHeight, offsets, lengths, compression, predictor, format };
  return { name, length, assemble: assemblePieces.bind(null, file.fileSystem, file.reader(), layout) };
}

async function readHeader(file: StoredFile, page: Directory): Promise<ImageHeader> {
  const [width, height] = [await page.number(TAG.width, 0), await page.number(TAG.height, 0)];
  checkImageSize(file.name, width, height);
  const format = await pixelFormat(file.name, page);
  if (page.has(MARCCD_TAG) || textIn(file.head.subarray(1028, 1032)) === 'MMX\0') {
    return { width, height, format, ...parseMarCcdHeader(await file.read(0, MARCCD_HEADER_BYTES), format) };
  }
  const description = await page.text(TAG.description);
  if (!/^# *(Pixel_size|Detector)/m.test(description)) return { width, height, format };
  const { stated, countCutoff = Infinity } = parsePilatusHeader(file.name, description);
  return { ...stated, width, height, format: { ...format, saturation: Math.min(format.saturation, countCutoff) } };
}

/** Each page of full size is a frame. */
export async function readTiff(file: StoredFile): Promise<ImageFile> {
  const { name } = file;
  const start = viewOf(await file.read(0, 8));
  const littleEndian = start.getUint8(0) === 0x49;
  if (start.getUint16(2, littleEndian) !== 42) throw new InputError(`${name}: BigTIFF is not supported`);
  const frames: Frame[] = [];
  const visited = new Set<number>();
  let header: ImageHeader | undefined;
  for (let at = start.getUint32(4, littleEndian); at !== 0 && !visited.has(at);) {
    if (visited.add(at).size > MAX_PAGES) throw new InputError(`${name}: more than ${MAX_PAGES} TIFF pages`);
    const entries = viewOf(await file.read(at, 2)).getUint16(0, littleEndian);
    const page = new Directory(file, await file.read(at + 2, 12 * entries + 4), littleEndian);
    at = page.next;
    const isThumbnail = (await page.number(TAG.subfileType, 0)) & 1;
    if (isThumbnail && header) continue;
    const own = await readHeader(file, page);
    header ??= own;
    if (own.width !== header.width || own.height !== header.height || own.format.type !== header.format.type) {
      throw new InputError(`${name}: page ${visited.size} differs from the first in its size or type`);
    }
    frames.push(await frameOf(file, page, header));
  }
  if (!header) throw new InputError(`${name}: the TIFF holds no image`);
  return { name, header, frames };
}
