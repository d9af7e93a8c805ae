// Refines a run's geometry over all its stills. Where that differs from what its first blocks gave, they are all measured again.
import type { AnalysisContext } from '../../job/analysis.js';
import { spread } from '../../runtime/spread.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Sweep } from '../images/sweep.js';
import { BlockMeasurer, type BlockOptions, type Lesson, type MeasuredBlock } from './blocks.js';
import { fitCrystals } from './fit-crystals.js';
import { place, withoutRotation } from './placed-spots.js';
import {
  type Calibrated,
  type Calibration,
  type SharedEquations,
  misfitOf,
  modelOf,
  placedAgain,
  stepped,
  sumOfEquations,
} from './refine-geometry.js';
import { sampleForPanels, withRefinedPanels } from './still-panels.js';

/** A change of the geometry that lowers the χ² of a spot by less than this changes no intensity. */
const LEAST_MISFIT = 0.1;

/** Of the blocks that were measured with the run's own geometry. */
export const commonEquations = (blocks: readonly MeasuredBlock[]): SharedEquations =>
  sumOfEquations(blocks.flatMap(({ own, equations }) => (own ? [] : equations)));

/** Crystals from all over the run, as they were indexed. */
async function sampleOf(
  runtime: Runtime,
  calibration: Calibration,
  blocks: readonly MeasuredBlock[],
): Promise<Calibrated> {
  const all = blocks.flatMap(({ own, shots, lattices }) =>
    (own ? [] : lattices).map(({ frame, basis }) => {
      const shot = shots[frame - shots[0].frame];
      return { shot, spots: shot.usable, basis };
    }),
  );
  const sample = sampleForPanels(all);
  const model = modelOf(calibration);
  const shots = await place(
    runtime,
    model.geometry,
    sample.map(({ shot }) => shot),
  );
  const placed = sample.map((crystal, n) => ({ ...crystal, shot: shots[n] }));
  return { calibration, crystals: await fitCrystals(runtime, model, placed, 1) };
}

/** The geometry that all the stills ask for, with a sample of their crystals; undefined if the present one is as good. */
async function betterGeometry(
  runtime: Runtime,
  calibration: Calibration,
  blocks: readonly MeasuredBlock[],
): Promise<Calibrated | undefined> {
  const equations = commonEquations(blocks);
  const fitsWell = misfitOf(calibration, equations) < LEAST_MISFIT;
  if (fitsWell && calibration.header.detector.panels.length === 1) return undefined;
  const sample = await sampleOf(runtime, calibration, blocks);
  const withPanels = await withRefinedPanels(runtime, sample);
  if (withPanels || fitsWell) return withPanels;
  const next = stepped(calibration, equations);
  const model = modelOf(next);
  const placed = await placedAgain(runtime, model, sample.crystals);
  return { calibration: next, crystals: await fitCrystals(runtime, model, placed, 2) };
}

/** The spots are not sought again. `scanned` gives the sweep with its masks. */
export async function refineOverAllStills(
  context: AnalysisContext,
  scanned: () => Promise<Sweep>,
  first: { lesson: Lesson; blocks: MeasuredBlock[] },
  options: BlockOptions,
): Promise<{ lesson: Lesson; blocks: MeasuredBlock[] }> {
  const { runtime, runtimes } = context;
  const isAllLearntOn = first.blocks.every(({ taught, own, lattices }) => taught || own || lattices.length === 0);
  const better = isAllLearntOn ? undefined : await betterGeometry(runtime, first.lesson.calibration, first.blocks);
  if (!better) return first;

  const progress = (): void => context.signal.throwIfAborted();
  const stated = await scanned();
  const sweep = { ...stated, scan: withoutRotation(stated).scan };
  const measurer = await BlockMeasurer.learn({ runtime, progress }, sweep, better, first.lesson.indexingRate, options);
  const blocks: MeasuredBlock[] = [];
  const again = spread(runtimes, { end: first.blocks.length }, (n, device) =>
    measurer.measure({ runtime: device, progress }, first.blocks[n].shots),
  );
  for await (const block of again)
    context.progress('stills, with the geometry of all', blocks.push(block), first.blocks.length);
  return { lesson: measurer.lesson, blocks };
}
