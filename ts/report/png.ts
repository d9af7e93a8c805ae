// Indexed-colour PNG images as data addresses.
import { zlibSync } from 'fflate';

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = byte & 1 ? 0xedb88320 ^ (byte >>> 1) : byte >>> 1;
  return byte;
});

function chunk(type: string, data: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(data.length + 12);
  const view = new DataView(bytes.buffer);
  view.setUint32(0, data.length);
  bytes.set(new TextEncoder().encode(type), 4);
  bytes.set(data, 8);
  let crc = -1;
  for (let i = 4; i < data.length + 8; i++) crc = CRC_TABLE[(crc ^ bytes[i]) & 255] ^ (crc >>> 8);
  view.setInt32(data.length + 8, ~crc);
  return bytes;
}

function pack(line: Uint8Array, to: Uint8Array): void {
  for (let x = 0; x < line.length; x++) to[x >> 1] |= line[x] << (x & 1 ? 0 : 4);
}

/** Noise does not compress, and trying takes a tenth of a second, so large images are stored as they are. */
const LARGEST_COMPRESSED = 100_000;

/** `palette` holds red, green and blue for each value in `pixels`. With 16 colours or fewer, a pixel takes four bits. */
export function pngAddress(width: number, height: number, pixels: Uint8Array, palette: Uint8Array): string {
  const packed = palette.length <= 3 * 16;
  const header = Uint8Array.of(0, 0, 0, 0, 0, 0, 0, 0, packed ? 4 : 8, 3, 0, 0, 0);
  new DataView(header.buffer).setUint32(0, width);
  new DataView(header.buffer).setUint32(4, height);
  const length = 1 + (packed ? Math.ceil(width / 2) : width); // Each line starts with 0, for no filter.
  const lines = new Uint8Array(length * height);
  for (let y = 0; y < height; y++) {
    const line = pixels.subarray(y * width, (y + 1) * width);
    if (packed) pack(line, lines.subarray(y * length + 1));
    else lines.set(line, y * length + 1);
  }
  const parts = [
    Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 13, 10, 26, 10),
    chunk('IHDR', header),
    chunk('PLTE', palette),
    chunk('IDAT', zlibSync(lines, { level: lines.length > LARGEST_COMPRESSED ? 0 : 3 })),
    chunk('IEND', new Uint8Array()),
  ];
  let text = '';
  for (const part of parts)
    for (let at = 0; at < part.length; at += 8192)
      text += String.fromCharCode.apply(null, part.subarray(at, at + 8192) as unknown as number[]);
  return `data:image/png;base64,${btoa(text)}`;
}
