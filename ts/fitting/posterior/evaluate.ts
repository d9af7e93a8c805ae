// The posterior at any values of the outer parameters. Each value, and each point of an inner grid, is one row.
import { gradient } from '../../formula/derivatives.js';
import type { Expr } from '../../formula/expression.js';
import { range } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import type { Vector } from '../../numeric/matrix.js';
import { limitsOn } from './linear-limits.js';
import type { Posterior } from './posterior.js';
import { stagedSummer } from './summer.js';

/** The host holds the results of about so many rows of inner grids at once. */
const ROWS_HELD = 1 << 14;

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

/** The posterior at one row, with only the linear parameters integrated out. */
type AtRow = Omit<Evaluation, 'shares'>;

/** Takes rows of every free parameter, in which the linear ones do not count. */
function rowEvaluatorOf(posterior: Posterior, withGradient: boolean): (rows: number[][]) => Promise<AtRow[]> {
  const { outer, linear, names, points } = posterior;
  const terms = posterior.terms(stagedSummer(points, withGradient));
  const symbols = withGradient ? outer.map(({ symbol }) => symbol) : [];
  const withSlopes = (value: Expr): Expr[] => [value, ...(withGradient ? gradient(value, symbols) : [])];
  const products = terms.limits?.products.flat().flatMap(withSlopes) ?? [];
  const [log, ...slopes] = withSlopes(terms.log);
  const evaluate = points.computation.onHost([log, terms.chi2, ...slopes, ...terms.values, ...products]);
  const firstValue = 2 + slopes.length;
  const firstProduct = firstValue + linear.length;
  const places = linear.map((parameter) => names.free.indexOf(parameter));
  const applyLimits = terms.limits && limitsOn(linear);

  function atRow(values: number[], output: number[]): AtRow {
    const plain = {
      log: output[0],
      chi2: output[1],
      gradient: output.slice(2, firstValue),
      values: output.slice(firstValue, firstProduct),
    };
    const { log, chi2, gradient, values: best } = applyLimits?.(plain, output.slice(firstProduct)) ?? plain;
    places.forEach((place, j) => (values[place] = best[j]));
    return { log: log < Infinity ? log : -Infinity, chi2, gradient, values };
  }
  return async (rows) =>
    (await evaluate(rows.map((values) => ({ values })))).map((output, k) => atRow(rows[k], output));
}

function summedOver(rows: readonly AtRow[], logWeights: Vector): Evaluation {
  const logs = rows.map((row, k) => row.log + logWeights[k]);
  const peak = logs.reduce((best, value, k) => (value > logs[best] ? k : best), 0);
  const weights = logs.map((value, k) => (k === peak ? 1 : exp(value - logs[peak]) || 0));
  const all = weights.reduce((sum, weight) => sum + weight);
  return {
    log: logs[peak] + (all === 1 ? 0 : log(all)),
    chi2: rows.reduce((least, { chi2 }) => (chi2 < least || Number.isNaN(least) ? chi2 : least), NaN),
    gradient: rows[peak].gradient.map(
      (_, j) => rows.reduce((sum, row, k) => (weights[k] > 0 ? sum + weights[k] * row.gradient[j] : sum), 0) / all,
    ),
    values: rows[peak].values,
    shares: weights.map((weight) => weight / all),
  };
}

export function evaluatorOf(
  posterior: Posterior,
  withGradient: boolean,
): (batch: readonly Vector[]) => Promise<Evaluation[]> {
  const { outer, inner, names } = posterior;
  const { free } = names;
  const evaluate = rowEvaluatorOf(posterior, withGradient);
  const outerPlaces = free.map((parameter) => outer.indexOf(parameter));
  const innerPlaces = free.map((parameter) => inner.findIndex((axis) => axis.parameter === parameter));
  const rowAt = (x: Vector, nuisances: Vector): number[] =>
    free.map(({ start }, i) => {
      if (outerPlaces[i] >= 0) return x[outerPlaces[i]];
      return innerPlaces[i] >= 0 ? nuisances[innerPlaces[i]] : start;
    });
  if (inner.length === 0)
    return async (batch) =>
      (await evaluate(batch.map((x) => rowAt(x, [])))).map((row) => Object.assign(row, { shares: [1] }));

  const grid = innerPointsOf(posterior);
  const logWeights = grid.map(({ logWeight }) => logWeight);
  const together = Math.ceil(ROWS_HELD / grid.length);
  return async (batch) => {
    const results: Evaluation[] = [];
    for (let first = 0; first < batch.length; first += together) {
      const points = batch.slice(first, first + together);
      const rows = await evaluate(points.flatMap((x) => grid.map(({ values }) => rowAt(x, values))));
      for (let at = 0; at < rows.length; at += grid.length)
        results.push(summedOver(rows.slice(at, at + grid.length), logWeights));
    }
    return results;
  };
}

/** Below this width in steps, a peak is summed with an error above 1e-4. */
export const NARROWEST = 0.7;
