// Columns given as arrays. They become .npy files in memory, so that a run digests and records them like any input.
import { host } from '#host';
import { type FileSystem, memorySource } from '../../io/source.js';
import { npyBytes } from '../../io/table/npy.js';
import type { TableSource } from '../../io/table/open.js';
import type { RunOptions } from '../../runtime/run/options.js';

/** A file, a folder of .npy files, or columns by name. */
export type Data = TableSource | Readonly<Record<string, ArrayLike<number>>>;

export type WithData<Options> = Omit<Options, 'data'> & { data?: Data } & RunOptions;

export function withArraysAsFiles<Options extends { data?: TableSource }>(
  options: WithData<Options>,
): Options & RunOptions {
  const { data } = options ?? {};
  if (typeof data !== 'object' || data === null) return options as Options & RunOptions;
  const held = new Map<string, Uint8Array>();
  const paths = Object.entries(data).map(([name, column], i) => {
    if (typeof column === 'string') return [name, column];
    const path = `(memory)/${i}.npy`;
    held.set(
      path,
      npyBytes(column instanceof Float64Array ? column : Float64Array.from(column, Number), [column.length]),
    );
    return [name, path];
  });
  const others = options.fileSystem ?? host.files();
  const fileSystem: FileSystem = {
    ...others,
    open: async (path) => (held.has(path) ? memorySource(path, held.get(path) as Uint8Array) : others.open(path)),
  };
  return { ...options, data: Object.fromEntries(paths), fileSystem } as Options & RunOptions;
}
