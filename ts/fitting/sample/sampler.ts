// What the samplers have in common.
import type { Matrix, Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';
import { batched, type Problem } from '../minimise/problem.js';
import { evaluatorOf } from '../posterior/evaluate.js';
import type { Posterior } from '../posterior/posterior.js';

/** The logarithm of the posterior, for several points in one call. */
export interface Target {
  logs(points: readonly Vector[]): Promise<number[]>;
  /** Calls made together are evaluated together. */
  slope(point: Vector): Promise<{ log: number; gradient: Vector; values: Vector }>;
  low: Vector;
  high: Vector;
}

export function targetOf(posterior: Posterior): Target {
  const evaluate = evaluatorOf(posterior, false);
  return {
    logs: async (points) => (await evaluate(points)).map(({ log }) => log),
    slope: batched(evaluatorOf(posterior, true)),
    low: posterior.outer.map(({ low }) => low),
    high: posterior.outer.map(({ high }) => high),
  };
}

/** The target upside down, for minimisers. */
export function problemOf({ low, high, slope }: Target): Problem {
  const evaluate: Problem['evaluate'] = (x) =>
    slope(x).then(({ log, gradient }) => ({ value: -log, gradient: gradient.map((part) => -part) }));
  return { low, high, evaluate };
}

export const isWithin = ({ low, high }: Target, x: Vector): boolean =>
  x.every((value, i) => value >= low[i] && value <= high[i]);

/** All that the next step needs. It is stored as JSON. */
export interface SamplerState {
  /** How many steps have been made, the warm-up's too. */
  step: number;
  /** Each walker's parameters, and the logarithm of the posterior there. */
  positions: number[][];
  logs: number[];
  /** Since the warm-up: the sum of each move's chance of acceptance, and the trajectories that diverged. */
  accepted: number;
  divergent: number;
  /** Of NUTS: the positions without limits, each chain's step size, and the factor of the covariance that it moves in. */
  free?: number[][];
  stepSizes?: number[];
  factor?: Matrix;
  /** Those of the modes after the first. */
  otherFactors?: Matrix[];
}

export interface Sampler {
  /** Adapts the state. */
  warmUp(state: SamplerState, steps: number, onStep: () => void): Promise<void>;
  advance(state: SamplerState): Promise<void>;
}

/** The samplers' uses of the seed. */
export const PURPOSES = { moves: 200, jumps: 201, search: 202, nested: 203, resampling: 204 };

/** The numbers of one walker in one step, so that a resumed run goes on as an unbroken one would. */
export const randomFor = (
  seed: number,
  { step, positions }: Pick<SamplerState, 'step' | 'positions'>,
  walker: number,
  purpose = PURPOSES.moves,
): Random => new Random(seed, (step + 1) * (positions.length + 1) + walker, purpose);

export function covarianceOfPoints(points: readonly Vector[]): { mean: number[]; covariance: Matrix } {
  const n = points[0].length;
  const mean = new Array<number>(n).fill(0);
  const covariance = mean.map(() => mean.slice());
  for (const point of points) for (let i = 0; i < n; i++) mean[i] += point[i];
  for (let i = 0; i < n; i++) mean[i] /= points.length;
  for (let i = 0; i < n; i++)
    for (let j = 0; j <= i; j++) {
      let sum = 0;
      for (const point of points) sum += (point[i] - mean[i]) * (point[j] - mean[j]);
      covariance[i][j] = sum / (points.length - 1);
      covariance[j][i] = covariance[i][j];
    }
  return { mean, covariance };
}
