// What a run needs from its platform. package.json's "#host" is node-host.ts, or browser-host.ts in a browser.
import type { FileSystem } from '../../io/source.js';
import type { BackendName } from '../protocol.js';
import type { Runtime } from '../runtime.js';
import type { GrowingDigest, InputHasher } from './digest.js';

export interface OutputFolder {
  /** Absolute. */
  readonly path: string;
  /** Adds to the end of the file. Nothing shows under its name before `commit`. */
  write(name: string, bytes: Uint8Array): Promise<void>;
  /** Puts all the files in place or none. It refuses to replace an input. */
  commit(command: string, inputPaths: string[]): void;
  /** Removes what is not committed. The folder can then be written again. */
  discard(): void;
}

/** The sidecar that `auto` may use, or why there is none. `worthWarning` is set where a card stands idle. */
export type Accelerator = { backend: BackendName; forEveryJob: boolean } | { absent: string; worthWarning: boolean };

/** Compiled programs by digest. It never fails: at worst it keeps nothing. */
export interface ProgramCache {
  get(key: string): Promise<Uint8Array | undefined>;
  set(key: string, code: Uint8Array): Promise<void>;
}

export interface Host {
  /** For run.json. */
  describe(): Record<string, string>;
  cores(): number;
  files(): FileSystem;
  hasher(threads: number): InputHasher;
  growingDigest(): Promise<GrowingDigest>;
  outputFolder(path: string): OutputFolder;
  programCache: ProgramCache;
  accelerator(): Accelerator;
  /** The backends that are installed, whether or not they work. */
  installedBackends(): BackendName[];
  /** How many cards this process may use. */
  cards(): number;
  /** What would make a backend work here, or work better. */
  advice(backend: BackendName): string[];
  open(backend: BackendName, options: { threads: number; signal?: AbortSignal; device?: number }): Promise<Runtime>;
}
