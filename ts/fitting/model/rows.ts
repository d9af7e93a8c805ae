// The rows of a table that a model uses: read, derived and cut, with an account of those left out.
import { InputError } from '../../base/errors.js';
import { LEAST_INEXACT_WHOLE } from '../../formula/arithmetic.js';
import { mapColumns } from '../../formula/columns.js';
import type { Expr } from '../../formula/expression.js';
import { nodesOf, substitute } from '../../formula/graph.js';
import { openTable, type TableSource } from '../../io/table/open.js';
import { type Column, rowsIn, type Table } from '../../io/table/table.js';
import type { AnalysisContext } from '../../job/analysis.js';
import type { DataOptions } from '../options.js';
import type { RowAccount } from '../result-schemas.js';
import { wordsOf } from './assignments.js';
import { type NamedValues, operandsOf, reduced } from './lists.js';
import type { NamedColumn, Names } from './names.js';

export type Context = Pick<AnalysisContext, 'runtime' | 'files' | 'seed' | 'warn' | 'note' | 'progress'> &
  Partial<Pick<AnalysisContext, 'runtimes'>>;

/** What became of a row. It is left out for the first reason that applies. */
export const FATES = { used: 0, empty: 1, cut: 2, outside: 3 } as const;

/** Formulas' values in every row of a table. */
export interface AllRows {
  table: Table;
  values: Float64Array[];
  fates: Uint8Array;
}

export interface Rows {
  count: number;
  /** One for each formula asked for. */
  values: Float64Array[];
  account: RowAccount;
  /** The account in words, with the lines that are no rows. */
  facts: [string, string][];
  /** The table's row for each, where some were left out. */
  kept?: Uint32Array;
  /** For messages, as in "a.csv, line 12". */
  place(row: number): string;
}

/** The words of the options help to find the header. */
export function tableOf(options: DataOptions & { data?: TableSource }, context: Context): Promise<Table> {
  const { data, ...others } = options;
  if (typeof data !== 'string' && (typeof data !== 'object' || !data))
    throw new InputError('data must name a file, or hold columns by name');
  return openTable(context.files, data, options, wordsOf(others), context);
}

export const cutsOf = (names: Names, { cut = [] }: DataOptions): Expr[] =>
  cut.map((text) => names.ofData('--cut', text));

/** The table's codes for a column's texts become those that the formulas compare with. */
function recoded(table: Table, { name, labels, isNumber }: NamedColumn, read: Column, { warn }: Context): Float64Array {
  if (!labels) return read.values;
  if (isNumber)
    throw new InputError(`${table.name}: column ${name} is compared with text in quotes, and also used as a number`);
  const found = read.labels ?? [];
  const compared = labels.list;
  for (const label of compared)
    if (!found.includes(label)) warn(`${table.name}: column ${name} never holds '${label}'`);
  const codes = found.map((label) => compared.indexOf(label));
  return read.values.map((code) => codes[code] ?? NaN);
}

/** A mask of 64 bits has lost its lowest ones when it was read. */
function requireExactBits(names: Names, outputs: readonly Expr[], columns: ReadonlyMap<Expr, Float64Array>): void {
  const table = names.table as Table;
  for (const { name, symbol } of names.columnsIn(nodesOf(outputs).filter(({ op }) => op === 'intAnd'))) {
    const row = columns.get(symbol)?.findIndex((value) => Math.abs(value) >= LEAST_INEXACT_WHOLE) ?? -1;
    if (row >= 0)
      throw new InputError(
        `${table.name}, ${table.place(row)}: ${name} has more than the 53 bits that & and | can test`,
      );
  }
}

/** The columns that are read, and those that are reduced from lists, each after any that it is made of. */
async function columnsFor(
  names: Names,
  outputs: readonly Expr[],
  expanded: (roots: readonly Expr[]) => Expr[],
  context: Context,
): Promise<{ columns: Map<Expr, NamedValues>; rows: number }> {
  const table = names.table as Table;
  const needed = new Set(names.columnsIn(outputs));
  // The loop also visits what it adds.
  for (const { reduction } of needed)
    for (const column of names.columnsIn(expanded(reduction ? operandsOf(reduction) : []))) needed.add(column);
  const inOrder = names.columns.filter((column) => needed.has(column));
  const stored = inOrder.filter(({ reduction, masked }) => !reduction && !masked);
  const places = stored.map(({ place, name }) => place ?? refuseMissing(table, name));
  const asText = new Set(places.filter((_, j) => stored[j].labels));
  // Formulas of no column still need the number of rows.
  const read = await (places.length > 0 ? table.read(places, asText) : table.read([0], new Set([0])));
  const rows = rowsIn(read[0]);
  const columns = new Map<Expr, NamedValues>(
    stored.map((column, j) => [
      column.symbol,
      { name: column.name, values: recoded(table, column, read[j], context), offsets: read[j].offsets },
    ]),
  );
  for (const { name, symbol, reduction } of inOrder) {
    if (!reduction) continue;
    const { element, mask, by } = reduction;
    const own = {
      element: expanded([element])[0],
      mask: mask && expanded([mask])[0],
      by: typeof by === 'string' ? by : expanded([by])[0],
    };
    const values = await reduced(own, columns, {
      runtime: context.runtime,
      what: `${table.name}: ${name}`,
      rows,
      place: table.place,
    });
    columns.set(symbol, { name, values });
  }
  return { columns, rows };
}

/**
 * Marks the rows that have an empty cell in a column that is used, or that fail a cut. A list that lacks an element fails
 * comparisons with it, and is an empty cell only if a formula of a row that passes the cuts is left without a value.
 */
export async function readAllRows(
  names: Names,
  formulas: readonly Expr[],
  cuts: readonly Expr[],
  context: Context,
): Promise<AllRows> {
  const table = names.table as Table;
  const derivations = new Map<Expr, Expr>();
  for (const { symbol, derived } of names.columns)
    if (derived) derivations.set(symbol, substitute([derived], derivations)[0]);
  const expanded = (roots: readonly Expr[]): Expr[] => substitute(roots, derivations);
  const outputs = expanded([...formulas, ...cuts]);
  const { columns, rows } = await columnsFor(names, outputs, expanded, context);
  const used = names.columnsIn(outputs);
  const list = used.find(({ symbol, masked }) => masked || columns.get(symbol)?.offsets);
  if (list)
    throw new InputError(
      `${table.name}: ${list.name} holds a list in each row. Take one element, as in ${list.name}[0], or its sum, max, min, mean, length, count, any or all`,
    );
  const plain = new Map(used.map(({ symbol }) => [symbol, columns.get(symbol)?.values as Float64Array]));
  requireExactBits(names, outputs, plain);

  const fates = new Uint8Array(rows);
  const mapped = await mapColumns(context.runtime, outputs, plain, rows);
  const markEmpty = (values: Float64Array): void => markOutside(fates, values, -Infinity, Infinity, FATES.empty);
  for (const { symbol, reduction } of used) if (!reduction) markEmpty(plain.get(symbol) as Float64Array);
  for (const passes of mapped.slice(formulas.length)) markZeros(fates, passes);
  for (const k of formulas.keys())
    if (names.columnsIn([outputs[k]]).some(({ reduction }) => reduction)) markEmpty(mapped[k]);
  return { table, values: mapped.slice(0, formulas.length), fates };
}

function refuseMissing(table: Table, name: string): never {
  throw new InputError(`${table.name}: it has no column ${name}`);
}

/** NaN lies outside any limits. */
export function markOutside(
  fates: Uint8Array,
  values: Float64Array,
  low: number,
  high: number,
  fate: number = FATES.outside,
): void {
  for (let i = 0; i < values.length; i++) if (!(values[i] >= low && values[i] <= high)) fates[i] ||= fate;
}

export function markBetween(fates: Uint8Array, values: Float64Array, low: number, high: number): void {
  for (let i = 0; i < values.length; i++) if (values[i] > low && values[i] < high) fates[i] ||= FATES.outside;
}

function markZeros(fates: Uint8Array, values: Float64Array): void {
  for (let i = 0; i < values.length; i++) if (values[i] === 0) fates[i] ||= FATES.cut;
}

function accountOf(fates: Uint8Array): RowAccount {
  const counts = new Float64Array(4);
  for (let i = 0; i < fates.length; i++) if (fates[i]) counts[fates[i]]++;
  const [, empty, cut, outside] = counts;
  return { read: fates.length, used: fates.length - empty - cut - outside, empty, cut, outside };
}

function factsOf({ read, used, empty, cut, outside }: RowAccount, table: Table): [string, string][] {
  const reasons = [`${empty} for an empty cell`, `${cut} by a cut`, `${outside} outside a range`].filter(
    (text) => !text.startsWith('0'),
  );
  const rows =
    reasons.length > 0 ? `${read} read, ${used} used; left out ${reasons.join(', ')}` : `${read} read, all used`;
  const others = table.otherLines?.() ?? [];
  const facts: [string, string][] = [['Rows', rows]];
  return others.length > 0 ? [...facts, ['Other lines', others.join('; ')]] : facts;
}

/** The rows that are used. There must be some, unless `mayBeNone`. */
export function usedRows({ table, values, fates }: AllRows, { warn }: Context, mayBeNone = false): Rows {
  const account = accountOf(fates);
  const { read, used, empty } = account;
  if (empty > 0)
    warn(
      `${table.name}: ${empty} row${empty > 1 ? 's are' : ' is'} left out for an empty cell, from ${table.place(fates.indexOf(FATES.empty))}`,
    );
  if (read === 0 && !mayBeNone) throw new InputError(`${table.name}: it holds no rows of numbers`);
  if (read > 0 && empty === read) throw new InputError(`${table.name}: each of its ${read} rows has an empty cell`);
  if (used === 0 && !mayBeNone)
    throw new InputError(`${table.name}: none of its ${read} rows passes the cuts and lies within the ranges`);
  const kept = used < read ? placesUsed(fates, used) : undefined;
  return {
    count: used,
    values: values.map((all) => (kept ? gathered(all, kept) : all)),
    account,
    facts: factsOf(account, table),
    kept,
    place: (row) => `${table.name}, ${table.place(kept?.[row] ?? row)}`,
  };
}

function placesUsed(fates: Uint8Array, count: number): Uint32Array {
  const places = new Uint32Array(count);
  for (let i = 0, at = 0; i < fates.length; i++) if (fates[i] === FATES.used) places[at++] = i;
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
