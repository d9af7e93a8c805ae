// Scaling and merging from start to end, for `merge` and `process` alike.
import { AnalysisError } from '../../base/errors.js';
import { baseName } from '../../base/source.js';
import { findSpaceGroup, hasInversion, latticeOf } from '../../crystal/space-group.js';
import type { UncertainCell, UnitCell } from '../../crystal/unit-cell.js';
import { readFile } from '../../io/compression.js';
import { keepingWarnings } from '../../job/warnings.js';
import type { Mat3 } from '../../numeric/vec3.js';
import type { Section } from '../../report/report.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { firstFrames, rowsOf, type Dataset } from './dataset.js';
import { cut } from './cut.js';
import { anomalousSignal } from './diagnosis/anomalous.js';
import { findDamage } from './diagnosis/damage.js';
import { diagnosticsOf, type IceTreatment } from './diagnosis/findings.js';
import { findIce } from './diagnosis/ice.js';
import { NO_MEASURES, cellGrowthOf, measureIntensities } from './diagnosis/measures.js';
import type { Measures } from './diagnosis/result-schemas.js';
import { expectedEngine, mergeEngine, scaleSumsEngine } from './engines.js';
import { writeOutputs } from './formats/outputs.js';
import { testTwinning, wilsonB } from './intensity-tests.js';
import { sampleShare, startJob, withDataset, type Job, type MergingContext } from './job.js';
import { Merged, WilsonCurve, mergeSet } from './merged.js';
import type { MergingOptions } from './options.js';
import { ReflectionSet } from './reflection-set.js';
import { mergingSections } from './report.js';
import type { FrameResult, MergingResult } from './result-schemas.js';
import type { Trial } from './result-schemas.js';
import { rounded } from './result.js';
import { describeErrors } from './scaling/error-model.js';
import { ERRORS_AS_GIVEN, ScaleModel } from './scaling/model.js';
import { chooseTerms, scaleAll, scaleRoughly, type FinalScaling, type Scaling } from './scaling/scaling.js';
import { cellErrorsIn, settingOf, type Setting } from './setting.js';
import { coreStatistics, resolutionLimit, shellStatistics } from './statistics.js';
import { summaryOf, warningsOf } from './summary.js';
import { describeSymmetry } from './symmetry/evidence.js';
import { countForbidden } from './symmetry/forbidden.js';
import { readReference, type Reference } from './symmetry/reference.js';
import { decideSymmetry, type Expectations, type SymmetryDecision } from './symmetry/symmetry.js';
import { mergingVerdict, type MergingVerdict } from './verdict.js';

export interface MergingOutput extends MergingVerdict {
  result: MergingResult;
  files: Record<string, Uint8Array>;
  summary: string;
  /** For the report page. */
  sections: Section[];
  /** They have also gone to the context's `warn`. */
  warnings: string[];
}

/** What the source of the data knows, and can do, besides giving them. */
export interface Source {
  /** The conventional cell that the user expects. */
  cell?: UnitCell;
  /** Says that no test or scaling is worth trying. */
  tooFew?: boolean;
  /** Says that the intensities are on one scale already, and need only their errors fitted. */
  scaled?: boolean;
  /** The cell of the given indices, refined under these rotations. */
  refineCell?(rotations: Mat3[]): Promise<UncertainCell>;
  /** The spacings of the ice rings whose spots integration avoided, and the number of reflections that it found overloaded. */
  iceRings?: readonly number[];
  overloads?(): number;
  /** The data with partly recorded reflections kept, for a sweep too short to merge. */
  withEveryPartial?(): Promise<Dataset>;
  /** The data combined again after scaling each frame against these intensities, if that changes anything. */
  rescale?(expected: DeviceArray<'f32'>): Promise<Dataset | undefined>;
}

export async function loadReference(
  { files }: MergingContext,
  { reference }: MergingOptions,
): Promise<Reference | undefined> {
  return reference === undefined ? undefined : readReference(await readFile(files, reference), baseName(reference));
}

const USUAL_CC_HALF_LIMIT = 0.3;
const PARTIAL_ROUNDS = 2;

async function scalePartials(
  start: Job,
  setting: Setting,
  first: Scaling,
  rescale: NonNullable<Source['rescale']>,
): Promise<[Job, Scaling]> {
  let [job, scaling] = [start, first];
  const { runtime } = job;
  for (let round = 0; round < PARTIAL_ROUNDS; round++) {
    using set = await ReflectionSet.sort(job, setting, { lots: [0, sampleShare(job)] });
    scaling = await scaleRoughly(set, scaling.model, scaling.wilson);
    const { params, inputs } = scaling.model.forEngines(scaling.errors);
    let expected: DeviceArray<'f32'> = await runtime.allocate('f32', rowsOf(job.dataset));
    for (const range of set.ranges) {
      const before = expected;
      ({ expected } = await runtime.call(expectedEngine, params, { ...inputs, ...range, before }));
      runtime.free(before);
    }
    const dataset = await rescale(expected);
    runtime.free(expected);
    if (!dataset) break;
    job = await withDataset(job, dataset);
  }
  return [job, scaling];
}

async function unitScaling(set: ReflectionSet): Promise<Omit<Scaling, 'signalLimit'>> {
  const model = new ScaleModel(set.job.dataset.sweeps, 0);
  const wilson = new WilsonCurve(await mergeSet(set, model, ERRORS_AS_GIVEN));
  return { model, wilson, errors: await describeErrors(set, model, ERRORS_AS_GIVEN, 1000) };
}

function frameResults(
  { dataset: { sweeps, appliedScales, appliedB }, exclusions }: Job,
  { model, frames, badFrames }: FinalScaling,
): FrameResult[] {
  const { scale, b } = model.frameScales();
  const first = firstFrames(sweeps);
  return sweeps.flatMap((sweep, i) =>
    frames.slice(first[i], first[i + 1]).map(({ observations, rejected, iOverSigma, rMerge, cc }, frame) => {
      const at = first[i] + frame;
      const applied = appliedScales?.[at] ?? 1;
      const angle = sweep.step ? sweep.start + (frame + 0.5) * sweep.step : NaN;
      const excluded = exclusions.frames[at] === 1;
      const used = applied > 0 && !badFrames[at] && !excluded;
      return {
        batch: sweep.firstBatch + frame,
        sweep: i + 1,
        angle,
        scale: scale[at] * applied,
        b: b[at] + (appliedB?.[at] ?? 0),
        used,
        excluded,
        observations,
        rejected,
        iOverSigma,
        rMerge,
        cc,
      };
    }),
  );
}

/** Ice shows only once there is a symmetry to merge under. It also misleads the search for one, so that is made again without it. */
async function decideWithoutIce(
  start: Job,
  expected: Expectations,
  ringsOfSpots: readonly number[] = [],
): Promise<{ job: Job; decision: SymmetryDecision; ice: IceTreatment }> {
  const { options, exclusions, context } = start;
  const held = keepingWarnings({ ...context, warn() {} });
  const decision = await decideSymmetry({ ...start, context: held }, expected);
  const found = findIce(decision.merged ?? new Merged(new Float32Array()), ringsOfSpots);
  const isExcluded = found.bands.length > 0 && !options.keepIce && options.rejection !== false;
  const ice = { ...found, isExcluded, areSpotsAvoided: ringsOfSpots.length > 0 };
  if (!isExcluded) {
    held.warnings.forEach((warning) => context.warn(warning));
    return { job: start, decision, ice };
  }
  const job = { ...start, exclusions: { ...exclusions, bands: [...exclusions.bands, ...found.bands] } };
  return { job, decision: await decideSymmetry(job, expected), ice };
}

export async function scaleAndMerge(
  outer: MergingContext,
  dataset: Dataset,
  options: MergingOptions,
  source: Source = {},
): Promise<MergingOutput & { setting: Setting }> {
  const context = keepingWarnings(outer);
  const { runtime, warnings } = context;
  const reference = await loadReference(context, options);
  const group =
    options.spaceGroup === undefined
      ? undefined
      : await findSpaceGroup(options.spaceGroup, source.cell ?? dataset.cell);

  context.progress('symmetry');
  const given = await startJob(context, dataset, options);
  if (given.measured > given.capacity)
    context.note(
      `${given.measured} observations do not fit in memory at once, and go through in ranges of reflections`,
    );
  const expected = { group, cell: source.cell, reference, tooFew: source.tooFew };
  const { decision, ice, ...decided } = await decideWithoutIce(given, expected, source.iceRings);
  let { job } = decided;
  const symmetry = await describeSymmetry(decision, dataset);
  let { setting, scaling } = decision;
  const tooFew = !scaling;
  const fit = !tooFew && options.scaling !== false;
  const refined = await source.refineCell?.(decision.lattice.rotationsOf(setting));
  if (refined) setting = settingOf(setting.group, setting.change, refined.cell);

  context.progress('scaling', 0, 2);
  let corrections: Trial[] = [];
  if (tooFew && source.withEveryPartial) job = await withDataset(job, await source.withEveryPartial());
  if (scaling && source.scaled) scaling = { ...scaling, model: scaling.model.withParts([]) };
  else if (scaling && fit) {
    if (source.rescale) [job, scaling] = await scalePartials(job, setting, scaling, source.rescale);
    ({ trials: corrections, ...scaling } = await chooseTerms(job, setting, scaling));
  }
  context.progress('scaling', 1, 2);
  using set = await ReflectionSet.sort(job, setting);
  if (set.observations === 0)
    throw new AnalysisError(
      'no reflection was measured within the resolution limits' + (set.excluded > 0 ? ' that is not excluded' : ''),
    );
  const final = await scaleAll(set, scaling && fit ? scaling : await unitScaling(set), {
    fit,
    outliers: !tooFew && options.rejection !== false,
  });
  await runtime.checkpoint('scale model', scaleSumsEngine, final.model.forEngines(final.errors).inputs);

  context.progress('merging');
  const all = await mergeSet(set, final.model, final.errors, final.errors.matesApart);
  const isImposed = group !== undefined || reference !== undefined;
  const forbidden = isImposed && !tooFew ? countForbidden(all, new WilsonCurve(all)) : undefined;
  const { ccHalfLimit = USUAL_CC_HALF_LIMIT } = options;
  const isAutomatic = !tooFew && options.dMin === undefined;
  const { merged, uncut, limit, edge, extentWithAbsences, absent, beyond } = cut(all, options, (present) =>
    resolutionLimit(present, isAutomatic ? ccHalfLimit : 0),
  );
  if (merged.count === 0)
    throw new AnalysisError(
      'every observation was rejected' + (options.minImageCc === undefined ? '' : ': lower --min-image-cc'),
    );
  await runtime.checkpoint('merged intensities', mergeEngine, { merged: merged.values.subarray(0, 1 << 15) });
  const wilson = new WilsonCurve(merged);
  const statistics = await shellStatistics(runtime, merged, setting, options.shells ?? 10);
  const { a, b, c, matesApart, bins } = final.errors;
  const twinning = (!tooFew && testTwinning(merged, wilson, setting.group)) || null;
  const frames = frameResults(job, final);
  const measures: Measures = {
    ...NO_MEASURES,
    cellGrowth: cellGrowthOf(job.dataset.sweeps),
    overloads: source.overloads?.() ?? NaN,
  };
  if (!tooFew) {
    const data = { merged, uncut, wilson, setting, lattice: decision.lattice };
    Object.assign(
      measures,
      await measureIntensities(runtime, data, ccHalfLimit || USUAL_CC_HALF_LIMIT, twinning?.meanL ?? NaN),
    );
    if (!hasInversion(setting.group)) measures.anomalous = anomalousSignal(merged, matesApart);
    if (!source.scaled) measures.damage = await findDamage(set, final, frames, statistics.overall.dMin);
  }
  const figures = rounded<Omit<MergingResult, 'diagnostics'>>({
    cell: setting.cell,
    cellErrors: refined ? cellErrorsIn(setting, refined) : null,
    lattice: latticeOf(setting.group),
    spaceGroup: setting.group.name,
    ...statistics,
    scaled: fit,
    resolution: {
      by: options.dMin === undefined ? limit.by : 'option',
      dMin: statistics.overall.dMin,
      edge: 1 / Math.sqrt(edge),
    },
    symmetry: symmetry.result,
    corrections,
    errorModel: {
      a,
      b,
      c,
      isa: 1 / (a * b),
      matesApart,
      bins: bins.map(({ intensity, count, variance }) => ({ intensity, count, variance })),
    },
    rows: {
      given: rowsOf(job.dataset),
      unmeasured: rowsOf(job.dataset) - job.measured,
      beyondLimits: job.measured - set.observations - set.excluded + beyond,
      excluded: set.excluded,
      absent,
      ...final.rejected,
    },
    wilsonB: tooFew ? NaN : wilsonB(wilson),
    twinning,
    iceRings: ice.rings,
    measures,
    frames,
  });
  const result = { ...figures, diagnostics: diagnosticsOf(figures, ice) };

  const onlyUnmerged = tooFew && source.withEveryPartial !== undefined;
  if (tooFew)
    context.warn(
      'The data are too few to scale or to test for symmetry. ' +
        (onlyUnmerged
          ? 'The lattice comes from the cell alone, and only unscaled, unmerged intensities are written.'
          : 'They are merged as they are.'),
    );
  for (const message of [...symmetry.warnings, ...(tooFew ? [] : warningsOf(result))]) context.warn(message);
  const files = await writeOutputs({
    set,
    scaling: final,
    merged,
    wilson,
    result,
    lattice: decision.lattice,
    reference,
    limit: limit.inverseDSquared,
    extentWithAbsences,
    onlyUnmerged,
  });
  const sections = mergingSections({ result, sweeps: job.dataset.sweeps, wilson, curve: limit.curve });
  const verdict = mergingVerdict(result, coreStatistics(merged), tooFew, forbidden);
  return { result, setting, files, summary: summaryOf(result, onlyUnmerged), sections, warnings, ...verdict };
}
