// `isobit stills`: serial stills to merged intensities.
import { AnalysisError } from '../../base/errors.js';
import { roundMatrix } from '../../crystal/point-group.js';
import { findSpaceGroup } from '../../crystal/space-group.js';
import { type UnitCell, basisOfCell } from '../../crystal/unit-cell.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../../job/analysis.js';
import type { RunOptions } from '../../job/options.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { keepingWarnings } from '../../job/warnings.js';
import { inverse, multiply } from '../../numeric/vec3.js';
import { pageOf } from '../../report/lazy-page.js';
import type { ViewedSweep } from '../frame-views.js';
import { estimateImages, openImages } from '../images/open.js';
import type { Sweep } from '../images/sweep.js';
import { primitiveBasis } from '../indexing/known-cell.js';
import { describeLattice } from '../indexing/smaller-cell.js';
import { watchFrames } from '../live/follow.js';
import { checkIntegratedOptions } from '../merging/merge-integrated.js';
import { mergingNames } from '../merging/options.js';
import { type StillsOutput, mergeStills } from '../merging/stills/merge-stills.js';
import { failedVerdict } from '../merging/verdict.js';
import { findingsOf } from './findings.js';
import { type MeasuredRun, measureRuns } from './measure-runs.js';
import { type ListedLattice, gatherStills, listLattices, withWholeFramesExcluded } from './merge.js';
import { STILLS_COMMAND, type StillsOptions } from './options.js';
import { MIN_SPOTS, isHit } from './placed-spots.js';
import { modelOf } from './refine-geometry.js';
import { stillsSections, stillsSummary } from './report.js';
import type { StillsResult } from './result-schemas.js';
import { streamOf } from './stream.js';
import { faultOfCell, stillsVerdict } from './verdict.js';
import { pictureOfRun, viewOfRun } from './views.js';

/** A stream has one geometry, so each run has its own. */
const streamName = (run: number, runs: number): string => (runs > 1 ? `indexed-${run + 1}.stream` : 'indexed.stream');

/** Names the lattice that a run's spots show instead of the expected one, if they show one. */
function otherLatticeOf({ blocks }: MeasuredRun): string | undefined {
  const basis = blocks.find(({ otherCell }) => otherCell)?.otherCell;
  return basis && `The spots show ${describeLattice(basis)}`;
}

function notIndexedError(runs: readonly MeasuredRun[], { cell }: StillsOptions): AnalysisError {
  const hits = runs.flatMap(({ blocks }) => blocks.flatMap(({ shots }) => shots.filter(isHit))).length;
  if (hits === 0) return new AnalysisError(`no still is indexed: no frame has ${MIN_SPOTS} spots.`);
  const other = runs.map(otherLatticeOf).find((text) => text);
  const advice = other
    ? `${other}: check --cell and --space-group, or leave them out`
    : `Check the beam centre, the distance and the wavelength, ${cell ? '--cell and --space-group' : 'or give --cell'}`;
  const noise = other || runs.every(({ sweep }) => sweep.gainKnown) ? '' : ' If most spots are noise, give --gain.';
  return new AnalysisError(
    `no still is indexed: ${cell ? 'the cell fits none' : 'no lattice fits any'} of the ${hits} frames that have spots. ${advice}.${noise}`,
  );
}

async function writeStreams(
  context: AnalysisContext,
  runs: readonly MeasuredRun[],
  lattices: readonly ListedLattice[],
  merged: StillsOutput,
): Promise<void> {
  for (const [n, run] of runs.entries()) {
    if (!run.lesson) continue;
    const streamed = {
      ...run,
      ...merged.setting,
      geometry: modelOf(run.lesson.calibration).geometry,
      crystals: merged.crystals.filter((_, i) => lattices[i].run === run),
      dMin: run.lesson.window.dMin,
    };
    for await (const piece of streamOf(context.runtime, streamed))
      await context.append(streamName(n, runs.length), piece);
  }
}

async function run(
  options: StillsOptions,
  outer: AnalysisContext,
  sweeps: Sweep[],
): Promise<AnalysisOutput<StillsResult>> {
  const context = keepingWarnings(outer);
  await checkIntegratedOptions(context, options);
  const cell = options.cell as UnitCell | undefined;
  const group = options.spaceGroup === undefined ? undefined : await findSpaceGroup(options.spaceGroup, cell);
  const primitive = cell && primitiveBasis(cell, group?.centring ?? 'P');
  const toGiven = cell && primitive && roundMatrix(multiply(basisOfCell(cell), inverse(primitive)));
  for (const { warnings } of sweeps) warnings.forEach((warning) => context.warn(warning));

  const runs = await measureRuns(context, sweeps, primitive, options);
  if (context.onFrames) {
    const views: ViewedSweep[] = [];
    for (const each of runs) views.push(await viewOfRun(each, options));
    context.onFrames(views);
  }
  const lattices = listLattices(runs);
  if (lattices.length === 0) throw notIndexedError(runs, options);
  for (const each of runs.filter(({ lesson }) => !lesson))
    context.warn(`${each.sweep.name}: no still is indexed. ${otherLatticeOf(each) ?? 'The run is left out'}.`);
  const picture = await pictureOfRun(context, lattices[0].run);

  const stills = { ...gatherStills(runs, lattices), toGiven, group };
  const merged = await mergeStills(context, stills, withWholeFramesExcluded(options, lattices, stills.batchCount));
  if (options.stream !== false) await writeStreams(context, runs, lattices, merged);
  const result = { ...merged.result, ...findingsOf(runs, lattices, merged.crystals) };
  const wrongCell = faultOfCell(runs.flatMap(({ blocks }) => blocks));
  const sections = [...stillsSections(result, picture), ...merged.sections];
  return {
    result,
    files: merged.files,
    ...(wrongCell ? failedVerdict(wrongCell) : stillsVerdict(merged, result, merged.isMerged)),
    summary: stillsSummary(result) + merged.summary,
    report: pageOf({ title: 'Serial stills', subtitle: sweeps[0].name, warnings: context.warnings, sections }),
  };
}

export const stillsAnalysis: Analysis<StillsOptions, StillsResult, Sweep[]> = {
  name: 'stills',
  outputs: (options, sweeps) => [
    ...mergingNames(options),
    ...(options.stream === false ? [] : sweeps.map((_, n) => streamName(n, sweeps.length))),
  ],
  options: STILLS_COMMAND,
  watching: (given) =>
    watchFrames(given, (options) => (context, sweeps) => run({ ...options, stream: false }, context, sweeps)),
  async estimate(options, files) {
    const { pixels, deviceBytes } = await estimateImages(files, options);
    return { cpuSeconds: 0.3 + 2e-8 * pixels, deviceBytes: 3 * deviceBytes };
  },
  prepare: async (options, files, watched) =>
    (watched as Sweep[] | undefined) ?? openImages(files, options.images, options),
  run,
};

/** Indexes stills, refines their geometry, integrates them and merges them. */
export const processStills = (options: StillsOptions & RunOptions): Promise<Run<StillsResult>> =>
  runAnalysis(stillsAnalysis, options);
