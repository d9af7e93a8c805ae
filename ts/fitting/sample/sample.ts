// `isobit sample`: draws from a posterior by Markov chains.
import { csvOfColumns } from '../../io/csv.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { clamp, quantile, range } from '../../numeric/linalg.js';
import { type Matrix, matrixOf, type Vector } from '../../numeric/matrix.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { SAMPLE_COMMAND } from '../commands.js';
import { pointsOf, secondsPerPoint } from '../job-size.js';
import { summaryText } from '../minimise/report.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import type { SamplerSettings } from '../options.js';
import { exploredAccurately } from '../posterior/build.js';
import { checkInnerGrid } from '../posterior/inner-grid.js';
import type { ModelOfData } from '../posterior/models.js';
import type { Posterior } from '../posterior/posterior.js';
import { PERCENTILES, summaryFrom, summaryTable } from '../posterior/summary.js';
import type { SampleResult, SampledParameter } from '../result-schemas.js';
import { advanced, DEFAULT_WARM_UP, newChains, requireResumable, stepsOf, type Terrain } from './chains.js';
import { failureOf } from './convergence.js';
import { diagnose } from './diagnostics.js';
import { unboundedIn } from './improper.js';
import { type Search, searchModes } from './mode-search.js';
import { ModeMap } from './modes.js';
import { chainSections, modesTable } from './report.js';
import { targetOf } from './sampler.js';
import { type Chains, filesOf, readChains } from './stored.js';

/** In each round of the search for modes, at the default warm-up. They rise and fall with it, between these bounds. */
const DESCENTS = { usual: 32, fewest: 8, most: 1024 };
/** Integrals are made accurate at the heaviest modes, up to this many. */
const MODES_CHECKED = 4;
/** Chains on an improper posterior mean nothing and may take hours, so they stop after this many stored steps. */
const STEPS_IF_IMPROPER = 10;
const MOST_ROWS_IN_CSV = 200_000;
/** What a call to a card takes however small it is, and so no gain. */
const ROUND_TRIP_SECONDS = 1e-4;

export type SampleOptions = ModelOfData & SamplerSettings;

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

const everyNth = (values: Float64Array, first: number, stride: number): Float64Array =>
  new Float64Array(values.length / stride).map((_, i) => values[first + i * stride]);

/** `draws` are one parameter's, as [step][walker]. */
function summaryOf(draws: Float64Array, { state, thin }: Chains): SampledParameter {
  const walkers = state.positions.length;
  const { mean, sd, time, rHat } = diagnose(range(walkers).map((walker) => everyNth(draws, walker, walkers)));
  const percentiles = PERCENTILES.map((share) => quantile(draws, share));
  return {
    value: mean,
    error: sd,
    ...summaryFrom(mean, sd, percentiles),
    meanError: sd * Math.sqrt(time / draws.length),
    autocorrelationTime: time * thin,
    effectiveSamples: draws.length / time,
    rHat,
  };
}

function covarianceOf(columns: readonly Float64Array[], means: Vector): Matrix {
  const summed = (i: number, j: number): number =>
    columns[i].reduce((sum, value, k) => sum + (value - means[i]) * (columns[j][k] - means[j]), 0);
  return matrixOf(means.length, means.length, (i, j) => summed(i, j) / columns[0].length);
}

/** Every free parameter at each mode that was visited, with its share of the draws. The greatest share comes first. */
async function visitedModes(chains: Chains, { target, modes }: Terrain): Promise<{ values: Vector; share: number }[]> {
  const { draws, parameters } = chains;
  const map = new ModeMap(chains.modes ?? modes.slice(0, 1));
  const width = parameters.length + 1;
  const counts = map.modes.map(() => 0);
  if (counts.length === 1) counts[0] = draws.length / width;
  else for (let at = 0; at < draws.length; at += width) counts[map.modeOf([...draws.subarray(at, at + width - 1)])]++;
  const peaks = await Promise.all(map.modes.map(({ x }) => target.slope(x)));
  return peaks
    .map(({ values }, k) => ({ values, share: (counts[k] * width) / draws.length }))
    .filter(({ share }) => share > 0)
    .sort((a, b) => b.share - a.share);
}

/** `columns` are the parameters' draws, and then the posterior's logarithms. */
async function csvOf(
  chains: Chains,
  columns: Float64Array[],
  { runtime }: AnalysisContext,
): Promise<string | Uint8Array> {
  const walkers = chains.state.positions.length;
  const rows = range(columns[0].length);
  return csvOfColumns(runtime, [
    ['step', rows.map((i) => (Math.floor(i / walkers) + 1) * chains.thin)],
    ['walker', rows.map((i) => i % walkers)],
    ...[...chains.parameters, 'logPosterior'].map((name, j) => [name, columns[j]] as const),
  ]);
}

async function run(options: SampleOptions, context: AnalysisContext): Promise<Output<SampleResult>> {
  const earlier = options.resume === undefined ? undefined : await readChains(context.files, options.resume);
  const { seed } = earlier ?? context;
  const warmUp = earlier?.warmUp ?? options.warmUp ?? DEFAULT_WARM_UP;
  const explored = await exploredAccurately(options, false, context, (posterior) => {
    context.progress('looking for modes');
    return survey(posterior, warmUp, seed);
  });
  const { posterior, found: terrain } = explored;
  if (earlier) await requireResumable(earlier, terrain, options);
  await checkInnerGrid(posterior, terrain.places[0], context);
  const unbounded = await unboundedIn(posterior, terrain.target, terrain.modes);
  const isImproper = unbounded.length > 0;

  const begun = earlier ?? (await newChains(terrain, { ...options, warmUp: isImproper ? 0 : warmUp }, seed));
  const asked = stepsOf({ ...options, sampler: begun.sampler });
  const chains = await advanced(begun, terrain, isImproper ? STEPS_IF_IMPROPER * begun.thin : asked, context);

  const { parameters: names, state, sampler } = chains;
  const walkers = state.positions.length;
  const steps = state.step - chains.warmUp;
  const columns = range(names.length + 1).map((j) => everyNth(chains.draws, j, names.length + 1));
  const summaries = names.map((_, j) => summaryOf(columns[j], chains));
  const unlimited = posterior.unlimited.map(({ name }) => name).filter((name) => names.includes(name));
  const failure =
    (isImproper ? undefined : explored.failure) ??
    failureOf(chains, summaries, { search: terrain, unlimited, unbounded });
  const visited = await visitedModes(chains, terrain);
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
    mode: modes[0].values,
    modes,
    sampler,
    walkers,
    steps,
    acceptance: state.accepted / (walkers * steps),
    divergent: state.divergent,
  };

  const files = await filesOf(chains);
  if (columns[0].length <= MOST_ROWS_IN_CSV) files['chain.csv'] = await csvOf(chains, columns, context);
  const table = summaryTable(result.parameters, {
    τ: (p) => p.autocorrelationTime.toFixed(1),
    Effective: (p) => p.effectiveSamples.toFixed(0),
    'R-hat': (p) => p.rHat.toFixed(3),
  });
  const status = isImproper ? 'IMPROPER POSTERIOR' : 'NOT CONVERGED';
  const facts: [string, string][] = [
    ['Status', failure ? status : 'converged'],
    ['Sampler', `${sampler}, ${walkers} × ${steps} steps after ${chains.warmUp}`],
    ['Acceptance', result.acceptance.toFixed(2)],
  ];
  const ofModes = modesTable(modes, names);
  const sections = [
    { title: 'Result', blocks: [table, { kind: 'facts', rows: facts } as const, ...(ofModes ? [ofModes] : [])] },
    ...chainSections(names, columns.slice(0, -1), walkers, chains.thin),
    ...(await posterior.sections(visited[0].values)),
  ];
  return {
    result,
    files,
    failure,
    summary: [summaryText(table, facts), ...(ofModes ? [summaryText(ofModes, [])] : [])].join('\n\n'),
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
