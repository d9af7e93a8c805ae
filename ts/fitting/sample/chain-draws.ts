// A posterior by Markov chains, with their diagnostics.
import { quantile, range } from '../../numeric/linalg.js';
import type { Context } from '../model/rows.js';
import type { SamplerSettings } from '../options.js';
import type { Posterior } from '../posterior/posterior.js';
import { PERCENTILES, summaryFrom } from '../posterior/summary.js';
import type { SampledParameter } from '../result-schemas.js';
import { advanced, newChains, stepsOf, type Terrain } from './chains.js';
import { failureOf } from './convergence.js';
import { diagnose } from './diagnostics.js';
import type { Draws } from './draws.js';
import { unboundedIn } from './improper.js';
import type { Search } from './mode-search.js';
import { type Chains, filesOf } from './stored.js';

/** Chains on an improper posterior mean nothing and may take hours, so they stop after this many stored steps. */
const STEPS_IF_IMPROPER = 10;

const everyNth = (values: Float64Array, first: number, stride: number): Float64Array =>
  new Float64Array(values.length / stride).map((_, i) => values[first + i * stride]);

/** `draws` are one parameter's, as [step][walker]. */
function summaryOf(draws: Float64Array, { state, thin }: Chains): SampledParameter {
  const walkers = state.positions.length;
  const { mean, sd, time, rHat } = diagnose(range(walkers).map((walker) => everyNth(draws, walker, walkers)));
  const percentiles = PERCENTILES.map((share) => quantile(draws, share));
  return {
    value: mean,
    error: sd,
    ...summaryFrom(mean, sd, percentiles),
    meanError: sd * Math.sqrt(time / draws.length),
    autocorrelationTime: time * thin,
    effectiveSamples: draws.length / time,
    rHat,
  };
}

/** Goes on with `earlier` chains, if there are any. */
export async function chainDraws(
  posterior: Posterior,
  terrain: Terrain & Search,
  settings: SamplerSettings,
  earlier: Chains | undefined,
  context: Context,
): Promise<Draws> {
  const unbounded = await unboundedIn(posterior, terrain.target, terrain.modes);
  const isImproper = unbounded.length > 0;
  const begun = earlier ?? (await newChains(terrain, isImproper ? { ...settings, warmUp: 0 } : settings, context.seed));
  const asked = stepsOf({ ...settings, sampler: begun.sampler });
  const chains = await advanced(begun, terrain, isImproper ? STEPS_IF_IMPROPER * begun.thin : asked, context);

  const { parameters: names, state, sampler, thin } = chains;
  const walkers = state.positions.length;
  const steps = state.step - chains.warmUp;
  const columns = range(names.length + 1).map((j) => everyNth(chains.draws, j, names.length + 1));
  const summaries = names.map((_, j) => summaryOf(columns[j], chains));
  const unlimited = posterior.unlimited.map(({ name }) => name).filter((name) => names.includes(name));
  const acceptance = state.accepted / (walkers * steps);
  return {
    columns,
    walkers,
    thin,
    summaries,
    modes: chains.modes ?? terrain.modes.slice(0, 1),
    run: { sampler, walkers, steps, acceptance, divergent: state.divergent },
    facts: [
      ['Sampler', `${sampler}, ${walkers} × ${steps} steps after ${chains.warmUp}`],
      ['Acceptance', acceptance.toFixed(2)],
    ],
    files: await filesOf(chains),
    failure: failureOf(chains, summaries, { search: terrain, unlimited, unbounded }),
    isImproper,
  };
}
