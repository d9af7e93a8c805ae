// A run of stills, measured block by block. The first blocks, up to enough hits, fix the geometry and the spots' shapes.
// The blocks after them depend on that alone, so any device or shard can measure any of them.
import type { AnalysisContext } from '../../job/analysis.js';
import { range } from '../../numeric/linalg.js';
import type { Mat3 } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { findSpots } from '../images/find-spots.js';
import type { SpotOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';
import type { IntegrationContext, IntegrationOptions } from '../integration/integrator.js';
import { type Calibrated, type OtherLattice, type Problem, calibrate } from './calibrate.js';
import { type FittedCrystal, indexedSpots } from './fit-crystals.js';
import { indexStills } from './index-stills.js';
import {
  type PlacedLattice,
  StillIntegrator,
  type StillReflections,
  type Window,
  latticeOf,
} from './integrate-stills.js';
import { type Shot, isHit, place, shotsOf, withoutRotation } from './placed-spots.js';
import { type Calibration, type SharedEquations, equationsOf, modelOf } from './refine-geometry.js';

/** Frames are searched, indexed and integrated this many at a time. */
const BLOCK_FRAMES = 256;
/** The geometry is refined once there are this many hits, or the run has ended. */
const HITS_TO_LEARN_FROM = 16;
/** With fewer crystals among them it is tried again on twice as many, up to a limit. */
const CRYSTALS_TO_LEARN_FROM = 8;
const MOST_WAITING_HITS = 256;

type Options = SpotOptions & IntegrationOptions & { dMin?: number; maxLattices?: number };

/** What the first blocks of a run teach. */
export interface Lesson {
  calibration: Calibration;
  window: Window;
}

export interface MeasuredBlock {
  /** One for each frame. */
  shots: (Pick<Shot, 'frame' | 'places' | 'counts'> & { isHit: boolean })[];
  /** In order of frame, with the number of spots that each indexes. */
  lattices: (PlacedLattice & { indexed: number })[];
  reflections?: StillReflections;
  /** What its crystals say of the geometry. */
  equations: SharedEquations;
  /** Reflections that the cap on a frame left out. */
  dropped: number;
  /** With the first block that has a lattice. */
  lesson?: Lesson;
  /** A lattice that the spots show instead of the expected one. */
  otherCell?: Mat3;
}

export const blockCount = ({ scan }: Sweep): number => Math.ceil(scan.frames / BLOCK_FRAMES);

const framesOf = ({ scan }: Sweep, block: number): number[] =>
  range(Math.min(BLOCK_FRAMES, scan.frames - block * BLOCK_FRAMES)).map((i) => block * BLOCK_FRAMES + i);

export class StillRun {
  /** The blocks up to the last that was learnt on: all of them, if no still is indexed. */
  private readonly early: MeasuredBlock[] = [];
  private learnt?: { calibration: Calibration; integrator: StillIntegrator };

  private constructor(
    private readonly sweep: Sweep,
    private readonly options: Options,
    private readonly progress: () => void,
  ) {}

  /** The primitive cell, unless no still is indexed. */
  get cell(): Mat3 | undefined {
    return this.learnt && modelOf(this.learnt.calibration).cell;
  }

  static async learn(
    context: AnalysisContext,
    stated: Sweep,
    expected: Pick<Problem, 'cell' | 'beamCentres'>,
    options: Options,
  ): Promise<StillRun> {
    const { runtime, runtimes } = context;
    const header = withoutRotation(stated);
    const sweep = { ...stated, scan: header.scan };
    const quiet = { runtime, runtimes, progress: (): void => context.signal.throwIfAborted() };
    const run = new StillRun(sweep, options, quiet.progress);
    let waiting: Shot[][] = [];
    let needed = HITS_TO_LEARN_FROM;
    for (let block = 0; block < blockCount(sweep) && !run.learnt; block++) {
      waiting.push(await run.search(quiet, block));
      const hits = waiting.flat().filter(isHit);
      const canWait = block + 1 < blockCount(sweep) && hits.length < MOST_WAITING_HITS;
      if (hits.length < needed && canWait) continue;
      const found =
        hits.length > 0
          ? await calibrate({ runtime, header, ...expected, maxLattices: options.maxLattices }, hits)
          : undefined;
      const { calibration, crystals = [], otherCell }: Partial<Calibrated & OtherLattice> = found ?? {};
      needed = 2 * hits.length;
      if (crystals.length < CRYSTALS_TO_LEARN_FROM && canWait) continue;
      if (calibration) {
        const integrator = await StillIntegrator.learn(quiet, sweep, modelOf(calibration), crystals, options);
        run.learnt = { calibration, integrator };
      }
      for (const shots of waiting) {
        const own = crystals.filter(
          ({ shot }) => shot.frame >= shots[0].frame && shot.frame < shots[0].frame + shots.length,
        );
        run.early.push({ ...(await run.measured(quiet, shots, own)), otherCell });
      }
      waiting = [];
    }
    const first = run.early.find(({ lattices }) => lattices.length > 0);
    if (first && run.learnt)
      first.lesson = { calibration: run.learnt.calibration, window: run.learnt.integrator.window };
    return run;
  }

  async measure(runtime: Runtime, block: number): Promise<MeasuredBlock> {
    if (block < this.early.length) return this.early[block];
    const context = { runtime, progress: this.progress };
    const model = modelOf(this.learnt!.calibration);
    const shots = await this.search(context, block);
    const hits = await place(runtime, model.geometry, shots.filter(isHit));
    const crystals = await indexStills(runtime, model, hits, this.options.maxLattices);
    return this.measured(context, shots, crystals);
  }

  private async search(context: IntegrationContext, block: number): Promise<Shot[]> {
    const frames = framesOf(this.sweep, block);
    return shotsOf(await findSpots(context, this.sweep, { ...this.options, frames }), frames);
  }

  private async measured(
    context: IntegrationContext,
    shots: readonly Shot[],
    crystals: readonly FittedCrystal[],
  ): Promise<MeasuredBlock> {
    const integrator = crystals.length > 0 ? this.learnt?.integrator.on(context) : undefined;
    const lattices = crystals.map((crystal) => ({
      ...latticeOf(crystal),
      indexed: indexedSpots(crystal, this.learnt!.calibration.errors).length,
    }));
    return {
      shots: shots.map((shot) => ({ frame: shot.frame, places: shot.places, counts: shot.counts, isHit: isHit(shot) })),
      lattices,
      reflections: await integrator?.integrate(lattices),
      equations: equationsOf(crystals),
      dropped: integrator?.integrator.dropped ?? 0,
    };
  }
}
