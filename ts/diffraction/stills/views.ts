// What the frame viewer and the report show of a run of stills.
import type { AnalysisContext } from '../../job/analysis.js';
import { range } from '../../numeric/linalg.js';
import type { Picture } from '../../report/report.js';
import type { ViewedSweep } from '../frame-views.js';
import type { SpotOptions } from '../images/options.js';
import { predictedPicture } from '../process/report.js';
import { predictStills } from './integrate-stills.js';
import type { MeasuredRun } from './measure-runs.js';
import { modelOf } from './refine-geometry.js';

export async function viewOfRun({ scanned, blocks, lesson }: MeasuredRun, search: SpotOptions): Promise<ViewedSweep> {
  const sweep = await scanned();
  const geometry = lesson && modelOf(lesson.calibration).geometry;
  const lattices = blocks.flatMap((block) => block.lattices);
  return {
    sweep: { ...sweep, scan: { ...sweep.scan, step: 0 } },
    search,
    instrumentAt: () => geometry,
    predict(runtime, frame) {
      const own = lattices.filter((lattice) => lattice.frame === frame);
      return geometry && own.length > 0 ? predictStills(runtime, geometry, lesson.window, own) : undefined;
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
