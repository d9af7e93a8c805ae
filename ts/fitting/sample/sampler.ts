// What the samplers have in common.
import type { Matrix, Vector } from '../../numeric/matrix.js';
import { Random } from '../../numeric/random.js';

/** The logarithm of the posterior, for several points in one call. */
export interface Target {
  logs(points: readonly Vector[]): Promise<number[]>;
  /** Calls made together are evaluated together. */
  slope(point: Vector): Promise<{ log: number; gradient: Vector }>;
  low: Vector;
  high: Vector;
}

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
}

export interface Sampler {
  /** Adapts the state, from `covariance`, a guess at the posterior's. */
  warmUp(state: SamplerState, steps: number, covariance: Matrix, onStep: () => void): Promise<void>;
  advance(state: SamplerState): Promise<void>;
}

const PURPOSE = 200;

/** The numbers of one walker in one step, so that a resumed run goes on as an unbroken one would. */
export const randomFor = (
  seed: number,
  { step, positions }: Pick<SamplerState, 'step' | 'positions'>,
  walker: number,
): Random => new Random(seed, (step + 1) * (positions.length + 1) + walker, PURPOSE);

export function covarianceOfPoints(points: readonly Vector[]): { mean: number[]; covariance: Matrix } {
  const n = points[0].length;
  const mean = new Array<number>(n).fill(0);
  const covariance = mean.map(() => mean.slice());
  for (const point of points) for (let i = 0; i < n; i++) mean[i] += point[i] / points.length;
  for (const point of points)
    for (let i = 0; i < n; i++)
      for (let j = 0; j < n; j++)
        covariance[i][j] += ((point[i] - mean[i]) * (point[j] - mean[j])) / (points.length - 1);
  return { mean, covariance };
}
