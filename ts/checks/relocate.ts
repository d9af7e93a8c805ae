// Finds a recorded run's inputs, which may have moved, and presents them under their old names.
import type { ByteSource, FileSystem } from '../io/source.js';
import { InputError } from '../runtime/errors.js';
import type { InputHasher } from '../runtime/run/digest.js';
import type { InputRecord } from '../runtime/run/record.js';
import type { StoredRecord } from './read-record.js';

export interface Search {
  files: FileSystem;
  hasher: InputHasher;
  /** The folder of run.json. */
  dir: string;
  /** Files and folders that the user named. */
  places: string[];
}

export interface Relocation {
  /** Answers as the file system did in the recorded run. */
  files: FileSystem;
  missing: string[];
  changed: { name: string; foundAt: string }[];
}

// The record may come from another operating system.
const partsOf = (path: string): string[] => path.split(/[\\/]/).filter((part) => part !== '' && part !== '.');

/** Where the input is if it and the results have moved together. */
function besideResults(path: string, out: string, dir: string): string {
  const [from, to] = [partsOf(out), partsOf(path)];
  while (from.length > 0 && from[0] === to[0]) for (const parts of [from, to]) parts.shift();
  return [dir, ...from.map(() => '..'), ...to].join('/');
}

function likelyPaths({ name, path }: InputRecord, out: string | undefined, { dir, places }: Search): string[] {
  const parts = partsOf(path ?? name);
  // The longest tail first: frames of two sweeps may differ only in their folders.
  const under = (folder: string): string[] => parts.map((_, i) => [folder, ...parts.slice(i)].join('/'));
  const named = places.flatMap((place) => (partsOf(place).at(-1) === parts.at(-1) ? [place] : []).concat(under(place)));
  const recorded = path === undefined ? [name] : [path, ...(out ? [besideResults(path, out, dir)] : []), name];
  return [...named, ...recorded, `${dir}/${parts.at(-1)}`];
}

export async function relocate(record: StoredRecord, search: Search): Promise<Relocation> {
  const { files, hasher, places } = search;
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
  async function find(input: InputRecord): Promise<unknown> {
    for (const path of likelyPaths(input, record.out, search)) {
      if (!(await files.isFile(path))) continue;
      const source = await files.open(path);
      if (await matches(source, input)) return found.set(input.name, source);
      if (!differing.has(input.name)) differing.set(input.name, path);
      // A copy that the user named is the one to check, even if the original is still here.
      if (places.some((place) => path.startsWith(place))) break;
    }
    for (const source of await (offered ??= openPlaces()))
      if (await matches(source, input)) return found.set(input.name, source);
    return undefined;
  }
  await Promise.all(record.inputs.map(find));

  const lost = record.inputs.map(({ name }) => name).filter((name) => !found.has(name));
  const folders = new Map(Object.entries(record.folders));
  const present = new Set([...found.keys(), ...record.probed]);
  return {
    missing: lost.filter((name) => !differing.has(name)),
    changed: lost.flatMap((name) => (differing.has(name) ? { name, foundAt: differing.get(name)! } : [])),
    files: {
      gunzip: files.gunzip?.bind(files),
      async open(name) {
        const source = found.get(name);
        if (!source) throw new InputError(`${name}: no such file among the recorded run's inputs`);
        const { size, path, read } = source;
        return { name, size, path, read: read.bind(source) };
      },
      list: async (folder) => [...(folders.get(folder) ?? [])],
      isFolder: async (path) => folders.has(path),
      isFile: async (path) => present.has(path),
    },
  };
}
