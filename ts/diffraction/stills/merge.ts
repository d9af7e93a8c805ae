// Hands the reflections of all stills to post-refinement and merging.
import { sum } from '../../numeric/linalg.js';
import { type Mat3, type Vec3, cross, fromRows, inverse, multiply, scale, unit } from '../../numeric/vec3.js';
import { excludedFrames } from '../merging/exclusions.js';
import type { MergingOptions } from '../merging/options.js';
import type { StillsToMerge } from '../merging/stills/merge-stills.js';
import type { MeasuredBlock } from './blocks.js';
import type { MeasuredRun } from './measure-runs.js';
import { joined } from './placed-spots.js';

/** Takes the laboratory to a frame in which the beam runs along −z, and changes nothing if it does already. */
export function beamFrame(direction: Vec3): Mat3 {
  const z = scale(direction, -1);
  const y = unit(cross(z, Math.abs(z[0]) < 0.9 ? [1, 0, 0] : [0, 0, -z[0]]));
  return fromRows(cross(y, z), y, z);
}

export type ListedLattice = MeasuredBlock['lattices'][number] & {
  run: MeasuredRun;
  /** The first lattice of a frame has the frame's number through all runs, from 1. The others follow the last frame. */
  batch: number;
};

/** The lattices of all runs, in order. */
export function listLattices(runs: readonly MeasuredRun[]): ListedLattice[] {
  let last = sum(runs.map(({ sweep }) => sweep.scan.frames));
  return runs.flatMap((run) =>
    run.blocks.flatMap(({ lattices }) =>
      lattices.map((lattice, n) => {
        const isFirst = lattices[n - 1]?.frame !== lattice.frame;
        return { ...lattice, run, batch: isFirst ? run.framesBefore + lattice.frame + 1 : ++last };
      }),
    ),
  );
}

/** `--exclude-frames` names batches. A frame's further lattices have batches of their own, and go with it. */
export function withWholeFramesExcluded(
  options: MergingOptions,
  lattices: readonly ListedLattice[],
  batchCount: number,
): MergingOptions {
  const excluded = excludedFrames([{ firstBatch: 1, frames: batchCount }], options);
  const further = lattices.filter(
    ({ run, frame, batch }) => excluded[run.framesBefore + frame] && !excluded[batch - 1],
  );
  return further.length > 0
    ? { ...options, excludeFrames: [...options.excludeFrames!, ...further.map(({ batch }) => `${batch}`)] }
    : options;
}

/** At least one run must have a lattice. */
export function gatherStills(runs: readonly MeasuredRun[], lattices: readonly ListedLattice[]): StillsToMerge {
  const parts = runs.flatMap(({ blocks }) => blocks.flatMap(({ reflections }) => reflections ?? []));
  const rows = sum(parts.map(({ counts }) => counts.length));
  const [intensity, sigma, position] = [rows, rows, 3 * rows].map((length) => new Float32Array(length));
  const first = new Int32Array(lattices.length + 1);
  let [row, crystal] = [0, 0];
  for (const part of parts)
    for (let n = 1; n < part.first.length; n++) {
      for (let i = part.first[n - 1]; i < part.first[n]; i++, row++) {
        intensity[row] = part.counts[i] * part.correction[i];
        sigma[row] = part.sigma[i] * part.correction[i];
        position[3 * row] = part.x[i];
        position[3 * row + 1] = part.y[i];
        position[3 * row + 2] = lattices[crystal].batch - 0.5;
      }
      first[++crystal] = row;
    }
  const windows = runs.flatMap(({ lesson }) => lesson?.window ?? []);
  const frames = sum(runs.map(({ sweep }) => sweep.scan.frames));
  return {
    table: {
      hkl: joined(
        Int32Array,
        parts.map(({ hkl }) => hkl),
      ),
      intensity,
      sigma,
      first,
    },
    position,
    crystals: lattices.map(
      ({
        basis,
        run: {
          sweep: { beam },
        },
      }) => ({ orientation: multiply(beamFrame(beam.direction), inverse(basis)), wavelength: beam.wavelength }),
    ),
    batches: lattices.map(({ batch }) => batch),
    batchCount: lattices.reduce((most, { batch }) => Math.max(most, batch), frames),
    rocking: windows[0].rocking,
    dMin: Math.min(...windows.map(({ dMin }) => dMin)),
  };
}
