// Writes a run's files whole or not at all: into a hidden folder first, then into place by renaming.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';

// The one in node:fs/promises comes back to the main thread after every 512 KiB.
const appendFile = promisify(fs.appendFile);

// Windows cannot raise SIGHUP again, as `onSignal` does.
const SIGNALS: NodeJS.Signals[] =
  process.platform === 'win32' ? ['SIGINT', 'SIGTERM'] : ['SIGINT', 'SIGTERM', 'SIGHUP'];

export type Move = [from: string, to: string];

const unfinished = new Set<Staging>();
const discardAll = (): void => unfinished.forEach((staging) => staging.discard());

// A signal that the program does not handle still ends it, but only after the clean-up.
function onSignal(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  discardAll();
  process.kill(process.pid, signal);
}

function setUnfinished(staging: Staging, state: boolean): void {
  const before = unfinished.size > 0;
  unfinished[state ? 'add' : 'delete'](staging);
  if (before === unfinished.size > 0) return;
  const change = before ? 'off' : 'on';
  process[change]('exit', discardAll);
  for (const signal of SIGNALS) process[change](signal, onSignal);
}

/** Hosts that share a folder tell their hidden folders apart by this, which does not give the host's name away. */
const stagingPrefix = (): string => `.isobit-${createHash('sha256').update(hostname()).digest('hex').slice(0, 8)}-`;

/** Removes what killed runs on this host were still writing. */
function removeAbandoned(folder: string): void {
  const prefix = stagingPrefix();
  for (const name of fs.readdirSync(folder)) {
    const owner = name.startsWith(prefix) && /^(\d+)-\w{6}$/.exec(name.slice(prefix.length));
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

/** Makes every rename, or undoes those made. */
export function renameAll(moves: readonly Move[]): void {
  let made = 0;
  try {
    for (const folder of new Set(moves.map(([, to]) => dirname(to)))) fs.mkdirSync(folder, { recursive: true });
    for (; made < moves.length; made++) fs.renameSync(...moves[made]);
  } catch (error) {
    for (const [from, to] of moves.slice(0, made).reverse()) fs.renameSync(to, from);
    throw error;
  }
}

export class Staging {
  /** Of the files written so far. */
  readonly names = new Set<string>();
  private hidden?: string;
  private firstCreated?: string;

  /** `folder` is absolute, and is made when the first file comes. */
  constructor(private readonly folder: string) {}

  /** Where a file waits to be put in place. */
  arriving(name: string): string {
    return join(this.open(), 'new', name);
  }

  /** Where a replaced file waits to be removed. */
  leaving(name: string): string {
    return join(this.open(), 'old', name);
  }

  async append(name: string, bytes: Uint8Array): Promise<void> {
    const path = this.arriving(name);
    fs.mkdirSync(dirname(path), { recursive: true });
    // Where the file system ignores case, as on macOS and Windows, two names could otherwise add to one file.
    const flag = this.names.has(name) ? 'a' : 'ax';
    this.names.add(name);
    await appendFile(path, bytes, { flag });
  }

  discard(): void {
    if (this.hidden) fs.rmSync(this.hidden, { recursive: true, force: true, maxRetries: 3 });
    try {
      for (let path = this.folder; this.firstCreated && path.length >= this.firstCreated.length; path = dirname(path))
        fs.rmdirSync(path);
    } catch {
      // It holds results, or another run's files.
    }
    this.hidden = undefined;
    this.firstCreated = undefined;
    this.names.clear();
    setUnfinished(this, false);
  }

  private open(): string {
    if (this.hidden) return this.hidden;
    setUnfinished(this, true);
    this.firstCreated = fs.mkdirSync(this.folder, { recursive: true });
    removeAbandoned(this.folder);
    this.hidden = fs.mkdtempSync(join(this.folder, `${stagingPrefix()}${process.pid}-`));
    return this.hidden;
  }
}
