// The pulls of constrained parameters, and the ranking of nuisance parameters by how far they move another one.
import { clamp, range } from '../../numeric/linalg.js';
import type { Matrix, Vector } from '../../numeric/matrix.js';
import { hesse } from '../minimise/hesse.js';
import { covarianceOf, type Fitted } from '../minimise/minimise.js';
import { pointAt } from '../minimise/problem.js';
import type { Estimates, Impacts, Inference } from '../result-schemas.js';
import { type DataSet, type Experiment, holding, requestFrom } from './experiment.js';
import type { Search } from './profile-ratio.js';

/** The Asimov data that stand in for an estimate on its limit have the parameter this many errors inside it. */
const ERRORS_INSIDE = 3;

export function pullsOf({ free, auxiliaries }: Experiment, { parameters }: Estimates): Inference['pulls'] {
  const pulls = free.flatMap(({ name, offset }, i) => {
    const auxiliary = auxiliaries[i];
    if (!auxiliary || offset !== undefined) return [];
    const { value, error } = parameters[name];
    return [[name, { pull: (value - auxiliary.mean) / auxiliary.sigma, error: error && error / auxiliary.sigma }]];
  });
  return pulls.length > 0 ? Object.fromEntries(pulls) : undefined;
}

interface Centre {
  data: DataSet;
  x: Vector;
  covariance: Matrix;
}

/** An estimate on its limit cannot move outward, so its impacts are taken from Asimov data with a signal. */
async function asimovCentre({ experiment, place }: Search, best: Fitted, error: number): Promise<Centre | undefined> {
  const { low, high, start } = experiment.free[place];
  const inward = best.x[place] - low < high - best.x[place] ? 1 : -1;
  const distance = Math.max(Math.abs(start - best.x[place]), ERRORS_INSIDE * error);
  const x = best.x.with(place, best.x[place] + inward * Math.min(distance, (high - low) / 2));
  const data = await experiment.asimov(x, x);
  const hessian = await hesse(data.problem, await pointAt(data.problem, x), best.metric);
  const covariance = covarianceOf(hessian, best.atLimit.with(place, false));
  return covariance && { data, x, covariance };
}

/** Refits with each of the `most` leading nuisance parameters held an error down and up, before and after the fit. */
export async function impactsOf(
  search: Search,
  best: Fitted,
  error: number,
  most: number,
): Promise<Impacts | undefined> {
  const { experiment, place } = search;
  const { free, auxiliaries } = experiment;
  const centre = best.atLimit[place]
    ? await asimovCentre(search, best, error)
    : { data: experiment.observed, x: best.x, covariance: best.covariance as Matrix };
  if (!centre) return undefined;
  const { data, x, covariance } = centre;
  const errorOf = (i: number): number => Math.sqrt(covariance[i][i]);
  const linearImpact = (i: number): number => Math.abs(covariance[place][i]) / errorOf(i);
  const ranked = range(free.length)
    .filter((i) => i !== place && errorOf(i) > 0)
    .sort((a, b) => linearImpact(b) - linearImpact(a))
    .slice(0, most);

  // Each refit starts where the covariance expects it to end.
  const moves = ranked.flatMap((i) =>
    [errorOf(i), auxiliaries[i]?.sigma ?? []].flat().flatMap((size) => [-size, size].map((step) => ({ i, step }))),
  );
  const refits = await data.fit(
    moves.map(({ i, step }) => {
      const near = x.map((value, j) => {
        const expected = value + (covariance[j][i] / covariance[i][i]) * step;
        return clamp(expected, (value + free[j].low) / 2, (value + free[j].high) / 2);
      });
      return holding(requestFrom(experiment, near), i, clamp(x[i] + step, free[i].low, free[i].high));
    }),
  );
  const shifts = refits.map((refit) => (refit.converged ? refit.x[place] - x[place] : null));
  const ranking = ranked.map((i) => {
    const [down, up, ...before] = shifts.filter((_, k) => moves[k].i === i);
    return { name: free[i].name, postFit: [down, up], ...(before.length > 0 && { preFit: before }) };
  });
  const sizeOf = ({ postFit }: Impacts['ranking'][number]): number =>
    Math.max(...postFit.map((shift) => Math.abs(shift ?? 0)));
  return {
    parameter: free[place].name,
    ...(best.atLimit[place] && { asimov: x[place] }),
    ranking: ranking.sort((a, b) => sizeOf(b) - sizeOf(a)),
  };
}
