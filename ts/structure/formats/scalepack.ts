// Merged intensities as SCALEPACK writes them: two lines of flags, the cell and the group, and then a line for each reflection.
import { InputError } from '../../base/errors.js';
import { type SpaceGroup, findSpaceGroup } from '../../crystal/space-group.js';
import { type UnitCell, isUnitCell } from '../../crystal/unit-cell.js';

/** The widths of the indices, and of I and σ for one Friedel mate or for both. */
const ROW_WIDTHS = [4, 4, 4, 8, 8, 8, 8];
const CELL_WIDTHS = [10, 10, 10, 10, 10, 10];
const HEADER_LINES = 3;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

export const isScalepack = (text: string): boolean => /^\s*1\s*\n\s*-98\d\s*\n/.test(text);

/** With "no merge original index" it starts with the number of operators and the group, and then lists them. */
export const isUnmergedScalepack = (text: string): boolean => /^\s*\d+ [a-z]\S*.*\r?\n( *-?\d+){9} *\r?\n/i.test(text);

/** Large values fill their columns and touch, so the columns decide. A line that is not in them is split at its spaces. */
function fieldsOf(line: string, widths: readonly number[]): string[] {
  let next = 0;
  const fixed = widths.map((width) => line.slice(next, (next += width))).filter(Boolean);
  const isInColumns = fixed.every((field, n) => field.length === widths[n] && NUMBER.test(field.trimStart()));
  return isInColumns
    ? [...fixed.map((field) => field.trim()), ...(line.slice(next).match(/\S+/g) ?? [])]
    : line.trim().split(/\s+/);
}

interface ScalepackTable {
  cell: UnitCell;
  spaceGroup?: SpaceGroup;
  rows: number;
  /** With the types that MTZ gives them. */
  columns: { label: string; type: string; values(): Float32Array }[];
}

export async function scalepackTable(text: string, name: string): Promise<ScalepackTable> {
  const lines = text
    .split('\n')
    .map((line, n) => ({ line: line.trimEnd(), number: n + 1 }))
    .filter(({ line }) => line);
  const header = fieldsOf(lines[2]?.line ?? '', CELL_WIDTHS);
  const cell = header.slice(0, 6).map(Number);
  if (!isUnitCell(cell))
    throw new InputError(`${name}, line ${lines[2]?.number ?? 3}: a SCALEPACK file has its cell here`);
  const symbol = header.slice(6).join(' ');
  const spaceGroup = symbol
    ? await findSpaceGroup(symbol, cell).catch((error: Error) =>
        Promise.reject(new InputError(`${name}: ${error.message}`)),
      )
    : undefined;

  const rows = lines.slice(HEADER_LINES).map(({ line, number }) => {
    const fields = fieldsOf(line, ROW_WIDTHS);
    if (![5, 7].includes(fields.length) || !fields.every((field) => NUMBER.test(field)))
      throw new InputError(`${name}, line ${number}: a reflection has its indices, and I and σ once or twice`);
    return fields.map(Number);
  });
  const hasMates = rows.some(({ length }) => length === 7);
  const types = hasMates ? { 'I(+)': 'K', 'SIGI(+)': 'M', 'I(-)': 'K', 'SIGI(-)': 'M' } : { I: 'J', SIGI: 'Q' };
  // A mate that was not measured has a σ of −1.
  const valueOf = (fields: number[], at: number): number => (at < 3 || fields[at + (at % 2)] >= 0 ? fields[at] : NaN);
  const columns = Object.entries({ H: 'H', K: 'H', L: 'H', ...types }).map(([label, type], at) => ({
    label,
    type,
    values: () => Float32Array.from(rows, (fields) => valueOf(fields, at)),
  }));
  return { cell, spaceGroup, rows: rows.length, columns };
}
