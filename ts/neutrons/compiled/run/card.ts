// Traces rays in isolation on a card. sidecar/programs/instrument.hpp is the other side.
import { compileSource, type LoadedCode } from '../../../formula/kernel.js';
import { runEngine } from '../../../formula/engines.js';
import { sum } from '../../../numeric/linalg.js';
import type { DeviceArray } from '../../../runtime/device-array.js';
import type { Runtime } from '../../../runtime/runtime.js';
import { OWN, PAGE_BYTES, STACK_TOP } from '../layout.js';
import type { CardSource } from '../module/to-cuda.js';
import { addEntries, type ExactSums } from './exact-sums.js';
import type { GivenUp } from './hand.js';
import { type Isolation, type Machine, type Snapshot, treatmentsOf } from './machine.js';

export const MOST_LAUNCHED = 1 << 24;
const SLOTS = 1 << 23;
/** In words of 8 bytes. */
export const VISIT_WORDS = 1 << 24;
/** A slot's sums take 2^31 additions. A launch is short, and makes far fewer than the difference. */
const MOST_EFFECTS = 1 << 30;
const COUNTERS = ['takenSlots', 'visitWords', 'fullAt', 'givenUp', 'deferred', 'gatheredSlots'] as const;
type Counters = Record<(typeof COUNTERS)[number], number>;
const EFFECT_COUNTERS = 256;
const NO_COUNTS: Counters = {
  takenSlots: 0,
  visitWords: 0,
  fullAt: VISIT_WORDS,
  givenUp: 0,
  deferred: 0,
  gatheredSlots: 0,
};
/** For what a ray allocates. */
const SPARE_HEAP_BYTES = 1 << 22;
/** So high that a launch gives each item a thread. */
const COST = 1e6;

const ORDER = ['memory', 'map', 'scratch', 'table', 'gathered', 'visits', 'givenUp', 'waiting', 'counters'] as const;
/** Raw bits. As f64 they would lose the bits of a NaN on the way, and as i64 they would be taken for tallies. */
type Arrays = Record<(typeof ORDER)[number], DeviceArray<'i32'>>;

export interface Launched {
  /** In no order among the rays, but each ray's own in theirs. */
  visits: Uint8Array;
  /** Rising. */
  givenUp: GivenUp[];
}

// These count in words of 8 bytes.
const allocateWords = (runtime: Runtime, count: number): Promise<DeviceArray<'i32'>> =>
  runtime.allocate('i32', 2 * count);
const readWords = async (
  runtime: Runtime,
  array: DeviceArray<'i32'>,
  first: number,
  count: number,
): Promise<ArrayBufferLike> => (await runtime.read(array, 2 * first, 2 * count)).buffer;
const writeWords = (
  runtime: Runtime,
  array: DeviceArray<'i32'>,
  first: number,
  words: ArrayBufferLike,
): Promise<void> => runtime.write(array, new Int32Array(words), 2 * first);

export class Card {
  /** Since the sums were last gathered. */
  private held = { takenSlots: 0, effects: 0 };
  /** For each pass over a launch's rays. */
  private treatments: Uint8Array[] = [];
  private scratchWords = 0;
  private sums: ExactSums = new Map();

  private constructor(
    private readonly runtime: Runtime,
    private readonly program: CardSource,
    private readonly code: LoadedCode,
    private readonly layout: Machine['layout'],
    private readonly arrays: Arrays,
  ) {}

  static async open(
    runtime: Runtime,
    program: CardSource,
    layout: Machine['layout'],
    snapshot: Snapshot,
  ): Promise<Card> {
    const words = (Math.ceil(snapshot.heapEnd / PAGE_BYTES) * PAGE_BYTES + SPARE_HEAP_BYTES) / 8;
    const code = await compileSource(runtime, program.source);
    const arrays = {
      memory: await allocateWords(runtime, words),
      map: await runtime.allocate('i32', words / 2),
      scratch: await runtime.allocate('i32', program.scratchWords),
      table: await allocateWords(runtime, 3 * SLOTS),
      gathered: await allocateWords(runtime, 3 * SLOTS),
      visits: await allocateWords(runtime, VISIT_WORDS),
      givenUp: await allocateWords(runtime, MOST_LAUNCHED),
      waiting: await allocateWords(runtime, 2 * MOST_LAUNCHED),
      counters: await allocateWords(runtime, COUNTERS.length + EFFECT_COUNTERS),
    };
    const { pages, content } = snapshot;
    for (let first = 0, end = 1; first < pages.length; first = end++) {
      while (pages[end] === pages[end - 1] + PAGE_BYTES) end++;
      await writeWords(
        runtime,
        arrays.memory,
        pages[first] / 8,
        content.slice(first * PAGE_BYTES, end * PAGE_BYTES).buffer,
      );
    }
    return new Card(runtime, program, code, layout, arrays);
  }

  /** A thread's words are its stack, the ray's record and the scratch, after one that is unused. */
  async beginStage({ replayed, known }: Isolation, components: number, gates: readonly number[]): Promise<void> {
    const { runtime, arrays, layout, program } = this;
    const scratch = known
      .filter((address) => address < 4 * arrays.memory.length && !program.fixed.has(address))
      .slice(0, program.scratchWords);
    const wordsOf = (start: number, bytes: number): number[] =>
      Array.from({ length: bytes / 8 }, (_, i) => start + 8 * i);
    const own = [
      ...wordsOf(STACK_TOP - program.stackBytes, program.stackBytes),
      ...wordsOf(OWN, layout.ownBytes),
      ...scratch,
    ];
    const pages = new Map<number, Uint16Array>();
    own.forEach((address, i) => {
      const page = address - (address % PAGE_BYTES);
      if (!pages.has(page)) pages.set(page, new Uint16Array(PAGE_BYTES / 8));
      pages.get(page)![(address - page) / 8] = i + 1;
    });
    this.scratchWords = scratch.length;
    await Promise.all([
      ...[...pages].map(([page, slots]) => runtime.write(arrays.map, new Int32Array(slots.buffer), page / 16)),
      runtime.write(
        arrays.scratch,
        Int32Array.from(scratch, (address) => address / 8),
      ),
    ]);
    await this.poke(layout.isIsolated, Uint8Array.of(1));
    this.treatments = [...gates, components].map((gate) => treatmentsOf(components, replayed, gate));
  }

  async trace(first: number, count: number): Promise<Launched> {
    const { runtime, arrays } = this;
    let counted = { ...NO_COUNTS, deferred: count };
    // Each pass reads one half of the waiting list, and writes the other.
    for (const [pass, treatments] of this.treatments.entries()) {
      if (counted.deferred === 0) break;
      const [from, to] = [pass === 0 ? -1 : ((pass - 1) % 2) * MOST_LAUNCHED, (pass % 2) * MOST_LAUNCHED];
      await this.poke(this.layout.treatments, treatments);
      counted = await this.launch(counted.deferred, [0, first, this.scratchWords, from, to], {
        ...counted,
        takenSlots: 0,
        deferred: 0,
      });
    }
    const { visitWords, fullAt, givenUp } = counted;
    const visits = new Uint8Array(await readWords(runtime, arrays.visits, 0, Math.min(visitWords, fullAt)));
    const entries = new BigUint64Array(await readWords(runtime, arrays.givenUp, 0, givenUp)).sort();
    if (this.held.takenSlots > SLOTS / 4 || this.held.effects > MOST_EFFECTS) await this.gather();
    return {
      visits,
      givenUp: Array.from(entries, (entry) => [first + Number(entry >> 32n), Number(entry & 0xffffffffn)]),
    };
  }

  async takeSums(): Promise<ExactSums> {
    await this.gather();
    const { sums } = this;
    this.sums = new Map();
    return sums;
  }

  [Symbol.dispose](): void {
    this.runtime.free(this.arrays, this.code.array);
  }

  private async poke(address: number, bytes: Uint8Array): Promise<void> {
    const first = Math.floor(address / 8);
    const words = await readWords(
      this.runtime,
      this.arrays.memory,
      first,
      Math.ceil((address + bytes.length) / 8) - first,
    );
    new Uint8Array(words).set(bytes, address % 8);
    await writeWords(this.runtime, this.arrays.memory, first, words);
  }

  private async gather(): Promise<void> {
    this.held = { takenSlots: 0, effects: 0 };
    const { gatheredSlots } = await this.launch(SLOTS, [1], NO_COUNTS);
    addEntries(this.sums, new Int32Array(await readWords(this.runtime, this.arrays.gathered, 0, 3 * gatheredSlots)));
  }

  private async launch(items: number, numbers: number[], start: Counters): Promise<Counters> {
    const { runtime, arrays, code } = this;
    const counters = new BigUint64Array(arrays.counters.length / 2);
    counters.set(COUNTERS.map((name) => BigInt(start[name])));
    await writeWords(runtime, arrays.counters, 0, counters.buffer);
    const types = ORDER.map((name) => arrays[name].type);
    await runtime.call(
      {
        ...runEngine,
        inputs: { ...Object.fromEntries(types.entries()), ...runEngine.inputs },
        label: 'neutrons.compiled',
      },
      { key: code.key, items, rows: 1, sums: 0, cost: COST, types, numbers },
      { ...Object.fromEntries(ORDER.map((name, slot) => [slot, arrays[name]])), code: code.array },
    );
    const values = Array.from(new BigUint64Array((await runtime.read(arrays.counters)).buffer), Number);
    const counted = Object.fromEntries(COUNTERS.map((name, i) => [name, values[i]])) as Counters;
    this.held.takenSlots += counted.takenSlots;
    this.held.effects += sum(values.slice(COUNTERS.length));
    return counted;
  }
}
