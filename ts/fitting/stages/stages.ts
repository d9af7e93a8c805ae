// The kinds of stage: a sum over points and a table; and expressions' values at every point.
import { InputError } from '../../base/errors.js';
import { differentiable, gradient } from '../../formula/derivatives.js';
import { type Expr, int, withPartials } from '../../formula/expression.js';
import { frontier } from '../../formula/graph.js';
import { load } from '../../formula/program.js';
import { regroup } from '../../formula/simplify.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Computation, Row, Stage, StageKernel, State } from './computation.js';
import { CachedPoints, Points } from './points.js';

/** In one program, as kernels/formula/run.cpp allows. */
const MOST_SUMS = 512;
/** A table that varies has a copy for each row of a run, so runs that need one have no more rows than this. */
const ROWS_OF_TABLES = 64;
/** Values at points come back in pieces of 16 MiB. */
const NUMBERS_IN_A_PIECE = 1 << 21;

/** Adds the stage that sums `terms`, which are made of the view's roots. */
function addSums(name: string, points: Points, view: CachedPoints, terms: readonly Expr[]): Expr[] {
  const { computation } = points;
  const results = terms.map(() => computation.result());
  const slots = results.map((result) => computation.slotOf(result));
  const ownRange = points.span !== undefined;
  const roots = [...terms, ...(ownRange ? [computation.index.ge(int(points.end))] : [])];
  let kernel: StageKernel;
  const stage: Stage = {
    roots: [...roots, ...view.otherRoots],
    repliesToHost: true,
    async setUp(state) {
      const describe: Parameters<Computation['kernel']>[2] = (k, bound) => {
        if (ownRange) k.stop(bound[terms.length]);
        for (const value of bound.slice(0, terms.length)) k.sum()(value);
      };
      kernel ??= await computation.kernel(name, roots, describe, ownRange ? points.first : 0);
      await view.setUp(state);
    },
    async run(states) {
      const parts = await view.eachPart(states[0], (items, arrays, device) =>
        kernel.run(states, items, arrays, device),
      );
      for (let row = 0, at = 0; row < states.length; row++)
        for (let j = 0; j < slots.length; j++, at++) {
          let sum = 0;
          for (const sums of parts) sum += sums[at];
          states[row][slots[j]] = sum;
        }
    },
  };
  computation.add(stage, results);
  return results;
}

/** Each term's sum over the points, without derivatives. */
export function plainSums(name: string, points: Points, terms: readonly Expr[]): Expr[] {
  const view = new CachedPoints(points, regroup(terms, points.computation.isPerItem));
  return addSums(name, points, view, view.roots);
}

/** Σ term over the points. The program also sums its derivatives by each shared expression in it. */
export function sumOverPoints(name: string, points: Points, term: Expr): Expr {
  const { isPerItem, hasDerivative } = points.computation;
  const view = new CachedPoints(points, regroup([term], isPerItem));
  const shared = frontier(view.roots, (node) => !isPerItem(node), differentiable).filter(hasDerivative);
  if (shared.length >= MOST_SUMS)
    throw new InputError(
      `the model has ${shared.length} quantities that vary in one sum, and ${MOST_SUMS - 1} is the most`,
    );
  const results = addSums(name, points, view, [view.roots[0], ...gradient(view.roots[0], shared)]);
  return withPartials(
    results[0],
    shared.map((node, j) => [node, results[j + 1]]),
  );
}

/** `value` at each of `count` indices, kept on the backend with its derivatives by the parameters. */
export function tabulate(name: string, computation: Computation, count: Expr, value: Expr): (index: Expr) => Expr {
  const [simple] = regroup([value], computation.isPerItem);
  const partials = gradient(simple, computation.free).flatMap((partial, j) =>
    partial.is(0) ? [] : [[computation.free[j], partial]],
  );
  const columns = [simple, ...partials.map(([, partial]) => partial)];
  const varies = computation.varies(simple);
  const table = computation.array();
  const place = (column: number, index: Expr): Expr =>
    index.add((varies ? computation.row : int(0)).mul(columns.length).add(column).mul(int(count)));
  const roots = [...columns, ...columns.map((_, j) => place(j, computation.index))];
  computation.mostRows = Math.min(computation.mostRows, ROWS_OF_TABLES);
  let kernel: StageKernel;
  const stage: Stage = {
    roots: [...columns, count],
    repliesToHost: false,
    async setUp(state) {
      kernel ??= await computation.kernel(name, roots, (k, bound) => {
        const write = k.output(table);
        columns.forEach((_, j) => write(bound[columns.length + j], bound[j]));
      });
      const length = (varies ? ROWS_OF_TABLES : 1) * columns.length * state[computation.slotOf(count)];
      computation.setArray(
        table,
        await Promise.all(computation.runtimes.map((runtime) => runtime.allocate('f64', length))),
      );
    },
    run: (states) =>
      Promise.all(
        computation.runtimes.map((_, device) =>
          kernel.run(states, states[0][computation.slotOf(count)], undefined, device),
        ),
      ),
  };
  computation.add(stage, [table]);
  return (index) =>
    withPartials(
      load(table, place(0, index)),
      partials.map(([parameter], j) => [parameter, load(table, place(j + 1, index))]),
    );
}

/** Runs expressions at every point, for one row. `use` gets each piece on the backend, as [expression][point]. */
export function eachPiece(
  name: string,
  points: Points,
  outputs: readonly Expr[],
): (state: State, use: (values: DeviceArray<'f64'>, items: number, first: number) => Promise<void>) => Promise<void> {
  const { computation } = points;
  const array = computation.array();
  const size = computation.rowInput(0);
  const offset = computation.rowInput(0);
  const values = regroup(points.reading(outputs), computation.isPerItem);
  const piece = Math.max(1024, Math.floor(NUMBERS_IN_A_PIECE / outputs.length));
  let kernel: StageKernel;
  return async (state, use) => {
    kernel ??= await computation.kernel(
      name,
      [...values, size],
      (k, bound) => {
        const write = k.output(array);
        values.forEach((_, j) => write(k.item.add(int(bound[values.length]).mul(j)), bound[j]));
      },
      points.hasColumns ? 0 : offset,
    );
    const count = state[computation.slotOf(points.count)];
    for (let first = 0; first < count; first += piece) {
      const items = Math.min(piece, count - first);
      using made = await computation.runtime.allocate('f64', items * outputs.length);
      state[computation.slotOf(size)] = items;
      state[computation.slotOf(offset)] = first;
      const arrays = new Map<Expr, DeviceArray | Float64Array>(points.slice({ first, length: items }));
      await kernel.run([state], items, arrays.set(array, made));
      await use(made, items, first);
    }
  };
}

/** A function that gives the expressions' values at every point. */
export function valuesAtPoints(
  name: string,
  points: Points,
  outputs: readonly Expr[],
): (row: Row) => Promise<Float64Array[]> {
  const { computation } = points;
  const pieces = eachPiece(name, points, outputs);
  const plan = computation.planFor(outputs);
  return async (row) => {
    await plan.ready();
    const [state] = await plan.states([row]);
    const results = outputs.map(() => new Float64Array(state[computation.slotOf(points.count)]));
    await pieces(state, async (made, items, first) => {
      await Promise.all(
        results.map((result, j) =>
          computation.runtime.readInto(result.subarray(first, first + items), made, j * items),
        ),
      );
    });
    return results;
  };
}
