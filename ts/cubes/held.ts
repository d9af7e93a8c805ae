// A cube that fits the backend is read into it once, as the search comes back to each voxel several times.
import type { AnalysisContext } from '../job/analysis.js';
import { range } from '../numeric/linalg.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Box, volume } from './box.js';
import { fetchEngine, storeEngine } from './engines.js';
import { type Cube, readFactor, startReading } from './fits/cube.js';

/** The voxels that are read at once: many on a card, and on a CPU as many as stay in its cache. */
const slabVoxels = (runtime: Runtime): number => (runtime.backend === 'cuda' ? 1 << 26 : 1 << 20);

export class HeldCubes {
  private readonly arrays = new Map<Cube, DeviceArray<'f32'>>();

  private constructor(
    private readonly runtime: Runtime,
    readonly bytes: number,
  ) {}

  /** Undefined if they do not fit. They are all of one size. */
  static async read(context: AnalysisContext, cubes: readonly Cube[], room: number): Promise<HeldCubes | undefined> {
    const bytes = 4 * cubes.length * volume(cubes[0].size);
    // A slab of channels is spread over the whole of a file that has its spectral axis first.
    if (bytes > room || cubes.some((cube) => cube.order[2] === 0 && volume(cube.size) > 1 << 24)) return undefined;
    const held = new HeldCubes(context.runtime, bytes);
    try {
      for (const cube of cubes) await held.load(context, cube);
    } catch (error) {
      held[Symbol.dispose]();
      throw error;
    }
    return held;
  }

  private async load({ runtime, progress }: AnalysisContext, cube: Cube): Promise<void> {
    const [width, height, depth] = cube.size;
    const array = await runtime.allocate('f32', volume(cube.size));
    this.arrays.set(cube, array);
    const perChannel = width * height * readFactor(cube, { origin: [0, 0, 0], size: cube.size });
    const channels = Math.ceil(slabVoxels(runtime) / perChannel);
    const slabs = range(Math.ceil(depth / channels)).map((k): Box => ({
      origin: [0, 0, k * channels],
      size: [width, height, Math.min(channels, depth - k * channels)],
    }));
    let next = startReading(runtime, cube, slabs[0]);
    for (const [n, slab] of slabs.entries()) {
      using read = runtime.own({ values: await next() });
      if (n + 1 < slabs.length) next = startReading(runtime, cube, slabs[n + 1]);
      await runtime.call(storeEngine, { whole: cube.size, ...slab }, { cube: array, values: read.values });
      progress('reading', n + 1, slabs.length);
    }
  }

  has(cube: Cube): boolean {
    return this.arrays.has(cube);
  }

  async fetch(cube: Cube, { origin, size }: Box): Promise<DeviceArray<'f32'>> {
    const params = { whole: cube.size, origin, size };
    return (await this.runtime.call(fetchEngine, params, { cube: this.arrays.get(cube)! })).values;
  }

  [Symbol.dispose](): void {
    this.runtime.free([...this.arrays.values()]);
  }
}
