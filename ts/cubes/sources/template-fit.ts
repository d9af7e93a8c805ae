// Matches templates to the cube.
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Box, type Triple, triple } from '../box.js';
import { latticeMeansEngine } from '../engines.js';
import { fitTemplateEngine } from './engines.js';
import { allRuns, type Mask } from './mask.js';
import { type Scene, standardisedBox } from './scene.js';
import { phaseOf, type Place, tablesOf, type Template, type TemplateFamily } from './template.js';

/** Only where neighbouring pixels share their noise, over this many, is it certain that they would share a signal. */
const SHARED_NOISE = 0.9;

type Tables = { weights: DeviceArray<'f32'> } & Record<'spots' | 'profiles' | 'units', DeviceArray<'f64'>>;

/** Holds a family of templates on a backend. */
export class TemplateFitter {
  private constructor(
    private readonly runtime: Runtime,
    readonly family: TemplateFamily,
    private readonly tables: Tables,
  ) {}

  static async of(runtime: Runtime, family: TemplateFamily): Promise<TemplateFitter> {
    const tables = tablesOf(family);
    return new TemplateFitter(runtime, family, {
      weights: await runtime.upload('f32', tables.weights),
      spots: await runtime.upload('f64', tables.spots),
      profiles: await runtime.upload('f64', tables.profiles),
      units: await runtime.upload('f64', tables.units),
    });
  }

  /** The best template for a source of a sign at a place, by the voxels of a box. A spike has an S/N of 0. */
  async fit(
    scene: Scene,
    box: Box,
    { sign, place }: { sign: number; place: Triple },
    hidden: readonly Mask[],
  ): Promise<Template> {
    using arrays = await standardisedBox(scene, box);
    const params = { ...box, place, sign, refusesSpikes: scene.shape.skyLength(0) >= SHARED_NOISE };
    const inputs = { ...arrays, ...this.tables, hidden: allRuns(hidden) };
    const best = await this.runtime.call(fitTemplateEngine, params, inputs);
    const [x, y, z] = best.centre;
    const { sigma, snr, bonus } = best;
    const { spots, profiles } = this.family;
    const shear = [best.shear[0], best.shear[1]] as const;
    return { x, y, z, spot: spots[best.spot], profile: profiles[best.profile], shear, sigma, snr, bonus };
  }

  [Symbol.dispose](): void {
    this.runtime.free(this.tables);
  }
}

type Weights = { start: number; weights: Float32Array };
const ONE_CHANNEL: Weights = { start: 0, weights: Float32Array.of(1) };

/** The means of a box's standardised voxels under a spot and a line, at places `step` apart. 0 where there is no data. */
export async function meansUnder(
  scene: Scene,
  box: Box,
  { x, y, z, spot, profile = ONE_CHANNEL }: Place & { z: number; profile?: Weights },
  { step, count }: Record<'step' | 'count', Triple>,
): Promise<Float32Array> {
  const lines = [spot.lines[phaseOf(x)], spot.lines[phaseOf(y)], profile];
  const first = triple((i) => Math.floor([x, y, z][i]) + lines[i].start - box.origin[i]);
  const [across, down, along] = lines.map(({ weights }) => weights);
  using arrays = await standardisedBox(scene, box);
  const params = { size: box.size, first, step, count };
  return (await scene.runtime.evaluate(latticeMeansEngine, params, { ...arrays, across, down, along })).means;
}
