// `isobit sample`: draws from a posterior, by Markov chains or by nested sampling.
import { InputError } from '../../base/errors.js';
import { evaluator } from '../../formula/evaluate.js';
import { dependenceOn } from '../../formula/graph.js';
import { csvOfColumns } from '../../io/csv.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { clamp, quantile, range, square, sum } from '../../numeric/linalg.js';
import { type Matrix, matrixOf, type Vector } from '../../numeric/matrix.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { SAMPLE_COMMAND } from '../commands.js';
import { withDataSets } from '../curve/data-sets.js';
import { pointsOf, secondsPerPoint } from '../job-size.js';
import { summaryText } from '../minimise/report.js';
import { asReported, type Derivation, derivationsOf } from '../model/derived.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import { blindingFacts } from '../model/parameters.js';
import { CHAIN_SETTINGS, nestedDraws, withoutPriors } from '../nested/draws.js';
import type { DerivedOptions, SamplerSettings } from '../options.js';
import { exploredAccurately } from '../posterior/build.js';
import { checkInnerGrid } from '../posterior/inner-grid.js';
import type { ModelOfData } from '../posterior/models.js';
import type { Posterior } from '../posterior/posterior.js';
import { PERCENTILES, summaryFrom, summaryTable } from '../posterior/summary.js';
import type { SampleResult, Summary } from '../result-schemas.js';
import { chainDraws } from './chain-draws.js';
import { DEFAULT_WARM_UP, requireResumable, stepsOf, type Terrain } from './chains.js';
import type { Draws } from './draws.js';
import { type Search, searchModes } from './mode-search.js';
import { ModeMap } from './modes.js';
import { chainSections, modesTable } from './report.js';
import { targetOf } from './sampler.js';
import { readChains } from './stored.js';

/** In each round of the search for modes, at the default warm-up. They rise and fall with it, between these bounds. */
const DESCENTS = { usual: 32, fewest: 8, most: 1024 };
/** Integrals are made accurate at the heaviest modes, up to this many. */
const MODES_CHECKED = 4;
const MOST_ROWS_IN_CSV = 200_000;
/** What a call to a card takes however small it is, and so no gain. */
const ROUND_TRIP_SECONDS = 1e-4;

export type SampleOptions = ModelOfData & SamplerSettings & DerivedOptions;

/** `places` are every free parameter's values at the heaviest modes. */
type Surveyed = Terrain & Search & { places: Vector[] };

async function survey(posterior: Posterior, warmUp: number, seed: number): Promise<Surveyed> {
  const target = targetOf(posterior);
  const descents = clamp(Math.round((DESCENTS.usual * warmUp) / DEFAULT_WARM_UP), DESCENTS.fewest, DESCENTS.most);
  const search = await searchModes(posterior, target, descents, seed);
  const heaviest = await Promise.all(search.modes.slice(0, MODES_CHECKED).map(({ x }) => target.slope(x)));
  const parameters = posterior.outer.map(({ name }) => name);
  return { ...search, parameters, target, places: heaviest.map(({ values }) => values) };
}

function covarianceOf(columns: readonly Float64Array[], means: Vector): Matrix {
  const summed = (i: number, j: number): number =>
    columns[i].reduce((sum, value, k) => sum + (value - means[i]) * (columns[j][k] - means[j]), 0);
  return matrixOf(means.length, means.length, (i, j) => summed(i, j) / columns[0].length);
}

/** Every free parameter at each mode that was visited, with its share of the draws. The greatest share comes first. */
async function visitedModes(
  { columns, modes }: Draws,
  { target }: Terrain,
): Promise<{ values: Vector; share: number }[]> {
  const map = new ModeMap(modes);
  const parameters = columns.slice(0, -1);
  const { length } = columns[0];
  const counts = modes.map(() => 0);
  if (counts.length === 1) counts[0] = length;
  else for (let k = 0; k < length; k++) counts[map.modeOf(parameters.map((column) => column[k]))]++;
  const peaks = await Promise.all(modes.map(({ x }) => target.slope(x)));
  return peaks
    .map(({ values }, k) => ({ values, share: counts[k] / length }))
    .filter(({ share }) => share > 0)
    .sort((a, b) => b.share - a.share);
}

function csvOf(
  { columns, walkers, thin }: Draws,
  names: readonly string[],
  { runtime }: AnalysisContext,
): Promise<Uint8Array> {
  const rows = range(columns[0].length);
  return csvOfColumns(runtime, [
    ['step', rows.map((i) => (Math.floor(i / walkers) + 1) * thin)],
    ['walker', rows.map((i) => i % walkers)],
    ...[...names, 'logPosterior'].map((name, j) => [name, columns[j]] as const),
  ]);
}

function derivationsIn({ names, outer }: Posterior, options: SampleOptions): Derivation[] {
  const derivations = derivationsOf(names, options);
  const isOfNuisances = dependenceOn(
    names.free.flatMap((parameter) => (outer.includes(parameter) ? [] : [parameter.symbol])),
  );
  const stray = derivations.find(({ value }) => isOfNuisances(value));
  if (stray) throw new InputError(`--derive ${stray.name}: it depends on a parameter that is integrated out`);
  return derivations;
}

/** Each quantity's own distribution over the draws. */
function derivedOver(
  { columns }: Draws,
  { outer }: Posterior,
  derivations: readonly Derivation[],
): Record<string, Summary> {
  const entries = derivations.map(({ name, value }) => {
    const evaluate = evaluator(
      [value],
      outer.map(({ symbol }) => symbol),
    );
    const values = columns[0].map(
      (_, k) =>
        evaluate(
          asReported(
            outer,
            outer.map((_, j) => columns[j][k]),
          ),
        )[0],
    );
    if (!values.every(Number.isFinite)) throw new InputError(`--derive ${name}: it is not finite at some of the draws`);
    const mean = sum(values) / values.length;
    const sd = Math.sqrt(sum(values.map((each) => square(each - mean))) / values.length);
    return [
      name,
      summaryFrom(
        mean,
        sd,
        PERCENTILES.map((share) => quantile(values, share)),
      ),
    ];
  });
  return Object.fromEntries(entries);
}

/** Several modes call for it, unless the options are those of chains, or a prior cannot be drawn from. */
function isNested(options: SampleOptions, posterior: Posterior, { modes }: Search, { note }: AnalysisContext): boolean {
  if (options.sampler !== undefined && options.sampler !== 'nested' && options.evidenceError !== undefined)
    throw new InputError('--evidence-error goes with --sampler nested');
  if (options.sampler !== undefined || options.evidenceError !== undefined)
    return (options.sampler ?? 'nested') === 'nested';
  if (
    modes.length === 1 ||
    CHAIN_SETTINGS.some((name) => options[name] !== undefined) ||
    withoutPriors(posterior).length > 0
  )
    return false;
  note(`the posterior has ${modes.length} modes, so it is drawn by nested sampling`);
  return true;
}

async function run(given: SampleOptions, context: AnalysisContext): Promise<Output<SampleResult>> {
  const options = await withDataSets(given, context);
  const earlier = options.resume === undefined ? undefined : await readChains(context.files, options.resume);
  const { seed } = earlier ?? context;
  const warmUp = earlier?.warmUp ?? options.warmUp ?? DEFAULT_WARM_UP;
  const explored = await exploredAccurately(options, false, context, (posterior) => {
    context.progress('looking for modes');
    return survey(posterior, warmUp, seed);
  });
  const { posterior, found: terrain } = explored;
  const derivations = derivationsIn(posterior, options);
  if (earlier) await requireResumable(earlier, terrain, options);
  const cutOff = await checkInnerGrid(posterior, terrain.places[0], context);
  const nested = isNested(options, posterior, terrain, context);
  const draws = await (nested
    ? nestedDraws(posterior, terrain, options, context)
    : chainDraws(posterior, terrain, options, earlier, context));

  const { parameters: names } = terrain;
  const { columns, summaries, files, isImproper } = draws;
  const failure = (isImproper ? undefined : (explored.failure ?? cutOff)) ?? draws.failure;
  const visited = await visitedModes(draws, terrain);
  const modes = visited.map(({ values, share }) => ({
    values: Object.fromEntries(posterior.names.free.map(({ name }, i) => [name, values[i]])),
    share,
  }));
  const result: SampleResult = {
    converged: !failure,
    parameters: Object.fromEntries(names.map((name, j) => [name, summaries[j]])),
    covariance: covarianceOf(
      columns,
      summaries.map(({ mean }) => mean),
    ),
    ...(derivations.length > 0 && { derived: derivedOver(draws, posterior, derivations) }),
    mode: modes[0].values,
    modes,
    ...draws.run,
  };

  if (columns[0].length <= MOST_ROWS_IN_CSV) files['chain.csv'] = await csvOf(draws, names, context);
  const table = summaryTable(result.parameters, {
    ...(!nested && { τ: (p) => p.autocorrelationTime.toFixed(1) }),
    Effective: (p) => p.effectiveSamples.toFixed(0),
    'R-hat': (p) => p.rHat.toFixed(3),
  });
  const status = isImproper ? 'IMPROPER POSTERIOR' : 'NOT CONVERGED';
  const facts: [string, string][] = [
    ['Status', failure ? status : 'converged'],
    ...draws.facts,
    ...blindingFacts(posterior.outer),
  ];
  const ofDerived = result.derived && { ...summaryTable(result.derived, {}), title: 'Derived' };
  const others = [ofDerived, modesTable(modes, names)].filter((each) => each !== undefined);
  const [corner, traces] = chainSections(names, columns.slice(0, -1), draws.walkers, draws.thin);
  const sections = [
    { title: 'Result', blocks: [table, { kind: 'facts', rows: facts } as const, ...others] },
    ...(nested ? [corner] : [corner, traces]),
    ...(await posterior.sections(visited[0].values)),
  ];
  return {
    result,
    files,
    failure,
    summary: [summaryText(table, facts), ...others.map((each) => summaryText(each, []))].join('\n\n'),
    report: { title: 'Posterior samples', subtitle: options.formula ?? options.pdf, sections },
  };
}

export const sampleAnalysis = fittingAnalysis<SampleOptions, SampleResult>({
  name: 'sample',
  options: SAMPLE_COMMAND,
  outputs: () => ['chain.npy', 'chain.csv', 'state.json'],
  cpuSeconds(options, rows) {
    const isNuts = options.sampler === 'nuts';
    // A step of NUTS is about seven gradients in turn, and one of the ensemble is two calls for half the walkers.
    const [calls, values] = isNuts ? [7, 14 * (options.walkers ?? 4)] : [2, options.walkers ?? 64];
    const seconds = values * pointsOf(options, rows) * secondsPerPoint(options);
    return (stepsOf(options) + (options.warmUp ?? DEFAULT_WARM_UP)) * Math.max(0, seconds - calls * ROUND_TRIP_SECONDS);
  },
  run,
});

/** Draws from the posterior of a curve or a density. If `result.converged` is false, `failure` says why. */
export const sample = (options: WithData<SampleOptions>): Promise<Run<SampleResult>> =>
  runAnalysis(sampleAnalysis, withArraysAsFiles(options));
