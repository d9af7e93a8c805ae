// `--watch`: reports on frames while a detector writes them, and waits for the last. The result is then worked out from
// all of them as in any other run, so nothing that is seen here can change its bytes.
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import type { AnalysisContext, Watching } from '../../job/analysis.js';
import type { ImageOptions, SpotOptions } from '../images/options.js';
import type { WatchOptions } from '../process/options.js';
import { Arrivals, type Arrived } from './arrivals.js';
import { Collection, canDecodeLastFrames } from './last-frame.js';
import { LiveReport, type Trial } from './live-report.js';

/** In milliseconds. The files are looked at often only while frames are coming. */
const POLL = { whileComing: 10, otherwise: 100, comingFor: 5000 };
/** While files keep changing, their headers are read for at most this share of the time. */
const MOST_READING_SHARE = 0.2;
/** In seconds. */
const DEFAULT_SILENCE = 60;

type LiveOptions = ImageOptions & SpotOptions & WatchOptions;

function pause(signal: AbortSignal, sinceChange: number): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve) =>
    setTimeout(resolve, sinceChange < POLL.comingFor ? POLL.whileComing : POLL.otherwise),
  );
}

/** Gives all the frames if they are known to be complete, and undefined after the silence. */
async function waitForLastFrame(
  context: AnalysisContext,
  options: LiveOptions,
  arrivals: Arrivals,
  report: LiveReport,
): Promise<Arrived | undefined> {
  const { silence = DEFAULT_SILENCE } = options;
  const collection = new Collection(context.files, options);
  context.note(`waiting for frames, until ${silence} s pass without one`);
  let lastChange = Date.now();
  let nextReading = 0;
  let isUnread = false;
  let complete: Arrived | undefined;
  for (; ; await pause(context.signal, Date.now() - lastChange)) {
    const hasChanged = await arrivals.look();
    if (hasChanged) {
      lastChange = Date.now();
      isUnread = true;
      complete = undefined;
    }
    if (isUnread && (!hasChanged || Date.now() >= nextReading)) {
      const started = Date.now();
      const arrived = await arrivals.open();
      nextReading = started + (Date.now() - started) / MOST_READING_SHARE;
      isUnread = false;
      if (arrived && (await collection.isComplete(arrived.sweeps)) && arrived.isAll) complete = arrived;
      else if (arrived) report.offer(arrived);
    }
    // A compressed frame is there only once it is written. Plain ones may be blank room that is still being filled.
    if (complete && (arrivals.isAtRest || complete.sweeps.every(({ format }) => format.encoding !== 'raw'))) {
      await report.interrupt();
      const isWhole = await canDecodeLastFrames(context.runtime, complete.sweeps);
      isUnread = await arrivals.look();
      if (isWhole && !isUnread) {
        context.note('the last frame has come');
        return complete;
      }
      complete = undefined;
    }
    if (!isUnread && arrivals.isAtRest && Date.now() - lastChange > 1000 * silence) {
      context.note(`no frame has come for ${silence} s`);
      return undefined;
    }
  }
}

async function follow(
  context: AnalysisContext,
  options: LiveOptions,
  newLog: () => FileSystem,
  trial: Trial,
): ReturnType<Watching['follow']> {
  const report = new LiveReport(context, options, trial);
  try {
    const last = await waitForLastFrame(context, options, new Arrivals(context.files, options, newLog), report);
    return last && { files: last.files, opened: last.sweeps };
  } finally {
    await report.interrupt();
  }
}

/** An analysis's `watching`, for one that takes `WATCH_FLAGS`. What it has opened are the sweeps. */
export function watchFrames<Options extends LiveOptions>(
  { watch, silence, ...others }: Options,
  trial: (options: Options) => Trial,
): Watching | undefined {
  const options = others as Options;
  if (!watch && silence !== undefined) throw new InputError('--silence needs --watch');
  if (!watch) return undefined;
  return { options, follow: (context, newLog) => follow(context, { ...options, silence }, newLog, trial(options)) };
}
