// Many samples from one model, each fitted with it. The fits of a group go through the backend together.
import { InputError } from '../../base/errors.js';
import { range } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import { binContentsOf } from '../fit/bin-contents.js';
import { Likelihood } from '../fit/likelihood.js';
import type { Bins, Sample } from '../fit/sample.js';
import { minimise } from '../minimise/minimise.js';
import { isFinitePoint, pointAt } from '../minimise/problem.js';
import { withErrorsOnLimits } from '../minimise/profile.js';
import type { Context } from '../model/rows.js';
import type { Density } from '../pdf/density.js';
import { LATTICE_POINTS, signTestOf } from '../pdf/signs.js';
import { DEFAULT_ACCURACY, type Row } from '../stages/computation.js';
import { sumOverPoints } from '../stages/stages.js';
import { describedBy, type GenerationOptions, PURPOSES, type ToyModel } from './model.js';

const POINTS_IN_A_GROUP = 1 << 22;
const MOST_IN_A_GROUP = 256;

export interface ToyFit {
  events: number;
  valid: boolean;
  nll: number;
  values: readonly number[];
  /** NaN where there is none. */
  errors: readonly number[];
}

function joined(samples: readonly Sample[]): Sample {
  const count = samples.reduce((sum, sample) => sum + sample.count, 0);
  const join = (part: (sample: Sample) => Float64Array | undefined): Float64Array => {
    const all = new Float64Array(part(samples[0]) ? count : 0);
    let at = 0;
    for (const sample of all.length > 0 ? samples : []) {
      all.set(part(sample) ?? [], at);
      at += sample.count;
    }
    return all;
  };
  const [weights, squares, totals] = (['weights', 'squares', 'totals'] as const).map((name) =>
    join((sample) => sample[name]),
  );
  return {
    ...samples[0],
    count,
    columns: samples[0].columns.map((_, j) => join(({ columns }) => columns[j])),
    edges: samples[0].edges?.map((_, j) => join(({ edges }) => edges?.[j])),
    weights,
    squares,
    totals,
  };
}

/** How many toys of so many points are fitted together. */
export const groupSizeOf = (points: number, parameters: number): number =>
  Math.max(1, Math.min(MOST_IN_A_GROUP, Math.floor(POINTS_IN_A_GROUP / points / Math.ceil(parameters / 4))));

/** Fills the likelihood with a group of toys, and gives each one's own inputs. `means` are those of its constraints. */
export function inputsOfToys(
  likelihood: Likelihood,
  samples: readonly Sample[],
  means: readonly Vector[],
): Row['inputs'][] {
  likelihood.fill(joined(samples));
  let end = 0;
  return samples.map(({ count, sumOfWeights }, k) => {
    end += count;
    return new Map([
      [likelihood.points.first, end - count],
      [likelihood.points.end, end],
      [likelihood.sumOfWeights, sumOfWeights],
      ...means[k].map((mean, j) => [likelihood.constraintMeans[j], mean] as const),
    ]);
  });
}

/** Toys are drawn at the default accuracy or better, so that their pulls show what a lower one costs the fits. */
export const forGenerating = (options: GenerationOptions): GenerationOptions => ({
  ...options,
  accuracy: Math.min(options.accuracy ?? DEFAULT_ACCURACY, DEFAULT_ACCURACY),
});

/** A function that says for each set of values whether the density is negative anywhere. */
function negativityOf(density: Density, { columns }: Sample): (values: readonly Vector[]) => Promise<boolean[]> {
  const test = signTestOf(density, columns, LATTICE_POINTS.once);
  if (!test) return async (all) => all.map(() => false);
  const countAt = density.computation.onHost([sumOverPoints('fitting.signs', test.points, test.isNegative)]);
  return async (all) => (await countAt(all.map((values) => ({ values })))).map(([count]) => count > 0);
}

/** Gives the fits of toys `first` to before `end`, and says how many are done. */
export type ToyFitter = (first: number, end: number, advance?: (done: number) => void) => Promise<ToyFit[]>;

/** Each toy depends on the seed and its number alone, and starts from the truth. */
export async function toyFitterOf(
  { truth, expected, sample }: ToyModel,
  options: GenerationOptions,
  context: Context,
): Promise<ToyFitter> {
  // The fits have a model of their own, which shares no table or rule with the one that toys are drawn from.
  const { density, binning } = await describedBy(options, { ...context, warn: () => {} });
  const example = await sample(0);
  const { names, computation, shape } = density;
  if (shape.total && options.events !== undefined)
    throw new InputError("--events: the model's yields set the number of events");
  const constraints = names.constraints(options);
  names.requireAllUsed();
  // A count that is ten standard deviations up does not occur.
  const span = binning ? example.count : Math.ceil(expected + (shape.total ? 10 * Math.sqrt(expected) + 30 : 0));
  const likelihood = new Likelihood(density, {
    bins: binning && binContentsOf(density, binning, example as Bins),
    chi2: options.statistic === 'chi2',
    weighted: false,
    constraints,
    span,
  });
  await computation.refine({ values: truth }, context.warn);
  const areNegative = negativityOf(density, example);
  const [centres] = await computation.onHost(constraints.map(({ value }) => value))([{ values: truth }]);
  const size = groupSizeOf(span, truth.length);

  return async (first, end, advance) => {
    const fits: ToyFit[] = [];
    for (let from = first; from < end; from += size) {
      const samples: Sample[] = [];
      for (let toy = from; toy < Math.min(from + size, end); toy++) samples.push(await sample(toy));
      // A constraint stands for a measurement, which each toy repeats.
      const means = samples.map((_, k) => {
        const random = new Random(context.seed, from + k, PURPOSES.constraints);
        return constraints.map(({ sigma }, j) => centres[j] + sigma * random.normal());
      });
      let done = fits.length;
      const group = inputsOfToys(likelihood, samples, means).map(async (inputs, k): Promise<ToyFit> => {
        const problem = likelihood.problem(inputs);
        const start = await pointAt(problem, truth);
        const best = isFinitePoint(start)
          ? await withErrorsOnLimits(problem, await minimise(problem, start))
          : undefined;
        done++;
        advance?.(done);
        const covariance = best && (await likelihood.correctedCovariance(best, inputs));
        const errors = range(truth.length).map((i) => Math.sqrt(covariance?.[i][i] || best?.covariance?.[i][i] || NaN));
        return {
          events: samples[k].sumOfWeights,
          valid: !!(best?.converged && best.covariance),
          nll: best?.value ?? NaN,
          values: best?.x ?? errors,
          errors,
        };
      });
      const made = await Promise.all(group);
      const negative = await areNegative(made.map(({ values }) => values));
      fits.push(...made.map((fit, k) => ({ ...fit, valid: fit.valid && !negative[k] })));
    }
    return fits;
  };
}
