// The threads that run a compiled instrument. None of its code runs on the main one, so a loop without end can be stopped.
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import type { Hand, Modules } from './hand.js';
import { Stop } from './machine.js';

export interface WorkerData {
  modules: Modules;
  inputs: MessagePort;
  isAnswered: Int32Array;
}

export interface Request {
  method: keyof Hand;
  values: unknown[];
}

export interface Reply {
  value?: unknown;
  stop?: ConstructorParameters<typeof Stop>;
}

/** Calls a method of one thread's hand. Calls are answered in order. */
export type Remote = <Name extends keyof Hand>(
  method: Name,
  ...values: Parameters<Hand[Name]>
) => Promise<ReturnType<Hand[Name]>>;

export class Crew {
  private readonly remotes: Remote[] = [];
  private readonly endings: ((reason: unknown) => void)[] = [];
  private readonly cancel = (): void => this.end(this.signal.reason);

  constructor(
    private readonly modules: Modules,
    private readonly threads: number,
    private readonly readInput: (name: string) => Promise<Uint8Array | undefined>,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', this.cancel);
  }

  get leader(): Remote {
    return (this.remotes[0] ??= this.startThread());
  }

  /** With the leader first. The others start when they are first needed. */
  get all(): Remote[] {
    while (this.remotes.length < this.threads) this.remotes.push(this.startThread());
    return this.remotes;
  }

  [Symbol.dispose](): void {
    this.signal.removeEventListener('abort', this.cancel);
    this.end(new Error('the run has ended'));
  }

  private end(reason: unknown): void {
    for (const ending of this.endings) ending(reason);
  }

  private startThread(): Remote {
    this.signal.throwIfAborted();
    const [{ port1: names, port2: inputs }, isAnswered] = [
      new MessageChannel(),
      new Int32Array(new SharedArrayBuffer(4)),
    ];
    const workerData: WorkerData = { modules: this.modules, inputs, isAnswered };
    const worker = new Worker(new URL('node-worker.js', import.meta.url), {
      workerData,
      transferList: [inputs],
      execArgv: [],
    });
    const waiting: { done(value: never): void; fail(reason: unknown): void }[] = [];
    let ended: { reason: unknown } | undefined;
    this.endings.push((reason) => {
      ended ??= { reason };
      for (const { fail } of waiting.splice(0)) fail(ended.reason);
      names.close();
      void worker.terminate();
    });
    worker.on('error', (error) => this.end(error));
    worker.on('message', ({ value, stop }: Reply) => {
      const call = waiting.shift();
      if (stop) call?.fail(new Stop(...stop));
      else call?.done(value as never);
    });
    const answer = (bytes?: Uint8Array): void => {
      names.postMessage(bytes);
      Atomics.store(isAnswered, 0, 1);
      Atomics.notify(isAnswered, 0);
    };
    names.on('message', (name: string) => this.readInput(name).then(answer, (error: unknown) => this.end(error)));
    return (method, ...values) =>
      new Promise((done, fail) => {
        if (ended) return fail(ended.reason);
        waiting.push({ done, fail });
        worker.postMessage({ method, values } satisfies Request);
      });
  }
}
