// A table of named columns, whatever its format.
import type { Runtime } from '../../runtime/runtime.js';

export interface Column {
  /** NaN where a cell is empty. */
  values: Float64Array;
  /** Of a column of text: each value is a place in this list. */
  labels?: string[];
  /** Of a column of lists: row i has the values from `offsets[i]` to before `offsets[i + 1]`. */
  offsets?: Uint32Array;
}

export const rowsIn = ({ values, offsets }: Column): number => (offsets ? offsets.length - 1 : values.length);

export interface Table {
  /** The path, for messages. */
  readonly name: string;
  readonly names: readonly string[];
  /**
   * Set if the file says that the rows are bins. The columns are then each axis's centres, the contents, their variances,
   * and each axis's lower and upper edges. Cells go with the last axis fastest.
   */
  readonly histogram?: { edges: number[][]; contents: Float64Array; variances: Float64Array };
  /** The columns at these places. Those in `asText` may hold text; any other text is an error. */
  read(places: readonly number[], asText: ReadonlySet<number>): Promise<Column[]>;
  /** The place of a member of a column of objects, as in `jet.fP.fX`, which `names` does not list. */
  findMember?(name: string): number | undefined;
  /** Where a row is, for messages, as in "line 12". It works once the table has been read. */
  place(row: number): string;
  /** Of a text, once it has been read: the lines that are no rows, as in "a title in lines 1 to 3". */
  otherLines?(): string[];
}

export interface TableOptions {
  /** Names for the columns, with commas between them, in place of the file's. */
  columns?: string;
  separator?: 'comma' | 'semicolon' | 'tab' | 'bar' | 'space';
  decimal?: 'point' | 'comma';
  /** The one to read of a file that has several. `tree` is ROOT's word for it. */
  table?: string;
  tree?: string;
}

export interface TableContext {
  warn?(message: string): void;
  /** It reads a text's plain rows, many times faster than the host. */
  runtime?: Runtime;
}

/** Numbers each text once. */
export class Labels {
  private readonly codes = new Map<string, number>();

  get list(): string[] {
    return [...this.codes.keys()];
  }

  code(text: string): number {
    if (!this.codes.has(text)) this.codes.set(text, this.codes.size);
    return this.codes.get(text) as number;
  }
}
