// Columns that hold a list in each row, as NanoAOD's do. A formula takes one element, or reduces the list to one number.
import { InputError } from '../../base/errors.js';
import { mapColumns } from '../../formula/columns.js';
import { type Expr, real } from '../../formula/expression.js';
import { symbolsOf } from '../../formula/graph.js';
import type { Column } from '../../io/table/table.js';
import type { Runtime } from '../../runtime/runtime.js';

interface Fold {
  first: number;
  next(sofar: number, value: number): number;
}

const SUM: Fold = { first: 0, next: (sofar, value) => sofar + value };

/** `max`, `min` and `mean` of an empty list are an empty cell. */
const FOLDS = {
  sum: SUM,
  mean: SUM,
  count: { first: 0, next: (sofar, value) => sofar + +(value !== 0) },
  length: { first: 0, next: (sofar) => sofar + 1 },
  any: { first: 0, next: (sofar, value) => +(sofar !== 0 || value !== 0) },
  all: { first: 1, next: (sofar, value) => +(sofar !== 0 && value !== 0) },
  max: { first: -Infinity, next: Math.max },
  min: { first: Infinity, next: Math.min },
} satisfies Record<string, Fold>;

export type ReductionKind = keyof typeof FOLDS;

export const isReduction = (name: string): name is ReductionKind => Object.hasOwn(FOLDS, name);

/** One number from the elements of a formula of lists, among those that pass a mask. */
export interface Reduction {
  element: Expr;
  mask?: Expr;
  /** A kind, or the formula of the position to take. */
  by: ReductionKind | Expr;
}

/** A column that was read or reduced. */
export interface NamedValues extends Column {
  name: string;
}

export const operandsOf = ({ element, mask, by }: Reduction): Expr[] => [
  element,
  ...(mask ? [mask] : []),
  ...(typeof by === 'string' ? [] : [by]),
];

/** The ends of the lists that a formula runs over. It may mix them with columns of one number for each row. */
function offsetsIn(used: readonly NamedValues[], what: string, place: (row: number) => string): Uint32Array {
  const [first, ...others] = used.filter(({ offsets }) => offsets);
  if (!first?.offsets) throw new InputError(`${what}: it needs a column that holds lists`);
  for (const { name, offsets } of others) {
    const end = first.offsets.findIndex((offset, row) => offset !== offsets?.[row]);
    if (end >= 0)
      throw new InputError(`${what}: the lists of ${first.name} and ${name} differ in length in ${place(end - 1)}`);
  }
  return first.offsets;
}

function spreadOver(offsets: Uint32Array, values: Float64Array): Float64Array {
  const spread = new Float64Array(offsets[values.length]);
  for (let row = 0; row < values.length; row++) spread.fill(values[row], offsets[row], offsets[row + 1]);
  return spread;
}

function folded(
  kind: ReductionKind,
  offsets: Uint32Array,
  elements: Float64Array,
  passes?: Float64Array,
): Float64Array {
  const { first, next } = FOLDS[kind] as Fold;
  return new Float64Array(offsets.length - 1).map((_, row) => {
    let value = first;
    let count = 0;
    for (let i = offsets[row]; i < offsets[row + 1]; i++)
      if (!passes || passes[i]) {
        value = next(value, elements[i]);
        count++;
      }
    if (kind === 'mean') return value / count;
    return count === 0 && !Number.isFinite(first) ? NaN : value;
  });
}

/** A negative position counts from the end if it is a constant. From a column it means none, as in NanoAOD. */
function taken(
  positions: Float64Array,
  isConstant: boolean,
  offsets: Uint32Array,
  elements: Float64Array,
  passes?: Float64Array,
): Float64Array {
  return positions.map((position, row) => {
    const way = position < 0 && isConstant ? -1 : 1;
    let left = way < 0 ? -1 - position : position;
    for (let i = way < 0 ? offsets[row + 1] - 1 : offsets[row]; i >= offsets[row] && i < offsets[row + 1]; i += way) {
      if (passes && !passes[i]) continue;
      if (left === 0) return elements[i];
      left--;
    }
    return NaN;
  });
}

/** `what` names the table and the formula. NaN stands where a list has no such element. */
export async function reduced(
  { element, mask, by }: Reduction,
  columns: ReadonlyMap<Expr, NamedValues>,
  { runtime, what, rows, place }: { runtime: Runtime; what: string; rows: number; place(row: number): string },
): Promise<Float64Array> {
  if (rows === 0) return new Float64Array();
  const outputs = [element, ...(mask ? [real(mask)] : [])];
  const usedIn = (roots: readonly Expr[]): [Expr, NamedValues][] =>
    symbolsOf(roots).map((symbol) => [symbol, columns.get(symbol) as NamedValues]);
  const offsets = offsetsIn(
    usedIn(outputs).map(([, column]) => column),
    what,
    place,
  );
  const inputs = usedIn(outputs).map(
    ([symbol, column]) => [symbol, column.offsets ? column.values : spreadOver(offsets, column.values)] as const,
  );
  const [elements, passes] = await mapColumns(runtime, outputs, new Map(inputs), offsets[rows]);
  if (typeof by === 'string') return folded(by, offsets, elements, passes);
  const list = usedIn([by]).find(([, column]) => column.offsets);
  if (list)
    throw new InputError(
      `${what}: a position must be one number. To choose elements, compare the list, as in ${list[1].name} == 1`,
    );
  const [positions] = await mapColumns(
    runtime,
    [by],
    new Map(usedIn([by]).map(([symbol, { values }]) => [symbol, values])),
    rows,
  );
  return taken(positions, by.op === 'constant', offsets, elements, passes);
}
