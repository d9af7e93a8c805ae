// A cube that fits a card stays there after its first reading, so that its file is read only once.
import type { DeviceArray } from '../runtime/device-array.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Box, volume } from './box.js';
import { fetchEngine, storeEngine } from './engines.js';
import type { Cube } from './fits/cube.js';

/** Of a card's memory. The rest is for filtering. */
const SHARE = 0.5;

export class HeldCubes {
  /** Set once every voxel has been stored. */
  isFull = false;

  private constructor(
    private readonly runtime: Runtime,
    private readonly arrays: Map<Cube, DeviceArray<'f32'>>,
    readonly bytes: number,
  ) {}

  /** Undefined if they do not fit. WebAssembly gains nothing, as it reads the page cache as fast as its own memory. */
  static async on(runtime: Runtime, cubes: readonly Cube[], memory: number): Promise<HeldCubes | undefined> {
    const bytes = 4 * cubes.length * volume(cubes[0].size);
    if (runtime.backend === 'wasm' || bytes > SHARE * memory) return undefined;
    const arrays = new Map<Cube, DeviceArray<'f32'>>();
    for (const cube of cubes) arrays.set(cube, await runtime.allocate('f32', volume(cube.size)));
    return new HeldCubes(runtime, arrays, bytes);
  }

  async store(cube: Cube, box: Box, values: DeviceArray<'f32'>): Promise<void> {
    await this.runtime.call(storeEngine, { whole: cube.size, ...box }, { cube: this.arrays.get(cube)!, values });
  }

  async fetch(cube: Cube, { origin, size }: Box): Promise<DeviceArray<'f32'>> {
    const params = { whole: cube.size, origin, size };
    return (await this.runtime.call(fetchEngine, params, { cube: this.arrays.get(cube)! })).values;
  }

  [Symbol.dispose](): void {
    this.runtime.free([...this.arrays.values()]);
  }
}
