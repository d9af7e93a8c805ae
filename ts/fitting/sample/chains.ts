// Starts or resumes chains, and runs them.
import { AnalysisError, InputError } from '../../base/errors.js';
import { range } from '../../numeric/linalg.js';
import { inner } from '../../numeric/matrix.js';
import type { Context } from '../model/rows.js';
import type { SamplerSettings } from '../options.js';
import { ensembleSampler } from './ensemble.js';
import type { FoundMode } from './mode-search.js';
import { ModeMap } from './modes.js';
import { nutsSampler } from './nuts.js';
import { randomFor, type SamplerState, type Target } from './sampler.js';
import type { Chains } from './stored.js';

export const DEFAULT_WARM_UP = 400;
/** Of the chains as they are stored: 2 GiB. */
const MOST_NUMBERS = 1 << 28;
const FEWEST_STORED_STEPS = 8;
/** Walkers start this much wider than the posterior, as R-hat needs. One that lands too low tries again, nearer. */
const SCATTER = { first: 1.5, shrinking: 0.8, least: 1e-9 };

export const stepsOf = ({ steps, sampler }: SamplerSettings): number => steps ?? (sampler === 'nuts' ? 2000 : 3000);

/** What chains are run on. */
export interface Terrain {
  parameters: string[];
  target: Target;
  /** The heaviest first. */
  modes: readonly FoundMode[];
}

function reflected(value: number, low: number, high: number): number {
  if (value <= low) return 2 * low - value;
  return value >= high ? 2 * high - value : value;
}

async function scattered({ target, modes }: Terrain, walkers: number, seed: number): Promise<SamplerState> {
  const { low, high } = target;
  const map = new ModeMap(modes);
  const homes = range(walkers).map((walker) => modes[map.modeAt((walker + 0.5) / walkers)]);
  const state: SamplerState = {
    step: 0,
    positions: homes.map(({ x }) => [...x]),
    logs: homes.map(() => -Infinity),
    accepted: 0,
    divergent: 0,
  };
  // Hardly any draw from the posterior lies this far below its mode.
  const deepest = 10 + 3 * low.length;
  const randoms = range(walkers).map((walker) => randomFor(seed, { ...state, step: -1 }, walker));
  for (let width = SCATTER.first; width > SCATTER.least; width *= SCATTER.shrinking) {
    const left = range(walkers).filter((walker) => !(state.logs[walker] > -homes[walker].minimum.value - deepest));
    if (left.length === 0) return state;
    for (const walker of left) {
      const { x, factor } = homes[walker];
      const z = x.map(() => width * randoms[walker].normal());
      state.positions[walker] = x.map((centre, i) => reflected(centre + inner(factor[i], z), low[i], high[i]));
    }
    const inside = left.filter((walker) =>
      state.positions[walker].every((value, i) => value > low[i] && value < high[i]),
    );
    const logs = await target.logs(inside.map((walker) => state.positions[walker]));
    for (const [k, walker] of inside.entries()) state.logs[walker] = logs[k];
  }
  throw new AnalysisError('no walkers could be placed: the posterior is zero around its mode');
}

export async function newChains(terrain: Terrain, settings: SamplerSettings, seed: number): Promise<Chains> {
  const { parameters, modes } = terrain;
  const n = parameters.length;
  const sampler = settings.sampler === 'nuts' ? 'nuts' : 'ensemble';
  const { thin = 1, warmUp = DEFAULT_WARM_UP } = settings;
  const { walkers = sampler === 'nuts' ? 4 : Math.max(64, 6 * n) } = settings;
  if (sampler === 'ensemble' && walkers < 2 * n + 2)
    throw new InputError(`--walkers: ${n} parameters need ${2 * n + 2} walkers or more`);
  return {
    sampler,
    parameters,
    seed,
    thin,
    warmUp,
    state: await scattered(terrain, walkers, seed),
    ...(modes.length > 1 && { modes: modes.map(({ x, factor, logMass }) => ({ x, factor, logMass })) }),
    draws: new Float64Array(),
  };
}

export async function requireResumable(chains: Chains, terrain: Terrain, settings: SamplerSettings): Promise<void> {
  const earlier = { ...chains, walkers: chains.state.positions.length };
  const changed = (['sampler', 'walkers', 'thin', 'warmUp'] as const).find(
    (name) => settings[name] !== undefined && settings[name] !== earlier[name],
  );
  if (changed)
    throw new InputError(`--resume: the earlier run has ${changed} ${earlier[changed]}, which cannot change`);
  const isOfTheseParameters = chains.parameters.join() === terrain.parameters.join();
  const logs = isOfTheseParameters ? await terrain.target.logs(chains.state.positions) : [NaN];
  if (!logs.every((value, walker) => Math.abs(value - chains.state.logs[walker]) < 1e-5))
    throw new InputError(`--resume ${settings.resume}: its chains are of another model, other priors or other data`);
}

/** Adds steps to the chains, after their warm-up if they are new. */
export async function advanced(
  chains: Chains,
  terrain: Terrain,
  steps: number,
  { progress }: Context,
): Promise<Chains> {
  const { state, warmUp, thin } = chains;
  const stored = Math.floor((Math.max(state.step - warmUp, 0) + steps) / thin);
  const numbers = stored * state.positions.length * (chains.parameters.length + 1);
  if (stored < FEWEST_STORED_STEPS) throw new InputError('--thin leaves too few steps');
  if (numbers > MOST_NUMBERS) throw new InputError('the chains would pass 2 GiB: raise --thin');

  const map = new ModeMap(chains.modes ?? terrain.modes.slice(0, 1));
  const sampler = (chains.sampler === 'nuts' ? nutsSampler : ensembleSampler)(terrain.target, map, chains.seed);
  if (state.step === 0) {
    await sampler.warmUp(state, warmUp, () => progress('warming up', state.step, warmUp));
    state.accepted = 0;
    state.divergent = 0;
  }
  const draws = new Float64Array(numbers);
  draws.set(chains.draws);
  for (let step = 0, at = chains.draws.length; step < steps; step++) {
    progress('sampling', step, steps);
    await sampler.advance(state);
    if ((state.step - warmUp) % thin !== 0) continue;
    state.positions.forEach((x, walker) => {
      for (const value of x) draws[at++] = value;
      draws[at++] = state.logs[walker];
    });
  }
  return { ...chains, draws };
}
