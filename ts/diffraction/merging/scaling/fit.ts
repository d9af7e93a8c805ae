// Fits a scale model to the observations, and measures its misfit. kernels/diffraction/merging/scale_fit.cpp has the method.
import { fitScalesEngine, scaleSumsEngine } from '../engines.js';
import type { ReflectionSet } from '../reflection-set.js';
import type { ErrorModel, ScaleModel } from './model.js';

export interface Misfit {
  chiSquared: number;
  freedom: number;
}

/** What weighs the observations in a fit. */
export interface Weighting {
  errors: ErrorModel;
  /** The 1/d² beyond which the data are noise, and have no weight. */
  signalLimit: number;
}

/** No observation weighs more than one with this relative error, so that a few strong ones cannot set a scale. */
const LEAST_RELATIVE_ERROR = 0.02;

const NO_RUNS = {
  observations: new Uint32Array(0),
  uniques: new Uint32Array(0),
  first: new Int32Array(1),
  rejections: new Uint8Array(0),
};

function joined(arrays: readonly Float64Array[]): Float64Array {
  const all = new Float64Array(arrays.reduce((total, { length }) => total + length, 0));
  let at = 0;
  for (const array of arrays) {
    all.set(array, at);
    at += array.length;
  }
  return all;
}

const withLeastError = ({ a, b, c }: ErrorModel): ErrorModel => ({ a, c, b: Math.max(b, LEAST_RELATIVE_ERROR / a) });

function totalsUnder(
  set: ReflectionSet,
  model: ScaleModel,
  { errors, signalLimit }: Weighting,
  curvature: boolean,
): Promise<Float64Array> {
  const { params, inputs } = model.forEngines(withLeastError(errors));
  return set.tally(scaleSumsEngine, { ...params, signalLimit, curvature }, inputs);
}

export async function misfitOf(set: ReflectionSet, model: ScaleModel, weighting: Weighting): Promise<Misfit> {
  const [chiSquared, freedom] = (await totalsUnder(set, model, weighting, false)).subarray(-2);
  return { chiSquared, freedom };
}

/**
 * Stops after `evaluations` passes over the data, or once a step would gain less than `tolerance` of χ². A set in one
 * range takes one call. Otherwise the engine asks for each pass over the ranges.
 */
export async function fitScales(
  set: ReflectionSet,
  start: ScaleModel,
  weighting: Weighting,
  { evaluations = 30, tolerance = 2e-5 } = {},
): Promise<ScaleModel> {
  const { params, inputs } = start.forEngines(withLeastError(weighting.errors));
  const parts = start.parts.map(({ term, offset }) => ({ ...term.form, offset }));
  const hasEveryRange = set.ranges.length === 1;
  const parameters = joined(start.parts.map((part) => part.parameters));
  const passes: Float64Array[] = [];
  for (;;) {
    const { fitted, table, isDone } = await set.job.runtime.evaluate(
      fitScalesEngine,
      { ...params, parts, signalLimit: weighting.signalLimit, evaluations, tolerance, hasEveryRange },
      { ...inputs, ...(hasEveryRange ? set.ranges[0] : NO_RUNS), parameters, earlier: joined(passes) },
    );
    const model = start.withFitted(fitted, table);
    if (isDone) return model;
    passes.push(await totalsUnder(set, model, weighting, passes.length === 0));
  }
}
