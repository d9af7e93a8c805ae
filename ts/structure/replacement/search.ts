// Molecular replacement on models and data in memory: from search models to a solution with its maps, or a failure.
import { InputError } from '../../base/errors.js';
import { baseName } from '../../base/source.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { clamp, sum } from '../../numeric/linalg.js';
import { Mirror } from '../../runtime/copies.js';
import { assessScaled, randomR } from '../agreement.js';
import { modelFiles } from '../formats/model-output.js';
import { writePdb } from '../formats/model-writer.js';
import type { SearchOptions } from '../options.js';
import { finestFor } from '../placement/body.js';
import { normalise, resolutionOfCount } from '../placement/target.js';
import { inSetting, type ReflectionData } from '../reflections.js';
import { summariseData } from '../report.js';
import { describeTwinning, findTwinDomains } from '../twinning.js';
import { checkEnough } from '../validation/place-model.js';
import { scoreReading } from '../validation/readings.js';
import type { ModelOutcome } from '../validation/validate-model.js';
import { assembleCopies } from './assembly.js';
import {
  likelyCopies,
  prepareComponent,
  solventContent,
  type Component,
  type SearchModel,
  splitComponent,
} from './component.js';
import { copiesLacking } from './contents.js';
import { failureOf } from './failure.js';
import { openGroups } from './groups.js';
import { USUAL_MOST_CLASHES } from './packing.js';
import type { Sequence } from './pruning.js';
import { searchSections, searchSummary, searchVerdict } from './report.js';
import type { ReplacementResult, SearchAttempt } from './result-schemas.js';
import { loadSearchBodies, type SearchBody } from './search-body.js';
import { Strategy, type Attempt, type SearchHistory } from './strategy.js';
import { type PseudoTranslation, withoutModulation, findPseudoTranslation } from './translational-ncs.js';

/** Without a solution there is a `failure` that says why, and no model. */
export type SearchOutcome = Omit<ModelOutcome<ReplacementResult>, 'model'> &
  Partial<Pick<ModelOutcome<never>, 'model'>> & { failure?: string };

interface FinishedSearch extends SearchHistory {
  components: SearchBody[];
  /** The data as the user gave them. */
  given: ReflectionData;
  /** The resolution at which poses were judged. */
  dMin: number;
  /** If the search allowed for one. */
  translation?: PseudoTranslation;
}

/** Solutions are judged on about this many reflections times symmetry operators, which bounds the cost of a pose. */
const JUDGED_TERMS = 80_000;
/** In ångströms. A search model's errors leave little signal beyond the first, and the second shows only its envelope. */
const JUDGED_RESOLUTION = { finest: 2.3, coarsest: 4.5 };
/** Counts that would leave less solvent than the first are refused, and models that leave less than the second warned of. */
const SOLVENT_LIMITS = { impossible: -0.1, unlikely: 0.2 };

const nameOf = ({ model }: SearchModel): string => baseName(model.name);

function checkPacking(
  { warn }: Pick<AnalysisContext, 'warn'>,
  components: readonly Component[],
  data: ReflectionData,
): void {
  const solvent = solventContent(data, sum(components.map(({ mass, copies = 1 }) => mass * copies)));
  const filled = `${(100 - 100 * solvent).toFixed(0)}%`;
  const hasCounts = components.some(({ copies = 1 }) => copies > 1);
  if (hasCounts && solvent < SOLVENT_LIMITS.impossible)
    throw new InputError(`the copies asked for would fill ${filled} of the cell of ${data.name}`);
  if (solvent < SOLVENT_LIMITS.unlikely)
    warn(`The search models fill ${filled} of the cell. Is the asymmetric unit only a part of one?`);
}

/** The resolution at which solutions are judged. The data and the size of the largest model's transform also limit it. */
function judgedResolution(components: readonly Component[], data: ReflectionData, wanted?: number): number {
  const affordable = resolutionOfCount(data, JUDGED_TERMS / data.spaceGroup.primitiveOperators);
  const usual = clamp(affordable, JUDGED_RESOLUTION.finest, JUDGED_RESOLUTION.coarsest);
  return Math.max(wanted ?? usual, data.dMin, ...components.map(({ outline }) => finestFor(outline)));
}

async function placeCopies(
  context: AnalysisContext,
  prepared: readonly Component[],
  given: ReflectionData,
  options: SearchOptions,
  translation?: PseudoTranslation,
): Promise<FinishedSearch> {
  const dMin = judgedResolution(prepared, given, options.searchResolution);
  context.progress('molecular transforms');
  const components = await loadSearchBodies(context, prepared, given, { dMin, rms: options.rms });
  const mirror = new Mirror(context.runtimes ?? [context.runtime]);
  try {
    const mostClashes = options.clashes ?? USUAL_MOST_CLASHES;
    const measured = normalise(given, dMin);
    const normalised = translation ? normalise(withoutModulation(given, translation), dMin) : measured;
    const search = { context, mirror, normalised, mostClashes, pairing: translation && { translation, measured } };
    const groups = await openGroups(given, options.groups);
    const history = await new Strategy(search, given, components, groups, options.groups === 'given').run();
    return { ...history, components, given, dMin, translation };
  } finally {
    mirror.free(...components.flatMap(({ body, intensities }) => [body.transform, intensities]));
  }
}

function describeAttempt(attempt: Attempt, components: readonly SearchBody[]): SearchAttempt {
  const { component, beside, dMin, orientations, byGroup, candidates, orientationTest, accepted } = attempt;
  return {
    component: components.indexOf(component),
    copy: beside + 1,
    dMin,
    orientations: orientations.length,
    groups: byGroup.map(({ group, gain }) => ({ spaceGroup: group.name, llg: gain })),
    llg: candidates[0]?.gain ?? null,
    z: orientationTest?.z ?? null,
    accepted,
  };
}

/** The group in which a first copy fits far better, if that is what ended the search. */
function betterSpaceGroup({ placed, attempts, given }: FinishedSearch): string | null {
  const name = attempts.at(-1)?.rival?.group.name;
  return !placed.length && name && name !== given.spaceGroup.name ? name : null;
}

/** What every search reports, with the figures of a solution still empty. */
function describeSearch(search: FinishedSearch, data: ReflectionData, solved: boolean): ReplacementResult {
  const { components, placed, attempts, given, dMin } = search;
  const likely = likelyCopies(given, components);
  return {
    solved,
    rWork: null,
    rFree: null,
    ...summariseData(data),
    placements: [],
    components: components.map((component, i) => ({
      model: nameOf(component),
      mass: component.mass,
      residues: component.model.residues.length,
      members: 1 + (component.others?.length ?? 0),
      copiesGiven: component.copies ?? null,
      copiesLikely: likely[i],
      copiesFound: placed.filter((copy) => copy.component === component).length,
    })),
    betterSpaceGroup: betterSpaceGroup(search),
    solventContent: solventContent(data, sum(placed.map(({ component }) => component.mass))),
    searchResolution: dMin,
    pseudoTranslation: search.translation ?? null,
    attempts: attempts.map((attempt) => describeAttempt(attempt, components)),
  };
}

/** Any copies that were accepted go to partial.pdb. */
function failedOutcome(search: FinishedSearch): SearchOutcome {
  const { components, placed, attempts, given, group } = search;
  const result = describeSearch(search, given, false);
  const failure = failureOf(result, attempts);
  const partial = group && assembleCopies(placed, components, { ...given, spaceGroup: group }).model;
  return {
    result,
    data: given,
    files: partial ? { 'partial.pdb': writePdb(partial) } : {},
    sections: searchSections(result),
    summary: searchSummary(result),
    verdict: `NOT solved. There is ${failure}`,
    failure,
  };
}

function dataInGroupOfSolution(
  { warn }: Pick<AnalysisContext, 'warn'>,
  { given, group }: FinishedSearch,
): ReflectionData {
  if (!group || group.name === given.spaceGroup.name) return given;
  warn(
    `The data are labelled ${given.spaceGroup.name}, but the solution is in ${group.name}. maps.mtz has the data in that group.`,
  );
  return inSetting(given, group);
}

async function solvedOutcome(
  context: AnalysisContext,
  search: FinishedSearch,
  options: SearchOptions,
): Promise<SearchOutcome> {
  const { runtime } = context;
  const data = dataInGroupOfSolution(context, search);
  const { model, placements } = assembleCopies(search.placed, search.components, data);

  context.progress('structure factors and maps');
  const { scaled } = await scoreReading(runtime, { model, data, notes: [] });
  const { agreement, files } = await assessScaled(runtime, model, data, scaled, options);
  const { amplitudes } = scaled;
  const result: ReplacementResult = {
    ...describeSearch(search, data, true),
    placements,
    ...agreement,
    randomR: randomR(data, amplitudes),
    twinning: describeTwinning(data, amplitudes, findTwinDomains(data, amplitudes)),
  };
  return {
    result,
    model,
    data,
    files: { ...modelFiles('placed', model, data, agreement), ...files },
    sections: searchSections(result, agreement),
    summary: searchSummary(result),
    verdict: searchVerdict(result),
  };
}

export async function searchModels(
  context: AnalysisContext,
  models: readonly SearchModel[],
  data: ReflectionData,
  options: SearchOptions = {},
  sequences?: readonly Sequence[],
): Promise<SearchOutcome> {
  checkEnough(data);
  const prepared = models.map((model) =>
    prepareComponent(model, options, (text) => context.warn(`${nameOf(model)}: ${text}`), sequences),
  );
  checkPacking(context, prepared, data);
  const domains = prepared.flatMap((component) => splitComponent(component, options));
  if (domains.length > prepared.length) context.note(`${domains.length} domains are sought apart`);
  const translation = options.tncs === 'off' ? undefined : await findPseudoTranslation(context.runtime, data);

  // A small domain may be found only as part of its whole, and a model may hold a pseudo-translation within itself.
  const failures: FinishedSearch[] = [];
  for (const components of domains.length > prepared.length ? [domains, prepared] : [prepared])
    for (const allowed of translation ? [translation, undefined] : [undefined]) {
      const search = await placeCopies(context, components, data, options, allowed);
      if (search.components.every((component) => copiesLacking(component, search.placed) === 0))
        return solvedOutcome(context, search, options);
      failures.push(search);
    }
  return failedOutcome(failures[0]);
}
