// The limits of several linear parameters. They have no closed form, so the host applies them to the one without limits.
import { matrixOf, type Vector } from '../../numeric/matrix.js';
import type { Parameter } from '../model/parameters.js';
import { normalInBox } from './normal-in-box.js';

/** An integral over the linear parameters. */
interface Integrated {
  log: number;
  chi2: number;
  /** Of `log`, by the outer parameters. It is empty unless it was asked for. */
  gradient: number[];
  /** The linear parameters at their best. */
  values: Vector;
}

/** `products` are the numbers of `PendingLimits.products`, row by row, each followed by its gradient. */
export function limitsOn(linear: readonly Parameter[]): (unlimited: Integrated, products: Vector) => Integrated {
  const n = linear.length;
  const box = { low: linear.map(({ low }) => low), high: linear.map(({ high }) => high) };
  return (unlimited, products) => {
    if (!Number.isFinite(unlimited.log)) return unlimited;
    const placeOf = (i: number, j: number): number =>
      i < j ? placeOf(j, i) : ((i * (i + 1)) / 2 + j) * (1 + unlimited.gradient.length);
    const precision = matrixOf(n, n, (i, j) => products[placeOf(i, j)]);
    const within = normalInBox(unlimited.values, precision, box);
    if (!within) return { ...unlimited, log: NaN, chi2: NaN };

    // The slope of ln ∫ exp(−χ²/2) is the mean slope of −χ²/2, so the limits change it as they change the moments.
    const gradient = [...unlimited.gradient];
    if (gradient.length > 0) {
      const { first, second } = within.moments();
      const best = unlimited.values.map((value, i) => value - linear[i].start);
      for (let k = 0; k < gradient.length; k++)
        for (let i = 0; i < n; i++) {
          gradient[k] -= first[i] * products[placeOf(n, i) + 1 + k];
          for (let j = 0; j < n; j++)
            gradient[k] -= (first[i] * best[j] + second[i][j] / 2) * products[placeOf(i, j) + 1 + k];
        }
    }
    return {
      log: unlimited.log + within.logProbability,
      chi2: unlimited.chi2 + within.rise,
      gradient,
      values: within.mode,
    };
  };
}
