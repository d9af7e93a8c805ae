// Fits σ′² = a²(σ² + b²I²) so that normalised deviations have unit variance at every intensity.
import { pow } from '../../../runtime/math.js';
import { LEVEL_BINS, deviationSumsEngine } from '../engines.js';
import type { ReflectionSet } from '../reflection-set.js';
import { sumOf } from './band-matrix.js';
import type { ErrorModel, ScaleModel } from './model.js';

export interface DeviationBin {
  /** A typical expected intensity. */
  intensity: number;
  count: number;
  variance: number;
}

export interface ErrorFit extends ErrorModel {
  /** Whether I(+) and I(−) were each compared with their own mean, so that an anomalous signal is not an error. */
  matesApart: boolean;
  /** The root mean square of the differences between Friedel mates, in standard deviations. */
  mateRatio: number;
  bins: Bin[];
}

const LEAST_IN_BIN = 60;
/** Shares of the observations at which bins end. The strongest, which alone tell b, get a bin of their own. */
const BIN_ENDS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 1];

type Bin = DeviationBin & { shareOfB: number };

function coarseBins(totals: Float64Array): Bin[] {
  const total = sumOf(Array.from({ length: LEVEL_BINS }, (_, i) => totals[3 * i]));
  const bins: Bin[] = [];
  let [seen, count, squares, ofB, intensity] = [0, 0, 0, 0, 0];
  for (let i = 0; i < LEVEL_BINS; i++) {
    if (totals[3 * i] === 0) continue;
    seen += totals[3 * i];
    count += totals[3 * i];
    squares += totals[3 * i + 1];
    ofB += totals[3 * i + 2];
    // Bin i starts at the float32 whose top bits are i − 1.
    if (i > 0) intensity += totals[3 * i] * pow(2, ((i - 1) >> 2) - 127) * (1 + (((i - 1) & 3) + 0.5) / 4);
    const full = count >= LEAST_IN_BIN && seen >= BIN_ENDS[bins.length] * total && total - seen >= LEAST_IN_BIN;
    if (!full && seen < total) continue;
    if (squares > 0)
      bins.push({ intensity: intensity / count, count, variance: squares / count, shareOfB: ofB / squares });
    [count, squares, ofB, intensity] = [0, 0, 0, 0];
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
  const [pairs, squares] = totals.subarray(3 * LEVEL_BINS);
  return {
    a: errors.a,
    b: errors.b,
    matesApart,
    mateRatio: pairs > 0 ? Math.sqrt(squares / pairs) : 1,
    bins: coarseBins(totals),
  };
}

/** Multiplies the two parts of the variance by the factors that best explain the bins' variances. */
function improve({ a, b }: ErrorModel, bins: Bin[]): ErrorModel {
  const mean = sumOf(bins.map(({ variance }) => variance)) / bins.length;
  // A weak pull towards equal factors decides where all the intensities are weak, or all strong.
  let [xx, xy, yy, x1, y1] = [1e-3, 0, 1e-3, 1e-3, 1e-3];
  for (const { variance, shareOfB } of bins) {
    const [x, y] = [((1 - shareOfB) * mean) / variance, (shareOfB * mean) / variance];
    [xx, xy, yy, x1, y1] = [xx + x * x, xy + x * y, yy + y * y, x1 + x, y1 + y];
  }
  const bounded = (factor: number): number => mean * Math.min(30, Math.max(0.05, factor / (xx * yy - xy * xy)));
  const [ofSigma, ofB] = [bounded(x1 * yy - y1 * xy), bounded(y1 * xx - x1 * xy)];
  const newA = Math.min(1e3, Math.max(1e-3, a * Math.sqrt(ofSigma)));
  return { a: newA, b: Math.min(2, Math.max(5e-4, a * b * Math.sqrt(ofB))) / newA };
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

/** A deviation beyond `cap` standard deviations counts as that many. */
export async function fitErrors(
  set: ReflectionSet,
  model: ScaleModel,
  start: ErrorModel,
  cap: number,
): Promise<ErrorFit> {
  let fit = await describeErrors(set, model, start, cap);
  for (let round = 0; round < 12 && countOf(fit) >= LEAST_IN_BIN; round++) {
    const next = improve(fit, fit.bins);
    const change = (bin: Bin): number =>
      Math.abs(((1 - bin.shareOfB) * next.a) / fit.a + (bin.shareOfB * next.a * next.b) / (fit.a * fit.b) - 1);
    if (fit.bins.every((bin) => change(bin) < 0.004)) break;
    fit = await measure(set, model, next, fit.matesApart, cap);
  }
  return fit;
}
