// Finds the voxels of the sources in a box, from fine filters to coarse ones. What one step finds is dimmed to below the
// next one's threshold, so that a wide filter sees only what is really wide and faint, and cannot smear a bright line beyond its extent.
import { indicesWhere, square, sum } from '../../numeric/linalg.js';
import type { Box } from '../box.js';
import { fillRunsEngine, runsEngine, scoreEngine } from '../engines.js';
import type { Runs } from '../filtering.js';
import { bankCall, type FilterGroup, filtersOf, gaussianBank, haloOf, paddedSize } from '../filters.js';
import { Groups, STRONG } from './groups.js';
import { Canvas, type Growth, type Mask, shifted } from './mask.js';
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

function chosen({ runs, peaks }: Runs, places: readonly number[]): Runs {
  const part = { runs: new Int32Array(4 * places.length), peaks: new Float32Array(places.length) };
  for (const [n, place] of places.entries()) {
    for (let k = 0; k < 4; k++) part.runs[4 * n + k] = runs[4 * place + k];
    part.peaks[n] = Math.abs(peaks[place]);
  }
  return part;
}

/** The runs of a sign in bands of a factor of 1.5 in score, each with its highest first. */
function byLevel(found: Runs, sign: number): Runs[] {
  const scoreAt = (n: number): number => sign * found.peaks[n];
  const levels: number[][] = [];
  for (let n = 0; n < found.peaks.length; n++) {
    if (scoreAt(n) < 0) continue;
    let level = 0;
    for (let limit = 6; scoreAt(n) >= limit; limit *= 1.5) level++;
    (levels[level] ??= []).push(n);
  }
  return levels
    .filter(Boolean)
    .reverse()
    .map((places) =>
      chosen(
        found,
        places.sort((a, b) => scoreAt(b) - scoreAt(a)),
      ),
    );
}

export interface SegmentRequest {
  box: Box;
  sign: number;
  /** The voxels of other sources. */
  hidden: readonly Mask[];
  /** The brightness of sidelobes or other patterns, in standardised voxels, which no smoothing averages away. */
  floor: number;
  /** The channels that the baseline here was fitted to, whose error wide filters do not average away either. */
  baselineChannels: number;
  isCompact: boolean;
}

export async function segment(
  scene: Scene,
  allSteps: readonly Step[],
  { box, sign, hidden, floor, baselineChannels, isCompact }: SegmentRequest,
): Promise<Groups> {
  const { runtime, input } = scene;
  const steps = isCompact ? allSteps.slice(0, COMPACT_STEPS) : allSteps;
  const corner = haloOf(steps.flatMap(({ bank }) => bank));
  const view = { padded: paddedSize(box.size, corner), corner, size: box.size };
  using arrays = await standardisedBox(scene, box, { padded: view.padded, margin: corner });
  const toPadded = corner.map((margin, i) => margin - box.origin[i]);
  const fill = (mask: Mask, value: number): Promise<unknown> =>
    runtime.call(
      fillRunsEngine,
      { size: view.padded, value },
      { runs: shifted(mask, toPadded), signal: arrays.signal },
    );
  const groups = new Groups(box);
  for (const mask of hidden) {
    groups.block(mask);
    await fill(mask, 0);
  }
  const margin = marginOf(input.beam);
  const taken = new Canvas(box);
  for (const mask of hidden) taken.paint(mask, 2);
  for (const step of steps) {
    const sigmas = filtersOf(step.bank).map(({ line }, n) => {
      const averaged = 1 / sum(line.weights.map(square));
      return Math.sqrt(square(step.sigmas[n]) * (1 + averaged / baselineChannels) + square(floor));
    });
    if (step !== steps[0]) await fill(taken.maskOf(1), sign * DIMMED * THRESHOLD * Math.min(...step.sigmas));
    const [params, tables] = bankCall(step.bank, view, (filter) => {
      const sigma = sigmas[filtersOf(step.bank).indexOf(filter)];
      return { cut: THRESHOLD * sigma, sigma, bonus: 0 };
    });
    using scored = await runtime.call(scoreEngine, params, { ...arrays, ...tables });
    const { runs, peaks } = await runtime.evaluate(runsEngine, { size: box.size }, scored);
    const found = { runs: shifted(runs, box.origin), peaks };
    const sigma = sum(sigmas) / sigmas.length;
    const own = chosen(
      found,
      indicesWhere(peaks.length, (n) => sign * peaks[n] > 0),
    ).runs;
    // A strong feature of the other sign, such as absorption within a disc, belongs to no group.
    const isFirst = step === steps[0];
    const opposite = chosen(
      found,
      indicesWhere(peaks.length, (n) => isFirst && -sign * peaks[n] > STRONG),
    ).runs;
    if (own.length + opposite.length === 0) continue;
    for (const level of byLevel(found, sign)) groups.add(level, sigma);
    groups.block(opposite, margin);
    groups.addMargins(own, margin, (THRESHOLD * sigma) / 2);
    if (opposite.length > 0) await fill(taken.paint(opposite, 2, margin).maskOf(2), 0);
    if (step !== steps.at(-1)) taken.paint(own, 1, margin);
  }
  return groups;
}
