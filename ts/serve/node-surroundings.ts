// What a job of `serve` finds around it: the client's folder, its environment, and the inputs that it sent.
import { InputError } from '../base/errors.js';
import { nodeFileSystem } from '../base/node-files.js';
import { type FileSystem, memoryFileSystem } from '../base/source.js';
import { warmSidecars } from '../runtime/sidecar/node-warm.js';

/** The variables that a running sidecar has already acted on. */
const SIDECAR_VARIABLES = /^(CUDA_|ISOBIT_)/;

export function adoptSurroundings({ cwd, env }: { cwd?: string; env?: Record<string, string> }): void {
  try {
    if (cwd !== undefined) process.chdir(cwd);
  } catch {
    throw new InputError(`${cwd}: the working folder cannot be entered`);
  }
  if (!env) return;
  const changed = Object.keys({ ...process.env, ...env }).filter((name) => process.env[name] !== env[name]);
  for (const name of changed) {
    if (Object.hasOwn(env, name)) process.env[name] = env[name];
    else delete process.env[name];
  }
  if (changed.some((name) => SIDECAR_VARIABLES.test(name))) warmSidecars.dismiss();
}

/** The files that the client sent, in front of the local ones. Without any, a job reads the disk as usual. */
export function fileSystemWith(sent: Record<string, Uint8Array> = {}): FileSystem | undefined {
  const topOf = (path: string): string => path.split('/')[0];
  const tops = new Set(Object.keys(sent).map(topOf));
  if (tops.size === 0) return undefined;
  const memory = memoryFileSystem(Object.entries(sent));
  const holderOf = (path: string): FileSystem => (tops.has(topOf(path)) ? memory : nodeFileSystem);
  return {
    gunzip: nodeFileSystem.gunzip,
    open: (path) => holderOf(path).open(path),
    list: (path) => holderOf(path).list(path),
    isFolder: (path) => holderOf(path).isFolder(path),
    isFile: (path) => holderOf(path).isFile(path),
  };
}
