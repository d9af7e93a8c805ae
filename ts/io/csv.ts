// Tables written as CSV.
import { csvFormatRows } from 'd3-dsv';
import { concatenate } from './compression.js';

export type Cell = string | number | undefined;

/** A spreadsheet would run text that starts like a formula, so such text gets an apostrophe. NaN is left empty. */
function cellText(cell: Cell): string {
  if (typeof cell === 'string') return /^(\s*[=+\-@]|[\t\r])/.test(cell) ? `'${cell}` : cell;
  return cell === undefined || Number.isNaN(cell) ? '' : String(cell);
}

export const csvText = (header: readonly string[], rows: Iterable<readonly Cell[]>): string =>
  `${csvFormatRows([header, ...rows].map((row) => row.map(cellText)))}\n`;

/** With `decimals`, values are rounded to at most that many. */
export type Column = readonly [name: string, values: ArrayLike<number>, decimals?: number];

const [ZERO, POINT, MINUS, COMMA, NEWLINE] = [...'0.-,\n'].map((letter) => letter.charCodeAt(0));
const POWERS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6];
/** Of a number and its comma. */
const LONGEST_CELL = 26;
const CHUNK_ROWS = 4096;

/** Gives where the cell ends. Most cells are written digit by digit, many times faster than through a string. */
function writeNumber(bytes: Uint8Array, start: number, value: number, decimals: number | undefined): number {
  let places = decimals ?? 0;
  const scaled = decimals === undefined ? value : Math.round(value * POWERS[places]);
  let rest = Math.abs(scaled) | 0;
  let end = start;
  if (rest !== Math.abs(scaled)) {
    const text = cellText(scaled / POWERS[places]);
    for (let i = 0; i < text.length; i++) bytes[end++] = text.charCodeAt(i);
    return end;
  }
  for (; places > 0 && rest % 10 === 0; places--) rest = (rest / 10) | 0;
  if (scaled < 0) bytes[end++] = MINUS;
  let digits = places + 1;
  for (let limit = 10 * POWERS[places]; rest >= limit; limit *= 10) digits++;
  end += digits + (places > 0 ? 1 : 0);
  for (let at = end, digit = 0; digit < digits; digit++, rest = (rest / 10) | 0) {
    if (digit === places && places > 0) bytes[--at] = POINT;
    bytes[--at] = ZERO + (rest % 10);
  }
  return end;
}

/** Columns of numbers, all as long as the first. Further tables with the same columns go on below. */
export function csvOfColumns(...tables: (readonly Column[])[]): Uint8Array {
  const chunks = [
    new TextEncoder().encode(
      csvText(
        tables[0].map(([name]) => name),
        [],
      ),
    ),
  ];
  const bytes = new Uint8Array(CHUNK_ROWS * tables[0].length * LONGEST_CELL);
  for (const columns of tables)
    for (let first = 0, rows = columns[0][1].length; first < rows; first += CHUNK_ROWS) {
      let end = 0;
      for (let row = first; row < Math.min(rows, first + CHUNK_ROWS); row++)
        for (let i = 0; i < columns.length; i++) {
          end = writeNumber(bytes, end, columns[i][1][row], columns[i][2]);
          bytes[end++] = i + 1 < columns.length ? COMMA : NEWLINE;
        }
      chunks.push(bytes.slice(0, end));
    }
  return concatenate(chunks);
}
