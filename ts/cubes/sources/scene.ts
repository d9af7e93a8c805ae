// The cube as the work on single sources sees it: any box of it, without its baselines, and with its noise.
import { AnalysisError } from '../../base/errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import {
  type Background,
  gainsIn,
  hasBaselines,
  type Layout,
  standardise,
  type Standardised,
  subtractBaselines,
} from '../background/model.js';
import { type Block, type Box, placeIn, type Stamp, volume } from '../box.js';
import type { Input } from '../input.js';
import type { NoiseShape } from '../noise-shape.js';
import { streamBoxes, type Voxels } from '../sections.js';

export interface Scene {
  runtime: Runtime;
  input: Input;
  background: Background;
  shape: NoiseShape;
}

/** A source's box is held whole while it is worked on. */
const MAX_SOURCE_VOXELS = 1 << 27;

/** The same scene with more stamps, such as those that take a source's own baseline off. */
export const withStamps = (scene: Scene, stamps: readonly Stamp[]): Scene => ({
  ...scene,
  input: { ...scene.input, stamps: [...scene.input.stamps, ...stamps] },
});

async function withVoxels<Value>(
  { runtime, input }: Scene,
  box: Box,
  use: (voxels: Voxels) => Promise<Value>,
  staysUnchanged?: (box: Box) => boolean,
): Promise<Value> {
  if (volume(box.size) > MAX_SOURCE_VOXELS)
    throw new AnalysisError(
      `a detection spans ${box.size.join(' × ')} voxels, too many to measure. If it is an artefact, flag it or give --max-size.`,
    );
  const values: Value[] = [];
  for await (const voxels of streamBoxes(runtime, input, [box], staysUnchanged)) values.push(await use(voxels));
  return values[0];
}

/** Stays on the backend. */
export const standardisedBox = (scene: Scene, box: Box, layout?: Layout): Promise<Standardised> =>
  withVoxels(
    scene,
    box,
    (voxels) => standardise(scene.runtime, scene.background, voxels, layout),
    () => !hasBaselines(scene.background, box),
  );

/** In units of each voxel's noise, with 0 for no data. */
export async function readStandardised(scene: Scene, box: Box): Promise<Block> {
  using arrays = await standardisedBox(scene, box);
  return { origin: box.origin, size: box.size, values: await scene.runtime.read(arrays.signal, 0, volume(box.size)) };
}

/** In the cube's unit, with NaN for blank and flagged voxels. */
export interface Cleaned extends Block {
  sigmaAt(x: number, y: number, z: number): number;
}

export function readCleaned(scene: Scene, box: Box): Promise<Cleaned> {
  const { runtime, background, shape } = scene;
  const { origin, size } = box;
  return withVoxels(scene, box, async (voxels) => {
    await subtractBaselines(runtime, background, voxels);
    const [values, roots] = await Promise.all([runtime.read(voxels.values), runtime.read(voxels.weights)]);
    const gains = gainsIn(background, box);
    function sigmaAt(x: number, y: number, z: number): number {
      const k = z - origin[2];
      const root = roots.length > 0 ? roots[placeIn(box, x, y, z)] : 1;
      const pixelGain = gains[2 * size[2] + placeIn(box, x, y, origin[2] + gains[size[2] + k])];
      return shape.unit / (gains[k] * pixelGain * root);
    }
    return { origin, size, values, sigmaAt };
  });
}
