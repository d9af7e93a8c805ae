// The modules of an NXmx detector, and the parts of the frames that they cover.
import { InputError } from '../../../base/errors.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import type { PanelPlacement } from '../header.js';
import type { Stack } from './hdf5-frames.js';
import { childrenOfClass, numbersOf } from './nexus.js';

const MOST_NESTED = 4;

/** A detector's only module. */
export interface Module {
  group: Hdf5Object;
  /** Where its first pixel is in a frame, fast first. */
  firstPixel: [number, number];
  /** The pixels of a frame that are not its own, and so have no position. */
  outside?: Uint8Array;
}

/** One of several modules, each of which is a panel. */
export interface Tile extends Pick<PanelPlacement, 'corner' | 'width' | 'height'> {
  group: Hdf5Object;
}

/** Modules may be grouped within others, and then only the innermost have pixels. */
export async function modulesOf(holder: Hdf5Object | undefined, depth = 0): Promise<Hdf5Object[]> {
  const modules: Hdf5Object[] = [];
  for (const module of await childrenOfClass(holder, 'NXdetector_module')) {
    const inner = depth < MOST_NESTED ? await modulesOf(module, depth + 1) : [];
    modules.push(...(inner.length > 0 ? inner : [module]));
  }
  return modules;
}

/** Whether each frame is several images, among which the modules' `data_origin` chooses. */
export const areLayered = async (modules: readonly Hdf5Object[]): Promise<boolean> =>
  modules.length > 1 && (await numbersOf(await modules[0].get('data_origin'))).length === 3;

/** `rows` are those of each of a frame's images. */
export async function readTiles(modules: readonly Hdf5Object[], rows: number): Promise<Tile[]> {
  const tiles: Tile[] = [];
  for (const group of modules) {
    const fastFirst = async (name: string): Promise<number[]> => (await numbersOf(await group.get(name))).toReversed();
    const [left, top, layer = 0] = await fastFirst('data_origin');
    const [width, height] = await fastFirst('data_size');
    if (top === undefined || height === undefined)
      throw new InputError(`${group.name}: one of several modules must have a data_origin and a data_size`);
    if ((await fastFirst('data_stride')).some((stride) => stride > 1))
      throw new InputError(`${group.name}: a data_stride other than 1 is not supported`);
    tiles.push({ group, corner: [left, layer * rows + top], width, height });
  }
  return tiles;
}

export async function readModule(group: Hdf5Object, { width, height }: Stack, warnings: string[]): Promise<Module> {
  const lastTwo = async (name: string): Promise<number[]> => (await numbersOf(await group.get(name))).slice(-2);
  if ((await lastTwo('data_stride')).some((stride) => stride > 1))
    throw new InputError(`${group.name}: a data_stride other than 1 is not supported`);
  const [top = 0, left = 0] = await lastTwo('data_origin');
  const [rows = height - top, columns = width - left] = await lastTwo('data_size');
  const isCount = (value: number): boolean => Number.isInteger(value) && value >= 0;
  const fits = [top, left, rows - 1, columns - 1].every(isCount) && top + rows <= height && left + columns <= width;
  // A module that starts with the frames covers them, unless it is clearly less: data_size is often given fast first.
  if (top === 0 && left === 0 && (!fits || rows * columns === width * height)) return { group, firstPixel: [0, 0] };
  if (!fits)
    throw new InputError(
      `${group.name}: its data_origin (${top}, ${left}) and data_size (${rows}, ${columns}) do not fit frames of ${height} rows and ${width} columns`,
    );
  const outside = new Uint8Array(width * height).fill(1);
  for (let row = top; row < top + rows; row++) outside.fill(0, row * width + left, row * width + left + columns);
  warnings.push(`its module covers only ${columns} × ${rows} pixels, from ${left}, ${top}; the others are masked`);
  return { group, firstPixel: [left, top], outside };
}
