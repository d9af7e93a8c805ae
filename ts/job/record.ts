// run.json: everything about a run that is not its science. docs/reproducibility.md describes the format.
import type { ElementType } from '../runtime/device-array.js';
import type { BackendName } from '../runtime/protocol.js';
import type { BackendChoice } from './options.js';

export const RECORD_FORMAT = 1;
export const RECORD_NAME = 'run.json';

export interface InputRecord {
  /** As the options, a folder's listing or another input named it. */
  name: string;
  /** Absolute, for a local file. Here and in every other path, "~" stands for the home folder. */
  path?: string;
  size: number;
  sha256Tree: string;
}

export interface OutputRecord {
  name: string;
  size: number;
  sha256: string;
}

/** Enough of an array to tell on another machine whether it differs, where, and by how much. */
export interface ArrayRecord {
  type: ElementType;
  length: number;
  sha256: string;
  /** The largest finite magnitude. */
  largest: number;
  /** Of the finite values in equal consecutive blocks. */
  sums: number[];
}

export interface StageRecord {
  stage: string;
  engine: string;
  arrays: Record<string, ArrayRecord>;
}

export interface RunRecord {
  format: number;
  command: string;
  options: object;
  seed: number;
  /** `isobit` and its `build`, and what the platform says of itself. */
  versions: Record<string, string>;
  started: string;
  seconds: number;
  /** The absolute path of the output folder. */
  out?: string;
  backend: { requested: BackendChoice; used: BackendName; device: string; threads: number; reason: string };
  engines: { name: string; backend: BackendName; calls: number; seconds: number }[];
  warnings: string[];
  /** Why the answer cannot be trusted, if so. */
  failure?: string;
  outputs: OutputRecord[];
  stages: StageRecord[];
  inputs: InputRecord[];
  /** The listings that the run saw. */
  folders: Record<string, string[]>;
  /** Files that it found but did not open. */
  probed: string[];
  /** Of a gathered run: on what each shard ran, and how long it took. */
  parts?: { shard: string; seconds: number; backend: string; device: string }[];
}

/** Whether a name stays inside the output folder, on every system. */
export const isOutputName = (name: string): boolean =>
  name.split('/').every((part) => part !== '' && part !== '.' && part !== '..' && !/[\\:\0]/.test(part));
