// A column from cells of any type, as the readers of typed formats find them.
import { InputError } from '../../base/errors.js';
import { isMissing, numberIn } from './cells.js';
import { type Column, Labels } from './table.js';

const FIRST_ROOM = 1024;
const LONGEST_SHOWN = 60;

export const rowPlace = (row: number): string => `row ${row} (from 0)`;

const isList = (cell: unknown): cell is ArrayLike<unknown> => Array.isArray(cell) || ArrayBuffer.isView(cell);

/** A member of a record at any depth, or of each record in a list. */
export function memberOf(cell: unknown, members: readonly string[]): unknown {
  if (members.length === 0 || cell === null || cell === undefined) return cell;
  if (Array.isArray(cell)) return cell.map((item) => memberOf(item, members));
  return memberOf((cell as Record<string, unknown>)[members[0]], members.slice(1));
}

export class ColumnBuilder {
  rows = 0;
  private values = new Float64Array(FIRST_ROOM);
  private length = 0;
  /** Once a cell has been a list: where each row's values end. */
  private ends?: number[];
  private readonly labels = new Labels();

  /** `where` names the file and the column. Text is read as a number, unless `asText`. */
  constructor(
    readonly where: string,
    private readonly asText: boolean,
    private readonly placeOf = rowPlace,
  ) {}

  /** A number, a truth value, a text, a date (in seconds since 1970), nothing, or a list of those. */
  push(cell: unknown): void {
    if (isList(cell)) {
      this.ends ??= this.startLists();
      for (let i = 0; i < cell.length; i++) this.add(cell[i]);
    } else if (!this.ends || (cell !== null && cell !== undefined)) this.add(cell);
    this.ends?.push(this.length);
    this.rows++;
  }

  finish(): Column {
    const { list } = this.labels;
    return {
      values: this.values.subarray(0, this.length),
      ...(list.length > 0 && { labels: list }),
      ...(this.ends && { offsets: Uint32Array.from(this.ends) }),
    };
  }

  /** Among lists, the empty cells so far are empty lists. */
  private startLists(): number[] {
    const earlier = this.values.slice(0, this.length);
    this.length = 0;
    const ends = [0];
    for (const value of earlier) {
      if (!Number.isNaN(value)) this.add(value);
      ends.push(this.length);
    }
    return ends;
  }

  private add(cell: unknown): void {
    if (this.length === this.values.length) {
      const larger = new Float64Array(2 * this.length);
      larger.set(this.values);
      this.values = larger;
    }
    this.values[this.length] = typeof cell === 'number' ? cell : this.numberOf(cell);
    this.length++;
  }

  private numberOf(cell: unknown): number {
    if (cell === null || cell === undefined) return NaN;
    if (typeof cell === 'bigint' || typeof cell === 'boolean') return Number(cell);
    if (cell instanceof Date) return cell.getTime() / 1000;
    if (isList(cell)) throw new InputError(`${this.where}: it holds lists of lists, which cannot be read`);
    if (typeof cell !== 'string') {
      const members = Object.keys(cell).filter((key) => key !== '_typename');
      throw new InputError(`${this.where}: it holds records. Name one of their members: ${members.join(', ')}`);
    }
    if (this.asText) return isMissing(cell) ? NaN : this.labels.code(cell.trim());
    const number = cell.includes(',') ? undefined : numberIn(cell, 'point');
    if (number === undefined)
      throw new InputError(
        `${this.where}, ${this.placeOf(this.rows)}: "${cell.slice(0, LONGEST_SHOWN)}" is not a number`,
      );
    return number;
  }
}
