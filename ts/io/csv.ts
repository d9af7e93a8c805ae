// Tables written as CSV.
import { csvFormatRows } from 'd3-dsv';

export type Cell = string | number | undefined;

/** A spreadsheet would run text that starts like a formula, so such text gets an apostrophe. NaN is left empty. */
function cellText(cell: Cell): string {
  if (typeof cell === 'string') return /^[=+\-@\t\r]/.test(cell) ? `'${cell}` : cell;
  return cell === undefined || Number.isNaN(cell) ? '' : String(cell);
}

export const csvText = (header: readonly string[], rows: Iterable<readonly Cell[]>): string =>
  `${csvFormatRows([header, ...rows].map((row) => row.map(cellText)))}\n`;

/** Columns of numbers, all as long as the first. */
export function csvOfColumns(columns: readonly (readonly [name: string, values: ArrayLike<number>])[]): string {
  const lines = Array.from(columns[0][1], (_, i) => `${columns.map(([, values]) => cellText(values[i])).join()}\n`);
  return (
    csvText(
      columns.map(([name]) => name),
      [],
    ) + lines.join('')
  );
}
