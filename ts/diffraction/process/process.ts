// Rotation images to merged intensities: all of `isobit process` but what it does with a model (ts/pipelines/process.ts).
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { findSpaceGroup } from '../../crystal/space-group.js';
import type { UnitCell } from '../../crystal/unit-cell.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { keepingWarnings } from '../../job/warnings.js';
import { sum } from '../../numeric/linalg.js';
import type { Picture, Section } from '../../report/report.js';
import type { Experiment } from '../experiment.js';
import type { ViewedSweep } from '../frame-views.js';
import { FrameStore } from '../images/frame-store.js';
import type { SpotOptions } from '../images/options.js';
import { spotsOn } from '../images/spot-list.js';
import type { Sweep } from '../images/sweep.js';
import { knownLattice } from '../indexing/known-cell.js';
import { integrateSweeps } from '../integration/integrate-sweeps.js';
import { predictBlock } from '../integration/predict.js';
import {
  batchesOf,
  checkIntegratedOptions,
  mergeIntegrated,
  withoutExcludedFrames,
} from '../merging/merge-integrated.js';
import { warmUp } from '../merging/warm-up.js';
import type { MergingOptions } from '../merging/options.js';
import { type MergingVerdict, failedVerdict } from '../merging/verdict.js';
import type { SweepsResult } from '../result-schemas.js';
import { faultOfGivenCell } from './given-cell.js';
import type { LearntImages } from './index-images.js';
import { indexMounts, joinedResults, nameOfSweep, summaryOfMany } from './many-crystals.js';
import type { SweepOptions } from './options.js';
import { indexingSection, indexingSummary, predictedPicture } from './report.js';
import { indexingResult } from './result.js';
import { processVerdict } from './verdict.js';
import { warnOfIndexing, warnOfIntegration } from './warnings.js';

/** The sweeps with their spots, their refined geometry and its predictions. */
function viewedSweeps({ sweeps, spots, indexing, learnt }: LearntImages, search: SpotOptions): Required<ViewedSweep>[] {
  return sweeps.map((sweep, s) => {
    const stretchAt = (frame: number): Experiment => indexing.sweeps[s].stretches.find(({ end }) => frame < end)!;
    const prediction = { ...learnt[s].prediction, follow: [0, 0] };
    return {
      ...{ sweep, search, spots: spots[s] },
      instrumentAt: (frame) => stretchAt(frame).geometry,
      predict: (runtime, frame) => predictBlock(runtime, stretchAt(frame), prediction, frame, frame + 1),
    };
  });
}

/** A frame from the middle of the first sweep's spots, with what was found and predicted on it. */
async function middlePicture(
  context: AnalysisContext,
  { sweep, spots, predict }: Required<ViewedSweep>,
): Promise<Picture> {
  const frame = Math.floor(spots.z[Math.floor(spots.count / 2)] ?? 0);
  return predictedPicture(context, sweep, frame, spotsOn(spots, frame), (await predict(context.runtime, frame))!);
}

/** The data merged once. */
export interface Processed extends MergingVerdict {
  result: SweepsResult;
  files: Record<string, Uint8Array>;
  summary: string;
  sections: Section[];
  /** They have also gone to the context's `warn`. */
  warnings: string[];
}

/** Integrated reflections, held on the backend until `free`. */
export interface Integrated {
  /** `changes` replace options of the run. Any file that they name is opened in `files`. */
  merge(changes?: MergingOptions, files?: FileSystem): Promise<Processed>;
  [Symbol.dispose](): void;
}

export async function integrateImages(
  options: SweepOptions,
  outer: AnalysisContext,
  stated: Sweep[],
): Promise<Integrated> {
  // Several cards share the frames in another way for each pass, so none keeps them.
  const store = new FrameStore(outer.runtime, outer.runtimes.length > 1 ? [] : stated);
  try {
    return await integrateFromStore(options, outer, stated, store);
  } finally {
    await store.close();
  }
}

async function integrateFromStore(
  options: SweepOptions,
  outer: AnalysisContext,
  stated: Sweep[],
  store: FrameStore,
): Promise<Integrated> {
  const context = { ...keepingWarnings(outer), store };
  const { runtime } = context;

  await checkIntegratedOptions(context, options);
  const group =
    options.spaceGroup === undefined
      ? undefined
      : await findSpaceGroup(options.spaceGroup, options.cell as UnitCell | undefined);
  const known = options.cell && knownLattice(runtime, options.cell, group?.centring);
  for (const sweep of stated) {
    sweep.warnings.forEach((warning) => context.warn(warning));
    if (sweep.scan.step === 0)
      throw new InputError(
        `${sweep.name}: the frames are stills. Use "isobit stills", or give --oscillation if the header is wrong.`,
      );
  }

  // The host has little to do during the pre-scan. A failure shows again where these things are needed.
  warmUp().catch(() => {});
  const mounts = await indexMounts(context, withoutExcludedFrames(stated, options), options, known);
  for (const mount of mounts) warnOfIndexing(context, mount);
  const viewed = mounts.flatMap((mount) => viewedSweeps(mount, options));
  context.onFrames?.(viewed);
  const { data, integrations } = await integrateSweeps(runtime, mounts);
  warnOfIntegration(context, integrations.flat());

  const wrongCell = known && (await faultOfGivenCell(runtime, data));
  const results = mounts.map((mount, i) => indexingResult(mount, integrations[i]));
  const own = joinedResults(results);
  const [{ spots, indexing }] = mounts;
  const isOne = mounts.length === 1;
  const section = indexingSection(
    results[0],
    spots,
    indexing,
    integrations[0],
    await middlePicture(context, viewed[0]),
  );
  const places = mounts.flatMap((mount) => mount.places);
  const batches = batchesOf(stated);
  const findings = {
    firstBatches: places.map((place) => batches[place].firstBatch),
    names: isOne ? undefined : places.map((place) => nameOfSweep(stated[place], place)),
    refineCell: isOne ? indexing.refineCell : undefined,
    iceRings: own.sweeps.flatMap(({ iceRings }) => iceRings),
  };
  return {
    async merge(changes, files = outer.files) {
      const merging = keepingWarnings({ ...outer, files });
      const merged = await mergeIntegrated(merging, data, { ...options, ...changes, ...findings });
      const result = { ...merged.result, ...own };
      const { lattices } = results.reduce((most, next) => (next.lattices.length > most.lattices.length ? next : most));
      return {
        result,
        files: merged.files,
        ...(wrongCell
          ? failedVerdict(wrongCell)
          : processVerdict(merged, { ...result, lattices }, indexing, Boolean(known))),
        summary: (isOne ? indexingSummary(own) : summaryOfMany(own)) + merged.summary,
        sections: [
          ...merged.sections,
          isOne ? section : { ...section, title: `${section.title}, of the first crystal` },
        ],
        warnings: [...context.warnings, ...merging.warnings],
      };
    },
    [Symbol.dispose]: () => runtime.free(data),
  };
}

/** A few frames being worked on, and the tables for a spot to every 500 pixels. */
export function deviceBytesOf(sweeps: readonly Sweep[]): number {
  const areas = sweeps.map(({ detector }) => detector.width * detector.height);
  return 64 * Math.max(...areas) + sum(sweeps.map(({ frames }, s) => frames.length * areas[s])) / 4;
}
