// Philox4x32-10, the same stream as kernels/core/philox.hpp.
import { cos, log } from './math.js';

/** The upper word of an unsigned product. Words are held as signed integers, which JavaScript keeps in registers. */
function highProduct(a: number, b: number): number {
  const middle = (Math.imul(a >>> 16, b & 0xffff) + (Math.imul(a & 0xffff, b & 0xffff) >>> 16)) | 0;
  const carried = (Math.imul(a & 0xffff, b >>> 16) + (middle & 0xffff)) | 0;
  return (Math.imul(a >>> 16, b >>> 16) + (middle >>> 16) + (carried >>> 16)) | 0;
}

const MULTIPLIERS = { first: 0xd2511f53 | 0, second: 0xcd9e8d57 | 0 };
const KEY_STEPS = { first: 0x9e3779b9 | 0, second: 0xbb67ae85 | 0 };

const highWord = (value: number): number => Math.floor(value / 0x100000000);

/** The numbers of one item. `purpose` keeps apart the uses of one seed. */
export class Random {
  private readonly block = [0, 0, 0, 0];
  private used = this.block.length;
  private counter = 0;

  constructor(
    private readonly seed: number,
    private readonly item = 0,
    private readonly purpose = 0,
  ) {}

  /** 32 random bits. */
  bits(): number {
    if (this.used === this.block.length) this.refill();
    return this.block[this.used++] >>> 0;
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

  private refill(): void {
    let a = this.counter++ | 0;
    let b = this.purpose | 0;
    let c = this.item | 0;
    let d = highWord(this.item) | 0;
    let key0 = this.seed | 0;
    let key1 = highWord(this.seed) | 0;
    for (let round = 0; round < 10; round++) {
      const nextA = highProduct(MULTIPLIERS.second, c) ^ b ^ key0;
      b = Math.imul(MULTIPLIERS.second, c);
      c = highProduct(MULTIPLIERS.first, a) ^ d ^ key1;
      d = Math.imul(MULTIPLIERS.first, a);
      a = nextA;
      key0 = (key0 + KEY_STEPS.first) | 0;
      key1 = (key1 + KEY_STEPS.second) | 0;
    }
    this.block[0] = a;
    this.block[1] = b;
    this.block[2] = c;
    this.block[3] = d;
    this.used = 0;
  }
}
