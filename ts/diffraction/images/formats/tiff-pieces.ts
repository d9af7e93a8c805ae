// Puts a TIFF's strips or tiles together on the host. Detectors write one plain strip; image programs write these.
// geotiff.js cannot stand in: it gives a missing strip as zeros, and inflates without a limit.
import { InputError } from '../../../base/errors.js';
import type { ByteSource, FileSystem } from '../../../base/source.js';
import { inflateZlib } from '../../../io/compression.js';
import { PIXEL_BYTES, type PixelFormat } from '../sweep.js';

/** Fills `target` as far as `stored` goes, and returns the number of bytes. */
type Decoder = (stored: Uint8Array, target: Uint8Array, fileSystem: FileSystem) => number | Promise<number>;

const copy = (stored: Uint8Array, target: Uint8Array): number => {
  target.set(stored.subarray(0, target.length));
  return Math.min(stored.length, target.length);
};

/** A stream that fails its Adler-32 gives nothing. */
const deflate: Decoder = (stored, target, fileSystem) =>
  inflateZlib(fileSystem, stored, target.length).then(
    (bytes) => copy(bytes, target),
    () => 0,
  );

const packBits: Decoder = (stored, target) => {
  let size = 0;
  for (let at = 0; at < stored.length && size < target.length;) {
    const code = stored[at++];
    if (code < 128) size += copy(stored.subarray(at, (at += code + 1)), target.subarray(size));
    else if (code > 128) target.fill(stored[at++], size, (size += 257 - code));
  }
  return size;
};

/** Every string in the table has appeared in the output, so the table holds only where. */
const lzw: Decoder = (stored, target) => {
  const [CLEAR, END] = [256, 257];
  const [starts, lengths] = [new Int32Array(4096), new Int32Array(4096)];
  let [size, next, width, bits, held] = [0, END + 1, 9, 0, 0];
  for (let at = 0; size < target.length;) {
    for (; held < width && at < stored.length; held += 8) bits = (bits << 8) | stored[at++];
    if (held < width) break;
    const code = (bits >>> (held -= width)) & ((1 << width) - 1);
    if (code === END || code >= next) break;
    if (code === CLEAR) {
      [next, width] = [END + 1, 9];
      continue;
    }
    const start = size;
    if (code < CLEAR) target[size++] = code;
    else for (let i = 0; i < lengths[code]; i++) target[size++] = target[starts[code] + i];
    if (next < 4096) [starts[next], lengths[next++]] = [start, size - start + 1];
    if (next === 1 << width && width < 12) width++;
  }
  return size;
};

export const TIFF_COMPRESSIONS = new Map<number, Decoder>([
  [1, copy],
  [5, lzw],
  [8, deflate],
  [32773, packBits],
  [32946, deflate],
]);

interface PieceLayout {
  name: string;
  width: number;
  height: number;
  pieceWidth: number;
  pieceHeight: number;
  offsets: number[];
  lengths: number[];
  compression: number;
  predictor: number;
  format: PixelFormat;
}

/** Undoes horizontal differencing, carrying from byte to byte so that it serves every size and byte order. */
function accumulate(row: Uint8Array, { type, bigEndian }: PixelFormat): void {
  const size = PIXEL_BYTES[type];
  for (let pixel = size; pixel < row.length; pixel += size) {
    for (let byte = 0, carry = 0; byte < size; byte++, carry >>= 8) {
      const at = pixel + (bigEndian ? size - 1 - byte : byte);
      row[at] = carry += row[at] + row[at - size];
    }
  }
}

export async function assemblePieces(
  fileSystem: FileSystem,
  read: ByteSource['read'],
  layout: PieceLayout,
): Promise<Uint8Array> {
  const { width, height, pieceWidth, pieceHeight, format } = layout;
  const size = PIXEL_BYTES[format.type];
  const image = new Uint8Array(width * height * size);
  const piece = new Uint8Array(pieceWidth * pieceHeight * size);
  const across = Math.ceil(width / pieceWidth);
  for (const [i, offset] of layout.offsets.entries()) {
    const [left, top] = [(i % across) * pieceWidth, Math.floor(i / across) * pieceHeight];
    const [columns, rows] = [Math.min(pieceWidth, width - left), Math.min(pieceHeight, height - top)];
    const decoded = await TIFF_COMPRESSIONS.get(layout.compression)!(
      await read(offset, layout.lengths[i] ?? 0),
      piece,
      fileSystem,
    );
    if (decoded < rows * pieceWidth * size) {
      throw new InputError(
        `${layout.name}: truncated or damaged: TIFF strip or tile ${i + 1} ends early or fails its checksum`,
      );
    }
    for (let y = 0; y < rows; y++) {
      const row = piece.subarray(y * pieceWidth * size, (y * pieceWidth + columns) * size);
      if (layout.predictor === 2) accumulate(row, format);
      image.set(row, ((top + y) * width + left) * size);
    }
  }
  return image;
}
