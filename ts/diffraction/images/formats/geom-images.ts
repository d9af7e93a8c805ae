// Images as a CrystFEL geometry file describes them: where an HDF5 file has its frames, and the panels and masks of any file.
import { InputError } from '../../../base/errors.js';
import type { ByteSource, FileSystem } from '../../../base/source.js';
import { openContent } from '../../../io/compression.js';
import { Hdf5Object } from '../../../io/hdf5/object.js';
import { range, sum } from '../../../numeric/linalg.js';
import { norm } from '../../../numeric/vec3.js';
import { compareNames, nameParts } from '../grouping.js';
import { type ImageFile, LOWEST_NOISE, plainFormat, positive } from '../header.js';
import { withPanels } from '../panels.js';
import { KEV_ANGSTROM } from '../sensor.js';
import { type Geom, type GeomMask, placementOf, type Setting } from './geom.js';
import { framesOf, pixelTypeOf, readLayers, type Stack } from './hdf5-frames.js';
import { sameType } from './hdf5-planes.js';
import { numbersOf } from './nexus.js';

/** An image file, with what the geometry file points to in it. */
interface Described {
  image: ImageFile;
  /** Of each of a frame's images. */
  rows: number;
  root?: Hdf5Object;
}

async function required(root: Hdf5Object, path: string, geom: Geom): Promise<Hdf5Object> {
  const object = await root.get(path);
  if (!object) throw new InputError(`${root.space.source.name}: it has no ${path}, which ${geom.name} names`);
  return object;
}

/** The objects at a path whose names of `%` stand for every member of their group that has the rest of the path. */
async function objectsAt(group: Hdf5Object, path: string): Promise<Hdf5Object[]> {
  const [before, ...after] = path.split('%');
  const object = before.replaceAll('/', '') === '' ? group : await group.get(before);
  if (!object || after.length === 0) return object ? [object] : [];
  const names = [...(await object.links()).keys()].sort((a, b) => compareNames(nameParts(a), nameParts(b)));
  const found: Hdf5Object[] = [];
  for (const name of names) found.push(...(await objectsAt(object, name + after.join('%'))));
  return found;
}

async function allAt(root: Hdf5Object, path: string, geom: Geom): Promise<Hdf5Object[]> {
  const objects = await objectsAt(root, path);
  return objects.length > 0 ? objects : [await required(root, path, geom)];
}

async function readFrames(fileSystem: FileSystem, source: ByteSource, geom: Geom): Promise<Described> {
  const root = await Hdf5Object.open(fileSystem, source);
  const stacks: Stack[] = [];
  let layers = 1;
  for (const object of await allAt(root, geom.data, geom)) {
    const shape = (await object.shape()) ?? [];
    const rank = 2 + Number(geom.hasFrameAxis) + Number(geom.hasLayerAxis);
    if (shape.length !== rank)
      throw new InputError(`${object.name}: it has ${shape.length} axes, but ${geom.name} describes ${rank}`);
    layers = geom.hasLayerAxis ? shape.at(-3)! : 1;
    stacks.push(await readLayers(object, layers));
  }
  const [stack] = stacks;
  if (
    stacks.some(
      ({ width, height, type }) => width !== stack.width || height !== stack.height || !sameType(type, stack.type),
    )
  )
    throw new InputError(`${source.name}: the frames at ${geom.data} differ in size or type`);
  const { encoding, frames } = framesOf(source.name, { ...stack, planes: stacks.flatMap(({ planes }) => planes) });
  const format = { ...plainFormat(pixelTypeOf(source.name, stack.type), stack.type.bigEndian), encoding };
  const header = { width: stack.width, height: stack.height, format };
  return { image: { name: source.name, header, frames }, rows: stack.height / layers, root };
}

/** A value that the file gives for each frame counts by its mean. */
async function valueOf(
  setting: Setting | undefined,
  { image, root }: Described,
  geom: Geom,
): Promise<number | undefined> {
  if (typeof setting?.from !== 'string') return setting?.convert(setting.from);
  if (!root)
    throw new InputError(`${image.name}: ${geom.name} takes a value from ${setting.from}, but this is no HDF5 file`);
  const values: number[] = [];
  for (const object of await allAt(root, setting.from, geom))
    for (const value of await numbersOf(object)) values.push(value);
  // A shot without a reading holds 0 or NaN.
  const known = values.filter((value) => Number.isFinite(value) && value !== 0);
  return setting.convert(known.length > 0 ? sum(known) / known.length : 0);
}

/** The edges, the panels that are left out and the bad regions. */
function drawnMask(geom: Geom, { image: { header }, rows }: Described): Uint8Array {
  const mask = new Uint8Array(header.width * header.height);
  for (const panel of geom.panels) {
    const { name, left, top, width, height, maskedEdge, corner, fastStep, slowStep } = panel;
    const regions = geom.badRegions.filter((region) => (region.panel ?? name) === name);
    if (!panel.isLeftOut && maskedEdge === 0 && regions.length === 0) continue;
    const pixel = norm(fastStep);
    const fromBeam = (i: number, j: number, axis: number): number =>
      (corner[axis] + (i + 0.5) * fastStep[axis] + (j + 0.5) * slowStep[axis]) / pixel;
    const isInRegion = (i: number, j: number): boolean =>
      regions.some(({ panel: named, limits }) => {
        const x = named ? left + i : fromBeam(i, j, 0);
        const y = named ? top + j : fromBeam(i, j, 1);
        return x >= limits[0] && y >= limits[1] && x <= limits[2] && y <= limits[3];
      });
    for (let j = 0; j < height; j++)
      for (let i = 0; i < width; i++)
        if (panel.isLeftOut || Math.min(i, j, width - 1 - i, height - 1 - j) < maskedEdge || isInRegion(i, j))
          mask[(panel.layer * rows + top + j) * header.width + left + i] = 1;
  }
  return mask;
}

/** Of a mask for each frame, the first frame's counts. */
async function addStoredMask(
  mask: Uint8Array,
  { file, path, goodBits, badBits }: GeomMask,
  { image, rows, root }: Described,
  { geom, fileSystem }: { geom: Geom; fileSystem: FileSystem },
): Promise<void> {
  const holder =
    file === undefined
      ? root
      : await Hdf5Object.open(fileSystem, await openContent(fileSystem, file, { sparse: true }));
  if (!holder) throw new InputError(`${image.name}: ${geom.name} takes a mask from ${path}, but this is no HDF5 file`);
  const [object] = await allAt(holder, path, geom);
  const { width, height, type, planes } = await readLayers(object, image.header.height / rows);
  if (width !== image.header.width || height !== image.header.height || !planes[0] || type.kind === 'float')
    throw new InputError(`${object.name}: the mask must be whole numbers, and as large as the frames`);
  const bytes = await planes[0].read();
  const lowestFirst = range(Math.min(type.size, 4)).map((n) => (type.bigEndian ? type.size - 1 - n : n));
  for (let i = 0; i < mask.length; i++) {
    const bits = lowestFirst.reduce((word, at, n) => word | (bytes[i * type.size + at] << (8 * n)), 0);
    if ((bits & goodBits) !== (goodBits | 0) || bits & badBits) mask[i] = 1;
  }
}

/** Gives images a geometry file's panels and masks. */
export class GeomImages {
  /** The first file's, for all: frames are one run only if they share their mask. */
  private mask?: Uint8Array;

  constructor(
    private readonly fileSystem: FileSystem,
    private readonly geom: Geom,
  ) {}

  async ofHdf5(source: ByteSource): Promise<ImageFile> {
    return this.describe(await readFrames(this.fileSystem, source, this.geom));
  }

  ofImage(image: ImageFile): Promise<ImageFile> {
    return this.describe({ image, rows: image.header.height });
  }

  private async describe(described: Described): Promise<ImageFile> {
    const { geom, fileSystem } = this;
    const { image, rows } = described;
    const shift: number[] = [];
    for (const setting of geom.shifts) shift.push((await valueOf(setting, described, geom)) ?? 0);
    const panels = withPanels(
      `${image.name}, with ${geom.name}`,
      image.header,
      geom.panels.map((panel) => placementOf(panel, shift, rows)),
    );
    const wavelength = positive(await valueOf(geom.wavelength, described, geom)) ?? image.header.wavelength;
    const perEnergy =
      geom.countsPerElectronvolt && wavelength && (geom.countsPerElectronvolt * 1000 * KEV_ANGSTROM) / wavelength;
    const gain = positive(geom.countsPerPhoton ?? perEnergy) ?? image.header.gain;

    const format = { ...image.header.format };
    // A detector that integrates charge has noise on both sides of zero. One that counts marks its gaps there.
    const integrates = format.type === 'f32' || (format.type[0] === 'i' && (gain ?? 1) > 2);
    format.lowest = Math.max(geom.lowest ?? LOWEST_NOISE, integrates ? LOWEST_NOISE : format.lowest);
    format.highest = Math.min(format.highest, geom.highest ?? Infinity);
    format.saturation = Math.min(format.saturation, Math.floor(geom.saturation ?? Infinity));

    if (this.mask?.length !== image.header.width * image.header.height) {
      this.mask = drawnMask(geom, described);
      for (const stored of geom.masks) await addStoredMask(this.mask, stored, described, { geom, fileSystem });
    }
    const placed = {
      ...panels,
      twoTheta: undefined,
      beamCentre: undefined,
      distance: undefined,
      detectorFault: undefined,
    };
    return { ...image, header: { ...image.header, ...placed, wavelength, gain, format }, mask: this.mask };
  }
}
