// Progress and warnings on standard error: a bar on a terminal, and plain lines elsewhere.
import type { SingleBar } from 'cli-progress';
import type { Progress, RunOptions } from '../job/options.js';

type Callbacks = Pick<RunOptions, 'onProgress' | 'onWarning' | 'onNote'>;

interface Display {
  show(progress: Progress): void;
  /** Makes room for a line of text. */
  clear(): void;
}

const LINE_INTERVAL_MS = 5000;
const BAR_INTERVAL_MS = 80;

function plainLines(): Display {
  let shown = { stage: '', at: 0 };
  return {
    show({ stage, done, total }) {
      if (stage === shown.stage && performance.now() - shown.at < LINE_INTERVAL_MS) return;
      console.error(stage === shown.stage && total > 1 ? `${stage}: ${done} of ${total}` : stage);
      shown = { stage, at: performance.now() };
    },
    clear() {},
  };
}

async function terminalBar(): Promise<Display> {
  const { default: library } = await import('cli-progress');
  const format = '{bar} {percentage}%  {stage}';
  // With line wrapping left on, a killed run leaves the terminal as it was.
  const settings = { format, barsize: 30, clearOnComplete: true, linewrap: true, gracefulExit: false, fps: 1000 };
  const bar: SingleBar = new library.SingleBar(settings, library.Presets.shades_classic);
  let shown: { stage: string; at: number } | undefined;
  return {
    show({ stage, done, total }) {
      if (stage === shown?.stage && performance.now() - shown.at < BAR_INTERVAL_MS) return;
      if (!shown) bar.start(total, done, { stage });
      bar.setTotal(total);
      bar.update(done, { stage });
      // Its timer would not fire while an engine holds this thread.
      bar.render();
      shown = { stage, at: performance.now() };
    },
    clear() {
      if (shown) bar.stop();
      shown = undefined;
    },
  };
}

export async function withMessages<T>(quiet: boolean, work: (callbacks: Callbacks) => Promise<T>): Promise<T> {
  const display = process.stderr.isTTY && process.env.TERM !== 'dumb' && !quiet ? await terminalBar() : plainLines();
  const say = (line: string): void => {
    display.clear();
    console.error(line);
  };
  try {
    return await work({
      onWarning: (message) => say(`warning: ${message}`),
      ...(!quiet && { onNote: say, onProgress: display.show }),
    });
  } finally {
    display.clear();
  }
}
