// The rotation search: a grid of orientations, its distinct peaks, and a finer look around each.
import type { DeviceArray } from '../../runtime/device-array.js';
import { square, sum, thinned } from '../../numeric/linalg.js';
import { cbrt, cos } from '../../numeric/math.js';
import type { Runtime } from '../../runtime/runtime.js';
import { multiply, type Mat3 } from '../../numeric/vec3.js';
import { packPoses, type Pose } from '../placement/body.js';
import { ROW, rotationEngine } from '../placement/engines.js';
import { cartesianRotations, neighbourhood, orientationGrid, overlap } from '../placement/orientations.js';
import type { Target } from '../placement/target.js';

export interface Orientation {
  rotation: Mat3;
  /** Its score over the grid's mean, in standard deviations. */
  z: number;
}

/** The most reflections × copies × orientations of one grid, and of one launch. */
const [MOST_TERMS, LAUNCH_TERMS] = [3e9, 5e8];

/** A first pass takes the reflections whose weight is over this times the rms: 30% of them, with 85% of the signal. */
const TELLING = 0.85;
/** Orientations that give the function's mean and deviation. */
const SAMPLED = 300;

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
  runs.reduce((first, run) => (all.set(run, first), first + run.length), 0);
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

/** The best `count` orientations, no two of them close, the best first. */
export async function searchRotations(
  target: Target,
  intensities: DeviceArray<'u8'>,
  prior: Pose,
  count: number,
): Promise<Orientation[]> {
  const { data, dMin } = target.normalised;
  const symmetry = cartesianRotations(data.cell, data.spaceGroup);
  // An error of half a step then moves the atoms by about dMin / 5.
  const affordable = cbrt((8 * Math.PI * Math.PI * target.rows.length) / ROW / MOST_TERMS);
  const step = Math.min(0.2, Math.max(dMin / (2 * target.body.radius), affordable, 0.04));
  const whole = orientationGrid(step, symmetry);
  const rough = await scoresOf(target, intensities, prior, whole, TELLING);
  const cut = rough.toSorted()[Math.max(0, whole.length - Math.max(12 * count, Math.ceil(whole.length / 20)))];
  const grid = whole.filter((_, i) => rough[i] >= cut);
  const [scores, sample] = await Promise.all(
    [grid, thinned(whole, SAMPLED)].map((some) => scoresOf(target, intensities, prior, some)),
  );
  const mean = sum(sample) / sample.length;
  const deviation = Math.sqrt(sum(sample.map((score) => square(score - mean))) / sample.length) || 1;

  const ranked = [...scores.keys()].sort((a, b) => scores[b] - scores[a]);
  const [peaks, mates]: Mat3[][] = [[], []];
  const close = 1 + 2 * cos(1.4 * step);
  for (const i of ranked) {
    if (mates.some((mate) => overlap(mate, grid[i]) > close)) continue;
    mates.push(...symmetry.map((turn) => multiply(turn, grid[i])));
    if (peaks.push(grid[i]) === count) break;
  }
  const near = peaks.map((peak) => neighbourhood(peak, 0.5 * step));
  const finer = await scoresOf(target, intensities, prior, near.flat());
  const refined = near.map((rotations, n): Orientation => {
    const own = finer.subarray(n * rotations.length, (n + 1) * rotations.length);
    const best = Math.max(...own);
    return { rotation: rotations[Math.max(0, own.indexOf(best))], z: (best - mean) / deviation };
  });
  return refined.sort((a, b) => b.z - a.z);
}
