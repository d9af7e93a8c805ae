// EIGER and NXmx master files, and HDF5 files that hold nothing but frames.
import { openContent } from '../../../io/compression.js';
import { Hdf5Object } from '../../../io/hdf5/object.js';
import type { FileSystem } from '../../../io/source.js';
import { InputError } from '../../../runtime/errors.js';
import { MAX_FRAMES, type ImageFile } from '../header.js';
import { framesOf, readStack, sameType, type Stack } from './hdf5-frames.js';
import { childOfClass, childrenOfClass, textOf } from './nexus.js';
import { readBeam, readDetector, readDoses, readGoniometer } from './nxmx-geometry.js';
import { pixelFormat, readMask, readScaling } from './nxmx-pixels.js';

/** Joins data_000001, data_000002 and so on. One that is absent stands for as many missing frames as the others have. */
async function numberedStack(group: Hdf5Object, names: string[]): Promise<Stack | undefined> {
  const parts: (Stack | undefined)[] = [];
  for (const name of names) {
    const object = await group.get(name);
    parts.push(object && (await readStack(object)));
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

async function stackIn(group: Hdf5Object): Promise<Stack | undefined> {
  const names = [...(await group.links()).keys()];
  const numbered = names.filter((name) => /^data_\d+$/.test(name));
  const signal = textOf(await group.attribute('signal')) ?? 'data';
  for (const name of [signal, 'data'].filter((candidate) => !numbered.includes(candidate))) {
    const object = await group.get(name);
    if (((await object?.shape())?.length ?? 0) >= 2) return readStack(object!);
  }
  return numberedStack(group, numbered);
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

async function findStack(root: Hdf5Object, entry: Hdf5Object, detector: Hdf5Object | undefined): Promise<Stack> {
  let stack: Stack | undefined;
  for (const group of [await entry.get('data'), ...(await childrenOfClass(entry, 'NXdata')), detector, entry])
    stack ??= group && (await stackIn(group));
  const absent = [...root.session.absent].filter((name) => !/meta|mask/.test(name));
  if (absent.length === 0) stack ??= await onlyStack(root);
  if (stack?.planes.some(Boolean)) return stack;
  throw new InputError(
    `${root.space.source.name}: it has no frames${absent.length ? `: its data files (${listed(absent)}) are not beside it` : ''}`,
  );
}

const listed = (names: string[]): string =>
  names.slice(0, 4).join(', ') + (names.length > 4 ? ` and ${names.length - 4} more` : '');

async function findEntry(root: Hdf5Object): Promise<Hdf5Object> {
  const entries = await childrenOfClass(root, 'NXentry');
  for (const entry of entries) if (textOf(await (await entry.get('definition'))?.values()) === 'NXmx') return entry;
  return entries[0] ?? (await root.get('entry')) ?? root;
}

export async function readNxmx(fileSystem: FileSystem, path: string): Promise<ImageFile> {
  const root = await Hdf5Object.open(fileSystem, await openContent(fileSystem, path, { sparse: true }));
  const entry = await findEntry(root);
  const [instrument, sample] = [
    await childOfClass(entry, 'NXinstrument', 'instrument'),
    await childOfClass(entry, 'NXsample', 'sample'),
  ];
  const detector = await childOfClass(instrument, 'NXdetector', 'detector');
  const stack = await findStack(root, entry, detector);
  const absent = [...root.session.absent];
  const warnings: string[] = [];
  const { starts = [], ...goniometer } = await readGoniometer(sample);

  const planned = Math.max(stack.planes.length, starts.length);
  stack.planes.length = stack.planes.findLastIndex(Boolean) + 1;
  if (planned > stack.planes.length || absent.length > 0) {
    const cause =
      absent.length > 0
        ? `${listed(absent)} ${absent.length > 1 ? 'are' : 'is'} missing`
        : 'the collection seems to have been aborted';
    warnings.push(
      `${cause}: using the ${stack.planes.filter(Boolean).length} frames that exist${planned > stack.planes.length ? `, of ${planned} planned` : ''}`,
    );
  }
  const mask = await readMask(detector, stack, warnings);
  const { encoding, frames } = framesOf(path, stack);
  const { gain, bias } = await readScaling(await childOfClass(entry, 'NXdata', 'data'));
  const header = {
    // The frames' own size counts: data_size is often given fast first, against the standard.
    width: stack.width,
    height: stack.height,
    format: { ...(await pixelFormat(path, detector, stack, mask !== undefined)), encoding, bias },
    gain,
    ...(await readDetector(detector, warnings)),
    ...(await readBeam([instrument, sample], warnings)),
    ...goniometer,
  };
  const doses = await readDoses(instrument, frames.length);
  return { name: path, header, frames, starts: starts.length > 1 ? starts : undefined, doses, mask, warnings };
}
