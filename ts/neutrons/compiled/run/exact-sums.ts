// What rays in isolation have added to places in the memory, in integers, so that their order makes no difference.
// wasm/instruments/digits.h describes the entries that the threads and the card hand over.
import { twoTo } from '../../../numeric/math-bits.js';

const DIGIT = 0x100000000;
const DIGIT_OF_NO_NUMBER = 64;
const PAGE_BITS = 12;
/** A tag is 1 + kind + 4 × digit. */
const TAGS = 512;
/** In 32-bit words: the address, the tag, and the two halves of each of two sums. */
export const ENTRY_WORDS = 6;

interface Kind {
  bytes: number;
  add(memory: DataView, address: number, amount: number): void;
}

/** In the order of wasm/instruments/support.h. */
const KINDS: Kind[] = [
  { bytes: 8, add: (memory, at, amount) => memory.setFloat64(at, memory.getFloat64(at, true) + amount, true) },
  { bytes: 4, add: (memory, at, amount) => memory.setFloat32(at, memory.getFloat32(at, true) + amount, true) },
  { bytes: 4, add: (memory, at, amount) => memory.setInt32(at, memory.getInt32(at, true) + amount, true) },
  {
    bytes: 8,
    add: (memory, at, amount) =>
      memory.setBigInt64(at, memory.getBigInt64(at, true) + BigInt(Math.trunc(amount) || 0), true),
  },
];

/** By page of the memory and tag: three sums of 32-bit pieces for each place. They stay exact for 2^21 hand-overs. */
export type ExactSums = Map<number, Float64Array>;

const kindOf = (tag: number): Kind => KINDS[(tag - 1) % 4];

export function addEntries(sums: ExactSums, entries: Int32Array): void {
  for (let i = 0; i < entries.length; i += ENTRY_WORDS) {
    const [address, tag] = [entries[i] >>> 0, entries[i + 1]];
    const [key, { bytes }] = [(address >>> PAGE_BITS) * TAGS + tag, kindOf(tag)];
    let page = sums.get(key);
    if (!page) sums.set(key, (page = new Float64Array((3 << PAGE_BITS) / bytes)));
    const place = 3 * Math.floor((address % (1 << PAGE_BITS)) / bytes);
    page[place] += entries[i + 2] >>> 0;
    page[place + 1] += entries[i + 3] + (entries[i + 4] >>> 0);
    page[place + 2] += entries[i + 5];
  }
}

/** Takes the other's pages over. */
export function mergeSums(sums: ExactSums, others: ExactSums): void {
  for (const [key, other] of others) {
    const page = sums.get(key);
    if (page) other.forEach((value, i) => (page[i] += value));
    else sums.set(key, other);
  }
}

/** Carries are passed up first, which makes the pieces unique. A place's digits are added from the lowest. */
export function addToMemory(sums: ExactSums, memory: DataView): void {
  for (const key of [...sums.keys()].sort((a, b) => a - b)) {
    const [page, tag, start] = [sums.get(key)!, key % TAGS, Math.floor(key / TAGS) * (1 << PAGE_BITS)];
    const [{ bytes, add }, digit] = [kindOf(tag), (tag - 1) >> 2];
    const unit = digit === DIGIT_OF_NO_NUMBER ? NaN : twoTo(32 * digit - 1022);
    for (let i = 0; i < page.length; i += 3) {
      if (page[i] === 0 && page[i + 1] === 0 && page[i + 2] === 0) continue;
      const firstCarry = Math.floor(page[i] / DIGIT);
      const secondCarry = Math.floor((page[i + 1] + firstCarry) / DIGIT);
      const [low, middle] = [page[i] - firstCarry * DIGIT, page[i + 1] + firstCarry - secondCarry * DIGIT];
      add(memory, start + (i / 3) * bytes, ((page[i + 2] + secondCarry) * DIGIT + middle + low / DIGIT) * unit);
    }
  }
}
