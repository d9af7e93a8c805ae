// Symmetric positive definite band matrices, and the smoothing of values along a sweep.
import { sum as sumOf } from '../../../numeric/linalg.js';

export class BandMatrix {
  private readonly lower: Float64Array;

  /** Elements further than `band` from the diagonal are zero. */
  constructor(
    readonly size: number,
    readonly band: number,
  ) {
    this.lower = new Float64Array(size * (band + 1));
  }

  /** For j ≤ i. Its mirror image changes with it. */
  add(i: number, j: number, value: number): void {
    this.lower[i * this.band + j + this.band] += value;
  }

  /** Adds weight·(Σ stencil[k]·x[i + k])² for every i. */
  restrain(stencil: readonly number[], weight: number): this {
    for (let i = 0; i + stencil.length <= this.size; i++)
      for (let j = 0; j < stencil.length; j++)
        for (let k = 0; k <= j; k++) this.add(i + j, i + k, weight * stencil[j] * stencil[k]);
    return this;
  }

  /** Factorises a copy (Cholesky), and gives the function that solves with it. */
  solver(): (b: Float64Array) => Float64Array {
    const { size, band } = this;
    const l = this.lower.slice();
    for (let i = 0; i < size; i++) {
      const row = (i + 1) * band;
      const from = Math.max(0, i - band);
      const diagonal = l[row + i];
      for (let j = from; j <= i; j++) {
        const other = (j + 1) * band;
        let sum = l[row + j];
        for (let k = from; k < j; k++) sum -= l[row + k] * l[other + k];
        // Rounding can take the last pivot of a stiff matrix below zero.
        l[row + j] = j < i ? sum / l[other + j] : Math.sqrt(Math.max(sum, 1e-15 * diagonal));
      }
    }
    return (b) => {
      const x = b.slice();
      for (let i = 0; i < size; i++) {
        for (let j = Math.max(0, i - band); j < i; j++) x[i] -= l[(i + 1) * band + j] * x[j];
        x[i] /= l[(i + 1) * band + i];
      }
      for (let i = size - 1; i >= 0; i--) {
        x[i] /= l[(i + 1) * band + i];
        for (let j = Math.max(0, i - band); j < i; j++) x[j] -= l[(i + 1) * band + j] * x[i];
      }
      return x;
    };
  }
}

export interface Smoothness {
  /** The width over which values are averaged, in frames. */
  width: number;
  /** Standard deviations expected beforehand: of the change from one frame to the next, and of the mean. */
  drift: number;
  level: number;
}

/**
 * The smooth curve through values, given as weight × value so that a weight may be zero. This is Whittaker's smoother: a
 * restraint on second differences, as strong as the data over `width` frames.
 */
export function smooth(
  weighted: Float64Array,
  weights: Float64Array,
  { width, drift, level }: Smoothness,
): Float64Array {
  const squared = Math.min(width * width, 1e6);
  const matrix = new BandMatrix(weights.length, 2)
    .restrain([1, -2, 1], (sumOf(weights) / weights.length) * squared * squared)
    .restrain([1, -1], 1 / (drift * drift))
    .restrain([1], 1 / (level * level * weights.length));
  for (let i = 0; i < weights.length; i++) matrix.add(i, i, weights[i]);
  return matrix.solver()(weighted);
}
