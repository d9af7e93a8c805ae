// Hands the reflections of all stills to scaling and merging.
import type { SpaceGroup } from '../../crystal/space-group.js';
import type { UnitCell } from '../../crystal/unit-cell.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { sum } from '../../numeric/linalg.js';
import type { Mat3 } from '../../numeric/vec3.js';
import type { MergingOptions } from '../merging/options.js';
import { type StillsOutput, mergeStills } from '../merging/stills/merge-stills.js';
import type { StillReflections } from './integrate-stills.js';

export interface MeasuredStills {
  /** In blocks. Frames are numbered through all the runs, and `toConventional` takes the indices to those of `cell`. */
  reflections: readonly StillReflections[];
  toConventional: Mat3;
  /** The median over the crystals. */
  cell: UnitCell;
  group?: SpaceGroup;
  wavelength: number;
  frames: number;
}

export type MergedStills = StillsOutput;

export function mergeAll(
  context: AnalysisContext,
  stills: MeasuredStills,
  options: MergingOptions,
): Promise<MergedStills> {
  const rows = sum(stills.reflections.map(({ frame }) => frame.length));
  const [intensity, sigma, lag, position] = [rows, rows, rows, 3 * rows].map((length) => new Float32Array(length));
  const [hkl, first] = [new Int32Array(3 * rows), new Int32Array(stills.frames + 1)];
  let row = 0;
  for (const block of stills.reflections) {
    intensity.set(block.intensity, row);
    sigma.set(block.sigma, row);
    lag.set(block.lag, row);
    for (let i = 0; i < block.frame.length; i++, row++) {
      for (let axis = 0; axis < 3; axis++)
        for (let k = 0; k < 3; k++) hkl[3 * row + axis] += stills.toConventional[3 * axis + k] * block.hkl[3 * i + k];
      position[3 * row] = block.x[i];
      position[3 * row + 1] = block.y[i];
      position[3 * row + 2] = block.frame[i] + 0.5;
      first[block.frame[i] + 1]++;
    }
  }
  for (let frame = 0; frame < stills.frames; frame++) first[frame + 1] += first[frame];
  return mergeStills(context, { ...stills, table: { hkl, intensity, sigma, lag, position, first } }, options);
}
