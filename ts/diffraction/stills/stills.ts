// `isobit stills`: serial stills of a known cell to merged intensities.
import { AnalysisError, InputError } from '../../base/errors.js';
import { findSpaceGroup } from '../../crystal/space-group.js';
import { basisOfCell, cellOfBasis, type Centring, type UnitCell } from '../../crystal/unit-cell.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../../job/analysis.js';
import type { RunOptions } from '../../job/options.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { divide, perGroup } from '../../job/units.js';
import { keepingWarnings } from '../../job/warnings.js';
import { median, range } from '../../numeric/linalg.js';
import { inverse, type Mat3, matrixOf, multiply } from '../../numeric/vec3.js';
import { pageOf } from '../../report/lazy-page.js';
import type { Picture } from '../../report/report.js';
import type { ViewedSweep } from '../frame-views.js';
import { scanIfAsked } from '../images/commands/common.js';
import { estimateImages, openImages } from '../images/open.js';
import type { Sweep } from '../images/sweep.js';
import { primitiveBasis } from '../indexing/known-cell.js';
import { watchFrames } from '../live/follow.js';
import { checkIntegratedOptions } from '../merging/merge-integrated.js';
import { mergingNames } from '../merging/options.js';
import { STILLS_COMMAND, type StillsOptions } from '../process/options.js';
import { predictedPicture } from '../process/report.js';
import type { StillsFindings, StillsResult } from '../result-schemas.js';
import { blockCount, type MeasuredBlock, StillRun } from './blocks.js';
import { MIN_SPOTS } from './index-stills.js';
import { predictStills, type StillReflections } from './integrate-stills.js';
import { mergeAll } from './merge.js';
import { stillsSection, stillsSummary } from './report.js';
import { stillsVerdict } from './verdict.js';
import { StillViews } from './views.js';

class Collection {
  readonly findings: StillsFindings = { spots: 0, hits: 0, indexed: 0, frames: [], runs: [] };
  readonly reflections: StillReflections[] = [];
  picture?: Picture;
  readonly viewed: ViewedSweep[] = [];
  readonly primitive: Mat3;
  /** Takes a primitive basis, and its Miller indices, to the user's cell. */
  readonly toConventional: Mat3;

  constructor(
    private readonly context: AnalysisContext,
    private readonly options: StillsOptions,
    centring: Centring,
  ) {
    this.primitive = primitiveBasis(options.cell, centring);
    const change = multiply(basisOfCell(options.cell as UnitCell), inverse(this.primitive));
    this.toConventional = matrixOf((i) => Math.round(change[i]));
  }

  /** A unit of work is a block of frames. */
  async addAll(sweeps: readonly Sweep[]): Promise<void> {
    const { context, options, findings, primitive } = this;
    // Its warnings wait for the sweep's turn.
    const scanned = perGroup(context, async (group) => {
      const own = keepingWarnings({ ...context, warn() {} });
      const [sweep] = await scanIfAsked(own, sweeps[group], options.prescan ?? true);
      return { sweep, warnings: own.warnings };
    });
    const runOf = perGroup(context, async (group) =>
      StillRun.learn(context, (await scanned(group)).sweep, primitive, options),
    );
    const counts = sweeps.map(blockCount);
    const blocks = divide(context, {
      stage: 'blocks of stills',
      counts,
      most: 1,
      async compute({ runtime, group, first, advance }) {
        advance(0);
        const warnings = first === 0 ? (await scanned(group)).warnings : [];
        return { warnings, ...(await (await runOf(group)).measure(runtime, first)) };
      },
    });
    let [before, dropped] = [0, 0];
    let views: StillViews | undefined;
    for await (const { group, first, end, value } of blocks) {
      const { warnings, stills, reflections, lesson } = value;
      if (first === 0) [before, dropped] = [findings.frames.length, 0];
      if (first === 0 && context.onFrames)
        this.viewed.push((views = new StillViews((await scanned(group)).sweep, options)));
      views?.add(value);
      warnings.forEach((warning) => context.warn(warning));
      for (const still of stills) this.record(still);
      if (reflections)
        this.reflections.push({ ...reflections, frame: reflections.frame.map((frame) => before + frame) });
      if (lesson) {
        const { run, geometry, window, best, found } = lesson;
        findings.runs.push(run);
        this.picture ??= await predictedPicture(
          context,
          (await scanned(group)).sweep,
          best.frame,
          found,
          await predictStills(context.runtime, geometry, window, [best]),
        );
      }
      dropped += value.dropped;
      if (end === counts[group] && dropped > 0)
        context.warn(`${dropped} reflections were left out on crowded frames: see --max-per-frame.`);
    }
  }

  private record({ spots, indexed, basis }: MeasuredBlock['stills'][number]): void {
    const conventional = basis && multiply(this.toConventional, basis);
    this.findings.frames.push({
      spots,
      indexed,
      cell: conventional ? cellOfBasis(conventional) : null,
      basis: conventional ?? null,
    });
    this.findings.spots += spots;
    this.findings.hits += Number(spots >= MIN_SPOTS);
    this.findings.indexed += Number(basis !== undefined);
  }
}

async function run(
  options: StillsOptions,
  outer: AnalysisContext,
  sweeps: Sweep[],
): Promise<AnalysisOutput<StillsResult>> {
  const context = keepingWarnings(outer);
  if (options.cell === undefined) throw new InputError('stills need their cell: give --cell a,b,c,al,be,ga');

  await checkIntegratedOptions(context, options);
  const group =
    options.spaceGroup === undefined ? undefined : await findSpaceGroup(options.spaceGroup, options.cell as UnitCell);
  const collection = new Collection(context, options, group?.centring ?? 'P');
  for (const { warnings } of sweeps) warnings.forEach((warning) => context.warn(warning));
  await collection.addAll(sweeps);
  context.onFrames?.(collection.viewed);

  const { findings } = collection;
  const cells = findings.frames.flatMap(({ cell }) => (cell ? [cell] : []));
  if (cells.length === 0) {
    const reason =
      findings.hits > 0
        ? `the cell fits none of the ${findings.hits} frames that have spots. Check --cell, --space-group, the beam centre and the distance`
        : `no frame has ${MIN_SPOTS} spots`;
    throw new AnalysisError(`no still is indexed: ${reason}.`);
  }
  const cell = range(6).map((i) => median(cells.map((each) => each[i]))) as unknown as UnitCell;
  const merged = await mergeAll(
    context,
    { ...collection, cell, group, wavelength: sweeps[0].beam.wavelength, frames: findings.frames.length },
    options,
  );
  const sections = [stillsSection(findings, collection.picture), ...merged.sections];
  return {
    result: { ...merged.result, ...findings },
    files: merged.files,
    ...stillsVerdict(merged, findings, merged.result.symmetry.operators.length > 0),
    summary: stillsSummary(findings) + merged.summary,
    report: pageOf({ title: 'Serial stills', subtitle: sweeps[0].name, warnings: context.warnings, sections }),
  };
}

export const stillsAnalysis: Analysis<StillsOptions, StillsResult, Sweep[]> = {
  name: 'stills',
  outputs: mergingNames,
  options: STILLS_COMMAND,
  watching: (given) =>
    watchFrames(given, (options) => async (context, sweeps) => (await run(options, context, sweeps)).result),
  async estimate(options, files) {
    const { pixels, deviceBytes } = await estimateImages(files, options);
    return { cpuSeconds: 0.3 + 2e-8 * pixels, deviceBytes: 3 * deviceBytes };
  },
  prepare: (options, files) => openImages(files, options.images, options),
  run,
};

/** Indexes stills with a known cell, integrates them and merges them. */
export const processStills = (options: StillsOptions & RunOptions): Promise<Run<StillsResult>> =>
  runAnalysis(stillsAnalysis, options);
