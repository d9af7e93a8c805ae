// A workspace on the backends: its likelihood, fits, Asimov data and toys, all in its free parameters.
import { divide, once } from '../../job/units.js';
import { clamp, sum } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import type { DeviceArrays } from '../../runtime/engine.js';
import type { Runtime } from '../../runtime/runtime.js';
import { binnedFitsEngine, binnedLikelihoodEngine, type binnedModel, binnedToysEngine } from '../engines.js';
import type { Auxiliary, DataSet, Experiment, FitRequest, Refit, ToyFits, ToyRequest } from '../limits/experiment.js';
import { batched } from '../minimise/problem.js';
import type { Parameter } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import type { BinnedModel } from './model.js';

/** The arithmetic of one call, which keeps it to a fraction of a second. A card is given a hundred times more. */
const OPERATIONS_IN_A_CALL = 1e9;
const MOST_NUMBERS_IN_A_CALL = 1 << 23;

type ModelArrays = DeviceArrays<typeof binnedModel.inputs>;

/** Of one fit: a few Hessians, and a dozen values with their gradients. */
export function operationsOfAFit({ arrays, parameters, counts }: BinnedModel): number {
  const shared = parameters.filter(({ name }) => !name.endsWith(']')).length;
  const evaluation = 4 * arrays.coefficients.length + 20 * (arrays.nominal.length + arrays.modifiers.length);
  return 2 * shared * shared * (counts.length + shared / 3) + 12 * evaluation;
}

export class WorkspaceExperiment implements Experiment {
  readonly free: Parameter[];
  readonly auxiliaries: (Auxiliary | undefined)[];
  readonly hasConstraints: boolean;
  readonly observed: DataSet;
  readonly events: number;
  readonly secondStart: Vector;
  /** The observed counts, and then each parameter's auxiliary measurement. */
  readonly data: Float64Array;
  /** Of each free parameter among all of them. */
  private readonly places: number[];
  private readonly arraysOn = once(async (runtime: Runtime): Promise<ModelArrays> => {
    const uploads = Object.entries(this.model.arrays).map(async ([name, array]) => [
      name,
      await (array instanceof Int32Array ? runtime.upload('i32', array) : runtime.upload('f64', array)),
    ]);
    return Object.fromEntries(await Promise.all(uploads));
  });

  /** `parameters` are the model's, with the starts and limits that the options give them. */
  constructor(
    readonly model: BinnedModel,
    private readonly parameters: readonly Parameter[],
    private readonly context: Context,
  ) {
    this.places = parameters.flatMap(({ fixed }, p) => (fixed ? [] : [p]));
    this.free = this.places.map((p) => parameters[p]);
    this.auxiliaries = this.places.map((p) => {
      const { sigma, tau, auxiliary } = model.parameters[p];
      if (tau > 0) return { mean: auxiliary / tau, sigma: 1 / Math.sqrt(tau) };
      return sigma > 0 ? { mean: auxiliary, sigma } : undefined;
    });
    this.hasConstraints = this.auxiliaries.some(Boolean);
    this.events = sum(model.counts);
    this.secondStart = this.free.map(({ start }) => start);
    this.data = Float64Array.from([...model.counts, ...model.parameters.map(({ auxiliary }) => auxiliary)]);
    this.observed = this.dataSetOf(this.data);
  }

  /** For each row: half the deviance, its gradient by all parameters, and what the bins and their cells expect. */
  async evaluate(
    rows: readonly Vector[],
    { data = this.data, withCells = false } = {},
  ): Promise<Record<'misfits' | 'gradients' | 'rates' | 'cells', Float64Array>> {
    const { runtime } = this.context;
    const inputs = { ...(await this.arraysOn(runtime)), data, values: this.inFull(rows) };
    return runtime.evaluate(binnedLikelihoodEngine, { withCells }, inputs);
  }

  async expectedEvents(values: Vector): Promise<number> {
    return sum((await this.evaluate([values])).rates);
  }

  async asimov(values: Vector): Promise<DataSet> {
    return this.dataSetOf(await this.meansAt(values));
  }

  async toys({ truth, stream, count, fits, watched, advance }: ToyRequest): Promise<ToyFits[]> {
    const { context, model } = this;
    const means = await this.meansAt(truth);
    const sigmas = new Float64Array(means.length);
    sigmas.set(model.arrays.sigma, model.counts.length);
    const requests = this.arraysOf(fits);
    const kept = { firstKept: this.places[watched], kept: 1 };
    const pieces = divide(
      { runtime: context.runtime, runtimes: context.runtimes, progress: (_, done = 0) => advance(done) },
      {
        stage: 'toys',
        counts: [count],
        most: Math.ceil(Math.min(this.fitsInACall() / fits.length, MOST_NUMBERS_IN_A_CALL / means.length)),
        turns: 1,
        compute: async ({ runtime, first, end }) => {
          const toys = { seed: context.seed, stream, first, count: end - first };
          using drawn = await runtime.call(binnedToysEngine, toys, { means, sigmas });
          const inputs = { ...(await this.arraysOn(runtime)), ...requests, data: drawn.data };
          return await runtime.evaluate(binnedFitsEngine, kept, inputs);
        },
      },
    );
    const results = fits.map(() => ({ nll: new Float64Array(count), values: new Float64Array(count) }));
    for await (const { first, end, value } of pieces)
      for (const [k, { nll, values }] of results.entries())
        for (let toy = first, at = k * (end - first); toy < end; toy++, at++) {
          nll[toy] = value.converged[at] || value.misfits[at] === Infinity ? value.misfits[at] : NaN;
          values[toy] = value.values[at];
        }
    return results;
  }

  private fitsInACall(): number {
    const { backend, info } = this.context.runtime;
    const operations = OPERATIONS_IN_A_CALL * (backend === 'cuda' ? 100 : info.threads);
    return clamp(Math.floor(operations / operationsOfAFit(this.model)), 2 * info.threads, 1 << 18);
  }

  /** Rows of the free parameters as rows of all of them, as the model sees them. */
  private inFull(rows: readonly Vector[]): Float64Array {
    const width = this.parameters.length;
    const starts = this.parameters.map(({ start }) => start);
    const full = new Float64Array(rows.length * width);
    for (const [row, values] of rows.entries()) {
      full.set(starts, row * width);
      for (const [i, p] of this.places.entries()) full[row * width + p] = values[i] - (this.free[i].offset ?? 0);
    }
    return full;
  }

  private arraysOf(requests: readonly FitRequest[]): Record<'starts' | 'low' | 'high', Float64Array> {
    return {
      starts: this.inFull(requests.map(({ start }) => start)),
      low: this.inFull(requests.map(({ low }) => low)),
      high: this.inFull(requests.map(({ high }) => high)),
    };
  }

  private async meansAt(values: Vector): Promise<Float64Array> {
    const { rates } = await this.evaluate([values]);
    const auxiliaries = this.inFull([values]).map((value, p) => {
      const { sigma, tau } = this.model.parameters[p];
      return sigma > 0 ? value : tau * value;
    });
    return Float64Array.from([...rates.map((rate) => Math.max(rate, 0)), ...auxiliaries]);
  }

  private dataSetOf(data: Float64Array): DataSet {
    const { places, free } = this;
    const width = this.parameters.length;
    const evaluate = batched(async (rows: Vector[]) => {
      const { misfits, gradients } = await this.evaluate(rows, { data });
      return rows.map((_, row) => ({ value: misfits[row], gradient: places.map((p) => gradients[row * width + p]) }));
    });
    const fit = async (requests: readonly FitRequest[]): Promise<Refit[]> => {
      const { runtime } = this.context;
      const together = Math.min(this.fitsInACall(), Math.ceil(MOST_NUMBERS_IN_A_CALL / width));
      const refits: Refit[] = [];
      for (let first = 0; first < requests.length; first += together) {
        const arrays = this.arraysOf(requests.slice(first, first + together));
        const inputs = { ...(await this.arraysOn(runtime)), ...arrays, data };
        const { misfits, converged, values } = await runtime.evaluate(
          binnedFitsEngine,
          { firstKept: 0, kept: width },
          inputs,
        );
        for (const [k, nll] of misfits.entries()) {
          const x = places.map((p, i) => values[k * width + p] + (free[i].offset ?? 0));
          refits.push({ nll, x, converged: converged[k] === 1 });
        }
      }
      return refits;
    };
    return { problem: { evaluate, low: free.map(({ low }) => low), high: free.map(({ high }) => high) }, fit };
  }
}
