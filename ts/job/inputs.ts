// Watches what an analysis asks of the file system, so that a rerun can be given the same answers.
import type { InputHasher } from '../base/digest.js';
import { md5Mismatch } from '../base/md5.js';
import type { ByteSource, FileSystem } from '../base/source.js';
import type { InputRecord, RunRecord } from './record.js';

export interface InputLog {
  files: FileSystem;
  /** Waits for the digests, and throws if a file's own digest shows damage. */
  finish(): Promise<Pick<RunRecord, 'inputs' | 'folders' | 'probed'>>;
}

/** `onLocalFile` is told the absolute path of each local file, and may refuse it. */
export function logInputs(base: FileSystem, hasher: InputHasher, onLocalFile: (path: string) => void): InputLog {
  const opened = new Map<string, Promise<ByteSource>>();
  const sources = new Map<string, { source: ByteSource; digest: Promise<string> }>();
  const folders = new Map<string, string[]>();
  const present = new Set<string>();
  const checks: Promise<void>[] = [];
  let damage: unknown;

  async function open(name: string): Promise<ByteSource> {
    const source = await base.open(name);
    if (source.path) onLocalFile(source.path);
    const digest = hasher.digest(source);
    digest.catch(() => {}); // finish() reports it
    sources.set(name, { source, digest });
    return source;
  }

  const files: FileSystem = {
    gunzip: base.gunzip?.bind(base),
    checkMd5Later(claim) {
      if (damage) throw damage;
      const note = (fault: unknown): void => void (damage ??= fault);
      checks.push(hasher.md5(claim).then((found) => note(md5Mismatch(claim, found)), note));
    },
    // Opened once, because a pipe can be read only once.
    open(name) {
      if (!opened.has(name)) opened.set(name, open(name));
      return opened.get(name)!;
    },
    async list(folder) {
      const names = await base.list(folder);
      folders.set(folder, [...names]);
      return names;
    },
    async isFolder(path) {
      const found = await base.isFolder(path);
      if (found && !folders.has(path)) folders.set(path, []);
      return found;
    },
    async isFile(path) {
      const found = await base.isFile(path);
      if (found) present.add(path);
      return found;
    },
  };

  return {
    files,
    async finish() {
      await Promise.all(checks);
      if (damage) throw damage;
      const inputs: InputRecord[] = [];
      for (const name of [...sources.keys()].sort()) {
        const { source, digest } = sources.get(name)!;
        inputs.push({ name, path: source.path, size: source.size, sha256Tree: await digest });
      }
      const probed = [...present].filter((name) => !sources.has(name)).sort();
      return { inputs, folders: Object.fromEntries(folders), probed };
    },
  };
}
