import type { FileSystem } from '../../base/source.js';
import { IMAGE_OPTION_NAMES } from '../images/commands/common.js';
import { MERGING_OPTION_NAMES } from '../merging/options.js';
import { openImages } from '../images/open.js';
import { checkOptions } from '../../job/flags.js';
import { type ImageOverrides, SPOT_FLAGS, type SpotOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';
import { CRYSTAL_FLAGS, type CrystalOptions } from './options.js';

export const SHARED_OPTION_NAMES = [
  ...IMAGE_OPTION_NAMES,
  ...Object.keys({ ...SPOT_FLAGS, ...CRYSTAL_FLAGS }),
  ...MERGING_OPTION_NAMES,
];

/** Checks the options that `process` and `stills` share, and reads the headers. It needs no backend. */
export async function openChecked(
  options: ImageOverrides & SpotOptions & CrystalOptions & { images: string[] },
  files: FileSystem,
): Promise<Sweep[]> {
  checkOptions(CRYSTAL_FLAGS, options);
  checkOptions(SPOT_FLAGS, options);
  return openImages(files, options.images, options);
}
