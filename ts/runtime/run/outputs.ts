// Gathers a run's files, with their digests, in a folder or in memory.
import { sha256 } from './digest.js';
import type { OutputFolder } from './host.js';
import { isOutputName, type OutputRecord } from './record.js';

export class Outputs {
  /** What the caller gets back. */
  readonly kept: Record<string, Uint8Array> = {};
  private readonly records = new Map<string, Promise<OutputRecord>>();
  private closed = false;

  constructor(private readonly folder?: OutputFolder) {}

  async add(name: string, content: Uint8Array | string, keep: boolean): Promise<void> {
    if (this.closed) throw new Error(`${name} was written after its run had ended`);
    if (!isOutputName(name) || this.records.has(name)) throw new Error(`an output cannot be named "${name}"`);
    const bytes = typeof content === 'string' ? new TextEncoder().encode(content) : content;
    if (keep) this.kept[name] = bytes;
    const record = Promise.all([sha256(bytes), this.folder?.write(name, bytes)]).then(([digest]) => ({
      name,
      size: bytes.length,
      sha256: digest,
    }));
    this.records.set(name, record);
    await record;
  }

  list(): Promise<OutputRecord[]> {
    return Promise.all([...this.records.keys()].sort().map((name) => this.records.get(name)!));
  }

  /** Waits for writes under way, then removes what is not committed. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.allSettled(this.records.values());
    this.folder?.discard();
  }
}
