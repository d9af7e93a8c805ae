// Columns given as arrays. They become .npy files in memory, so that a run digests and records them like any input.
import { host } from '#host';
import { InputError } from '../../base/errors.js';
import { type FileSystem, memorySource } from '../../base/source.js';
import { npyBytes, npyTextBytes } from '../../io/table/npy.js';
import type { TableSource } from '../../io/table/open.js';
import type { RunOptions } from '../../job/options.js';

/** A cell that is null, undefined, NaN or '' is empty, as in a file. */
export type Cell = number | bigint | boolean | string | null | undefined;

/** A file or several, a folder of .npy files, or columns by name. */
export type Data = TableSource | Readonly<Record<string, ArrayLike<Cell>>>;

export type WithData<Options> = Omit<Options, 'data'> & { data?: Data } & RunOptions;

function bytesOfColumn(name: string, column: ArrayLike<Cell>): Uint8Array {
  if (typeof column?.length !== 'number')
    throw new InputError(`data: column ${name} must be an array, or a file's path`);
  if (column instanceof Float64Array) return npyBytes(column, [column.length]);
  if (ArrayBuffer.isView(column)) return npyBytes(Float64Array.from(column, Number), [column.length]);
  const cells = Array.from(column);
  // A list has no one number, whatever Number makes of it.
  const isText = (cell: unknown): boolean => typeof cell === 'string' || Array.isArray(cell);
  const textOf = (cell: Cell): string => (Array.isArray(cell) ? `[${cell}]` : String(cell ?? ''));
  if (cells.some(isText)) return npyTextBytes(cells.map(textOf));
  return npyBytes(
    Float64Array.from(cells, (cell) => Number(cell ?? NaN)),
    [cells.length],
  );
}

export function withArraysAsFiles<Options extends { data?: TableSource }>(
  options: WithData<Options>,
): Options & RunOptions {
  const { data } = options ?? {};
  if (typeof data !== 'object' || data === null || Array.isArray(data)) return options as Options & RunOptions;
  const held = new Map<string, Uint8Array>();
  const paths = Object.entries(data).map(([name, column], i) => {
    if (typeof column === 'string') return [name, column];
    const path = `(memory)/${i}.npy`;
    held.set(path, bytesOfColumn(name, column));
    return [name, path];
  });
  const others = options.fileSystem ?? host.files();
  const fileSystem: FileSystem = {
    ...others,
    open: async (path) => (held.has(path) ? memorySource(path, held.get(path) as Uint8Array) : others.open(path)),
  };
  return { ...options, data: Object.fromEntries(paths), fileSystem } as Options & RunOptions;
}
