// What `process --model` does after integration: merging, validation, a search if the model does not fit, and refinement.
import { type FileSystem, memoryFileSystem } from '../base/source.js';
import { findSpaceGroup } from '../crystal/space-group.js';
import type { MergingOptions } from '../diffraction/merging/options.js';
import type { Integrated, Processed } from '../diffraction/process/process.js';
import type { AnalysisContext, AnalysisOutput } from '../job/analysis.js';
import { keepingWarnings } from '../job/warnings.js';
import { matrixOf } from '../numeric/vec3.js';
import type { Section } from '../report/report.js';
import { readReflections } from '../structure/formats/reflection-file.js';
import { openModel, passOnNotes } from '../structure/inputs.js';
import { type Model, joinModels, transformModel } from '../structure/model.js';
import { holdsPlddt } from '../structure/predicted.js';
import type { ModelOptions, RefinementOptions } from '../structure/refinement/options.js';
import { restrain, withoutHydrogens } from '../structure/refinement/refine-model.js';
import { refinePlaced } from '../structure/refinement/refine-placed.js';
import { refinementSections, refinementSummary } from '../structure/refinement/report.js';
import type { ReflectionData } from '../structure/reflections.js';
import { withoutLinksToImages } from '../structure/replacement/assembly.js';
import { type SearchOutcome, searchModels } from '../structure/replacement/search.js';
import { rLine, summariseData } from '../structure/report.js';
import { type Library, openLibrary } from '../structure/restraints/library.js';
import type { ValidationResult } from '../structure/result-schemas.js';
import { type PlacedModel, placeModel } from '../structure/validation/place-model.js';
import { misfitText } from '../structure/validation/report.js';
import { type ModelOutcome, validateModel } from '../structure/validation/validate-model.js';
import type { ModelResult } from './result-schemas.js';

export interface StartingModel {
  model: Model;
  library: Library;
}

type Options = MergingOptions & ModelOptions & RefinementOptions;
type Output = Omit<AnalysisOutput<Processed['result'] & Partial<ModelResult>>, 'report'> &
  Pick<Processed, 'sections' | 'warnings'>;
type Ending = Pick<Output, 'verdict' | 'failure'>;

const MERGED = 'merged.mtz';
/** For a model that lies in its place, with B in its B column, and is only to be scored. */
const AS_IT_LIES = { indexing: 'given', rigidBody: 'off', bColumn: 'b' } as const;

/** Finds whatever is wrong with the model or its dictionaries before any image is read. */
export async function openStartingModel(files: FileSystem, path: string, options: Options): Promise<StartingModel> {
  const model = await openModel(files, path, 'model');
  const library = await openLibrary(files, withoutHydrogens(model), options);
  restrain(
    model,
    library,
    { cell: [999, 999, 999, 90, 90, 90], spaceGroup: await findSpaceGroup(1) },
    { hydrogens: 'none' },
  );
  return { model, library };
}

/** The model where it fits, or else where a search puts it. */
async function place(
  context: AnalysisContext,
  model: Model,
  data: ReflectionData,
  options: Options,
): Promise<[ModelOutcome<ValidationResult>, SearchOutcome?]> {
  const shared = { ...options, mapExtent: 'none' } as const;
  // Its warnings are of use only if the model fits.
  const silent = keepingWarnings({ ...context, warn() {} });
  const validation = await validateModel(silent, model, data, shared);
  if (validation.result.fits) {
    silent.warnings.forEach((warning) => context.warn(warning));
    return [validation];
  }
  context.note(`the model does not fit as it is (${misfitText(validation.result).cause}), so it is searched for`);
  const groups = options.groups ?? (options.spaceGroup === undefined ? undefined : 'given');
  return [validation, await searchModels(context, [{ model, copies: options.copies }], data, { ...shared, groups })];
}

/**
 * A search drops a model's waters, hydrogens and header. Where the model was only out of place they still hold, so the
 * whole of it is put where each copy was found, and is taken if that lowers R-work.
 */
async function wholeIfBetter(
  context: AnalysisContext,
  given: Model,
  { model, result }: SearchOutcome,
  data: ReflectionData,
): Promise<PlacedModel> {
  const trimmed = await placeModel(context, model!, data, AS_IT_LIES);
  const copies = result.placements.map(({ rotation, translation }) =>
    transformModel(given, { rotation: matrixOf((i) => rotation.flat()[i]), translation }),
  );
  const joined = copies.length > 1 ? { ...joinModels(copies), tls: undefined } : copies[0];
  const whole = await placeModel(context, withoutLinksToImages(joined), data, AS_IT_LIES);
  if (whole.scaled.rWork >= trimmed.scaled.rWork) return trimmed;
  context.note("the model's waters and hydrogens fit where the search put it, so they are kept");
  return whole;
}

const sentence = (text: string): string => text[0].toUpperCase() + text.slice(1);

/** The verdict on the merged data, and then that on the model. Either may fail the run. */
const afterMerging = (merged: Ending, { verdict, failure }: Ending): Ending => ({
  verdict: merged.verdict ? `${merged.verdict} ${verdict}` : verdict,
  failure: merged.failure ?? failure,
});

const under = (heading: string, sections: readonly Section[]): Section[] =>
  sections.map((section) => ({ ...section, title: `${heading}: ${section.title.toLowerCase()}` }));

export async function mergeAndRefine(
  outer: AnalysisContext,
  integrated: Integrated,
  { model, library }: StartingModel,
  options: Options,
): Promise<Output> {
  const formats = options.formats && [...new Set(['mtz', ...options.formats] as const)];
  let merged = await integrated.merge({ formats });
  const notes = passOnNotes(outer, [model]);
  if (merged.failure) return merged;
  if (!merged.files[MERGED]) {
    const failure = 'the data are too few to merge, so the model was not refined';
    return { ...merged, failure, verdict: sentence(`${failure}.`) };
  }
  const context = keepingWarnings(outer);
  let data = await readReflections(merged.files[MERGED], MERGED);
  const [validation, search] = await place(context, model, data, options);
  const placed = search ?? validation;
  const steps = { validation: validation.result, ...(search && { search: search.result }) };
  const placing = search
    ? `${search.summary.trimEnd()}\n${search.model ? `${search.verdict}\n` : ''}`
    : `The model fits as it is${validation.result.rigidBody.applied ? ', after a rigid-body move' : ''}: ${rLine(validation.result)}\n`;
  const placingSections = under(search ? 'Search' : 'Starting model', placed.sections.slice(0, 1));
  if (!placed.model) {
    const failure = `the data were merged, but the model does not fit them, and the search has ${search?.failure}`;
    const warnings = [...merged.warnings, ...notes, ...context.warnings];
    return {
      ...merged,
      result: { ...merged.result, ...steps },
      summary: merged.summary + placing,
      sections: [...placingSections, ...merged.sections],
      warnings,
      ...afterMerging(merged, { failure, verdict: sentence(failure) }),
    };
  }

  if (placed.data.spaceGroup.name !== data.spaceGroup.name || (!search && validation.result.reindexed !== 'h,k,l')) {
    // The model has settled what the intensities could not. Its map coefficients carry the indexing and the free set.
    const files = memoryFileSystem([['model.mtz', placed.files['maps.mtz'] as Uint8Array]]);
    merged = await integrated.merge(
      { formats, reference: 'model.mtz', spaceGroup: placed.data.spaceGroup.name },
      files,
    );
    data = await readReflections(merged.files[MERGED], MERGED);
  }
  const start =
    search && !holdsPlddt(model, options)
      ? await wholeIfBetter(context, model, search, data)
      : await placeModel(context, placed.model, data, AS_IT_LIES);
  const refined = await refinePlaced(context, start, library, options);
  const { result, files } = refined;
  const facts = summariseData(data);
  const { rWork, rFree, bondRmsd, angleRmsd } = result;
  return {
    result: { ...merged.result, rWork, rFree, bondRmsd, angleRmsd, ...steps, refinement: result },
    files: { ...merged.files, ...placed.files, ...files },
    summary: `${merged.summary}\n${placing}The model settles the space group as ${data.spaceGroup.name}.\n${refinementSummary(result, facts)}`,
    sections: [...refinementSections(result, facts), ...placingSections, ...merged.sections],
    warnings: [...merged.warnings, ...notes, ...context.warnings],
    ...afterMerging(merged, refined),
  };
}
