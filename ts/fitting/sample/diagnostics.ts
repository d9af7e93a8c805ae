// How far a parameter's chains can be trusted.
import { square, sum } from '../../numeric/linalg.js';

/** Sokal's window: the autocorrelations are summed up to this many times their sum. */
const WINDOW = 5;
const MOST_LAGS = 100;

const meanOf = (values: Float64Array): number => sum(values) / values.length;

/** The variance of the mean of a long chain, times its length. The chains have their common mean taken off. */
function longRunVariance(chains: readonly Float64Array[]): number {
  const { length } = chains[0];
  const covariance = (lag: number): number => {
    let total = 0;
    for (const chain of chains) for (let i = lag; i < length; i++) total += chain[i] * chain[i - lag];
    return total / (chains.length * length);
  };
  const variance = covariance(0);
  let total = variance;
  // In pairs, since a gradient sampler's autocorrelations may alternate.
  for (let lag = 1; lag + 1 < length; lag += 2) {
    total += 2 * (covariance(lag) + covariance(lag + 1));
    if (lag + 1 >= WINDOW * Math.max(total / variance, 1)) break;
    // Slow chains lose nothing when neighbours are averaged.
    if (lag > MOST_LAGS)
      return (
        2 *
        longRunVariance(
          chains.map((chain) => chain.subarray(0, length >> 1).map((_, i) => (chain[2 * i] + chain[2 * i + 1]) / 2)),
        )
      );
  }
  return total;
}

/** Gelman and Rubin's ratio, with each chain cut in two. */
function splitRHat(chains: readonly Float64Array[]): number {
  const half = chains[0].length >> 1;
  const parts = chains.flatMap((chain) => [chain.subarray(0, half), chain.subarray(half, 2 * half)]);
  const varianceOf = (values: Float64Array, mean = meanOf(values)): number =>
    sum(values.map((value) => square(value - mean))) / (values.length - 1);
  const within = sum(parts.map((part) => varianceOf(part))) / parts.length;
  return Math.sqrt((half - 1) / half + varianceOf(Float64Array.from(parts, meanOf)) / within);
}

/** `time` is in stored steps. */
export function diagnose(chains: readonly Float64Array[]): { mean: number; sd: number; time: number; rHat: number } {
  const mean = sum(chains.map(meanOf)) / chains.length;
  const centred = chains.map((chain) => chain.map((value) => value - mean));
  const variance = sum(centred.map((chain) => meanOf(chain.map(square)))) / chains.length;
  return {
    mean,
    sd: Math.sqrt(variance),
    time: Math.max(longRunVariance(centred) / variance, 0.2),
    rHat: splitRHat(centred),
  };
}
