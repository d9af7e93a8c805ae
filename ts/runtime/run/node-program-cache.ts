// Compiled programs on disk. Each file ends in the SHA-256 of the rest, so a damaged one is only compiled again.
import { createHash, randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ProgramCache } from './host.js';

const MOST_FILES = 1000;
const DIGEST_BYTES = 32;

function folder(): string {
  const { ISOBIT_CACHE, XDG_CACHE_HOME } = process.env;
  return join(ISOBIT_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'isobit'), 'programs');
}

const digestOf = (key: string, code: Uint8Array): Buffer => createHash('sha256').update(key).update(code).digest();

async function dropOldest(place: string): Promise<void> {
  const paths = (await readdir(place)).map((name) => join(place, name));
  if (paths.length <= MOST_FILES) return;
  const dated = await Promise.all(paths.map(async (path) => ({ path, time: (await stat(path)).mtimeMs })));
  for (const { path } of dated.sort((a, b) => b.time - a.time).slice(MOST_FILES / 2)) await rm(path, { force: true });
}

export const nodeProgramCache: ProgramCache = {
  async get(key) {
    const bytes = await readFile(join(folder(), key)).catch(() => Buffer.alloc(0));
    const code = bytes.subarray(0, -DIGEST_BYTES);
    return digestOf(key, code).equals(bytes.subarray(-DIGEST_BYTES)) ? code : undefined;
  },
  async set(key, code) {
    try {
      const place = folder();
      const partial = join(place, randomUUID());
      await mkdir(place, { recursive: true, mode: 0o700 });
      await writeFile(partial, [code, digestOf(key, code)]);
      await rename(partial, join(place, key));
      await dropOldest(place);
    } catch {
      // A read-only home costs only time.
    }
  },
};
