// What the frame viewer and the report show of a run of stills.
import type { AnalysisContext } from '../../job/analysis.js';
import { range } from '../../numeric/linalg.js';
import type { Picture } from '../../report/report.js';
import type { SweepGeometry } from '../experiment.js';
import type { ViewedSweep } from '../frame-views.js';
import type { SpotOptions } from '../images/options.js';
import { predictedPicture } from '../process/report.js';
import type { Lesson } from './blocks.js';
import { predictStills } from './integrate-stills.js';
import type { MeasuredRun } from './measure-runs.js';
import { modelOf } from './refine-geometry.js';

export async function viewOfRun({ scanned, blocks, lesson }: MeasuredRun, search: SpotOptions): Promise<ViewedSweep> {
  const sweep = await scanned();
  const lessonAt = (frame: number): Lesson | undefined =>
    blocks.findLast(({ shots }) => shots[0].frame <= frame)?.own ?? lesson;
  const geometryOf = (used?: Lesson): SweepGeometry | undefined => used && modelOf(used.calibration).geometry;
  const lattices = blocks.flatMap((block) => block.lattices);
  return {
    sweep: { ...sweep, scan: { ...sweep.scan, step: 0 } },
    search,
    instrumentAt: (frame) => geometryOf(lessonAt(frame)),
    predict(runtime, frame) {
      const own = lattices.filter((lattice) => lattice.frame === frame);
      const used = lessonAt(frame);
      return used && own.length > 0 ? predictStills(runtime, geometryOf(used)!, used.window, own) : undefined;
    },
  };
}

/** The still with the most indexed spots on one lattice. The run must have a lattice. */
export async function pictureOfRun(context: AnalysisContext, run: MeasuredRun): Promise<Picture> {
  const lattices = run.blocks.flatMap((block) => block.lattices);
  const { frame } = lattices.reduce((best, lattice) => (lattice.indexed > best.indexed ? lattice : best));
  const { places, counts } = run.blocks.flatMap(({ shots }) => shots)[frame];
  const [x, y] = [0, 1].map((axis) => range(counts.length).map((spot) => places[3 * spot + axis]));
  const view = await viewOfRun(run, {});
  const refined = { ...view.sweep, ...view.instrumentAt!(frame) };
  return predictedPicture(context, refined, frame, { x, y }, await view.predict!(context.runtime, frame)!);
}
