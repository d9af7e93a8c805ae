// Molecular replacement on models and data in memory.
import { baseName } from '../../base/source.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { Mirror } from '../../runtime/copies.js';
import { InputError } from '../../base/errors.js';
import { sum } from '../../numeric/linalg.js';
import { assessScaled, randomR, type Agreement } from '../agreement.js';
import { modelFiles } from '../formats/model-output.js';
import { writePdb } from '../formats/model-writer.js';
import type { SearchOptions } from '../options.js';
import { finestFor, transformBody } from '../placement/body.js';
import { molecularTransformEngine, normaliseTransformEngine } from '../placement/engines.js';

import { normalise, resolutionOfCount } from '../placement/target.js';
import { inSetting, type ReflectionData } from '../reflections.js';
import { summariseData, type DataSummary } from '../report.js';
import { describeTwinning, findTwinDomains, type Twinning } from '../twinning.js';
import { checkEnough } from '../validation/place-model.js';
import { scoreReading } from '../validation/readings.js';
import type { ModelOutcome } from '../validation/validate-model.js';
import { assembleCopies, type Placement } from './assembly.js';
import { likelyCopies, prepareComponent, solventContent, type Component, type SearchModel } from './component.js';
import { openGroups } from './groups.js';
import { searchSections, searchSummary, searchVerdict } from './report.js';
import { DECISIVE, LEAST_GAIN, WELL_PLACED, isOriented, type Probe } from './step.js';
import { Strategy, type Attempt } from './strategy.js';

export interface SearchAttempt {
  component: number;
  copy: number;
  dMin: number;
  orientations: number;
  /** The greatest log-likelihood gain in each group, at `dMin`. */
  groups: { spaceGroup: string; llg: number }[];
  /** Of the best pose at the finest resolution; null if none packs. */
  llg: number | null;
  z: number | null;
  accepted: boolean;
}

/** The figures of `Agreement` are there only if it is solved; `rWork` and `rFree` are otherwise null. */
export interface ReplacementResult extends DataSummary, Omit<Partial<Agreement>, 'rWork' | 'rFree'> {
  solved: boolean;
  rWork: number | null;
  rFree: number | null;
  /** Empty unless it is solved. */
  placements: Placement[];
  components: { model: string; mass: number; copiesGiven: number | null; copiesLikely: number; copiesFound: number }[];
  /** The group in which a copy fits far better, if that is why it is not solved. */
  betterSpaceGroup: string | null;
  /** If it is solved: the R of a model that is unrelated to the data, and the twinning, which is null for a single crystal. */
  randomR?: number;
  twinning?: Twinning | null;
  /** With the copies found. */
  solventContent: number;
  searchResolution: number;
  attempts: SearchAttempt[];
}

/** Without a solution there is a `failure` that says why, and no model. */
export type SearchOutcome = Omit<ModelOutcome<ReplacementResult>, 'model'> &
  Partial<Pick<ModelOutcome<never>, 'model'>> & { failure?: string };

/** Solutions are judged on about this many reflections × symmetry operators, and between these resolutions. */
const JUDGED_TERMS = 80_000;
/** Wrong poses seldom reach this in the translation function. */
const STRONG_TFZ = 10;
const [FINEST, COARSEST] = [2.3, 4.5];

async function probeOf(
  { runtime }: AnalysisContext,
  component: Component,
  prior: Probe['prior'],
  dMin: number,
  { radiation }: ReflectionData,
): Promise<Probe> {
  const body = await transformBody(runtime, component.model.atoms, component.outline, dMin, radiation);
  const { shape, limit, transform, power } = body;
  return {
    ...component,
    body,
    prior,
    ...(await runtime.call(normaliseTransformEngine, { shape, limit }, { transform, power })),
  };
}

const describeAttempt = (
  probes: readonly Probe[],
  { probe, beside, dMin, orientations, byGroup, candidates, test, accepted }: Attempt,
): SearchAttempt => ({
  component: probes.indexOf(probe),
  copy: beside + 1,
  dMin,
  orientations: orientations.length,
  groups: byGroup.map(({ group, gain }) => ({ spaceGroup: group.name, llg: gain })),
  llg: candidates[0]?.gain ?? null,
  z: test?.z ?? null,
  accepted,
});

/** Why the attempts since the last copy placed none. */
function causeOfFailure(attempts: readonly Attempt[]): string {
  const last = attempts.slice(attempts.findLastIndex(({ accepted }) => accepted) + 1);
  const [best] = last.filter(({ test }) => test).sort((a, b) => b.candidates[0].gain - a.candidates[0].gain);
  const clashing = Math.max(...last.map(({ clashingZ }) => clashingZ));
  const remedy = 'trim the model, or raise --clashes.';
  const dropped =
    clashing >= STRONG_TFZ ? ` One with a TFZ of ${clashing.toFixed(1)} was dropped for its clashes: ${remedy}` : '';
  if (!best) return `every pose clashes.${dropped}`;
  const {
    rival,
    placeTest,
    test,
    candidates: [{ gain, group }],
  } = best;
  const gains = `with a log-likelihood gain of ${rival?.gain.toFixed(0)} against ${gain.toFixed(0)}`;
  if (rival && rival.group.name !== group.name)
    return `the model fits far better in ${rival.group.name} than in ${group.name}, ${gains}. Search in that group.`;
  if (rival) return `the best pose is beaten by one that clashes, ${gains}: ${remedy}`;
  if (isOriented(best))
    return `an orientation stands out, but no place for it does: z = ${placeTest?.z.toFixed(1)} against random places, where ${WELL_PLACED} is needed. Is the point group right?${dropped}`;
  return `the best pose has a log-likelihood gain of ${Math.floor(gain)} and z = ${test!.z.toFixed(1)} against its null, where ${LEAST_GAIN} and ${DECISIVE} are needed.${dropped}`;
}

function failureOf({ components }: ReplacementResult, attempts: readonly Attempt[]): string {
  const cause = causeOfFailure(attempts);
  if (!components.some(({ copiesFound }) => copiesFound)) return `no solution: ${cause}`;
  const counts = components.map(
    ({ model, copiesGiven, copiesFound }) => `${copiesFound} of ${copiesGiven ?? 1} for ${model}`,
  );
  return `no complete solution: ${counts.join(', ')}, which partial.pdb holds. For the next copy ${cause}`;
}

export async function searchModels(
  context: AnalysisContext,
  models: readonly SearchModel[],
  given: ReflectionData,
  options: SearchOptions = {},
): Promise<SearchOutcome> {
  const { runtime } = context;
  checkEnough(given);
  const warn = (text: string): void => context.warn(text);
  const nameOf = ({ model }: SearchModel): string => baseName(model.name);
  const components = models.map((model) =>
    prepareComponent(model, options, (text) => warn(`${nameOf(model)}: ${text}`)),
  );
  const required = solventContent(given, sum(components.map(({ mass, copies = 1 }) => mass * copies)));
  if (required < -0.1 && components.some(({ copies = 1 }) => copies > 1))
    throw new InputError(
      `the copies asked for would fill ${(100 - 100 * required).toFixed(0)}% of the cell of ${given.name}`,
    );
  if (required < 0.2)
    warn(
      `The search models fill ${(100 - 100 * required).toFixed(0)}% of the cell. Is the asymmetric unit only a part of one?`,
    );

  const likely = likelyCopies(given, components);
  const content = sum(components.map(({ mass }, i) => mass * likely[i]));
  const usual = Math.min(
    COARSEST,
    Math.max(FINEST, resolutionOfCount(given, JUDGED_TERMS / given.spaceGroup.primitiveOperators)),
  );
  const dMin = Math.max(
    options.searchResolution ?? usual,
    given.dMin,
    ...components.map(({ outline }) => finestFor(outline)),
  );
  context.progress('molecular transforms');
  // Whatever the models lack is taken to fill the cell to 60% solvent.
  const whole = content * Math.max(1, 0.4 / (1 - solventContent(given, content)));
  const probes = await Promise.all(
    components.map((component) =>
      probeOf(
        context,
        component,
        { strength: Math.sqrt((0.9 * component.mass) / whole), rms: options.rms ?? 0.9 },
        dMin,
        given,
      ),
    ),
  );
  const power = Float32Array.from(probes.flatMap(({ body }) => [...body.power]));
  await runtime.checkpoint('molecular transforms', molecularTransformEngine, { power });
  const mirror = new Mirror(context.runtimes ?? [runtime]);
  const search = { context, mirror, normalised: normalise(given, dMin), mostClashes: options.clashes ?? 0.1 };
  const strategy = new Strategy(
    search,
    given,
    probes,
    await openGroups(given, options.groups),
    options.groups === 'given',
  );
  const { group, placed, attempts } = await strategy.run();
  mirror.free(...probes.flatMap(({ body, intensities }) => [body.transform, intensities]));

  const solved = probes.every((probe) => !strategy.lacking(probe));
  const data = solved && group!.name !== given.spaceGroup.name ? inSetting(given, group!) : given;
  const rivalGroup = attempts.at(-1)?.rival?.group.name;
  const result: ReplacementResult = {
    solved,
    rWork: null,
    rFree: null,
    ...summariseData(data),
    placements: [],
    components: probes.map((probe, i) => ({
      model: nameOf(probe),
      mass: probe.mass,
      copiesGiven: probe.copies ?? null,
      copiesLikely: likely[i],
      copiesFound: placed.filter((copy) => copy.probe === probe).length,
    })),
    betterSpaceGroup: !placed.length && rivalGroup !== given.spaceGroup.name ? (rivalGroup ?? null) : null,
    solventContent: solventContent(data, sum(placed.map(({ probe }) => probe.mass))),
    searchResolution: dMin,
    attempts: attempts.map((attempt) => describeAttempt(probes, attempt)),
  };
  if (!solved) {
    const partial = placed.length ? assembleCopies(placed, probes, { ...given, spaceGroup: group! }).model : undefined;
    const files: SearchOutcome['files'] = partial ? { 'partial.pdb': writePdb(partial) } : {};
    const failure = failureOf(result, attempts);
    return {
      result,
      data,
      files,
      sections: searchSections(result),
      summary: searchSummary(result),
      verdict: `NOT solved. There is ${failure}`,
      failure,
    };
  }

  if (data !== given)
    warn(
      `The data are labelled ${given.spaceGroup.name}, but the solution is in ${group!.name}. maps.mtz has the data in that group.`,
    );
  const { model, placements } = assembleCopies(placed, probes, data);
  result.placements = placements;
  context.progress('structure factors and maps');
  const { scaled } = await scoreReading(runtime, { model, data, notes: [] });
  const { agreement, files } = await assessScaled(runtime, model, data, scaled, options);
  const twinning = describeTwinning(data, scaled.amplitudes, findTwinDomains(data, scaled.amplitudes));
  Object.assign(result, agreement, { randomR: randomR(data, scaled.amplitudes), twinning });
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
