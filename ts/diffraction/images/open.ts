// Opens whatever a detector wrote, as sweeps. Only headers are read here.
import { InputError } from '../../base/errors.js';
import { baseName, type FileSystem } from '../../base/source.js';
import { openContent, readText } from '../../io/compression.js';
import { findSuperblock } from '../../io/hdf5/space.js';
import type { JobSize } from '../../job/analysis.js';
import { checkOptions } from '../../job/flags.js';
import { median } from '../../numeric/linalg.js';
import { isBruker, readBruker } from './formats/bruker.js';
import { isCbf, readCbf } from './formats/cbf.js';
import { isEdf, readEdf } from './formats/edf.js';
import type { GeomImages } from './formats/geom-images.js';
import { isNpy, readNpyMask } from './formats/npy.js';
import { parsePoni, type Poni } from './formats/poni.js';
import { isRigakuOxford, readRigakuOxford } from './formats/rigaku-oxford.js';
import { isSmv, readSmv } from './formats/smv.js';
import { InflatedCache, StoredFile } from './formats/stored-file.js';
import { isTiff, readTiff } from './formats/tiff.js';
import { QUANTITIES, requireGeometry, resolveGeometry } from './geometry.js';
import { type FrameGroup, groupFrames } from './grouping.js';
import { type ImageFile, MAX_FRAMES } from './header.js';
import { listImages } from './inputs.js';
import { type MaskImage, nonzeroElements, unite, userMask } from './masks.js';
import { IMAGE_FLAGS, type ImageOptions, type ImageOverrides } from './options.js';
import { seamMask } from './panels.js';
import { frameBytes, PIXEL_BYTES, type Quantity, type Sweep } from './sweep.js';

/** The formats of one image to a file: how each is recognised by its first bytes, and read. */
const SINGLE_IMAGES = [
  [isCbf, readCbf],
  [isTiff, readTiff],
  [isSmv, readSmv],
  [isEdf, readEdf],
  [isBruker, readBruker],
  [isRigakuOxford, readRigakuOxford],
] as const;

export const isSingleImage = (head: Uint8Array): boolean => SINGLE_IMAGES.some(([recognises]) => recognises(head));

async function openGeom(fileSystem: FileSystem, { geom, poni }: ImageOverrides): Promise<GeomImages | undefined> {
  if (geom === undefined) return undefined;
  if (poni !== undefined) throw new InputError('--geom and --poni both place the detector; give one of them');
  const [{ parseGeom }, images] = await Promise.all([import('./formats/geom.js'), import('./formats/geom-images.js')]);
  return new images.GeomImages(fileSystem, parseGeom(geom, await readText(fileSystem, geom)));
}

/** Most files give one. An HDF5 file gives one for each stretch of frames with the same geometry. */
async function readImageFiles(file: StoredFile, geom?: GeomImages): Promise<ImageFile[]> {
  const { head, name, fileSystem } = file;
  const image = await SINGLE_IMAGES.find(([recognises]) => recognises(head))?.[1](file);
  if (image) return [geom ? await geom.ofImage(image) : image];
  const content = await openContent(fileSystem, name, { sparse: true });
  if ((await findSuperblock(content)) !== undefined)
    return geom ? [await geom.ofHdf5(content)] : (await import('./formats/nxmx.js')).readNxmx(fileSystem, content);
  throw new InputError(
    `${name}: ${head.length ? 'not an image in a supported format (CBF, HDF5, marCCD, SMV, TIFF, EDF, Bruker or CrysAlis)' : 'the file is empty'}`,
  );
}

const frameCount = (files: readonly ImageFile[]): number =>
  files.reduce((count, { frames }) => count + frames.length, 0);

async function readMask(file: StoredFile): Promise<MaskImage> {
  if (isNpy(file.head)) return readNpyMask(file);
  const [{ name, header, frames }] = await readImageFiles(file);
  const { width, height, format } = header;
  if (format.encoding !== 'raw' || !frames[0])
    throw new InputError(`${name}: a mask must be a TIFF, EDF, SMV or .npy file, or an uncompressed CBF`);
  const bytes = (await frameBytes(frames[0])).subarray(0, width * height * PIXEL_BYTES[format.type]);
  return { name, width, height, mask: nonzeroElements(bytes, width * height) };
}

/** As in "3, 7 to 9", counted from 1. */
function describeFrames(frames: readonly number[]): string {
  const firsts = frames.filter((frame, i) => frames[i - 1] !== frame - 1);
  const lasts = frames.filter((frame, i) => frames[i + 1] !== frame + 1);
  const runs = firsts.map((first, i) => (first === lasts[i] ? `${first + 1}` : `${first + 1} to ${lasts[i] + 1}`));
  return runs.slice(0, 8).join(', ') + (runs.length > 8 ? ' and more' : '');
}

function relativeFlux(doses: readonly (number | undefined)[]): Float64Array {
  const stated = doses.filter((dose) => dose !== undefined);
  const mean = stated.reduce((sum, dose) => sum + dose, 0) / stated.length;
  // Doses that differ a thousandfold are not in one unit: some headers have a flux, and others none.
  const varies = stated.some((dose) => dose !== stated[0]) && stated.every((dose) => dose > mean / 1000);
  return Float64Array.from(doses, (dose) => (varies && dose !== undefined ? dose / mean : 1));
}

function sweepOf(
  group: FrameGroup,
  flags: ImageOverrides,
  poni: Poni | undefined,
  mask: Uint8Array | undefined,
  needed: readonly Quantity[],
): Sweep {
  const name = baseName(group.file.name);
  const [first, last] = flags.frameRange ?? [1, Infinity];
  const frames = group.frames.slice(first - 1, last);
  if (!frames.some(Boolean))
    throw new InputError(`${name}: --frame-range leaves none of this sweep's ${group.frames.length} frames`);
  const missing = [...frames.keys()].filter((i) => !frames[i]);
  const warnings = [...new Set(group.warnings)];
  if (missing.length > 0) {
    warnings.push(
      `${missing.length} of ${frames.length} frames ${missing.length > 1 ? 'are' : 'is'} missing (${describeFrames(missing)})`,
    );
  }
  const { type, lowest } = group.file.header.format;
  if (type === 'f32')
    warnings.push(
      `floating-point pixels are rounded to whole counts, and negative ones ${lowest < 0 ? 'count as 0' : 'are masked'}`,
    );
  const { header } = group.file;
  const wavelength = group.step === 0 && group.wavelengths.length > 0 ? median(group.wavelengths) : header.wavelength;
  const { impossible, notes, ...geometry } = resolveGeometry(name, { ...header, wavelength }, flags, poni);
  requireGeometry({ name, ...geometry }, needed, impossible);
  warnings.push(...impossible.values(), ...notes);
  return {
    name,
    ...geometry,
    scan: { start: group.start + (first - 1) * group.step, step: group.step, frames: frames.length },
    frames,
    missing,
    isAsPlanned: group.file.isAsPlanned,
    listedAngles: group.file.listedAngles,
    flux: relativeFlux(group.doses.slice(first - 1, last)),
    mask: unite(unite(group.file.mask, mask), seamMask(geometry.detector)),
    warnings: warnings.map((warning) => `${name}: ${warning}`),
  };
}

/**
 * `inputs` are files, folders or HDF5 master files. A sweep is refused if neither its header nor the overrides give
 * one of the `needed` quantities. Each sweep's `warnings` are for the caller to pass on.
 */
export async function openImages(
  fileSystem: FileSystem,
  inputs: readonly string[],
  overrides: ImageOverrides = {},
  needed: readonly Quantity[] = QUANTITIES,
): Promise<Sweep[]> {
  checkOptions(IMAGE_FLAGS, overrides);
  if (overrides.rotationAxis?.every((part) => part === 0))
    throw new InputError('--rotation-axis must have a direction');
  const cache = new InflatedCache(fileSystem);
  const poni =
    overrides.poni === undefined ? undefined : parsePoni(overrides.poni, await readText(fileSystem, overrides.poni));
  const maskImage =
    overrides.mask === undefined ? undefined : await readMask(await StoredFile.open(cache, overrides.mask));
  const geom = await openGeom(fileSystem, overrides);
  const files: ImageFile[] = [];
  let total = 0;
  for (const path of await listImages(fileSystem, inputs, [baseName(overrides.mask ?? '')])) {
    const read = await readImageFiles(await StoredFile.open(cache, path), geom);
    files.push(...read);
    total += frameCount(read);
    if (total > MAX_FRAMES) throw new InputError(`${path}: more than ${MAX_FRAMES} frames in all`);
  }
  const masks = new Map<string, Uint8Array | undefined>();
  return groupFrames(files, overrides).map((group) => {
    const { width, height } = group.file.header;
    const size = `${width} ${height}`;
    if (!masks.has(size)) masks.set(size, userMask(width, height, overrides, maskImage));
    return sweepOf(group, overrides, poni, masks.get(size), needed);
  });
}

/** The size of one pass over the images, from the first file's header alone. */
export async function estimateImages(
  fileSystem: FileSystem,
  options: ImageOptions,
): Promise<JobSize & { pixels: number }> {
  const paths = await listImages(fileSystem, options.images);
  const files = await readImageFiles(
    await StoredFile.open(new InflatedCache(fileSystem), paths[0]),
    await openGeom(fileSystem, options),
  );
  const [{ header }] = files;
  const pixels = header.width * header.height * frameCount(files) * paths.length;
  // A card draws level at about 40 million pixels, as its start hides behind the reading of headers.
  return { pixels, cpuSeconds: 0.45 + pixels * 3.5e-9, deviceBytes: 64 * header.width * header.height };
}
