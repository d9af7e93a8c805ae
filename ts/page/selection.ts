// What dropped files stand for: a run to verify, or the frames of one experiment.
import { InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import { listImages } from '../diffraction/images/inputs.js';

export type Dropped = [path: string, file: File][];

export const folderOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf('/'))) || '.';
export const foldersOf = (files: Dropped): string[] => [...new Set(files.map(([path]) => folderOf(path)))].sort();
const depthOf = (path: string): number => path.split('/').length;

/** The run.json to verify, if there is one. A simulation's folder holds a record too, but is dropped for its frames. */
export async function recordAmong(files: Dropped, withSimulations: boolean): Promise<string | undefined> {
  const records: string[] = [];
  for (const [path, file] of files)
    if (/(^|\/)run\.json$/.test(path) && (withSimulations || !/"command": "simulate/.test(await file.text())))
      records.push(path);
  // A results folder may hold a failed run inside it.
  const outermost = records.filter(
    (path) => !records.some((other) => folderOf(folderOf(path)) === folderOf(other) && other !== path),
  );
  if (outermost.length > 1) throw new InputError(`There are several runs here (${outermost.join(', ')}): drop one.`);
  return outermost[0];
}

/**
 * The frames of each dropped folder: those directly in it, or else those of its one subfolder that has any. Other
 * subfolders may hold other crystals, so they count only if they are dropped themselves.
 */
export async function framesAmong(
  files: Dropped,
  fileSystem: FileSystem,
  leftOut: readonly string[],
  warn: (message: string) => void,
): Promise<string[]> {
  const byFolder = new Map<string, string[]>();
  for (const folder of foldersOf(files)) {
    const images = await listImages(fileSystem, [folder]).catch(() => []);
    const frames = images.filter((path) => !leftOut.includes(path));
    if (frames.length > 0) byFolder.set(folder, frames);
  }
  // Without a known suffix among them, the readers say what each file is.
  if (byFolder.size === 0)
    return files
      .map(([path]) => path)
      .filter((path) => !leftOut.includes(path))
      .sort();

  const topOf = (folder: string): string => folder.split('/')[0];
  return [...new Set([...byFolder.keys()].map(topOf))].flatMap((top) => {
    const inside = [...byFolder.keys()].filter((folder) => topOf(folder) === top);
    const [nearest, ...others] = inside.sort((a, b) => depthOf(a) - depthOf(b));
    if (others.length > 0 && nearest !== top)
      throw new InputError(`${top} has frames in several folders (${inside.join(', ')}): drop those of one crystal.`);
    if (others.length > 0)
      warn(`The frames in ${others.join(', ')} are left out. Drop such a folder beside ${top} to merge it.`);
    return byFolder.get(nearest)!;
  });
}
