// The checksums in a ROOT file's compressed records. A record is a run of blocks. Each has a header of two letters
// for its codec, a version, and its stored and inflated lengths in three bytes each.
import { adler32, crc32, crc64, sha256, xxhash64 } from 'hash-wasm';

const HEADER_BYTES = 9;
const XZ_FOOTER_BYTES = 12;
/** By the code in an xz stream's flags. Its CRCs are stored with the lowest byte first. */
const XZ_CHECKS = new Map([
  [1, { bytes: 4, isReversed: true, of: (data: Uint8Array) => crc32(data) }],
  [4, { bytes: 8, isReversed: true, of: (data: Uint8Array) => crc64(data) }],
  [10, { bytes: 32, isReversed: false, of: (data: Uint8Array) => sha256(data) }],
]);
/** In the descriptor of a Zstandard frame: the low half of the content's XXH64 ends the frame. */
const ZSTD_HAS_CHECKSUM = 4;

type Check = (stored: Uint8Array, content: Uint8Array) => Promise<boolean>;

const hexOf = (bytes: Iterable<number>): string =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');

async function xzHolds(stored: Uint8Array, content: Uint8Array): Promise<boolean> {
  const check = XZ_CHECKS.get(stored[7]);
  if (!check) return stored[7] === 0;
  // The check stands before the index, whose length the footer gives in words, less one.
  const footer = stored.length - XZ_FOOTER_BYTES;
  const index = footer - 4 * (new DataView(stored.buffer, stored.byteOffset).getUint32(footer + 4, true) + 1);
  const expected = stored.subarray(index - check.bytes, index);
  return hexOf(check.isReversed ? expected.toReversed() : expected) === (await check.of(content));
}

/** ROOT's oldest codec, "CS", has no checksum. */
const CHECKS: Readonly<Record<string, Check | undefined>> = {
  ZL: async (stored, content) => hexOf(stored.subarray(-4)) === (await adler32(content)),
  L4: async (stored) => hexOf(stored.subarray(0, 8)) === (await xxhash64(stored.subarray(8))),
  XZ: xzHolds,
  ZS: async (stored, content) =>
    !(stored[4] & ZSTD_HAS_CHECKSUM) || (await xxhash64(content)).endsWith(hexOf(stored.subarray(-4).toReversed())),
};

/** Throws unless every block from `offset` in `stored` agrees with its part of the inflated `content`. */
export async function checkBlocks(stored: DataView, offset: number, content: DataView): Promise<void> {
  let blocks = new Uint8Array(stored.buffer, stored.byteOffset + offset, stored.byteLength - offset);
  let rest = new Uint8Array(content.buffer, content.byteOffset, content.byteLength);
  const lengthAt = (at: number): number => blocks[at] | (blocks[at + 1] << 8) | (blocks[at + 2] << 16);
  while (rest.length > 0) {
    const end = HEADER_BYTES + lengthAt(3);
    const inflatedLength = lengthAt(6);
    const check = CHECKS[String.fromCharCode(blocks[0], blocks[1])];
    const holds = !check || (await check(blocks.subarray(HEADER_BYTES, end), rest.subarray(0, inflatedLength)));
    if (!holds || inflatedLength === 0) throw new Error('a record fails its checksum');
    blocks = blocks.subarray(end);
    rest = rest.subarray(inflatedLength);
  }
}
