// The centre of a faint source, under a Gaussian window that follows it, after SExtractor's windowed positions. A plain
// centroid gives the noise at a mask's rim the longest lever, and scatters several times as much.
import { clamp, range, square, sum } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { applied, inverse, type Matrix, matrixOf } from '../../numeric/matrix.js';
import { placeIn, type Triple, triple } from '../box.js';
import { varianceOfSum } from '../noise-shape.js';
import type { Cutout } from './cutout.js';

/** Where it starts, and its σ along each axis. */
export interface Window {
  centre: Triple;
  sigmas: Triple;
}

/** Along one axis of a cutout: the distances from the window's centre in its σ, and its values there. */
interface WindowAxis {
  offsets: Float64Array;
  weights: Float64Array;
}

const ROUNDS = 8;
/** In the window's σ: the longest step, and one so small that it ends the search. */
const STEPS = { longest: 0.33, last: 0.01 };
/** A window as wide as its source feels a pull of half its offset. Noise may feign less, but not under this. */
const LEAST_STIFFNESS = 0.2;
/** Rotation couples the place on the sky to that in the band. This limit keeps the two from being undetermined. */
const MOST_COUPLING = 0.65;

/** The sums of the windowed voxels of the mask, times 1, x, y and z along each side of the matrix. */
function windowedMoments(cutout: Cutout, [across, down, along]: readonly WindowAxis[]): Matrix {
  const { origin, values, mask } = cutout;
  const moments = matrixOf(4, 4, () => 0);
  for (let i = 0; i < mask.length; i += 4) {
    const j = mask[i + 1] - origin[1];
    const k = mask[i] - origin[2];
    const row = placeIn(cutout, origin[0], mask[i + 1], mask[i]);
    const byPower = [0, 0, 0];
    for (let x = mask[i + 2] - origin[0]; x < mask[i + 3] - origin[0]; x++) {
      const value = values[row + x] * across.weights[x] * down.weights[j] * along.weights[k];
      byPower[0] += value;
      byPower[1] += value * across.offsets[x];
      byPower[2] += value * square(across.offsets[x]);
    }
    const factors = [1, 1, down.offsets[j], along.offsets[k]];
    for (let a = 0; a < 4; a++)
      for (let b = 0; b < 4; b++) moments[a][b] += factors[a] * factors[b] * byPower[Number(a === 1) + Number(b === 1)];
  }
  return moments;
}

/** The steps of the window's centre for a unit of each first moment. */
function complianceOf(moments: Matrix): Matrix {
  const total = moments[0][0];
  const own = triple((i) => Math.max(LEAST_STIFFNESS, 1 - moments[i + 1][i + 1] / total || 0));
  const coupling = (i: number, j: number): number => {
    const limit = i === 2 || j === 2 ? MOST_COUPLING * Math.sqrt(own[i] * own[j]) : 0;
    return clamp(-moments[i + 1][j + 1] / total || 0, -limit, limit);
  };
  const stiffness = matrixOf(3, 3, (i, j) => (i === j ? own[i] : coupling(i, j)));
  return inverse(stiffness)!.map((row) => row.map((value) => value / total));
}

/** Of the window's three first moments, for voxels of unit noise. */
function momentVariances({ usage, correlations }: Cutout, axes: readonly WindowAxis[]): Triple {
  const varianceAlong = (i: number, isLevered: boolean): number =>
    varianceOfSum(
      axes[i].weights.map((weight, n) => weight * (isLevered ? axes[i].offsets[n] : 1) * (i === 2 ? usage[n] : 1)),
      i === 2 ? correlations.band : correlations.sky,
    );
  return triple((axis) => range(3).reduce((product, i) => product * varianceAlong(i, i === axis), 1));
}

/** `noise` is the σ of a voxel. */
export function windowedCentre(cutout: Cutout, window: Window, noise: number): Record<'centre' | 'errors', Triple> {
  const { origin, size } = cutout;
  const { sigmas } = window;
  let { centre } = window;
  for (let round = 1; ; round++) {
    const axes = range(3).map((i) => {
      const offsets = Float64Array.from(range(size[i]), (n) => (origin[i] + n - centre[i]) / sigmas[i]);
      return { offsets, weights: offsets.map((offset) => exp(-square(offset) / 2)) };
    });
    const moments = windowedMoments(cutout, axes);
    const compliance = complianceOf(moments);
    const steps = applied(compliance, moments[0].slice(1));
    centre = triple((i) => centre[i] + sigmas[i] * clamp(steps[i] || 0, -STEPS.longest, STEPS.longest));
    if (round < ROUNDS && steps.some((step) => Math.abs(step) > STEPS.last)) continue;
    const variances = momentVariances(cutout, axes);
    const errors = triple(
      (i) => noise * sigmas[i] * Math.sqrt(sum(compliance[i].map((each, j) => square(each) * variances[j]))),
    );
    return { centre, errors };
  }
}
