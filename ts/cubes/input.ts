// Opens and checks the files of a search.
import { InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import { clamp, range } from '../numeric/linalg.js';
import type { DeviceArray } from '../runtime/device-array.js';
import { type Box, boxBetween, type Stamp, type Triple, triple } from './box.js';
import { type Cube, openCube, regionOf } from './fits/cube.js';
import type { FindSourcesOptions } from './options.js';

/** A cube that stays on a backend, as `Voxels` has a box of it. */
export interface HeldCube {
  values: DeviceArray<'f32'>;
  weights: DeviceArray<'f32'>;
  bytes: number;
}

/** All but `whole` are of the region that is searched, and places count from its first voxel. */
export interface Input {
  /** The cube as it was given. The catalogue and the images refer to it. */
  whole: Cube;
  cube: Cube;
  /** The beam's full width in pixels, within the limits that the search can use. */
  beam: number;
  weights?: { cube: Cube; isNoise: boolean };
  /** Whether the weights only blank the voxels that have none. */
  ignoresWeights?: boolean;
  mask?: Cube;
  /** Six numbers each: the lowest and highest x, y and z. */
  flagged: readonly number[];
  /** Added to the voxels as they are read. */
  stamps: readonly Stamp[];
  held?: HeldCube;
}

/** In pixels, where the header has no beam. */
const USUAL_BEAM = 4;

/** `ranges` has pairs of a lowest and a highest place, along x, y and z in turn. */
function checkRanges(what: string, ranges: readonly number[], size: Triple): void {
  for (let i = 0; i < ranges.length; i += 2)
    if (ranges[i] > ranges[i + 1] || ranges[i] >= size[(i % 6) / 2])
      throw new InputError(
        `the ${what} ${ranges[i]},${ranges[i + 1]} of ${'xyz'[(i % 6) / 2]} is reversed, or outside the cube's ${size.join(' × ')} voxels`,
      );
}

function regionBox({ size }: Cube, region?: readonly number[]): Box {
  if (!region) return { origin: [0, 0, 0], size };
  checkRanges("region's range", region, size);
  return boxBetween(
    triple((i) => region[2 * i]),
    triple((i) => Math.min(region[2 * i + 1] + 1, size[i])),
  );
}

function flaggedRanges({ size }: Cube, { flagRegion = [], flagChannels = [] }: FindSourcesOptions): number[] {
  const bands = range(flagChannels.length / 2).map((i) => [
    0,
    size[0],
    0,
    size[1],
    ...flagChannels.slice(2 * i, 2 * i + 2),
  ]);
  const flagged = [...flagRegion, ...bands.flat()];
  checkRanges('flagged range', flagged, size);
  return flagged;
}

/** A file with a value for each voxel of the cube, or with `mayBeFlat` for each pixel. */
async function openCompanion(files: FileSystem, path: string, { size }: Cube, mayBeFlat: boolean): Promise<Cube> {
  const cube = await openCube(files, path, { mayBeFlat: true });
  const isFlat = mayBeFlat && `${cube.size}` === `${[size[0], size[1], 1]}`;
  if (!isFlat && `${cube.size}` !== `${size}`)
    throw new InputError(`${path}: has ${cube.size.join(' × ')} voxels, but the cube has ${size.join(' × ')}`);
  return { ...cube, isFlat };
}

export async function openInput(options: FindSourcesOptions, files: FileSystem): Promise<Input> {
  if (options.weights && options.noise) throw new InputError('give --weights or --noise, not both');
  if (options.maskUse && !options.mask) throw new InputError('--mask-use needs --mask');
  if (options.injectSnr && !options.inject) throw new InputError('--inject-snr needs --inject');
  if (options.inject && options.mask && options.maskUse !== 'add')
    throw new InputError('--inject tests the search, so with --mask it needs --mask-use add');
  const whole = await openCube(files, options.cube, options);
  const region = regionBox(whole, options.region);
  const companion = async (path: string | undefined, mayBeFlat: boolean): Promise<Cube | undefined> =>
    path === undefined ? undefined : regionOf(await openCompanion(files, path, whole, mayBeFlat), region);
  const weights = await companion(options.weights ?? options.noise, true);
  return {
    whole,
    cube: regionOf(whole, region),
    beam: clamp(whole.beam?.width ?? USUAL_BEAM, 1.5, 20),
    weights: weights && { cube: weights, isNoise: options.noise !== undefined },
    mask: await companion(options.mask, false),
    flagged: flaggedRanges(whole, options).map((place, i) => place - region.origin[(i % 6) >> 1]),
    stamps: [],
  };
}
