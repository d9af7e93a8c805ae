// Arrays that several devices hold: copies of one device's inputs, and the gathering of what each has added.
import { sum } from '../numeric/linalg.js';
import type { DeviceArray, ElementType, HostArray } from './device-array.js';
import { bytesOf, usableBytes } from './memory.js';
import type { Runtime } from './runtime.js';

type Arrays = Record<string, DeviceArray>;

/** An array and the device that holds it. */
export type Held<T extends ElementType = ElementType> = readonly [Runtime, DeviceArray<T>];

/** Elements that pass through the host at a time. Records of two, three or four are never cut. */
const PIECE = 3 << 21;

export async function mapArrays<A extends Arrays>(
  arrays: A,
  make: (array: DeviceArray) => Promise<DeviceArray>,
): Promise<A> {
  const entries = Object.entries(arrays).map(async ([name, array]) => [name, await make(array)]);
  return Object.fromEntries(await Promise.all(entries));
}

export const copyTo = async (runtime: Runtime, [from, array]: Held): Promise<DeviceArray> =>
  runtime.upload(array.type, await from.read(array));

/** Brings other devices' arrays of the same length into the first. `combine` changes a piece of that in place. */
export async function gatherInto<T extends ElementType>(
  [runtime, array]: Held<T>,
  others: readonly Held<T>[],
  combine: (into: HostArray<T>, from: HostArray<T>) => void,
): Promise<void> {
  for (let first = 0; others.length > 0 && first < array.length; first += PIECE) {
    const count = Math.min(PIECE, array.length - first);
    const [into, ...rest] = await Promise.all(
      [[runtime, array] as const, ...others].map(([holder, own]) => holder.read(own, first, count)),
    );
    for (const from of rest) combine(into, from);
    await runtime.write(array, into, first);
  }
}

/** Lets further devices share work on constant arrays of the first. Each is copied when first needed, and kept. */
export class Mirror {
  /** For each further device, by the original. */
  private readonly copies = new Map<Runtime, Map<DeviceArray, Promise<DeviceArray>>>();
  private readonly runtime: Runtime;

  constructor([first, ...further]: readonly Runtime[]) {
    this.runtime = first;
    for (const runtime of further) this.copies.set(runtime, new Map());
  }

  /**
   * Cuts `items` into a run for each device that has room for the arrays and `scratch` bytes more, and gives the runs'
   * results in order. An item's result must not depend on the others in its run.
   */
  async split<Item, A extends Arrays, Result>(
    items: readonly Item[],
    arrays: A,
    scratch: number,
    work: (runtime: Runtime, some: readonly Item[], arrays: A) => Promise<Result>,
  ): Promise<Result[]> {
    const roomy = [...this.copies].filter(([runtime, held]) => {
      const needed = [...new Set([...held.keys(), ...Object.values(arrays)])];
      return scratch + sum(needed.map(bytesOf)) <= usableBytes(runtime);
    });
    const used = roomy.slice(0, Math.max(0, items.length - 1));
    const edge = (run: number): number => Math.ceil((run * items.length) / (used.length + 1));
    const copying = used.map(([runtime, held]) =>
      mapArrays(arrays, (array) => {
        if (!held.has(array)) held.set(array, copyTo(runtime, [this.runtime, array]));
        return held.get(array)!;
      }),
    );
    // In one message with the first device's work, the reading of its arrays would wait for that.
    const own = [arrays, ...(used.length > 0 ? await Promise.all(copying) : [])];
    const runtimes = [this.runtime, ...used.map(([runtime]) => runtime)];
    return Promise.all(runtimes.map((runtime, i) => work(runtime, items.slice(edge(i), edge(i + 1)), own[i])));
  }

  /** Frees arrays of the first device, and their copies. */
  free(...arrays: DeviceArray[]): void {
    this.runtime.free(arrays);
    for (const [runtime, held] of this.copies)
      for (const array of arrays) {
        // A copy that failed has said so to its user.
        held.get(array)?.then(
          (copy) => runtime.free(copy),
          () => {},
        );
        held.delete(array);
      }
  }
}
