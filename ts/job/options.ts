// The options that every analysis takes.
import type * as z from 'zod/mini';
import { InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import { checkCommandOptions } from './flags.js';

export const BACKEND_CHOICES = ['auto', 'wasm', 'cuda', 'native'] as const;
export type BackendChoice = (typeof BACKEND_CHOICES)[number];

export const MAX_THREADS = 256;
export const MAX_DEVICES = 32;

/** More threads than cores gain nothing. A few more are allowed, to show that results do not depend on their number. */
export const threadsToStart = (asked: number | undefined, cores: number): number =>
  Math.min(asked ?? cores, Math.max(8, 2 * cores));

export interface Progress {
  stage: string;
  done: number;
  total: number;
}

export interface RunOptions {
  /** The folder to write to. Without it, the files are only returned. */
  out?: string;
  /** `auto` by default. */
  backend?: BackendChoice;
  /** Cards to spread the job over, from 0 among those visible; the first by default. Results do not depend on them. */
  devices?: 'all' | readonly number[];
  /** Every core by default. Results do not depend on it. */
  threads?: number;
  /** 0 by default. */
  seed?: number;
  /** Where inputs are read: the local files by default. In a browser, pass `memoryFileSystem(files)`. */
  fileSystem?: FileSystem;
  signal?: AbortSignal;
  onProgress?(progress: Progress): void;
  onWarning?(message: string): void;
  /** Told of decisions, such as the choice of backend. */
  onNote?(message: string): void;
}

export function checkRunOptions({ out, backend, devices, threads, seed }: RunOptions): void {
  const isList =
    Array.isArray(devices) &&
    devices.length > 0 &&
    devices.length <= MAX_DEVICES &&
    devices.every((device) => Number.isInteger(device) && device >= 0);
  if (devices !== undefined && devices !== 'all' && !isList)
    throw new InputError(`devices must be "all" or up to ${MAX_DEVICES} numbers from 0, not ${devices}`);
  if (devices !== undefined && backend === 'wasm')
    throw new InputError('devices are cards, which the wasm backend does not use');
  if (out !== undefined && (typeof out !== 'string' || out === '')) throw new InputError('out must name a folder');
  if (backend !== undefined && !BACKEND_CHOICES.includes(backend))
    throw new InputError(`backend must be one of ${BACKEND_CHOICES.join(', ')}, not "${backend}"`);
  if (threads !== undefined && !(Number.isInteger(threads) && threads >= 1 && threads <= MAX_THREADS))
    throw new InputError(`threads must be a whole number from 1 to ${MAX_THREADS}, not ${threads}`);
  if (seed !== undefined && !(Number.isInteger(seed) && seed >= 0 && seed <= 0xffffffff))
    throw new InputError(`seed must be a whole number from 0 to ${0xffffffff}, not ${seed}`);
}

export function runOptionsOf(all: RunOptions): RunOptions {
  const { out, backend, devices, threads, seed, fileSystem, signal, onProgress, onWarning, onNote } = all;
  const common = { out, backend, devices, threads, seed, fileSystem, signal, onProgress, onWarning, onNote };
  checkRunOptions(common);
  return common;
}

/** Separates an analysis's own options from the common ones, and checks both. */
export function splitOptions<Options>(all: Options & RunOptions, schema: z.ZodMiniObject): [Options, RunOptions] {
  if (typeof all !== 'object' || all === null) throw new InputError('the options must be an object');
  const common = runOptionsOf(all);
  const own = Object.fromEntries(Object.entries(all).filter(([name]) => !Object.hasOwn(common, name)));
  // The analysis sees its options as a rerun from run.json will.
  const text = JSON.stringify(own, (key, value) => {
    if (typeof value === 'number' && !Number.isFinite(value))
      throw new InputError(`option ${key} must be a finite number, not ${value}`);
    return ArrayBuffer.isView(value) ? Array.from(value as Float64Array) : value;
  });
  const options = JSON.parse(text);
  checkCommandOptions(schema, options);
  return [options, common];
}
