// Streams a sweep's frames to the backend, decoded and preprocessed, a batch at a time.
import { InputError } from '../../base/errors.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { clamp, sum } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { DECODERS, decodeWanted, gatherSquares, preview } from './engines.js';
import { type FrameStore, isInLocalFile, type Loading, startLoading, uploadMask } from './frame-store.js';
import type { Sweep } from './sweep.js';

/** Consecutive frames. Their pixels are MASKED, SATURATED or counts without the bias. */
export interface FrameBatch {
  first: number;
  count: number;
  /** Freed when the next batch is asked for, unless `keep` is set. */
  pixels: DeviceArray<'i32'>;
  /** The cells that `pixels` holds, if not whole frames. It is freed with them. */
  wanted?: DeviceArray<'u32'>;
  /** Per frame: pixels outside the mask that the detector flagged as gaps or errors, and that are saturated. */
  errors: number[];
  saturated: number[];
}

export interface BatchOptions {
  /** Rising indices; all by default. A batch never spans a jump. */
  frames?: readonly number[];
  /** The most frames in a batch; by default what suits the backend. */
  batchSize?: number;
  /** Leaves each batch's pixels for the caller to free. */
  keep?: boolean;
  /** Gives the stored values, widened to 32 bits, with no preprocessing. */
  asStored?: boolean;
  /** Called once for each batch, while a sidecar decodes it: the place for host work left from the batch before. */
  meanwhile?(): void;
  /** Marks the cells of a batch that will be looked at, as for `decodeWanted`. Only frames that `canDecodeParts` ask for them. */
  wanted?(runtime: Runtime, batch: Run): Promise<DeviceArray<'u32'>>;
}

export type FrameSource = Pick<Sweep, 'frames' | 'format' | 'mask'> & { detector: { width: number; height: number } };

/** Without `runtimes`, `runtime` works alone. */
export type Devices = Pick<AnalysisContext, 'runtime'> &
  Partial<Pick<AnalysisContext, 'runtimes'>> & { store?: FrameStore };

type Run = Pick<FrameBatch, 'first' | 'count'>;

/** How many batches are being read while one is worked on. */
const READ_AHEAD = 2;
const MAX_BATCH_PIXELS = 1 << 27;
/** A CPU's batch is small enough to stay in its cache from one engine to the next, but has a frame for each thread. */
const CPU_BATCH_PIXELS = 1 << 22;

/** The most pixels that engines can count in one batch, whole or not. */
const MAX_SPANNED_PIXELS = 2e9;
/** A batch of parts of frames has at most this many times the frames of one of whole frames. */
const MOST_SPARSE_GAIN = { cpu: 4, card: 12 };

export const canDecodeParts = ({ format }: FrameSource): boolean => format.encoding === 'bitshuffle-lz4';

/** `onCard` scales a card's batch, for work that needs little memory beyond the pixels. `share` of each frame is decoded. */
export function framesPerBatch({ backend, info }: Runtime, area: number, onCard = 1, share = 1): number {
  const most = Math.min(MAX_BATCH_PIXELS * (backend === 'cuda' ? onCard : 1), info.memory / 32);
  const suits =
    backend === 'cuda' ? most : Math.max(1, Math.round(CPU_BATCH_PIXELS / area / info.threads)) * info.threads * area;
  const gain = clamp(1 / share, 1, MOST_SPARSE_GAIN[backend === 'cuda' ? 'card' : 'cpu']);
  return clamp(Math.floor(Math.min(gain * Math.min(most, suits), MAX_SPANNED_PIXELS) / area), 1, 256);
}

/** The batches take the `sizes` in turn. */
function planBatches(frames: readonly number[], total: number, sizes: readonly number[]): Run[] {
  const batches: Run[] = [];
  frames.forEach((frame, i) => {
    if (!Number.isInteger(frame) || frame < 0 || frame >= total || frame <= frames[i - 1]) {
      throw new RangeError(`frame indices must rise from 0 to ${total - 1}`);
    }
    const last = batches.at(-1);
    if (last && last.first + last.count === frame && last.count < sizes[(batches.length - 1) % sizes.length])
      last.count++;
    else batches.push({ first: frame, count: 1 });
  });
  return batches;
}

/** A missing frame comes as all masked. Memory does not grow with the number of frames. */
export async function* frameBatches(
  runtime: Runtime,
  sweep: FrameSource,
  options: BatchOptions = {},
): AsyncGenerator<FrameBatch> {
  const size = options.batchSize ?? framesPerBatch(runtime, sweep.detector.width * sweep.detector.height);
  const plan = planBatches(options.frames ?? [...sweep.frames.keys()], sweep.frames.length, [size]);
  yield* decodeBatches(runtime, sweep, plan, options);
}

/**
 * Deals the batches to the devices in turn, each of the size that suits its memory, and calls `work` once for the first
 * device and for every other that gets any. `index` is a batch's place among all of them. Of several failures, that of
 * the earliest batch is thrown, as on one device.
 */
export async function spreadFrames(
  { runtime: alone, runtimes = [alone], store }: Devices,
  sweep: FrameSource,
  options: BatchOptions & { onCard?: number; share?: number },
  work: (runtime: Runtime, batches: AsyncIterable<FrameBatch & { index: number }>) => Promise<void>,
): Promise<void> {
  const { frames = [...sweep.frames.keys()], batchSize, onCard, share } = options;
  const area = sweep.detector.width * sweep.detector.height;
  const most = runtimes.map((runtime) => batchSize ?? framesPerBatch(runtime, area, onCard, share));
  // Batches shrink until the frames fill whole rounds, so that no device sits out the last.
  const rounds = frames.length / sum(most);
  const sizes = most.length > 1 ? most.map((size) => Math.ceil((size * rounds) / Math.ceil(rounds))) : most;
  const plan = planBatches(frames, sweep.frames.length, sizes);
  const failure: { index: number; error?: unknown } = { index: Infinity };
  const onEach = runtimes.slice(0, Math.max(1, plan.length)).map(async (runtime, device) => {
    const own = plan.filter((_, i) => i % runtimes.length === device);
    let index = device;
    async function* batches(): AsyncGenerator<FrameBatch & { index: number }> {
      for await (const batch of decodeBatches(
        runtime,
        sweep,
        own,
        options,
        store?.runtime === runtime ? store : undefined,
      )) {
        yield { ...batch, index };
        if ((index += runtimes.length) > failure.index) return;
      }
    }
    try {
      await work(runtime, batches());
    } catch (error) {
      if (index < failure.index) Object.assign(failure, { index, error });
    }
  });
  await Promise.all(onEach);
  if (failure.index < Infinity) throw failure.error;
}

async function* decodeBatches(
  runtime: Runtime,
  sweep: FrameSource,
  plan: readonly Run[],
  options: BatchOptions,
  store?: FrameStore,
): AsyncGenerator<FrameBatch> {
  const { format, detector } = sweep;
  const { width, height } = detector;
  const loading: Loading[] = [];
  using ownMask = store ? undefined : await uploadMask(runtime, sweep.mask);
  const mask = ownMask ?? (await store!.maskOf(sweep.mask));
  // WebAssembly reads a local file on the spot, so reading ahead would only push its bytes out of the cache.
  const readAhead = runtime.backend === 'wasm' && sweep.frames.every(isInLocalFile) ? 0 : READ_AHEAD;
  try {
    for (const [i, { first, count }] of plan.entries()) {
      for (const next of plan.slice(i + loading.length, i + 1 + readAhead)) {
        const frames = sweep.frames.slice(next.first, next.first + next.count);
        loading.push(store ? store.load(frames) : startLoading(runtime, frames));
      }
      using marked = runtime.own([
        canDecodeParts(sweep) ? await options.wanted?.(runtime, { first, count }) : undefined,
      ]);
      const [wanted] = marked;
      const bytes = await loading[0].bytes;
      const params = { width, height, extents: loading[0].extents, format, asStored: options.asStored ?? false };
      const decoding = wanted
        ? runtime.call(decodeWanted, params, { bytes, mask, wanted })
        : runtime.call(DECODERS[format.encoding], params, { bytes, mask });
      const [{ pixels, errors, saturated, damaged }] = await Promise.all([
        decoding,
        Promise.resolve().then(options.meanwhile),
      ]);
      runtime.free(bytes);
      loading.shift();
      const refused = damaged.map((frame) => sweep.frames[first + frame]).find((frame) => frame !== undefined);
      let isSound = false;
      try {
        if (refused) {
          throw new InputError(
            `${refused.name}: truncated or damaged: its ${format.encoding} stream does not hold ${width} × ${height} pixels`,
          );
        }
        for (const frame of sweep.frames.slice(first, first + count))
          if (frame && 'check' in frame) await frame.check?.();
        isSound = true;
        yield { first, count, pixels, wanted, errors, saturated };
      } finally {
        if (!isSound || !options.keep) runtime.free(pixels);
      }
    }
  } finally {
    for (const left of await Promise.allSettled(loading.map(({ bytes }) => bytes))) {
      if (left.status === 'fulfilled') runtime.free(left.value);
    }
  }
}

/** One frame's pixels on the host. */
export async function readFrame(
  runtime: Runtime,
  sweep: FrameSource,
  frame: number,
  options: Pick<BatchOptions, 'asStored'> = {},
): Promise<Int32Array> {
  for await (const { pixels } of frameBatches(runtime, sweep, { ...options, frames: [frame] }))
    return await runtime.read(pixels);
  throw new RangeError(`there is no frame ${frame}`);
}

/** One frame for a picture: the greatest pixel in each square of side `bin`, or −∞ where all are masked. */
export async function previewFrame(
  { runtime, store }: Devices,
  sweep: FrameSource,
  frame: number,
  bin: number,
): Promise<Float32Array> {
  const { width, height } = sweep.detector;
  const plan = planBatches([frame], sweep.frames.length, [1]);
  for await (const { pixels } of decodeBatches(runtime, sweep, plan, {}, store))
    return (await runtime.evaluate(preview, { width, height, frames: 1, bin }, { pixels })).greatest;
  throw new RangeError(`there is no frame ${frame}`);
}

/** The squares of side 2·radius + 1 about pixels of a sweep, one after another. Beyond the edge they are masked. */
export async function readSquares(
  runtime: Runtime,
  sweep: FrameSource,
  centres: readonly { x: number; y: number; frame: number }[],
  radius: number,
): Promise<Int32Array> {
  const { width, height } = sweep.detector;
  const area = (2 * radius + 1) * (2 * radius + 1);
  const all = new Int32Array(centres.length * area);
  const frames = [...new Set(centres.map(({ frame }) => frame))].sort((a, b) => a - b);
  for await (const { first, count, pixels } of frameBatches(runtime, sweep, { frames })) {
    const here = [...centres.entries()].filter(([, { frame }]) => frame >= first && frame < first + count);
    const triples = Int32Array.from(
      here.flatMap(([, { x, y, frame }]) => [Math.floor(x), Math.floor(y), frame - first]),
    );
    const { squares } = await runtime.evaluate(
      gatherSquares,
      { width, height, frames: count, radius },
      { pixels, centres: triples },
    );
    here.forEach(([place], i) => all.set(squares.subarray(i * area, (i + 1) * area), place * area));
  }
  return all;
}
