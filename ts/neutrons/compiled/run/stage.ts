// Traces a range of rays in isolation, on the threads or on a card, while the leader replays their visits in order.
import { concatenate } from '../../../base/bytes.js';
import { range } from '../../../numeric/linalg.js';
import { type Card, MOST_LAUNCHED, VISIT_WORDS } from './card.js';
import { MOST_WITNESSES, Stop, type Traces } from './machine.js';
import type { Crew, Remote } from './node-crew.js';

/** A card that gives up more of a launch than this only slows the threads down. */
const MOST_GIVEN_UP = 0.5;

/** Sizes tasks by how long the earlier ones took. Their sizes do not change the result. */
export class Pace {
  /** `seconds` is how long a task should take. */
  private constructor(
    public size: number,
    private readonly least: number,
    public most: number,
    private readonly seconds: number,
  ) {}

  static ofThread(): Pace {
    return new Pace(16, 1, 1 << 24, 0.1);
  }

  /** A launch lasts as long as its longest ray, so one that does not fill the card is no quicker. */
  static ofCard(): Pace {
    return new Pace(1 << 16, 1 << 16, MOST_LAUNCHED, 1);
  }

  async timed<T>(count: number, task: Promise<T>): Promise<T> {
    const started = performance.now();
    const result = await task;
    const fitting = (count * this.seconds * 1000) / (performance.now() - started + 0.1);
    if (count >= this.size || fitting < this.size)
      this.size = Math.ceil(Math.min(Math.max(fitting, this.least), 16 * this.size, this.most));
    return result;
  }
}

export interface Staging {
  crew: Crew;
  visitBytes: number;
  advance(done: number): void;
}

/** A visit starts with its ray's number. The sort is stable. */
function inRayOrder(visits: Uint8Array, visitBytes: number): Uint8Array {
  const words = new Uint32Array(visits.buffer, visits.byteOffset, visits.length / 4);
  const rays = Float64Array.from(
    { length: visits.length / visitBytes },
    (_, i) => words[(i * visitBytes) / 4] + 0x100000000 * words[(i * visitBytes) / 4 + 1],
  );
  const sorted = new Uint8Array(visits.length);
  range(rays.length)
    .sort((a, b) => rays[a] - rays[b])
    .forEach((from, to) => sorted.set(visits.subarray(from * visitBytes, (from + 1) * visitBytes), to * visitBytes));
  return sorted;
}

export class Stage {
  private readonly found: Traces['witnesses'] = [];
  private replayed: Promise<void> = Promise.resolve();
  /** The rays that a card left to the threads. */
  givenUp = 0;

  /** `next` is the first ray that no task has taken. */
  constructor(
    private readonly staging: Staging,
    public next: number,
    private readonly end: number,
  ) {}

  async onThreads(pace: Pace): Promise<void> {
    const { all } = this.staging.crew;
    const work = async (thread: Remote): Promise<void> => {
      // A thread goes on once its last task but one is replayed, so the line for the leader stays short.
      for (let earlier = Promise.resolve(); this.next < this.end;) {
        const [first, count] = this.take(Math.min(pace.size, Math.ceil((this.end - this.next) / all.length) + 16));
        const task = pace.timed(count, thread('traceApart', first, count));
        const replayed = this.queue(task, first + count);
        await Promise.all([task, earlier]);
        earlier = replayed;
      }
    };
    await this.settled(all.map(work));
  }

  /** Ends early if the card gives too many rays up. */
  async onCard(card: Card, pace: Pace): Promise<void> {
    const work = async (): Promise<void> => {
      for (let isOfUse = true; isOfUse && this.next < this.end;) {
        const [first, count] = this.take(pace.size);
        const { visits, givenUp } = await pace.timed(count, card.trace(first, count));
        // The next launch's visits should fill half of the card's buffer at most.
        pace.most = Math.ceil(Math.min(MOST_LAUNCHED, (count * 4 * VISIT_WORDS) / (visits.length + 1)));
        pace.size = Math.min(pace.size, pace.most);
        this.givenUp += givenUp.length;
        isOfUse = givenUp.length <= MOST_GIVEN_UP * count;
        const earlier = this.replayed;
        void this.queue(this.withThreads(visits, givenUp), first + count);
        await earlier;
      }
    };
    await this.settled([work()]);
  }

  /** For each component, the first rays in which it changed an unknown word. They do not depend on the threads. */
  witnesses(): number[] {
    const byComponent = new Map<number, number[]>();
    for (const { component, ray } of this.found)
      byComponent.set(component, [...(byComponent.get(component) ?? []), ray]);
    return [...byComponent.values()].flatMap((rays) => rays.sort((a, b) => a - b).slice(0, MOST_WITNESSES));
  }

  private take(most: number): [number, number] {
    const [first, count] = [this.next, Math.min(most, this.end - this.next)];
    this.next += count;
    return [first, count];
  }

  private async withThreads(visits: Uint8Array, givenUp: [number, number][]): Promise<Traces> {
    const { crew, visitBytes } = this.staging;
    const share = Math.ceil(givenUp.length / crew.all.length);
    const parts = await Promise.all(
      crew.all
        .filter((_, i) => i * share < givenUp.length)
        .map((thread, i) => thread('traceAgain', givenUp.slice(i * share, (i + 1) * share))),
    );
    const all = concatenate([visits, ...parts.flatMap((part) => part.visits)]);
    return { visits: [inRayOrder(all, visitBytes)], scratch: [], witnesses: parts.flatMap((part) => part.witnesses) };
  }

  /** Puts a task in line for the leader, and resolves once it is replayed. */
  private queue(task: Promise<Traces>, end: number): Promise<void> {
    this.replayed = Promise.all([task, this.replayed]).then(async ([{ visits, witnesses }]) => {
      this.found.push(...witnesses);
      const unsteady =
        visits.some(({ length }) => length > 0) && (await this.staging.crew.leader('replay', concatenate(visits)));
      if (unsteady) throw new Stop('depends on earlier rays', unsteady);
      this.staging.advance(end);
    });
    this.replayed.catch(() => (this.next = this.end));
    return this.replayed;
  }

  /** No work is left under way when this throws. */
  private async settled(work: Promise<void>[]): Promise<void> {
    const outcomes = await Promise.allSettled(work);
    await this.replayed;
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }
}
