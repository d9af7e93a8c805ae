// Predicts the reflections of a run of frames.
import type { Runtime } from '../../runtime/runtime.js';
import type { Experiment } from '../experiment.js';
import type { RockingWidth } from '../integrated.js';
import { modelParams, mountedKnots } from '../sweep-model.js';
import { predictRotationEngine } from './engines.js';
import type { Block } from './integrator.js';

/** Standard deviations of the rocking curve that are integrated on each side. */
const REACH = 3.2;
const MIN_ZETA = 0.05;

export interface Prediction {
  dMin: number;
  rocking: RockingWidth;
  follow: readonly number[];
  reach?: number;
  minZeta?: number;
}

/** The frames from `first` to `end` − 1, with a model that holds for them. */
export interface Run extends Experiment {
  first: number;
  end: number;
}

export async function predictBlock(
  runtime: Runtime,
  sweep: Experiment,
  prediction: Prediction,
  first: number,
  end: number,
): Promise<Block> {
  const params = { model: modelParams(sweep.geometry), first, end, minZeta: MIN_ZETA, reach: REACH, ...prediction };
  return { first, end, predicted: await runtime.call(predictRotationEngine, params, { knots: mountedKnots(sweep) }) };
}

export const predictRuns = (runtime: Runtime, runs: readonly Run[], prediction: Prediction): Promise<Block[]> =>
  Promise.all(runs.map((run) => predictBlock(runtime, run, prediction, run.first, run.end)));
