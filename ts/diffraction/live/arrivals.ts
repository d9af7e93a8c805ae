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
  changed?: number;
  /** False for two seconds after a change, as some file systems would not show a further one in that time. */
  isAtRest: boolean;
}

export interface Arrived {
  sweeps: Sweep[];
  /** The log through which they were opened. */
  files: FileSystem;
  /** False if files that are still being written were left out. */
  isAll: boolean;
}

export const undefinedIfUnreadable = (error: unknown): undefined => {
  if (error instanceof InputError) return undefined;
  throw error;
};

/** The file system without some files. `onOpen` is told of every path that is asked for. */
function without(files: FileSystem, hidden: ReadonlySet<string>, onOpen: (path: string) => void): FileSystem {
  return {
    gunzip: files.gunzip?.bind(files),
    checkMd5Later: files.checkMd5Later?.bind(files),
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
    private readonly newLog: () => FileSystem,
  ) {}

  /** Looks at the files again, and says whether any has come or changed. */
  async look(): Promise<boolean> {
    const listed = await listImages(this.files, this.options.images).catch(undefinedIfUnreadable);
    const states = new Map<string, FileState>();
    for (const path of new Set([...(listed ?? []), ...this.linked])) {
      const source = await this.files.open(path).catch(undefinedIfUnreadable);
      if (!source) continue;
      const { size, changed, stamp } = source;
      states.set(path, { size, changed, isAtRest: stamp !== undefined || source.path === undefined });
      // A log digests a file that is at rest, and the run will not have to.
      if (stamp !== undefined && !this.states.get(path)?.isAtRest)
        await this.newLog().open(path).catch(undefinedIfUnreadable);
    }
    const before = this.states;
    const hasChanged = ([path, { size, changed }]: [string, FileState]): boolean =>
      size !== before.get(path)?.size || changed !== before.get(path)?.changed;
    this.growing = new Set([...states].filter(hasChanged).map(([path]) => path));
    this.states = states;
    return this.growing.size > 0;
  }

  /** Whether no file has been touched just now, as one that was given its full size beforehand may still be. */
  get isAtRest(): boolean {
    return [...this.states.values()].every(({ isAtRest }) => isAtRest);
  }

  /** Undefined while nothing can be read. A half-written file spoils the reading, so those that grow are then left out. */
  async open(): Promise<Arrived | undefined> {
    const newest = [...this.states.keys()].slice(-1);
    for (const hidden of [[], newest, [...this.growing, ...newest]]) {
      const files = this.newLog();
      const visible = without(files, new Set(hidden), (path) => this.linked.add(path));
      const sweeps = await openImages(visible, this.options.images, this.options).catch(undefinedIfUnreadable);
      if (sweeps) return { sweeps, files, isAll: hidden.length === 0 };
    }
    return undefined;
  }
}
