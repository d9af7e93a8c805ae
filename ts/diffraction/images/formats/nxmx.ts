// EIGER and NXmx master files, and HDF5 files that hold nothing but frames.
import { InputError } from '../../../base/errors.js';
import type { ByteSource, FileSystem } from '../../../base/source.js';
import { Hdf5Object } from '../../../io/hdf5/object.js';
import { type ImageFile, type ImageHeader, MAX_FRAMES, panelsRefusal, positive } from '../header.js';
import { unite } from '../masks.js';
import { framesOf, readLayers, readStack, type Stack } from './hdf5-frames.js';
import { sameType } from './hdf5-planes.js';
import { childOfClass, childrenOfClass, numbersOf, settingAt, textOf, type Varying } from './nexus.js';
import { readBeam, readDoses } from './nxmx-beam.js';
import { readDetector, readPanels } from './nxmx-detector.js';
import { readGoniometer } from './nxmx-goniometer.js';
import { areLayered, modulesOf, readModule, readTiles } from './nxmx-module.js';
import { firstChannel, pixelFormat, readMask, readScaling } from './nxmx-pixels.js';

/** Each stretch of frames with one geometry is a sweep. A file with more is a scan of something that must stand still. */
const MAX_STRETCHES = 1000;

type StackReader = (object: Hdf5Object) => Promise<Stack>;

/** Joins data_000001, data_000002 and so on. One that is absent stands for as many missing frames as the others have. */
async function numberedStack(group: Hdf5Object, names: string[], read: StackReader): Promise<Stack | undefined> {
  const parts: (Stack | undefined)[] = [];
  for (const name of names) {
    const object = await group.get(name);
    parts.push(object && (await read(object)));
  }
  const model = parts.find(Boolean);
  if (!model) return undefined;
  const odd = parts.findIndex(
    (part) => part && (part.width !== model.width || part.height !== model.height || !sameType(part.type, model.type)),
  );
  if (odd >= 0)
    throw new InputError(`${group.name}: the frames of ${names[odd]} differ from the others in size or type`);
  const present = parts.slice(0, parts.findLastIndex(Boolean) + 1);
  const usual = Math.max(...present.map((part) => part?.planes.length ?? 0));
  if (usual * present.length > MAX_FRAMES) throw new InputError(`${group.name}: more than ${MAX_FRAMES} frames`);
  return { ...model, planes: present.flatMap((part) => part?.planes ?? new Array<undefined>(usual).fill(undefined)) };
}

async function stackIn(group: Hdf5Object, read: StackReader): Promise<Stack | undefined> {
  const names = [...(await group.links()).keys()];
  const numbered = names.filter((name) => /^data_\d+$/.test(name));
  const signal = textOf(await group.attribute('signal')) ?? 'data';
  for (const name of [signal, 'data'].filter((candidate) => !numbered.includes(candidate))) {
    const object = await group.get(name);
    if (((await object?.shape())?.length ?? 0) >= 2) return read(object!);
  }
  return numberedStack(group, numbered, read);
}

/** For a file that follows no convention: its only dataset of three axes, or failing that of two. */
async function onlyStack(root: Hdf5Object): Promise<Stack | undefined> {
  const objects = new Set([root]);
  const byRank: Hdf5Object[][] = [];
  for (const object of objects) {
    (byRank[(await object.shape())?.length ?? 0] ??= []).push(object);
    for (const [name, link] of await object.links())
      objects.add(('address' in link && (await object.get(name))) || root);
  }
  const found = byRank[3] ?? byRank[2] ?? [];
  if (found.length > 1)
    throw new InputError(
      `${root.space.source.name}: it follows no convention, and both ${found[0].path} and ${found[1].path} could be its frames`,
    );
  return found[0] && readStack(found[0]);
}

async function stackOfEntry(
  entry: Hdf5Object,
  detector: Hdf5Object | undefined,
  read: StackReader,
): Promise<Stack | undefined> {
  let stack: Stack | undefined;
  for (const group of [await entry.get('data'), ...(await childrenOfClass(entry, 'NXdata')), detector, entry])
    stack ??= group && (await stackIn(group, read));
  return stack;
}

const listed = (names: string[]): string =>
  names.slice(0, 4).join(', ') + (names.length > 4 ? ` and ${names.length - 4} more` : '');

/** Every entry that follows NXmx. Without one, the first entry of any kind. */
async function findEntries(root: Hdf5Object): Promise<{ entries: Hdf5Object[]; others: Hdf5Object[] }> {
  const all = await childrenOfClass(root, 'NXentry');
  const entries: Hdf5Object[] = [];
  for (const entry of all) if (textOf(await (await entry.get('definition'))?.values()) === 'NXmx') entries.push(entry);
  if (entries.length > 0) return { entries, others: [] };
  return { entries: [all[0] ?? (await root.get('entry')) ?? root], others: all.slice(1) };
}

/** Further detectors are often cameras or counters of fluorescence, unless a group makes them the panels of one. */
async function findDetector(instrument: Hdf5Object | undefined, warnings: string[]): Promise<Hdf5Object | undefined> {
  const detector = await childOfClass(instrument, 'NXdetector', 'detector');
  const others = (await childrenOfClass(instrument, 'NXdetector')).filter((other) => other !== detector);
  const names = listed(others.map(({ path }) => path));
  if (others.length === 0) return detector;
  if ((await childrenOfClass(instrument, 'NXdetector_group')).length > 0)
    throw panelsRefusal(instrument!.name, `a group of ${detector!.path} and ${names}`);
  warnings.push(`only the detector ${detector!.path} is read, and not ${names}`);
  return detector;
}

/** Drops the frames after the last that exists. `planned` is how many angles the file lists. */
function trimAborted(stack: Stack, planned: number, absent: string[], warnings: string[]): void {
  const expected = Math.max(stack.planes.length, planned);
  stack.planes.length = stack.planes.findLastIndex(Boolean) + 1;
  const isShort = expected > stack.planes.length;
  if (!isShort && absent.length === 0) return;
  const missing = `${listed(absent)} ${absent.length > 1 ? 'are' : 'is'} missing`;
  const cause = absent.length > 0 ? missing : 'the collection seems to have been aborted';
  const existing = stack.planes.filter(Boolean).length;
  warnings.push(`${cause}: using the ${existing} frames that exist${isShort ? `, of ${expected} planned` : ''}`);
}

/** DECTRIS's file writers state it. A list of angles does not, as it may grow with the frames. */
async function plannedFrames(detector: Hdf5Object | undefined): Promise<number | undefined> {
  const [images] = await numbersOf(await detector?.get('detectorSpecific/nimages'));
  const [triggers = 1] = await numbersOf(await detector?.get('detectorSpecific/ntrigger'));
  return positive(images * triggers);
}

/** The frames at which some part of the geometry has moved, and after them the count of all. */
function boundariesOf(name: string, parts: readonly Varying[], frames: number): number[] {
  const tracks = parts.flatMap((part) => part.tracks).filter(({ settings }) => settings.length > 1);
  const boundaries = [0];
  for (let frame = 1; frame < frames && tracks.length > 0; frame++) {
    const first = boundaries.at(-1)!;
    const hasMoved = tracks.some(
      ({ settings, tolerance }) => Math.abs(settingAt(settings, frame) - settingAt(settings, first)) > tolerance,
    );
    if (hasMoved) boundaries.push(frame);
  }
  if (boundaries.length > MAX_STRETCHES)
    throw new InputError(
      `${name}: the detector, the wavelength or a second axis moves more than ${MAX_STRETCHES} times`,
    );
  return [...boundaries, frames];
}

/** One for each stretch of frames with the same geometry, and none if the entry has no frames. */
async function readEntry(root: Hdf5Object, entry: Hdf5Object, isAlone: boolean): Promise<ImageFile[]> {
  const { name } = root.space.source;
  const { absent } = root.session;
  const warnings: string[] = [];
  const instrument = await childOfClass(entry, 'NXinstrument', 'instrument');
  const sample = await childOfClass(entry, 'NXsample', 'sample');
  const data = await childOfClass(entry, 'NXdata', 'data');
  const detector = await findDetector(instrument, warnings);
  const modules = await modulesOf(detector);
  let layers = 1;
  const readLayered: StackReader = async (object) => {
    layers = (await object.shape())?.at(-3) ?? 1;
    return readLayers(object, layers);
  };
  let stack = await stackOfEntry(entry, detector, (await areLayered(modules)) ? readLayered : readStack);
  if (isAlone && absentData(root).length === 0) stack ??= await onlyStack(root);
  if (!stack?.planes.some(Boolean)) return [];
  const absentFiles = [...absent];
  const goniometer = await readGoniometer(sample, warnings);
  const { starts = [] } = goniometer;
  trimAborted(stack, starts.length, absentFiles, warnings);
  const isAsPlanned = absentFiles.length === 0 && stack.planes.length === (await plannedFrames(detector));

  const module = modules.length === 1 ? await readModule(modules[0], stack, warnings) : undefined;
  if (stack.channels > 1) warnings.push(`each frame has ${stack.channels} channels, of which the first is read`);
  const groups = [await firstChannel(detector, data), detector].filter((group) => group !== undefined);
  const badPixels = await readMask(groups, stack, warnings);
  const mask = unite(badPixels, module?.outside);
  const { encoding, frames } = framesOf(name, stack);
  const { gain, bias } = await readScaling(data);
  const format = { ...(await pixelFormat(name, groups, stack, badPixels !== undefined)), encoding, bias };
  const doses = await readDoses(instrument, frames.length);
  const parts = [
    modules.length > 1
      ? await readPanels(detector!, await readTiles(modules, stack.height / layers), stack)
      : await readDetector(detector, module, warnings),
    ...(await readBeam([instrument, sample], frames.length, warnings)),
    goniometer,
  ];

  const boundaries = boundariesOf(name, parts, frames.length);
  return boundaries.slice(1).map((end, i): ImageFile => {
    const first = boundaries[i];
    const header: ImageHeader = { width: stack.width, height: stack.height, format, gain };
    for (const part of parts) Object.assign(header, part.headerAt(first, end));
    if (starts.length <= 1 && header.start !== undefined) header.start += first * (header.step ?? 0);
    return {
      name,
      header,
      frames: frames.slice(first, end),
      starts: starts.length > 1 ? starts.slice(first, end) : undefined,
      doses: doses?.slice(first, end),
      isAsPlanned,
      listedAngles: starts.length,
      mask,
      warnings,
    };
  });
}

const absentData = (root: Hdf5Object): string[] => [...root.session.absent].filter((name) => !/meta|mask/.test(name));

export async function readNxmx(fileSystem: FileSystem, source: ByteSource): Promise<ImageFile[]> {
  const root = await Hdf5Object.open(fileSystem, source);
  const { entries, others } = await findEntries(root);
  const files: ImageFile[] = [];
  for (const entry of entries) {
    const stretches = await readEntry(root, entry, entries.length === 1);
    files.push(...stretches.filter(({ frames }) => frames.some(Boolean)));
    if (stretches.length === 0) others.push(entry);
  }
  if (files.length === 0) {
    const absent = absentData(root);
    const cause = absent.length > 0 ? `: its data files (${listed(absent)}) are not beside it` : '';
    throw new InputError(`${source.name}: it has no frames${cause}`);
  }
  if (others.length > 0)
    files[0].warnings?.push(`nothing is read from ${listed(others.map(({ path }) => path))}, for want of NXmx frames`);
  return files;
}
