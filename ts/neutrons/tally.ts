// A monitor's sums, in integers, so that any order and any split of the rays gives the same bits.
//
// Σp and Σp² are long fixed-point numbers of 32-bit digits. Each digit has a 64-bit cell, whose upper half takes the
// carries of up to 2^32 additions. A weight adds its leading 33 to 64 bits to the two digits that they fall in, so a
// bin of faint rays is as precise as one of bright rays.
import { type Expr, real, select, type Value } from '../formula/expression.js';
import { twoTo } from '../numeric/math-bits.js';
import type { Monitor } from './component.js';

const DIGIT = 0x100000000;
/** The heaviest weight that fits, in bits above a ray's share of the source. */
const HEADROOM = 48;
/** A cell takes this many additions before it is read. */
export const MOST_ADDITIONS = 0x80000000;

const RANGES = [
  { mostBins: 1 << 13, digits: 16 },
  { mostBins: 1 << 17, digits: 8 },
  { mostBins: Infinity, digits: 4 },
];

/** The cells are planes of one cell a bin: the count, the digits of Σp, and those of Σp². One more counts weights that do not fit. */
export class TallyLayout {
  readonly bins: number;
  /** The digits that a weight may start in. Large monitors get fewer, to bound their memory. */
  readonly range: number;
  readonly length: number;

  /**
   * `exponent` is that of a ray's share of the source. A monitor that `seesCopies` of rays has one more bin, which takes
   * the copies of each ray together.
   */
  constructor(
    { axes }: Pick<Monitor, 'axes'>,
    private readonly exponent: number,
    readonly seesCopies = false,
  ) {
    const bins = axes.reduce((all, axis) => all * axis.bins, 1);
    this.bins = bins + Number(seesCopies);
    this.range = RANGES.find(({ mostBins }) => bins <= mostBins)!.digits;
    this.length = this.bins * (3 * this.range + 3) + 1;
  }

  /** A weight times this is in units of the second digit. */
  get scale(): number {
    return twoTo(32 * this.range - HEADROOM - this.exponent);
  }

  /** The plane of the lowest digit of Σp, and of Σp². */
  get starts(): [number, number] {
    return [1, this.range + 2];
  }
}

/** For a weight that is already scaled, and for its square: the lower of its two planes, and what each of them gets. */
export function digitsOf(layout: TallyLayout, scaled: Expr): Expr[][] {
  let [leading, digit] = [scaled, real(0)];
  for (let step = layout.range / 2; step >= 1; step /= 2) {
    const isAbove = leading.ge(twoTo(32 * step));
    [leading, digit] = [leading.mul(select(isAbove, twoTo(-32 * step), 1)), digit.add(select(isAbove, step, 0))];
  }
  const isLarge = leading.ge(0x10000);
  const squared = leading.square().mul(select(isLarge, 1 / DIGIT, 1));
  const sums = [
    [leading, digit],
    [squared, digit.mul(2).add(isLarge)],
  ];
  return sums.map(([value, place], i) => [place.add(layout.starts[i]), value.sub(value.floor()).mul(DIGIT), value]);
}

/** `bins` is the layout's, as a number that the kernel is given. */
export function addDigits(add: (cell: Expr, value: Value) => void, bins: Expr, bin: Expr, digits: Expr[][]): void {
  add(bin, 1);
  for (const [plane, low, high] of digits) {
    add(plane.mul(bins).add(bin), low);
    add(plane.mul(bins).add(bin).add(bins), high);
  }
}

export const fits = (layout: TallyLayout, scaled: Expr): Expr => scaled.ge(0).and(scaled.lt(twoTo(32 * layout.range)));

export interface Histogram {
  intensity: Float64Array;
  error: Float64Array;
  count: Float64Array;
}

/** Sums of cells, each as its two halves: exact for 2^21 readings, and the same however the rays were divided among them. */
export class Tally {
  /** The sum of the cells' lower halves at 2i, and of their upper halves at 2i + 1. */
  readonly halves: Float64Array;

  constructor(
    readonly layout: TallyLayout,
    halves: Float64Array = new Float64Array(2 * layout.length),
  ) {
    this.halves = halves;
  }

  // Most cells are zero, and their pages stay untouched.
  add(cells: BigInt64Array): void {
    const [{ halves }, words] = [this, new Int32Array(cells.buffer, cells.byteOffset, 2 * cells.length)];
    for (let i = 0; i < words.length; i += 2) {
      if ((words[i] | words[i + 1]) === 0) continue;
      halves[i] += words[i] >>> 0;
      halves[i + 1] += words[i + 1] >>> 0;
    }
  }

  /** Adds another range of rays. */
  merge(others: Float64Array): void {
    const { halves } = this;
    for (let i = 0; i < others.length; i++) if (others[i] !== 0) halves[i] += others[i];
  }

  /** The rays whose weight was negative, too large or not a number. */
  get misfits(): number {
    return this.halves.at(-2)! + DIGIT * this.halves.at(-1)!;
  }

  histogram(): Histogram {
    const { bins, range, scale, starts } = this.layout;
    // Carries are passed up first, which makes the digits unique; then they are added from the lowest.
    const sumOf = (start: number, digits: number, lowest: number): Float64Array => {
      const [sums, carries] = [new Float64Array(bins), new Float64Array(bins)];
      for (let digit = 0, unit = lowest; digit < digits + 2; digit++, unit *= DIGIT)
        for (let bin = 0, cell = (start + digit) * bins; bin < bins; bin++, cell++) {
          const whole = carries[bin] + (digit < digits ? this.halves[2 * cell] : 0);
          const high = digit < digits ? this.halves[2 * cell + 1] : 0;
          if (whole === 0 && high === 0) continue;
          const carry = Math.floor(whole / DIGIT);
          sums[bin] += (whole - carry * DIGIT) * unit;
          carries[bin] = carry + high;
        }
      return sums;
    };
    // The squares are held below the scale, where they cannot overflow.
    const shift = twoTo(8 * range);
    return {
      count: sumOf(0, 1, 1),
      intensity: sumOf(starts[0], range + 1, 1 / DIGIT).map((sum) => sum / scale),
      error: sumOf(starts[1], 2 * range + 1, 1 / (DIGIT * shift * shift)).map(
        (sum) => (Math.sqrt(sum) * shift) / scale,
      ),
    };
  }
}
