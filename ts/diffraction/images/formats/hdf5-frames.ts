// The frames of an HDF5 dataset, in the form that the engines take.
import { InputError } from '../../../base/errors.js';
import { checkRange } from '../../../base/source.js';
import { BITSHUFFLE_LZ4, FILTER } from '../../../io/hdf5/filters.js';
import type { Datatype } from '../../../io/hdf5/messages.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { range } from '../../../numeric/linalg.js';
import { checkImageSize, panelsRefusal } from '../header.js';
import { type Frame, PIXEL_BYTES, type PixelFormat, type PixelType } from '../sweep.js';
import { type Plane, type Planes, readPlanes, UNWRITTEN } from './hdf5-planes.js';

/** Four thresholds and a difference. More images to a frame are the panels of a detector, or the rows of a grid. */
const MAX_CHANNELS = 5;

export interface Stack extends Pick<Planes, 'width' | 'height' | 'type'> {
  /** How many images each frame has. The planes are those of the first. */
  channels: number;
  planes: (Plane | undefined)[];
}

/** Of (frame, channel, y, x), a dataset may lack the first two axes. */
export async function readStack(object: Hdf5Object): Promise<Stack> {
  const { outer, at, ...image } = await readPlanes(object);
  const [frames, channels = 1] = outer;
  if (outer.length > 2 || channels === 0) throw new InputError(`${object.name}: not a stack of frames`);
  if (channels > MAX_CHANNELS) throw panelsRefusal(object.name, `it seems, as each frame is ${channels} images`);
  return { ...image, channels, planes: Array.from({ length: frames }, (_, frame) => at(frame * channels)) };
}

/** Each `layers` images of a dataset, one below the other, make a frame. */
export async function readLayers(object: Hdf5Object, layers: number): Promise<Stack> {
  const { outer, at, width, height, type } = await readPlanes(object);
  const images = outer.reduce((count, size) => count * size, 1);
  if (images % layers !== 0) throw new InputError(`${object.name}: not a stack of frames of ${layers} images each`);
  checkImageSize(object.name, width, height * layers);
  const each = width * height * type.size;
  const planes = range(images / layers).map((frame): Plane | undefined => {
    const parts = range(layers).map((layer) => at(frame * layers + layer));
    if (layers === 1 || !parts.some(Boolean)) return parts[0];
    async function read(): Promise<Uint8Array> {
      const whole = new Uint8Array(each * layers).fill(UNWRITTEN);
      for (const [layer, part] of parts.entries()) if (part) whole.set(await part.read(), layer * each);
      return whole;
    }
    return { read };
  });
  return { width, height: height * layers, type, channels: 1, planes };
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
