// The sources of a mask that the user gives.
import { InputError } from '../../base/errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Triple } from '../box.js';
import { type Cube, readBox } from '../fits/cube.js';
import { link, runsOf } from '../link.js';
import type { Mask } from './mask.js';

const SLAB_VOXELS = 1 << 24;
/** Above this, a float no longer tells one label from the next. */
const HIGHEST_LABEL = 1 << 24;

async function runsByLabel(runtime: Runtime, cube: Cube): Promise<Map<number, number[]>> {
  const [width, height, depth] = cube.size;
  const channels = Math.ceil(SLAB_VOXELS / (width * height));
  const lists = new Map<number, number[]>();
  for (let front = 0; front < depth; front += channels) {
    const values = await readBox(runtime, cube, {
      origin: [0, 0, front],
      size: [width, height, Math.min(channels, depth - front)],
    });
    for (let row = 0; row < values.length / width; row++)
      for (let x = 0; x < width; x++) {
        const label = values[row * width + x];
        if (!(label > 0)) continue;
        if (!Number.isInteger(label) || label >= HIGHEST_LABEL)
          throw new InputError(
            `${cube.source.name}: a mask holds whole numbers below ${HIGHEST_LABEL}, and this has ${label}`,
          );
        const first = x;
        while (x + 1 < width && values[row * width + x + 1] === label) x++;
        if (!lists.has(label)) lists.set(label, []);
        lists.get(label)!.push(front + Math.floor(row / height), row % height, first, x + 1);
      }
  }
  return lists;
}

/** By their numbers: each label is a source, but a mask of ones alone is linked into sources as detections are. */
export async function readGivenMasks(runtime: Runtime, cube: Cube, radius: Triple): Promise<Map<number, Mask>> {
  const lists = await runsByLabel(runtime, cube);
  if (lists.size === 0) throw new InputError(`${cube.source.name}: the mask has no positive voxel in what is searched`);
  if (lists.size > 1 || !lists.has(1))
    return new Map([...lists].sort(([a], [b]) => a - b).map(([label, runs]) => [label, Int32Array.from(runs)]));
  const runs = Int32Array.from(lists.get(1)!);
  const found = { runs, peaks: new Float32Array(runs.length / 4).fill(1) };
  return new Map(link(found, radius).map((detection, n) => [n + 1, runsOf(found, detection)]));
}
