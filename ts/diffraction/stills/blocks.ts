// A block of stills: its spots, its lattices and their reflections. Given what its run has learnt, it depends on no other block.
import { range } from '../../numeric/linalg.js';
import type { Mat3 } from '../../numeric/vec3.js';
import { findSpots } from '../images/find-spots.js';
import type { SpotOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';
import type { IntegrationContext, IntegrationOptions } from '../integration/integrator.js';
import { recalibrate } from './calibrate.js';
import { type FittedCrystal, indexedSpots } from './fit-crystals.js';
import { indexStills } from './index-stills.js';
import {
  type PlacedLattice,
  StillIntegrator,
  type StillReflections,
  type Window,
  latticeOf,
} from './integrate-stills.js';
import { type Shot, isHit, place, shotsOf } from './placed-spots.js';
import {
  type Calibrated,
  type Calibration,
  type SharedEquations,
  equationsOf,
  misfitOf,
  modelOf,
} from './refine-geometry.js';

/** Frames are searched, indexed and integrated this many at a time. */
const BLOCK_FRAMES = 256;
/** A geometry is refined only from this many hits and crystals, if there is a choice. */
export const ENOUGH_TO_LEARN = { hits: 16, crystals: 8 };
/** A block gets a geometry of its own if that would lower the χ² of each spot by this much. */
const MISFIT_OF_A_MOVE = 0.5;
/** It also does if it indexes less than this share of what is usual, and then so many times more. */
const LOST_BEAM = { share: 0.5, gain: 1.5 };

export type BlockOptions = SpotOptions & IntegrationOptions & { dMin?: number; maxLattices?: number };

/** What stills teach about how to index and integrate others. It may be stored. */
export interface Lesson {
  calibration: Calibration;
  window: Window;
  /** The share of their hits that were indexed. */
  indexingRate: number;
}

export interface MeasuredBlock {
  /** One for each frame. */
  shots: Shot[];
  /** In order of frame, with the number of spots that each indexes. */
  lattices: (PlacedLattice & { indexed: number })[];
  reflections?: StillReflections;
  /** What its crystals say of the geometry that they were indexed with. */
  equations: SharedEquations;
  /** Reflections that the cap on a frame left out. */
  dropped: number;
  /** The run's, with each of the blocks that taught it. */
  taught?: Lesson;
  /** Used in place of the run's, where the beam or the detector has moved. */
  own?: Lesson;
  /** A lattice that the spots show instead of the expected one. */
  otherCell?: Mat3;
}

export const blockCount = ({ scan }: Sweep): number => Math.ceil(scan.frames / BLOCK_FRAMES);

export async function searchBlock(
  context: IntegrationContext,
  sweep: Sweep,
  block: number,
  options: BlockOptions,
): Promise<Shot[]> {
  const first = block * BLOCK_FRAMES;
  const frames = range(Math.min(BLOCK_FRAMES, sweep.scan.frames - first)).map((i) => first + i);
  return shotsOf(await findSpots(context, sweep, { ...options, frames }), frames, sweep.detector);
}

export const unindexedBlock = (shots: Shot[]): MeasuredBlock => ({
  shots,
  lattices: [],
  equations: equationsOf([]),
  dropped: 0,
});

export const framesWith = (crystals: readonly FittedCrystal[]): number =>
  new Set(crystals.map(({ shot }) => shot.frame)).size;

/** Measures blocks by one lesson, on any device. */
export class BlockMeasurer {
  private constructor(
    readonly lesson: Lesson,
    private readonly sweep: Sweep,
    private readonly integrator: StillIntegrator,
    private readonly options: BlockOptions,
  ) {}

  /** Learns the spots' shapes from the crystals. The sweep's scan must come from `withoutRotation`. */
  static async learn(
    context: IntegrationContext,
    sweep: Sweep,
    { calibration, crystals }: Calibrated,
    indexingRate: number,
    options: BlockOptions,
  ): Promise<BlockMeasurer> {
    const integrator = await StillIntegrator.learn(context, sweep, modelOf(calibration), crystals, options);
    return new BlockMeasurer({ calibration, window: integrator.window, indexingRate }, sweep, integrator, options);
  }

  async measure(context: IntegrationContext, shots: Shot[]): Promise<MeasuredBlock> {
    const { runtime } = context;
    const model = modelOf(this.lesson.calibration);
    const hits = await place(runtime, model.geometry, shots.filter(isHit));
    const crystals = await indexStills(runtime, model, hits, this.options.maxLattices);
    const moved = await this.afterMove(context, hits, crystals);
    if (!moved) return this.integrate(context, shots, crystals);
    const rate = framesWith(moved.crystals) / hits.length;
    const measurer = await BlockMeasurer.learn(context, this.sweep, moved, rate, this.options);
    return { ...(await measurer.integrate(context, shots, moved.crystals)), own: measurer.lesson };
  }

  /** For crystals that were indexed by this lesson's calibration. */
  async integrate(context: IntegrationContext, shots: Shot[], crystals: FittedCrystal[]): Promise<MeasuredBlock> {
    if (crystals.length === 0) return unindexedBlock(shots);
    const onDevice = this.integrator.on(context);
    const { errors } = this.lesson.calibration;
    const lattices = crystals.map((crystal) => ({
      ...latticeOf(crystal),
      indexed: indexedSpots(crystal, errors).length,
    }));
    const reflections = await onDevice.integrate(lattices);
    return { shots, lattices, reflections, equations: equationsOf(crystals), dropped: onDevice.integrator.dropped };
  }

  /** A small move of the beam shows in the crystals' residuals. A larger one leaves the stills unindexed. */
  private async afterMove(
    { runtime }: IntegrationContext,
    hits: readonly Shot[],
    crystals: readonly FittedCrystal[],
  ): Promise<Calibrated | undefined> {
    const { calibration, indexingRate } = this.lesson;
    const indexed = framesWith(crystals);
    const usual = indexingRate * hits.length;
    const fitsBadly = misfitOf(calibration, equationsOf(crystals)) > MISFIT_OF_A_MOVE;
    const isLost = indexed < LOST_BEAM.share * usual;
    if (Math.max(usual, indexed) < ENOUGH_TO_LEARN.crystals || !(fitsBadly || isLost)) return undefined;
    const moved = await recalibrate(runtime, calibration, hits, this.options.maxLattices);
    const needed = Math.max(ENOUGH_TO_LEARN.crystals, fitsBadly ? indexed : LOST_BEAM.gain * indexed);
    return moved && framesWith(moved.crystals) >= needed ? moved : undefined;
  }
}
