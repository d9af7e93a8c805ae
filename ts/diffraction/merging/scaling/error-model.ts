// Fits σ′² = a²(σ² + cI + b²I²) so that normalised deviations have unit variance at every intensity.
import { sum as sumOf } from '../../../numeric/linalg.js';
import { erfc, exp, log, pow } from '../../../numeric/math.js';
import { LEVEL_BINS, bijvoetSumsEngine, deviationSumsEngine } from '../engines.js';
import type { WilsonCurve } from '../merged.js';
import type { ReflectionSet } from '../reflection-set.js';
import type { DeviationBin } from '../result-schemas.js';
import { BandMatrix } from './band-matrix.js';
import type { ErrorModel, ScaleModel } from './model.js';

export interface ErrorFit extends ErrorModel {
  /** Whether I(+) and I(−) were each compared with their own mean, so that an anomalous signal is not an error. */
  matesApart: boolean;
  bins: Bin[];
}

const LEAST_IN_BIN = 60;
/** Shares of the observations at which bins end. The strongest, which alone tell b, get a bin of their own. */
const BIN_ENDS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1];

/** `shares` are the parts of the variance that come from σ, b and c. */
type Bin = DeviationBin & { shares: number[] };

/** Of the engines' logarithmic bins: bin i starts at the float32 whose top bits are i − 1. */
const middleOfBin = (i: number): number => (i > 0 ? pow(2, ((i - 1) >> 2) - 127) * (1 + (((i - 1) & 3) + 0.5) / 4) : 0);

/** The mean of min(δ², cap²) for normal δ. */
const cappedVariance = (cap: number): number =>
  1 + (cap * cap - 1) * erfc(cap * Math.SQRT1_2) - cap * Math.sqrt(2 / Math.PI) * exp((-cap * cap) / 2);

function coarseBins(totals: Float64Array, cap: number): Bin[] {
  let total = 0;
  for (let i = 0; i < LEVEL_BINS; i++) total += totals[4 * i];
  const bins: Bin[] = [];
  let [seen, intensity, sums] = [0, 0, [0, 0, 0, 0]];
  for (let i = 0; i < LEVEL_BINS; i++) {
    if (totals[4 * i] === 0) continue;
    seen += totals[4 * i];
    sums = sums.map((sum, j) => sum + totals[4 * i + j]);
    intensity += totals[4 * i] * middleOfBin(i);
    const [count, squares, ofB, ofC] = sums;
    const full = count >= LEAST_IN_BIN && seen >= BIN_ENDS[bins.length] * total && total - seen >= LEAST_IN_BIN;
    if (!full && seen < total) continue;
    const shares = [squares - ofB - ofC, ofB, ofC].map((part) => part / squares);
    if (squares > 0)
      bins.push({ intensity: intensity / count, count, variance: squares / count / cappedVariance(cap), shares });
    [intensity, sums] = [0, [0, 0, 0, 0]];
  }
  return bins;
}

async function measure(
  set: ReflectionSet,
  model: ScaleModel,
  errors: ErrorModel,
  matesApart: boolean,
  cap: number,
): Promise<ErrorFit> {
  const { params, inputs } = model.forEngines(errors);
  const totals = await set.tally(deviationSumsEngine, { ...params, matesApart, cap }, inputs);
  return { a: errors.a, b: errors.b, c: errors.c, matesApart, bins: coarseBins(totals, cap) };
}

/** The factors on the three parts of the variance that best explain the bins' variances, the worst bins counting most. */
function factorsFor(bins: Bin[]): Float64Array {
  const mean = sumOf(bins.map(({ variance }) => variance)) / bins.length;
  const rows = bins.map(({ variance, shares }) => shares.map((share) => (share * mean) / variance));
  const weights = rows.map(() => 1);
  let factors: Float64Array = new Float64Array(3).fill(1);
  for (let round = 0; round < 15; round++) {
    // A weak pull towards equal factors decides where all the intensities are weak, or all strong.
    const normal = new BandMatrix(3, 2).restrain([1], 1e-3);
    const right = new Float64Array(3).fill(1e-3);
    rows.forEach((terms, bin) => {
      normal.restrain(terms, weights[bin]);
      terms.forEach((term, i) => (right[i] += weights[bin] * term));
    });
    factors = normal
      .solver()(right)
      .map((factor) => Math.min(30, Math.max(0.05, factor)));
    rows.forEach((terms, bin) => {
      const left = 1 / sumOf(terms.map((term, i) => term * factors[i])) - 1;
      const squared = Math.min(0.09, left * left) / (0.008 + 4 / bins[bin].count);
      weights[bin] += (1 + squared * squared - weights[bin]) / 5;
    });
  }
  return factors.map((factor) => mean * factor);
}

function multiplied({ a, b, c }: ErrorModel, [ofSigma, ofB, ofC]: Float64Array): ErrorModel {
  const newA = Math.min(1e3, Math.max(1e-3, a * Math.sqrt(ofSigma)));
  return {
    a: newA,
    b: Math.min(2, Math.max(5e-4, a * b * Math.sqrt(ofB))) / newA,
    c: Math.min(1e15, (c * ofC) / ofSigma),
  };
}

const countOf = ({ bins }: ErrorFit): number => sumOf(bins.map(({ count }) => count));

/** The deviations under errors that are left as they are. */
export async function describeErrors(
  set: ReflectionSet,
  model: ScaleModel,
  errors: ErrorModel,
  cap: number,
): Promise<ErrorFit> {
  const apart = await measure(set, model, errors, true, cap);
  const enough = countOf(apart) >= Math.max(5 * LEAST_IN_BIN, set.repeats / 5);
  return enough ? apart : measure(set, model, errors, false, cap);
}

async function converge(set: ReflectionSet, model: ScaleModel, start: ErrorFit, cap: number): Promise<ErrorFit> {
  let fit = start;
  for (let round = 0; round < 16 && countOf(fit) >= LEAST_IN_BIN; round++) {
    const factors = factorsFor(fit.bins);
    if (fit.bins.every(({ shares }) => Math.abs(sumOf(shares.map((share, i) => share * factors[i])) - 1) < 0.01)) break;
    fit = await measure(set, model, multiplied(fit, factors), fit.matesApart, cap);
  }
  return fit;
}

/** A deviation beyond `cap` standard deviations counts as that many. A `c` of 0 stays 0. */
export async function fitErrors(
  set: ReflectionSet,
  model: ScaleModel,
  start: ErrorModel,
  cap: number,
): Promise<ErrorFit> {
  return converge(set, model, await describeErrors(set, model, start, cap), cap);
}

/** The mean χ² of the bins from which a third term is tried, and the share of it that the term may leave. */
const LINEAR_TERM = { leastUnevenness: 2, mostLeft: 0.8 };

/** Adds the linear term if two terms leave the variances uneven beyond chance, and three do clearly better. */
export async function withLinearTerm(
  set: ReflectionSet,
  model: ScaleModel,
  fit: ErrorFit,
  cap: number,
): Promise<ErrorFit> {
  const unevenness = ({ bins }: ErrorFit): number =>
    sumOf(bins.map(({ variance, count }) => (log(variance) * log(variance)) / (4 / count + 0.001))) / bins.length;
  const crossover = fit.bins.find(({ shares }) => shares[1] > 0.5) ?? fit.bins.at(-1);
  if (fit.c > 0 || !crossover || unevenness(fit) < LINEAR_TERM.leastUnevenness) return fit;
  const c = 0.3 * fit.b * fit.b * crossover.intensity;
  const wider = await converge(set, model, await measure(set, model, { ...fit, c }, fit.matesApart, cap), cap);
  return unevenness(wider) < LINEAR_TERM.mostLeft * unevenness(fit) ? wider : fit;
}

/** The variance of a Bijvoet difference over I·εΣ, from its median. With no strong pairs to tell, a large one. */
export async function anomalousVariance(
  set: ReflectionSet,
  model: ScaleModel,
  errors: ErrorModel,
  { wilson, wilsonStep }: WilsonCurve,
): Promise<number> {
  const { params, inputs } = model.forEngines(errors);
  const histogram = await set.tally(bijvoetSumsEngine, { ...params, wilsonStep }, { ...inputs, wilson });
  const total = sumOf(histogram);
  let below = 0;
  return total < 20 ? 0.01 : middleOfBin(histogram.findIndex((count) => (below += count) >= total / 2)) / 0.455;
}
