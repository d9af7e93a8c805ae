// The rows of a table that a model uses: read, derived and cut.
import { mapColumns } from '../../formula/columns.js';
import type { Expr } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { openTable, type TableSource } from '../../io/table/open.js';
import type { Table } from '../../io/table/table.js';
import type { AnalysisContext } from '../../runtime/analysis.js';
import { InputError } from '../../runtime/errors.js';
import type { DataOptions } from '../options.js';
import type { Names } from './names.js';

export type Context = Pick<AnalysisContext, 'runtime' | 'files' | 'seed' | 'warn' | 'note' | 'progress'> &
  Partial<Pick<AnalysisContext, 'runtimes'>>;

export interface Rows {
  count: number;
  /** One for each formula asked for. */
  values: Float64Array[];
  /** How many the table has. */
  total: number;
  /** The table's row for each, where some were dropped. */
  kept?: Uint32Array;
  /** For messages, as in "a.csv, line 12". */
  place(row: number): string;
}

/** Every word of the options may be a column's name, and helps to find the header. */
export function tableOf(options: DataOptions & { data?: TableSource }, context: Context): Promise<Table> {
  const { data, ...others } = options;
  if (typeof data !== 'string' && (typeof data !== 'object' || !data))
    throw new InputError('data must name a file, or hold columns by name');
  const text = JSON.stringify(Object.values(others));
  return openTable(
    context.files,
    data,
    options,
    [...(text.match(/[\p{L}_][\p{L}\p{N}_]*/gu) ?? []), ...text.split('`')],
    context,
  );
}

export const cutsOf = (names: Names, { cut = [] }: DataOptions): Expr[] =>
  cut.map((text) => names.ofData('--cut', text));

/** The formulas' values in the rows that pass the cuts, lie within `limits`, and have no empty cell that is used. */
export async function readRows(
  names: Names,
  formulas: readonly Expr[],
  cuts: readonly Expr[],
  limits: readonly (readonly [number, number] | undefined)[],
  { runtime, warn }: Context,
): Promise<Rows> {
  const table = names.table as Table;
  const derivations = new Map<Expr, Expr>();
  for (const { symbol, derived } of names.columns)
    if (derived) derivations.set(symbol, substitute([derived], derivations)[0]);
  const outputs = substitute([...formulas, ...cuts], derivations);
  const used = names.columnsIn(outputs);
  const places = used.map(({ place, name }) => place ?? refuseMissing(table, name));
  const read = await table.read(
    places.length > 0 ? places : [0],
    new Set(places.length > 0 ? places.filter((_, j) => used[j].labels) : [0]),
  );
  const total = read[0].values.length;
  const columns = new Map<Expr, Float64Array>();
  used.forEach(({ symbol, name, labels }, j) => {
    const { values, labels: found = [] } = read[j];
    for (const label of labels?.list ?? [])
      if (!found.includes(label)) warn(`${table.name}: column ${name} never holds '${label}'`);
    const codes = found.map((label) => labels?.list.indexOf(label) ?? -1);
    columns.set(symbol, labels ? values.map((code) => codes[code] ?? NaN) : values);
  });
  const mapped = await mapColumns(runtime, outputs, columns, total);

  const dropped = new Uint8Array(total);
  let empty = 0;
  for (const values of columns.values()) empty += dropOutside(dropped, values, -Infinity, Infinity);
  if (empty > 0)
    warn(
      `${table.name}: ${empty} row${empty > 1 ? 's are' : ' is'} left out for an empty cell, from ${table.place(dropped.indexOf(1))}`,
    );
  let count = total - empty;
  mapped.forEach((values, j) => {
    if (j >= formulas.length) count -= dropZeros(dropped, values);
    else if (limits[j]) count -= dropOutside(dropped, values, ...limits[j]);
  });
  if (count === 0)
    throw new InputError(`${table.name}: none of its ${total} rows passes the cuts and lies within the ranges`);
  const kept = count < total ? placesLeft(dropped, count) : undefined;
  const values = mapped.slice(0, formulas.length).map((all) => (kept ? gathered(all, kept) : all));
  return { count, values, total, kept, place: (row) => `${table.name}, ${table.place(kept?.[row] ?? row)}` };
}

function refuseMissing(table: Table, name: string): never {
  throw new InputError(`${table.name}: it has no column ${name}`);
}

/** NaN lies outside any limits. This and the next give how many more rows they have dropped. */
function dropOutside(dropped: Uint8Array, values: Float64Array, low: number, high: number): number {
  let count = 0;
  for (let i = 0; i < values.length; i++) {
    if (values[i] >= low && values[i] <= high) continue;
    count += 1 - dropped[i];
    dropped[i] = 1;
  }
  return count;
}

function dropZeros(dropped: Uint8Array, values: Float64Array): number {
  let count = 0;
  for (let i = 0; i < values.length; i++) {
    if (values[i] !== 0) continue;
    count += 1 - dropped[i];
    dropped[i] = 1;
  }
  return count;
}

function placesLeft(dropped: Uint8Array, count: number): Uint32Array {
  const places = new Uint32Array(count);
  for (let i = 0, at = 0; i < dropped.length; i++) if (!dropped[i]) places[at++] = i;
  return places;
}

function gathered(values: Float64Array, places: ArrayLike<number>): Float64Array {
  const result = new Float64Array(places.length);
  for (let i = 0; i < result.length; i++) result[i] = values[places[i]];
  return result;
}

/** Refuses the first row whose value fails the test. */
export function requireEach(
  rows: Rows,
  values: Float64Array,
  test: (value: number) => boolean,
  what: string,
  must: string,
): void {
  for (let i = 0; i < values.length; i++)
    if (!test(values[i])) throw new InputError(`${rows.place(i)}: ${what} is ${values[i]}, and must be ${must}`);
}
