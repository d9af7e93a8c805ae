// The parameters as shares of their priors, in which nested sampling draws evenly.
import { evaluator } from '../../formula/evaluate.js';
import { LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { clamp, square, sum } from '../../numeric/linalg.js';
import { atan, exp, log, tan } from '../../numeric/math.js';
import { inner, type Vector } from '../../numeric/matrix.js';
import type { Parameter } from '../model/parameters.js';
import type { Posterior } from '../posterior/posterior.js';
import type { Prior } from '../posterior/priors.js';
import type { FoundMode } from '../sample/mode-search.js';
import { type Mode, sharesOf } from '../sample/modes.js';
import type { Target } from '../sample/sampler.js';

/** In standard deviations at the heaviest mode: the scale of a coordinate that has neither limits nor a quantile function. */
const REACH = 10;
const BISECTIONS = 60;

/** A parameter at each share of some density. Whatever its prior has beyond that density counts as likelihood. */
interface Coordinate {
  valueAt(share: number): number;
  logDensity(value: number): number;
}

/** A mode that the search found, with Laplace's shape of it in the cube. */
export interface Peak {
  centre: Vector;
  factor: number[][];
  logLikelihood: number;
}

export interface UnitCube {
  dimensions: number;
  peaks: Peak[];
  /** Laplace's estimate of the posterior's information, in nats. */
  information: number;
  parametersAt(point: Vector): number[];
  /** The logarithm of the density that the cube gives these parameters. */
  logDensity(x: Vector): number;
  logLikelihoods(points: readonly Vector[]): Promise<number[]>;
}

function coordinateOf({ low, high, symbol }: Parameter, prior: Prior, centre: number, scale: number): Coordinate {
  const { quantile } = prior;
  if (quantile) {
    const logPrior = evaluator([prior.log], [symbol]);
    return { valueAt: (share) => clamp(quantile(share), low, high), logDensity: (value) => logPrior([value])[0] };
  }
  if (Number.isFinite(high - low)) {
    const logDensity = -log(high - low);
    return { valueAt: (share) => low + share * (high - low), logDensity: () => logDensity };
  }
  // Cauchy's tails are heavier than those of any normal prior or constraint.
  const [first, last] = [low, high].map((limit) => atan((limit - centre) / scale));
  return {
    valueAt: (share) => clamp(centre + scale * tan(first + share * (last - first)), low, high),
    logDensity: (value) => -log((last - first) * scale * (1 + square((value - centre) / scale))),
  };
}

function shareAt({ valueAt }: Coordinate, value: number): number {
  let share = 0.5;
  for (let k = 0, step = 0.25; k < BISECTIONS; k++, step /= 2) share += valueAt(share) < value ? step : -step;
  return share;
}

function informationOf(modes: readonly Mode[], peaks: readonly Peak[]): number {
  const shares = sharesOf(modes);
  const dimensions = modes[0].x.length;
  const logEvidence = modes[0].logMass - log(shares[0]) + dimensions * LOG_ROOT_TWO_PI;
  return sum(peaks.map(({ logLikelihood }, k) => shares[k] * logLikelihood)) - dimensions / 2 - logEvidence;
}

export function unitCubeOf({ outer, priors, names }: Posterior, target: Target, modes: readonly FoundMode[]): UnitCube {
  const [{ x: centre, factor }] = modes;
  const coordinates = outer.map((parameter, i) =>
    coordinateOf(
      parameter,
      priors[names.free.indexOf(parameter)],
      centre[i],
      REACH * Math.sqrt(inner(factor[i], factor[i])),
    ),
  );
  function parametersAt(point: Vector): number[] {
    const x = point.slice();
    for (let i = 0; i < x.length; i++) x[i] = coordinates[i].valueAt(x[i]);
    return x;
  }
  function logDensity(x: Vector): number {
    let all = 0;
    for (let i = 0; i < x.length; i++) all += coordinates[i].logDensity(x[i]);
    return all;
  }
  const peaks = modes.map(({ x, factor, minimum }) => ({
    centre: x.map((value, i) => shareAt(coordinates[i], value)),
    factor: factor.map((row, i) => row.map((length) => length * exp(coordinates[i].logDensity(x[i])))),
    logLikelihood: -minimum.value - logDensity(x),
  }));
  return {
    dimensions: outer.length,
    peaks: peaks.filter(({ logLikelihood }) => Number.isFinite(logLikelihood)),
    information: informationOf(modes, peaks) || 0,
    parametersAt,
    logDensity,
    async logLikelihoods(points) {
      const rows = points.map(parametersAt);
      const logs = await target.logs(rows);
      return logs.map((value, k) => (value > -Infinity ? value - logDensity(rows[k]) : -Infinity));
    },
  };
}
