// A cube that fits the backend is read into it once, as the search comes back to each voxel several times.
import type { AnalysisContext } from '../job/analysis.js';
import { range } from '../numeric/linalg.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Box, volume } from './box.js';
import { storeEngine } from './engines.js';
import { readFactor } from './fits/cube.js';
import type { HeldCube, Input } from './input.js';
import { streamBoxes } from './sections.js';

/** The voxels that are read at once: many on a card, and on a CPU as many as stay in its cache. */
const slabVoxels = (runtime: Runtime): number => (runtime.backend === 'cuda' ? 1 << 26 : 1 << 20);

/** Weighted and flagged. Undefined if it does not fit in so many bytes. */
export async function holdCube(
  { runtime, progress }: AnalysisContext,
  input: Input,
  room: number,
): Promise<(HeldCube & Disposable) | undefined> {
  const { size } = input.cube;
  const cubes = input.weights ? [input.cube, input.weights.cube] : [input.cube];
  const bytes = 4 * cubes.length * volume(size);
  // A slab of channels is spread over the whole of a file that has its spectral axis first.
  if (bytes > room || cubes.some((cube) => cube.order[2] === 0 && volume(size) > 1 << 24)) return undefined;
  const perChannel = size[0] * size[1] * readFactor(input.cube, { origin: [0, 0, 0], size });
  const channels = Math.ceil(slabVoxels(runtime) / perChannel);
  const slabs = range(Math.ceil(size[2] / channels)).map((k): Box => ({
    origin: [0, 0, k * channels],
    size: [size[0], size[1], Math.min(channels, size[2] - k * channels)],
  }));
  const arrays: DeviceArray<'f32'>[] = [];
  try {
    arrays.push(await runtime.allocate('f32', volume(size)));
    arrays.push(await runtime.allocate('f32', input.weights ? volume(size) : 0));
    for await (const { box, values, weights } of streamBoxes(runtime, input, slabs)) {
      for (const [n, slab] of [values, weights].entries())
        if (slab.length > 0)
          await runtime.call(storeEngine, { whole: size, ...box }, { cube: arrays[n], values: slab });
      progress('reading', box.origin[2] + box.size[2], size[2]);
    }
  } catch (error) {
    runtime.free(arrays);
    throw error;
  }
  return runtime.own({ values: arrays[0], weights: arrays[1], bytes });
}
