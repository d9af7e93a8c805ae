// Limits and intervals by the asymptotic formulae of Cowan, Cranmer, Gross and Vitells, with the Asimov data set that
// pyhf takes: the expectation at μ = 0, with the other parameters fitted to the data there.
import { range } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import { logUpperTail, upperQuantile } from '../posterior/normal-tails.js';
import type { Limit } from '../result-schemas.js';
import type { ProfileRatio, Search } from './profile-ratio.js';
import { rootBetween } from './roots.js';

/** The standard deviations of the expected band. */
export const BAND = [-2, -1, 0, 1, 2];
/** The scan for the plot ends this far beyond the highest limit. */
const SCAN_MARGIN = 1.15;

export interface Ratios extends Search {
  observed: ProfileRatio;
  /** Of the Asimov data without signal. */
  asimov: ProfileRatio;
  /** About the error of μ. */
  scale: number;
}

export const highestOf = ({ experiment, place }: Search): number => experiment.free[place].high;

/** `shift` is how many standard deviations the data lie below the background's median, and `separation` √q of the Asimov data. */
const logCls = (shift: number, separation: number): number => logUpperTail(shift + separation) - logUpperTail(shift);

async function observedLogCls({ observed, asimov }: Ratios, value: number): Promise<number> {
  if (value === 0) return 0;
  const q = await observed.oneSided(value);
  const expected = await asimov.oneSided(value);
  const separation = Math.sqrt(expected);
  if (q === Infinity) return -Infinity;
  const shift = q <= expected || expected === 0 ? Math.sqrt(q) - separation : (q - expected) / (2 * separation);
  return logCls(shift, separation);
}

/** A probability as a two-sided number of standard deviations, in which CLs is nearly straight. */
const straightened = (logProbability: number): number => upperQuantile(Math.min(logProbability, 0) - Math.LN2);

async function expectedLimits(ratios: Ratios, confidence: number): Promise<(number | null)[]> {
  const limits: (number | null)[] = [];
  let { scale } = ratios;
  for (const sigmas of BAND) {
    const separation = upperQuantile(log(1 - confidence) + logUpperTail(-sigmas)) + sigmas;
    const excess = async (at: number): Promise<number> =>
      (at === 0 ? 0 : Math.sqrt(await ratios.asimov.oneSided(at))) - separation;
    const limit = await rootBetween(excess, 0, scale * separation, highestOf(ratios));
    if (limit !== null) scale = limit / separation;
    limits.push(limit);
  }
  return limits;
}

/** CLs at evenly spaced values up to a little beyond the limits. */
async function scanOf(ratios: Ratios, limits: readonly (number | null)[], points: number): Promise<Limit['scan']> {
  const found = limits.filter((limit) => limit !== null);
  const end = Math.min(SCAN_MARGIN * (found.length > 0 ? Math.max(...found) : ratios.scale), highestOf(ratios));
  const values = range(points).map((k) => (end * (k + 1)) / points);
  await ratios.observed.fitsAt(values);
  await ratios.asimov.fitsAt(values);
  const scan: Limit['scan'] = [];
  for (const value of values) {
    const separation = Math.sqrt(await ratios.asimov.oneSided(value));
    scan.push({
      value,
      cls: exp(await observedLogCls(ratios, value)),
      expected: BAND.map((sigmas) => exp(logCls(-sigmas, separation)) || 0),
    });
  }
  return scan;
}

export async function asymptoticLimit(ratios: Ratios, confidence: number, points: number): Promise<Limit> {
  const expected = await expectedLimits(ratios, confidence);
  const level = straightened(log(1 - confidence));
  const excess = async (at: number): Promise<number> => straightened(await observedLogCls(ratios, at)) - level;
  const { estimate } = ratios.observed;
  const upper = await rootBetween(excess, estimate, estimate + (expected[2] ?? ratios.scale), highestOf(ratios));
  return {
    upper,
    expected,
    confidence,
    method: 'asymptotic',
    scan: await scanOf(ratios, [upper, ...expected], points),
  };
}

/** With no events seen, CLs is the ratio of the two probabilities of that: exp(−q̃μ/2). */
export const limitWithoutEvents = (ratios: Ratios, confidence: number): Promise<number | null> =>
  rootBetween(
    async (at) => (await ratios.observed.oneSided(at)) / 2 + log(1 - confidence),
    0,
    ratios.scale,
    highestOf(ratios),
  );

/** The p-value of t̃μ (their equation 44). */
export async function unifiedProbability({ observed, asimov }: Ratios, value: number): Promise<number> {
  const t = await observed.twoSided(value);
  const expected = value === 0 ? 0 : await asimov.twoSided(value);
  if (t === 0) return 1;
  const beyond = t <= expected ? Math.sqrt(t) : (t + expected) / (2 * Math.sqrt(expected));
  return exp(logUpperTail(Math.sqrt(t))) + exp(logUpperTail(beyond)) || 0;
}

export async function asymptoticInterval(
  ratios: Ratios,
  confidence: number,
): Promise<{ lower: number; upper: number | null }> {
  const level = straightened(log(1 - confidence));
  const excess = async (at: number): Promise<number> => straightened(log(await unifiedProbability(ratios, at))) - level;
  const { estimate } = ratios.observed;
  const step = level * ratios.scale;
  const lower = estimate > 0 ? await rootBetween(excess, estimate, estimate - step, 0) : null;
  return { lower: lower ?? 0, upper: await rootBetween(excess, estimate, estimate + step, highestOf(ratios)) };
}
