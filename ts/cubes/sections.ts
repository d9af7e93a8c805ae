// Cuts a cube into sections that fit the backend, and streams them, weighted and flagged.
import { InputError } from '../base/errors.js';
import type { Span } from '../job/pieces.js';
import { clamp, range } from '../numeric/linalg.js';
import type { DeviceArray } from '../runtime/device-array.js';
import { bytesPerItem, MEBIBYTE, usableBytes } from '../runtime/memory.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Box, intersection, overlap, partOf, type Stamp, type Triple, triple, volume } from './box.js';
import { addStampEngine, fetchEngine, scoreEngine, type VoxelLayout, weighEngine } from './engines.js';
import { type Cube, readFactor, startReading } from './fits/cube.js';
import type { HeldCube, Input } from './input.js';

const MOST_VOXELS = 1 << 28;
/** While a section is scored, the next is read. */
const BYTES_PER_VOXEL =
  bytesPerItem(scoreEngine, { signal: 1, precision: 0, weights: 0, offsets: 0 }) + Float32Array.BYTES_PER_ELEMENT;

/** The bytes to plan for. On a CPU, a small cube is not given much, as memory is slow the first time that it is touched. */
export function memoryOf(runtime: Runtime, { size }: Cube, mebibytes?: number): number {
  if (mebibytes) return mebibytes * MEBIBYTE;
  return runtime.backend === 'cuda' ? usableBytes(runtime) : clamp(2 * volume(size), 1 << 27, 1 << 30);
}

/** The bytes of cubes that may stay on the backend. On a card they come out of what is planned for. */
export const holdingRoom = (runtime: Runtime, mebibytes?: number): number =>
  mebibytes || runtime.backend === 'cuda' ? (mebibytes ? mebibytes * MEBIBYTE : usableBytes(runtime)) / 2 : 1 << 29;

/** The most voxels in a section with its halo. A weight takes as much as its voxel. */
export const sectionVoxels = ({ weights, held }: Input, memory: number): number =>
  Math.min(Math.max(memory / 2, memory - (held?.bytes ?? 0)) / BYTES_PER_VOXEL, MOST_VOXELS) / (weights ? 2 : 1);

/**
 * A band of channels in sections of whole rows that waste the least on halos. Their first row and channel are multiples of `grain`.
 * Whatever the budget, a section is not made thinner than its halo, which would then be nearly all the work.
 */
export function planSections(cube: Cube, band: Span, budget: number, halo: Triple, grain: Triple): Box[] {
  const [width, height, depth] = [cube.size[0], cube.size[1], band.end - band.first];
  const least = [1, 2].reduce(
    (total, i) => total * (Math.min(cube.size[i], halo[i]) + grain[i] + 2 * halo[i]),
    width + 2 * halo[0],
  );
  if (least > MOST_VOXELS)
    throw new InputError(
      `${cube.source.name}: the filters reach ${halo[0]} pixels and ${halo[2]} channels, too far for rows of ${width} pixels`,
    );
  const voxels = Math.max(budget, least);
  const split = (length: number, parts: number, multiple: number): number =>
    multiple * Math.ceil(length / parts / multiple);
  let best = { rows: grain[1], channels: grain[2], cost: Infinity };
  for (let parts = 1; parts <= Math.ceil(height / grain[1]); parts++) {
    const rows = split(height, parts, grain[1]);
    const plane = (width + 2 * halo[0]) * (rows + 2 * halo[1]);
    const fits = (channels: number): boolean =>
      plane *
        (channels + 2 * halo[2]) *
        Math.max(1, readFactor(cube, { origin: [0, 0, 0], size: [width, rows, channels] }) / 4) <=
      voxels;
    const most = grain[2] * Math.floor((voxels / plane - 2 * halo[2]) / grain[2]);
    const channels = split(depth, Math.ceil(depth / most), grain[2]);
    // A halo's rows are only read, but its channels are also smoothed over the sky, which takes twice as long.
    const cost =
      Math.ceil(height / rows) * Math.ceil(depth / channels) * (plane + 2 * width * rows) * (channels + 2 * halo[2]);
    if (most > 0 && fits(channels) && cost < best.cost) best = { rows, channels, cost };
  }
  const { rows, channels } = best;
  return range(Math.ceil(depth / channels)).flatMap((k) =>
    range(Math.ceil(height / rows)).map((j): Box => ({
      origin: [0, j * rows, band.first + k * channels],
      size: [width, Math.min(rows, height - j * rows), Math.min(channels, depth - k * channels)],
    })),
  );
}

export interface Voxels {
  box: Box;
  /** NaN where they are blank, flagged or without weight. */
  values: DeviceArray<'f32'>;
  /** Each voxel's √weight; empty if there are none. */
  weights: DeviceArray<'f32'>;
  /** Says which of the two are a whole held cube, and not the box alone. */
  layout: VoxelLayout;
  /** Frees the box before its turn is over. */
  [Symbol.dispose](): void;
}

/** From the files, with the next box read while one is worked on. */
async function* readBoxes(
  runtime: Runtime,
  { cube, weights, flagged }: Input,
  boxes: readonly Box[],
): AsyncGenerator<Voxels> {
  const start = (box: Box): (() => Promise<DeviceArray<'f32'>>)[] => [
    startReading(runtime, cube, box),
    weights ? startReading(runtime, weights.cube, box) : () => runtime.allocate('f32', 0),
  ];
  let next = start(boxes[0]);
  for (const [n, box] of boxes.entries()) {
    using voxels = runtime.own({ box, layout: { size: box.size }, values: await next[0](), weights: await next[1]() });
    if (n + 1 < boxes.length) next = start(boxes[n + 1]);
    const regions = Int32Array.from(flagged, (value, i) => value - box.origin[(i % 6) >> 1]);
    if (weights || regions.length > 0)
      await runtime.call(weighEngine, { size: box.size, isNoise: weights?.isNoise ?? false }, { ...voxels, regions });
    yield voxels;
  }
}

/** The held arrays themselves where they may be shared, and else copies of the box. */
async function* heldBoxes(
  runtime: Runtime,
  { cube, stamps }: Input,
  held: HeldCube,
  boxes: readonly Box[],
  staysUnchanged?: (box: Box) => boolean,
): AsyncGenerator<Voxels> {
  for (const box of boxes) {
    const corner = { whole: cube.size, origin: box.origin };
    using copies = runtime.own([] as DeviceArray<'f32'>[]);
    async function copied(array: DeviceArray<'f32'>): Promise<DeviceArray<'f32'>> {
      const { values } = await runtime.call(fetchEngine, { ...corner, size: box.size }, { cube: array });
      copies.push(values);
      return values;
    }
    const valuesAt = staysUnchanged?.(box) && !stamps.some((stamp) => overlap(stamp, box)) ? corner : undefined;
    const weightsAt = staysUnchanged || held.weights.length === 0 ? corner : undefined;
    yield {
      box,
      layout: { size: box.size, valuesAt, weightsAt },
      values: valuesAt ? held.values : await copied(held.values),
      weights: weightsAt ? held.weights : await copied(held.weights),
      [Symbol.dispose]: () => runtime.free(copies),
    };
  }
}

/** As cubes.addStamp takes it, for a box within the stamp. */
function partOfStamp(stamp: Stamp, { origin, size }: Box): Record<'stamp' | 'spectrum', Float32Array> {
  if (!stamp.spectrum) return { stamp: partOf(stamp, { origin, size }), spectrum: new Float32Array() };
  const first = origin[2] - stamp.origin[2];
  return {
    stamp: partOf(stamp, { origin: [origin[0], origin[1], stamp.origin[2]], size: [size[0], size[1], 1] }),
    spectrum: stamp.spectrum.subarray(first, first + size[2]),
  };
}

/**
 * Each box is freed when the next is asked for. A caller whose engines take a `layout` says which boxes' values it
 * leaves unchanged, which saves copying them out of a held cube.
 */
export async function* streamBoxes(
  runtime: Runtime,
  input: Input,
  boxes: readonly Box[],
  staysUnchanged?: (box: Box) => boolean,
): AsyncGenerator<Voxels> {
  const { held, stamps, ignoresWeights } = input;
  using none = ignoresWeights ? await runtime.allocate('f32', 0) : undefined;
  for await (const voxels of held
    ? heldBoxes(runtime, input, held, boxes, staysUnchanged)
    : readBoxes(runtime, input, boxes)) {
    const { box, values } = voxels;
    for (const stamp of stamps.filter((each) => overlap(each, box))) {
      const shared = intersection(stamp, box);
      const params = { whole: box.size, origin: triple((i) => shared.origin[i] - box.origin[i]), size: shared.size };
      await runtime.call(addStampEngine, params, { ...partOfStamp(stamp, shared), values });
    }
    yield none ? { ...voxels, weights: none, [Symbol.dispose]: () => voxels[Symbol.dispose]() } : voxels;
  }
}
