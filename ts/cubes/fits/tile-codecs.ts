// The lossless codes of compressed tiles (FITS Standard 4.0, section 10.4). Each throws a RangeError on damaged bytes.
import { gunzipSync } from 'fflate';

/** For pixels of 1, 2 and 4 bytes: the bits that give a block's split, and the split that marks a block as uncoded. */
const RICE_FORMS: Record<number, [number, number]> = { 1: [3, 6], 2: [4, 14], 4: [5, 25] };

/** Differences of neighbouring pixels in blocks, each as a unary high part and a binary low part. */
export function decodeRice(bytes: Uint8Array, count: number, bytesEach: number, blockSize: number): Int32Array {
  if (!(bytesEach in RICE_FORMS && blockSize >= 1)) throw new RangeError('its Rice parameters are not valid');
  const [splitBits, uncoded] = RICE_FORMS[bytesEach];
  const pixelBits = 8 * bytesEach;
  let at = 0;
  /** The 25 or more bits from `at`, at the top of a word. */
  function ahead(): number {
    const i = at >>> 3;
    if (i >= bytes.length) throw new RangeError('its Rice code is cut short');
    return ((bytes[i] << 24) | (bytes[i + 1] << 16) | (bytes[i + 2] << 8) | bytes[i + 3]) << (at & 7);
  }
  function take(bits: number): number {
    if (bits === 0) return 0;
    if (bits > 24) return (take(bits - 16) << 16) | take(16);
    const value = ahead() >>> (32 - bits);
    at += bits;
    return value;
  }
  function takeUnary(): number {
    const start = at;
    for (let zeros = 24; zeros === 24; at += zeros) zeros = Math.min(Math.clz32(ahead()), 24);
    return at++ - start;
  }
  const pixels = new Int32Array(count);
  let last = take(pixelBits);
  for (let first = 0; first < count; first += blockSize) {
    const split = take(splitBits) - 1;
    for (let i = first; i < Math.min(first + blockSize, count); i++) {
      const folded = split < 0 ? 0 : split === uncoded ? take(pixelBits) : (takeUnary() << split) | take(split);
      last = (last + ((folded >>> 1) ^ -(folded & 1))) | 0;
      pixels[i] = last;
    }
  }
  return pixels;
}

/** IRAF's line lists, for masks: instructions of 16 bits that write runs of zeros and of a current value. */
export function decodePlio(bytes: Uint8Array, count: number): Int32Array {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const word = (i: number): number => view.getInt16(2 * i);
  const [first, end] = word(2) > 0 ? [3, word(2)] : [word(1), (word(4) << 15) + word(3)];
  const pixels = new Int32Array(count);
  for (let i = first, at = 0, value = 1; i < end && at < count; i++) {
    const instruction = word(i) >> 12;
    const data = word(i) & 4095;
    if (instruction === 1) value = (word(++i) << 12) + data;
    if (instruction === 2 || instruction === 6) value += data;
    if (instruction === 3 || instruction === 7) value -= data;
    if (instruction === 0) at += data;
    if (instruction === 4) pixels.fill(value, at, (at += data));
    if (instruction === 5) pixels[(at += data) - 1] = value;
    if (instruction >= 6) pixels[at++] = value;
  }
  return pixels;
}

/** Gives the big-endian pixels. `shuffled` is for GZIP_2, which stores all their first bytes, then all their second. */
export function decodeGzip(bytes: Uint8Array, count: number, shuffled: boolean): Uint8Array {
  let plain: Uint8Array;
  try {
    plain = gunzipSync(bytes, { out: new Uint8Array(8 * count) });
  } catch (error) {
    throw new RangeError((error as Error).message, { cause: error });
  }
  if (!shuffled) return plain;
  const bytesEach = plain.length / count;
  return plain.map((_, i) => plain[(i % bytesEach) * count + Math.floor(i / bytesEach)]);
}
