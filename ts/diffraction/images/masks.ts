// Masks: one byte per pixel, nonzero where the pixel is not to be used.
import { InputError } from '../../base/errors.js';
import type { ImageOverrides } from './options.js';

export interface MaskImage {
  name: string;
  width: number;
  height: number;
  mask: Uint8Array;
}

/** For elements of any size and type. Of little-endian words of 32 bits, only the `bits` count. */
export function nonzeroElements(bytes: Uint8Array, count: number, bits = -1): Uint8Array {
  const size = Math.floor(bytes.length / count);
  const mask = new Uint8Array(count);
  const aligned = bytes.byteOffset % 4 === 0 ? bytes : new Uint8Array(bytes);
  const unit = size % 4 === 0 ? 4 : 1;
  const units = unit === 4 ? new Int32Array(aligned.buffer, aligned.byteOffset, (count * size) / 4) : aligned;
  const perElement = size / unit;
  const end = count * perElement;
  for (let at = 0; at < end; at += 4) {
    // Most elements are zero, so four units are tested at once.
    if (at + 4 <= end && ((units[at] | units[at + 1] | units[at + 2] | units[at + 3]) & bits) === 0) continue;
    for (let i = at; i < Math.min(at + 4, end); i++) if (units[i] & bits) mask[(i / perElement) | 0] = 1;
  }
  return mask;
}

/** Masks are mostly zeros, so they are gone through four pixels at a time. */
function forEachMasked(mask: Uint8Array, visit: (pixel: number) => void): void {
  const words = new Int32Array(mask.buffer, mask.byteOffset & ~3, mask.byteOffset % 4 ? 0 : mask.length >> 2);
  for (let word = 0; word < words.length; word++) {
    if (words[word] === 0) continue;
    for (let i = 4 * word; i < 4 * word + 4; i++) if (mask[i] !== 0) visit(i);
  }
  for (let i = 4 * words.length; i < mask.length; i++) if (mask[i] !== 0) visit(i);
}

/** Masks in `mask` what is masked in `other`, and gives the number of those pixels. */
export function addMask(mask: Uint8Array, other: Uint8Array): number {
  let count = 0;
  forEachMasked(other, (pixel) => (count += mask[pixel] = 1));
  return count;
}

/** The same for a mask of a bit for each pixel, the lowest first. */
export function addPackedMask(mask: Uint8Array, bits: Uint8Array): number {
  let count = 0;
  forEachMasked(bits, (byte) => {
    for (let bit = 0; bit < 8; bit++) if (bits[byte] & (1 << bit)) count += mask[8 * byte + bit] = 1;
  });
  return count;
}

export function unite(one: Uint8Array | undefined, other: Uint8Array | undefined): Uint8Array | undefined {
  if (!one || !other) return one ?? other;
  const both = one.slice();
  addMask(both, other);
  return both;
}

export function countMasked(mask: Uint8Array | undefined = new Uint8Array(0)): number {
  let count = 0;
  forEachMasked(mask, () => count++);
  return count;
}

/** What the flags mask in a frame of this size. A shape covers the pixels whose centres are in it. */
export function userMask(
  width: number,
  height: number,
  flags: ImageOverrides,
  image?: MaskImage,
): Uint8Array | undefined {
  if (image && (image.width !== width || image.height !== height)) {
    throw new InputError(
      `${image.name}: the mask has ${image.width} × ${image.height} pixels, but the frames have ${width} × ${height}`,
    );
  }
  const { maskRectangle = [], maskCircle = [] } = flags;
  if (maskRectangle.length + maskCircle.length === 0) return image?.mask;
  const mask = image?.mask.slice() ?? new Uint8Array(width * height);
  const column = (x: number): number => Math.min(width, Math.max(0, Math.ceil(x - 0.5)));
  const cover = (y: number, from: number, to: number): unknown =>
    mask.fill(1, y * width + column(from), y * width + column(to));
  for (let y = 0; y < height; y++) {
    for (let i = 0; i < maskRectangle.length; i += 4) {
      const [x0, y0, x1, y1] = maskRectangle.slice(i, i + 4);
      if (y + 0.5 >= Math.min(y0, y1) && y + 0.5 < Math.max(y0, y1)) cover(y, Math.min(x0, x1), Math.max(x0, x1));
    }
    for (let i = 0; i < maskCircle.length; i += 3) {
      const [x, centre, radius] = maskCircle.slice(i, i + 3);
      const half = Math.sqrt(radius * radius - (y + 0.5 - centre) * (y + 0.5 - centre));
      if (half > 0) cover(y, x - half, x + half);
    }
  }
  return mask;
}
