import { openImages } from '#dist/diffraction/images/open.js';
import { simulateSweepAnalysis } from '#dist/diffraction/simulation/simulate-sweep.js';
import { memoryFileSystem } from '#dist/index.js';

/** A context for calling an analysis's parts directly. It collects what they write and warn of. */
export function testContext(runtime, { seed = 0, files = memoryFileSystem([]) } = {}) {
  const [written, warnings, notes] = [new Map(), [], []];
  return {
    runtime,
    seed,
    files,
    written,
    warnings,
    notes,
    signal: new AbortController().signal,
    progress() {},
    warn: (message) => warnings.push(message),
    note: (message) => notes.push(message),
    write: async (name, content) =>
      void written.set(name, typeof content === 'string' ? new TextEncoder().encode(content) : content.slice()),
  };
}

/** Simulated frames in memory, with their truth. `intensities` maps 'h,k,l' to [I(+), I(−)]. */
export async function simulated(runtime, options, seed = 0) {
  const context = testContext(runtime, { seed });
  const { result } = await simulateSweepAnalysis.run(options, context);
  const files = memoryFileSystem(context.written);
  const rows = new TextDecoder()
    .decode(context.written.get('true_intensities.csv'))
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(',').map(Number));
  const intensities = new Map(rows.map((row) => [row.slice(0, 3).join(), row.slice(3)]));
  return { truth: result, files, intensities, open: (overrides = {}) => openImages(files, ['images'], overrides) };
}

export const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;

export function correlation(xs, ys) {
  const [mx, my] = [mean(xs), mean(ys)];
  const moment = (as, a0, bs, b0) => mean(as.map((a, i) => (a - a0) * (bs[i] - b0)));
  return moment(xs, mx, ys, my) / Math.sqrt(moment(xs, mx, xs, mx) * moment(ys, my, ys, my));
}
