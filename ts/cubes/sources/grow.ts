// Grows a mask shell by shell, for as long as the shells hold flux.
import { type Box, grown, perAxis } from '../box.js';
import { growMaskEngine } from './engines.js';
import { allRuns, boxOfMask, Canvas, type Growth, type Mask, typicalDepth } from './mask.js';
import { correlationsFor } from './mask-noise.js';
import { type Scene, standardisedBox } from './scene.js';

/** A shell along the band is this share of the channels that the mask has in a typical pixel. */
const BAND_SHELL = 0.12;
/** The box has room for so many shells at first, and for this many times more whenever the mask outgrows it. */
const ROOM = { shells: 2, factor: 2.5 };

export interface GrowthRequest {
  sign: number;
  /** The masks of other sources near a box. */
  othersNear(box: Box): readonly Mask[];
  /** The brightness of sidelobes, in standardised voxels: a shell may follow one all the way round. */
  floor: number;
  /** The channels that the baseline here was fitted to. */
  baselineChannels: number;
  /** Whether the mask is known to stop short of the source's skirt. */
  isCore?: boolean;
  /** In place of the shells. */
  fixed?: Growth;
}

/** Outside the masks of other sources. */
export function grownBy({ input }: Scene, mask: Mask, growth: Growth, othersNear: GrowthRequest['othersNear']): Mask {
  const box = grown(boxOfMask(mask), perAxis([growth[0], Math.max(growth[1], growth[2])]), input.cube.size);
  const canvas = new Canvas(box).paint(mask, 1).paint(allRuns(othersNear(box)), 2);
  return canvas.paint(mask, 1, growth).maskOf(1);
}

export async function growMask(scene: Scene, mask: Mask, request: GrowthRequest): Promise<Mask> {
  const { sign, othersNear, floor, baselineChannels, isCore = false, fixed } = request;
  if (fixed) return grownBy(scene, mask, fixed, othersNear);
  const { runtime, input, shape } = scene;
  const limits = input.cube.size;
  const pixels = Math.max(1, Math.round(input.beam / 2));
  const depth = typicalDepth(mask);
  const channels = Math.max(1, Math.round(BAND_SHELL * depth));
  const shells = { limits, sign, pixels, channels, depth, floor, baselineChannels, isCore, unit: shape.unit };
  for (let room = ROOM.shells; ; room = Math.ceil(ROOM.factor * room)) {
    const box = grown(boxOfMask(mask), perAxis([room * pixels, room * channels]), limits);
    using arrays = await standardisedBox(scene, box);
    const params = { ...box, ...shells, ...correlationsFor(shape, mask) };
    const made = await runtime.evaluate(growMaskEngine, params, { ...arrays, mask, others: allRuns(othersNear(box)) });
    if (made.grown.length > 0) return made.grown;
  }
}
