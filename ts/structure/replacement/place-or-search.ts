// Puts a model in a crystal: where it lies if it fits there, and otherwise where a search finds it.
import type { AnalysisContext } from '../../job/analysis.js';
import { matrixOf } from '../../numeric/vec3.js';
import { type Model, transformModel, joinModels } from '../model.js';
import type { SearchOptions, FittingOptions, DataOptions } from '../options.js';
import { holdsPlddt } from '../predicted.js';
import type { ReflectionData } from '../reflections.js';
import type { Judgement } from '../result-schemas.js';
import { type PlacedModel, placeModel } from '../validation/place-model.js';
import { misfitText } from '../validation/report.js';
import { withoutLinksToImages } from './assembly.js';
import type { Sequence } from './pruning.js';
import { type SearchOutcome, searchModels } from './search.js';

/** For a model that lies in its place, with B in its B column, and is only to be scored. */
export const AS_IT_LIES = { indexing: 'given', rigidBody: 'off', bColumn: 'b' } as const;

type Options = SearchOptions & FittingOptions & Pick<DataOptions, 'spaceGroup'> & { copies?: number };

/** For a model that does not fit as it is. A space group that the user gave stays. */
export function searchInstead(
  context: AnalysisContext,
  model: Model,
  data: ReflectionData,
  judgement: Judgement,
  options: Options,
  sequences?: Sequence[],
): Promise<SearchOutcome> {
  context.note(`the model does not fit as it is (${misfitText(judgement).cause}), so it is searched for`);
  const groups = options.groups ?? (options.spaceGroup === undefined ? undefined : 'given');
  return searchModels(
    context,
    [{ model, copies: options.copies }],
    data,
    { ...options, mapExtent: 'none', groups },
    sequences,
  );
}

/**
 * A search drops a model's waters, hydrogens and header. Where the model was only out of place they still hold, so the
 * whole of it is put where each copy was found, and is taken if that lowers R-work.
 */
export async function afterSearch(
  context: AnalysisContext,
  given: Model,
  { model, result }: SearchOutcome,
  data: ReflectionData,
  options: Options,
): Promise<PlacedModel> {
  const score = async (found: Model): Promise<PlacedModel> => {
    const placed = await placeModel(context, found, data, { ...AS_IT_LIES, dispersion: options.dispersion });
    // The search has tested its orientation and its place, by a sharper measure than a distant model's correlation.
    const isTested = placed.judgement.misfit === 'orientation' || placed.judgement.misfit === 'place';
    return isTested ? { ...placed, judgement: { ...placed.judgement, misfit: 'rFactor', rival: null } } : placed;
  };
  const trimmed = await score(model!);
  if (holdsPlddt(given, options) || options.sequence !== undefined || result.components.length > 1) return trimmed;
  const copies = result.placements.map(({ rotation, translation }) =>
    transformModel(given, { rotation: matrixOf((i) => rotation.flat()[i]), translation }),
  );
  const joined = copies.length > 1 ? { ...joinModels(copies), tls: undefined } : copies[0];
  const whole = await score(withoutLinksToImages(joined));
  if (whole.scaled.rWork >= trimmed.scaled.rWork) return trimmed;
  context.note("the model's waters and hydrogens fit where the search put it, so they are kept");
  return whole;
}
