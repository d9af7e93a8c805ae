// Gzip for data that are known as long runs, in time that depends on the number of runs and hardly on their length.
// General compressors look at every byte, which for a mask of gigabytes takes longer than finding it. RFC 1951 and 1952.

/** `count` repeats of a pattern of one to four bytes. */
export type ByteRun = readonly [pattern: readonly number[], count: number];

const CRC_OF_BYTE = new Int32Array(256).map((_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});
const crcAfterByte = (crc: number, byte: number): number => (crc >>> 8) ^ CRC_OF_BYTE[(crc ^ byte) & 255];

/** Zeros change a CRC linearly. Table k has the effect of 2^k of them on each value of each of its bytes. */
const zeroTables = [new Int32Array(1024).map((_, i) => crcAfterByte((i & 255) << (8 * (i >> 8)), 0))];
const applied = (table: Int32Array, crc: number): number =>
  table[crc & 255] ^ table[256 + ((crc >>> 8) & 255)] ^ table[512 + ((crc >>> 16) & 255)] ^ table[768 + (crc >>> 24)];

function crcAfterZeros(start: number, count: number): number {
  let crc = start;
  for (let k = 0; count >> k > 0; k++) {
    zeroTables[k] ??= zeroTables[k - 1].map((value) => applied(zeroTables[k - 1], value));
    if ((count >> k) & 1) crc = applied(zeroTables[k], crc);
  }
  return crc;
}

const reversed = (code: number, bits: number): number =>
  parseInt([...code.toString(2).padStart(bits, '0')].reverse().join(''), 2);
/** Deflate's fixed code for each symbol, as it is written, and its length. */
const FIXED = Array.from({ length: 286 }, (_, symbol) => {
  const [code, bits] =
    symbol < 144
      ? [48 + symbol, 8]
      : symbol < 256
        ? [256 + symbol, 9]
        : symbol < 280
          ? [symbol - 256, 7]
          : [symbol - 88, 8];
  return { code: reversed(code, bits), bits };
});
const DISTANCES = [0, 0, 16, 8, 24];

/** One member, of under 2 GiB. Members may be joined end to end. */
export function gzipRuns(runs: Iterable<ByteRun>): Uint8Array {
  const bytes = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
  let [pending, pendingBits, crc, total] = [0, 0, -1, 0];
  const put = (value: number, bits: number): void => {
    pending |= value << pendingBits;
    for (pendingBits += bits; pendingBits >= 8; pendingBits -= 8, pending >>>= 8) bytes.push(pending & 255);
  };
  const symbol = (value: number): void => put(FIXED[value].code, FIXED[value].bits);
  // The last block, with fixed codes.
  put(3, 3);
  for (const [pattern, count] of runs) {
    const length = pattern.length * count;
    total += length;
    if (!pattern.some(Boolean)) crc = crcAfterZeros(crc, length);
    else for (let i = 0; i < length; i++) crc = crcAfterByte(crc, pattern[i % pattern.length]);
    for (let done = 0; done < length;) {
      const match = Math.min(length - done, 258);
      if (done < pattern.length || match < 3) {
        symbol(pattern[done++ % pattern.length]);
        continue;
      }
      const extra = match === 258 ? 0 : Math.max(0, 29 - Math.clz32(match - 3));
      symbol(match === 258 ? 285 : 257 + 4 * extra + ((match - 3) >> extra));
      put((match - 3) & ((1 << extra) - 1), extra);
      put(DISTANCES[pattern.length], 5);
      done += match;
    }
  }
  symbol(256);
  put(0, -pendingBits & 7);
  for (const word of [~crc, total]) for (let shift = 0; shift < 32; shift += 8) bytes.push((word >>> shift) & 255);
  return Uint8Array.from(bytes);
}
