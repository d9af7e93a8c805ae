// Plain rows of a text table, read straight from their bytes. Whatever is unusual is left to the general reader in
// delimited.ts, which would give a plain row the same values at a tenth of the speed.
import { type Decimal, isMissing } from './cells.js';
import type { Labels } from './table.js';

const [TAB, LF, CR, SPACE, QUOTE, HASH, PLUS, MINUS, ZERO, LOWER_E] = [9, 10, 13, 32, 34, 35, 43, 45, 48, 101];
const OPENS_A_COMMENT = /[#%!/]/;
const COMMENT_BYTES = Uint8Array.from({ length: 256 }, (_, byte) => +OPENS_A_COMMENT.test(String.fromCharCode(byte)));
/** Those that float64 holds exactly. */
const POWERS_OF_TEN = Float64Array.from({ length: 23 }, (_, k) => Number(`1e${k}`));
/** Another digit may be appended to a whole number below this without rounding. */
const ROOM_FOR_A_DIGIT = 9e14;
const MOST_FURTHER_DIGITS = 4;

/** a·b − product, exactly (Dekker, 1971, doi:10.1007/BF01397083). */
function productError(a: number, b: number, product: number): number {
  const spreadA = a * 134217729;
  const spreadB = b * 134217729;
  const highA = spreadA - (spreadA - a);
  const highB = spreadB - (spreadB - b);
  return highA * highB - product + highA * (b - highB) + (a - highA) * highB + (a - highA) * (b - highB);
}

/** (head·scale + tail) / divisor, correctly rounded; NaN where it is too near a tie to be sure. */
function longQuotient(head: number, scale: number, tail: number, divisor: number): number {
  const high = head * scale;
  const quotient = high / divisor;
  const back = quotient * divisor;
  const left = high - back - productError(quotient, divisor, back);
  const rest = (left + (productError(head, scale, high) + tail)) / divisor;
  const value = quotient + rest * (1 + 1e-12);
  return value === quotient + rest * (1 - 1e-12) ? value : NaN;
}

function asciiText(bytes: Uint8Array, from: number, to: number): string {
  let text = '';
  for (let at = from; at < to; at++) text += String.fromCharCode(bytes[at]);
  return text;
}

export class PlainRows {
  /** One for each column that is wanted. The caller makes room in them. */
  columns: Float64Array[] = [];
  private readonly separator: number;
  private readonly mark: number;
  /** For each cell of a row, the column that it goes to, or −1. */
  private readonly targets: Int32Array;

  /** A separator of " " stands for any run of blanks. `labels` are those of the columns that hold text. */
  constructor(
    { separator, decimal, width }: { separator: string; decimal: Decimal; width: number },
    places: readonly number[],
    private readonly labels: readonly (Labels | undefined)[],
  ) {
    this.separator = separator.charCodeAt(0);
    this.mark = (decimal === 'point' || separator === ',' ? '.' : ',').charCodeAt(0);
    this.targets = Int32Array.from({ length: width }, (_, place) => places.indexOf(place));
  }

  /** Reads the line at `at`, which must have its end in `bytes`. Gives where that end is, or −1 if the row is not plain. */
  read(bytes: Uint8Array, at: number, row: number): number {
    const { separator, targets, labels } = this;
    const spaced = separator === SPACE;
    for (let place = 0; ; place++) {
      const start = at;
      while (bytes[at] === SPACE || (spaced && bytes[at] === TAB)) at++;
      if (place === 0 && COMMENT_BYTES[bytes[at + +(bytes[at] === QUOTE)]]) return -1;
      const target = targets[place];
      if (target >= 0 && !labels[target]) at = this.number(bytes, at, this.columns[target], row);
      else if (at > start && bytes[at] === QUOTE) return -1;
      else at = this.text(bytes, at, target, row);
      if (at < 0) return -1;
      const end = at;
      while (bytes[at] === SPACE || (spaced && bytes[at] === TAB)) at++;
      const endsLine = bytes[at] === LF || bytes[at] === CR;
      if (place === targets.length - 1) return endsLine ? at : -1;
      if (endsLine || (spaced ? at === end : bytes[at++] !== separator)) return -1;
    }
  }

  private text(bytes: Uint8Array, from: number, target: number, row: number): number {
    const spaced = this.separator === SPACE;
    const quoted = +(bytes[from] === QUOTE);
    const stop = quoted ? QUOTE : this.separator;
    let at = from + quoted;
    for (let byte = bytes[at]; byte !== stop; byte = bytes[++at]) {
      if (byte > HASH && byte < 128) continue;
      if (!quoted && (byte === LF || byte === CR || (spaced && byte === TAB))) break;
      if (spaced || byte < SPACE || byte === QUOTE || (byte >= 128 && target >= 0)) return -1;
    }
    if (target >= 0) {
      const text = asciiText(bytes, from + quoted, at).trim();
      this.columns[target][row] = isMissing(text) ? NaN : (this.labels[target] as Labels).code(text);
    }
    return at + quoted;
  }

  private number(bytes: Uint8Array, at: number, column: Float64Array, row: number): number {
    const negative = bytes[at] === MINUS;
    if (negative || bytes[at] === PLUS) at++;
    const from = at;
    // The digits are head·10^further + tail.
    let head = 0;
    let tail = 0;
    let further = 0;
    let markAt = -1;
    for (; ; at++) {
      const digit = bytes[at] - ZERO;
      if (digit >>> 0 > 9) {
        if (bytes[at] !== this.mark || markAt >= 0) break;
        markAt = at;
      } else if (head < ROOM_FOR_A_DIGIT) head = 10 * head + digit;
      else {
        tail = 10 * tail + digit;
        further++;
      }
    }
    if (at - from === +(markAt >= 0)) return -1;
    let exponent = markAt < 0 ? 0 : markAt + 1 - at;
    if ((bytes[at] | 32) === LOWER_E) {
      const sign = bytes[++at] === MINUS ? -1 : 1;
      if (sign < 0 || bytes[at] === PLUS) at++;
      const first = at;
      let size = 0;
      while ((bytes[at] - ZERO) >>> 0 <= 9) size = 10 * size + bytes[at++] - ZERO;
      if (at === first) return -1;
      exponent += sign * size;
    }
    let value = NaN;
    if (Math.abs(exponent) < POWERS_OF_TEN.length) {
      const power = POWERS_OF_TEN[Math.abs(exponent)];
      // One operation on two exact numbers rounds correctly (Clinger, 1990, doi:10.1145/93548.93557).
      if (further === 0) value = exponent < 0 ? head / power : head * power;
      else if (further <= MOST_FURTHER_DIGITS && exponent <= 0)
        value = longQuotient(head, POWERS_OF_TEN[further], tail, power);
    }
    if (value !== value) value = Number(asciiText(bytes, from, at).replace(',', '.'));
    column[row] = negative ? -value : value;
    return at;
  }
}
