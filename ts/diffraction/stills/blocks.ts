// A run of stills, measured block by block. The first block with an indexed still fixes the beam centre and the spots'
// shapes; the blocks after it depend on that alone, so any device or shard can measure any of them.
import type { AnalysisContext } from '../../job/analysis.js';
import { range } from '../../numeric/linalg.js';
import { DEGREE, type Mat3 } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { findSpots } from '../images/find-spots.js';
import type { SpotOptions } from '../images/options.js';
import { beamCentreOf } from '../images/placement.js';
import type { Sweep } from '../images/sweep.js';
import type { IntegrationOptions } from '../integration/integrator.js';
import type { StillsFindings } from '../result-schemas.js';
import { indexStills, type Still, withoutRotation, withShiftRemoved } from './index-stills.js';
import { StillIntegrator, type StillReflections, type Window } from './integrate-stills.js';

/** Memory for spots does not grow beyond this many frames. */
const BLOCK_FRAMES = 256;

type Options = SpotOptions & IntegrationOptions & { dMin?: number };

export interface MeasuredBlock {
  /** Each frame's number of spots, and of indexed ones. */
  stills: { spots: number; indexed: number; basis?: Mat3 }[];
  reflections?: StillReflections;
  /** Reflections that the cap on a frame left out. */
  dropped: number;
  /** From the block that the run was learnt on, with its best still for the report. */
  lesson?: {
    run: StillsFindings['runs'][number];
    geometry: SweepGeometry;
    window: Window;
    best: Pick<Still, 'frame' | 'basis'>;
    found: { x: number[]; y: number[] };
  };
}

export const blockCount = ({ scan }: Sweep): number => Math.ceil(scan.frames / BLOCK_FRAMES);

const framesOf = ({ scan }: Sweep, block: number): number[] =>
  range(Math.min(BLOCK_FRAMES, scan.frames - block * BLOCK_FRAMES)).map((i) => block * BLOCK_FRAMES + i);

async function measured(stills: readonly Still[], integrator?: StillIntegrator): Promise<MeasuredBlock> {
  const indexed = stills.filter(({ basis }) => basis);
  return {
    stills: stills.map(({ spots, indexed, basis }) => ({ spots: spots.length, indexed: indexed.length, basis })),
    reflections: indexed.length > 0 ? await integrator?.integrate(indexed) : undefined,
    dropped: integrator?.integrator.dropped ?? 0,
  };
}

export class StillRun {
  /** The blocks up to the one that was learnt on: all of them, if no still is indexed. */
  private readonly early: MeasuredBlock[] = [];
  private integrator?: StillIntegrator;

  private constructor(
    private readonly sweep: Sweep,
    private readonly cell: Mat3,
    private readonly options: Options,
    private readonly progress: () => void,
  ) {}

  /** `cell` is a primitive basis. */
  static async learn(context: AnalysisContext, header: Sweep, cell: Mat3, options: Options): Promise<StillRun> {
    const { runtime, runtimes } = context;
    let geometry = withoutRotation(header);
    const sweep = { ...header, scan: geometry.scan };
    const quiet = { runtime, runtimes, progress: (): void => context.signal.throwIfAborted() };
    const run = new StillRun(sweep, cell, options, quiet.progress);
    for (let block = 0; block < blockCount(sweep) && !run.integrator; block++) {
      const frames = framesOf(sweep, block);
      const spots = await findSpots(quiet, sweep, { ...options, frames });
      for (let round = 0; round < 2; round++)
        geometry = withShiftRemoved(geometry, await indexStills(runtime, geometry, spots, frames, cell, true));
      const stills = await indexStills(runtime, geometry, spots, frames, cell);
      const indexed = stills.filter(({ basis }) => basis);
      if (indexed.length > 0)
        run.integrator = await StillIntegrator.learn(quiet, sweep, geometry, spots, indexed, options);
      run.early.push(await measured(stills, run.integrator));
      if (!run.integrator) continue;
      const { window } = run.integrator;
      const best = indexed.reduce((most, still) => (still.indexed.length > most.indexed.length ? still : most));
      run.early[block].lesson = {
        run: {
          beamCentre: beamCentreOf(geometry.detector, geometry.beam.direction) ?? null,
          mosaicity: window.rocking.spread / DEGREE,
          pointRadius: window.rocking.radius,
        },
        geometry,
        window,
        best: { frame: best.frame, basis: best.basis },
        found: { x: best.spots.map((i) => spots.x[i]), y: best.spots.map((i) => spots.y[i]) },
      };
    }
    return run;
  }

  async measure(runtime: Runtime, block: number): Promise<MeasuredBlock> {
    if (block < this.early.length) return this.early[block];
    const { sweep, cell, options, progress } = this;
    const [frames, integrator] = [framesOf(sweep, block), this.integrator!.on({ runtime, progress })];
    const spots = await findSpots({ runtime, progress }, sweep, { ...options, frames });
    return measured(await indexStills(runtime, integrator.geometry, spots, frames, cell), integrator);
  }
}
