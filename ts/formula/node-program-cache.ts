// Compiled programs on disk. Each file ends in the SHA-256 of the rest, so a damaged one is only compiled again.
// They are executed, so the cache is used only where nobody but its user can write.
import { createHash, randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { mkdir, open, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ProgramCache } from './program-cache.js';

const MOST_FILES = 1000;
const DIGEST_BYTES = 32;

function folder(): string {
  const { ISOBIT_CACHE, XDG_CACHE_HOME } = process.env;
  return join(ISOBIT_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'isobit'), 'programs');
}

/** Unlike machines may share a home folder, and one's machine code must not pass on another. */
const digestOf = (key: string, code: Uint8Array): Buffer =>
  createHash('sha256').update(`${process.platform} ${process.arch} ${key}`).update(code).digest();

const WRITABLE_BY_OTHERS = 0o022;

/** Windows has no such modes: there, a user's profile is private. */
function isPrivate({ uid, mode }: Stats): boolean {
  return process.getuid === undefined || (uid === process.getuid() && (mode & WRITABLE_BY_OTHERS) === 0);
}

/** The open file is what is judged, so nobody can put another in its place meanwhile. */
async function readIfPrivate(place: string, name: string): Promise<Buffer> {
  const file = await open(join(place, name));
  try {
    return isPrivate(await stat(place)) && isPrivate(await file.stat()) ? await file.readFile() : Buffer.alloc(0);
  } finally {
    await file.close();
  }
}

async function dropOldest(place: string): Promise<void> {
  const paths = (await readdir(place)).map((name) => join(place, name));
  if (paths.length <= MOST_FILES) return;
  const dated = await Promise.all(paths.map(async (path) => ({ path, time: (await stat(path)).mtimeMs })));
  for (const { path } of dated.sort((a, b) => b.time - a.time).slice(MOST_FILES / 2)) await rm(path, { force: true });
}

export const programCache: ProgramCache = {
  async get(key) {
    const bytes = await readIfPrivate(folder(), key).catch(() => Buffer.alloc(0));
    const code = bytes.subarray(0, -DIGEST_BYTES);
    return digestOf(key, code).equals(bytes.subarray(-DIGEST_BYTES)) ? code : undefined;
  },
  async set(key, code) {
    try {
      const place = folder();
      const partial = join(place, randomUUID());
      await mkdir(place, { recursive: true, mode: 0o700 });
      if (!isPrivate(await stat(place))) return;
      await writeFile(partial, [code, digestOf(key, code)], { mode: 0o600 });
      await rename(partial, join(place, key));
      await dropOldest(place);
    } catch {
      // A read-only home costs only time.
    }
  },
};
