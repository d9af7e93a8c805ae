// `--watch`: reports on frames while a detector writes them, and waits for the last. The result is then worked out from
// all of them as in any other run, so nothing that is seen here can change its bytes.
import { AnalysisError, InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import type { AnalysisContext, Watching } from '../../job/analysis.js';
import { range, sum } from '../../numeric/linalg.js';
import { fixed, percent } from '../../report/numbers.js';
import { findSpots } from '../images/find-spots.js';
import type { ImageOptions, SpotOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';
import { MergingResult } from '../merging/result-schemas.js';
import type { WatchOptions } from '../process/options.js';
import { Arrivals, type Arrived } from './arrivals.js';

const POLL_MILLISECONDS = 100;
/** In seconds. */
const DEFAULT_SILENCE = 60;
/** The data are merged anew whenever the frames have grown by this factor, so all those trials cost two whole runs at most. */
const GROWTH = 1.5;
const FEWEST_TO_MERGE = 5;

type LiveOptions = ImageOptions & SpotOptions & WatchOptions;

/** Merges what has come. */
export type Trial = (
  context: AnalysisContext,
  sweeps: Sweep[],
) => Promise<Pick<MergingResult, 'spaceGroup' | 'cell' | 'overall'>>;

function pause(signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}

function mergingLine({ spaceGroup, cell, overall }: Awaited<ReturnType<Trial>>): string {
  const { dMin, completeness, iOverSigma, ccHalf } = overall;
  const figure = (value: number | null, digits: number): string =>
    Number.isFinite(value) ? value!.toFixed(digits) : '–';
  return `${spaceGroup}, cell ${fixed(cell, 1)}; to ${figure(dMin, 2)} Å, ${percent(completeness, 1)} complete, I/σ ${figure(iOverSigma, 1)}, CC½ ${figure(ccHalf, 3)}`;
}

class LiveReport {
  /** For each sweep, how many of its frames have been searched. */
  private readonly searched: number[] = [];
  private merged = 0;

  constructor(
    private readonly context: AnalysisContext,
    private readonly options: LiveOptions,
    private readonly trial: Trial,
  ) {}

  /** Nothing but the lines of this report is said. */
  private silent(files: FileSystem): AnalysisContext {
    const { context } = this;
    return { ...context, files, note() {}, warn() {}, progress: () => context.signal.throwIfAborted() };
  }

  /** False if a new frame cannot be decoded yet. */
  async countSpots({ sweeps, files }: Arrived): Promise<boolean> {
    for (const [s, sweep] of sweeps.entries()) {
      const first = this.searched[s] ?? 0;
      const frames = range(sweep.frames.length).slice(first);
      if (frames.length === 0) continue;
      const found = await findSpots(this.silent(files), sweep, { ...this.options, frames }).catch((error) =>
        error instanceof InputError ? undefined : Promise.reject(error),
      );
      if (!found) return false;
      this.searched[s] = sweep.frames.length;
      const span = frames.length > 1 ? `frames ${first + 1} to ${sweep.frames.length}` : `frame ${first + 1}`;
      this.context.note(`${sweep.name}, ${span}: ${Math.round(found.count / frames.length)} spots a frame`);
    }
    return true;
  }

  async mergeIfGrown({ sweeps, files }: Arrived): Promise<void> {
    const frames = sum(sweeps.map(({ scan }) => scan.frames));
    if (frames < Math.max(FEWEST_TO_MERGE, GROWTH * this.merged)) return;
    this.merged = frames;
    const line = await this.trial(this.silent(files), sweeps).then(mergingLine, (error) =>
      error instanceof AnalysisError || error instanceof InputError
        ? `no answer yet: ${error.message}`
        : Promise.reject(error),
    );
    this.context.note(`after ${frames} frames: ${line}`);
  }
}

/** More sweeps may yet come to a folder, so there only `--frame-range` can say which frame is the last. */
async function hasLastFrame(
  files: FileSystem,
  { images, frameRange }: LiveOptions,
  sweeps: readonly Sweep[],
): Promise<boolean> {
  if (sweeps.some(({ missing }) => missing.length > 0)) return false;
  if (frameRange)
    return (
      sweeps.length >= images.length && sweeps.every(({ scan }) => scan.frames === frameRange[1] - frameRange[0] + 1)
    );
  for (const path of images) if (await files.isFolder(path)) return false;
  return sweeps.every(({ isAsPlanned }) => isAsPlanned);
}

async function follow(context: AnalysisContext, options: LiveOptions, trial: Trial): Promise<void> {
  const { silence = DEFAULT_SILENCE } = options;
  const arrivals = new Arrivals(context.files, options);
  const report = new LiveReport(context, options, trial);
  context.note(`waiting for frames, until ${silence} s pass without one`);
  let lastChange = Date.now();
  let isRead = true;
  let last: Sweep[] | undefined;
  for (; ; await pause(context.signal)) {
    const hasChanged = await arrivals.look();
    if (hasChanged) lastChange = Date.now();
    if (hasChanged || !isRead) {
      const arrived = await arrivals.open();
      const isDecoded = arrived !== undefined && (await report.countSpots(arrived));
      isRead = !hasChanged || (isDecoded && arrived.isAll);
      last =
        isDecoded && arrived.isAll && (await hasLastFrame(context.files, options, arrived.sweeps))
          ? arrived.sweeps
          : undefined;
      if (isDecoded && !last) await report.mergeIfGrown(arrived);
      continue;
    }
    // A compressed frame is there only once it is written. Plain ones may be blank room that is still being filled.
    const isWritten = arrivals.isAtRest || last?.every(({ format }) => format.encoding !== 'raw');
    if (last && isWritten) return context.note('the last frame has come');
    if (arrivals.isAtRest && Date.now() - lastChange > 1000 * silence)
      return context.note(`no frame has come for ${silence} s`);
  }
}

/** An analysis's `watching`, for one that takes `WATCH_FLAGS`. */
export function watchFrames<Options extends LiveOptions>(
  { watch, silence, ...others }: Options,
  trial: (options: Options) => Trial,
): Watching | undefined {
  const options = others as Options;
  if (!watch && silence !== undefined) throw new InputError('--silence needs --watch');
  return watch ? { options, follow: (context) => follow(context, { ...options, silence }, trial(options)) } : undefined;
}
