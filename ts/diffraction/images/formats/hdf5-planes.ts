// A dataset as planes, one for each index of all its axes but the last two. A virtual dataset takes them from others.
import { InputError } from '../../../base/errors.js';
import type { ByteSource } from '../../../base/source.js';
import { copyOverlap, repeated, type Box, type Dataset, type StoredRange } from '../../../io/hdf5/dataset.js';
import type { Mapping, Selection, Slab } from '../../../io/hdf5/layout.js';
import { decodeValues, product, type Datatype } from '../../../io/hdf5/messages.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { checkImageSize, MAX_FRAMES } from '../header.js';

/** In every byte of what was never written and has no fill value, which makes it the code for an error. */
export const UNWRITTEN = 0xff;
const MAX_VIRTUAL_DEPTH = 4;
/** A dataset without a limit is taken to have at most this many frames for each that its sources have shown. */
const MOST_INTERLEAVED = 64;

export interface Plane {
  read(): Promise<Uint8Array>;
  /** Where the plane is one range of a file. */
  stored?: StoredRange & { source: ByteSource };
}

export interface Planes {
  width: number;
  height: number;
  /** As stored, which a virtual dataset may declare otherwise. */
  type: Datatype;
  /** The sizes of the other axes; at least one. */
  outer: number[];
  /** Counted with the last of those axes fastest. Undefined where nothing was written. */
  at(index: number): Plane | undefined;
}

export const sameType = (a: Datatype, b: Datatype): boolean =>
  a.kind === b.kind && a.size === b.size && a.bigEndian === b.bigEndian;

function storedPlane(dataset: Dataset, index: number): Plane | undefined {
  const { shape } = dataset.parts;
  const outer = shape.slice(0, -2);
  const place = outer.map((size, axis) => Math.floor(index / product(outer.slice(axis + 1))) % size);
  const box = { start: [...place, 0, 0], shape: [...outer.map(() => 1), ...shape.slice(-2)] };
  if (!dataset.isWritten(box)) return undefined;
  const range = dataset.rangeOf(box);
  return { read: () => dataset.read(box, UNWRITTEN), stored: range && { ...range, source: dataset.space.source } };
}

/** The indices along one axis that lie below `size`. */
function indicesOf({ start, stride, count, block }: Slab, size: number): number[] {
  const indices: number[] = [];
  for (let i = 0, at = start; i < count && at < size && block > 0 && indices.length < size; i++, at += stride)
    for (let index = at; index < Math.min(at + block, size); index++) indices.push(index);
  return indices;
}

/** The same rectangle of each of some planes, which HDF5 takes in rising order. */
interface Selected {
  planes: number[];
  box: Box;
}

function selected(name: string, selection: Selection, { width, height, outer }: Omit<Planes, 'at'>): Selected {
  const whole = { start: [0, 0], shape: [height, width] };
  if (selection === 'all') return { planes: Array.from({ length: product(outer) }, (_, i) => i), box: whole };
  if (selection.length === 0) return { planes: [], box: whole };
  const rectangle = selection[0].slice(-2);
  const isSolid = ({ stride, count, block }: Slab): boolean => count === 1 || stride === block;
  const isAlike = (axes: Slab[]): boolean =>
    Math.max(axes.length - 2, 1) === outer.length && JSON.stringify(axes.slice(-2)) === JSON.stringify(rectangle);
  if (rectangle.length < 2 || !rectangle.every(isSolid) || !selection.every(isAlike))
    throw new InputError(`${name}: a virtual dataset must map rectangles of frames`);
  const planes = new Set<number>();
  for (const axes of selection) {
    let indices = [0];
    axes.slice(0, -2).forEach((slab, axis) => {
      const along = indicesOf(slab, outer[axis]);
      indices = indices.flatMap((index) => along.map((at) => index * outer[axis] + at));
    });
    for (const index of indices) planes.add(index);
  }
  const box = { start: rectangle.map(({ start }) => start), shape: rectangle.map(({ count, block }) => count * block) };
  return { planes: [...planes].sort((a, b) => a - b), box };
}

/** A mapping whose names hold %b stands for one mapping for each block of its frames. */
function* expanded(mapping: Mapping, frames: number): Generator<Mapping> {
  const named = (block: number): Pick<Mapping, 'file' | 'path'> => {
    const [file, path] = [mapping.file, mapping.path].map((name) =>
      name.replace(/%[b%]/g, (code) => (code === '%b' ? `${block}` : '%')),
    );
    return { file, path };
  };
  const [axes] = mapping.to === 'all' ? [] : mapping.to;
  if (axes?.[0].count !== Infinity || named(0).file + named(0).path === named(1).file + named(1).path)
    return yield { ...mapping, ...named(0) };
  for (let block = 0, start = axes[0].start; start < frames && block < frames; block++, start += axes[0].stride) {
    yield { ...mapping, ...named(block), to: [[{ ...axes[0], start, count: 1 }, ...axes.slice(1)]] };
  }
}

/** A rectangle of a virtual plane. Without a `source`, its file or its frame is missing. */
interface Piece {
  to: Box;
  source?: { plane: Plane; whole: Box; from: Box };
}

/** Later pieces lie over earlier ones. */
async function assemble(whole: Box, { size }: Datatype, fill: Uint8Array, pieces: Piece[]): Promise<Uint8Array> {
  const frame = repeated(fill, product(whole.shape) * size);
  const absentFirst = [...pieces.filter(({ source }) => !source), ...pieces.filter(({ source }) => source)];
  for (const { source, to } of absentFirst) {
    const part = new Uint8Array(product(to.shape) * size).fill(UNWRITTEN);
    if (source) copyOverlap(await source.plane.read(), source.whole, part, source.from, size);
    copyOverlap(part, to, frame, whole, size);
  }
  return frame;
}

/** A virtual dataset's fill value, in the type of its sources. One that the type cannot hold is a code for an error. */
async function fillAs(type: Datatype, { space, parts }: Dataset): Promise<Uint8Array> {
  const [value] = parts.fill ? await decodeValues(space, parts.type, parts.fill) : [];
  const bytes = new Uint8Array(type.size).fill(UNWRITTEN);
  if (typeof value !== 'number' || type.size > 4) return bytes;
  if (type.kind === 'float') new DataView(bytes.buffer).setFloat32(0, value, true);
  else bytes.forEach((_, i) => (bytes[i] = value >> (8 * i)));
  if (type.bigEndian) bytes.reverse();
  const [stored] = await decodeValues(space, type, bytes);
  return type.kind === 'float' || stored === value ? bytes : bytes.fill(UNWRITTEN);
}

class VirtualPlanes {
  private readonly pieces: Piece[][] = [];
  private readonly sources = new Map<Hdf5Object, Planes>();
  /** A dataset with no limit is as long as its sources, whatever it says itself. */
  private readonly grows: boolean;
  private readonly planesPerFrame: number;
  private type: Datatype;

  constructor(
    private readonly object: Hdf5Object,
    private readonly dataset: Dataset,
    private readonly declared: Omit<Planes, 'at'>,
    private readonly depth: number,
  ) {
    this.grows = dataset.parts.maxShape[0] === Infinity;
    this.planesPerFrame = Math.max(product(declared.outer.slice(1)), 1);
    this.type = declared.type;
  }

  private async sourceOf({ file, path }: Mapping): Promise<Planes | undefined> {
    const target = await (file === '.' ? this.object : await this.object.linkedFile(file))?.get(`/${path}`);
    if (target && !this.sources.has(target)) this.sources.set(target, await readPlanes(target, this.depth + 1));
    return target && this.sources.get(target);
  }

  private destination(mapping: Mapping, sourcePlanes: number): Selected {
    const { declared, object } = this;
    const [frames, ...inner] = declared.outer;
    const most = Math.floor(MAX_FRAMES / this.planesPerFrame);
    const room = this.grows ? Math.min(most, frames + MOST_INTERLEAVED * (this.pieces.length + sourcePlanes)) : frames;
    const to = selected(object.name, mapping.to, { ...declared, outer: [room, ...inner] });
    if (!(to.box.shape[0] <= declared.height && to.box.shape[1] <= declared.width))
      throw new InputError(`${object.name}: it maps a rectangle that is larger than its frames`);
    return to;
  }

  private add(mapping: Mapping, source: Planes | undefined): void {
    const { name } = this.object;
    const to = this.destination(mapping, source ? product(source.outer) : 0);
    const from = source && selected(name, mapping.from, source);
    if (source && this.sources.size === 1) this.type = source.type;
    if (source && from && (`${from.box.shape}` !== `${to.box.shape}` || !sameType(source.type, this.type)))
      throw new InputError(
        `${name}: its source ${mapping.file}:${mapping.path} differs from it in size, or from the other sources in type`,
      );
    for (const [i, index] of to.planes.entries()) {
      const plane = source && from && i < from.planes.length ? source.at(from.planes[i]) : undefined;
      if (!plane && this.grows && i >= (from?.planes.length ?? 0)) break;
      const whole = { start: [0, 0], shape: [source?.height ?? 0, source?.width ?? 0] };
      this.pieces[index] ??= [];
      this.pieces[index].push({ to: to.box, source: plane && { plane, whole, from: from!.box } });
    }
  }

  async read(mappings: readonly Mapping[]): Promise<Planes> {
    const { declared, grows, pieces } = this;
    for (const stated of mappings)
      for (const mapping of expanded(stated, grows ? MAX_FRAMES : declared.outer[0])) {
        const source = await this.sourceOf(mapping);
        if (!source && grows) break;
        this.add(mapping, source);
      }
    const { type } = this;
    const fill = await fillAs(type, this.dataset);
    const whole = { start: [0, 0], shape: [declared.height, declared.width] };
    const isWhole = (box: Box): boolean => `${box.start} ${box.shape}` === `${whole.start} ${whole.shape}`;
    function at(index: number): Plane | undefined {
      const top = pieces[index]?.findLast(({ source }) => source);
      if (!top?.source) return undefined;
      if ([top.to, top.source.from, top.source.whole].every(isWhole)) return top.source.plane;
      return { read: () => assemble(whole, type, fill, pieces[index]) };
    }
    const frames = Math.max(declared.outer[0], Math.ceil(pieces.length / this.planesPerFrame));
    return { ...declared, type, outer: [frames, ...declared.outer.slice(1)], at };
  }
}

export async function readPlanes(object: Hdf5Object, depth = 0): Promise<Planes> {
  const dataset = await object.dataset();
  if (!dataset || dataset.parts.shape.length < 2) throw new InputError(`${object.name}: not a stack of frames`);
  const { shape, type, layout } = dataset.parts;
  const [height, width] = shape.slice(-2);
  checkImageSize(object.name, width, height);
  const outer = shape.length > 2 ? shape.slice(0, -2) : [1];
  const count = product(outer.map((size) => Math.max(size, 1)));
  if (count > MAX_FRAMES)
    throw new InputError(`${object.name}: it claims ${count} frames (the limit is ${MAX_FRAMES})`);
  if (depth > MAX_VIRTUAL_DEPTH) throw new InputError(`${object.name}: a virtual dataset that is its own source`);
  const declared = { width, height, type, outer };
  if (layout.kind === 'virtual') return new VirtualPlanes(object, dataset, declared, depth).read(layout.mappings);
  return { ...declared, at: (index) => storedPlane(dataset, index) };
}
