// The rotation search: a grid of orientations, its distinct peaks, and a finer look around each.
import { clamp, square, sum, thinned } from '../../numeric/linalg.js';
import { cbrt, cos } from '../../numeric/math.js';
import { multiply, type Mat3 } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { packPoses, type Pose } from '../placement/body.js';
import { ROW, rotationEngine } from '../placement/engines.js';
import { cartesianRotations, neighbourhood, orientationGrid, overlap } from '../placement/orientations.js';
import type { Target } from '../placement/target.js';

export interface Orientation {
  rotation: Mat3;
  /** Its score over the grid's mean, in standard deviations. */
  z: number;
}

/** One grid may have this many reflections times symmetry copies times orientations, and one launch the second number. */
const MOST_TERMS = 3e9;
const LAUNCH_TERMS = 5e8;
/** The grid's step stays between these angles, in radians. */
const STEP_LIMITS = { finest: 0.04, coarsest: 0.2 };
/** A first pass takes the reflections whose weight is over this times the rms: 30% of them, with 85% of the signal. */
const FIRST_PASS_WEIGHT = 0.85;
/** It passes on this many orientations for each peak that is wanted, and at least one in so many of the grid. */
const SURVIVORS = { perPeak: 12, oneIn: 20 };
/** So many orientations give the function's mean and deviation. */
const SAMPLED = 300;
/** Orientations within this many steps of a peak belong to it. */
const PEAK_WIDTH = 1.4;

type Scorer = (orientations: readonly Mat3[], leastWeight?: number) => Promise<Float32Array>;

async function scoresOf(
  target: Target,
  intensities: DeviceArray<'u8'>,
  prior: Pose,
  orientations: readonly Mat3[],
  least = 0,
): Promise<Float32Array> {
  const { rows, mirror } = target;
  const scratch = 40 * rows.length + LAUNCH_TERMS / 50;
  const runs = await mirror.split(orientations, { rows, intensities }, scratch, (runtime, some, arrays) =>
    scoresOn(runtime, arrays, target, prior, some, least),
  );
  const all = new Float32Array(orientations.length);
  let first = 0;
  for (const run of runs) {
    all.set(run, first);
    first += run.length;
  }
  return all;
}

async function scoresOn(
  runtime: Runtime,
  arrays: { rows: DeviceArray<'f32'>; intensities: DeviceArray<'u8'> },
  target: Target,
  prior: Pose,
  orientations: readonly Mat3[],
  least: number,
): Promise<Float32Array> {
  const terms = (target.rows.length / ROW) * target.normalised.data.spaceGroup.primitiveOperators;
  const size = 4 * Math.ceil(LAUNCH_TERMS / (4 * Math.max(terms, 1e3)));
  const all = new Float32Array(orientations.length);
  for (let first = 0; first < orientations.length; first += size) {
    const count = Math.min(size, orientations.length - first);
    const padded = 4 * Math.ceil(count / 4);
    const rotations = new Float32Array(9 * padded);
    for (let i = 0; i < count; i++)
      for (let element = 0; element < 9; element++) rotations[element * padded + i] = orientations[first + i][element];
    const { scores } = await runtime.evaluate(
      rotationEngine,
      { ...target.params, least },
      { ...arrays, rotations, prior: packPoses([prior]) },
    );
    all.set(scores.subarray(0, count), first);
  }
  return all;
}

/** In radians. An error of half a step moves the atoms by about dMin / 5, unless so fine a grid would cost too much. */
function gridStep({ normalised, rows, body }: Target): number {
  const needed = normalised.dMin / (2 * body.radius);
  const affordable = cbrt((8 * Math.PI * Math.PI * rows.length) / ROW / MOST_TERMS);
  return clamp(Math.max(needed, affordable), STEP_LIMITS.finest, STEP_LIMITS.coarsest);
}

/** The orientations that score best on the strongest reflections alone. */
async function firstPass(score: Scorer, grid: readonly Mat3[], peaks: number): Promise<Mat3[]> {
  const rough = await score(grid, FIRST_PASS_WEIGHT);
  const survivors = Math.max(SURVIVORS.perPeak * peaks, Math.ceil(grid.length / SURVIVORS.oneIn));
  const cut = rough.toSorted()[Math.max(0, grid.length - survivors)];
  return grid.filter((_, i) => rough[i] >= cut);
}

/** The first `count` of the ranked orientations that are further than `angle` from each earlier one and its symmetry mates. */
function distinctPeaks(ranked: readonly Mat3[], symmetry: readonly Mat3[], angle: number, count: number): Mat3[] {
  // The overlap of two rotations is the trace of their difference.
  const closeOverlap = 1 + 2 * cos(angle);
  const peaks: Mat3[] = [];
  const mates: Mat3[] = [];
  for (const rotation of ranked) {
    if (peaks.length === count) break;
    if (mates.some((mate) => overlap(mate, rotation) > closeOverlap)) continue;
    peaks.push(rotation);
    mates.push(...symmetry.map((turn) => multiply(turn, rotation)));
  }
  return peaks;
}

/** For each peak, the best orientation of those at `angle` around it. */
async function lookAround(
  score: Scorer,
  peaks: readonly Mat3[],
  angle: number,
): Promise<{ rotation: Mat3; score: number }[]> {
  const around = peaks.map((peak) => neighbourhood(peak, angle));
  const scores = await score(around.flat());
  return around.map((rotations, n) => {
    const own = scores.subarray(n * rotations.length, (n + 1) * rotations.length);
    const best = Math.max(...own);
    return { rotation: rotations[Math.max(0, own.indexOf(best))], score: best };
  });
}

/** The best `count` orientations, no two of them close, the best first. */
export async function searchRotations(
  target: Target,
  intensities: DeviceArray<'u8'>,
  prior: Pose,
  count: number,
): Promise<Orientation[]> {
  const score: Scorer = (orientations, leastWeight) => scoresOf(target, intensities, prior, orientations, leastWeight);
  const { cell, spaceGroup } = target.normalised.data;
  const symmetry = cartesianRotations(cell, spaceGroup);
  const step = gridStep(target);
  const grid = orientationGrid(step, symmetry);

  const survivors = await firstPass(score, grid, count);
  const [scores, sample] = await Promise.all([score(survivors), score(thinned(grid, SAMPLED))]);
  const mean = sum(sample) / sample.length;
  const deviation = Math.sqrt(sum(sample.map((value) => square(value - mean))) / sample.length) || 1;

  const ranked = [...scores.keys()].sort((a, b) => scores[b] - scores[a]).map((i) => survivors[i]);
  const peaks = await lookAround(score, distinctPeaks(ranked, symmetry, PEAK_WIDTH * step, count), step / 2);
  return peaks
    .map((peak) => ({ rotation: peak.rotation, z: (peak.score - mean) / deviation }))
    .sort((a, b) => b.z - a.z);
}
