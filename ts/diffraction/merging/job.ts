// One run of scaling: the data, their extent and the memory plan.
import { InputError } from '../../base/errors.js';
import { cellVolume, reciprocalMetric } from '../../crystal/unit-cell.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { bytesPerItem, MEBIBYTE, usableBytes } from '../../runtime/memory.js';
import type { Runtime } from '../../runtime/runtime.js';
import { firstFrames, type Dataset } from './dataset.js';
import { OBSERVATION_WORDS, sortEngine, surveyEngine } from './engines.js';
import { exclusionsAskedFor, type Exclusions } from './exclusions.js';
import type { MergingOptions } from './options.js';

export type MergingContext = Omit<AnalysisContext, 'signal'>;

/** The most that an observation takes on the backend: its row of the table, and its record while that is sorted. */
export const BYTES_PER_OBSERVATION =
  bytesPerItem(surveyEngine, { hkl: 3, intensity: 1, sigma: 1, position: 3, sweep: 1 }) +
  bytesPerItem(sortEngine, { keys: 1, records: OBSERVATION_WORDS });
/** Well inside a WebAssembly memory, which cannot move or return what it has. */
const WASM_BYTES = 2 * 1024 * 1024 * 1024;

export interface Job {
  context: MergingContext;
  runtime: Runtime;
  options: MergingOptions;
  dataset: Dataset;
  exclusions: Exclusions;
  /** Through all sweeps. */
  frames: number;
  /** The rows that hold a measurement. */
  measured: number;
  /** The extent of 1/d² in the given cell, within the user's limits. */
  resolution: readonly [number, number];
  /** How many observations the backend may hold at once. */
  capacity: number;
}

export function capacityOf(runtime: Runtime, { memory }: MergingOptions): number {
  const available = runtime.backend === 'wasm' ? WASM_BYTES : usableBytes(runtime);
  const bytes = memory ? memory * MEBIBYTE : available;
  // Arrays are indexed in 32 bits.
  return Math.min(Math.floor(bytes / BYTES_PER_OBSERVATION), 100_000_000);
}

export async function startJob(
  context: MergingContext,
  dataset: Dataset,
  options: MergingOptions,
  exclusions = exclusionsAskedFor(dataset.sweeps, options),
): Promise<Job> {
  const { runtime } = context;
  let [measured, lowest, highest] = [0, Infinity, 0];
  for (const table of dataset.tables) {
    const extent = await runtime.call(surveyEngine, { metric: reciprocalMetric(dataset.cell) }, table);
    measured += extent.measured;
    lowest = Math.min(lowest, 1 / extent.greatestDSquared);
    highest = Math.max(highest, extent.greatestInverseDSquared);
  }
  const { dMin = 0, dMax = Infinity } = options;
  const resolution = [Math.max(lowest, 1 / (dMax * dMax)), Math.min(highest, 1 / (dMin * dMin))] as const;
  const [from, to] = [lowest, highest].map((value) => (1 / Math.sqrt(value)).toFixed(2));
  if (measured > 0 && resolution[0] > resolution[1] * 1.000001)
    throw new InputError(`the resolution limits leave nothing of the data, which run from ${from} to ${to} Å`);
  if (cellVolume(dataset.cell) * resolution[1] * Math.sqrt(resolution[1]) > 1e9)
    throw new InputError(`an index reaches ${to} Å, too far for this cell to be real: check the data, or give --d-min`);
  const frames = firstFrames(dataset.sweeps).at(-1)!;
  return {
    context,
    runtime,
    options,
    dataset,
    exclusions,
    frames,
    measured,
    resolution,
    capacity: capacityOf(runtime, options),
  };
}

/** The same job on the same frames, whose rows were made anew. */
export const withDataset = ({ context, options, exclusions }: Job, dataset: Dataset): Promise<Job> =>
  startJob(context, dataset, options, exclusions);

/** The share of the reflections that is enough to choose a symmetry or a scale model. */
export const sampleShare = ({ measured, frames }: Job): number =>
  Math.min(1, Math.max(500_000, 150 * frames) / measured);
