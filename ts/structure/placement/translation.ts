// The translation search: for each orientation, the best places in the cell.
import { smoothSize } from '../../crystal/grid-sizes.js';
import { range, sum } from '../../numeric/linalg.js';
import { IDENTITY, apply, type Vec3 } from '../../numeric/vec3.js';
import { gridPoints } from '../engines.js';
import { divisor, toCartesian, triple } from '../grid.js';
import { packPoses, type Pose } from './body.js';
import { PEAKS, translationEngine } from './engines.js';
import type { Target } from './target.js';

export interface Position extends Pose {
  /** Which of the orientations it came from. */
  orientation: number;
  /** Its height over the function's mean, in standard deviations. */
  z: number;
}

/** Grid points for each dMin. */
const SAMPLING = 3.2;

/** The function of a first body repeats wherever the origin could be moved to, and is flat along a polar axis. */
export function periodOf({ normalised: { data, dMin }, accompanied }: Pick<Target, 'normalised' | 'accompanied'>): {
  size: Vec3;
  repeats: Vec3;
} {
  const changes = (axis: number): number[] =>
    data.spaceGroup.operators.flatMap(({ rotation }) => [0, 3, 6].map((i) => rotation[i + axis] - IDENTITY[i + axis]));
  const repeats = triple((axis) => (accompanied ? 1 : changes(axis).reduce(divisor, 0)));
  return {
    repeats,
    size: triple((axis) =>
      repeats[axis] ? Math.min(1024, smoothSize((SAMPLING * data.cell[axis]) / (repeats[axis] * dMin))) : 2,
    ),
  };
}

/** Up to `kept` places for each orientation. */
export async function searchTranslations(
  target: Target,
  orientations: readonly Pose[],
  kept: number,
): Promise<Position[]> {
  const period = periodOf(target);
  if (!period.repeats.some(Boolean))
    return orientations.map((pose, orientation) => ({ ...pose, centre: [0, 0, 0], orientation, z: 0 }));
  const held = { rows: target.rows, transform: target.body.transform };
  const scratch = 12 * Math.max(1 << 24, gridPoints(period));
  const runs = await target.mirror.split(orientations, held, scratch, (runtime, some, arrays) =>
    runtime.evaluate(translationEngine, { ...target.params, ...period }, { ...arrays, poses: packPoses(some) }),
  );
  const peaks = new Float32Array(5 * PEAKS * orientations.length);
  runs.reduce((first, run) => (peaks.set(run.peaks, first), first + run.peaks.length), 0);
  const frame = toCartesian(target.normalised.data.cell);
  return orientations.flatMap((pose, orientation) => {
    const candidates = range(PEAKS).map((n) => 5 * (orientation * PEAKS + n));
    const deviation = Math.sqrt(sum(candidates.map((at) => peaks[at + 4]))) || 1;
    const chosen: number[] = [];
    // Peaks that differ only in the choice of origin are equal but for rounding. The first of them stands for all.
    for (let left = candidates.filter((at) => peaks[at + 3] > 0); left.length && chosen.length < kept;) {
      const least = (1 - 1e-4) * Math.max(...left.map((at) => peaks[at + 3]));
      chosen.push(left.find((at) => peaks[at + 3] >= least)!);
      left = left.filter((at) => peaks[at + 3] < least);
    }
    return chosen.map((at) => ({
      ...pose,
      centre: apply(
        frame,
        triple((axis) => peaks[at + axis] / (period.repeats[axis] || 1)),
      ),
      orientation,
      z: peaks[at + 3] / deviation,
    }));
  });
}
