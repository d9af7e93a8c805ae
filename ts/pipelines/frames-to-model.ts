// What `process --model` does after integration: merging, validation, a search if the model does not fit, and refinement.
import { type FileSystem, memoryFileSystem } from '../base/source.js';
import type { MergingOptions } from '../diffraction/merging/options.js';
import type { Integrated, Processed } from '../diffraction/process/process.js';
import type { AnalysisContext, AnalysisOutput } from '../job/analysis.js';
import { keepingWarnings } from '../job/warnings.js';
import { readReflections } from '../structure/formats/reflection-file.js';
import { openModel, passOnNotes } from '../structure/inputs.js';
import type { Model } from '../structure/model.js';
import type { ModelOptions, RefinementOptions } from '../structure/refinement/options.js';
import { refinePlaced, type Restraining, openRestraining } from '../structure/refinement/refine-placed.js';
import { checkRestrainable } from '../structure/refinement/restrained.js';
import type { ReflectionData } from '../structure/reflections.js';
import { searchInstead, afterSearch, AS_IT_LIES } from '../structure/replacement/place-or-search.js';
import { type Sequence, openSequences } from '../structure/replacement/pruning.js';
import type { SearchOutcome } from '../structure/replacement/search.js';
import { rLine, under } from '../structure/report.js';
import type { ValidationResult } from '../structure/result-schemas.js';
import { placeModel } from '../structure/validation/place-model.js';
import { type ModelOutcome, validateModel } from '../structure/validation/validate-model.js';
import type { ModelResult } from './result-schemas.js';

export interface StartingModel {
  model: Model;
  restraining: Restraining;
  sequences?: Sequence[];
}

type Options = MergingOptions & ModelOptions & RefinementOptions;
type Output = Omit<AnalysisOutput<Processed['result'] & Partial<ModelResult>>, 'report'> &
  Pick<Processed, 'sections' | 'warnings'>;
type Ending = Pick<Output, 'verdict' | 'failure'>;

const MERGED = 'merged.mtz';
/** Finds whatever is wrong with the model or its dictionaries before any image is read. */
export async function openStartingModel(files: FileSystem, path: string, options: Options): Promise<StartingModel> {
  const model = await openModel(files, path, 'model');
  const sequences = await openSequences(files, options);
  const restraining = await openRestraining(files, model, options, sequences);
  await checkRestrainable(model, restraining.library);
  return { model, restraining, sequences };
}

/** The model where it fits, or else where a search puts it. */
async function place(
  context: AnalysisContext,
  { model, sequences }: StartingModel,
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
  return [validation, await searchInstead(context, model, data, validation.result, options, sequences)];
}

const sentence = (text: string): string => text[0].toUpperCase() + text.slice(1);

/** The verdict on the merged data, and then that on the model. Either may fail the run. */
const afterMerging = (merged: Ending, { verdict, failure }: Ending): Ending => ({
  verdict: merged.verdict ? `${merged.verdict} ${verdict}` : verdict,
  failure: merged.failure ?? failure,
});

export async function mergeAndRefine(
  outer: AnalysisContext,
  integrated: Integrated,
  starting: StartingModel,
  options: Options,
): Promise<Output> {
  const { model, restraining } = starting;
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
  const [validation, search] = await place(context, starting, data, options);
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
  const start = search
    ? await afterSearch(context, model, search, data, options)
    : await placeModel(context, placed.model, data, { ...AS_IT_LIES, dispersion: options.dispersion });
  const refined = await refinePlaced(context, start, restraining, options);
  const { result, files } = refined;
  const { rWork, rFree, bondRmsd, angleRmsd } = result;
  return {
    result: { ...merged.result, rWork, rFree, bondRmsd, angleRmsd, ...steps, refinement: result },
    files: { ...merged.files, ...placed.files, ...files },
    summary: `${merged.summary}\n${placing}The model settles the space group as ${data.spaceGroup.name}.\n${refined.summary}`,
    sections: [...refined.sections, ...placingSections, ...merged.sections],
    warnings: [...merged.warnings, ...notes, ...context.warnings],
    ...afterMerging(merged, refined),
  };
}
