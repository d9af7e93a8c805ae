// Sweeps at several wavelengths are scaled together, and then merged apart: each is a data set of the output files.
import { indicesWhere, sum } from '../../numeric/linalg.js';
import { cut, type Cut } from './cut.js';
import { firstFrames } from './dataset.js';
import { withoutSweeps } from './exclusions.js';
import type { Job } from './job.js';
import { WilsonCurve, mergeSet } from './merged.js';
import { ReflectionSet } from './reflection-set.js';
import type { MergingResult } from './result-schemas.js';
import { judgeErrorsAgain, type FinalScaling, type Steps } from './scaling/scaling.js';
import { shellStatistics, type ResolutionLimit } from './statistics.js';

export interface Wavelength {
  /** Zero where unknown. */
  wavelength: number;
  /** Their places among the job's. */
  sweeps: number[];
}

/** In ångströms, and 0.6 eV at the selenium edge. Headers of four decimals can put its peak and its inflection 0.0001 Å apart. */
const USUAL_TOLERANCE = 5e-5;
/** More than this many are no experiment on an absorption edge, but crystals from several visits. */
const MOST_WAVELENGTHS = 6;

/** Those of the sweeps that have a frame left, in order of their first sweeps. An unknown one counts as the first. */
function distinctWavelengths({ dataset: { sweeps }, exclusions, options }: Job): Wavelength[] {
  const { wavelengthTolerance = USUAL_TOLERANCE } = options;
  const first = firstFrames(sweeps);
  const isUsed = (i: number): boolean =>
    exclusions.frames.length === 0 || exclusions.frames.subarray(first[i], first[i + 1]).includes(0);
  const used = indicesWhere(sweeps.length, isUsed);
  const firstKnown = used.map((i) => sweeps[i].wavelength).find((wavelength) => wavelength > 0) ?? 0;
  const wavelengthOf = (i: number): number => sweeps[i].wavelength || firstKnown;
  const groups: number[][] = [];
  for (const i of used.toSorted((a, b) => wavelengthOf(a) - wavelengthOf(b))) {
    const before = groups.at(-1)?.at(-1);
    // Headers give five decimals, so a step of exactly the tolerance is common, and must not depend on rounding.
    if (before !== undefined && wavelengthOf(i) - wavelengthOf(before) < 1.01 * wavelengthTolerance)
      groups.at(-1)!.push(i);
    else groups.push([i]);
  }
  return groups
    .map((own) => own.sort((a, b) => a - b))
    .sort((a, b) => a[0] - b[0])
    .map((own) => {
      const departures = own.map((i) => wavelengthOf(i) - wavelengthOf(own[0]));
      return { wavelength: wavelengthOf(own[0]) + sum(departures) / own.length, sweeps: own };
    });
}

/** One for each data set of the output. */
export function wavelengthsOf(job: Job): Wavelength[] {
  const all = distinctWavelengths(job);
  if (all.length <= MOST_WAVELENGTHS) return all;
  return distinctWavelengths({ ...job, options: { wavelengthTolerance: Infinity } });
}

/** Observations with their final scales and rejections, and what they merge to. */
export interface MergedSet extends Wavelength, Cut, Pick<MergingResult, 'overall' | 'shells'> {
  set: ReflectionSet;
  scaling: FinalScaling;
  wilson: WilsonCurve;
}

/** `all` is the set's merge, which is used up. */
export async function describeMerge(
  own: Wavelength & Pick<MergedSet, 'set' | 'scaling'>,
  all: Cut['merged'],
  limitOf: (present: Cut['merged']) => ResolutionLimit,
): Promise<MergedSet> {
  const { job, setting } = own.set;
  const kept = cut(all, job.options, limitOf);
  const statistics = await shellStatistics(job.runtime, kept.merged, setting, job.options.shells ?? 10);
  return { ...own, ...kept, ...statistics, wilson: new WilsonCurve(kept.merged) };
}

/** One wavelength on the scales and to the limit of all, with its own errors and outliers. */
async function mergeApart(together: MergedSet, wavelength: Wavelength, steps: Steps): Promise<MergedSet> {
  const { job, setting } = together.set;
  const exclusions = withoutSweeps(job.exclusions, job.dataset.sweeps, (_, i) => !wavelength.sweeps.includes(i));
  const set = await ReflectionSet.sort({ ...job, exclusions }, setting);
  const scaling = await judgeErrorsAgain(set, together.scaling, steps);
  const all = await mergeSet(set, scaling.model, scaling.errors, scaling.errors.matesApart);
  return describeMerge({ ...wavelength, set, scaling }, all, () => together.limit);
}

/** What ends the labels of a data set's columns. The first keeps the plain ones, for programs that expect one data set. */
export const suffixOf = (dataSet: number): string => (dataSet > 0 ? `_${dataSet + 1}` : '');

/** A data set with less than this share of the reflections of all may never have been meant to stand alone. */
const LEAST_SHARE_ALONE = 0.7;

/** The data sets of the output, whose observations stay on the backend until this is disposed of. */
export class WavelengthsApart {
  private constructor(
    private readonly together: MergedSet,
    private readonly apart: MergedSet[],
  ) {}

  static async merge(together: MergedSet, wavelengths: readonly Wavelength[], steps: Steps): Promise<WavelengthsApart> {
    const apart: MergedSet[] = [];
    for (const wavelength of wavelengths.length > 1 ? wavelengths : [])
      apart.push(await mergeApart(together, wavelength, steps));
    return new WavelengthsApart(together, apart);
  }

  get dataSets(): MergedSet[] {
    const measured = this.apart.filter(({ merged }) => merged.count > 0);
    return measured.length > 0 ? measured : [this.together];
  }

  warnings(): string[] {
    const { together, dataSets } = this;
    const all = distinctWavelengths(together.set.job).map(({ wavelength }) => wavelength);
    const span = `from ${Math.min(...all).toFixed(5)} to ${Math.max(...all).toFixed(5)} Å`;
    if (all.length > MOST_WAVELENGTHS)
      return [
        `The ${all.length} wavelengths ${span} are too many to be data sets of their own, and are merged as one.`,
      ];
    if (dataSets.every(({ merged }) => merged.count > LEAST_SHARE_ALONE * together.merged.count)) return [];
    const tolerance = (1.1 * (Math.max(...all) - Math.min(...all))).toPrecision(2);
    return [
      `The ${all.length} wavelengths ${span} are merged apart, which leaves some far less complete than all together. --wavelength-tolerance ${tolerance} merges them as one.`,
    ];
  }

  [Symbol.dispose](): void {
    for (const { set } of this.apart) set[Symbol.dispose]();
  }
}
