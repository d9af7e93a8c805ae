// Tables written as CSV.
import { csvFormatRows } from 'd3-dsv';
import { concatenate } from '../base/bytes.js';
import type { HostArray } from '../runtime/device-array.js';
import type { Runtime } from '../runtime/runtime.js';
import { writeRowsEngine } from './table/engines.js';

export type Cell = string | number | undefined;

/** A spreadsheet would run text that starts like a formula, so such text gets an apostrophe. NaN is left empty. */
function cellText(cell: Cell): string {
  if (typeof cell === 'string') return /^(\s*[=+\-@]|[\t\r])/.test(cell) ? `'${cell}` : cell;
  return cell === undefined || Number.isNaN(cell) ? '' : String(cell);
}

export const csvRows = (rows: readonly (readonly Cell[])[]): string =>
  `${csvFormatRows(rows.map((row) => row.map(cellText)))}\n`;

export const csvText = (header: readonly string[], rows: Iterable<readonly Cell[]>): string =>
  csvRows([header, ...rows]);

/** With `decimals`, values are rounded to at most that many. */
export type Column = readonly [
  name: string,
  values: Exclude<HostArray, BigInt64Array | BigUint64Array> | readonly number[],
  decimals?: number,
];

const CELLS_AT_ONCE = 1 << 18;

async function chunksOf(runtime: Runtime, columns: readonly Column[]): Promise<Uint8Array[]> {
  const chunks: Uint8Array[] = [];
  const decimals = Int32Array.from(columns, ([, , places = -1]) => places);
  const [rows, most] = [columns[0][1].length, Math.ceil(CELLS_AT_ONCE / columns.length)];
  for (let first = 0; first < rows; first += most) {
    const count = Math.min(most, rows - first);
    const values = new Float64Array(count * columns.length);
    columns.forEach(([, column], j) => values.set(column.slice(first, first + count), j * count));
    chunks.push((await runtime.evaluate(writeRowsEngine, {}, { values, decimals })).text);
  }
  return chunks;
}

/** Without a header. */
export const csvRowsOfColumns = async (runtime: Runtime, columns: readonly Column[]): Promise<Uint8Array> =>
  concatenate(await chunksOf(runtime, columns));

/** Columns of numbers, all as long as the first. Further tables with the same columns go on below. */
export async function csvOfColumns(runtime: Runtime, ...tables: (readonly Column[])[]): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [new TextEncoder().encode(csvRows([tables[0].map(([name]) => name)]))];
  for (const columns of tables) chunks.push(...(await chunksOf(runtime, columns)));
  return concatenate(chunks);
}
