// What a run needs from its platform. package.json's "#host" is node-host.ts, or browser-host.ts in a browser.
import type { GrowingDigest, InputHasher } from '../base/digest.js';
import type { FileSystem } from '../base/source.js';
import type { BackendName } from '../runtime/protocol.js';
import type { Runtime } from '../runtime/runtime.js';
import type { OutputName } from './analysis.js';
import type { OutputRecord } from './record.js';

/** Who writes to a folder. */
export interface Writer {
  command: string;
  /** The file that lists the others: run.json, or a shard's part. */
  recordName: string;
  /** Set for a shard: the files of the earlier part that it replaces, which may be none. */
  earlierPart?: readonly OutputRecord[];
}

/** Where a finished run's files go: the folder, or one inside it if what the folder holds must stay. */
export interface Placement {
  /** Absolute. */
  path: string;
  warning?: string;
  /** Puts all the files in place or none. */
  commit(): void;
}

export interface OutputFolder {
  /** Refuses, before the work starts, if a file that may not be replaced has one of these names. */
  claim(names: readonly OutputName[]): void;
  /** Says that a local file is an input. It refuses one that a claimed output would replace. */
  protect(input: string): void;
  /** Adds to the end of the file. Nothing shows under its name before the placement is committed. */
  write(name: string, bytes: Uint8Array): Promise<void>;
  /** Once every file but the record is written. */
  place(failed: boolean): Placement;
  /** Removes what is not committed. The folder can then be written again. */
  discard(): void;
}

/** The sidecar that `auto` may use, or why there is none. `worthWarning` is set where a card stands idle. */
export type Accelerator = { backend: BackendName; forEveryJob: boolean } | { absent: string; worthWarning: boolean };

export interface Host {
  /** For run.json. */
  describe(): Record<string, string>;
  /** The user's home folder, as it is spelt and as it is with links followed. Records leave it out. */
  homes(): string[];
  cores(): number;
  files(): FileSystem;
  hasher(threads: number): InputHasher;
  growingDigest(): Promise<GrowingDigest>;
  outputFolder(path: string, writer: Writer): OutputFolder;
  accelerator(): Accelerator;
  /** The backends that are installed, whether or not they work. */
  installedBackends(): BackendName[];
  /** How many cards this process may use. */
  cards(): number;
  /** What would make a backend work here, or work better. */
  advice(backend: BackendName): string[];
  open(backend: BackendName, options: { threads: number; signal?: AbortSignal; device?: number }): Promise<Runtime>;
}
