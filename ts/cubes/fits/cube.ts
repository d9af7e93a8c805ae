// A FITS cube with its axes in any order, read a box at a time.
import { InputError } from '../../base/errors.js';
import type { ByteSource, FileSystem } from '../../base/source.js';
import { openContent } from '../../io/compression.js';
import { range } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { ByteRange, Runtime } from '../../runtime/runtime.js';
import { type Box, type Triple, triple, volume } from '../box.js';
import { decodeEngine, type Storage } from '../engines.js';
import { type Beam, findBeam } from './beam.js';
import { type Brightness, brightnessOf } from './brightness.js';
import { type FitsImage, type Header, findImage, numberIn, textIn } from './header.js';
import { type Sky, skyCards, skyOf } from './sky.js';
import { type Spectral, isSpectral, spectralCards, spectralOf } from './spectral.js';

export interface Cube extends FitsImage {
  source: ByteSource;
  /** The file's axes, from 0, that are x, y and z. Of any other axis the first plane is used. */
  order: Triple;
  size: Triple;
  /** Where its first voxel is in the file's cube, of which it may be a region. */
  corner: Triple;
  /** An image that stands for every channel. */
  isFlat?: boolean;
  storage: Storage;
  sky: Sky;
  spectral: Spectral;
  unit: string;
  brightness?: Brightness;
  beam?: Beam;
  warnings: string[];
}

export interface CubeOverrides {
  /** The beam's major and, if it differs, minor axis in arcseconds. */
  beam?: readonly number[];
  /** Hz */
  restFrequency?: number;
  /** Whether an image of the sky alone will do, as one channel. */
  mayBeFlat?: boolean;
}

const MAX_SIDE = 1 << 17;

function axisOrder(name: string, { header, axes }: FitsImage): Triple {
  const types = axes.map((_, i) => textIn(header, `CTYPE${i + 1}`).toUpperCase());
  const tests = [
    (type: string) => /^(RA\b|RA-|.LON)/.test(type),
    (type: string) => /^(DEC|.LAT)/.test(type),
    isSpectral,
  ];
  const named = tests.map((test) => types.findIndex(test));
  // Unnamed axes fill the gaps in order: long ones before those of length 1.
  const spare = range(axes.length)
    .filter((i) => !named.includes(i) && !/^(STOKES|POL)/.test(types[i]))
    .sort((a, b) => Number(axes[a] === 1) - Number(axes[b] === 1));
  const order = named.map((axis) => (axis >= 0 ? axis : spare.shift()));
  if (order.includes(undefined))
    throw new InputError(
      `${name}: is not a cube: it has ${axes.join(' × ')} values, and needs two sky axes and a spectral one`,
    );
  return triple((i) => order[i]!);
}

export async function openCube(files: FileSystem, path: string, overrides: CubeOverrides = {}): Promise<Cube> {
  const file = await openContent(files, path, { sparse: true });
  const image = await findImage(file);
  const source = image.tiles ? await (await import('./tiles.js')).untiled(file, image) : file;
  const { header } = image;
  const axes = overrides.mayBeFlat ? [...image.axes, 1] : image.axes;
  const order = axisOrder(path, { ...image, axes });
  const size = triple((i) => axes[order[i]]);
  if (Math.max(...size) > MAX_SIDE)
    throw new InputError(`${path}: an axis of ${Math.max(...size)} is beyond the limit of ${MAX_SIDE}`);
  const sky = skyOf(header, [order[0] + 1, order[1] + 1]);
  const spectral = spectralOf(header, order[2] + 1, overrides.restFrequency);
  const warnings = range(axes.length)
    .filter((axis) => !order.includes(axis) && axes[axis] > 1)
    .map(
      (axis) =>
        `Only the first of the ${axes[axis]} planes of axis ${axis + 1} (${header[`CTYPE${axis + 1}`] || 'unnamed'}) is searched.`,
    );
  const beam = await findBeam(file, image, { sky, size, given: overrides.beam }, warnings);
  const brightness = brightnessOf(textIn(header, 'BUNIT'));
  const storage = {
    bitpix: numberIn(header, 'BITPIX')!,
    scale: numberIn(header, 'BSCALE') ?? 1,
    zero: numberIn(header, 'BZERO') ?? 0,
    blank: numberIn(header, 'BLANK'),
  };
  const unit = brightness?.name ?? textIn(header, 'BUNIT');
  const corner: Triple = [0, 0, 0];
  const cube = {
    ...image,
    source,
    axes,
    order,
    size,
    corner,
    storage,
    sky,
    spectral,
    unit,
    brightness,
    beam,
    warnings,
  };
  if (!sky.toWorld)
    warnings.push(`The projection of "${sky.types.join('", "')}" is unknown, so the catalogue has no sky positions.`);
  if (spectral.warning) warnings.push(spectral.warning);
  return cube;
}

/** A box of a cube, for reading its voxels. Its coordinates and beams are still those of the whole. */
export const regionOf = (cube: Cube, { origin, size }: Box): Cube => ({ ...cube, corner: origin, size });

/** The cards of an output with `dimensions` axes, in the order x, y, z, that starts at a voxel of this cube. */
export function cardsFor({ sky, spectral, beam }: Cube, [x, y, z]: Triple, dimensions: 2 | 3, unit?: string): Header {
  return {
    ...skyCards(sky, x, y),
    ...(dimensions === 3 && spectralCards(spectral, z)),
    BUNIT: unit,
    BMAJ: beam?.major,
    BMIN: beam?.minor,
    BPA: beam?.angle,
  };
}

/** A read costs as much as this many bytes more, and one load has at most so many reads. */
const [READ_COST, MOST_READS] = [1 << 14, 1 << 16];

/** The most elements that are read for each voxel of a box, as the file's fastest axis is usually read whole. */
export const readFactor = ({ order, axes }: Cube, { size }: Box): number => axes[0] / (size[order.indexOf(0)] ?? 1);

/** Starts reading at once. The function gives the voxels, which the caller frees. */
export function startReading(runtime: Runtime, cube: Cube, box: Box): () => Promise<DeviceArray<'f32'>> {
  const { axes, order, source, offset, storage, corner, isFlat } = cube;
  const origin = triple((i) => (isFlat && i === 2 ? 0 : corner[i] + box.origin[i]));
  const size = triple((i) => (isFlat && i === 2 ? 1 : box.size[i]));
  const bytesEach = Math.abs(storage.bitpix) / 8;
  const first = axes.map((_, axis) => origin[order.indexOf(axis)] ?? 0);
  const counts = axes.map((_, axis) => size[order.indexOf(axis)] ?? 1);
  const wholeRows = (axes[0] - counts[0]) * bytesEach < READ_COST || volume(size) / counts[0] > MOST_READS;
  const start = wholeRows ? first[0] : 0;
  if (wholeRows) [first[0], counts[0]] = [0, axes[0]];
  const stridesOf = (lengths: number[]): number[] =>
    lengths.map((_, axis) => lengths.slice(0, axis).reduce((a, b) => a * b, 1));
  const [inFile, packed] = [stridesOf(axes), stridesOf(counts)];
  // Up to and including the first axis that is cut, the bytes are contiguous.
  const cut = counts.findIndex((count, axis) => count < axes[axis] || axis === axes.length - 1);
  const run = packed[cut] * counts[cut];
  const total = counts.reduce((a, b) => a * b);
  const ranges = range(total / run).map((n): ByteRange => {
    const element = first.reduce(
      (sum, low, axis) => sum + (low + (Math.floor((n * run) / packed[axis]) % counts[axis])) * inFile[axis],
      0,
    );
    return { source, offset: offset + element * bytesEach, length: run * bytesEach, destination: n * run * bytesEach };
  });
  const loading = runtime.load(total * bytesEach, ranges);
  // A failure is reported when the voxels are asked for.
  loading.catch(() => {});
  return async () => {
    const bytes = await loading;
    const strides = triple((i) => (isFlat && i === 2 ? 0 : packed[order[i]]));
    const decoded = runtime.call(decodeEngine, { ...storage, size: box.size, start, strides }, { bytes });
    runtime.free(bytes);
    return (await decoded).values;
  };
}

export async function readBox(runtime: Runtime, cube: Cube, box: Box): Promise<Float32Array> {
  const [width, height, depth] = box.size;
  // In slabs, as whole rows of the file are read even for a narrow box.
  const channels = Math.max(1, Math.floor((1 << 24) / (width * height * readFactor(cube, box))));
  const read = async (slab: Box): Promise<Float32Array> =>
    (await runtime.take({ values: await startReading(runtime, cube, slab)() })).values;
  if (channels >= depth) return read(box);
  const values = new Float32Array(volume(box.size));
  for (let z = 0; z < depth; z += channels) {
    const slab: Box = {
      origin: [box.origin[0], box.origin[1], box.origin[2] + z],
      size: [width, height, Math.min(channels, depth - z)],
    };
    values.set(await read(slab), z * width * height);
  }
  return values;
}
