// A dataset's elements: as bytes on the host, or as the ranges of the file that hold them.
import type { FileSystem } from '../../base/source.js';
import { readChunkIndex, type Chunk, type ChunkLookup } from './chunk-index.js';
import { undoFilters, unsupportedFilter, type Filter } from './filters.js';
import type { Layout } from './layout.js';
import { product, type Dataspace, type Datatype } from './messages.js';
import type { Space } from './space.js';

const MAX_READ_BYTES = 0x7fff0000;
const MAX_CHUNKS_PER_READ = 1 << 20;

/** A box of elements within an array. */
export interface Box {
  start: readonly number[];
  shape: readonly number[];
}

/** Every index below `shape`, the last axis fastest. */
function* indices(shape: readonly number[]): Generator<number[]> {
  const strides = shape.map((_, axis) => product(shape.slice(axis + 1)));
  for (let n = 0, total = product(shape); n < total; n++)
    yield shape.map((size, axis) => Math.floor(n / strides[axis]) % size);
}

/** Copies the elements that two boxes have in common. */
export function copyOverlap(from: Uint8Array, fromBox: Box, to: Uint8Array, toBox: Box, elementBytes: number): void {
  const start = fromBox.start.map((first, axis) => Math.max(first, toBox.start[axis]));
  const shape = start.map((first, axis) =>
    Math.max(0, Math.min(fromBox.start[axis] + fromBox.shape[axis], toBox.start[axis] + toBox.shape[axis]) - first),
  );
  const rowBytes = (shape.at(-1) ?? 1) * elementBytes;
  for (const row of indices(shape.slice(0, -1))) {
    const offset = (box: Box): number =>
      elementBytes *
      start.reduce((at, first, axis) => at * box.shape[axis] + first + (row[axis] ?? 0) - box.start[axis], 0);
    to.set(from.subarray(offset(fromBox), offset(fromBox) + rowBytes), offset(toBox));
  }
}

/** `length` bytes of one element over and over. */
export function repeated(element: Uint8Array, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  bytes.set(element.subarray(0, length));
  for (let done = element.length; done < length; done *= 2) bytes.copyWithin(done, 0, done);
  return bytes;
}

export interface DatasetParts extends Dataspace {
  name: string;
  type: Datatype;
  layout: Layout;
  filters: Filter[];
  /** One element: the value of what was never written, if the file sets one. */
  fill?: Uint8Array;
}

/** Stored bytes, and the filters that were applied to them. */
export interface StoredRange {
  offset: number;
  length: number;
  filters: Filter[];
}

export class Dataset {
  private constructor(
    private readonly fileSystem: FileSystem,
    readonly space: Space,
    readonly parts: DatasetParts,
    private readonly lookup: ChunkLookup,
    /** The chunks of the last read, which the next one needs again where a chunk spans several frames. */
    private readonly recent: { chunks: Map<string, Promise<Uint8Array>> },
  ) {}

  static async open(
    fileSystem: FileSystem,
    space: Space,
    parts: DatasetParts,
    recent: Dataset['recent'],
  ): Promise<Dataset> {
    const { layout, shape, type } = parts;
    const filter = unsupportedFilter(parts.filters);
    if (filter) space.unsupported(`${filter}, which ${parts.name} uses,`);
    if (
      layout.kind === 'chunked' &&
      (layout.chunkShape.length !== shape.length || product(layout.chunkShape) * type.size !== layout.chunkBytes)
    ) {
      space.damaged(`the chunks of ${parts.name} do not match it`);
    }
    return new Dataset(
      fileSystem,
      space,
      parts,
      layout.kind === 'chunked' ? await readChunkIndex(space, layout, parts) : () => undefined,
      recent,
    );
  }

  private *chunksOf(box: Box): Generator<Box & { chunk: Chunk | undefined; filters: Filter[] }> {
    const { layout, shape: whole, filters } = this.parts;
    if (layout.kind !== 'chunked') return;
    const shape = layout.chunkShape;
    const first = box.start.map((at, axis) => Math.floor(at / shape[axis]));
    const grid = first.map((at, axis) => Math.ceil((box.start[axis] + box.shape[axis]) / shape[axis]) - at);
    if (product(grid) > MAX_CHUNKS_PER_READ)
      this.space.unsupported(`use of more than ${MAX_CHUNKS_PER_READ} chunks for one frame`);
    for (const step of indices(grid)) {
      const place = step.map((by, axis) => first[axis] + by);
      const [chunk, start] = [this.lookup(place), place.map((at, axis) => at * shape[axis])];
      const plain = layout.plainEdges && start.some((at, axis) => at + shape[axis] > whole[axis]);
      yield {
        start,
        shape,
        chunk,
        filters: plain ? [] : filters.filter((_, i) => !((chunk?.skipped ?? 0) & (1 << i))),
      };
    }
  }

  isWritten(box: Box): boolean {
    const { layout } = this.parts;
    if (layout.kind !== 'chunked') return layout.kind !== 'contiguous' || layout.address !== Infinity;
    for (const { chunk } of this.chunksOf(box)) if (chunk) return true;
    return false;
  }

  /** The one range of the file that holds a box and nothing else, if there is one. */
  rangeOf(box: Box): StoredRange | undefined {
    const { layout, type, shape } = this.parts;
    const plainRange = (address: number, outer: Box): StoredRange | undefined => {
      const partial = box.shape.findIndex((size) => size > 1);
      if (box.shape.some((size, axis) => partial >= 0 && axis > partial && size !== outer.shape[axis]))
        return undefined;
      const first = box.start.reduce((at, start, axis) => at * outer.shape[axis] + start - outer.start[axis], 0);
      return {
        offset: this.space.base + address + first * type.size,
        length: product(box.shape) * type.size,
        filters: [],
      };
    };
    if (layout.kind === 'contiguous') return plainRange(layout.address, { start: shape.map(() => 0), shape });
    const [only, more] = this.chunksOf(box);
    if (!only?.chunk || more) return undefined;
    if (only.filters.length === 0) return plainRange(only.chunk.address, only);
    const fills = product(only.shape) === product(box.shape);
    return fills
      ? { offset: this.space.base + only.chunk.address, length: only.chunk.length, filters: only.filters }
      : undefined;
  }

  private async decode({ address, length }: Chunk, filters: Filter[], size: number): Promise<Uint8Array> {
    if (length > MAX_READ_BYTES) this.space.damaged(`a chunk claims ${length} bytes`);
    const stored = await this.space.source.read(this.space.base + address, length);
    return undoFilters(this.fileSystem, filters, stored, size).catch(() =>
      this.space.damaged(`a chunk of ${this.parts.name} cannot be decompressed, or fails its checksum`),
    );
  }

  /** The elements of a box, by default of all. Without a fill value, what was never written has `unwritten` in every byte. */
  async read(
    box: Box = { start: this.parts.shape.map(() => 0), shape: this.parts.shape },
    unwritten = 0,
  ): Promise<Uint8Array> {
    const { layout, type, shape, name, fill } = this.parts;
    const { source, base } = this.space;
    const length = product(box.shape) * type.size;
    if (layout.kind === 'virtual') this.space.unsupported(`virtual layout, for anything but frames (${name}),`);
    if (length > MAX_READ_BYTES) this.space.damaged(`${name} claims ${length} bytes`);
    const range = this.isWritten(box) ? this.rangeOf(box) : undefined;
    if (range)
      return this.decode({ address: range.offset - base, length: range.length, skipped: 0 }, range.filters, length);

    const bytes = repeated(fill?.length === type.size ? fill : Uint8Array.of(unwritten), length);
    const all = { start: shape.map(() => 0), shape };
    if (layout.kind === 'compact') copyOverlap(layout.bytes, all, bytes, box, type.size);
    if (layout.kind === 'contiguous' && this.isWritten(box)) {
      const slices = { start: [box.start[0], ...all.start.slice(1)], shape: [box.shape[0], ...shape.slice(1)] };
      copyOverlap(await this.read(slices), slices, bytes, box, type.size);
    }
    const pieces = [...this.chunksOf(box)].flatMap(({ chunk, filters, ...place }) => {
      if (!chunk) return [];
      const key = `${chunk.address} ${source.name}`;
      return {
        key,
        place,
        decoded: this.recent.chunks.get(key) ?? this.decode(chunk, filters, product(place.shape) * type.size),
      };
    });
    this.recent.chunks = new Map(pieces.map(({ key, decoded }) => [key, decoded]));
    await Promise.all(
      pieces.map(async ({ place, decoded }) => copyOverlap(await decoded, place, bytes, box, type.size)),
    );
    return bytes;
  }
}
