// The page's side of the worker in job.ts. The worker stays from job to job, with what it has compiled.
import type { Progress } from '../job/options.js';
import type { Calls, JobMessage } from './job.js';

export class Cancelled extends Error {}

export class JobClient {
  private worker?: Worker;
  private lastId = 0;
  private readonly waiting = new Map<number, { resolve(value: never): void; reject(error: Error): void }>();

  constructor(private readonly listener: { onProgress(progress: Progress): void; onWarning(message: string): void }) {}

  call<Name extends keyof Calls>(name: Name, argument: Parameters<Calls[Name]>[0]): ReturnType<Calls[Name]> {
    const id = ++this.lastId;
    (this.worker ??= this.start()).postMessage({ id, name, argument });
    return new Promise((resolve, reject) => this.waiting.set(id, { resolve, reject })) as ReturnType<Calls[Name]>;
  }

  /** Ends the worker, as nothing else stops an engine at once. */
  stop(reason: Error = new Cancelled()): void {
    this.worker?.terminate();
    this.worker = undefined;
    for (const { reject } of this.waiting.values()) reject(reason);
    this.waiting.clear();
  }

  private start(): Worker {
    const worker = new Worker(new URL('./job.js', import.meta.url), { type: 'module' });
    worker.onerror = ({ message }) => this.stop(new Error(message || 'The analysis could not be loaded.'));
    worker.onmessage = ({ data }: MessageEvent<JobMessage>) => {
      if (worker !== this.worker) return;
      if ('progress' in data) return this.listener.onProgress(data.progress);
      if ('warning' in data) return this.listener.onWarning(data.warning);
      const waiter = this.waiting.get(data.id);
      this.waiting.delete(data.id);
      if (data.error === undefined) waiter?.resolve(data.value as never);
      else waiter?.reject(new Error(data.error));
    };
    return worker;
  }
}
