// The one module of an NXmx detector, and the part of the frames that it covers.
import { InputError } from '../../../base/errors.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { panelsRefusal } from '../header.js';
import type { Stack } from './hdf5-frames.js';
import { childrenOfClass, numbersOf } from './nexus.js';

export interface Module {
  group: Hdf5Object;
  /** Where its first pixel is in a frame, fast first. */
  firstPixel: [number, number];
  /** The pixels of a frame that are not its own, and so have no position. */
  outside?: Uint8Array;
}

export async function readModule(
  detector: Hdf5Object | undefined,
  { width, height }: Stack,
  warnings: string[],
): Promise<Module | undefined> {
  const modules = await childrenOfClass(detector, 'NXdetector_module');
  if (modules.length > 1) throw panelsRefusal(detector!.name, `${modules.length} modules with their own positions`);
  const [group] = modules;
  if (!group) return undefined;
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
