// A density and its data as an experiment: refits, Asimov data and toys, for limits and impacts.
import { Expr, real } from '../../formula/expression.js';
import { clamp, indicesWhere, range, sum } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import type { DataSet, Experiment, FitRequest, Refit, ToyFits, ToyRequest } from '../limits/experiment.js';
import { migrad } from '../minimise/migrad.js';
import type { Fitted } from '../minimise/minimise.js';
import { isFinitePoint, pointAt, type Problem } from '../minimise/problem.js';
import type { Context } from '../model/rows.js';
import { type Density, partsAt } from '../pdf/density.js';
import { limitsOf, scaledBy } from '../pdf/shape.js';
import { binCount } from '../stages/axis.js';
import { poisson } from '../toys/counts.js';
import { generatorOf } from '../toys/generator.js';
import { groupSizeOf, inputsOfToys } from '../toys/toy-fits.js';
import { Likelihood } from './likelihood.js';
import type { OpenLikelihood } from './open.js';
import { nodesAlong, prototypesOf } from './projections.js';
import { type Bins, type Sample, withTotals } from './sample.js';
import { yieldsAt } from './yields.js';

/** The Asimov data of several columns are so many generated points, which gives its limits to about 0.3%. */
const ASIMOV_POINTS = 200_000;
const MOST_BINS_THAT_REPEAT = 8;
/** What a toy's auxiliary measurements add to its stream. */
const OF_CONSTRAINTS = 1000;

/** The minimum within a request's limits, in the parameters that those leave free. */
async function refit(problem: Problem, { start, low, high }: FitRequest): Promise<Refit> {
  const inside = start.map((value, i) => clamp(value, low[i], high[i]));
  const moving = indicesWhere(start.length, (i) => low[i] < high[i]);
  const whole = (x: Vector): Vector => inside.map((value, i) => x[moving.indexOf(i)] ?? value);
  const part: Problem = {
    low: moving.map((i) => low[i]),
    high: moving.map((i) => high[i]),
    async evaluate(x) {
      const { value, gradient } = await problem.evaluate(whole(x));
      return { value, gradient: moving.map((i) => gradient[i]) };
    },
  };
  const first = await pointAt(
    part,
    moving.map((i) => inside[i]),
  );
  if (!isFinitePoint(first)) return { nll: Infinity, x: inside, converged: false };
  const { value, x, converged } = moving.length > 0 ? await migrad(part, first) : { ...first, converged: true };
  return { nll: value, x: whole(x), converged };
}

const dataSetOf = (problem: Problem): DataSet => ({
  problem,
  fit: (requests) => Promise.all(requests.map((request) => refit(problem, request))),
});

/** Points that cover a density, and the volume that each stands for: a rule's nodes, or else events drawn from it. */
async function coveringOf(
  density: Density,
  sample: Sample,
  values: Vector,
  context: Context,
): Promise<{ columns: Float64Array[]; volumes: Float64Array }> {
  const limits = limitsOf(density.shape, density.shape.observables[0]);
  if (density.columns.length === 1 && limits.every(Number.isFinite)) {
    const { x, volumes } = await nodesAlong(density, { range: limits, bins: 1 }, values);
    return { columns: [x], volumes };
  }
  const generate = await generatorOf(density, prototypesOf(density, sample), values, ASIMOV_POINTS, context);
  const columns = await generate(0, ASIMOV_POINTS);
  const [densities] = await partsAt(density, values, columns);
  return { columns, volumes: densities.map((value) => 1 / (ASIMOV_POINTS * value)) };
}

class DensityExperiment implements Experiment {
  readonly auxiliaries: Experiment['auxiliaries'];
  readonly hasConstraints: boolean;
  readonly observed: DataSet;
  readonly events: number;
  private readonly density: Density;
  /** The expected events, and then the constrained quantities. */
  private readonly expectations: (rows: { values: Vector }[]) => Promise<number[][]>;
  private ofToys?: Likelihood;

  constructor(
    private readonly open: OpenLikelihood,
    readonly free: Experiment['free'],
    private readonly context: Context,
  ) {
    const { likelihood, sample, density } = open;
    const { constraints } = likelihood.form;
    this.density = density;
    this.auxiliaries = free.map(({ symbol }) => constraints.find(({ value }) => value === symbol));
    this.hasConstraints = constraints.length > 0;
    this.observed = dataSetOf(likelihood.problem());
    this.events = sample.sumOfWeights;
    const outputs = [density.shape.total ?? real(NaN), ...constraints.map(({ value }) => value)];
    this.expectations = density.computation.onHost(outputs);
  }

  async expectedEvents(values: Vector): Promise<number> {
    return (await this.expectations([{ values }]))[0][0];
  }

  async asimov(values: Vector, signal: Vector): Promise<DataSet> {
    const { likelihood, sample } = this.open;
    const { bins } = likelihood.form;
    const [[, ...centres]] = await this.expectations([{ values }]);
    const made = bins
      ? { bins, sample: { ...sample, weights: this.inEvents(await bins.inEachBin({ values })) } }
      : await this.unbinnedAsimov(values, signal);
    const asimov = new Likelihood(this.density, { ...likelihood.form, bins: made.bins });
    asimov.fill({ ...made.sample, sumOfWeights: sum(made.sample.weights) });
    return dataSetOf(asimov.problem(new Map(asimov.constraintMeans.map((mean, j) => [mean, centres[j]]))));
  }

  async toys({ truth, stream, count, fits, watched, advance }: ToyRequest): Promise<ToyFits[]> {
    const { form } = this.open.likelihood;
    const { seed } = this.context;
    const [[yields, ...centres]] = await this.expectations([{ values: truth }]);
    const expected = this.density.shape.total ? yields : this.events;
    const draw = await (form.bins ? this.binnedToys(truth, stream) : this.unbinnedToys(truth, stream, expected, count));
    const likelihood = (this.ofToys ??= new Likelihood(this.density, { ...form, span: 1 }));
    const size = groupSizeOf(form.bins ? this.open.sample.count : expected + 1, truth.length);
    const results = fits.map(() => ({ nll: new Float64Array(count), values: new Float64Array(count) }));
    // Toys of a counting experiment repeat, and each different one is fitted once.
    const known = new Map<string | number, Promise<Refit[]>>();
    for (let first = 0; first < count; first += size) {
      const samples = await draw(first, Math.min(size, count - first));
      const means = samples.map((_, k) => {
        const random = new Random(seed, first + k, stream + OF_CONSTRAINTS);
        return form.constraints.map(({ sigma }, j) => centres[j] + sigma * random.normal());
      });
      likelihood.points.span = Math.max(1, ...samples.map((sample) => sample.count));
      const group = inputsOfToys(likelihood, samples, means).map((inputs, k) => {
        const { weights = [], count: points } = samples[k];
        const mayRepeat = !this.hasConstraints && points <= (form.bins ? MOST_BINS_THAT_REPEAT : 0);
        const key = mayRepeat ? weights.join() : first + k;
        if (!known.has(key)) known.set(key, dataSetOf(likelihood.problem(inputs)).fit(fits));
        return known.get(key) as Promise<Refit[]>;
      });
      for (const [k, refits] of (await Promise.all(group)).entries())
        for (const [j, { nll, x, converged }] of refits.entries()) {
          results[j].nll[first + k] = converged || nll === Infinity ? nll : NaN;
          results[j].values[first + k] = x[watched];
        }
      advance(first + samples.length);
    }
    return results;
  }

  /** Without yields, a bin's content is a share of its category. */
  private inEvents(contents: Float64Array): Float64Array {
    const { totals } = this.open.sample as Bins;
    return this.density.shape.total ? contents : contents.map((share, bin) => share * totals[bin]);
  }

  /** Each point is a bin of its own volume, so the minimum is exactly at the values, wherever the points lie. */
  private async unbinnedAsimov(
    values: Vector,
    signal: Vector,
  ): Promise<{ bins: Likelihood['form']['bins']; sample: Sample & { weights: Float64Array } }> {
    const { density, events } = this;
    const { shape } = density;
    const { columns, volumes } = await coveringOf(density, this.open.sample, signal, this.context);
    const expected = shape.total ? await this.expectedEvents(values) : events;
    const [densities] = await partsAt(density, values, columns);
    const weights = volumes.map((volume, i) => (expected > 0 ? expected * densities[i] * volume : 0));
    const volume = Expr.symbol('volume');
    const rate = shape.total ? scaledBy(density, shape, shape.total, shape.raw) : density.value;
    const bins = { edges: [volume], value: rate.mul(volume), inEachBin: async () => weights };
    const totals = volumes.map(() => events);
    const place = (): string => 'the Asimov data';
    const sample = { count: volumes.length, columns, weights, squares: weights, totals, edges: [volumes], place };
    return { bins, sample: { ...sample, sumOfWeights: expected } };
  }

  private async binnedToys(
    truth: Vector,
    stream: number,
  ): Promise<(first: number, count: number) => Promise<Sample[]>> {
    const { likelihood, sample, binning = [] } = this.open;
    const contents = likelihood.form.bins as NonNullable<Likelihood['form']['bins']>;
    const means = this.inEvents(await contents.inEachBin({ values: truth }));
    const fluctuation = await contents.templates?.fluctuationAt({ values: truth });
    return async (first, count) =>
      range(count).map((k) => {
        const random = new Random(this.context.seed, first + k, stream);
        const shifts = fluctuation && this.inEvents(fluctuation(random));
        const weights = means.map((mean, bin) => poisson(random, mean + (shifts?.[bin] ?? 0)));
        const totals = new Float64Array(sample.count);
        return withTotals({ ...(sample as Bins), weights, squares: weights, totals }, binCount(binning));
      });
  }

  private async unbinnedToys(
    truth: Vector,
    stream: number,
    expected: number,
    toys: number,
  ): Promise<(first: number, count: number) => Promise<Sample[]>> {
    const { density, context } = this;
    const prototypes = prototypesOf(density, this.open.sample);
    const generate = expected > 0 ? await generatorOf(density, prototypes, truth, expected * toys, context) : undefined;
    let drawn = 0;
    return async (first, count) => {
      const sizes = range(count).map((k) =>
        density.shape.total ? poisson(new Random(context.seed, first + k, stream), expected) : expected,
      );
      const all = (await generate?.(stream, sum(sizes), drawn)) ?? density.columns.map(() => new Float64Array());
      drawn += sum(sizes);
      let end = 0;
      return sizes.map((size) => {
        end += size;
        const columns = all.map((column) => column.subarray(end - size, end));
        return { count: size, columns, sumOfWeights: size, place: () => 'a toy' };
      });
    };
  }
}

/** In tests, a yield that the data leave above zero stays there: a toy of few events would let it fall for ever. */
export async function experimentOf(open: OpenLikelihood, best: Fitted, context: Context): Promise<Experiment> {
  const { yields } = await yieldsAt(open.density, best.x);
  const free = open.density.names.free.map((each, i) =>
    yields.includes(i) ? { ...each, low: Math.max(each.low, 0) } : each,
  );
  return new DensityExperiment(open, free, context);
}
