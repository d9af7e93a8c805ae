// The posterior at any values of the outer parameters. Each value, and each point of an inner grid, is one row.
import { gradient } from '../../formula/derivatives.js';
import type { Expr } from '../../formula/expression.js';
import { range } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Context } from '../model/rows.js';
import { hint } from '../stages/grid.js';
import { sumOverPoints } from '../stages/stages.js';
import type { Summer } from './linear.js';
import type { Posterior } from './posterior.js';

export interface Evaluation {
  /** −∞ where there is no model. */
  log: number;
  /** The least over the nuisance parameters; NaN where there is no model. */
  chi2: number;
  /** By the outer parameters, if it was asked for. */
  gradient: number[];
  /** Every free parameter, the nuisances at their most probable. */
  values: number[];
  /** Each inner point's share of the integral. */
  shares: number[];
}

/** The trapezoid rule's weights, as logarithms. */
export const logWeightsOf = (values: Float64Array): Float64Array =>
  values.map((_, i) =>
    log((values[values.length - 1] - values[0]) / (values.length - 1) / (i === 0 || i === values.length - 1 ? 2 : 1)),
  );

export function stagedSummer({ points }: Posterior, withGradient: boolean): Summer {
  const kept = (value: Expr): Expr => (withGradient ? value : hint(value));
  return { kept, sum: (term) => sumOverPoints('fitting.likelihood', points, kept(term)) };
}

/** The points of the inner grid, the last axis fastest. */
export function innerPointsOf({ inner }: Posterior): { values: number[]; logWeight: number }[] {
  return inner.reduce(
    (points, { values }) => {
      const weights = logWeightsOf(values);
      return points.flatMap((outer) =>
        range(values.length).map((i) => ({
          values: [...outer.values, values[i]],
          logWeight: outer.logWeight + weights[i],
        })),
      );
    },
    [{ values: [] as number[], logWeight: 0 }],
  );
}

export function evaluatorOf(
  posterior: Posterior,
  withGradient: boolean,
): (batch: readonly Vector[]) => Promise<Evaluation[]> {
  const { outer, inner, linear, names, points } = posterior;
  const { free } = names;
  const terms = posterior.terms(stagedSummer(posterior, withGradient));
  const slopes = withGradient
    ? gradient(
        terms.log,
        outer.map(({ symbol }) => symbol),
      )
    : [];
  const evaluate = points.computation.onHost([terms.log, terms.chi2, ...slopes, ...terms.values]);
  const grid = innerPointsOf(posterior);
  const [outerPlaces, innerPlaces] = [
    free.map((parameter) => outer.indexOf(parameter)),
    free.map((parameter) => inner.findIndex((axis) => axis.parameter === parameter)),
  ];
  const whole = (x: Vector, nuisance: Vector): number[] =>
    free.map(({ start }, i) =>
      outerPlaces[i] >= 0 ? x[outerPlaces[i]] : innerPlaces[i] >= 0 ? nuisance[innerPlaces[i]] : start,
    );

  const withLinear = (values: number[], output: Vector): number[] => {
    linear.forEach((parameter, j) => (values[free.indexOf(parameter)] = output[2 + slopes.length + j]));
    return values;
  };

  if (inner.length === 0)
    return async (batch) => {
      const rows = batch.map((x) => ({ values: whole(x, []) }));
      return (await evaluate(rows)).map((output, b) => ({
        log: output[0] < Infinity ? output[0] : -Infinity,
        chi2: output[1],
        gradient: output.slice(2, 2 + slopes.length),
        values: withLinear(rows[b].values, output),
        shares: [1],
      }));
    };
  return async (batch) => {
    const rows = batch.flatMap((x) => grid.map(({ values }) => ({ values: whole(x, values) })));
    const outputs = await evaluate(rows);
    return batch.map((_, b) => {
      const own = outputs.slice(b * grid.length, (b + 1) * grid.length);
      const logs = own.map((output, k) => (output[0] < Infinity ? output[0] + grid[k].logWeight : -Infinity));
      const peak = logs.reduce((best, value, k) => (value > logs[best] ? k : best), 0);
      const weights = logs.map((value, k) => (k === peak ? 1 : exp(value - logs[peak]) || 0));
      const all = weights.reduce((sum, weight) => sum + weight);
      return {
        log: logs[peak] + (all === 1 ? 0 : log(all)),
        chi2: own.reduce((least, output) => (output[1] < least || least !== least ? output[1] : least), NaN),
        gradient: slopes.map(
          (_, j) => own.reduce((sum, output, k) => (weights[k] > 0 ? sum + weights[k] * output[2 + j] : sum), 0) / all,
        ),
        values: withLinear(rows[b * grid.length + peak].values, own[peak]),
        shares: weights.map((weight) => weight / all),
      };
    });
  };
}

/** Below this width in steps, a peak is summed with an error above 1e-4. */
export const NARROWEST = 0.7;
/** Of the peak: three standard deviations out. */
export const NEGLIGIBLE_EDGE = 0.011;

/** Warns of an inner grid that is too small or too coarse at this point. */
export function checkInnerGrid({ inner }: Posterior, { shares }: Evaluation, { warn }: Pick<Context, 'warn'>): void {
  let stride = shares.length;
  for (const { parameter, values } of inner) {
    const marginal = values.map(() => 0);
    stride /= values.length;
    shares.forEach((share, k) => (marginal[Math.floor(k / stride) % values.length] += share));
    const peak = marginal.reduce((a, b) => Math.max(a, b));
    if (2 * Math.max(marginal[0], marginal[values.length - 1]) > NEGLIGIBLE_EDGE * peak)
      warn(`the integral over ${parameter.name} is cut off by the edge of its grid`);
    if (peak * Math.sqrt(2 * Math.PI) * NARROWEST > 1)
      warn(
        `the likelihood of ${parameter.name} falls between the points of its grid: give it more, or a narrower range`,
      );
  }
}
