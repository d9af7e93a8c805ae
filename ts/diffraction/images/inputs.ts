// From the paths that a user names to the image files among them.
import { InputError } from '../../base/errors.js';
import { baseName, type FileSystem } from '../../base/source.js';
import { withoutCompressionSuffix } from '../../io/compression.js';
import { compareNames, nameParts } from './grouping.js';

const IMAGE_SUFFIX = /\.(cbf|img|smv|edf|mccd|marccd|sfrm|rod_?(img|hypix)|tiff?|h5|hdf5?|cxi|nxs|nx5|\d{3,})$/i;
const HDF5_SUFFIX = /\.(h5|hdf5?|nxs|nx5)$/i;
/** What beamlines and XDS leave beside the frames. */
const NOT_A_FRAME =
  /^\.|^(ABS|ABSORP|BKGINIT|BKGPIX|BLANK|DECAY|D?[XY]-CORRECTIONS|G[XY]-CORRECTIONS|FRAME|GAIN|MODPIX|SHOW_\w+)\.cbf$/;

/** Whether a file in a folder of frames counts as one. */
export function isImageName(path: string): boolean {
  const name = withoutCompressionSuffix(baseName(path));
  return IMAGE_SUFFIX.test(name) && !NOT_A_FRAME.test(name);
}

async function imagesIn(fileSystem: FileSystem, folder: string, leftOut: readonly string[]): Promise<string[]> {
  const found = (await fileSystem.list(folder)).filter(
    (path) => isImageName(path) && !leftOut.includes(baseName(path)),
  );
  if (found.length > 0) return found;
  throw new InputError(
    `${folder}: no images in this folder (.cbf, .h5, .nxs, .img, .mccd, .sfrm, .rodhypix, .edf or .tif, which may be compressed)`,
  );
}

/** Of a master file and the files that it links to, only the master is an input. */
function withoutLinkedFiles(paths: string[]): string[] {
  const stems = (pattern: RegExp): string[] =>
    paths.flatMap((path) => pattern.exec(withoutCompressionSuffix(path))?.[1] ?? []);
  const [masters, nexus] = [stems(/^(.*)_master\.(?:h5|hdf5)$/i), stems(/^(.*)\.nxs$/i)];
  return paths.filter((path) => {
    const plain = withoutCompressionSuffix(path);
    if (!HDF5_SUFFIX.test(plain)) return true;
    if (/\.nxs$/i.test(plain)) return !masters.includes(plain.slice(0, -4));
    const stem = /^(.*?)_(?:data_\d+|\d{6}|meta|header)\.\w+$/i.exec(plain)?.[1] ?? '\0';
    return !masters.includes(stem) && !nexus.includes(stem);
  });
}

/** In the order of their names, with numbers compared as numbers. `leftOut` names files to skip in folders. */
export async function listImages(
  fileSystem: FileSystem,
  inputs: readonly string[],
  leftOut: readonly string[] = [],
): Promise<string[]> {
  if (!Array.isArray(inputs) || inputs.length === 0 || inputs.some((input) => typeof input !== 'string')) {
    throw new InputError('images must be a list of at least one file or folder');
  }
  const paths: string[][] = [];
  for (const input of inputs)
    paths.push((await fileSystem.isFolder(input)) ? await imagesIn(fileSystem, input, leftOut) : [input]);
  const named = withoutLinkedFiles(paths.flat()).map((path) => ({ path, parts: nameParts(path) }));
  named.sort((a, b) => compareNames(a.parts, b.parts) || a.path.length - b.path.length);
  // A frame that is there both plain and compressed is one frame.
  return named
    .filter(({ parts }, i) => i === 0 || compareNames(parts, named[i - 1].parts) !== 0)
    .map(({ path }) => path);
}
