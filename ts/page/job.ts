// The worker behind the static page: it runs the commands, away from the thread that draws.
import { host } from '#host';
import { InputError } from '../base/errors.js';
import { memoryFileSystem } from '../base/source.js';
import type { FrameView, ViewedSweep } from '../diffraction/frame-views.js';
import type { ImageOptions } from '../diffraction/images/options.js';
import { checkOptions, layoutOf } from '../job/flags.js';
import type { Progress } from '../job/options.js';
import { type Command, COMMANDS, type Outcome } from '../serve/commands.js';
import type { Options } from './options-form.js';
import type { Entries } from './workspace.js';

export interface Job {
  command: string;
  options: Options;
  files: Entries;
}

export interface SweepListing {
  name: string;
  frames: number;
}

export type Calls = typeof CALLS;
export type CallMessage = { id: number; name: keyof Calls; argument: never };
export type JobMessage = { progress: Progress } | { warning: string } | { id: number; value?: unknown; error?: string };

const tell = (message: JobMessage): void => postMessage(message);

/** The frames of the last job, with what it found on them. */
let viewed: readonly ViewedSweep[] = [];

const CALLS = {
  /** The error of each option that has one. */
  async check({ command, options }: Omit<Job, 'files'>): Promise<Record<string, string>> {
    const { options: schema, common } = await COMMANDS[command]();
    const errors: Record<string, string> = {};
    for (const [option, each] of Object.entries({ ...schema.shape, ...common })) {
      try {
        checkOptions({ [option]: each }, options, layoutOf(schema).operands);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        errors[option] = error.message;
      }
    }
    return errors;
  },

  async run({ command, options, files }: Job): Promise<Outcome> {
    viewed = [];
    const { run } = (await COMMANDS[command]()) as Command<object>;
    return run(
      {
        ...options,
        fileSystem: memoryFileSystem(files),
        onProgress: (progress) => tell({ progress }),
        onWarning: (warning) => tell({ warning }),
      },
      { onFrames: (sweeps) => (viewed = sweeps as ViewedSweep[]) },
    );
  },

  /** The sweeps that the last run showed. If it showed none, or with `anew`, those of the headers of `images`. */
  async sweeps({ options, files, anew }: Job & { anew: boolean }): Promise<SweepListing[]> {
    const { sweepsAsStated } = await import('../diffraction/frame-views.js');
    if (options.images && (anew || viewed.length === 0))
      viewed = await sweepsAsStated(memoryFileSystem(files), options as ImageOptions);
    return viewed.map(({ sweep: { name, frames } }) => ({ name, frames: frames.length }));
  },

  async frame({ sweep, frame }: { sweep: number; frame: number }): Promise<FrameView> {
    const { viewOf } = await import('../diffraction/frame-views.js');
    const runtime = await host.open('wasm', { threads: host.cores() });
    return viewOf(runtime, viewed[sweep], frame).finally(() => runtime.close());
  },
};

addEventListener('message', ({ data: { id, name, argument } }: MessageEvent<CallMessage>) =>
  CALLS[name](argument).then(
    (value) => tell({ id, value }),
    (error: Error) => tell({ id, error: error.message }),
  ),
);
