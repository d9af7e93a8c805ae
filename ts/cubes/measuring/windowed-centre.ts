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
const STEPS = { longest: 0.33, last: 0.02 };
/** A window as wide as its source feels a pull of half its offset. Noise may feign less, but not under this. */
const LEAST_STIFFNESS = 0.2;
/** Rotation couples the place on the sky to that in the band. This limit keeps the two from being undetermined. */
const MOST_COUPLING = 0.65;

/** The sums of the windowed voxels of the mask: alone, and times each offset, its square, and the offset along the band. */
interface Moments {
  total: number;
  first: number[];
  second: number[];
  withBand: number[];
}

function windowedMoments(cutout: Cutout, [across, down, along]: readonly WindowAxis[]): Moments {
  const { origin, values, mask } = cutout;
  const planes = range(cutout.size[2]).map(() => ({ total: 0, x: 0, y: 0, xx: 0, yy: 0 }));
  for (let i = 0; i < mask.length; i += 4) {
    const j = mask[i + 1] - origin[1];
    const plane = planes[mask[i] - origin[2]];
    const row = placeIn(cutout, origin[0], mask[i + 1], mask[i]);
    for (let n = mask[i + 2] - origin[0]; n < mask[i + 3] - origin[0]; n++) {
      const value = values[row + n] * across.weights[n] * down.weights[j];
      plane.total += value;
      plane.x += value * across.offsets[n];
      plane.y += value * down.offsets[j];
      plane.xx += value * across.offsets[n] * across.offsets[n];
      plane.yy += value * down.offsets[j] * down.offsets[j];
    }
  }
  const over = (key: keyof (typeof planes)[0], power = 0): number =>
    planes.reduce(
      (total, plane, k) =>
        total + plane[key] * along.weights[k] * [1, along.offsets[k], square(along.offsets[k])][power],
      0,
    );
  return {
    total: over('total'),
    first: [over('x'), over('y'), over('total', 1)],
    second: [over('xx'), over('yy'), over('total', 2)],
    withBand: [over('x', 1), over('y', 1)],
  };
}

/** The steps of the window's centre for a unit of each first moment. */
function complianceOf({ total, second, withBand }: Moments): Matrix {
  const own = second.map((moment) => Math.max(LEAST_STIFFNESS, 1 - moment / total || 0));
  const couplings = withBand.map((moment, i) => {
    const limit = MOST_COUPLING * Math.sqrt(own[i] * own[2]);
    return clamp(-moment / total || 0, -limit, limit);
  });
  const stiffness = matrixOf(3, 3, (i, j) => (i === j ? own[i] : Math.max(i, j) === 2 ? couplings[Math.min(i, j)] : 0));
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
    const steps = applied(compliance, moments.first);
    centre = triple((i) => centre[i] + sigmas[i] * clamp(steps[i] || 0, -STEPS.longest, STEPS.longest));
    if (round < ROUNDS && steps.some((step) => Math.abs(step) > STEPS.last)) continue;
    const variances = momentVariances(cutout, axes);
    const errors = triple(
      (i) => noise * sigmas[i] * Math.sqrt(sum(compliance[i].map((each, j) => square(each) * variances[j]))),
    );
    return { centre, errors };
  }
}
