// Writes a run's files whole or not at all: into a hidden folder first, then into place by renaming.
import * as fs from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { InputError } from '../errors.js';
import type { OutputFolder } from './host.js';
import { isOutputName, type RunRecord } from './record.js';

// The one in node:fs/promises comes back to the main thread after every 512 KiB.
const appendFile = promisify(fs.appendFile);

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const CAUSES: Record<string, string> = {
  ENOSPC: 'no space is left on the disk',
  EDQUOT: 'the disk quota is used up',
  EFBIG: 'the file is larger than this system allows',
  EACCES: 'permission denied',
  EROFS: 'the file system is read-only',
  ENOTDIR: 'a part of the path is not a folder',
};

function writeError(path: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  const { code, message } = error as NodeJS.ErrnoException;
  return new InputError(`${path}: cannot write: ${CAUSES[code ?? ''] ?? message}`, { cause: error });
}

const unfinished = new Set<() => void>();
const discardAll = (): void => unfinished.forEach((discard) => discard());

// A signal that the program does not handle still ends it, but only after the clean-up.
function onSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  discardAll();
  process.kill(process.pid, signal);
}

function setUnfinished(discard: () => void, state: boolean): void {
  const before = unfinished.size > 0;
  unfinished[state ? 'add' : 'delete'](discard);
  if (before === unfinished.size > 0) return;
  const change = before ? 'off' : 'on';
  process[change]('exit', discardAll);
  for (const signal of SIGNALS) process[change](signal, onSignal);
}

const stagingPrefix = (): string => `.isobit-${hostname().replace(/\W/g, '')}-`;

/** Removes what killed runs on this host were still writing. */
function removeAbandoned(folder: string): void {
  for (const name of fs.readdirSync(folder)) {
    const owner = name.startsWith(stagingPrefix()) && /^(\d+)-\w{6}$/.exec(name.slice(stagingPrefix().length));
    // "old" holds earlier results if the run was killed between two renames.
    if (!owner || fs.existsSync(join(folder, name, 'old'))) continue;
    try {
      process.kill(Number(owner[1]), 0);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ESRCH')
        fs.rmSync(join(folder, name), { recursive: true, force: true });
    }
  }
}

/** The untouched files of an earlier run of the same command, which would pass for results of this one. */
function earlierOutputs(folder: string, command: string): string[] {
  try {
    const path = join(folder, 'run.json');
    const record = JSON.parse(fs.readFileSync(path, 'utf8')) as RunRecord;
    const written = fs.statSync(path).mtimeMs;
    if (record.command !== command) return [];
    return record.outputs
      .filter(({ name, size }) => {
        const stats = isOutputName(name) && fs.lstatSync(join(folder, name), { throwIfNoEntry: false });
        return stats && stats.isFile() && stats.size === size && stats.mtimeMs <= written;
      })
      .map(({ name }) => name);
  } catch {
    return [];
  }
}

/** Finds out before the work starts whether its results can be kept. */
function checkWritable(out: string): void {
  let existing = resolve(out);
  while (!fs.existsSync(existing) && dirname(existing) !== existing) existing = dirname(existing);
  if (!fs.statSync(existing).isDirectory()) throw new InputError(`${out}: cannot write: ${existing} is not a folder`);
  fs.accessSync(existing, fs.constants.W_OK);
}

/** Makes every rename, or undoes those made. */
function renameAll(moves: [from: string, to: string][]): void {
  let made = 0;
  try {
    for (const folder of new Set(moves.map(([, to]) => dirname(to)))) fs.mkdirSync(folder, { recursive: true });
    for (; made < moves.length; made++) fs.renameSync(...moves[made]);
  } catch (error) {
    for (const [from, to] of moves.slice(0, made).reverse()) fs.renameSync(to, from);
    throw error;
  }
}

export function nodeOutputFolder(out: string): OutputFolder {
  try {
    checkWritable(out);
  } catch (error) {
    throw writeError(out, error);
  }
  const folder = resolve(out);
  const names = new Set<string>();
  let staging: string | undefined;
  let firstCreated: string | undefined;

  function stage(): string {
    if (staging) return staging;
    setUnfinished(discard, true);
    firstCreated = fs.mkdirSync(folder, { recursive: true });
    removeAbandoned(folder);
    return (staging = fs.mkdtempSync(join(folder, `${stagingPrefix()}${process.pid}-`)));
  }

  function discard(): void {
    if (staging) fs.rmSync(staging, { recursive: true, force: true, maxRetries: 3 });
    try {
      for (let path = folder; firstCreated && path.length >= firstCreated.length; path = dirname(path))
        fs.rmdirSync(path);
    } catch {
      // It holds results, or another run's files.
    }
    staging = firstCreated = undefined;
    names.clear();
    setUnfinished(discard, false);
  }

  return {
    path: folder,
    discard,
    async write(name, bytes) {
      try {
        const path = join(stage(), 'new', name);
        fs.mkdirSync(dirname(path), { recursive: true });
        names.add(name);
        await appendFile(path, bytes);
      } catch (error) {
        throw writeError(join(out, name), error);
      }
    },
    commit(command, inputPaths) {
      try {
        const existing = [...new Set([...names, ...earlierOutputs(folder, command)])].filter((name) =>
          fs.existsSync(join(folder, name)),
        );
        const inputs = new Set(existing.length ? inputPaths.map((path) => fs.realpathSync.native(path)) : []);
        const replaced = existing.filter((name) => {
          const isInput = inputs.has(fs.realpathSync.native(join(folder, name)));
          if (isInput && names.has(name))
            throw new InputError(`${join(out, name)} is an input and would be overwritten: choose another folder`);
          if (fs.statSync(join(folder, name)).isDirectory())
            throw new InputError(`${join(out, name)}: cannot write: a folder has that name`);
          return !isInput;
        });
        // run.json leaves first and arrives last, so that it never vouches for a mixture.
        const lastIsRecord = (a: string, b: string): number => Number(a === 'run.json') - Number(b === 'run.json');
        const leaving = replaced.sort(lastIsRecord).reverse();
        const arriving = [...names].sort(lastIsRecord);
        renameAll([
          ...leaving.map((name): [string, string] => [join(folder, name), join(stage(), 'old', name)]),
          ...arriving.map((name): [string, string] => [join(stage(), 'new', name), join(folder, name)]),
        ]);
      } catch (error) {
        throw writeError(out, error);
      }
    },
  };
}
