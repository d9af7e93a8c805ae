// A run of stills, measured block by block. The first blocks, up to enough hits, give a first geometry and the spots' shapes.
// The blocks after them depend on that alone, so any device or shard can measure any of them.
import type { AnalysisContext } from '../../job/analysis.js';
import type { Mat3 } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Sweep } from '../images/sweep.js';
import {
  BlockMeasurer,
  type BlockOptions,
  ENOUGH_TO_LEARN,
  type MeasuredBlock,
  blockCount,
  framesWith,
  searchBlock,
  unindexedBlock,
} from './blocks.js';
import { type OtherLattice, type Problem, calibrate } from './calibrate.js';
import { type Shot, isHit, withoutRotation } from './placed-spots.js';
import { type Calibrated, modelOf } from './refine-geometry.js';

/** With too few crystals among the hits, the geometry is tried again on twice as many, up to this number. */
const MOST_WAITING_HITS = 256;

export class StillRun {
  /** The blocks up to the last that was learnt on: all of them, if no still is indexed. */
  private readonly early: MeasuredBlock[] = [];
  private measurer?: BlockMeasurer;

  private constructor(
    private readonly sweep: Sweep,
    private readonly options: BlockOptions,
    private readonly progress: () => void,
  ) {}

  /** The primitive cell, unless no still is indexed. */
  get cell(): Mat3 | undefined {
    return this.measurer && modelOf(this.measurer.lesson.calibration).cell;
  }

  static async learn(
    context: AnalysisContext,
    stated: Sweep,
    expected: Pick<Problem, 'cell' | 'beamCentres'>,
    options: BlockOptions,
  ): Promise<StillRun> {
    const { runtime, runtimes } = context;
    const header = withoutRotation(stated);
    const sweep = { ...stated, scan: header.scan };
    const quiet = { runtime, runtimes, progress: (): void => context.signal.throwIfAborted() };
    const run = new StillRun(sweep, options, quiet.progress);
    let waiting: Shot[][] = [];
    let needed = ENOUGH_TO_LEARN.hits;
    for (let block = 0; block < blockCount(sweep) && !run.measurer; block++) {
      waiting.push(await searchBlock(quiet, sweep, block, options));
      const hits = waiting.flat().filter(isHit);
      const canWait = block + 1 < blockCount(sweep) && hits.length < MOST_WAITING_HITS;
      if (hits.length < needed && canWait) continue;
      const found =
        hits.length > 0
          ? await calibrate({ runtime, header, ...expected, maxLattices: options.maxLattices }, hits)
          : undefined;
      const { calibration, crystals = [], otherCell }: Partial<Calibrated & OtherLattice> = found ?? {};
      needed = 2 * hits.length;
      if (crystals.length < ENOUGH_TO_LEARN.crystals && canWait) continue;
      const rate = framesWith(crystals) / hits.length;
      run.measurer = calibration && (await BlockMeasurer.learn(quiet, sweep, { calibration, crystals }, rate, options));
      for (const shots of waiting) {
        const own = crystals.filter(
          ({ shot }) => shot.frame >= shots[0].frame && shot.frame < shots[0].frame + shots.length,
        );
        const measured = (await run.measurer?.integrate(quiet, shots, own)) ?? unindexedBlock(shots);
        run.early.push({ ...measured, taught: run.measurer?.lesson, otherCell });
      }
      waiting = [];
    }
    return run;
  }

  async measure(runtime: Runtime, block: number): Promise<MeasuredBlock> {
    if (block < this.early.length) return this.early[block];
    const context = { runtime, progress: this.progress };
    return this.measurer!.measure(context, await searchBlock(context, this.sweep, block, this.options));
  }
}
