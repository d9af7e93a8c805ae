// CBF's "packed" compressions, after Abrahams (1993), as International Tables volume G, section 5.6.3.2, defines them.
// A pixel's prediction needs its decoded neighbours, so a frame is one chain, and the host decodes it.
import { InputError } from '../../../base/errors.js';

export interface PackedArray {
  width: number;
  height: number;
  layers: number;
  /** Of one pixel: 1, 2 or 4. */
  bytes: number;
  isVersion2: boolean;
  /** Each pixel is predicted by the one before it alone. */
  isFlat: boolean;
  /** A layer's predictions leave out the layer before it. */
  areLayersUnrelated: boolean;
}

/** The count of pixels, their least and greatest value, and a spare word. */
const PREAMBLE_BYTES = 32;
/** The bits of each difference in a run, by its code. The last code stands for whole pixels. */
const WIDTHS = [0, 4, 5, 6, 7, 8, 16];
const WIDTHS_2 = [0, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16];
/** A flat array stores a whole difference in this many bits, whatever its pixels are. */
const FLAT_WIDTH = 65;

/** Reads from the lowest bit of each byte up. Beyond the end there are zeros. */
class Bits {
  position = 8 * PREAMBLE_BYTES;
  constructor(private readonly bytes: Uint8Array) {}

  /** Up to 16 bits. */
  unsigned(count: number): number {
    const at = Math.floor(this.position / 8);
    const word = this.bytes[at] | (this.bytes[at + 1] << 8) | (this.bytes[at + 2] << 16);
    const value = (word >> (this.position % 8)) & ((1 << count) - 1);
    this.position += count;
    return value;
  }

  /** Of more than 32 bits, the lowest 32. */
  signed(count: number): number {
    if (count === 0) return 0;
    if (count <= 16) return (this.unsigned(count) << (32 - count)) >> (32 - count);
    const value = this.unsigned(16) | (this.unsigned(16) << 16);
    this.position += count - 32;
    return value;
  }
}

type Pixels = Uint8Array | Uint16Array | Int32Array;

/** Of the pixel to the left and the three above; at an edge, of two of them. */
function sumOfNeighbours(pixels: Pixels, left: number, above: number, x: number, width: number): number {
  if (x === 0) return pixels[above] + pixels[above + 1];
  if (x === width - 1) return pixels[left] + pixels[above];
  return pixels[left] + pixels[above - 1] + pixels[above] + pixels[above + 1];
}

/** The rounded mean of 1, 2, 4 or 8 decoded neighbours. Their sum wraps around as a pixel does. */
function prediction(pixels: Pixels, i: number, { width, height, bytes, areLayersUnrelated }: PackedArray): number {
  const area = width * height;
  const x = i % width;
  if (i % area < width) return x > 0 ? pixels[i - 1] : (pixels[i - area] ?? 0);
  let total = sumOfNeighbours(pixels, i - 1, i - width, x, width);
  let halvings = x === 0 || x === width - 1 ? 1 : 2;
  if (i >= area && !areLayersUnrelated) {
    // In the layer before, the pixel at the same place stands in for the one to the left.
    total += sumOfNeighbours(pixels, i - area, i - area - width, x, width);
    halvings++;
  }
  const spare = 32 - 8 * bytes;
  return (((total << spare) >> spare) + (1 << (halvings - 1))) >> halvings;
}

/** The pixels, little-endian. */
export function unpack(name: string, stream: Uint8Array, array: PackedArray): Uint8Array {
  const count = array.width * array.height * array.layers;
  const pixels = new (array.bytes === 4 ? Int32Array : array.bytes === 2 ? Uint16Array : Uint8Array)(count);
  const widths = array.isVersion2 ? WIDTHS_2 : WIDTHS;
  const wholeWidth = array.isFlat ? FLAT_WIDTH : 8 * array.bytes;
  const bits = new Bits(stream);
  for (let i = 0; i < count;) {
    const end = Math.min(i + (1 << bits.unsigned(3)), count);
    const width = widths[bits.unsigned(array.isVersion2 ? 4 : 3)] ?? wholeWidth;
    for (; i < end; i++)
      pixels[i] = (array.isFlat ? (pixels[i - 1] ?? 0) : prediction(pixels, i, array)) + bits.signed(width);
    if (bits.position > 8 * stream.length)
      throw new InputError(`${name}: truncated or damaged: its packed stream does not hold ${count} pixels`);
  }
  return new Uint8Array(pixels.buffer);
}
