// Lines of numbers, read from the bytes: a reflection file can be longer than a string may be.
import { InputError } from '../../../base/errors.js';

const [LINE_FEED, RETURN, SPACE, PLUS, MINUS, POINT, ZERO] = [...'\n\r +-.0'].map((character) =>
  character.charCodeAt(0),
);
/** Exact in float64, so that a number of up to 15 digits is rounded once. */
const POWERS = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/** As UTF-8 without a byte-order mark. */
export function plainText(bytes: Uint8Array): Uint8Array {
  const encoding = { 0xfffe: 'utf-16le', 0xfeff: 'utf-16be' }[(bytes[0] << 8) | bytes[1]];
  if (encoding) return new TextEncoder().encode(new TextDecoder(encoding).decode(bytes.slice()));
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes;
}

export class LineReader {
  /** Of the current line, from 1. */
  number = 0;
  private start = 0;
  private end = 0;
  private following = 0;
  private readonly separator: number;

  constructor(
    private readonly bytes: Uint8Array,
    private readonly name: string,
  ) {
    this.separator = bytes.subarray(0, 1 << 16).includes(LINE_FEED) ? LINE_FEED : RETURN;
  }

  next(): boolean {
    if (this.following >= this.bytes.length) return false;
    const end = this.bytes.indexOf(this.separator, this.following);
    this.start = this.following;
    this.end = end < 0 ? this.bytes.length : end;
    this.following = this.end + 1;
    while (this.start < this.end && this.bytes[this.start] <= SPACE) this.start++;
    this.number++;
    return true;
  }

  /** At least the number of lines left. */
  remaining(): number {
    let count = 1;
    for (let at = this.following; (at = this.bytes.indexOf(this.separator, at) + 1) > 0;) count++;
    return count;
  }

  /** The first byte that is not blank. */
  first(): number | undefined {
    return this.start < this.end ? this.bytes[this.start] : undefined;
  }

  text(start = this.start, end = this.end): string {
    return new TextDecoder().decode(this.bytes.slice(start, end));
  }

  fail(problem: string): never {
    throw new InputError(`${this.name}, line ${this.number}: ${problem}`);
  }

  /** Fills `values` with the line's numbers, of which there must be just so many. As in Fortran's fixed formats, a minus sign may follow a number at once, and a field of asterisks is NaN. */
  numbers(values: Float64Array): void {
    const { bytes, end } = this;
    let count = 0;
    for (let at = this.start; at < end; count++) {
      const from = at;
      const sign = bytes[at] === MINUS ? -1 : 1;
      if (bytes[at] === MINUS || bytes[at] === PLUS) at++;
      let digits = 0;
      let mantissa = 0;
      let point = -1;
      for (; at < end; at++) {
        const digit = bytes[at] - ZERO;
        if (digit >= 0 && digit <= 9) {
          mantissa = 10 * mantissa + digit;
          digits++;
        } else if (bytes[at] === POINT && point < 0) point = digits;
        else break;
      }
      let exponent = point < 0 ? 0 : point - digits;
      if ((bytes[at] | 0x21) === 0x65 && at < end) {
        // E or D, in either case.
        const negative = bytes[++at] === MINUS;
        if (negative || bytes[at] === PLUS) at++;
        let power = bytes[at] >= ZERO && bytes[at] <= ZERO + 9 ? 0 : NaN;
        for (; at < end && bytes[at] >= ZERO && bytes[at] <= ZERO + 9; at++) power = 10 * power + bytes[at] - ZERO;
        exponent += negative ? -power : power;
      }
      let value = exponent < 0 ? mantissa / POWERS[-exponent] : mantissa * POWERS[exponent];
      if (digits === 0 || Number.isNaN(value) || (at < end && bytes[at] > SPACE && bytes[at] !== MINUS)) {
        while (at < end && bytes[at] > SPACE) at++;
        const word = this.text(from, at);
        value = sign * Number(word.replace(/d/i, 'e'));
        if (!Number.isFinite(value) && !/^(\*+|[+-]?(nan|inf|infinity))$/i.test(word))
          this.fail(`'${word.slice(0, 40)}' is not a number`);
      }
      values[count] = sign * value;
      while (at < end && bytes[at] <= SPACE) at++;
    }
    if (count !== values.length) this.fail(`${count} items, where the header promises ${values.length}`);
  }
}
