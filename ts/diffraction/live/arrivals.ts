// The frames that a detector has finished writing, at one moment.
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { listImages } from '../images/inputs.js';
import { openImages } from '../images/open.js';
import type { ImageOptions } from '../images/options.js';
import type { Sweep } from '../images/sweep.js';

/** What a look at the files' sizes shows. */
interface FileState {
  size: number;
  /** Changes with the file, and is absent for two seconds after a change. */
  stamp?: string;
  isLocal: boolean;
}

export interface Arrived {
  sweeps: Sweep[];
  /** Holds only files that are whole. */
  files: FileSystem;
}

const undefinedIfUnreadable = (error: unknown): undefined => {
  if (error instanceof InputError) return undefined;
  throw error;
};

/** The file system without some files. `onOpen` is told of every path that is asked for. */
function without(files: FileSystem, hidden: ReadonlySet<string>, onOpen: (path: string) => void): FileSystem {
  return {
    gunzip: files.gunzip?.bind(files),
    isFolder: (path) => files.isFolder(path),
    list: async (folder) => (await files.list(folder)).filter((path) => !hidden.has(path)),
    async isFile(path) {
      onOpen(path);
      return !hidden.has(path) && files.isFile(path);
    },
    async open(path) {
      onOpen(path);
      if (hidden.has(path)) throw new InputError(`${path}: is still being written`);
      return files.open(path);
    },
  };
}

export class Arrivals {
  /** Those that the readers have asked for, such as the data files that a master file names before they exist. */
  private readonly linked = new Set<string>();
  private states = new Map<string, FileState>();
  private growing = new Set<string>();

  constructor(
    private readonly files: FileSystem,
    private readonly options: ImageOptions,
  ) {}

  /** Looks at the files again, and says whether any has come or changed. */
  async look(): Promise<boolean> {
    const listed = await listImages(this.files, this.options.images).catch(undefinedIfUnreadable);
    const states = new Map<string, FileState>();
    for (const path of new Set([...(listed ?? []), ...this.linked])) {
      const source = await this.files.open(path).catch(undefinedIfUnreadable);
      if (source) states.set(path, { size: source.size, stamp: source.stamp, isLocal: source.path !== undefined });
    }
    const before = this.states;
    const hasChanged = ([path, { size, stamp }]: [string, FileState]): boolean =>
      size !== before.get(path)?.size || (stamp !== before.get(path)?.stamp && before.get(path)?.stamp !== undefined);
    this.growing = new Set([...states].filter(hasChanged).map(([path]) => path));
    this.states = states;
    return this.growing.size > 0;
  }

  /** Whether no file has been touched just now, as one that was given its full size beforehand may still be. */
  get isAtRest(): boolean {
    return [...this.states.values()].every(({ stamp, isLocal }) => stamp !== undefined || !isLocal);
  }

  /** Undefined while nothing can be read. A half-written file spoils the reading, so those that grow are then left out. */
  async open(): Promise<(Arrived & { isAll: boolean }) | undefined> {
    const newest = [...this.states.keys()].slice(-1);
    for (const hidden of [[], newest, [...this.growing, ...newest]]) {
      const files = without(this.files, new Set(hidden), (path) => this.linked.add(path));
      const sweeps = await openImages(files, this.options.images, this.options).catch(undefinedIfUnreadable);
      if (sweeps) return { sweeps, files, isAll: hidden.length === 0 };
    }
    return undefined;
  }
}
