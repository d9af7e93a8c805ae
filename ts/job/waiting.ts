// The wait for inputs that are still being written. What is done meanwhile counts for the run that follows: the backend is
// started, files that have come to rest are digested, and the inputs are opened only once at the end.
import { type InputHasher, hasherOver } from '../base/digest.js';
import type { ByteSource, FileSystem } from '../base/source.js';
import type { AnalysisContext, Watching } from './analysis.js';
import { type InputLog, logInputs } from './inputs.js';
import { closeAll, type Plan } from './plan.js';

/** A file's stamp stays the same only while the file does, so what was made of it under that stamp holds. */
function remembering(hasher: InputHasher): InputHasher {
  const known = new Map<string, Promise<string>>();
  function once({ path, stamp }: ByteSource, what: string, make: () => Promise<string>): Promise<string> {
    if (stamp === undefined) return make();
    const key = JSON.stringify([path, stamp, what]);
    if (!known.has(key)) known.set(key, make());
    return known.get(key)!;
  }
  const md5: InputHasher['md5'] = (claim) =>
    once(claim.source, `${claim.offset} ${claim.length}`, () => hasher.md5(claim));
  return {
    ...hasherOver(hasher.leaves, md5, hasher.close),
    digest: (source) => once(source, 'tree', () => hasher.digest(source)),
  };
}

/** Logs of inputs, of which the run takes over one. Only that one digests the files that may still be changing. */
class TrialLogs {
  private readonly accepters = new WeakMap<FileSystem, () => InputLog>();
  private readonly hasher: InputHasher;

  constructor(
    private readonly base: FileSystem,
    hasher: InputHasher,
    private readonly onLocalFile: (path: string) => void,
  ) {
    this.hasher = remembering(hasher);
  }

  start(): FileSystem {
    const { hasher } = this;
    let accept: () => void;
    const accepted = new Promise<void>((resolve) => (accept = resolve));
    const digest: InputHasher['digest'] = (source) =>
      source.stamp === undefined ? accepted.then(() => hasher.digest(source)) : hasher.digest(source);
    const log = logInputs(this.base, { ...hasher, digest }, this.onLocalFile);
    this.accepters.set(log.files, () => (accept(), log));
    return log.files;
  }

  accept(files: FileSystem = this.start()): InputLog {
    return this.accepters.get(files)!();
  }
}

export interface Waited {
  inputs: InputLog;
  /** For the analysis's `prepare`. */
  opened?: unknown;
}

/** Closes the backends if the wait fails. `context.files` must record nothing. */
export async function waitForInputs(
  watching: Watching,
  { runtime, runtimes }: Plan,
  context: Omit<AnalysisContext, 'runtime' | 'runtimes' | 'write' | 'append'>,
  hasher: InputHasher,
  onLocalFile: (path: string) => void,
): Promise<Waited> {
  const logs = new TrialLogs(context.files, hasher, onLocalFile);
  const discard = async (): Promise<void> => {};
  try {
    for (const each of runtimes) each.hooks = { signal: context.signal };
    const waiting = { ...context, onFrames: undefined, runtime, runtimes, write: discard, append: discard };
    const last = await watching.follow(waiting, () => logs.start());
    for (const each of runtimes) each.times.clear();
    return { inputs: logs.accept(last?.files), opened: last?.opened };
  } catch (error) {
    await closeAll(runtimes);
    throw error;
  }
}
