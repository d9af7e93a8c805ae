// The standard normal distribution between two limits, in logarithms, so that it holds far out in a tail.
import { LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { clamp } from '../../numeric/linalg.js';
import { erfc, exp, expm1, log, log1p } from '../../numeric/math.js';

/** Beyond it erfc is about to underflow, and its asymptotic series holds to 10⁻⁹. */
const FAR_OUT = 25;

const logDensity = (z: number): number => (-z * z) / 2 - LOG_ROOT_TWO_PI;

export function logUpperTail(z: number): number {
  if (z < FAR_OUT) return log(erfc(z * Math.SQRT1_2) / 2);
  if (z === Infinity) return -Infinity;
  const inverse = 1 / (z * z);
  return logDensity(z) + log((1 - inverse * (1 - 3 * inverse * (1 - 5 * inverse))) / z);
}

/** The inverse of `logUpperTail`: Hastings's approximation (Abramowitz and Stegun, 26.2.23), and one Newton step. */
export function upperQuantile(logTail: number): number {
  if (logTail > -Math.LN2) return -upperQuantile(Math.min(log(-expm1(logTail)), -Math.LN2));
  const t = Math.sqrt(-2 * logTail);
  const z = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)));
  const found = logUpperTail(z);
  return z + (found - logTail) * exp(found - logDensity(z));
}

export class NormalBetween {
  readonly logProbability: number;
  /** An interval that lies mostly below zero is taken as its mirror image, whose upper tails keep their digits. */
  private readonly isMirrored: boolean;
  private readonly logOuterTail: number;
  /** The interval's share of the tail that starts at its inner end. */
  private readonly shareOfTail: number;

  constructor(
    readonly low: number,
    readonly high: number,
  ) {
    this.isMirrored = low + high < 0;
    this.logOuterTail = logUpperTail(this.isMirrored ? -high : low);
    this.shareOfTail = -expm1(logUpperTail(this.isMirrored ? -low : high) - this.logOuterTail);
    this.logProbability = this.logOuterTail + log(this.shareOfTail);
  }

  /** `share` lies strictly between 0 and 1. */
  quantile(share: number): number {
    const z = upperQuantile(this.logOuterTail + log1p(-this.shareOfTail * (this.isMirrored ? 1 - share : share)));
    return clamp(this.isMirrored ? -z : z, this.low, this.high);
  }

  moments(): { mean: number; variance: number } {
    const { low, high } = this;
    const atLow = Number.isFinite(low) ? exp(logDensity(low) - this.logProbability) : 0;
    const atHigh = Number.isFinite(high) ? exp(logDensity(high) - this.logProbability) : 0;
    const mean = atLow - atHigh;
    return { mean, variance: 1 + (atLow && low * atLow) - (atHigh && high * atHigh) - mean * mean };
  }
}
