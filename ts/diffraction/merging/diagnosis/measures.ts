// Takes every measure that the diagnosis rests on, apart from ice, which is sought before scaling.
import { PATTERSON, PATTERSON_SAMPLING, findPattersonPeak } from '../../../crystal/patterson.js';
import { cellVolume } from '../../../crystal/unit-cell.js';
import { square } from '../../../numeric/linalg.js';
import { cbrt } from '../../../numeric/math.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { Sweep } from '../dataset.js';
import { MERGED } from '../engines.js';
import type { Merged, WilsonCurve } from '../merged.js';
import type { Setting } from '../setting.js';
import { IntensityModel, describeAnisotropy } from './anisotropy.js';
import { hasEvenIntensities, intensityMoments } from './moments.js';
import type { Measures } from './result-schemas.js';
import type { Lattice } from '../symmetry/lattice.js';
import { isSmallMolecule } from '../symmetry/small-molecules.js';
import { TwinTests, findTwinLaws } from './twin-laws.js';

export const NO_MEASURES: Measures = {
  anisotropy: null,
  pattersonPeak: null,
  twinLaws: [],
  damage: null,
  cellGrowth: NaN,
  overloads: NaN,
  anomalous: null,
  moments: null,
};

/** A larger cell gets a Patterson map of lower resolution, which still has some ten thousand reflections. */
const MOST_MAP_POINTS = 1 << 18;
/** In ångströms. Beyond it the map would have too narrow a range of data. */
const LOWEST_MAP_RESOLUTION = 8;

function pattersonPeakOf(
  runtime: Runtime,
  merged: Merged,
  { cell, group }: Setting,
  model: IntensityModel,
): ReturnType<typeof findPattersonPeak> {
  const affordable = PATTERSON_SAMPLING * cbrt(cellVolume(cell) / MOST_MAP_POINTS);
  const dMin = Math.max(PATTERSON.dMin, Math.min(LOWEST_MAP_RESOLUTION, affordable));
  const [hkl, intensities]: number[][] = [[], []];
  for (let row = 0; row < merged.count; row++) {
    const inverseDSquared = merged.at(row, MERGED.inverseDSquared);
    if (inverseDSquared * square(dMin) > 1 || inverseDSquared * square(PATTERSON.dMax) < 1) continue;
    hkl.push(...merged.index(row));
    intensities.push((merged.at(row, MERGED.epsilon) * merged.at(row, MERGED.intensity)) / model.expected(row));
  }
  return findPattersonPeak(runtime, { cell, spaceGroup: group, dMin, hkl, intensities });
}

export interface MergedData {
  /** Within the resolution limit, and to the edge of the data. */
  merged: Merged;
  uncut: Merged;
  wilson: WilsonCurve;
  setting: Setting;
  lattice: Lattice;
}

/** Noise raises the ⟨|L|⟩ of a nearly perfect twin from 0.375, but not beyond this. */
const GREATEST_L_OF_TWIN = 0.44;

/** What the merged intensities alone show. `meanL` is NaN where the L test could not be made. */
export async function measureIntensities(
  runtime: Runtime,
  { merged, uncut, wilson, setting, lattice }: MergedData,
  ccHalfLimit: number,
  meanL: number,
): Promise<Pick<Measures, 'anisotropy' | 'pattersonPeak' | 'twinLaws' | 'moments'>> {
  const model = new IntensityModel(merged, wilson, setting);
  const expected = (row: number): number => model.expected(row);
  const tests = new TwinTests(merged, setting, expected);
  const moments = intensityMoments(merged, expected);
  return {
    anisotropy: describeAnisotropy(uncut, model, setting, ccHalfLimit),
    // A small molecule's heavy atoms make peaks as high as a translation would.
    pattersonPeak: isSmallMolecule(setting) ? null : ((await pattersonPeakOf(runtime, merged, setting, model)) ?? null),
    twinLaws: findTwinLaws(tests, setting, lattice, meanL < GREATEST_L_OF_TWIN && hasEvenIntensities(moments)),
    moments,
  };
}

/** A cell that grows from damage does so steadily: its ends differ by at least this share of its whole range. */
const STEADY_GROWTH = 0.7;

/** The greatest share by which a sweep's cell grew in volume, 0 for one that only wavers, and NaN where no sweep says. */
export function cellGrowthOf(sweeps: readonly Sweep[]): number {
  const growths = sweeps.flatMap(({ volumes = [] }) => {
    if (volumes.length < 2) return [];
    const change = volumes.at(-1)! - volumes[0];
    const spread = volumes.reduce((a, b) => Math.max(a, b)) - volumes.reduce((a, b) => Math.min(a, b));
    return Math.abs(change) >= STEADY_GROWTH * spread ? change / volumes[0] : 0;
  });
  return growths.length > 0 ? Math.max(...growths) : NaN;
}
