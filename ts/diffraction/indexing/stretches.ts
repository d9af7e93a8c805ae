// A sweep in which the crystal jumps is refined and predicted as several stretches, each with its own orientation.
import { indicesWhere, range } from '../../numeric/linalg.js';
import type { Mat3 } from '../../numeric/vec3.js';
import type { Experiment, SweepGeometry } from '../experiment.js';
import { orientationAt } from '../sweep-model.js';
import { joined, type Observations, subset, withFramesAdded } from './observations.js';

/** The frames of a sweep from `first` to `end` − 1, counted from 0. */
export interface Stretch {
  sweep: number;
  first: number;
  end: number;
}

/** `jumps` has, for each sweep, the first frame after each jump. */
export function stretchesOf(headers: readonly SweepGeometry[], jumps: readonly number[][] = []): Stretch[] {
  return headers.flatMap(({ scan }, sweep) => {
    const edges = [0, ...(jumps[sweep] ?? []), scan.frames];
    return edges.slice(1).map((end, i) => ({ sweep, first: edges[i], end }));
  });
}

/** The geometry of a stretch as a sweep of its own. */
export function headerOf({ detector, beam, goniometer, scan }: SweepGeometry, { first, end }: Stretch): SweepGeometry {
  return {
    detector,
    beam,
    goniometer,
    scan: { start: scan.start + first * scan.step, step: scan.step, frames: end - first },
  };
}

/** Each stretch's spots, with z counted from its own start. */
export function spotsOfStretches(spots: readonly Observations[], stretches: readonly Stretch[]): Observations[] {
  if (stretches.length === spots.length) return [...spots];
  return stretches.map(({ sweep, first, end }) => {
    const { source, positions } = spots[sweep];
    const inside = indicesWhere(source.length, (n) => positions[3 * n + 2] >= first && positions[3 * n + 2] < end);
    return withFramesAdded(subset(spots[sweep], inside), -first);
  });
}

/** Groups by sweep what is listed by stretch. */
export function bySweep<T>(values: readonly T[], stretches: readonly Stretch[]): T[][] {
  const sweeps = stretches[stretches.length - 1].sweep + 1;
  return range(sweeps).map((sweep) => values.filter((_, i) => stretches[i].sweep === sweep));
}

/** The inverse of `spotsOfStretches`. */
export function spotsOfSweeps<T extends Observations>(spots: readonly T[], stretches: readonly Stretch[]): T[] {
  const shifted = spots.map((part, i) => withFramesAdded(part, stretches[i].first));
  return bySweep(shifted, stretches).map((parts) => {
    const names = Object.keys(parts[0]) as (keyof Observations)[];
    return Object.fromEntries(names.map((name) => [name, joined(parts.map((part) => part[name]))])) as unknown as T;
  });
}

/** A stretch's knots as knots of the whole sweep, one at each frame's edge. They are constant outside the stretch. */
export function knotsOnWholeSweep(model: Experiment, { first, end }: Stretch, frames: number): readonly Mat3[] {
  if (end - first === frames || model.crystal.knots.length === 1) return model.crystal.knots;
  return range(frames + 1).map((z) => orientationAt(model, z - first));
}
