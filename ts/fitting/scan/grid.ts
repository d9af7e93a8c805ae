// Runs through a grid, keeping only its totals.
import type { AnalysisContext } from '../../job/analysis.js';
import { divide, once } from '../../job/units.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Context } from '../model/rows.js';
import { type Posterior, shapeOf } from '../posterior/posterior.js';
import { type Block, blocksOf, type GridEvaluator, pointsIn } from './blocks.js';
import { gridEvaluatorOf } from './evaluator.js';
import { type BlockTotals, GridTotals } from './totals.js';

/** About as many bytes of totals as a piece holds. */
const PIECE_BYTES = 32 << 20;

export interface ScannedGrid {
  totals: GridTotals;
  evaluator: GridEvaluator;
  /** χ² at every point, the last axis fastest. */
  surface?: Float64Array;
}

/** A unit of work is a block. Without `copyOn`, which gives the same posterior on another device, one device has them all. */
export async function scanGrid(
  posterior: Posterior,
  keepSurface: boolean,
  context: Context & Pick<AnalysisContext, 'parts'> & { copyOn?(runtime: Runtime): Promise<Posterior> },
  known?: GridEvaluator,
): Promise<ScannedGrid> {
  const { runtime: main, runtimes = [main], copyOn } = context;
  const shape = shapeOf(posterior);
  const evaluator = known ?? (await gridEvaluatorOf(posterior));
  const evaluatorOn = once(async (runtime: Runtime) =>
    runtime === main ? evaluator : gridEvaluatorOf(await copyOn!(runtime)),
  );
  const blocks = blocksOf(shape, evaluator.pointsInABlock);
  const totals = new GridTotals(shape);
  const surface = keepSurface ? new Float64Array(pointsIn(shape)) : undefined;
  async function compute(runtime: Runtime, block: Block): Promise<BlockTotals & { chi2?: Float64Array }> {
    const [projected, chi2] = await (
      await evaluatorOn(runtime)
    ).evaluate(block, (values) =>
      Promise.all([totals.project(runtime, block, values), surface && runtime.read(values.chi2)]),
    );
    return { ...projected, chi2 };
  }
  const { size } = blocks.at(0);
  const cells = totals.cellsIn(size);
  const pieces = divide(
    { ...context, runtimes: copyOn ? runtimes : [main] },
    {
      stage: 'scanning',
      counts: [blocks.count],
      most: Math.max(8, Math.floor(PIECE_BYTES / (1024 + 16 * cells + (surface ? 8 * pointsIn(size) : 0)))),
      async compute({ runtime, first, end, advance }) {
        const done = [];
        // The next block is under way while this one is read.
        let next = compute(runtime, blocks.at(first));
        for (let index = first; index < end; index++) {
          const current = next;
          if (index + 1 < end) (next = compute(runtime, blocks.at(index + 1))).catch(() => {});
          advance(done.push(await current));
        }
        return done;
      },
    },
  );
  for await (const { first, value } of pieces)
    for (const [i, { chi2, ...projected }] of value.entries()) {
      const block = blocks.at(first + i);
      const start = block.first.reduce((place, index, d) => place * shape[d] + index, 0);
      if (chi2) surface!.set(chi2, start);
      totals.add(block, projected);
    }
  return { totals, evaluator, surface };
}
