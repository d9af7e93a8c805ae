// Finds a recorded run's inputs, which may have moved, and presents them under their old names.
import type { InputHasher } from '../base/digest.js';
import { InputError } from '../base/errors.js';
import type { ByteSource, FileSystem } from '../base/source.js';
import type { InputRecord } from '../job/record.js';
import type { StoredRecord } from './read-record.js';

export interface Search {
  files: FileSystem;
  hasher: InputHasher;
  /** The folder of run.json. */
  dir: string;
  /** Files and folders that the user named. */
  places: string[];
  /** What "~" in the record has been read as. */
  home?: string;
}

export interface Relocation {
  /** Answers as the file system did in the recorded run. */
  files: FileSystem;
  missing: string[];
  changed: { name: string; foundAt: string }[];
  /** The paths of inputs that were found, but not under the places that the user named. */
  elsewhere: string[];
}

// The record may come from another operating system.
const partsOf = (path: string): string[] => path.split(/[\\/]/).filter((part) => part !== '' && part !== '.');

/** Where the input is if it and the results have moved together. */
function besideResults(path: string, out: string, dir: string): string {
  const [from, to] = [partsOf(out), partsOf(path)];
  while (from.length > 0 && from[0] === to[0]) for (const parts of [from, to]) parts.shift();
  return [dir, ...from.map(() => '..'), ...to].join('/');
}

interface Candidates {
  /** Under the places that the user named. */
  named: string[];
  /** Where a copy would be that travelled with the results. */
  beside: string[];
  /** Where the run read it. */
  original: string[];
}

function candidatesFor(
  { name, path }: InputRecord,
  { out, outputs }: StoredRecord,
  { dir, places }: Search,
): Candidates {
  const parts = partsOf(path ?? name);
  const fileName = parts.at(-1);
  // The longest tail first: frames of two sweeps may differ only in their folders.
  const under = (folder: string): string[] => parts.map((_, i) => [folder, ...parts.slice(i)].join('/'));
  const named = places.flatMap((place) => (partsOf(place).at(-1) === fileName ? [place] : []).concat(under(place)));
  const beside = path !== undefined && out !== undefined ? [besideResults(path, out, dir)] : [];
  if (!outputs.some((output) => output.name === fileName)) beside.push(`${dir}/${fileName}`);
  return { named, beside, original: path === undefined ? [name] : [path, name] };
}

/** A place that is not there is a slip, and reading the inputs from elsewhere would hide it. */
export async function checkPlaces(files: FileSystem, places: readonly string[]): Promise<void> {
  if (!Array.isArray(places)) throw new InputError('inputs must list files or folders');
  for (const place of places)
    if (!(await files.isFolder(place)) && !(await files.isFile(place)))
      throw new InputError(`--inputs ${place}: no such file or folder`);
}

export async function relocate(record: StoredRecord, search: Search): Promise<Relocation> {
  const { files, hasher, places, home } = search;
  await checkPlaces(files, places);
  const digests = new Map<string, Promise<string>>();
  async function matches(source: ByteSource, input: InputRecord): Promise<boolean> {
    if (source.size !== input.size) return false;
    if (!digests.has(source.name)) digests.set(source.name, hasher.digest(source));
    return (await digests.get(source.name)) === input.sha256Tree;
  }

  // For inputs that were renamed.
  let offered: Promise<ByteSource[]> | undefined;
  async function openPlaces(): Promise<ByteSource[]> {
    const paths = await Promise.all(
      places.map(async (place) => ((await files.isFolder(place)) ? files.list(place) : place)),
    );
    return Promise.all(paths.flat().map((path) => files.open(path)));
  }

  const found = new Map<string, ByteSource>();
  const differing = new Map<string, string>();
  const elsewhere: string[] = [];
  async function firstPresent(paths: string[]): Promise<ByteSource | undefined> {
    for (const path of paths) if (await files.isFile(path)) return files.open(path);
    return undefined;
  }
  // The nearest copy is the one to check, even if the original is still here and the copy differs from it.
  async function find(input: InputRecord): Promise<unknown> {
    const { named, beside, original } = candidatesFor(input, record, search);
    const namedCopy = await firstPresent(named);
    if (namedCopy && (await matches(namedCopy, input))) return found.set(input.name, namedCopy);
    for (const source of await (offered ??= openPlaces()))
      if (await matches(source, input)) return found.set(input.name, source);
    const nearest = namedCopy ?? (await firstPresent([...beside, ...original]));
    if (!nearest) return undefined;
    if (!(await matches(nearest, input))) return differing.set(input.name, nearest.name);
    elsewhere.push(nearest.name);
    return found.set(input.name, nearest);
  }
  await Promise.all(record.inputs.map(find));

  const lost = record.inputs.map(({ name }) => name).filter((name) => !found.has(name));
  const folders = new Map(Object.entries(record.folders));
  const present = new Set([...found.keys(), ...record.probed]);
  // One input may name another by an absolute path, in the home folder of whoever made the run.
  const inHome = [...present].filter((name) => home !== undefined && name.startsWith(`${home}/`));
  const recordedName = (name: string): string =>
    present.has(name)
      ? name
      : (inHome.find((own) => name.startsWith('/') && name.endsWith(own.slice(home!.length))) ?? name);
  return {
    elsewhere: elsewhere.sort(),
    missing: lost.filter((name) => !differing.has(name)),
    changed: lost.flatMap((name) => (differing.has(name) ? { name, foundAt: differing.get(name)! } : [])),
    files: {
      gunzip: files.gunzip?.bind(files),
      async open(name) {
        const source = found.get(recordedName(name));
        if (!source) throw new InputError(`${name}: no such file among the recorded run's inputs`);
        const { size, path, read } = source;
        return { name, size, path, read: read.bind(source) };
      },
      list: async (folder) => [...(folders.get(folder) ?? [])],
      isFolder: async (path) => folders.has(path),
      isFile: async (path) => present.has(recordedName(path)),
    },
  };
}
