// Rotation images to merged intensities: all of `isobit process` but what it does with a model (ts/process.ts).
import type { FileSystem } from '../../io/source.js';
import { fixed, percent } from '../../report/numbers.js';
import type { Section } from '../../report/report.js';
import type { AnalysisContext, JobSize } from '../../runtime/analysis.js';
import { InputError } from '../../runtime/errors.js';
import { sum } from '../../runtime/linalg.js';
import { keepingWarnings } from '../../runtime/warnings.js';
import { findSpaceGroup } from '../crystal/space-group.js';
import type { UnitCell } from '../crystal/unit-cell.js';
import { scanIfAsked } from '../images/commands/common.js';
import { estimateImages } from '../images/open.js';
import { type ImageOverrides, type SpotOptions } from '../images/options.js';
import { beamCentreOf, detectorDistance } from '../images/placement.js';
import type { Sweep } from '../images/sweep.js';
import { type Indexing } from '../indexing/index-sweeps.js';
import { knownLattice } from '../indexing/known-cell.js';
import { type SweepIntegration, integrateSweeps, predictBlock } from '../integration/integrate-sweeps.js';
import { checkIntegratedOptions, mergeIntegrated } from '../merging/merge-integrated.js';
import { type MergingOptions, PARTIAL_OPTION_NAMES, type PartialOptions } from '../merging/options.js';
import type { MergingVerdict } from '../merging/verdict.js';
import { distanceFromBeam, indexFromBestCentre } from './beam-search.js';
import { SHARED_OPTION_NAMES } from './open.js';
import type { CrystalOptions } from './options.js';
import { indexingSection, indexingSummary, predictedPicture, spotsOn } from './report.js';
import { type SweepsResult, type Scan, indexingResult } from './result.js';
import { type SearchedSpots, searchSpots } from './spot-search.js';

export interface SweepOptions extends ImageOverrides, SpotOptions, CrystalOptions, MergingOptions, PartialOptions {
  /** Image files, a folder of them, or HDF5 master files: one or more sweeps of one crystal. */
  images: string[];
  /** Searches every frame of a long sweep for spots, and not just enough for indexing and refinement. */
  allSpots?: boolean;
  /** False skips the search for hot pixels, the beam stop's shadow and the beam centre. */
  prescan?: boolean;
}

function warnOfIndexing(
  { warn, note }: AnalysisContext,
  headers: readonly Sweep[],
  { axis, fraction, sweeps }: Indexing,
): void {
  const direction = sweeps[0].geometry.goniometer.axis.map((part) => Math.round(1000 * part) / 1000 + 0).join(',');
  const { axisStated } = headers[0].goniometer;
  if (axis !== 'as given' && axisStated)
    warn(`The stated rotation axis does not fit the spots. It was ${axis}, to ${direction}.`);
  else if (!axisStated) note(`the header names no rotation axis; ${direction} fits the spots best`);
  if (fraction < 0.7)
    warn(
      `Only ${percent(fraction, 1)} of the spots are indexed. The rest may come from a second crystal, ice or salt.`,
    );
  sweeps.forEach(({ geometry }, s) => {
    const [stated, refined] = [headers[s], geometry].map(({ detector, beam }) => ({
      centre: beamCentreOf(detector, beam.direction),
      distance: detectorDistance(detector),
    }));
    if (stated.centre && refined.centre && distanceFromBeam(geometry, stated.centre) > 5)
      warn(`The beam centre is at ${fixed(refined.centre, 1)}, not the stated ${fixed(stated.centre, 1)}.`);
    if (Math.abs(refined.distance / stated.distance - 1) > 0.02)
      warn(
        `The distance refined to ${refined.distance.toFixed(1)} mm from the stated ${stated.distance.toFixed(1)} mm.`,
      );
  });
}

function warnOfIntegration({ warn }: AnalysisContext, integrations: readonly SweepIntegration[]): void {
  const dropped = sum(integrations.map((integration) => integration.dropped));
  if (dropped > 0) warn(`${dropped} partials were left out on crowded frames: see --max-per-frame.`);
  if (integrations.some(({ rockingFitted }) => !rockingFitted))
    warn('Too few strong reflections span two frames to measure the mosaicity, so it is only a guess.');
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
  free(): void;
}

export async function integrateImages(
  options: SweepOptions,
  outer: AnalysisContext,
  stated: Sweep[],
): Promise<Integrated> {
  const context = keepingWarnings(outer);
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

  const [sweeps, scans, spots]: [Sweep[], Scan[], SearchedSpots[]] = [[], [], []];
  for (const header of stated) {
    const [sweep, scan] = await scanIfAsked(context, header, options.prescan ?? true);
    sweeps.push(sweep);
    scans.push(scan);
    spots.push(await searchSpots(context, sweep, options));
  }
  context.progress('indexing');
  const indexing = await indexFromBestCentre(
    runtime,
    sweeps,
    spots,
    scans[0]?.beamCentres.map(({ x, y }) => [x, y]) ?? [],
    known,
  );
  warnOfIndexing(context, sweeps, indexing);
  const { data, integrations } = await integrateSweeps(context, sweeps, spots, indexing, options);
  warnOfIntegration(context, integrations);

  const own = indexingResult(scans, spots, indexing, integrations);
  const frame = Math.floor(spots[0].z[Math.floor(spots[0].count / 2)] ?? 0);
  const predictions = await predictBlock(
    runtime,
    indexing.sweeps[0],
    { dMin: integrations[0].dMin, rocking: integrations[0].rocking, follow: [0, 0] },
    frame,
    frame + 1,
  );
  const section = indexingSection(
    own,
    spots,
    indexing,
    integrations,
    await predictedPicture(context, sweeps[0], frame, spotsOn(spots[0], frame), predictions),
  );
  return {
    async merge(changes, files = outer.files) {
      const merging = keepingWarnings({ ...outer, files });
      const merged = await mergeIntegrated(merging, data, { ...options, ...changes, refineCell: indexing.refineCell });
      return {
        result: { ...merged.result, ...own },
        files: merged.files,
        verdict: merged.verdict,
        failure: merged.failure,
        summary: indexingSummary(own) + merged.summary,
        sections: [...merged.sections, section],
        warnings: [...context.warnings, ...merging.warnings],
      };
    },
    free: () => runtime.free(data),
  };
}

export const SWEEP_OPTION_NAMES = [...SHARED_OPTION_NAMES, ...PARTIAL_OPTION_NAMES, 'allSpots'];

export async function estimateSweeps({ images }: SweepOptions, files: FileSystem): Promise<JobSize> {
  const { pixels, deviceBytes } = await estimateImages(files, images);
  // For a spot to every 500 pixels.
  return { cpuSeconds: 0.7 + 1e-8 * pixels, deviceBytes: deviceBytes + pixels / 4 };
}
