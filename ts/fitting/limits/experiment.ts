// What limits, significances and impacts need of a model and its data, be it a density or a HistFactory workspace.
import type { Vector } from '../../numeric/matrix.js';
import type { Problem } from '../minimise/problem.js';
import type { Parameter } from '../model/parameters.js';

/** A parameter whose limits are equal is held there. */
export interface FitRequest {
  start: Vector;
  low: Vector;
  high: Vector;
}

export interface Refit {
  /** Up to a constant of the data set. Infinite where the data are impossible at the start. */
  nll: number;
  x: Vector;
  converged: boolean;
}

export interface DataSet {
  problem: Problem;
  fit(requests: readonly FitRequest[]): Promise<Refit[]>;
}

export interface ToyRequest {
  truth: Vector;
  /** Toys of one stream share their random numbers, whatever the truth. */
  stream: number;
  count: number;
  fits: readonly FitRequest[];
  /** The parameter whose fitted values are wanted. */
  watched: number;
  advance(done: number): void;
}

/** One fit of every toy. `nll` is NaN where it did not converge. */
export interface ToyFits {
  nll: Float64Array;
  values: Float64Array;
}

/** The measurement that a parameter is constrained by. */
export interface Auxiliary {
  mean: number;
  sigma: number;
}

export interface Experiment {
  /** With the limits that hold in tests. */
  free: readonly Parameter[];
  auxiliaries: readonly (Auxiliary | undefined)[];
  hasConstraints: boolean;
  observed: DataSet;
  events: number;
  /** Where fits are cheap, they are repeated from here, as one-sided variations make local minima. */
  secondStart?: Vector;
  /** NaN for a model without yields. */
  expectedEvents(values: Vector): Promise<number>;
  /** The data that equal their expectation at `values`. `signal` are values at which every component is present. */
  asimov(values: Vector, signal: Vector): Promise<DataSet>;
  toys(request: ToyRequest): Promise<ToyFits[]>;
}

/** The uses of the seed by each kind of toy. */
export const STREAMS = { signal: 300, background: 301, goodness: 302 };

export const requestFrom = ({ free }: Pick<Experiment, 'free'>, start: Vector): FitRequest => ({
  start,
  low: free.map(({ low }) => low),
  high: free.map(({ high }) => high),
});

export const holding = ({ start, low, high }: FitRequest, i: number, value: number): FitRequest => ({
  start: start.with(i, value),
  low: low.with(i, value),
  high: high.with(i, value),
});
