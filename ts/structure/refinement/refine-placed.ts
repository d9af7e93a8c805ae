// From a placed model to the better of it and its refinement, with the files and the verdict: what `refine`, `solve` and
// `process --model` share.
import type { FileSystem } from '../../base/source.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { sum } from '../../numeric/linalg.js';
import type { Vec3 } from '../../numeric/vec3.js';
import type { Section } from '../../report/report.js';
import { rFactors, assess } from '../agreement.js';
import { anomalousDifferences, anomalousMap, anomalousCorrelation } from '../anomalous.js';
import { Crystal } from '../crystal.js';
import { dispersionOf } from '../dispersion.js';
import { modelFiles } from '../formats/model-output.js';
import { withMatesFree, withNewFreeSet } from '../free-set.js';
import { openModel } from '../inputs.js';
import type { FurtherMap } from '../maps.js';
import type { Model } from '../model.js';
import type { MapOptions, DataOptions } from '../options.js';
import { type ModelQuality, assessQuality, qualitySection } from '../quality/quality.js';
import type { ReflectionData } from '../reflections.js';
import type { Sequence } from '../replacement/pruning.js';
import { summariseData } from '../report.js';
import { type Library, openLibrary } from '../restraints/library.js';
import type { Scaled } from '../scale.js';
import { FEWEST_FREE } from '../sigma-a.js';
import { describeTwinning, twinnedAmplitudes } from '../twinning.js';
import type { PlacedModel } from '../validation/place-model.js';
import { scoreReading } from '../validation/readings.js';
import { PLAIN_METHOD, chooseMethod } from './choices.js';
import { compareModels } from './comparison.js';
import { cootScript, COOT_SCRIPT } from './coot-script.js';
import { likelihoodEngine } from './engines.js';
import { selectedAtoms, omitMap } from './omit-map.js';
import type { RefinementOptions } from './options.js';
import { refineModel, type RefinedModel, type Course } from './refine-model.js';
import { refinementSummary, refinementSections } from './report.js';
import { withoutHydrogens, restrain, type Restrained } from './restrained.js';
import type { Refinement } from './result-schemas.js';
import { refinementVerdict } from './verdict.js';
import { geometryLatitude } from './weights.js';

export interface RefinementOutcome {
  result: Refinement;
  /** With the free set that was used. */
  data: ReflectionData;
  files: Record<string, Uint8Array | string>;
  /** The model that is kept, and its fit. */
  model: Model;
  fit: Scaled;
  summary: string;
  sections: Section[];
  verdict: string;
  failure?: string;
}

/** What a refinement needs beside the model and the data. */
export interface Restraining {
  library: Library;
  reference?: Model;
}

/** A refinement whose cycles have run. */
export interface Refined extends RefinedModel {
  placed: PlacedModel;
  start: Restrained;
  course: Course;
}

type Options = RefinementOptions & MapOptions & { waters?: boolean };

/** Bonds this many σ rms from ideal are warned of. */
const STRAINED_BONDS = 1.5;

/** Draws a free set for data that have none, unless the options ask for none. */
export function withFreeSet(
  context: AnalysisContext,
  data: ReflectionData,
  { freeColumn }: DataOptions,
): ReflectionData {
  const flagged = data.freeSet || freeColumn === 'none' ? data : withNewFreeSet(data, context.seed);
  if (flagged !== data)
    context.warn('The data have no free set, so one was drawn. It is in maps.mtz: use that file from now on.');
  return flagged;
}

/** A twin's observation holds both mates, so refining against one would fit the other too. */
function withPairedFlags({ warn }: Pick<AnalysisContext, 'warn'>, { data, domains }: PlacedModel): ReflectionData {
  const paired = withMatesFree(
    data,
    domains.map(({ law }) => law),
  );
  const added = sum(paired.free) - sum(data.free);
  if (!added) return data;
  warn(
    `The free set parted twin mates, so ${added} mates of its reflections were freed too. maps.mtz has the whole set.`,
  );
  return paired;
}

/** The starting model with its own geometry, beside the course of the refinement that did not improve on it. */
async function startInPlaceOf(context: AnalysisContext, refined: Refined): Promise<RefinedModel> {
  const {
    placed: { model, scaled },
    start,
    course,
  } = refined;
  const scored = await refineModel({ ...context, note() {} }, start, {
    ...course,
    method: PLAIN_METHOD,
    options: { cycles: 0 },
  });
  const { cycles, trials, evaluations, weight, bWeight } = refined.statistics;
  const statistics = { ...scored.statistics, ridingHydrogens: 0, cycles, trials, evaluations, weight, bWeight };
  const amplitudes = twinnedAmplitudes(course.data, scaled.amplitudes, course.method.domains);
  return { model, fit: { ...scaled, amplitudes }, statistics };
}

function warnOfResult(
  { warn }: Pick<AnalysisContext, 'warn'>,
  { geometry, free, kept, chainBreaks }: Refinement,
  dMin: number,
): void {
  if (free > 0 && free < FEWEST_FREE)
    warn(`Only ${free} reflections are free, so R-free is noisy, and it did not choose the weights.`);
  if (geometry.bond.rmsz > STRAINED_BONDS * geometryLatitude(dMin)) {
    const remedy = kept === 'start' ? '--keep refined' : 'More --cycles or a lower --weight';
    warn(`Bonds are ${geometry.bond.rmsz.toFixed(1)}σ rms from ideal. ${remedy} would mend that.`);
  }
  for (const { from, to, distance } of chainBreaks)
    warn(
      `The chain is broken between ${from} and ${to}, which are ${distance.toFixed(1)} Å apart. Rebuild it there, or leave a gap in the numbering.`,
    );
}

/** Opens the dictionaries and the reference model, and checks what the options say of the model. It may be pruned to `sequences`. */
export async function openRestraining(
  files: FileSystem,
  model: Model,
  options: RefinementOptions,
  sequences: readonly Sequence[] = [],
): Promise<Restraining> {
  selectedAtoms(model, options.omit ?? []);
  const library = await openLibrary(
    files,
    withoutHydrogens(model),
    options,
    sequences.flatMap(({ residues }) => residues),
  );
  if (options.referenceModel === undefined || options.referenceModel === 'none') return { library };
  return { library, reference: withoutHydrogens(await openModel(files, options.referenceModel, 'referenceModel')) };
}

export async function runRefinement(
  context: AnalysisContext,
  placed: PlacedModel,
  { library, reference }: Restraining,
  options: Options,
): Promise<Refined> {
  const data = withPairedFlags(context, placed);
  const start = restrain(placed.model, library, data, options);
  start.notes.forEach((note) => context.note(note));
  start.topology.warnings.forEach((warning) => context.warn(warning));
  if (library.improvised.length)
    context.warn(
      `No dictionary has ${library.improvised.join(', ')}, which is held to its starting geometry. Give one with --ligand, or run "isobit monomers".`,
    );
  // With no cycles the model is only scored, so it must keep the displacements that it has.
  const method =
    options.cycles === 0
      ? { ...PLAIN_METHOD, domains: options.twin === 'off' ? [] : placed.domains }
      : chooseMethod(placed, data, options, reference);
  const course = { library, data, method, options };
  return { ...(await refineModel(context, start, course)), placed, start, course };
}

/** The kept model's agreement, quality and maps, with the anomalous and omit maps that apply. */
async function assessKept(
  context: AnalysisContext,
  kept: RefinedModel,
  course: Course,
  options: Options,
): Promise<
  Awaited<ReturnType<typeof assess>> & { quality: ModelQuality; further: FurtherMap[] } & Pick<
      Refinement,
      'anomalous' | 'dispersion'
    >
> {
  const { model, fit } = kept;
  const { data } = course;
  using crystal = await Crystal.open(context.runtime, data);
  const isOfXRays = (data.radiation ?? 'x-ray') === 'x-ray';
  const dispersion = isOfXRays ? dispersionOf(model.atoms.element, data.file?.wavelength) : [];
  const differences = isOfXRays ? anomalousDifferences(data) : undefined;
  const further = differences ? [anomalousMap(differences, fit)] : [];
  if (options.omit?.length) further.push(await omitMap(context, crystal, kept, course));
  const assessed = await assess(crystal, model, fit, options, further);
  const anomalous = differences && {
    peaks: assessed.furtherPeaks.anomalous,
    correlation: await anomalousCorrelation(crystal, model, dispersion, differences, fit),
  };
  return {
    ...assessed,
    quality: await assessQuality(crystal, model, fit),
    further,
    dispersion,
    anomalous: anomalous ?? null,
  };
}

/** `focus` is where the Coot script looks. By default that is the highest difference peak. */
export async function concludeRefinement(
  context: AnalysisContext,
  refined: Refined,
  options: Options,
  focus?: Vec3,
): Promise<RefinementOutcome> {
  const { runtime } = context;
  const { placed, start, course } = refined;
  const { data, library, method } = course;
  context.progress('maps');
  const { scaled: asWritten } = await scoreReading(runtime, { model: refined.model, data, notes: [] });
  const domains = refined.fit.twinned?.domains ?? placed.domains;
  const [before, after] = [placed.scaled, asWritten].map(({ amplitudes }) =>
    twinnedAmplitudes(data, amplitudes, domains),
  );
  const comparison = compareModels(data, before, after);
  const kept = options.keep === 'refined' || options.cycles === 0 ? 'refined' : comparison.better;
  const chosen = kept === 'refined' ? refined : await startInPlaceOf(context, refined);

  const { agreement, files, furtherPeaks, quality, further, ...anomalous } = await assessKept(
    context,
    chosen,
    course,
    options,
  );
  const { rWork, rFree } = rFactors(data, kept === 'refined' ? after : before);
  const result: Refinement = {
    ...agreement,
    ...chosen.statistics,
    ...quality.result,
    choices: method.choices,
    heldResidues: library.improvised,
    ...anomalous,
    usesDispersion: Boolean(data.dispersion),
    omitPeaks: furtherPeaks.omit,
    kept,
    asWritten: { rWork, rFree },
    comparison,
    placement: placed.judgement,
    twinning: describeTwinning(data, (kept === 'refined' ? asWritten : placed.scaled).amplitudes, domains),
    chainBreaks: start.topology.chainBreaks,
  };
  const ending = refinementVerdict(result);
  if (!ending.failure) warnOfResult(context, result, data.dMin);
  const figures = Float64Array.of(result.rWork, result.rFree ?? 0, result.bondRmsd);
  await runtime.checkpoint('refined model', likelihoodEngine, { rFactors: figures });

  const { model, fit } = chosen;
  const facts = summariseData(data);
  const script = cootScript(
    focus ?? result.peaks[0]?.position,
    further.map(({ columns }) => columns),
  );
  return {
    result,
    data,
    model,
    fit,
    files: { ...modelFiles('refined', model, data, agreement, result), ...files, [COOT_SCRIPT]: script },
    summary: refinementSummary(result, facts),
    sections: refinementSections(result, facts, qualitySection(model, quality, result)),
    ...ending,
  };
}

export const refinePlaced = async (
  context: AnalysisContext,
  placed: PlacedModel,
  restraining: Restraining,
  options: Options,
): Promise<RefinementOutcome> =>
  concludeRefinement(context, await runRefinement(context, placed, restraining, options), options);
