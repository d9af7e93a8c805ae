// The columns of a binary table (FITS Standard 4.0, section 7.3), as far as beams and compressed tiles need them.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { numberIn, textIn, type Unit } from './header.js';

export interface TableColumn {
  unit: string;
  /** Its first number in a row. */
  at(row: number): number;
  /** For a column of variable length: where a row's array lies in the file, in bytes. */
  arrayAt(row: number): { offset: number; length: number };
}

export interface Table {
  rows: number;
  /** By their names in capitals. */
  columns: Map<string, TableColumn>;
}

// prettier-ignore
const BYTES: Record<string, number> = { L: 1, X: 1 / 8, B: 1, A: 1, I: 2, J: 4, E: 4, K: 8, D: 8, C: 8, M: 16, P: 8, Q: 16 };

const READERS: Record<string, (view: DataView, at: number) => number> = {
  B: (view, at) => view.getUint8(at),
  I: (view, at) => view.getInt16(at),
  J: (view, at) => view.getInt32(at),
  K: (view, at) => Number(view.getBigInt64(at)),
  E: (view, at) => view.getFloat32(at),
  D: (view, at) => view.getFloat64(at),
  P: (view, at) => view.getUint32(at),
  Q: (view, at) => Number(view.getBigUint64(at)),
};

export async function readTable(source: ByteSource, { header, axes, offset }: Unit): Promise<Table> {
  const [rowBytes = 0, rows = 0] = axes;
  const bytes = await source.read(offset, rowBytes * rows);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const heap = offset + (numberIn(header, 'THEAP') ?? rowBytes * rows);
  const columns = new Map<string, TableColumn>();
  for (let n = 1, end = 0; n <= (numberIn(header, 'TFIELDS') ?? 0); n++) {
    const form = textIn(header, `TFORM${n}`);
    const [, repeats, type, item] = /^(\d*)([A-Z])([A-Z]?)/.exec(form) ?? [];
    const start = end;
    end += Math.ceil(Number(repeats || 1) * BYTES[type]);
    if (!(end <= rowBytes))
      throw new InputError(`${source.name}: column ${n} of a table, of the form "${form}", does not fit its rows`);
    if (end === start || !(type in READERS)) continue;
    const read = (row: number, skipped = 0): number => READERS[type](view, row * rowBytes + start + skipped);
    columns.set(textIn(header, `TTYPE${n}`).toUpperCase(), {
      unit: textIn(header, `TUNIT${n}`),
      at: (row) => read(row),
      arrayAt(row) {
        if (!'PQ'.includes(type) || !(item in BYTES))
          throw new InputError(`${source.name}: column ${n} of a table should hold arrays, but has the form "${form}"`);
        return { offset: heap + read(row, BYTES[type] / 2), length: read(row) * BYTES[item] };
      },
    });
  }
  return { rows, columns };
}
