// Starts or resumes chains, and runs them.
import { AnalysisError, InputError } from '../../base/errors.js';
import { range } from '../../numeric/linalg.js';
import { cholesky, inner, inverse, type Matrix, matrixOf, type Vector } from '../../numeric/matrix.js';
import { minimise } from '../minimise/minimise.js';
import { batched, isFinitePoint, pointAt, type Problem } from '../minimise/problem.js';
import type { Context } from '../model/rows.js';
import type { SamplerSettings } from '../options.js';
import { checkInnerGrid, evaluatorOf } from '../posterior/evaluate.js';
import type { Posterior } from '../posterior/posterior.js';
import { ensembleSampler } from './ensemble.js';
import { nutsSampler } from './nuts.js';
import { randomFor, type SamplerState, type Target } from './sampler.js';
import { type Chains, readChains } from './stored.js';

const MOST_NUMBERS = 1 << 28;

export const stepsOf = ({ steps, sampler }: SamplerSettings): number => steps ?? (sampler === 'nuts' ? 2000 : 3000);

interface Mode {
  x: Vector;
  /** Every free parameter there. */
  values: Vector;
  covariance: Matrix;
}

async function targetOf(posterior: Posterior, context: Context): Promise<{ target: Target; mode: Mode }> {
  const { outer, names, points } = posterior;
  const [plain, slope] = [evaluatorOf(posterior, false), batched(evaluatorOf(posterior, true))];
  const [low, high] = [outer.map((parameter) => parameter.low), outer.map((parameter) => parameter.high)];
  const problem: Problem = {
    low,
    high,
    evaluate: async (x) =>
      slope(x).then(({ log, gradient }) => ({ value: -log, gradient: gradient.map((part) => -part) })),
  };
  const all = names.free.map(({ start }) => start);
  context.progress('finding the mode');
  await points.computation.refine({ values: all }, context.warn);
  const start = await pointAt(
    problem,
    outer.map((parameter) => parameter.start),
  );
  if (!isFinitePoint(start)) await posterior.explainFailure(all);
  const { x, metric } = await minimise(problem, start);
  const there = await slope(x);
  await points.computation.refine({ values: there.values }, context.warn);
  checkInnerGrid(posterior, there, context);
  // Limits bound the spread too, where the data do not.
  const covariance = inverse(
    metric.map((row, i) => row.with(i, row[i] * (1 + 1e-9) + 12 / ((high[i] - low[i]) * (high[i] - low[i])))),
  );
  const fallback = matrixOf(x.length, x.length, (i, j) => (i === j ? 1e-4 * (x[i] * x[i] || 1) : 0));
  return {
    target: { low, high, slope, logs: async (batch) => (await plain(batch)).map(({ log }) => log) },
    mode: { x, values: there.values, covariance: covariance ?? fallback },
  };
}

/** Walkers scattered about the mode more widely than the posterior, as R-hat needs. */
async function scattered(
  { logs, low, high }: Target,
  { x, covariance }: Mode,
  walkers: number,
  seed: number,
): Promise<SamplerState> {
  const state: SamplerState = {
    step: 0,
    positions: range(walkers).map(() => [...x]),
    logs: range(walkers).map(() => -Infinity),
    accepted: 0,
    divergent: 0,
  };
  const [factor, [peak]] = [cholesky(covariance) as Matrix, await logs([x])];
  const randoms = range(walkers).map((walker) => randomFor(seed, { ...state, step: -1 }, walker));
  for (let width = 1.5; width > 1e-9; width *= 0.8) {
    const left = range(walkers).filter((walker) => !(state.logs[walker] > peak - 10 - 3 * x.length));
    if (left.length === 0) return state;
    for (const walker of left) {
      const z = x.map(() => width * randoms[walker].normal());
      state.positions[walker] = x
        .map((centre, i) => centre + inner(factor[i], z))
        .map((value, i) => (value <= low[i] ? 2 * low[i] - value : value >= high[i] ? 2 * high[i] - value : value));
    }
    const inside = left.filter((walker) =>
      state.positions[walker].every((value, i) => value > low[i] && value < high[i]),
    );
    (await logs(inside.map((walker) => state.positions[walker]))).forEach(
      (value, k) => (state.logs[inside[k]] = value),
    );
  }
  throw new AnalysisError('no walkers could be placed: the posterior is zero around its mode');
}

async function resumed(
  settings: SamplerSettings,
  parameters: string[],
  target: Target,
  { files }: Context,
): Promise<Chains> {
  const chains = await readChains(files, settings.resume as string);
  const earlier = { ...chains, walkers: chains.state.positions.length };
  const changed = (['sampler', 'walkers', 'thin', 'warmUp'] as const).find(
    (name) => settings[name] !== undefined && settings[name] !== earlier[name],
  );
  if (changed)
    throw new InputError(`--resume: the earlier run has ${changed} ${earlier[changed]}, which cannot change`);
  const logs = chains.parameters.join() === parameters.join() ? await target.logs(chains.state.positions) : [NaN];
  if (!logs.every((value, walker) => Math.abs(value - chains.state.logs[walker]) < 1e-5))
    throw new InputError(`--resume ${settings.resume}: its chains are of another model, other priors or other data`);
  return chains;
}

export async function runChains(
  posterior: Posterior,
  settings: SamplerSettings,
  context: Context,
): Promise<{ chains: Chains; mode: Vector }> {
  const parameters = posterior.outer.map(({ name }) => name);
  const n = parameters.length;
  const {
    sampler: kind = 'ensemble',
    thin = 1,
    warmUp = 400,
    walkers = kind === 'nuts' ? 4 : Math.max(64, 6 * n),
  } = settings;
  if (kind === 'ensemble' && walkers < 2 * n + 2 && settings.resume === undefined)
    throw new InputError(`--walkers: ${n} parameters need ${2 * n + 2} walkers or more`);
  const { target, mode } = await targetOf(posterior, context);
  const chains: Chains =
    settings.resume === undefined
      ? {
          sampler: kind,
          parameters,
          seed: context.seed,
          thin,
          warmUp,
          state: await scattered(target, mode, walkers, context.seed),
          draws: new Float64Array(),
        }
      : await resumed(settings, parameters, target, context);
  const { state } = chains;
  const steps = stepsOf({ ...settings, sampler: chains.sampler });
  const stored = Math.floor((Math.max(state.step - chains.warmUp, 0) + steps) / chains.thin);
  if (stored < 8) throw new InputError('--thin leaves too few steps');
  if (stored * state.positions.length * (n + 1) > MOST_NUMBERS)
    throw new InputError('the chains would pass 2 GiB: raise --thin');

  const sampler = (chains.sampler === 'nuts' ? nutsSampler : ensembleSampler)(target, chains.seed);
  if (settings.resume === undefined) {
    await sampler.warmUp(state, warmUp, mode.covariance, () => context.progress('warming up', state.step, warmUp));
    [state.accepted, state.divergent] = [0, 0];
  }
  const draws = new Float64Array(stored * state.positions.length * (n + 1));
  draws.set(chains.draws);
  for (let step = 0, at = chains.draws.length; step < steps; step++) {
    context.progress('sampling', step, steps);
    await sampler.advance(state);
    if ((state.step - chains.warmUp) % chains.thin !== 0) continue;
    state.positions.forEach((x, walker) => {
      for (const value of x) draws[at++] = value;
      draws[at++] = state.logs[walker];
    });
  }
  return { chains: { ...chains, draws }, mode: mode.values };
}
