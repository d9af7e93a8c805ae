// The files that a compiled instrument may read: those in its own folder and in McStas's library.
import { realpath } from 'node:fs/promises';
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { type FileSystem, sibling } from '../../base/source.js';
import type { Places } from './build/sources.js';
import { LIBRARY_ROOT } from './layout.js';

/** A path that is not on this disk, as under `verify` or in a program's own file system, is judged as it is spelt. */
const located = (path: string): Promise<string> => realpath(path).catch(() => resolve(path));

export async function placesOf(files: FileSystem, instrument: string, library: string): Promise<Places> {
  const roots = await Promise.all([dirname(instrument), library].map(located));
  async function allows(path: string): Promise<boolean> {
    const real = await located(path);
    return roots.map((root) => relative(root, real)).some((way) => way.split(sep)[0] !== '..' && !isAbsolute(way));
  }
  return { files, instrument, library, allows };
}

/** Gives the bytes of a file that the instrument's C opens. `onRefused` is told of each name that leads outside. */
export const inputReader =
  ({ files, instrument, library, allows }: Places, onRefused: (name: string) => void) =>
  async (name: string): Promise<Uint8Array | undefined> => {
    if (name === '') return undefined;
    const inLibrary =
      name.startsWith(LIBRARY_ROOT) && `${library}/${name.slice(LIBRARY_ROOT.length).replace(/^\/+/, '')}`;
    const path = inLibrary || (isAbsolute(name) ? name : sibling(instrument, name.replace(/^(\.\/+)+/, '')));
    if (!(await allows(path))) return void onRefused(name);
    if (!(await files.isFile(path))) return undefined;
    const source = await files.open(path);
    return source.read(0, source.size);
  };
