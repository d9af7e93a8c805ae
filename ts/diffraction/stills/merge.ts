// Hands the reflections of all stills to scaling and merging.
import type { AnalysisContext } from '../../runtime/analysis.js';
import { sum } from '../../runtime/linalg.js';
import { exp } from '../../runtime/math.js';
import { type Mat3, apply } from '../../runtime/vec3.js';
import type { SpaceGroup } from '../crystal/space-group.js';
import type { UnitCell } from '../crystal/unit-cell.js';
import { inputOf } from '../merging/observations.js';
import type { MergingOptions } from '../merging/options.js';
import { type MergingOutput, scaleAndMerge } from '../merging/pipeline.js';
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

export type MergedStills = MergingOutput;

export async function mergeAll(
  context: AnalysisContext,
  stills: MeasuredStills,
  options: MergingOptions,
): Promise<MergedStills> {
  const rows = sum(stills.reflections.map(({ frame }) => frame.length));
  const [hkl, intensity, sigma, z] = [
    new Int32Array(3 * rows),
    new Float32Array(rows),
    new Float32Array(rows),
    new Float32Array(rows),
  ];
  let row = 0;
  for (const block of stills.reflections)
    for (let i = 0; i < block.frame.length; i++, row++) {
      const partiality = exp((-block.lag[i] * block.lag[i]) / 2);
      hkl.set(apply(stills.toConventional, [block.hkl[3 * i], block.hkl[3 * i + 1], block.hkl[3 * i + 2]]), 3 * row);
      intensity[row] = block.intensity[i] / partiality;
      sigma[row] = block.sigma[i] / partiality;
      z[row] = block.frame[i] + 0.5;
    }
  const { cell, frames, wavelength } = stills;
  const input = await inputOf({
    cell,
    spaceGroup: stills.group?.name,
    sweeps: [{ frames, start: 0, step: 0, wavelength }],
    hkl,
    intensity,
    sigma,
    z,
  });
  return scaleAndMerge(
    context,
    { cell, group: input.group, keepAxes: true, sweeps: input.sweeps, tables: input.tables },
    options,
  );
}
