// CSV, TSV and columns between spaces, in UTF-8 or Windows-1252. The text is read a piece at a time.
import { InputError } from '../../runtime/errors.js';
import type { ByteSource } from '../source.js';
import { isMissing, numberIn } from './cells.js';
import { type Dialect, dialectOf, isSkipped, SEPARATORS } from './dialect.js';
import { afterEnd, rowAt, sampledLines, wholeLines } from './lines.js';
import { PlainRows } from './plain-rows.js';
import { type Column, Labels, type Table, type TableOptions } from './table.js';

const HEAD_BYTES = 1 << 16;
const PIECE_BYTES = 1 << 20;
/** Of data, for the first row to be told from a preamble. */
const LINES_IN_THE_HEAD = 1000;

async function dialectIn(source: ByteSource, options: TableOptions, wanted: readonly string[]): Promise<Dialect> {
  for (let size = HEAD_BYTES; ; size *= 4) {
    const { head, later } = await sampledLines(source, size);
    const isWhole = size >= source.size;
    if (!isWhole && head.length < LINES_IN_THE_HEAD) continue;
    const dialect = dialectOf(source.name, head.concat(later), options, wanted);
    if (isWhole || dialect.first + LINES_IN_THE_HEAD <= head.length) return dialect;
  }
}

/** One pass over a table's rows, for some of its columns. */
class Pass {
  /** Each row's line, as the rows from which line − row takes a new value. */
  readonly jumps: { row: number; line: number }[] = [];
  private rows = 0;
  private line = 0;
  private skipped = -1;
  private readonly labels: (Labels | undefined)[];
  private readonly plain: PlainRows;
  private readonly mayBePlain: boolean;

  constructor(
    private readonly source: ByteSource,
    private readonly dialect: Dialect,
    private readonly names: readonly string[],
    private readonly places: readonly number[],
    asText: ReadonlySet<number>,
  ) {
    const { separator, decimal, header } = dialect;
    this.labels = places.map((place) => (asText.has(place) ? new Labels() : undefined));
    this.plain = new PlainRows({ ...dialect, separator: SEPARATORS[separator] }, places, this.labels);
    this.plain.columns = places.map(() => new Float64Array(1024));
    // A plain row is told from a rule or a repeated header by a number where those have none.
    this.mayBePlain =
      places.some((place) => !asText.has(place) && !Number.isFinite(numberIn(header?.[place] ?? '', decimal))) &&
      new Set(places).size === places.length &&
      !(separator === 'comma' && decimal === 'comma');
  }

  async columns(): Promise<Column[]> {
    const { source } = this;
    for (let offset = 0, size = PIECE_BYTES; offset < source.size;) {
      const used = this.readPiece(await wholeLines(source, offset, size), offset);
      size = used === 0 ? 2 * size : PIECE_BYTES;
      offset += used;
    }
    return this.plain.columns.map((all, k) => ({ values: all.subarray(0, this.rows), labels: this.labels[k]?.list }));
  }

  /** Gives how many bytes it has used. */
  private readPiece(bytes: Uint8Array, offset: number): number {
    const { plain, source } = this;
    let at = 0;
    while (at < bytes.length) {
      if (this.rows === plain.columns[0].length) this.makeRoom((offset + at) / source.size);
      const inPreamble = this.line < this.dialect.first;
      const end = this.mayBePlain && !inPreamble ? plain.read(bytes, at, this.rows) : -1;
      if (end >= 0) {
        this.countRow();
        this.line++;
        at = afterEnd(bytes, end);
        continue;
      }
      const { text, lines, next, isCut } = rowAt(bytes, at);
      if (isCut && offset + bytes.length < source.size) break;
      if (!inPreamble && !isSkipped(text)) this.readCells(this.dialect.split(text));
      this.line += lines;
      at = next;
    }
    return at;
  }

  /** For the whole file, if its other rows are like these. Room that stays empty is never touched, and costs nothing. */
  private makeRoom(shareRead: number): void {
    const length = Math.ceil(this.rows * Math.max(1.25, 1.1 / shareRead));
    this.plain.columns = this.plain.columns.map((values) => {
      const longer = new Float64Array(length);
      longer.set(values);
      return longer;
    });
  }

  private countRow(): void {
    if (this.line - this.rows !== this.skipped) this.jumps.push({ row: this.rows, line: this.line + 1 });
    this.skipped = this.line - this.rows++;
  }

  private readCells(cells: readonly string[]): void {
    const { header, width, separator, decimal } = this.dialect;
    const refuse = (cause: string): never => {
      throw new InputError(`${this.source.name}, line ${this.line + 1}: ${cause}`);
    };
    // Joined files repeat their header.
    if (header && cells.every((cell, j) => cell.trim() === header[j])) return;
    if (cells.length !== width && (separator === 'space' || cells.slice(width).some((cell) => cell.trim() !== '')))
      refuse(`it has ${cells.length} values where other rows have ${width}, so they cannot be told apart`);
    this.places.forEach((place, k) => {
      const cell = cells[place] ?? '';
      const labels = this.labels[k];
      this.plain.columns[k][this.rows] =
        (labels ? (isMissing(cell) ? NaN : labels.code(cell.trim())) : numberIn(cell, decimal)) ??
        refuse(`"${cell.slice(0, 60)}" in column ${this.names[place]} is not a number with a decimal ${decimal}`);
    });
    this.countRow();
  }
}

export async function delimitedTable(
  source: ByteSource,
  options: TableOptions,
  wanted: readonly string[],
  warn: (message: string) => void,
): Promise<Table> {
  const { name } = source;
  if ((await source.read(0, Math.min(4096, source.size))).includes(0))
    throw new InputError(`${name}: it is not CSV or other text, .npy or ROOT`);
  const dialect = await dialectIn(source, options, wanted);
  const { header, width } = dialect;
  const surplus = header?.slice(width).filter((extra) => extra !== '') ?? [];
  if (surplus.length > 0 && !options.columns)
    warn(
      `${name}: the header has more names than the rows have values; "${surplus.join('", "')}" at its end is ignored`,
    );
  const names = Array.from({ length: width }, (_, j) => header?.[j] || `col${j + 1}`);
  let jumps: Pass['jumps'] = [];
  return {
    name,
    names,
    async read(places, asText) {
      if (places.length === 0) return [];
      const pass = new Pass(source, dialect, names, places, asText);
      ({ jumps } = pass);
      return pass.columns();
    },
    place(row) {
      const jump = jumps.findLast((jump) => jump.row <= row) as Pass['jumps'][number];
      return `line ${jump.line + row - jump.row}`;
    },
  };
}
