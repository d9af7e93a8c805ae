// Runs through a grid, keeping only its totals.
import type { Context } from '../model/rows.js';
import type { Posterior } from '../posterior/posterior.js';
import { type Block, blocksOf, type GridEvaluator, pointsIn } from './blocks.js';
import { gridEvaluatorOf } from './evaluator.js';
import { type BlockTotals, GridTotals } from './totals.js';

export interface ScannedGrid {
  totals: GridTotals;
  evaluator: GridEvaluator;
  /** χ² at every point, the last axis fastest. */
  surface?: Float64Array;
}

export const shapeOf = ({ outer, axes }: Posterior): number[] =>
  outer.map((parameter) => axes.get(parameter)?.length ?? 0);

export async function scanGrid(
  posterior: Posterior,
  keepSurface: boolean,
  { runtime, progress }: Context,
  known?: GridEvaluator,
): Promise<ScannedGrid> {
  const shape = shapeOf(posterior);
  const evaluator = known ?? (await gridEvaluatorOf(posterior));
  const blocks = blocksOf(shape, evaluator.pointsInABlock);
  const totals = new GridTotals(shape);
  const surface = keepSurface ? new Float64Array(pointsIn(shape)) : undefined;
  async function compute(block: Block): Promise<BlockTotals> {
    const values = await evaluator.evaluate(block);
    const start = block.first.reduce((place, i, d) => place * shape[d] + i, 0);
    const [projected] = await Promise.all([
      totals.project(runtime, block, values),
      surface && runtime.read(values.chi2).then((chi2) => surface.set(chi2, start)),
    ]);
    runtime.free(values);
    return projected;
  }
  // The next block is under way while this one is added.
  let next = compute(blocks.at(0));
  for (let index = 0; index < blocks.count; index++) {
    progress('scanning', index, blocks.count);
    const current = next;
    if (index + 1 < blocks.count) (next = compute(blocks.at(index + 1))).catch(() => {});
    totals.add(blocks.at(index), await current);
  }
  return { totals, evaluator, surface };
}
