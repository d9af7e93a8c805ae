import type { FileSystem } from '../../io/source.js';
import { openImages } from '../images/open.js';
import { type ImageOverrides, SPOT_FLAGS, type SpotOptions, checkOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';
import { CRYSTAL_FLAGS, type CrystalOptions } from './options.js';

/** Checks the options that `process` and `stills` share, and reads the headers. It needs no backend. */
export async function openChecked(
  options: ImageOverrides & SpotOptions & CrystalOptions & { images: string[] },
  files: FileSystem,
): Promise<Sweep[]> {
  checkOptions(CRYSTAL_FLAGS, options);
  checkOptions(SPOT_FLAGS, options);
  return openImages(files, options.images, options);
}
