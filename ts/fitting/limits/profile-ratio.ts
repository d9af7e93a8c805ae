// The profile likelihood ratio of one data set in a parameter of interest μ ≥ 0, and the test statistics made of it
// (Cowan, Cranmer, Gross and Vitells, 2011, doi:10.1140/epjc/s10052-011-1554-0).
import { AnalysisError } from '../../base/errors.js';
import type { Vector } from '../../numeric/matrix.js';
import { type DataSet, type Experiment, type FitRequest, holding, type Refit, requestFrom } from './experiment.js';

/** In −ln L: a fit with μ held that lies this far below the free one has found a better minimum. */
const CLEARLY_LOWER = 1e-3;

/** A model with one of its free parameters as μ. */
export interface Search {
  experiment: Experiment;
  place: number;
}

/** The free fit, in which μ stays at 0 or above. */
export function freeRequest({ experiment, place }: Search, start: Vector): FitRequest {
  const { low, high } = requestFrom(experiment, start);
  return { start: start.with(place, Math.max(start[place], 0)), low: low.with(place, 0), high };
}

/** t̃μ, from the two fits' negative log-likelihoods. */
export const twoSided = (held: number, free: number): number => Math.max(2 * (held - free), 0);

export class ProfileRatio {
  private readonly known = new Map<number, Refit>();

  private constructor(
    private readonly search: Search,
    private readonly data: DataSet,
    public best: Refit,
  ) {}

  static async of(search: Search, data: DataSet, start: Vector): Promise<ProfileRatio> {
    const [best] = await bestOfStarts(search, data, [freeRequest(search, start)]);
    if (!best.converged) throw new AnalysisError(`the fit with ${nameOf(search)} at 0 or above did not converge`);
    return new ProfileRatio(search, data, best);
  }

  get estimate(): number {
    return this.best.x[this.search.place];
  }

  /** The fits with μ held, each from the nearest one that is known. */
  async fitsAt(values: readonly number[]): Promise<Refit[]> {
    const { search, data, known } = this;
    const wanted = [...new Set(values)].filter((value) => !known.has(value));
    const requests = wanted.map((value) => holding(freeRequest(search, this.nearestTo(value).x), search.place, value));
    for (const [k, fit] of (await bestOfStarts(search, data, requests)).entries()) {
      if (!fit.converged && Number.isFinite(fit.nll))
        throw new AnalysisError(`the fit with ${nameOf(search)} held at ${+wanted[k].toPrecision(6)} did not converge`);
      known.set(wanted[k], fit);
      if (fit.nll < this.best.nll - CLEARLY_LOWER) [this.best] = await data.fit([freeRequest(search, fit.x)]);
    }
    return values.map((value) => known.get(value) as Refit);
  }

  /** t̃μ, which is q₀ at 0. */
  async twoSided(value: number): Promise<number> {
    const [held] = await this.fitsAt([value]);
    return twoSided(held.nll, this.best.nll);
  }

  /** q̃μ: only too few events speak against μ. */
  async oneSided(value: number): Promise<number> {
    const statistic = await this.twoSided(value);
    return this.estimate > value ? 0 : statistic;
  }

  private nearestTo(value: number): Refit {
    const distance = ({ x }: Refit): number => Math.abs(x[this.search.place] - value);
    const possible = [...this.known.values()].filter(({ converged }) => converged);
    return possible.reduce((a, b) => (distance(b) < distance(a) ? b : a), this.best);
  }
}

export const nameOf = ({ experiment, place }: Search): string => experiment.free[place].name;

async function bestOfStarts({ experiment }: Search, data: DataSet, requests: readonly FitRequest[]): Promise<Refit[]> {
  const { secondStart } = experiment;
  if (requests.length === 0) return [];
  if (!secondStart) return data.fit(requests);
  const fits = await data.fit([...requests, ...requests.map((request) => ({ ...request, start: secondStart }))]);
  return requests.map((_, k) => {
    const first = fits[k];
    const second = fits[requests.length + k];
    return second.converged && (!first.converged || second.nll < first.nll) ? second : first;
  });
}
