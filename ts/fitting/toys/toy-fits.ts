// Many samples from one model, each fitted with it. The fits of a group go through the backend together.
import { InputError } from '../../runtime/errors.js';
import { range } from '../../runtime/linalg.js';
import { Random } from '../../runtime/random.js';
import { Likelihood } from '../fit/likelihood.js';
import type { Sample } from '../fit/sample.js';
import { minimise } from '../minimise/migrad.js';
import { isFinitePoint, pointAt } from '../minimise/problem.js';
import { type GenerationOptions, PURPOSES, type ToyModel } from './model.js';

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
    samples.reduce((at, sample) => (all.length > 0 && all.set(part(sample) ?? [], at), at + sample.count), 0);
    return all;
  };
  const [weights, squares, totals] = (['weights', 'squares', 'totals'] as const).map((name) =>
    join((sample) => sample[name]),
  );
  return {
    ...samples[0],
    count,
    columns: samples[0].columns.map((_, j) => join(({ columns }) => columns[j])),
    weights,
    squares,
    totals,
  };
}

/** Gives the fits of toys `first` to before `end`, and says how many are done. */
export type ToyFitter = (first: number, end: number, advance?: (done: number) => void) => Promise<ToyFit[]>;

/** Each toy depends on the seed and its number alone, and starts from the truth. */
export async function toyFitterOf(
  { density, truth, binning, expected, sample }: ToyModel,
  options: GenerationOptions,
  seed: number,
): Promise<ToyFitter> {
  const { names, computation, shape } = density;
  if (shape.total && options.events !== undefined)
    throw new InputError("--events: the model's yields set the number of events");
  const constraints = names.constraints(options);
  names.requireAllUsed();
  // A count that is ten standard deviations up does not occur.
  const span = binning
    ? (await sample(0)).count
    : Math.ceil(expected + (shape.total ? 10 * Math.sqrt(expected) + 30 : 0));
  const likelihood = new Likelihood(density, {
    binning,
    chi2: options.statistic === 'chi2',
    weighted: false,
    constraints,
    span,
  });
  const [centres] = await computation.onHost(constraints.map(({ value }) => value))([{ values: truth }]);
  const size = Math.max(
    1,
    Math.min(MOST_IN_A_GROUP, Math.floor(POINTS_IN_A_GROUP / span / Math.ceil(truth.length / 4))),
  );

  return async (first, end, advance) => {
    const fits: ToyFit[] = [];
    for (let from = first; from < end; from += size) {
      const samples: Sample[] = [];
      for (let toy = from; toy < Math.min(from + size, end); toy++) samples.push(await sample(toy));
      likelihood.fill(joined(samples));
      let [at, done] = [0, fits.length];
      const group = samples.map(async ({ count, sumOfWeights }, k): Promise<ToyFit> => {
        // A constraint stands for a measurement, which each toy repeats.
        const random = new Random(seed, from + k, PURPOSES.constraints);
        const means = constraints.map(
          ({ sigma }, j) => [likelihood.constraintMeans[j], centres[j] + sigma * random.normal()] as const,
        );
        const problem = likelihood.problem(
          new Map([
            [likelihood.points.first, at],
            [likelihood.points.end, (at += count)],
            [likelihood.sumOfWeights, sumOfWeights],
            ...means,
          ]),
        );
        const start = await pointAt(problem, truth);
        const best = isFinitePoint(start) ? await minimise(problem, start) : undefined;
        advance?.(++done);
        const errors = range(truth.length).map((i) => Math.sqrt(best?.covariance?.[i][i] || NaN));
        return {
          events: sumOfWeights,
          valid: !!(best?.converged && best.covariance),
          nll: best?.value ?? NaN,
          values: best?.x ?? errors,
          errors,
        };
      });
      fits.push(...(await Promise.all(group)));
    }
    return fits;
  };
}
