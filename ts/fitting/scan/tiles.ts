// How many neighbouring points of a grid one item takes along each axis. They share whatever does not depend on that
// axis: in exp(−x/τ)·cos(ωx), a tile of 8 × 8 points needs 8 exponentials and 8 cosines. No result depends on the tile.
import type { Expr } from '../../formula/expression.js';
import { costOf, dependenceOn, nodesOf, valueOperands } from '../../formula/graph.js';
import { range, sum } from '../../numeric/linalg.js';
import { pointsIn } from './blocks.js';

/**
 * `sums` stay in registers, and a CPU may hold more at `SPILL` operations each. A block must have `items` tiles to keep
 * the backend busy, and the grid `worth` operations for each point of a tile to repay compiling it.
 */
const CPU = { sums: 6, mostSums: 64, items: 1 << 8, worth: 3e7 };
const CARD = { sums: 64, mostSums: 64, items: 1 << 16, worth: 1e9 };
const SPILL = 0.5;
const LONGEST_PROGRAM = 2000;
const LEAST_GAIN = 1.03;

export interface TiledWork {
  /** What is computed at each point, with sums over the data. */
  roots: readonly Expr[];
  /** The terms of those sums, and how often each is computed for a point. */
  terms: readonly Expr[];
  rounds: number;
  /** The axes' parameters, the size of a block along each, and the points in the whole grid. */
  symbols: readonly Expr[];
  size: readonly number[];
  points: number;
}

export function tileOf({ roots, terms, rounds, symbols, size, points }: TiledWork, onCard: boolean): number[] {
  const limits = onCard ? CARD : CPU;
  const varyAlong = symbols.map((symbol) => dependenceOn([symbol]));
  const operationsIn = (nodes: readonly Expr[], tile: readonly number[]): number =>
    sum(nodes.map((node) => costOf(node) * pointsIn(tile.filter((_, d) => varyAlong[d](node)))));
  const everything = nodesOf(roots, valueOperands);
  const inLoop = nodesOf(terms, valueOperands).filter(dependenceOn(nodesOf(roots).flatMap(indexOfSum)));
  const sumsIn = (tile: readonly number[]): number => terms.length * pointsIn(tile);
  function costPerPoint(tile: readonly number[]): number {
    const spilled = sumsIn(tile) > limits.sums ? SPILL * (sumsIn(tile) - limits.sums) : 0;
    const items = pointsIn(size.map((length, d) => Math.ceil(length / tile[d])));
    return ((operationsIn(inLoop, tile) + sumsIn(tile) + spilled) * items) / pointsIn(size);
  }
  const isAllowed = (tile: readonly number[]): boolean =>
    sumsIn(tile) <= limits.mostSums &&
    pointsIn(size) >= limits.items * pointsIn(tile) &&
    points * rounds * costPerPoint(tile) >= limits.worth * pointsIn(tile) &&
    operationsIn(
      everything.filter(({ op }) => op !== 'sum'),
      tile,
    ) <= LONGEST_PROGRAM;

  for (let tile = size.map(() => 1); ;) {
    const [best] = range(size.length)
      .map((d) => tile.with(d, 2 * tile[d]))
      .filter(isAllowed)
      .sort((a, b) => costPerPoint(a) - costPerPoint(b));
    if (!best || LEAST_GAIN * costPerPoint(best) > costPerPoint(tile)) return tile;
    tile = best;
  }
}

const indexOfSum = ({ op, args }: Expr): Expr[] => (op === 'sum' ? [args[0]] : []);
