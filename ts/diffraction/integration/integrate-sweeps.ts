// Integrates indexed rotation sweeps into the tables that scaling takes.
import { median, sum } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Engine } from '../../runtime/engine.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Sweep } from '../images/sweep.js';
import type { IndexedSweep, Indexing } from '../indexing/index-sweeps.js';
import type { IntegratedData, IntegratedSweep, RockingWidth } from '../integrated.js';
import { orientationAt } from '../sweep-model.js';
import { integrateEngine, predictRotationEngine, type SpotSizes } from './engines.js';
import { reflectionsUnderIce } from './ice-overlaps.js';
import type { Block } from './integrator.js';
import type { LearntSweep } from './learn.js';
import { predictBlock, type Run } from './predict.js';
import { joinTables, type MeasuredBlock } from './tables.js';

/** One crystal, with an entry in `learnt` for each sweep. */
export interface LearntLattice {
  indexing: Indexing;
  learnt: LearntSweep[];
}

export interface SweepIntegration {
  rocking: RockingWidth;
  /** False where the width is only a guess from the spots' angles. */
  rockingFitted: boolean;
  sizes: SpotSizes;
  dMin: number;
  reflections: number;
  /** Partials over the cap on their frame. */
  dropped: number;
}

/** A long sweep's whole column would take longer to digest than to make. */
async function checkpointStart(runtime: Runtime, stage: string, engine: Engine, column: DeviceArray): Promise<void> {
  await runtime.checkpoint(stage, engine, { start: await runtime.read(column, 0, Math.min(column.length, 1 << 17)) });
}

/** Each stretch without the blank frames at its ends. Scaling leaves out those inside it. */
function runsToIntegrate({ stretches, blank }: IndexedSweep): Run[] {
  return stretches.flatMap((stretch) => {
    const own = blank.subarray(stretch.first, stretch.end);
    if (!own.includes(0)) return [];
    return [{ ...stretch, first: stretch.first + own.indexOf(0), end: stretch.first + own.lastIndexOf(0) + 1 }];
  });
}

/** What other lattices put on the frames of a run of sweep `s`. */
export function predictNeighbours(
  runtime: Runtime,
  others: readonly LearntLattice[],
  s: number,
  run: Run,
): Promise<Block[]> {
  const blocks = others.flatMap(({ indexing, learnt }) =>
    runsToIntegrate(indexing.sweeps[s]).flatMap((own) => {
      const first = Math.max(own.first, run.first);
      const end = Math.min(own.end, run.end);
      return first < end ? predictBlock(runtime, own, learnt[s].prediction, first, end) : [];
    }),
  );
  return Promise.all(blocks);
}

async function integrateRun(
  runtime: Runtime,
  { integrator, prediction }: LearntSweep,
  run: Run,
  sweep: number,
  neighbours: readonly Block[],
): Promise<MeasuredBlock> {
  const block = await predictBlock(runtime, run, prediction, run.first, run.end);
  const { drift, lag, ...predicted } = block.predicted;
  runtime.free(drift, lag);
  await checkpointStart(runtime, 'prediction', predictRotationEngine, predicted.position);
  const measured = await integrator.integrate({ ...block, neighbours });
  await checkpointStart(runtime, 'integration', integrateEngine, measured.fit);
  runtime.free(predicted.centre);
  return { ...predicted, ...measured, sweep };
}

/** The block with the partials of reflections under ice marked as not measured. */
async function withoutIce(
  runtime: Runtime,
  block: MeasuredBlock,
  { icySpots, integrator }: LearntSweep,
  { rmsd }: Indexing,
): Promise<MeasuredBlock> {
  if (!icySpots) return block;
  const position = await runtime.read(block.position);
  const firstPartial = await runtime.read(block.firstPartial);
  const frame = await runtime.read(block.frame);
  const { flags } = await runtime.take({ flags: block.flags });
  const spotWidth = median([...integrator.sizes.across, ...integrator.sizes.along]);
  for (const n of reflectionsUnderIce({ position, firstPartial, frame }, icySpots, { rmsd, spotWidth }))
    flags.fill(0, firstPartial[n], firstPartial[n + 1]);
  return { ...block, flags: await runtime.upload('u8', flags) };
}

/** Sweeps of frames, and the lattices that are on them. */
export interface Exposure {
  sweeps: readonly Sweep[];
  lattices: readonly LearntLattice[];
}

/**
 * The data have a sweep for each lattice in each sweep of frames: those of every exposure's first lattice, then of its second,
 * and so on. `integrations` has a list for each exposure, lattice by lattice.
 */
export async function integrateSweeps(
  runtime: Runtime,
  exposures: readonly Exposure[],
): Promise<{ data: IntegratedData; integrations: SweepIntegration[][] }> {
  const blocks: MeasuredBlock[] = [];
  const integrations = exposures.map((): SweepIntegration[] => []);
  const integrated: IntegratedSweep[] = [];
  const crystals = exposures
    .flatMap(({ lattices }, exposure) => lattices.map((_, rank) => ({ exposure, rank })))
    .sort((a, b) => a.rank - b.rank);
  for (const [crystal, { exposure, rank }] of crystals.entries()) {
    const { sweeps, lattices } = exposures[exposure];
    const { indexing, learnt } = lattices[rank];
    for (const [s, sweep] of indexing.sweeps.entries()) {
      const number = integrated.length;
      for (const run of runsToIntegrate(sweep)) {
        using neighbours = runtime.own(await predictNeighbours(runtime, lattices.toSpliced(rank, 1), s, run));
        const block = await integrateRun(runtime, learnt[s], run, number, neighbours);
        blocks.push(await withoutIce(runtime, block, learnt[s], indexing));
      }
      const { integrator, prediction, rockingFitted } = learnt[s];
      const { rocking, dMin } = prediction;
      const { sizes, dropped } = integrator;
      const reflections = sum(blocks.map((block) => (block.sweep === number ? block.d.length : 0)));
      integrations[exposure].push({ rocking, rockingFitted, sizes, dMin, reflections, dropped });
      integrated.push({
        crystal,
        geometry: sweep.geometry,
        orientation: orientationAt(sweep, sweep.geometry.scan.frames / 2),
        knots: sweep.crystal.knots,
        rocking,
        spotWidth: sizes.across[0],
        flux: sweeps[s].flux,
        blank: sweep.blank,
      });
    }
  }
  return { data: { sweeps: integrated, ...(await joinTables(runtime, blocks)) }, integrations };
}
