// Scaling and merging from start to end, for `merge` and `process` alike.
import { AnalysisError } from '../../base/errors.js';
import { baseName } from '../../base/source.js';
import { findSpaceGroup } from '../../crystal/space-group.js';
import type { UncertainCell, UnitCell } from '../../crystal/unit-cell.js';
import { readFile } from '../../io/compression.js';
import { keepingWarnings } from '../../job/warnings.js';
import type { Mat3 } from '../../numeric/vec3.js';
import type { Section } from '../../report/report.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { CrystalSelection } from './crystals/selection.js';
import { rowsOf, type Dataset } from './dataset.js';
import type { IceTreatment } from './diagnosis/findings.js';
import { findIce } from './diagnosis/ice.js';
import { expectedEngine, mergeEngine, scaleSumsEngine } from './engines.js';
import { writeOutputs } from './formats/outputs.js';
import { sampleShare, startJob, withDataset, type Job, type MergingContext } from './job.js';
import { Merged, WilsonCurve, mergeSet } from './merged.js';
import type { MergingOptions } from './options.js';
import { resultOf } from './outcome.js';
import { ReflectionSet } from './reflection-set.js';
import { mergingSections } from './report.js';
import type { MergingResult, Trial } from './result-schemas.js';
import { describeErrors } from './scaling/error-model.js';
import { ERRORS_AS_GIVEN, ScaleModel } from './scaling/model.js';
import { chooseTerms, scaleAll, scaleRoughly, type Scaling } from './scaling/scaling.js';
import { cellErrorsIn, settingOf, type Setting } from './setting.js';
import { USUAL_CC_HALF_LIMIT, coreStatistics, resolutionLimit } from './statistics.js';
import { summaryOf, warningsOf } from './summary.js';
import { describeSymmetry } from './symmetry/evidence.js';
import { countForbidden } from './symmetry/forbidden.js';
import { readReference, type Reference } from './symmetry/reference.js';
import { decideSymmetry, type Expectations, type SymmetryDecision } from './symmetry/symmetry.js';
import { mergingVerdict, type MergingVerdict } from './verdict.js';
import { WavelengthsApart, describeMerge, wavelengthsOf } from './wavelengths.js';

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

const PARTIAL_ROUNDS = 2;

/** For each row of the data set, what its equivalents say that its partials should add up to. */
async function expectedIntensities(set: ReflectionSet, { model, errors }: Scaling): Promise<DeviceArray<'f32'>> {
  const { runtime, dataset } = set.job;
  const { params, inputs } = model.forEngines(errors);
  let expected: DeviceArray<'f32'> = await runtime.allocate('f32', rowsOf(dataset));
  for (const range of set.ranges) {
    const before = expected;
    ({ expected } = await runtime.call(expectedEngine, params, { ...inputs, ...range, before }));
    runtime.free(before);
  }
  return expected;
}

async function unitScaling(set: ReflectionSet): Promise<Omit<Scaling, 'signalLimit'>> {
  const model = new ScaleModel(set.job.dataset.sweeps, 0);
  const wilson = new WilsonCurve(await mergeSet(set, model, ERRORS_AS_GIVEN));
  return { model, wilson, errors: await describeErrors(set, model, ERRORS_AS_GIVEN, 1000) };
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

/** From the first scaling, if there is one, to the terms that the data need and the crystals that belong. */
async function chooseScaling(
  start: Job,
  setting: Setting,
  first: Scaling | undefined,
  { withEveryPartial, rescale, scaled }: Source,
  crystals: CrystalSelection,
): Promise<{ job: Job; scaling?: Scaling; corrections: Trial[] }> {
  const remade = async (dataset: Dataset): Promise<Job> => withDataset(start, await crystals.reindexed(start, dataset));
  if (!first) return { job: withEveryPartial ? await remade(await withEveryPartial()) : start, corrections: [] };
  if (scaled || start.options.scaling === false)
    return { job: start, scaling: { ...first, model: first.model.withParts([]) }, corrections: [] };
  let [job, scaling] = [start, first];
  for (let round = 0; rescale && round < PARTIAL_ROUNDS; round++) {
    using set = await ReflectionSet.sort(job, setting, { lots: [0, sampleShare(job)] });
    scaling = await scaleRoughly(set, scaling.model, scaling.wilson);
    using held = job.runtime.own({ expected: await expectedIntensities(set, scaling) });
    const dataset = await rescale(held.expected);
    if (!dataset) break;
    job = await remade(dataset);
  }
  const { trials, ...chosen } = await chooseTerms(job, setting, scaling);
  [job, scaling] = await crystals.weed(job, setting, chosen);
  return { job, scaling, corrections: trials };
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

  const given = await startJob(context, dataset, options);
  if (given.measured > given.capacity)
    context.note(
      `${given.measured} observations do not fit in memory at once, and go through in ranges of reflections`,
    );
  const crystals = new CrystalSelection(given);
  const compared = await crystals.compare(given);

  context.progress('symmetry');
  const expected = { group, cell: source.cell, reference, tooFew: source.tooFew };
  const { decision, ice, job: decided } = await decideWithoutIce(compared, expected, source.iceRings);
  const symmetry = await describeSymmetry(decision, dataset);
  const tooFew = !decision.scaling;
  const steps = { fit: !tooFew && options.scaling !== false, outliers: !tooFew && options.rejection !== false };
  const inCell = (own?: UncertainCell): Setting =>
    own ? settingOf(decision.setting.group, decision.setting.change, own.cell) : decision.setting;
  const refined = await source.refineCell?.(decision.lattice.rotationsOf(decision.setting));

  context.progress('scaling', 0, 2);
  const { job, scaling, corrections } = await chooseScaling(
    decided,
    inCell(refined),
    decision.scaling,
    source,
    crystals,
  );
  const cell = refined ?? crystals.cell();
  context.progress('scaling', 1, 2);
  using set = await ReflectionSet.sort(job, inCell(cell));
  if (set.observations === 0)
    throw new AnalysisError(
      'no reflection was measured within the resolution limits' + (set.excluded > 0 ? ' that is not excluded' : ''),
    );
  const final = await scaleAll(set, scaling && steps.fit ? scaling : await unitScaling(set), steps);
  await runtime.checkpoint('scale model', scaleSumsEngine, final.model.forEngines(final.errors).inputs);

  context.progress('merging');
  const all = await mergeSet(set, final.model, final.errors, final.errors.matesApart);
  const isImposed = group !== undefined || reference !== undefined;
  const forbidden = isImposed && !tooFew ? countForbidden(all, new WilsonCurve(all)) : undefined;
  const ccHalfLimit = tooFew || options.dMin !== undefined ? 0 : (options.ccHalfLimit ?? USUAL_CC_HALF_LIMIT);
  const wavelengths = wavelengthsOf(job);
  const together = await describeMerge({ ...wavelengths[0], set, scaling: final }, all, (present) =>
    resolutionLimit(present, ccHalfLimit),
  );
  if (together.merged.count === 0)
    throw new AnalysisError(
      'every observation was rejected' + (options.minImageCc === undefined ? '' : ': lower --min-image-cc'),
    );
  await runtime.checkpoint('merged intensities', mergeEngine, { merged: together.merged.values.subarray(0, 1 << 15) });
  using apart = await WavelengthsApart.merge(together, wavelengths, steps);
  const { dataSets } = apart;

  const result = await resultOf({
    ...{ together, dataSets, lattice: decision.lattice, symmetry: symmetry.result, ice, corrections, tooFew },
    scaled: steps.fit,
    areStills: source.scaled === true,
    overloads: source.overloads?.() ?? NaN,
    cellErrors: cell ? cellErrorsIn(set.setting, cell) : null,
    crystals: crystals.results(job, set.setting),
  });
  const onlyUnmerged = tooFew && source.withEveryPartial !== undefined;
  if (tooFew)
    context.warn(
      'The data are too few to scale or to test for symmetry. ' +
        (onlyUnmerged
          ? 'The lattice comes from the cell alone, and only unscaled, unmerged intensities are written.'
          : 'They are merged as they are.'),
    );
  for (const message of [...symmetry.warnings, ...apart.warnings(), ...(tooFew ? [] : warningsOf(result))])
    context.warn(message);
  const files = await writeOutputs({ together, dataSets, result, lattice: decision.lattice, reference, onlyUnmerged });
  const { wilson, limit, merged } = together;
  const sections = mergingSections({ result, sweeps: job.dataset.sweeps, wilson, curve: limit.curve });
  const verdict = mergingVerdict(result, coreStatistics(merged), tooFew, forbidden);
  return {
    result,
    setting: set.setting,
    files,
    summary: summaryOf(result, onlyUnmerged),
    sections,
    warnings,
    ...verdict,
  };
}
