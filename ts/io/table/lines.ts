// The lines of a text table in UTF-8, without ever holding all of its text.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { isSkipped } from './syntax.js';

const [LF, CR] = [10, 13];
/** In characters: room for some 50,000 columns. */
export const LONGEST_LINE = 1_000_000;
const MOST_BYTES_IN_A_CHARACTER = 3;
const LINES_IN_A_CELL = 50;
const WINDOWS = 64;
const WINDOW_BYTES = 4096;

const utf8 = new TextDecoder();

/** Whole lines from `offset`: about `size` bytes of them, and at least one. The file's last line is given an end. */
export async function wholeLines(source: ByteSource, offset: number, size: number): Promise<Uint8Array> {
  for (; offset + size < source.size; size *= 2) {
    const bytes = await source.read(offset, size);
    // A last CR may be half of a line's end.
    const end = bytes.findLastIndex((byte, at) => byte === LF || (byte === CR && at < size - 1));
    if (end >= 0) return bytes.subarray(0, end + 1);
    if (size > MOST_BYTES_IN_A_CHARACTER * LONGEST_LINE)
      throw new InputError(
        `${source.name}: the line at byte ${offset} has over ${LONGEST_LINE} characters, too many for a row`,
      );
  }
  const bytes = new Uint8Array(source.size - offset + 1).fill(LF, -1);
  bytes.set(await source.read(offset, source.size - offset));
  return bytes;
}

function endOfLine(bytes: Uint8Array, at: number): number {
  while (bytes[at] !== LF && bytes[at] !== CR) at++;
  return at;
}

const afterEnd = (bytes: Uint8Array, end: number): number => end + (bytes[end] === CR && bytes[end + 1] === LF ? 2 : 1);

const hasOddQuotes = (line: string): boolean => line.includes('"') && line.split('"').length % 2 === 0;

interface TextRow {
  text: string;
  lines: number;
  /** Where the next one starts. */
  next: number;
  /** Each of its lines, if it has several. */
  parts?: string[];
  /** Whether a quoted cell was still open where the bytes end. */
  isCut?: boolean;
}

/** The line at `at`, joined to those after it if a quoted cell holds line breaks. */
export function rowAt(bytes: Uint8Array, at: number): TextRow {
  const lineAt = (from: number): TextRow => {
    const end = endOfLine(bytes, from);
    return { text: utf8.decode(bytes.subarray(from, end)), lines: 1, next: afterEnd(bytes, end) };
  };
  const first = lineAt(at);
  if (!hasOddQuotes(first.text) || !/(^|[,;\t|])"([^"]|"")*$/.test(first.text) || isSkipped(first.text)) return first;
  for (let row = first; row.lines < LINES_IN_A_CELL;) {
    if (row.next >= bytes.length) return { ...first, isCut: true };
    const { text, next } = lineAt(row.next);
    row = { text: `${row.text} ${text}`, lines: row.lines + 1, next, parts: [...(row.parts ?? [row.text]), text] };
    if (hasOddQuotes(text)) return row;
  }
  return first;
}

/** A row of several lines stands at its first, and leaves the others blank. */
function linesIn(bytes: Uint8Array, at = 0): string[] {
  const lines: string[] = [];
  while (at < bytes.length) {
    const row = rowAt(bytes, at);
    lines.push(row.text, ...Array<string>(row.lines - 1).fill(''));
    at = row.next;
  }
  return lines;
}

/** The last line that is neither blank nor a comment, if it lies near the end. */
export async function lastRowOf(source: ByteSource): Promise<string | undefined> {
  const offset = Math.max(0, source.size - WINDOW_BYTES);
  const lines = linesIn(await wholeLines(source, offset, source.size));
  return lines.slice(offset > 0 ? 1 : 0).findLast((line) => !isSkipped(line));
}

/** The lines in the first `size` bytes, and a few from each of many places in the rest. */
export async function sampledLines(source: ByteSource, size: number): Promise<{ head: string[]; later: string[] }> {
  const rest = source.size - size;
  const isLong = rest > WINDOWS * WINDOW_BYTES;
  const head = linesIn(await wholeLines(source, 0, isLong ? size : source.size));
  // Excel's note of the separator.
  if (/^"?sep=.?"?$/.test(head[0])) head[0] = '';
  const later: string[] = [];
  for (let k = 0; isLong && k < WINDOWS; k++) {
    const bytes = await wholeLines(source, size + Math.floor((k * rest) / WINDOWS), WINDOW_BYTES);
    later.push(...linesIn(bytes, afterEnd(bytes, endOfLine(bytes, 0))));
  }
  return { head, later };
}
