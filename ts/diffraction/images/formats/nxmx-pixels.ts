// What an NXmx entry says of its pixels: which are masked, which values are valid, and how values become photons.
import { InputError } from '../../../base/errors.js';
import type { Hdf5Object } from '../../../io/hdf5/object.js';
import { finite, plainFormat, positive, TYPE_MAXIMUM } from '../header.js';
import { nonzeroElements, unite } from '../masks.js';
import type { PixelFormat } from '../sweep.js';
import { pixelTypeOf, type Stack } from './hdf5-frames.js';
import { childrenOfClass, numbersOf, textOf } from './nexus.js';

async function maskIn(
  field: Hdf5Object | undefined,
  { width, height }: Stack,
  warnings: string[],
): Promise<Uint8Array | undefined> {
  const dataset = await field?.dataset();
  if (!dataset) {
    warnings.push('the file with its pixel mask is missing, so bad pixels may pass for spots');
    return undefined;
  }
  // The size fields of a mask may be swapped too; its bytes are still in the frames' order.
  const { shape, type } = dataset.parts;
  // A frame of several images has a mask of as many.
  const isWhole = shape.reduce((count, size) => count * size, 1) === width * height;
  if (shape.length < 2 || shape.length > 3 || !(isWhole || shape.at(-1)! * shape.at(-2)! === width * height)) {
    warnings.push(
      `its pixel mask of ${shape.toReversed().join(' × ')} does not fit frames of ${width} × ${height}, and is not used`,
    );
    return undefined;
  }
  if (!isWhole) warnings.push('it has a pixel mask for each frame; the first is used for all');
  const bytes = await dataset.read({ start: shape.map(() => 0), shape: isWhole ? shape : [1, ...shape.slice(-2)] });
  // The upper 16 bits only tag a pixel, as the virtual ones between chips are.
  const rejecting = type.kind === 'float' || type.size !== 4 ? undefined : type.bigEndian ? 0xffff0000 : 0xffff;
  return nonzeroElements(bytes, width * height, rejecting);
}

/** The group of the channel whose frames are read, which may hold its own mask and limits. */
export async function firstChannel(
  detector: Hdf5Object | undefined,
  data: Hdf5Object | undefined,
): Promise<Hdf5Object | undefined> {
  const name = textOf(await (await data?.get('channel'))?.values());
  if (name !== undefined) return detector?.get(`${name}_channel`);
  const channels = await childrenOfClass(detector, 'NXdetector_channel');
  return channels.find(({ path }) => path.endsWith('/threshold_1_channel')) ?? channels[0];
}

/** The union of pixel_mask and every pixel_mask_N, in the groups of the channel and the detector. */
export async function readMask(
  groups: Hdf5Object[],
  stack: Stack,
  warnings: string[],
): Promise<Uint8Array | undefined> {
  let mask: Uint8Array | undefined;
  for (const group of groups) {
    const names = [...(await group.links()).keys()].filter((name) => /^pixel_mask(_\d+)?$/.test(name));
    const fields = new Map<string, Hdf5Object | undefined>();
    for (const name of names) fields.set(name, await group.get(name));
    const older = !fields.get('pixel_mask') && (await group.get('detectorSpecific/pixel_mask'));
    if (older) fields.set('pixel_mask', older);
    for (const field of fields.values()) mask = unite(mask, await maskIn(field, stack, warnings));
  }
  return mask;
}

/** Of the `groups`, the first that has a field decides. */
export async function pixelFormat(
  name: string,
  groups: Hdf5Object[],
  stack: Stack,
  hasMask: boolean,
): Promise<PixelFormat> {
  async function field(path: string): Promise<number | undefined> {
    const values = await Promise.all(groups.map(async (group) => (await numbersOf(await group.get(path)))[0]));
    return values.find(positive);
  }
  const lowest = Math.min(Math.ceil((await field('underload_value')) ?? 0), TYPE_MAXIMUM.i32);
  const format = { ...plainFormat(pixelTypeOf(name, stack.type), stack.type.bigEndian), lowest };
  const stated =
    (await field('saturation_value')) ??
    (await field('detectorSpecific/countrate_correction_count_cutoff')) ??
    Infinity;
  if (stack.type.kind !== 'unsigned') return { ...format, saturation: Math.min(format.saturation, stated) };
  // The two highest values are codes, at the depth of the image even where it is stored in a wider type.
  const bits = await field('bit_depth_image');
  const top = Math.min(TYPE_MAXIMUM[format.type], bits === 8 ? 0xff : bits === 16 ? 0xffff : Infinity);
  // A counter that can reach them gives overloads the same value as gaps. Then only the mask tells them apart.
  const sharesCode = hasMask && top <= 0xffff && stated >= top - 2;
  return { ...format, highest: sharesCode ? top : top - 2, saturation: Math.min(stated, top - 2) };
}

/** Photons are (value + data_offset) × data_scaling_factor. */
export async function readScaling(data: Hdf5Object | undefined): Promise<{ gain: number; bias: number }> {
  const constant = async (name: string): Promise<number | undefined> => {
    const field = await data?.get(name);
    const values = await numbersOf(field);
    if (values.some((value) => value !== values[0]))
      throw new InputError(`${field!.name}: it differs between pixels or frames; only one value for all is supported`);
    return finite(values[0]);
  };
  // The second is the field's name in the drafts that DIALS follows.
  const factor = positive((await constant('data_scaling_factor')) ?? (await constant('data_scale_factor'))) ?? 1;
  const offset = (await constant('data_offset')) ?? 0;
  if (offset >= 0.5) throw new InputError(`${data!.name}: a data_offset above zero is not supported`);
  return { gain: 1 / factor, bias: Math.round(0 - offset) + 0 };
}
