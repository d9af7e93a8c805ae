// CSV, TSV and columns between spaces, in UTF-8 or Windows-1252.
import { InputError } from '../../runtime/errors.js';
import type { ByteSource } from '../source.js';
import { type Dialect, dialectOf } from './dialect.js';
import { sampledLines } from './lines.js';
import type { Table, TableContext, TableOptions } from './table.js';
import { TextPass } from './text-pass.js';

const HEAD_BYTES = 1 << 16;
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

export async function delimitedTable(
  source: ByteSource,
  options: TableOptions,
  wanted: readonly string[],
  { warn, runtime }: TableContext,
): Promise<Table> {
  const { name } = source;
  if ((await source.read(0, Math.min(4096, source.size))).includes(0))
    throw new InputError(`${name}: it is not CSV or other text, .npy or ROOT`);
  const dialect = await dialectIn(source, options, wanted);
  const { header, width } = dialect;
  const surplus = header?.slice(width).filter((extra) => extra !== '') ?? [];
  if (surplus.length > 0 && !options.columns)
    warn?.(
      `${name}: the header has more names than the rows have values; "${surplus.join('", "')}" at its end is ignored`,
    );
  const names = Array.from({ length: width }, (_, j) => header?.[j] || `col${j + 1}`);
  let jumps: TextPass['jumps'] = [];
  return {
    name,
    names,
    async read(places, asText) {
      if (places.length === 0) return [];
      const pass = new TextPass(source, dialect, names, places, asText);
      ({ jumps } = pass);
      return pass.read(runtime);
    },
    place(row) {
      const jump = jumps.findLast((jump) => jump.row <= row) as TextPass['jumps'][number];
      return `line ${jump.line + row - jump.row}`;
    },
  };
}
