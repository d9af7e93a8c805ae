// What `solve` does with one data set: merging if need be, placement or a search, and the completion of the model.
import type { AnalysisContext } from '../job/analysis.js';
import { keepingWarnings } from '../job/warnings.js';
import type { Section } from '../report/report.js';
import { completeModel } from '../structure/building/complete-model.js';
import { passOnNotes } from '../structure/inputs.js';
import type { Model } from '../structure/model.js';
import { needsReference } from '../structure/refinement/choices.js';
import { type Restraining, withFreeSet } from '../structure/refinement/refine-placed.js';
import { withoutHydrogens } from '../structure/refinement/restrained.js';
import { searchInstead, afterSearch } from '../structure/replacement/place-or-search.js';
import type { Sequence } from '../structure/replacement/pruning.js';
import { under, summariseData, dataLine } from '../structure/report.js';
import { placeModel } from '../structure/validation/place-model.js';
import { type DataSet, mergedData } from './data-sets.js';
import { type SolveOptions, SOLVE_DEFAULTS } from './options.js';
import type { SolvedDataSet } from './result-schemas.js';

export interface SolveInput {
  model: Model;
  restraining: Restraining;
  sequences?: Sequence[];
}

/** It is made of plain values, so that a shard can store it. */
export interface Solved {
  result: SolvedDataSet;
  files: Record<string, Uint8Array | string>;
  summary: string;
  sections: Section[];
  warnings: string[];
  verdict: string;
  failure?: string;
}

export const NOTHING_FOUND = { rWork: null, rFree: null, blobs: [], ligand: null };

export async function solveOne(
  outer: AnalysisContext,
  set: DataSet,
  { model, restraining, sequences }: SolveInput,
  options: SolveOptions,
): Promise<Solved> {
  const context = keepingWarnings(outer);
  const { data: read, merging } = await mergedData(context, set, model, options);
  const notes = passOnNotes(outer, [model, read]);
  const ending = (
    own: Pick<Solved, 'result' | 'summary' | 'sections' | 'verdict' | 'failure'> & Partial<Solved>,
  ): Solved => ({
    files: {},
    ...own,
    result: { ...own.result, merging: merging?.result },
    summary: `${merging?.summary ?? ''}${own.summary}`,
    sections: [...own.sections, ...under('Merging', merging?.sections ?? [])],
    warnings: [...notes, ...context.warnings],
  });
  if (merging?.failure)
    return ending({
      result: NOTHING_FOUND,
      summary: '',
      sections: [],
      verdict: merging.verdict,
      failure: merging.failure,
    });

  const given = withFreeSet(context, read, options);
  let placed = await placeModel(context, model, given, { ...options, fixedGroup: options.spaceGroup !== undefined });
  const search = placed.judgement.fits
    ? undefined
    : await searchInstead(context, model, given, placed.judgement, options, sequences);
  const searching = {
    summary: search ? `${search.summary.trimEnd()}\n` : '',
    sections: under('Search', search?.sections.slice(0, 1) ?? []),
  };
  if (search && !search.model) {
    const failure = `the model does not fit the data, and the search has ${search.failure}`;
    const result = { ...NOTHING_FOUND, ...summariseData(given), search: search.result };
    return ending({ result, ...searching, files: search.files, verdict: `NOT solved: ${failure}`, failure });
  }
  if (search) placed = await afterSearch(context, model, search, search.data, options);
  placed.notes.forEach((note) => context.warn(note));

  // A model that fits as it is came from a like crystal, and most often from better data.
  const reference =
    restraining.reference ??
    (!search && needsReference(placed.data) && options.referenceModel !== 'none' ? withoutHydrogens(model) : undefined);
  const { cycles = search ? undefined : SOLVE_DEFAULTS.cycles, weightTrials = SOLVE_DEFAULTS.weightTrials } = options;
  const completed = await completeModel(
    context,
    placed,
    { ...restraining, reference },
    { ...options, cycles, weightTrials, waters: options.waters !== false },
  );
  const { result, findings, files, verdict, failure } = completed;
  const facts = summariseData(completed.data);
  return ending({
    result: { ...result, ...facts, ...findings, search: search?.result },
    files,
    summary: `${searching.summary}${dataLine(facts)}\n${completed.summary}`,
    sections: [...completed.sections, ...searching.sections],
    verdict,
    failure,
  });
}
