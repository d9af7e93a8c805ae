// What an analysis is. run-analysis.ts turns one into an exported function, and cli/analysis-command.ts into a command.
import type * as z from 'zod/mini';
import type { FileSystem } from '../base/source.js';
import type { Verdict } from '../report/report.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Parts } from './pieces.js';

export interface AnalysisContext {
  readonly runtime: Runtime;
  /** One for each of `devices`, with `runtime` first. Results may not depend on their number. */
  readonly runtimes: readonly Runtime[];
  /** Set in a shard and in a gather, for `divide`. */
  readonly parts?: Parts;
  /** Every file opened here is digested and listed in run.json. */
  readonly files: FileSystem;
  readonly seed: number;
  readonly signal: AbortSignal;
  /** Says how far a stage has come. It is cheap, and throws once the run is aborted. */
  progress(stage: string, done?: number, total?: number): void;
  /** Something that the user should check. Goes to standard error and run.json. */
  warn(message: string): void;
  /** A decision worth a line on standard error. */
  note(message: string): void;
  /** Set where a viewer will show the frames after the run. It takes `ViewedSweep`s (diffraction/frame-views.ts). */
  onFrames?(sweeps: readonly object[]): void;
  /** Hands over a data file early, so that many large ones need not be held. The name may have folders, with "/". */
  write(name: string, content: Uint8Array | string): Promise<void>;
  /** The same, a piece at a time, for a file too large to hold. A piece must not change afterwards. */
  append(name: string, content: Uint8Array | string): Promise<void>;
}

export interface AnalysisOutput<Result> {
  /** Becomes result.json. Like the data files, it holds no time, host, path or backend. */
  result: Result;
  /** The data files, by name. */
  files?: Record<string, Uint8Array | string>;
  /** Becomes report.html. A function is called while the data files are being written. */
  report?: string | ((verdict?: Verdict) => Promise<string>);
  /** A few lines for standard output. */
  summary: string;
  /** What the answer is worth, in a plain sentence or two. It ends the summary and heads the report. */
  verdict?: string;
  /** Why the answer cannot be trusted. The files are written all the same, and the command exits with 1. */
  failure?: string;
}

/** A file's name in the output folder, with "/" between folders; or a family of names, such as numbered frames. */
export type OutputName = string | { folder?: string; pattern: RegExp };

export interface JobSize {
  /** Roughly how long the engines take on one WebAssembly thread. */
  cpuSeconds: number;
  /** The most device memory that the job holds at once. */
  deviceBytes: number;
}

/** A run whose inputs are still being written. */
export interface Watching {
  /** Without those that ask for the wait. The run and its record have these, so that a rerun does not wait. */
  options: object;
  /**
   * Ends once the inputs are all there, and writes nothing. What it opens is not recorded, but for one of the file systems
   * from `newLog` if it gives that back. The run then goes on with that one, and `prepare` gets what was `opened` in it.
   */
  follow(
    context: AnalysisContext,
    newLog: () => FileSystem,
  ): Promise<{ files: FileSystem; opened: unknown } | undefined>;
}

/** `run` may be called again on another backend after a fault, so it keeps no state outside itself. */
export interface Analysis<Options, Result, Prepared = unknown> {
  /** The command, as in "process" or "simulate sweep". Its key in ts/pipelines/analyses.ts, where `verify` finds it. */
  readonly name: string;
  /** Its own options, from `commandOptions`. They are checked before any of the functions below sees them. */
  readonly options: z.ZodMiniObject;
  /** The defaults that come from this machine. They become options, so that run.json records them and `verify` needs no environment. */
  localDefaults?(options: Options): object | undefined;
  /** Undefined unless the options ask to wait for the inputs. */
  watching?(options: Options): Watching | undefined;
  /** For `auto`, before any backend starts: look at file sizes or one header, no more. Without it, a job is small. */
  estimate?(options: Options, files: FileSystem): Promise<JobSize>;
  /** In place of `estimate`, for a job that always repays a card: `auto` starts the card while `prepare` runs, and then asks this. */
  deviceBytes?(options: Options, prepared: Prepared): number;
  /** Work that needs no backend, such as reading headers. It is done while the backend starts, and handed to `run`. */
  prepare?(options: Options, files: FileSystem, opened?: unknown): Promise<Prepared>;
  /** The data files that it may write, so that a file in their way is found before the work starts. */
  outputs?(options: Options, prepared: Prepared): OutputName[];
  /** The options are plain JSON values, as run.json stores them; inputs are named by path. */
  run(options: Options, context: AnalysisContext, prepared: Prepared): Promise<AnalysisOutput<Result>>;
}

export function withLocalDefaults<Options, Given extends Options>(
  analysis: Analysis<Options, unknown>,
  options: Given,
): Given {
  const defaults = options && analysis.localDefaults?.(options);
  return defaults ? { ...options, ...defaults } : options;
}
