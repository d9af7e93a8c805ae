// A bzip2 decoder. The packaged JavaScript ones read bit by bit through Node's Buffer: they are several times slower,
// and do not load in a browser.

const MAX_CODE_LENGTH = 20;
/** Codes up to this long are decoded by one look-up. */
const FAST_BITS = 10;
const SYMBOLS_PER_SELECTOR = 50;

class EndOfStream extends Error {}

/** Reads from the most significant bit on. Beyond the end it reads zeros, which `checkEnd` then reports. */
class BitReader {
  position = 0;
  /** Bits of the byte at `position` that are used up. */
  used = 0;
  constructor(readonly bytes: Uint8Array) {}

  /** Up to 24 bits. */
  peek(count: number): number {
    const { bytes, position: at } = this;
    const word =
      at + 4 <= bytes.length
        ? (bytes[at] << 24) | (bytes[at + 1] << 16) | (bytes[at + 2] << 8) | bytes[at + 3]
        : [0, 1, 2, 3].reduce((bits, i) => (bits << 8) | (bytes.at(at + i) ?? 0), 0);
    return (word << this.used) >>> (32 - count);
  }
  skip(count: number): void {
    this.position += (this.used + count) >> 3;
    this.used = (this.used + count) & 7;
  }
  take(count: number): number {
    const bits = this.peek(count);
    this.skip(count);
    return bits;
  }
  take32(): number {
    return (this.take(16) << 16) | this.take(16);
  }
  checkEnd(): void {
    if (this.position + (this.used ? 1 : 0) > this.bytes.length) throw new EndOfStream('unexpected end of file');
  }
  fail(cause: string): never {
    this.checkEnd();
    throw new Error(`${cause} near byte ${this.position}`);
  }
}

/** A canonical Huffman code. */
class Code {
  /** symbol << 5 | length, or 0 for the prefix of a longer code. */
  private readonly fast = new Uint16Array(1 << FAST_BITS);
  /** Per length: one past its last code, and what turns a code into an index of `sorted`. */
  private readonly end = new Int32Array(MAX_CODE_LENGTH + 1);
  private readonly base = new Int32Array(MAX_CODE_LENGTH + 1);
  private readonly sorted: number[] = [];

  constructor(lengths: Uint8Array) {
    for (let length = 1, code = 0; length <= MAX_CODE_LENGTH; length++, code <<= 1) {
      this.base[length] = this.sorted.length - code;
      for (let symbol = 0; symbol < lengths.length; symbol++) {
        if (lengths[symbol] !== length) continue;
        const spare = FAST_BITS - length;
        if (spare >= 0) this.fast.fill((symbol << 5) | length, code << spare, (code + 1) << spare);
        this.sorted.push(symbol);
        code++;
      }
      this.end[length] = code;
    }
  }

  next(bits: BitReader): number {
    const ahead = bits.peek(MAX_CODE_LENGTH);
    const entry = this.fast[ahead >> (MAX_CODE_LENGTH - FAST_BITS)];
    if (entry) {
      bits.skip(entry & 31);
      return entry >> 5;
    }
    for (let length = FAST_BITS + 1; length <= MAX_CODE_LENGTH; length++) {
      const code = ahead >> (MAX_CODE_LENGTH - length);
      if (code >= this.end[length]) continue;
      bits.skip(length);
      return this.sorted[this.base[length] + code];
    }
    return bits.fail('an undefined code');
  }
}

/** The bytes that a block uses, and the code for each run of 50 symbols. */
function readTables(bits: BitReader): { alphabet: Uint8Array; codes: Code[] } {
  const used: number[] = [];
  const rows = bits.take(16);
  for (let row = 0; row < 16; row++) {
    const columns = rows & (0x8000 >> row) ? bits.take(16) : 0;
    for (let column = 0; column < 16; column++) if (columns & (0x8000 >> column)) used.push(16 * row + column);
  }
  const [codeCount, selectorCount] = [bits.take(3), bits.take(15)];
  if (used.length === 0 || codeCount < 2 || codeCount > 6) bits.fail('a bad block header');
  const recent = [0, 1, 2, 3, 4, 5];
  const selectors = Array.from({ length: selectorCount }, () => {
    let rank = 0;
    while (bits.take(1)) if (++rank === codeCount) bits.fail('a bad selector');
    recent.unshift(...recent.splice(rank, 1));
    return recent[0];
  });
  const codes = Array.from({ length: codeCount }, () => {
    let length = bits.take(5);
    const lengths = new Uint8Array(used.length + 2).map(() => {
      for (; ; length += bits.take(1) ? -1 : 1) {
        if (length < 1 || length > MAX_CODE_LENGTH) bits.fail('a bad code length');
        if (!bits.take(1)) return length;
      }
    });
    return new Code(lengths);
  });
  return { alphabet: Uint8Array.from(used), codes: selectors.map((selector) => codes[selector]) };
}

/** Undoes the Huffman, zero-run and move-to-front stages. Leaves the bytes in `block`, and returns their number. */
function readSymbols(bits: BitReader, block: Int32Array, counts: Int32Array): number {
  const { alphabet, codes } = readTables(bits);
  let size = 0;
  let run = 0;
  let weight = 1;
  for (const code of codes) {
    for (let i = 0; i < SYMBOLS_PER_SELECTOR; i++) {
      const symbol = code.next(bits);
      if (symbol < 2) {
        run += weight << symbol;
        weight <<= 1;
        if (size + run > block.length) bits.fail('an overlong block');
        continue;
      }
      if (run > 0) {
        const byte = alphabet[0];
        counts[byte] += run;
        for (; run > 0; run--) block[size++] = byte;
        weight = 1;
      }
      if (symbol > alphabet.length) return size;
      if (size === block.length) bits.fail('an overlong block');
      const byte = alphabet[symbol - 1];
      for (let rank = symbol - 1; rank > 0; rank--) alphabet[rank] = alphabet[rank - 1];
      block[size++] = alphabet[0] = byte;
      counts[byte]++;
    }
  }
  return bits.fail('a block with no end');
}

const CRC_TABLE = new Int32Array(256).map((_, byte) => {
  let crc = byte << 24;
  for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
  return crc;
});

class Output {
  bytes = new Uint8Array(1 << 20);
  size = 0;
  constructor(private readonly limit: number) {}

  reserve(size: number): Uint8Array {
    if (size <= this.bytes.length) return this.bytes;
    if (size > this.limit) throw new RangeError('too large');
    const larger = new Uint8Array(Math.min(this.limit, 2 * size));
    larger.set(this.bytes);
    return (this.bytes = larger);
  }
}

/** Undoes the Burrows-Wheeler transform and the byte runs, until `wanted` bytes are out. Returns the block's CRC. */
function unsort(block: Int32Array, counts: Int32Array, origin: number, output: Output, wanted: number): number {
  for (let byte = 0, before = 0; byte < 256; byte++) [counts[byte], before] = [before, before + counts[byte]];
  for (let i = 0; i < block.length; i++) block[counts[block[i] & 255]++] |= i << 8;
  let size = output.size;
  let bytes = output.reserve(size + block.length);
  let crc = -1;
  for (let left = block.length, link = block[origin], last = -1, run = 0; left > 0 && size < wanted; left--) {
    link = block[link >> 8];
    const byte = link & 255;
    if (run === 4) {
      bytes = output.reserve(size + byte + left);
      for (let i = 0; i < byte; i++) crc = (crc << 8) ^ CRC_TABLE[(crc >>> 24) ^ (bytes[size++] = last)];
      run = 0;
    } else {
      run = byte === last ? run + 1 : 1;
      crc = (crc << 8) ^ CRC_TABLE[(crc >>> 24) ^ (bytes[size++] = last = byte)];
    }
  }
  output.size = size;
  return ~crc;
}

function decodeStream(bits: BitReader, output: Output, wanted: number): void {
  const [magic, level] = [bits.take(24), bits.take(8) - 0x30];
  if (magic !== 0x425a68 || level < 1 || level > 9) bits.fail('no bzip2 signature');
  const block = new Int32Array(100_000 * level);
  for (let combined = 0; ;) {
    const [high, low, crc] = [bits.take(24), bits.take(24), bits.take32()];
    if (high === 0x177245 && low === 0x385090) {
      bits.checkEnd();
      if (crc !== combined) bits.fail('a wrong checksum');
      return bits.skip(-bits.used & 7);
    }
    if (high !== 0x314159 || low !== 0x265359) bits.fail('no block signature');
    if (bits.take(1)) bits.fail('a randomised block, which no bzip2 since 0.9.5 writes,');
    const origin = bits.take(24);
    const counts = new Int32Array(256);
    const size = readSymbols(bits, block, counts);
    bits.checkEnd();
    if (origin >= size) bits.fail('a bad block origin');
    const found = unsort(block.subarray(0, size), counts, origin, output, wanted);
    if (output.size >= wanted) return;
    if (found !== crc) bits.fail('a wrong checksum');
    combined = ((combined << 1) | (combined >>> 31)) ^ crc;
  }
}

/**
 * Decodes one or more concatenated streams, and throws a RangeError beyond `limit` bytes.
 * With `wanted`, it stops once it has that many bytes, and gives what it could decode of a stream that is cut short.
 */
export function bunzip2(bytes: Uint8Array, limit: number, wanted?: number): Uint8Array {
  const bits = new BitReader(bytes);
  const output = new Output(limit);
  const enough = wanted ?? 0x7fffffff;
  try {
    do decodeStream(bits, output, enough);
    while (output.size < enough && bits.peek(24) === 0x425a68);
  } catch (error) {
    if (wanted === undefined || !(error instanceof EndOfStream)) throw error;
  }
  return output.bytes.slice(0, output.size);
}
