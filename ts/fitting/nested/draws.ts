// A posterior by nested sampling: its evidence, its parameters, and draws of equal weight.
import { InputError } from '../../base/errors.js';
import { npyBytes } from '../../io/table/npy.js';
import { quantile, range, square, sum } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import type { Context } from '../model/rows.js';
import type { SamplerSettings } from '../options.js';
import type { Posterior } from '../posterior/posterior.js';
import { PERCENTILES, summaryFrom } from '../posterior/summary.js';
import type { SampledParameter } from '../result-schemas.js';
import type { Terrain } from '../sample/chains.js';
import type { Draws } from '../sample/draws.js';
import { PURPOSES } from '../sample/sampler.js';
import { type NestedRun, nestedRun, weighed } from './run.js';
import { unitCubeOf } from './unit-cube.js';

const DEFAULT_ERROR = 0.1;
/** The threads are dealt into so many runs, whose scatter gives R-hat and the means' errors. */
const GROUPS = 16;
/** Draws of equal weight for each effective sample. Some repeat, and their percentiles keep nearly all the precision. */
const DRAWS_FOR_A_SAMPLE = 2;

export const CHAIN_SETTINGS = ['steps', 'walkers', 'thin', 'resume'] as const;

/** The sampled parameters whose priors have no finite integral, and so cannot be drawn from. */
export const withoutPriors = ({ unlimited, outer }: Posterior): string[] =>
  unlimited.filter((parameter) => outer.includes(parameter)).map(({ name }) => name);

function momentsOf(values: readonly number[], weights: Float64Array): { mean: number; variance: number } {
  const mean = values.reduce((all, value, k) => all + weights[k] * value, 0);
  return { mean, variance: values.reduce((all, value, k) => all + weights[k] * square(value - mean), 0) };
}

/** The places of `count` draws by systematic resampling, shuffled. */
function resampled(weights: Float64Array, count: number, random: Random): number[] {
  const places: number[] = [];
  let due = random.uniform();
  for (const [k, weight] of weights.entries()) for (due += count * weight; due >= 1; due--) places.push(k);
  for (let i = places.length - 1; i > 0; i--) {
    const j = random.integer(i + 1);
    [places[i], places[j]] = [places[j], places[i]];
  }
  return places;
}

function summariesOf(
  run: NestedRun,
  rows: readonly Vector[],
  columns: readonly Float64Array[],
  effectiveSamples: number,
): SampledParameter[] {
  const groups = range(GROUPS).map((): number[] => []);
  run.points.forEach(({ thread }, k) => groups[thread % GROUPS].push(k));
  const weights = groups.map((places) => weighed(places.map((k) => run.points[k])).weights);
  return range(rows[0].length).map((j) => {
    const values = rows.map((x) => x[j]);
    const { mean, variance } = momentsOf(values, run.weights);
    const means = groups.map(
      (places, g) =>
        momentsOf(
          places.map((k) => values[k]),
          weights[g],
        ).mean,
    );
    const between = sum(means.map((each) => square(each - mean))) / (GROUPS - 1);
    const sd = Math.sqrt(variance);
    return {
      value: mean,
      error: sd,
      ...summaryFrom(
        mean,
        sd,
        PERCENTILES.map((share) => quantile(columns[j], share)),
      ),
      meanError: Math.sqrt(between / GROUPS),
      autocorrelationTime: 1,
      effectiveSamples,
      rHat: Math.sqrt(1 + between / variance),
    };
  });
}

export async function nestedDraws(
  posterior: Posterior,
  { target, modes }: Terrain,
  settings: SamplerSettings,
  context: Context,
): Promise<Draws> {
  const stray = CHAIN_SETTINGS.find((name) => settings[name] !== undefined);
  if (stray) throw new InputError(`--${stray} goes with Markov chains; nested sampling takes --evidence-error`);
  const improper = withoutPriors(posterior);
  if (improper.length > 0)
    throw new InputError(`nested sampling draws from the prior: give ${improper.join(', ')} both limits, or a --prior`);
  const cube = unitCubeOf(posterior, target, modes);
  const run = await nestedRun(cube, settings.evidenceError ?? DEFAULT_ERROR, context);

  const rows = run.points.map(({ point }) => cube.parametersAt(point));
  const effectiveSamples = 1 / sum(run.weights.map(square));
  const places = resampled(
    run.weights,
    Math.ceil(DRAWS_FOR_A_SAMPLE * effectiveSamples),
    new Random(context.seed, 0, PURPOSES.resampling),
  );
  const draws = places.map((k) => [...rows[k], run.points[k].logLikelihood + cube.logDensity(rows[k])]);
  const columns = range(cube.dimensions + 1).map((j) => Float64Array.from(draws, (draw) => draw[j]));

  const logEvidence = posterior.logEvidenceOf(run.logEvidence, context);
  const replaced = run.points.length - run.threads;
  return {
    columns,
    walkers: 1,
    thin: 1,
    summaries: summariesOf(run, rows, columns, effectiveSamples),
    modes,
    run: {
      logEvidence,
      logEvidenceError: run.error,
      information: run.information,
      sampler: 'nested',
      walkers: run.threads,
      steps: replaced,
      acceptance: run.points.length / run.evaluations,
      divergent: 0,
    },
    facts: [
      ['Sampler', `nested, ${run.threads} live points, ${run.evaluations} values of the likelihood`],
      [
        'ln evidence',
        logEvidence === null
          ? 'none, as the likelihood cannot be normalised'
          : `${logEvidence.toFixed(3)} ± ${run.error.toFixed(3)}`,
      ],
      ['Information', `${run.information.toFixed(1)} nats`],
    ],
    files: { 'chain.npy': npyBytes(Float64Array.from(draws.flat()), [draws.length, 1, columns.length]) },
    failure: run.failure && `nested sampling has not converged: ${run.failure}`,
  };
}
