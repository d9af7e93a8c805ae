// Philox4x32-10, the same stream as kernels/core/philox.hpp.
import { cos, log } from './math.js';

function highProduct(a: number, b: number): number {
  const low = (a & 0xffff) * b;
  return Math.floor(((a >>> 16) * b + Math.floor(low / 0x10000)) / 0x10000);
}

const highWord = (value: number): number => Math.floor(value / 0x100000000);

/** The numbers of one item. `purpose` keeps apart the uses of one seed. */
export class Random {
  private block: number[] = [];
  private counter = 0;

  constructor(
    private readonly seed: number,
    private readonly item = 0,
    private readonly purpose = 0,
  ) {}

  /** 32 random bits. */
  bits(): number {
    if (this.block.length === 0) {
      let [a, b, c, d] = [this.counter++, this.purpose, this.item >>> 0, highWord(this.item)];
      let [key0, key1] = [this.seed >>> 0, highWord(this.seed)];
      for (let round = 0; round < 10; round++, key0 += 0x9e3779b9, key1 += 0xbb67ae85) {
        const nextA = (highProduct(0xcd9e8d57, c) ^ b ^ key0) >>> 0;
        b = Math.imul(0xcd9e8d57, c) >>> 0;
        c = (highProduct(0xd2511f53, a) ^ d ^ key1) >>> 0;
        d = Math.imul(0xd2511f53, a) >>> 0;
        a = nextA;
      }
      this.block = [d, c, b, a];
    }
    return this.block.pop() as number;
  }

  /** Strictly between the limits. */
  uniform(low = 0, high = 1): number {
    return low + (high - low) * ((this.bits() + 0.5) / 0x100000000);
  }

  /** From 0 to end − 1. */
  integer(end: number): number {
    return Math.floor(this.uniform() * end);
  }

  normal(): number {
    return Math.sqrt(-2 * log(this.uniform())) * cos(2 * Math.PI * this.uniform());
  }
}
