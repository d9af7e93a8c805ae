// Sidecars that outlive their jobs, so that a long-lived process starts a card once.
import { BackendError } from '../../base/errors.js';
import { Channel, type Leftovers, type Transport } from '../protocol.js';
import { Runtime } from '../runtime.js';
import type { SidecarKind } from './node-location.js';
import { connectSidecar, openSidecar, type SidecarOptions, SidecarTransport } from './node.js';

/** An idle sidecar holds on to the card's memory that its jobs used, so it leaves after this long. */
const IDLE_MS = 5 * 60_000;
/** A sidecar never unloads a compiled model, so it is replaced after this many jobs. */
const MOST_JOBS = 250;

interface Sidecar {
  /** What it was started with. */
  key: string;
  transport: Transport;
  jobs: number;
}

class WarmSidecars {
  private isKeeping = false;
  private readonly idle = new Map<Sidecar, NodeJS.Timeout>();

  /** From now on, closing a runtime keeps its sidecar for the next. */
  keep(): void {
    this.isKeeping = true;
  }

  /** Ends those that are idle. */
  dismiss(): void {
    for (const sidecar of this.idle.keys()) void this.take(sidecar).transport.close();
  }

  async open(kind: SidecarKind, options: SidecarOptions): Promise<Runtime> {
    if (!this.isKeeping) return openSidecar(kind, options);
    const { signal, ...settings } = options;
    signal?.throwIfAborted();
    const key = JSON.stringify([kind, settings.threads, settings.device]);
    const warm = [...this.idle.keys()].find((sidecar) => sidecar.key === key);
    if (warm) {
      // It may have died meanwhile, or hold arrays that a failed job asked for at its very end.
      const runtime = await Runtime.connect(this.lend(this.take(warm), signal)).catch(() => undefined);
      if (runtime?.info.arrays === 0) return runtime;
      await warm.transport.close();
      signal?.throwIfAborted();
    }
    // Sidecars for other numbers of threads would only pile up on the card.
    if (settings.device === undefined) this.dismiss();
    return connectSidecar(kind, () =>
      this.lend({ key, transport: new SidecarTransport(kind, settings), jobs: 0 }, signal),
    );
  }

  private take(sidecar: Sidecar): Sidecar {
    clearTimeout(this.idle.get(sidecar));
    this.idle.delete(sidecar);
    return sidecar;
  }

  /** A transport for one job. Once it is closed, what the job has left running cannot reach the sidecar. */
  private lend(sidecar: Sidecar, signal?: AbortSignal): Transport {
    const { transport } = sidecar;
    let isOpen = true;
    // Only the end of its process stops a launch.
    const stop = (): void => void transport.close();
    signal?.addEventListener('abort', stop);
    return {
      readsFiles: transport.readsFiles,
      exchange: (...parts) =>
        isOpen ? transport.exchange(...parts) : Promise.reject(new BackendError('the runtime is closed')),
      close: async (leftovers?: Leftovers) => {
        if (!isOpen) return;
        isOpen = false;
        signal?.removeEventListener('abort', stop);
        if (!leftovers || leftovers.hasFaulted || signal?.aborted || ++sidecar.jobs >= MOST_JOBS)
          return transport.close();
        const channel = new Channel(transport);
        for (const handle of leftovers.handles) channel.submit({ op: 'free', handle }).catch(() => {});
        this.idle.set(sidecar, setTimeout(() => void this.take(sidecar).transport.close(), IDLE_MS).unref());
      },
    };
  }
}

export const warmSidecars = new WarmSidecars();
