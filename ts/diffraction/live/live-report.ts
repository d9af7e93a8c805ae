// What `--watch` says while frames come: their spots, and now and then how all of them merge. It works beside the wait, and
// gives way at once when the last frame is there.
import { AnalysisError, InputError } from '../../base/errors.js';
import type { AnalysisContext, AnalysisOutput } from '../../job/analysis.js';
import { range, sum } from '../../numeric/linalg.js';
import { fixed, percent } from '../../report/numbers.js';
import { findSpots } from '../images/find-spots.js';
import type { SpotOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';
import type { MergingResult } from '../merging/result-schemas.js';
import { type Arrived, undefinedIfUnreadable } from './arrivals.js';

/** The data are merged anew whenever the frames have grown by this factor, so all those trials cost two whole runs at most. */
const GROWTH = 1.5;
const FEWEST_TO_MERGE = 5;

type Figures = Pick<MergingResult, 'spaceGroup' | 'cell' | 'overall'>;

/** Merges what has come. */
export type Trial = (context: AnalysisContext, sweeps: Sweep[]) => Promise<AnalysisOutput<Figures>>;

function mergingLine({ spaceGroup, cell, overall }: Figures): string {
  const { dMin, completeness, iOverSigma, ccHalf } = overall;
  const figure = (value: number | null, digits: number): string =>
    Number.isFinite(value) ? value!.toFixed(digits) : '–';
  return `${spaceGroup}, cell ${fixed(cell, 1)}; to ${figure(dMin, 2)} Å, ${percent(completeness, 1)} complete, I/σ ${figure(iOverSigma, 1)}, CC½ ${figure(ccHalf, 3)}`;
}

export class LiveReport {
  /** For each sweep, how many of its frames have been searched. */
  private readonly searched: number[] = [];
  private merged = 0;
  private latest?: Arrived;
  private working?: { done: Promise<void>; interruption: AbortController };
  private fault?: { error: unknown };

  constructor(
    private readonly context: AnalysisContext,
    private readonly options: SpotOptions,
    private readonly trial: Trial,
  ) {}

  /** Returns at once. If more arrive while it is busy, it goes on with the latest. Throws what went wrong with earlier ones. */
  offer(arrived: Arrived): void {
    if (this.fault) throw this.fault.error;
    this.latest = arrived;
    if (this.working) return;
    const interruption = new AbortController();
    this.working = { interruption, done: this.work(AbortSignal.any([this.context.signal, interruption.signal])) };
  }

  /** Ends once the backends are free for other work. */
  async interrupt(): Promise<void> {
    this.latest = undefined;
    this.working?.interruption.abort();
    await this.working?.done;
    if (this.fault) throw this.fault.error;
  }

  private async work(signal: AbortSignal): Promise<void> {
    const { context } = this;
    for (const each of context.runtimes) each.hooks = { signal };
    try {
      while (this.latest) {
        const { sweeps, files } = this.latest;
        this.latest = undefined;
        // Nothing but the lines of this report is said.
        const silent = { ...context, files, signal, note() {}, warn() {}, progress: () => signal.throwIfAborted() };
        if (await this.countSpots(silent, sweeps)) await this.mergeIfGrown(silent, sweeps);
      }
    } catch (error) {
      if (!signal.aborted) this.fault = { error };
    }
    for (const each of context.runtimes) each.hooks = { signal: context.signal };
    this.working = undefined;
  }

  /** False if a new frame cannot be decoded yet. */
  private async countSpots(silent: AnalysisContext, sweeps: readonly Sweep[]): Promise<boolean> {
    for (const [s, sweep] of sweeps.entries()) {
      const first = this.searched[s] ?? 0;
      const frames = range(sweep.frames.length).slice(first);
      if (frames.length === 0) continue;
      const found = await findSpots(silent, sweep, { ...this.options, frames }).catch(undefinedIfUnreadable);
      if (!found) return false;
      this.searched[s] = sweep.frames.length;
      const span = frames.length > 1 ? `frames ${first + 1} to ${sweep.frames.length}` : `frame ${first + 1}`;
      this.context.note(`${sweep.name}, ${span}: ${Math.round(found.count / frames.length)} spots a frame`);
    }
    return true;
  }

  private async mergeIfGrown(silent: AnalysisContext, sweeps: Sweep[]): Promise<void> {
    const frames = sum(sweeps.map(({ scan }) => scan.frames));
    if (frames < Math.max(FEWEST_TO_MERGE, GROWTH * this.merged)) return;
    this.merged = frames;
    try {
      const { result, report } = await this.trial(silent, sweeps);
      // Nobody reads this page, but its code is then loaded and compiled when the last frame comes.
      if (typeof report === 'function') await report();
      this.context.note(`after ${frames} frames: ${mergingLine(result)}`);
    } catch (error) {
      if (!(error instanceof AnalysisError || error instanceof InputError)) throw error;
      this.context.note(`after ${frames} frames: no answer yet: ${error.message}`);
    }
  }
}
