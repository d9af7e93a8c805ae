// One pass over a text table's rows, a piece at a time. An engine reads the plain ones, and the rest are read here.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import type { Runtime } from '../../runtime/runtime.js';
import { isMissing, numberIn } from './cells.js';
import type { Dialect } from './dialect.js';
import { LONGEST_TEXT, rowsEngine } from './engines.js';
import { isWholeRow } from './header.js';
import { rowAt, wholeLines } from './lines.js';
import { ShortRows } from './short-rows.js';
import { filled, isBinary, isBlank, isSkipped, SEPARATORS } from './syntax.js';
import { type Column, Labels } from './table.js';

const PIECE_BYTES = 1 << 22;

interface Piece {
  text: Uint8Array;
  /** Where it starts in the file, in bytes and in lines. */
  offset: number;
  line: number;
}

const codeOf = (cell: string, labels: Labels): number => (isMissing(cell) ? NaN : labels.code(cell.trim()));

export class TextPass {
  /** Each row's line, from 1, as the rows at which line − row changes. */
  readonly jumps: { row: number; line: number }[] = [];
  /** How many lines among the rows were comments, and how many repeated the header. */
  comments = 0;
  repeatedHeaders = 0;
  private shortRows?: ShortRows;
  private rows = 0;
  /** The next one to read, from 0. */
  private line = 0;
  private columns: Float64Array[];
  private readonly labels: (Labels | undefined)[];

  /** It reads the columns at `places`. */
  constructor(
    private readonly source: ByteSource,
    private readonly dialect: Dialect,
    private readonly names: readonly string[],
    private readonly places: readonly number[],
    asText: ReadonlySet<number>,
  ) {
    this.labels = places.map((place) => (asText.has(place) ? new Labels() : undefined));
    this.columns = places.map(() => new Float64Array());
  }

  async read(runtime?: Runtime): Promise<Column[]> {
    const { source } = this;
    for (let offset = 0, size = PIECE_BYTES; offset < source.size;) {
      const piece = { text: await wholeLines(source, offset, size), offset, line: this.line };
      const used = runtime && this.mayBePlain ? await this.readWithEngine(piece, runtime) : this.readEachLine(piece);
      size = used === 0 ? 2 * size : PIECE_BYTES;
      offset += used;
    }
    return this.columns.map((all, k) => ({ values: all.subarray(0, this.rows), labels: this.labels[k]?.list }));
  }

  /** A plain row is told from a rule or a repeated header by a number where those have none. */
  private get mayBePlain(): boolean {
    const { places, labels } = this;
    const { header, separator, decimal } = this.dialect;
    return (
      places.some((place, k) => !labels[k] && !Number.isFinite(numberIn(header?.[place] ?? '', decimal))) &&
      new Set(places).size === places.length &&
      !(separator === 'comma' && decimal === 'comma')
    );
  }

  /** This and the next give how many of the piece's bytes they have used. */
  private readEachLine(piece: Piece): number {
    for (let at = 0; at < piece.text.length;) {
      const next = this.readLine(piece, at);
      if (next === undefined) return at;
      at = next;
    }
    return piece.text.length;
  }

  private async readWithEngine(piece: Piece, runtime: Runtime): Promise<number> {
    const { separator, decimal, width, first } = this.dialect;
    const { values, unusual, lines } = await runtime.evaluate(
      rowsEngine,
      { separator: SEPARATORS[separator].charCodeAt(0), mark: (decimal === 'point' ? '.' : ',').charCodeAt(0) },
      {
        text: piece.text,
        targets: Int32Array.from({ length: width }, (_, place) => this.places.indexOf(place)),
        isText: Int32Array.from(this.labels, (labels) => (labels ? 1 : 0)),
      },
    );
    const takePlainBefore = (end: number): void => {
      const from = Math.max(this.line, first) - piece.line;
      if (from < end) {
        const row = this.addRows(piece, piece.line + from, end - from);
        this.columns.forEach((column, k) => {
          column.set(values.subarray(k * lines + from, k * lines + end), row);
          if (this.labels[k]) encodeTexts(column.subarray(row, this.rows), piece.text, this.labels[k]);
        });
      }
      this.line = Math.max(this.line, piece.line + end);
    };
    for (let k = 0; k < unusual.length; k += 2) {
      takePlainBefore(unusual[k]);
      // A row of several lines may have taken this one.
      if (this.line > piece.line + unusual[k]) continue;
      if (this.readLine(piece, unusual[k + 1]) === undefined) return unusual[k + 1];
    }
    takePlainBefore(lines);
    return piece.text.length;
  }

  /** Gives where the next row starts; or nothing, if this one goes on in the next piece. */
  private readLine(piece: Piece, at: number): number | undefined {
    const { text, lines, next, isCut, parts } = rowAt(piece.text, at);
    if (isCut && piece.offset + piece.text.length < this.source.size) return undefined;
    if (isBinary(text)) this.refuse('it holds binary data, so the file is damaged or is no text');
    if (parts) this.checkLineBreaks(parts);
    if (this.line >= this.dialect.first && !isBlank(text)) {
      if (this.isComment(text)) this.comments++;
      else this.readCells(piece, this.dialect.split(text));
    }
    this.line += lines;
    return next;
  }

  private refuse(cause: string): never {
    throw new InputError(`${this.source.name}, line ${this.line + 1}: ${cause}`);
  }

  /** Quotes keep a row's first cell from starting a comment, as in "#7",1.5. A spreadsheet also puts them around comments. */
  private isComment(text: string): boolean {
    return isSkipped(text) && !(/^\s*"/.test(text) && isWholeRow(text.replace('"', '"_'), this.dialect));
  }

  /** Two stray quotes look like one cell with line breaks, and would swallow the rows between them. */
  private checkLineBreaks(parts: readonly string[]): void {
    const rows = parts.filter((part) => isWholeRow(part.replaceAll('"', ''), this.dialect));
    if (rows.length > 1 || (rows.length === 1 && !isWholeRow(parts.join(' '), this.dialect)))
      this.refuse(
        `a quote opens here and closes only in line ${this.line + parts.length}, with rows in between. Remove the stray quotes`,
      );
  }

  /** Joined files repeat their header. */
  private repeatsHeading(cells: readonly string[]): boolean {
    const { header, units } = this.dialect;
    const own = filled(cells).map((cell) => cell.trim());
    return [header ?? [], ...units].some(
      (line) => filled(line).length === own.length && own.every((cell, j) => cell === line[j]),
    );
  }

  private checkWidth(cells: readonly string[]): void {
    const { header, width, separator, decimal, wholeRows } = this.dialect;
    const isSpaced = separator === 'space';
    const mismatch = `it has ${cells.length} values where other rows have ${width}`;
    if (filled(cells).length > width || (isSpaced && cells.length > width))
      this.refuse(header?.length === width ? `it has ${cells.length} values, but the header names ${width}` : mismatch);
    if (cells.length >= width) return;
    this.shortRows ??= new ShortRows(wholeRows, width, decimal);
    if (!this.shortRows.standInPlace(cells, Math.max(...this.places), !isSpaced))
      this.refuse(`${mismatch}, so they cannot be told apart. Write NA in each empty cell`);
  }

  private readCells(piece: Piece, cells: readonly string[]): void {
    const { decimal } = this.dialect;
    if (this.repeatsHeading(cells)) {
      this.repeatedHeaders++;
      return;
    }
    this.checkWidth(cells);
    const row = this.addRows(piece, this.line, 1);
    this.places.forEach((place, k) => {
      const cell = cells[place] ?? '';
      this.columns[k][row] =
        (this.labels[k] ? codeOf(cell, this.labels[k]) : numberIn(cell, decimal)) ??
        this.refuse(`"${cell.slice(0, 60)}" in column ${this.names[place]} is not a number with a decimal ${decimal}`);
    });
  }

  /** Makes room for the rows of `count` lines from `line`, and gives the first one's place. */
  private addRows({ offset, text }: Piece, line: number, count: number): number {
    const row = this.rows;
    const last = this.jumps.at(-1);
    if (!last || last.line - last.row !== line + 1 - row) this.jumps.push({ row, line: line + 1 });
    this.rows += count;
    if (this.rows <= this.columns[0].length) return row;
    // For the whole file, if the rest is like this. Room that stays empty is never touched, and costs nothing.
    const length = Math.ceil(this.rows * Math.max(1.5, (1.1 * this.source.size) / (offset + text.length)));
    this.columns = this.columns.map((values) => {
      const longer = new Float64Array(length);
      longer.set(values.subarray(0, row));
      return longer;
    });
    return row;
  }
}

/** Turns the engine's places in the text into the labels' codes. */
function encodeTexts(cells: Float64Array, text: Uint8Array, labels: Labels): void {
  const known = new Map<string, number>();
  for (let i = 0; i < cells.length; i++) {
    const from = Math.floor(cells[i] / LONGEST_TEXT);
    let cell = '';
    for (let at = from; at < from + cells[i] - from * LONGEST_TEXT; at++) cell += String.fromCharCode(text[at]);
    let code = known.get(cell);
    if (code === undefined) known.set(cell, (code = codeOf(cell, labels)));
    cells[i] = code;
  }
}
