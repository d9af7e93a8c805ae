// The frames of an HDF5 dataset, which may be a virtual one over others.
import { copyOverlap, type Box, type Dataset, type StoredRange } from '../../../io/hdf5/dataset.js';
import { BITSHUFFLE_LZ4, FILTER } from '../../../io/hdf5/filters.js';
import type { Mapping, Selection, Slab } from '../../../io/hdf5/layout.js';
import type { Datatype } from '../../../io/hdf5/messages.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { checkRange, type ByteSource } from '../../../io/source.js';
import { InputError } from '../../../runtime/errors.js';
import { checkImageSize, MAX_FRAMES } from '../header.js';
import { PIXEL_BYTES, type Frame, type PixelFormat, type PixelType } from '../sweep.js';

/** In every byte of what was never written, which makes it the code for an error. */
const UNWRITTEN = 0xff;
const MAX_VIRTUAL_DEPTH = 4;

interface Plane {
  read(): Promise<Uint8Array>;
  /** Where the frame is one range of a file. */
  stored?: StoredRange & { source: ByteSource };
}

export interface Stack {
  width: number;
  height: number;
  /** As stored, which a virtual dataset may declare otherwise. */
  type: Datatype;
  planes: (Plane | undefined)[];
}

/** Of (frame, channel, y, x), a dataset may lack the first two axes. Only the first channel is read. */
const frameBox = (shape: readonly number[], frame: number): Box => ({
  start: shape.map((_, axis) => (axis === 0 && shape.length > 2 ? frame : 0)),
  shape: shape.map((size, axis) => (axis < shape.length - 2 ? 1 : size)),
});

function storedPlane(dataset: Dataset, frame: number): Plane | undefined {
  const box = frameBox(dataset.parts.shape, frame);
  if (!dataset.isWritten(box)) return undefined;
  const range = dataset.rangeOf(box);
  return { read: () => dataset.read(box, UNWRITTEN), stored: range && { ...range, source: dataset.space.source } };
}

/** What a selection takes: the same rectangle of each of some frames. Undefined if it is not in the first channel. */
function selected(
  name: string,
  selection: Selection,
  { width, height }: Stack,
  limit: number,
): { frames: number[]; box: Box } | undefined {
  if (selection === 'all')
    return { frames: Array.from({ length: limit }, (_, i) => i), box: { start: [0, 0], shape: [height, width] } };
  const slabs = selection.filter((axes) => axes.length < 4 || axes[1].start === 0);
  if (slabs.length === 0) return undefined;
  const rectangle = slabs[0].slice(-2);
  const solid = ({ stride, count, block }: Slab): boolean => count === 1 || stride === block;
  if (
    rectangle.length < 2 ||
    !rectangle.every(solid) ||
    slabs.some((axes) => JSON.stringify(axes.slice(-2)) !== JSON.stringify(rectangle))
  ) {
    throw new InputError(`${name}: a virtual dataset must map rectangles of frames`);
  }
  const frames: number[] = [];
  for (const axes of slabs) {
    const { start, stride, count, block } = axes.length > 2 ? axes[0] : { start: 0, stride: 1, count: 1, block: 1 };
    for (let i = 0, at = start; i < count && at < limit && block > 0 && frames.length < limit; i++, at += stride) {
      for (let frame = at; frame < Math.min(at + block, limit); frame++) frames.push(frame);
    }
  }
  return {
    frames: frames.sort((a, b) => a - b),
    box: { start: rectangle.map(({ start }) => start), shape: rectangle.map(({ count, block }) => count * block) },
  };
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

interface Piece {
  plane: Plane;
  source: Stack;
  from: Box;
  to: Box;
}

async function assemble({ width, height, type }: Stack, pieces: Piece[]): Promise<Uint8Array> {
  const frame = new Uint8Array(width * height * type.size).fill(UNWRITTEN);
  for (const { plane, source, from, to } of pieces) {
    const part = new Uint8Array(to.shape[0] * to.shape[1] * type.size);
    copyOverlap(await plane.read(), { start: [0, 0], shape: [source.height, source.width] }, part, from, type.size);
    copyOverlap(part, to, frame, { start: [0, 0], shape: [height, width] }, type.size);
  }
  return frame;
}

export const sameType = (a: Datatype, b: Datatype): boolean =>
  a.kind === b.kind && a.size === b.size && a.bigEndian === b.bigEndian;

async function fillVirtual(object: Hdf5Object, stack: Stack, mappings: Mapping[], depth: number): Promise<void> {
  const { name } = object;
  const pieces: Piece[][] = [];
  const stacks = new Map<Hdf5Object, Stack>();
  // A dataset with no limit is as long as its sources, whatever it says itself.
  const growing = (await object.dataset())?.parts.maxShape[0] === Infinity;
  for (const stated of mappings) {
    for (const mapping of expanded(stated, growing ? MAX_FRAMES : stack.planes.length)) {
      const target = await (mapping.file === '.' ? object : await object.linkedFile(mapping.file))?.get(
        `/${mapping.path}`,
      );
      if (!target && growing) break;
      if (!target) continue;
      if (!stacks.has(target)) stacks.set(target, await readStack(target, depth + 1));
      const source = stacks.get(target)!;
      if (stacks.size === 1) stack.type = source.type;
      const from = selected(name, mapping.from, source, source.planes.length);
      const to = selected(
        name,
        mapping.to,
        stack,
        growing
          ? Math.min(MAX_FRAMES, stack.planes.length + 64 * (pieces.length + source.planes.length))
          : stack.planes.length,
      );
      if (!from || !to) continue;
      const fits = to.box.shape[0] <= stack.height && to.box.shape[1] <= stack.width;
      if (!fits || from.box.shape.join() !== to.box.shape.join() || !sameType(source.type, stack.type)) {
        throw new InputError(
          `${name}: its source ${target.name} differs from it in size, or from the other sources in type`,
        );
      }
      to.frames.forEach((frame, i) => {
        const plane = source.planes[from.frames[i]];
        if (plane) (pieces[frame] ??= []).push({ plane, source, from: from.box, to: to.box });
      });
    }
  }
  stack.planes = Array.from({ length: Math.max(stack.planes.length, pieces.length) }, (_, frame) => {
    if (!pieces[frame]) return undefined;
    const [{ plane, source, to }] = pieces[frame];
    const isWhole =
      [source.height, to.shape[0]].every((size) => size === stack.height) &&
      [source.width, to.shape[1]].every((size) => size === stack.width);
    return isWhole ? plane : { read: () => assemble(stack, pieces[frame]) };
  });
}

export async function readStack(object: Hdf5Object, depth = 0): Promise<Stack> {
  const dataset = await object.dataset();
  if (!dataset || dataset.parts.shape.length < 2 || dataset.parts.shape.length > 4)
    throw new InputError(`${object.name}: not a stack of frames`);
  const { shape, type, layout } = dataset.parts;
  const [height, width] = shape.slice(-2);
  checkImageSize(object.name, width, height);
  const length = shape.length > 2 ? shape[0] : 1;
  if (length > MAX_FRAMES)
    throw new InputError(`${object.name}: it claims ${length} frames (the limit is ${MAX_FRAMES})`);
  if (depth > MAX_VIRTUAL_DEPTH) throw new InputError(`${object.name}: a virtual dataset that is its own source`);
  const stack: Stack = { width, height, type, planes: new Array(length).fill(undefined) };
  if (layout.kind === 'virtual') await fillVirtual(object, stack, layout.mappings, depth);
  else stack.planes = stack.planes.map((_, frame) => storedPlane(dataset, frame));
  return stack;
}

export function pixelTypeOf(name: string, { kind, size }: Datatype): PixelType {
  const type = `${kind === 'signed' ? 'i' : kind[0]}${8 * size}`;
  if (type in PIXEL_BYTES) return type as PixelType;
  throw new InputError(`${name}: ${kind} pixels of ${8 * size} bits are not supported; 8, 16 and 32 bits are`);
}

function encodingOf({ stored }: Plane, type: Datatype): PixelFormat['encoding'] | undefined {
  if (!stored || stored.filters.length > 1) return undefined;
  if (stored.filters.length === 0) return 'raw';
  const [{ id, values }] = stored.filters;
  return id === FILTER.bitshuffle && values[2] === type.size && values[4] === BITSHUFFLE_LZ4
    ? 'bitshuffle-lz4'
    : undefined;
}

/** The stored chunks go to the engines if those can decode them all. Otherwise the host decodes what needs it. */
export function framesOf(
  name: string,
  { width, height, type, planes }: Stack,
): { encoding: PixelFormat['encoding']; frames: (Frame | undefined)[] } {
  const encoding = planes.every((plane) => !plane || encodingOf(plane, type) === 'bitshuffle-lz4')
    ? 'bitshuffle-lz4'
    : 'raw';
  const frames = planes.map((plane, i): Frame | undefined => {
    if (!plane) return undefined;
    const [stored, length] = [plane.stored, width * height * type.size];
    const label = `${stored?.source.name ?? name} (frame ${i + 1})`;
    if (stored) checkRange(stored.source, stored.offset, stored.length);
    if (!stored || encodingOf(plane, type) !== encoding) return { name: label, length, assemble: plane.read };
    if (stored.length > 2 * length + 4096)
      throw new InputError(`${label}: damaged: its chunk claims ${stored.length} bytes`);
    return { name: label, source: stored.source, offset: stored.offset, length: stored.length };
  });
  return { encoding, frames };
}
