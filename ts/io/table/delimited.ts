// CSV, TSV and columns between spaces, in UTF-8.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { type Dialect, dialectOf } from './dialect.js';
import { lastRowOf, LONGEST_LINE, sampledLines } from './lines.js';
import { isBinary, isSkipped } from './syntax.js';
import type { Table, TableContext, TableOptions } from './table.js';
import { TextPass } from './text-pass.js';

const HEAD_BYTES = 1 << 16;
/** Of data, for the first row to be told from a preamble. */
const LINES_IN_THE_HEAD = 1000;
const LONGEST_HEAD = 1 << 24;
/** What a spreadsheet calls a last line that sums up the others. */
const SUMMING_UP = /^\s*((grand |sub)?totals?|sum|average|mean):?\s*$/i;

interface Layout {
  dialect: Dialect;
  /** The lines above the header that are neither blank nor comments, from 1. */
  title: number[];
}

async function layoutOf(source: ByteSource, options: TableOptions, wanted: readonly string[]): Promise<Layout> {
  for (let size = HEAD_BYTES; ; size *= 4) {
    const { head, later } = await sampledLines(source, size);
    const binary = head.findIndex(isBinary);
    if (binary >= 0)
      throw new InputError(
        `${source.name}, line ${binary + 1}: it holds binary data, so the file is damaged, or is of no format that is read`,
      );
    const long = head.findIndex((line) => line.length > LONGEST_LINE);
    if (long >= 0)
      throw new InputError(
        `${source.name}, line ${long + 1}: it has over ${LONGEST_LINE} characters, too many for a row`,
      );
    const isWhole = size >= source.size;
    if (!isWhole && head.length < LINES_IN_THE_HEAD && size < LONGEST_HEAD) continue;
    const dialect = dialectOf(source.name, head.concat(later), options, wanted);
    const title = head.slice(0, dialect.top).flatMap((line, index) => (isSkipped(line) ? [] : [index + 1]));
    if (isWhole || dialect.first + Math.min(LINES_IN_THE_HEAD, head.length / 2) <= head.length)
      return { dialect, title };
    if (size >= LONGEST_HEAD) throw new InputError(`${source.name}: no rows start in its first ${size >> 20} MiB`);
  }
}

function linesText(first: number, last: number): string {
  return first === last ? `line ${first}` : `lines ${first} to ${last}`;
}

function otherLinesOf({ dialect, title }: Layout, pass?: TextPass): string[] {
  const counted = (count = 0, what: string): string[] => (count > 0 ? [`${count} ${what}${count > 1 ? 's' : ''}`] : []);
  return [
    ...(title.length > 0 ? [`a title in ${linesText(title[0], title[title.length - 1])}`] : []),
    ...(dialect.units.length > 0
      ? [`units under the header, "${dialect.units[0].join(' ').trim().slice(0, 40)}"`]
      : []),
    ...counted(pass?.comments, 'comment line'),
    ...counted(pass?.repeatedHeaders, 'repeated header line'),
  ];
}

/** Such a line has numbers in all the columns that are used, and would pass for a row. */
async function endsInTotals(source: ByteSource, { split, wholeRows }: Dialect): Promise<boolean> {
  const label = split((await lastRowOf(source)) ?? '').find((cell) => cell.trim() !== '');
  const others = wholeRows.filter((cells) => cells.some((cell) => SUMMING_UP.test(cell)));
  return SUMMING_UP.test(label ?? '') && others.length <= 1;
}

export async function delimitedTable(
  source: ByteSource,
  options: TableOptions,
  wanted: readonly string[],
  { warn, runtime }: TableContext,
): Promise<Table> {
  const { name } = source;
  const layout = await layoutOf(source, options, wanted);
  const { dialect } = layout;
  const { header, width } = dialect;
  const surplus = header?.slice(width).filter((extra) => extra !== '') ?? [];
  if (surplus.length > 0 && !options.columns)
    warn?.(
      `${name}: the header has more names than the rows have values; "${surplus.join('", "')}" at its end is ignored`,
    );
  const names = Array.from({ length: width }, (_, j) => header?.[j] || `col${j + 1}`);
  let pass: TextPass | undefined;
  function place(row: number): string {
    const jump = pass?.jumps.findLast((jump) => jump.row <= row) as TextPass['jumps'][number];
    return `line ${jump.line + row - jump.row}`;
  }
  return {
    name,
    names,
    place,
    otherLines: () => otherLinesOf(layout, pass),
    async read(places, asText) {
      if (places.length === 0) return [];
      pass = new TextPass(source, dialect, names, places, asText);
      const columns = await pass.read(runtime);
      const rows = columns[0].values.length;
      if (rows > 0 && (await endsInTotals(source, dialect)))
        throw new InputError(`${name}, ${place(rows - 1)}: it sums up the other rows. Remove it, or start it with #`);
      return columns;
    },
  };
}
