// Which files of a folder a run may replace: only those that an earlier run recorded, and that still have its digests.
import { createHash } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import type { OutputName } from './analysis.js';
import { isOutputName, type OutputRecord, RECORD_NAME, type RunRecord } from './record.js';

const READ_BYTES = 1 << 20;

/** What an earlier run left in a folder. */
export interface EarlierRun {
  command: string;
  /** Whether it ended with an answer that can be trusted. */
  good: boolean;
  outputs: readonly OutputRecord[];
}

export function statsOf(path: string): fs.Stats | undefined {
  try {
    return fs.lstatSync(path);
  } catch {
    return undefined;
  }
}

function sha256Of(path: string): string {
  const hash = createHash('sha256');
  const buffer = new Uint8Array(READ_BYTES);
  const descriptor = fs.openSync(path, 'r');
  try {
    for (;;) {
      const length = fs.readSync(descriptor, buffer);
      if (length === 0) return hash.digest('hex');
      hash.update(buffer.subarray(0, length));
    }
  } finally {
    fs.closeSync(descriptor);
  }
}

/** The run that run.json describes, with run.json itself among its outputs. A file that is no record describes none. */
export function earlierRunIn(folder: string): EarlierRun | undefined {
  const path = join(folder, RECORD_NAME);
  try {
    const bytes = fs.readFileSync(path);
    const { format, command, failure, outputs } = JSON.parse(bytes.toString()) as RunRecord;
    if (typeof format !== 'number' || typeof command !== 'string') return undefined;
    const itself = { name: RECORD_NAME, size: bytes.length, sha256: createHash('sha256').update(bytes).digest('hex') };
    return { command, good: !failure, outputs: [...outputs.filter(({ name }) => isOutputName(name)), itself] };
  } catch {
    return undefined;
  }
}

/** Tells whether files are as a run wrote them. Each is read once, and again only if it has been touched since. */
export class EditDetector {
  private readonly digests = new Map<string, string>();

  unedited(folder: string, outputs: readonly OutputRecord[]): Set<string> {
    return new Set(outputs.filter((output) => this.isUnedited(folder, output)).map(({ name }) => name));
  }

  private isUnedited(folder: string, { name, size, sha256 }: OutputRecord): boolean {
    const path = join(folder, name);
    const stats = statsOf(path);
    if (!stats?.isFile() || stats.size !== size) return false;
    const key = [path, stats.ino, stats.mtimeMs, stats.ctimeMs].join('\0');
    if (!this.digests.has(key)) this.digests.set(key, sha256Of(path));
    return this.digests.get(key) === sha256;
  }
}

function namesIn(folder: string): string[] {
  try {
    return fs.readdirSync(folder);
  } catch {
    return [];
  }
}

/** Those of the names, and the members of the families of names, that something in the folder already has. */
export function takenNames(folder: string, names: readonly OutputName[]): string[] {
  return names.flatMap((name) => {
    if (typeof name === 'string') return statsOf(join(folder, name)) ? [name] : [];
    const members = namesIn(join(folder, name.folder ?? '')).filter((member) => name.pattern.test(member));
    return members.map((member) => (name.folder ? `${name.folder}/${member}` : member));
  });
}
