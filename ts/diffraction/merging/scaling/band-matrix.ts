// Symmetric positive definite band matrices: the restraints and preconditioners of the scale model.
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

  /** Adds weight·v·vᵀ, where v has values[k] at positions[k] for k from `first` to below `end`, in rising positions. */
  addSquare(positions: Uint16Array, values: Float64Array, first: number, end: number, weight: number): void {
    const { band, lower } = this;
    for (let i = first; i < end; i++) {
      const row = (positions[i] + 1) * band;
      const factor = weight * values[i];
      for (let j = first; j <= i; j++) lower[row + positions[j]] += factor * values[j];
    }
  }

  /** Adds weight·(Σ stencil[k]·x[i + k])² for every i. */
  restrain(stencil: readonly number[], weight: number): this {
    for (let i = 0; i + stencil.length <= this.size; i++)
      for (let j = 0; j < stencil.length; j++)
        for (let k = 0; k <= j; k++) this.add(i + j, i + k, weight * stencil[j] * stencil[k]);
    return this;
  }

  copy(): BandMatrix {
    const copy = new BandMatrix(this.size, this.band);
    copy.lower.set(this.lower);
    return copy;
  }

  times(x: Float64Array): Float64Array {
    const { size, band, lower } = this;
    const product = new Float64Array(size);
    for (let i = 0; i < size; i++) {
      const row = (i + 1) * band;
      product[i] += lower[row + i] * x[i];
      for (let j = Math.max(0, i - band); j < i; j++) {
        product[i] += lower[row + j] * x[j];
        product[j] += lower[row + j] * x[i];
      }
    }
    return product;
  }

  /** Factorises a copy (Cholesky), and gives the function that solves with it. */
  solver(): (b: Float64Array) => Float64Array {
    const { size, band } = this;
    const l = this.lower.slice();
    for (let i = 0; i < size; i++) {
      const [row, from] = [(i + 1) * band, Math.max(0, i - band)];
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

/** Whittaker's smoother: a restraint on second differences, as strong as the data over `width` frames. */
export function smoothingRestraint(weights: Float64Array, { width, drift, level }: Smoothness): BandMatrix {
  const squared = Math.min(width * width, 1e6);
  return new BandMatrix(weights.length, 2)
    .restrain([1, -2, 1], (sumOf(weights) / weights.length) * squared * squared)
    .restrain([1, -1], 1 / (drift * drift))
    .restrain([1], 1 / (level * level * weights.length));
}

export function withDiagonal(matrix: BandMatrix, diagonal: Float64Array): BandMatrix {
  const sum = matrix.copy();
  diagonal.forEach((value, i) => sum.add(i, i, value));
  return sum;
}

/** The smooth curve through values, given as weight × value so that a weight may be zero. */
export const smooth = (weighted: Float64Array, weights: Float64Array, smoothness: Smoothness): Float64Array =>
  withDiagonal(smoothingRestraint(weights, smoothness), weights).solver()(weighted);
