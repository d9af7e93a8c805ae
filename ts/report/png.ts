// Indexed-colour PNG images as data addresses.
import { toBase64 } from '@exodus/bytes/base64.js';
import { encode } from 'fast-png';
import { range } from '../numeric/linalg.js';

/** Noise does not compress, and trying takes a tenth of a second, so large images are stored as they are. */
const LARGEST_COMPRESSED = 100_000;
/** Nor does it pay for an image that is hardly larger than its palette, of which a report may have hundreds. */
const SMALLEST_COMPRESSED = 4000;

function twoToAByte(width: number, height: number, pixels: Uint8Array): Uint8Array {
  const rowBytes = Math.ceil(width / 2);
  const packed = new Uint8Array(rowBytes * height);
  for (let y = 0; y < height; y++)
    for (let x = 0; x < width; x++) packed[y * rowBytes + (x >> 1)] |= pixels[y * width + x] << (x & 1 ? 0 : 4);
  return packed;
}

/** `colours` holds red, green and blue for each value in `pixels`. With 16 colours or fewer, a pixel takes four bits. */
export function pngAddress(width: number, height: number, pixels: Uint8Array, colours: Uint8Array): string {
  const palette = range(colours.length / 3).map((i) => [colours[3 * i], colours[3 * i + 1], colours[3 * i + 2]]);
  const depth = palette.length <= 16 ? 4 : 8;
  const data = depth === 4 ? twoToAByte(width, height, pixels) : pixels;
  const png = encode(
    { width, height, data, depth, channels: 1, palette },
    { zlib: { level: data.length > LARGEST_COMPRESSED || data.length < SMALLEST_COMPRESSED ? 0 : 3 } },
  );
  return `data:image/png;base64,${toBase64(png)}`;
}
