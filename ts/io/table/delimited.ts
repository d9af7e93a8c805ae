// CSV, TSV and columns between spaces.
import { InputError } from '../../runtime/errors.js';
import { isMissing, numberIn } from './cells.js';
import { dialectOf, isSkipped } from './dialect.js';
import { type Column, Labels, type Table, type TableOptions } from './table.js';

const LINES_IN_A_CELL = 50;
const hasOpenQuote = (line: string): boolean =>
  /(^|[,;\t|])"([^"]|"")*$/.test(line) && line.split('"').length % 2 === 0;

/** A row whose quoted cell holds line breaks stands at its first line, and leaves the others blank. */
function linesOf(text: string): string[] {
  const lines = text.split(text.includes('\r') ? /\r\n?|\n/ : '\n');
  if (text.includes('"'))
    for (let i = 0; i < lines.length; i++) {
      if (!hasOpenQuote(lines[i]) || isSkipped(lines[i])) continue;
      const count = 1 + lines.slice(i + 1, i + LINES_IN_A_CELL).findIndex((line) => line.split('"').length % 2 === 0);
      lines[i] = lines.slice(i, i + count + 1).join(' ');
      lines.fill('', i + 1, i + count + 1);
    }
  // Excel's note of the separator.
  if (/^"?sep=.?"?$/.test(lines[0])) lines[0] = '';
  return lines;
}

export function delimitedTable(
  name: string,
  text: string,
  options: TableOptions,
  wanted: readonly string[],
  warn: (message: string) => void,
): Table {
  if (text.slice(0, 4096).includes('\0')) throw new InputError(`${name}: it is not CSV or other text, .npy or ROOT`);
  const lines = linesOf(text);
  const { separator, split, decimal, width, first, header } = dialectOf(name, lines, options, wanted);
  const surplus = header?.slice(width).filter((extra) => extra !== '') ?? [];
  if (surplus.length > 0 && !options.columns)
    warn(
      `${name}: the header has more names than the rows have values; "${surplus.join('", "')}" at its end is ignored`,
    );
  const names = Array.from({ length: width }, (_, j) => header?.[j] || `col${j + 1}`);
  let rowLines = new Int32Array();

  async function read(places: readonly number[], asText: ReadonlySet<number>): Promise<Column[]> {
    const columns = places.map(() => new Float64Array(lines.length - first));
    const labels = places.map((place) => (asText.has(place) ? new Labels() : undefined));
    rowLines = new Int32Array(lines.length - first);
    let rows = 0;
    for (let i = first; i < lines.length; i++) {
      const lead = lines[i].charCodeAt(0);
      if (!(lead >= 48 && lead <= 57) && isSkipped(lines[i])) continue;
      const cells = split(lines[i]);
      const where = (): string => `${name}, line ${i + 1}`;
      // Joined files repeat their header.
      if (header && cells[0].trim() === header[0] && cells.every((cell, j) => cell.trim() === header[j])) continue;
      if (cells.length !== width && (separator === 'space' || cells.slice(width).some((cell) => cell.trim() !== '')))
        throw new InputError(
          `${where()}: it has ${cells.length} values where other rows have ${width}, so they cannot be told apart`,
        );
      for (let k = 0; k < places.length; k++) {
        const cell = cells[places[k]] ?? '';
        const value = labels[k] ? (isMissing(cell) ? NaN : labels[k]?.code(cell.trim())) : numberIn(cell, decimal);
        if (value === undefined)
          throw new InputError(
            `${where()}: "${cell.slice(0, 60)}" in column ${names[places[k]]} is not a number with a decimal ${decimal}`,
          );
        columns[k][rows] = value;
      }
      rowLines[rows++] = i + 1;
    }
    return columns.map((values, k) => ({ values: values.subarray(0, rows), labels: labels[k]?.list }));
  }

  return { name, names, read, place: (row) => `line ${rowLines[row]}` };
}
