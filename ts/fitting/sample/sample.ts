// `isobit sample`: draws from a posterior by Markov chains.
import { csvOfColumns } from '../../io/csv.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { quantile, range } from '../../numeric/linalg.js';
import { type Matrix, matrixOf } from '../../numeric/matrix.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { pointsOf, secondsPerPoint } from '../job-size.js';
import { summaryText } from '../minimise/report.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import type { SamplerSettings } from '../options.js';
import { type ModelOfData, posteriorOf } from '../posterior/posterior.js';
import { PERCENTILES, type Summary, summaryFrom, summaryTable } from '../posterior/summary.js';
import { runChains, stepsOf } from './chains.js';
import { diagnose } from './diagnostics.js';
import { chainSections } from './report.js';
import { filesOf } from './stored.js';

const LEAST_TIMES = 50;
const LEAST_EFFECTIVE = 400;
/** Walkers are many and short, which alone raises R-hat by about τ / steps. */
const HIGHEST_R_HAT = { nuts: 1.01, ensemble: 1.03 };
const MOST_ROWS_IN_CSV = 200_000;
/** What a call to a card takes however small it is, and so no gain. */
const ROUND_TRIP_SECONDS = 1e-4;

export type SampleOptions = ModelOfData & SamplerSettings;

export interface SampledParameter extends Summary {
  /** The mean and the standard deviation again, under the names that a fit gives them. */
  value: number;
  error: number;
  /** The Monte Carlo error of the mean. */
  meanError: number;
  /** In steps. */
  autocorrelationTime: number;
  effectiveSamples: number;
  rHat: number;
}

export interface SampleResult {
  converged: boolean;
  parameters: Record<string, SampledParameter>;
  covariance: Matrix;
  /** The most probable values. */
  mode: Record<string, number>;
  sampler: 'ensemble' | 'nuts';
  walkers: number;
  /** After the warm-up. */
  steps: number;
  acceptance: number;
  /** Trajectories of NUTS that lost their energy. */
  divergent: number;
}

async function run(options: SampleOptions, context: AnalysisContext): Promise<Output<SampleResult>> {
  const posterior = await posteriorOf(options, false, context);
  const { chains, mode } = await runChains(posterior, options, context);
  const { parameters: names, draws, state, thin, sampler } = chains;
  const [walkers, steps, width] = [state.positions.length, state.step - chains.warmUp, names.length + 1];
  const every = (values: Float64Array, first: number, stride: number): Float64Array =>
    new Float64Array(values.length / stride).map((_, i) => values[first + i * stride]);
  const columns = range(width).map((j) => every(draws, j, width));
  const count = columns[0].length;
  const summaries = names.map((_, j): SampledParameter => {
    const { mean, sd, time, rHat } = diagnose(range(walkers).map((walker) => every(columns[j], walker, walkers)));
    const summary = summaryFrom(
      mean,
      sd,
      PERCENTILES.map((share) => quantile(columns[j], share)),
    );
    return {
      value: mean,
      error: sd,
      ...summary,
      meanError: sd * Math.sqrt(time / count),
      autocorrelationTime: time * thin,
      effectiveSamples: count / time,
      rHat,
    };
  });

  const doubts = summaries.flatMap(({ autocorrelationTime: time, effectiveSamples, rHat }, j) => {
    if (!(rHat <= HIGHEST_R_HAT[sampler])) return [`${names[j]} has an R-hat of ${rHat.toFixed(3)}`];
    if (!(steps >= LEAST_TIMES * time))
      return [`${names[j]} has only ${Math.floor(steps / time)} autocorrelation times`];
    return effectiveSamples >= LEAST_EFFECTIVE
      ? []
      : [`${names[j]} has only ${Math.floor(effectiveSamples)} effective samples`];
  });
  if (doubts.length > 0)
    context.warn(
      `the chains have not converged: ${doubts.slice(0, 3).join(', ')}. Go on with --resume and more --steps`,
    );
  if (state.divergent > 0)
    context.warn(
      `${state.divergent} trajectories diverged: the posterior has a sharp edge or a funnel, where the draws may be biased`,
    );
  const result: SampleResult = {
    converged: doubts.length === 0,
    parameters: Object.fromEntries(names.map((name, j) => [name, summaries[j]])),
    covariance: matrixOf(
      names.length,
      names.length,
      (i, j) =>
        columns[i].reduce(
          (sum, value, k) => sum + (value - summaries[i].mean) * (columns[j][k] - summaries[j].mean),
          0,
        ) / count,
    ),
    mode: Object.fromEntries(posterior.names.free.map(({ name }, i) => [name, mode[i]])),
    sampler,
    walkers,
    steps,
    acceptance: state.accepted / (walkers * steps),
    divergent: state.divergent,
  };

  const files = await filesOf(chains);
  const places = [
    ['step', range(count).map((i) => (Math.floor(i / walkers) + 1) * thin)],
    ['walker', range(count).map((i) => i % walkers)],
  ] as const;
  if (count <= MOST_ROWS_IN_CSV)
    files['chain.csv'] = await csvOfColumns(context.runtime, [
      ...places,
      ...[...names, 'logPosterior'].map((name, j) => [name, columns[j]] as const),
    ]);
  const table = summaryTable(result.parameters, {
    τ: (p) => p.autocorrelationTime.toFixed(1),
    Effective: (p) => p.effectiveSamples.toFixed(0),
    'R-hat': (p) => p.rHat.toFixed(3),
  });
  const facts: [string, string][] = [
    ['Status', result.converged ? 'converged' : 'NOT CONVERGED'],
    ['Sampler', `${sampler}, ${walkers} × ${steps} steps after ${chains.warmUp}`],
    ['Acceptance', result.acceptance.toFixed(2)],
  ];
  const sections = [
    { title: 'Result', blocks: [table, { kind: 'facts', rows: facts } as const] },
    ...chainSections(names, columns.slice(0, -1), walkers, thin),
    ...(await posterior.sections(mode)),
  ];
  const summary = summaryText(table, facts);
  return {
    result,
    files,
    summary,
    report: { title: 'Posterior samples', subtitle: options.formula ?? options.pdf, sections },
  };
}

export const sampleAnalysis = fittingAnalysis<SampleOptions, SampleResult>({
  name: 'sample',
  command: 'sample',
  outputs: () => ['chain.npy', 'chain.csv', 'state.json'],
  cpuSeconds(options, rows) {
    const isNuts = options.sampler === 'nuts';
    // A step of NUTS is about seven gradients in turn, and one of the ensemble is two calls for half the walkers.
    const [calls, values] = isNuts ? [7, 14 * (options.walkers ?? 4)] : [2, options.walkers ?? 64];
    const seconds = values * pointsOf(options, rows) * secondsPerPoint(options);
    return (stepsOf(options) + (options.warmUp ?? 400)) * Math.max(0, seconds - calls * ROUND_TRIP_SECONDS);
  },
  run,
});

/** Draws from the posterior of a curve or a density. */
export const sample = (options: WithData<SampleOptions>): Promise<Run<SampleResult>> =>
  runAnalysis(sampleAnalysis, withArraysAsFiles(options));
