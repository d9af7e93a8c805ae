// Observations sorted into runs of equivalents. A set that fits stays on the backend. A larger one is cut into ranges
// of reflections, which wait on the host and go through one at a time: every sum is an integer or belongs to one
// reflection, so the results are the same.
import { DEGREE, IDENTITY, apply, rotation } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { ArrayTypes, Engine, Inputs } from '../../runtime/engine.js';
import { isDeviceArray } from '../../runtime/runtime.js';
import { firstFrames, type Sweep } from './dataset.js';
import { censusEngine, selectEngine, sortEngine, type RUNS, type SelectionParams } from './engines.js';
import type { Job } from './job.js';
import { inTwelfths, indexParams, type Setting } from './setting.js';
import { totalsOf } from './tally.js';

export type Range = { -readonly [Name in keyof typeof RUNS]: Inputs<typeof RUNS>[Name] };

export interface Sample {
  /** Takes the reflections whose random lot, from 0 to 1, lies between these. */
  lots: readonly [number, number];
  everyAxis?: boolean;
}

/** Every new selection of the observations needs the same directions. */
const knownBeams = new WeakMap<Sweep, Float32Array>();

/** The direction of the beam in the crystal's mounting, on each frame. */
function beamsOf(sweep: Sweep): Float32Array {
  let beams = knownBeams.get(sweep);
  if (beams) return beams;
  const { mounting, frames, start, step } = sweep;
  knownBeams.set(sweep, (beams = new Float32Array(3 * frames)));
  for (let frame = 0; mounting && frame < frames; frame++)
    beams.set(apply(rotation(mounting.axis, -(start + (frame + 0.5) * step) * DEGREE), mounting.beam), 3 * frame);
  return beams;
}

function geometryTables(sweeps: readonly Sweep[]): { sweeps: Float32Array; beams: Float32Array } {
  const first = firstFrames(sweeps);
  const beams = new Float32Array(3 * first[sweeps.length]);
  sweeps.forEach((sweep, i) => beams.set(beamsOf(sweep), 3 * first[i]));
  const rows = sweeps.flatMap((sweep, i) => [
    first[i],
    sweep.frames,
    ...(sweep.detectorSize ?? [1, 1]),
    ...(sweep.mounting?.orientation ?? IDENTITY),
  ]);
  return { sweeps: Float32Array.from(rows), beams };
}

/** Spans of whole columns, each with at most `capacity` observations unless one column alone has more. */
async function planRanges(
  { runtime, dataset, capacity }: Job,
  selection: SelectionParams,
): Promise<[number, number][]> {
  const tallies = [];
  for (const table of dataset.tables) tallies.push((await runtime.evaluate(censusEngine, selection, table)).tally);
  const counts = totalsOf(...tallies);
  const spans: [number, number][] = [[0, counts.length]];
  let held = 0;
  counts.forEach((count, column) => {
    if (held > 0 && held + count > capacity) {
      spans[spans.length - 1][1] = column;
      spans.push([column, counts.length]);
      held = 0;
    }
    held += count;
  });
  return spans;
}

/** The range, and how many of its observations the job's exclusions took. */
async function sortRange(
  { runtime, dataset, exclusions }: Job,
  selection: SelectionParams,
): Promise<{ range: Range; excluded: number }> {
  const constants = {
    ...geometryTables(dataset.sweeps),
    excludedFrames: exclusions.frames,
    excludedBands: Float32Array.from(exclusions.bands.flat()),
  };
  const parts: { keys: DeviceArray<'u64'>; records: DeviceArray<'u32'> }[] = [];
  let [firstRow, excluded] = [0, 0];
  for (const table of dataset.tables) {
    const part = await runtime.call(selectEngine, { ...selection, firstRow }, { ...table, ...constants });
    parts.push({ keys: part.keys, records: part.records });
    excluded += part.excluded;
    firstRow += table.sweep.length;
  }
  let all = parts[0];
  if (parts.length > 1) {
    const keys = await runtime.concatenate(
      'u64',
      parts.map((part) => part.keys),
    );
    all = {
      keys,
      records: await runtime.concatenate(
        'u32',
        parts.map((part) => part.records),
      ),
    };
    runtime.free(parts);
  }
  const range = await runtime.call(sortEngine, selection, all);
  runtime.free(all);
  return { range, excluded };
}

export class ReflectionSet {
  readonly observations: number;
  readonly uniques: number;

  private constructor(
    readonly job: Job,
    readonly setting: Setting,
    readonly ranges: Range[],
    /** The observations on excluded frames or in excluded bands. */
    readonly excluded: number,
  ) {
    this.observations = ranges.reduce((count, { rejections }) => count + rejections.length, 0);
    this.uniques = ranges.reduce((count, { first }) => count + first.length - 1, 0);
  }

  static async sort(
    job: Job,
    setting: Setting,
    { lots, everyAxis = false }: Sample = { lots: [0, 1] },
  ): Promise<ReflectionSet> {
    const { dMin = 0, dMax = Infinity } = job.options;
    const selection: SelectionParams = {
      // Imposing symmetry on the cell moves reflections a little.
      ...indexParams(setting, 1.15 * job.resolution[1]),
      changeInTwelfths: inTwelfths(setting.change),
      resolution: [1 / (dMax * dMax), 1 / (dMin * dMin)],
      lots,
      columns: [0, Infinity],
      everyAxis,
      seed: job.context.seed,
    };
    if (job.measured * (lots[1] - lots[0]) <= job.capacity) {
      const { range, excluded } = await sortRange(job, selection);
      return new ReflectionSet(job, setting, [range], excluded);
    }
    const ranges: Range[] = [];
    let excluded = 0;
    for (const columns of await planRanges(job, selection)) {
      const part = await sortRange(job, { ...selection, columns });
      ranges.push((await job.runtime.take(part.range)) as Range);
      excluded += part.excluded;
    }
    return new ReflectionSet(job, setting, ranges, excluded);
  }

  /** How many observations repeat an earlier one. */
  get repeats(): number {
    return this.observations - this.uniques;
  }

  /** The sums of a pass over every range. */
  async tally<Params extends object, In extends typeof RUNS & ArrayTypes>(
    engine: Engine<Params, In, { tally: 'i64' }>,
    params: NoInfer<Params>,
    inputs: Omit<Inputs<NoInfer<In>>, keyof Range>,
  ): Promise<Float64Array> {
    const tallies = [];
    for (const range of this.ranges)
      tallies.push((await this.job.runtime.evaluate(engine, params, { ...inputs, ...range } as Inputs<In>)).tally);
    return totalsOf(...tallies);
  }

  /** Takes `rejections` over. */
  async setRejections(range: Range, rejections: DeviceArray<'u8'>): Promise<void> {
    const { runtime } = this.job;
    runtime.free(range.rejections);
    range.rejections = isDeviceArray(range.rejections) ? rejections : (await runtime.take({ rejections })).rejections;
  }

  [Symbol.dispose](): void {
    this.job.runtime.free(this.ranges);
  }
}
