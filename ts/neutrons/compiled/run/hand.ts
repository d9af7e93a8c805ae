// What one thread does for a run. The first thread also leads: it has the machine whose state becomes the result.
import { audit, type Schedule } from './audit.js';
import type { ExactSums } from './exact-sums.js';
import { type InputReader, type Isolation, Machine, type Snapshot, type Traces } from './machine.js';
import type { Outcome } from './outcome.js';

export interface Modules {
  plain: WebAssembly.Module;
  guarded: WebAssembly.Module;
  components: number;
}

/** A ray that a card gave up, and how many of its sums and records the card had made. */
export type GivenUp = [ray: number, effects: number];

export class Hand {
  private leading!: Machine;
  private isolated!: Machine;
  private snapshot!: Snapshot;

  constructor(
    private readonly modules: Modules,
    private readonly readInput: InputReader,
  ) {}

  /** Runs INITIALIZE. */
  start(words: string[], seed: number, rays: number): { rays: number; layout: Machine['layout'] } {
    this.leading = this.machine('plain');
    return { rays: this.leading.start(words, seed, rays), layout: this.leading.layout };
  }

  traceInOrder(first: number, count: number): void {
    this.leading.trace(first, count);
  }

  /** The state that rays in isolation start from. */
  keepState(): Snapshot {
    return this.leading.snapshot();
  }

  backToKeptState(): void {
    this.leading = this.machine('plain').restore(this.snapshot);
  }

  replay(visits: Uint8Array): number {
    return this.leading.replay(visits);
  }

  finish(sums?: ExactSums): Outcome {
    return this.leading.finish(sums);
  }

  /** Forgets the rays that it has traced in isolation. */
  join(snapshot: Snapshot): void {
    this.snapshot = snapshot;
    this.isolated = this.machine('guarded').restore(snapshot);
  }

  /** Its machine must have no sums. */
  audit(rays: number[], before: { replayed: number[]; known: number[] }): Schedule {
    return audit({ fresh: () => this.machine('plain').restore(this.snapshot), isolated: this.isolated }, rays, before);
  }

  beginStage(isolation: Isolation): void {
    this.isolated.isolate(isolation);
  }

  traceApart(first: number, count: number): Traces {
    this.isolated.trace(first, count);
    return this.isolated.takeTraces();
  }

  traceAgain(rays: GivenUp[]): Traces {
    for (const [ray, effects] of rays) this.isolated.trace(ray, 1, effects);
    return this.isolated.takeTraces();
  }

  endings(): number[] {
    return this.isolated.endings();
  }

  takeSums(): ExactSums {
    return this.isolated.takeSums();
  }

  private machine(kind: 'plain' | 'guarded'): Machine {
    return new Machine(this.modules[kind], this.modules.components, this.readInput);
  }
}
