// Grows a mask shell by shell, for as long as the shells hold flux. A sum over a whole shell is far more sensitive to a
// source's faint outskirts than any filter, and it does not favour the voxels that noise has raised.
import { square } from '../../numeric/linalg.js';
import { type Block, contains, grown, perAxis } from '../box.js';
import { boxOfMask, Canvas, type Growth, type Mask, sumOver, typicalDepth, voxelsIn } from './mask.js';
import { correlationsFor, varianceOver } from './mask-noise.js';
import { readStandardised, type Scene } from './scene.js';

/** The S/N that a shell needs: the first, and one after a shell that held flux, as a skirt seldom ends abruptly. */
const SHELL_SNR = { first: 2.5, further: 1.5 };
const MOST_ROUNDS = 12;
/** A shell along the band is this share of the channels that the mask has in a typical pixel. */
const BAND_SHELL = 0.12;

const [OWN, OTHER, SHELL] = [1, 2, 3];

export interface GrowthRequest {
  sign: number;
  /** The masks of other sources near a box. */
  othersNear(box: Block): readonly Mask[];
  /** The brightness of sidelobes, in standardised voxels: a shell may follow one all the way round. */
  floor: number;
  /** The channels that the baseline here was fitted to. */
  baselineChannels: number;
  /** Whether the mask is known to stop short of the source's skirt. */
  isCore?: boolean;
  /** In place of the shells. */
  fixed?: Growth;
}

export async function growMask(
  scene: Scene,
  start: Mask,
  { sign, othersNear, floor, baselineChannels, isCore, fixed }: GrowthRequest,
): Promise<Mask> {
  const { beam, cube } = scene.input;
  const pixels = Math.max(1, Math.round(beam / 2));
  const depth = typicalDepth(start);
  const channels = Math.max(1, Math.round(BAND_SHELL * depth));
  const correlations = correlationsFor(scene.shape, start);
  let block: Block | undefined;
  let mask = start;

  /** The mask with a shell, if that holds flux. */
  async function tryShell(growth: Growth, leastSnr: number): Promise<boolean> {
    const needed = grown(boxOfMask(mask), perAxis([growth[0], Math.max(growth[1], growth[2])]), cube.size);
    if (!block || !contains(block, needed))
      block = await readStandardised(scene, grown(needed, perAxis([pixels, 2 * channels]), cube.size));
    const canvas = new Canvas(needed).paint(mask, OWN);
    for (const other of othersNear(block)) canvas.paint(other, OTHER);
    const shell = canvas.paint(mask, SHELL, growth).maskOf(SHELL);
    if (shell.length === 0) return false;
    const withBaseline = 1 + (growth[0] > 0 ? depth : channels) / baselineChannels;
    const variance =
      square(scene.shape.unit) * withBaseline * varianceOver(shell, correlations) + square(floor * voxelsIn(shell));
    if (sign * sumOver(block, shell) < leastSnr * Math.sqrt(variance)) return false;
    mask = canvas.relabel(shell, OWN).maskOf(OWN);
    return true;
  }

  if (fixed) await tryShell(fixed, -Infinity);
  // prettier-ignore
  let open: Growth[] = fixed ? [] : [[pixels, 0, 0], [0, channels, 0], [0, 0, channels]];
  for (let round = 0; round < MOST_ROUNDS && open.length > 0; round++) {
    const stillOpen: Growth[] = [];
    const leastSnr = round > 0 ? SHELL_SNR.further : isCore ? 0 : SHELL_SNR.first;
    for (const growth of open) if (await tryShell(growth, leastSnr)) stillOpen.push(growth);
    open = stillOpen;
  }
  return mask;
}
