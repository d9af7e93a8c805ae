// The matrix Σ weight·fᵢ·fⱼ over points. Many functions are written out a piece at a time, and multiplied in tiles.
import { type Expr, int } from '../../formula/expression.js';
import { symbolsOf } from '../../formula/graph.js';
import { load } from '../../formula/program.js';
import { range } from '../../numeric/linalg.js';
import { type Matrix, matrixOf } from '../../numeric/matrix.js';
import type { Row, Stage, StageKernel, State } from './computation.js';
import type { Points } from './points.js';
import { eachPiece, plainSums } from './stages.js';

/** A tile's 16 sums fit in registers. Each tile is one row of a run. */
const TILE = 4;
const TILES_AT_ONCE = 256;
/** The products of this many functions are summed as the functions are computed. */
const FEW_FUNCTIONS = 10;

function productSums(points: Points, weight: Expr, functions: readonly Expr[]): (state: State) => Promise<Matrix> {
  const { computation } = points;
  const n = functions.length;
  const pieces = eachPiece('fitting.columns', points, [...functions, weight]);
  const values = computation.array();
  const inputs = range(4).map(() => computation.rowInput(0));
  const [top, left, last, length] = inputs.map(int);
  // A tile that passes the last function reads the weights instead, and those sums are dropped.
  const column = (j: Expr): Expr => load(values, computation.index.add(j.min(last).mul(length)));
  const terms = range(TILE).flatMap((i) =>
    range(TILE).map((j) =>
      column(last)
        .mul(column(top.add(i)))
        .mul(column(left.add(j))),
    ),
  );
  const tiles = range(Math.ceil(n / TILE)).flatMap((i) => range(i + 1).map((j) => [TILE * i, TILE * j]));
  let kernel: StageKernel;
  return async (state) => {
    kernel ??= await computation.kernel('fitting.products', terms, (k, bound) =>
      bound.forEach((term) => k.sum()(term)),
    );
    const sums = matrixOf(n + TILE, n + TILE, () => 0);
    await pieces(state, async (made, items) => {
      for (let first = 0; first < tiles.length; first += TILES_AT_ONCE) {
        const some = tiles.slice(first, first + TILES_AT_ONCE);
        const states = some.map((tile) => {
          const own = state.slice();
          for (const [k, value] of [...tile, n, items].entries()) own[computation.slotOf(inputs[k])] = value;
          return own;
        });
        const products = await kernel.run(states, items, new Map([[values, made]]));
        for (const [k, product] of products.entries()) {
          const [i, j] = some[Math.floor(k / terms.length)];
          sums[i + (Math.floor(k / TILE) % TILE)][j + (k % TILE)] += product;
        }
      }
    });
    return matrixOf(n, n, (i, j) => sums[Math.max(i, j)][Math.min(i, j)]);
  };
}

/** The matrix as expressions, computed once: nothing in it may depend on the parameters. */
export function constantProducts(
  points: Points,
  weight: Expr,
  functions: readonly Expr[],
): (i: number, j: number) => Expr {
  const { computation } = points;
  const sums = productSums(points, weight, functions);
  const results = functions.map((_, i) => range(i + 1).map(() => computation.result()));
  const stage: Stage = {
    roots: symbolsOf([weight, ...functions, points.count]),
    repliesToHost: true,
    setUp: async () => {},
    async run([state]) {
      const matrix = await sums(state.slice());
      for (const [i, row] of results.entries())
        for (const [j, result] of row.entries()) state[computation.slotOf(result)] = matrix[i][j];
    },
  };
  computation.add(stage, results.flat());
  return (i, j) => results[Math.max(i, j)][Math.min(i, j)];
}

/** A function that gives the matrix at a row. */
export function productsAt(points: Points, weight: Expr, functions: readonly Expr[]): (row: Row) => Promise<Matrix> {
  // Events would need a second copy on the backend for this.
  if (functions.length <= FEW_FUNCTIONS && !points.hasColumns) {
    const terms = functions.flatMap((first, i) => functions.slice(0, i + 1).map((next) => weight.mul(first).mul(next)));
    const evaluate = points.computation.onHost(plainSums('fitting.products', points, terms));
    const placeOf = (i: number, j: number): number => (i < j ? placeOf(j, i) : (i * (i + 1)) / 2 + j);
    return async (row) => {
      const [sums] = await evaluate([row]);
      return matrixOf(functions.length, functions.length, (i, j) => sums[placeOf(i, j)]);
    };
  }
  const sums = productSums(points, weight, functions);
  const plan = points.computation.planFor([weight, ...functions]);
  return async (row) => {
    await plan.ready();
    return sums((await plan.states([row]))[0]);
  };
}
