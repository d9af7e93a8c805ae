// Whether chains can be trusted, and if not, what to do about it.
import { sum } from '../../numeric/linalg.js';
import type { Mixing } from '../result-schemas.js';
import type { Search } from './mode-search.js';
import { sharesOf } from './modes.js';
import type { Chains } from './stored.js';

const LEAST_TIMES = 50;
const LEAST_EFFECTIVE = 400;
/** Walkers are many and short, which alone raises R-hat by about τ / steps. */
const HIGHEST_R_HAT = { nuts: 1.01, ensemble: 1.03 };
/** Of all trajectories. More divergences mean a region that the chains cannot enter, and that holds notable weight. */
const MOST_DIVERGENT = 0.002;
/** Of the posterior, in modes that resumed chains do not know of. */
const MOST_UNWEIGHED = 0.01;
const MOST_NAMED = 3;

export interface Findings {
  search: Search;
  /** The names of the parameters whose priors have no limits, and of those that the data do not bound either. */
  unlimited: string[];
  unbounded: string[];
}

function poorMixing({ autocorrelationTime, effectiveSamples, rHat }: Mixing, chains: Chains): string | undefined {
  const times = (chains.state.step - chains.warmUp) / autocorrelationTime;
  if (!(rHat <= HIGHEST_R_HAT[chains.sampler])) return `an R-hat of ${rHat.toFixed(3)}`;
  if (!(times >= LEAST_TIMES)) return `only ${Math.floor(times)} autocorrelation times`;
  if (!(effectiveSamples >= LEAST_EFFECTIVE)) return `only ${Math.floor(effectiveSamples)} effective samples`;
  return undefined;
}

function whyNotConverged(
  chains: Chains,
  mixing: readonly Mixing[],
  { search, unlimited }: Findings,
): string | undefined {
  const { state, warmUp, parameters } = chains;
  if (!search.isComplete)
    return unlimited.length > 0
      ? `the posterior has more modes than could be found, and may be improper. Give ${unlimited.join(', ')} limits`
      : 'the posterior has more modes than could be found or weighed. Narrow the limits, or use --sampler nested';
  if (sum(sharesOf(search.modes).slice(chains.modes?.length ?? 1)) > MOST_UNWEIGHED)
    return `the posterior has ${search.modes.length} modes, which the earlier run did not weigh. Run again without --resume`;
  if (state.divergent > MOST_DIVERGENT * state.positions.length * (state.step - warmUp))
    return `${state.divergent} trajectories diverged, as at a funnel or a sharp edge. Try --sampler ensemble, or other parameters`;
  const faults = mixing.flatMap((each, j) => {
    const fault = poorMixing(each, chains);
    return fault ? [`${parameters[j]} has ${fault}`] : [];
  });
  return faults.length > 0
    ? `${faults.slice(0, MOST_NAMED).join(', ')}. Go on with --resume and more --steps`
    : undefined;
}

/** `mixing` has an entry for each parameter. */
export function failureOf(chains: Chains, mixing: readonly Mixing[], findings: Findings): string | undefined {
  const { unbounded } = findings;
  if (unbounded.length > 0)
    return `the posterior is improper: neither the data nor a prior bounds ${unbounded.join(' and ')}. Give limits or a --prior, or --fix one`;
  const reason = whyNotConverged(chains, mixing, findings);
  return reason && `the chains have not converged: ${reason}`;
}
