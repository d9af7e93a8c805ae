// The marginals and profiles of a whole grid, gathered block by block.
import { range, sum } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import type { Runtime } from '../../runtime/runtime.js';
import { projectEngine } from '../engines.js';
import { type Block, type BlockValues, indicesOf, pointsIn } from './blocks.js';

/** Along each side of a pair's surface; a longer axis has its neighbours joined. */
const MOST_CELLS = 256;
const MOST_AXES_PAIRED = 8;

/** The grid seen along one or two axes, each cell joining `groups` points. The last axis runs fastest. */
export interface Projection {
  axes: number[];
  groups: number[];
  shape: number[];
  /** In units of exp(scale). */
  mass: Float64Array;
  least: Float64Array;
}

/** What is kept of a block. */
export interface BlockTotals {
  mass: Float64Array;
  least: Float64Array;
  scale: number;
  /** The least χ², and its place in the block. */
  best: number[];
  undefinedPoints: number;
}

export class GridTotals {
  /** Each axis, and then each pair. They have no cells before the first block. */
  readonly projections: Projection[];
  scale = -Infinity;
  best = { chi2: Infinity, indices: [] as number[] };
  undefinedPoints = 0;

  constructor(readonly shape: readonly number[]) {
    const all = range(shape.length);
    const pairs = all.slice(0, MOST_AXES_PAIRED).flatMap((second) => range(second).map((first) => [first, second]));
    const groupOf = (d: number, size = 1): number => (shape[d] > MOST_CELLS * size ? groupOf(d, 2 * size) : size);
    this.projections = [...all.map((d) => [d]), ...pairs].map((axes) => {
      const groups = axes.map((d) => (axes.length === 1 ? 1 : groupOf(d)));
      const sizes = axes.map((d, k) => Math.ceil(shape[d] / groups[k]));
      return { axes, groups, shape: sizes, mass: new Float64Array(), least: new Float64Array() };
    });
  }

  /** The cells that a block of this size gives. */
  cellsIn(size: readonly number[]): number {
    return sum(
      this.projections.map(({ axes, groups }) => pointsIn(axes.map((d, k) => Math.ceil(size[d] / groups[k])))),
    );
  }

  async project(runtime: Runtime, { size }: Block, values: BlockValues): Promise<BlockTotals> {
    const projections = this.projections.map(({ axes, groups }) =>
      size.map((length, d) => groups[axes.indexOf(d)] ?? length),
    );
    const called = runtime.call(projectEngine, { shape: size, projections }, values);
    // New memory is slow at its first touch, so that is made once the request has left, while a card is at work.
    const touched = Promise.resolve().then(() => range(2).map(() => new Float64Array(this.cellsIn(size)).fill(0)));
    const [outputs, [mass, least]] = await Promise.all([called, touched]);
    using made = outputs;
    await Promise.all([runtime.readInto(mass, made.mass), runtime.readInto(least, made.least)]);
    const { scale, best, undefinedPoints } = made;
    return { scale, best, undefinedPoints, mass, least };
  }

  /** Blocks are added in their order, so that the sums do not depend on who computed them. */
  add({ first, size }: Block, { mass, least, scale, best, undefinedPoints }: BlockTotals): void {
    this.undefinedPoints += undefinedPoints;
    if (best[0] < this.best.chi2)
      this.best = { chi2: best[0], indices: indicesOf(best[1], size).map((i, d) => first[d] + i) };
    if (pointsIn(size) === pointsIn(this.shape) && undefinedPoints === 0) return this.adopt(mass, least, scale);
    for (const projection of this.projections) {
      if (projection.mass.length > 0) break;
      projection.mass = new Float64Array(pointsIn(projection.shape));
      projection.least = new Float64Array(pointsIn(projection.shape)).fill(Infinity);
    }
    if (scale > this.scale) {
      const shrink = exp(this.scale - scale);
      for (const { mass: sums } of this.projections) for (let i = 0; i < sums.length; i++) sums[i] *= shrink;
      this.scale = scale;
    }
    const factor = exp(scale - this.scale) || 0;
    let at = 0;
    for (const { axes, groups, shape, mass: sums, least: lowest } of this.projections) {
      const [[top, rows], [left, columns] = [0, 1]] = axes.map((d, k) => [
        Math.floor(first[d] / groups[k]),
        Math.ceil(size[d] / groups[k]),
      ]);
      for (let row = 0; row < rows; row++)
        for (let cell = (top + row) * (shape[1] ?? 1) + left, end = cell + columns; cell < end; cell++, at++) {
          sums[cell] += factor * mass[at];
          if (least[at] < lowest[cell]) lowest[cell] = least[at];
        }
    }
  }

  /** The cells of a grid's only block are the totals. */
  private adopt(mass: Float64Array, least: Float64Array, scale: number): void {
    this.scale = scale;
    let at = 0;
    for (const projection of this.projections) {
      const end = at + pointsIn(projection.shape);
      [projection.mass, projection.least, at] = [mass.subarray(at, end), least.subarray(at, end), end];
    }
  }
}
