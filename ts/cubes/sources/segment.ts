// Outlines the groups of significant voxels in a box, with filters from fine ones to coarse ones.
import { square, sum } from '../../numeric/linalg.js';
import { type Box, type Triple, triple } from '../box.js';
import { bankCall, type Filter, type FilterGroup, filtersOf, gaussianBank, haloOf, paddedSize } from '../filters.js';
import { segmentEngine } from './engines.js';
import { allRuns, type Growth, type Mask } from './mask.js';
import { type Scene, standardisedBox } from './scene.js';

/** In each step's own σ. */
const THRESHOLD = 3.5;
/** Voxels already found count as this share of it: too faint to spread, but no hole in the emission around them. */
const DIMMED = 0.7;
/** Full widths in beams and channels. Each step's filters have about three times the volume of the last's. */
// prettier-ignore
const STEPS: [beams: number, channels: number][][] = [
  [[0, 2.5]],
  [[1, 2.5], [0, 7]],
  [[2, 2.5], [1, 7], [0, 20]],
  [[4, 2.5], [2, 7], [1, 20]],
  [[4, 7], [2, 20]],
  [[4, 20]],
];
/** A compact source needs only so many. */
const COMPACT_STEPS = 3;

export interface Step {
  bank: FilterGroup[];
  sigmas: number[];
}

export function stepsFor({ input, shape }: Scene): Step[] {
  return STEPS.map((widths) => {
    const bank = widths.flatMap(([beams, channels]) => gaussianBank([beams * input.beam], [channels]));
    return { bank, sigmas: filtersOf(bank).map((filter) => shape.sigmaOf(filter)) };
  });
}

/** The margin around significant voxels, which takes in the edge that the beam and the channels give any source. */
export const marginOf = (beam: number): Growth => [Math.max(1, Math.round(beam / 2)), 1, 1];

export interface Outline {
  mask: Mask;
  /** The part of the mask that is well above the noise, or above a sixth of the peak. */
  core: Mask;
}

export interface Group extends Outline {
  /** Its highest score, and where that is. */
  score: number;
  place: Triple;
  /** Whether it holds the request's centre. */
  isCentral: boolean;
}

export interface SegmentRequest {
  box: Box;
  centre: Triple;
  sign: number;
  /** The voxels of other sources. */
  hidden: readonly Mask[];
  /** The brightness of sidelobes or other patterns, in standardised voxels, which no smoothing averages away. */
  floor: number;
  /** The channels that the baseline here was fitted to, whose error wide filters do not average away either. */
  baselineChannels: number;
  isCompact: boolean;
}

/** From the outputs of cubes.segment. */
function groupsOf(found: Float64Array, runs: Int32Array): Group[] {
  const groups: Group[] = [];
  let at = 0;
  const nextRuns = (count: number): Mask => runs.subarray(at, (at += 4 * count));
  for (let row = 0; row < found.length; row += 7) {
    const [score, x, y, z, isCentral, inMask, inCore] = found.subarray(row, row + 7);
    groups.push({ score, place: [x, y, z], isCentral: isCentral > 0, mask: nextRuns(inMask), core: nextRuns(inCore) });
  }
  return groups;
}

/** Also gives the place of the strongest feature of the other sign, if there is a strong one. */
export async function segment(
  scene: Scene,
  allSteps: readonly Step[],
  { box, centre, sign, hidden, floor, baselineChannels, isCompact }: SegmentRequest,
): Promise<{ groups: Group[]; opposite?: Triple }> {
  const used = isCompact ? allSteps.slice(0, COMPACT_STEPS) : allSteps;
  const sigmas = new Map<Filter, number>();
  const steps = used.map((step) => {
    const own = filtersOf(step.bank).map((filter, n) => {
      const averaged = 1 / sum(filter.line.weights.map(square));
      sigmas.set(filter, Math.sqrt(square(step.sigmas[n]) * (1 + averaged / baselineChannels) + square(floor)));
      return sigmas.get(filter)!;
    });
    const sigma = sum(own) / own.length;
    const dimmed = DIMMED * THRESHOLD * Math.min(...step.sigmas);
    return { groups: step.bank.length, sigma, dimmed, bridge: (THRESHOLD * sigma) / 2 };
  });
  const bank = used.flatMap((step) => step.bank);
  const corner = haloOf(bank);
  const padded = paddedSize(box.size, corner);
  const [filters, tables] = bankCall(bank, { padded, corner, size: box.size }, (filter) => {
    const sigma = sigmas.get(filter)!;
    return { cut: THRESHOLD * sigma, sigma, bonus: 0 };
  });
  using arrays = await standardisedBox(scene, box, { padded, margin: corner });
  const params = { ...filters, origin: box.origin, centre, sign, steps, marginPixels: marginOf(scene.input.beam)[0] };
  const inputs = { ...arrays, ...tables, hidden: allRuns(hidden) };
  const { found, runs, opposite } = await scene.runtime.evaluate(segmentEngine, params, inputs);
  return { groups: groupsOf(found, runs), opposite: opposite.length > 0 ? triple((i) => opposite[i]) : undefined };
}
