// A likelihood on intensities, as the LLGI of Read and McCoy (Acta Cryst. D72, 375, 2016). Each measured intensity, also a
// weak or a negative one, becomes an amplitude and a reliability. With those, Rice's distribution has the first two moments
// of the true intensity given the measurement.
import { type Intensities, frenchWilson } from '../crystal/french-wilson.js';
import { indicesWhere, square, thinned, median, clamp } from '../numeric/linalg.js';
import { carriedColumns } from './formats/data-columns.js';
import { type ReflectionData, rowsWhere } from './reflections.js';

export interface EffectiveAmplitudes {
  /** E_e: it is normalised. */
  amplitude: Float32Array;
  /** D_obs, which multiplies σA. It is 1 for an exact measurement, and near 0 for one that says nothing. */
  reliability: Float32Array;
}

export interface MeasuredIntensities {
  labels: string[];
  intensity: Float32Array;
  sigma: Float32Array;
}

/** Intensities are those of the amplitudes if, where both are strong, their ratio scatters by less than this. */
const SAME_MEASUREMENTS = 0.03;
const STRONG = 8;
/** They must be there for this share of the amplitudes. */
const LEAST_COVERED = 0.97;
const LEAST_RELIABILITY = 0.05;
const LARGEST_AMPLITUDE = 10;

/** The data file's mean intensities, or the means of its Friedel mates. */
function intensityColumns(data: ReflectionData): MeasuredIntensities | undefined {
  const columns = carriedColumns(data, []);
  const withSigmas = (type: string, ofSigma: string): number[] =>
    indicesWhere(columns.length, (at) => columns[at].type === type && columns[at + 1]?.type === ofSigma);
  const means = withSigmas('J', 'Q');
  const parts = means.length ? means.slice(0, 1) : withSigmas('K', 'M').slice(0, 2);
  if (!parts.length) return undefined;
  const intensity = new Float32Array(data.count);
  const sigma = new Float32Array(data.count);
  for (let r = 0; r < data.count; r++) {
    let count = 0;
    let total = 0;
    let variance = 0;
    for (const at of parts) {
      if (!(columns[at + 1].values[r] > 0) || !Number.isFinite(columns[at].values[r])) continue;
      count++;
      total += columns[at].values[r];
      variance += square(columns[at + 1].values[r]);
    }
    intensity[r] = total / count;
    sigma[r] = Math.sqrt(variance) / count;
  }
  return { labels: parts.map((at) => columns[at].label), intensity, sigma };
}

/** The intensities from which the amplitudes were made, on their scale. Undefined if the file has none. */
export function intensitiesOf(data: ReflectionData): MeasuredIntensities | undefined {
  const found = intensityColumns(data);
  if (!found) return undefined;
  const { intensity, sigma } = found;
  const strong = thinned([...rowsWhere(data.count, (r) => intensity[r] > STRONG * sigma[r])], 2000);
  const ratios = strong.map((r) => square(data.fObs[r]) / intensity[r]);
  const ratio = median(ratios);
  const isSame = strong.length > 10 && median(ratios.map((own) => Math.abs(own / ratio - 1))) < SAME_MEASUREMENTS;
  if (!isSame || rowsWhere(data.count, (r) => sigma[r] > 0).length < LEAST_COVERED * data.count) return undefined;
  return {
    labels: found.labels,
    intensity: intensity.map((value, r) => (sigma[r] > 0 ? ratio * value : square(data.fObs[r]))),
    sigma: sigma.map((value, r) => (value > 0 ? ratio * value : 2 * data.fObs[r] * data.sigma[r])),
  };
}

/** From the mean and the variance of the true normalised intensity. */
function matchMoments(mean: number, variance: number, centric: number): [amplitude: number, reliability: number] {
  const unexplained = mean - Math.sqrt(Math.max(0, mean * mean - variance / (1 + centric)));
  const explained = Math.max(mean - unexplained, 0);
  // A weak, precise reflection has no amplitude left, and an imprecise one no reliability: the mean is then kept.
  const squared = clamp(Math.max(1 - unexplained, explained / square(LARGEST_AMPLITUDE)), square(LEAST_RELIABILITY), 1);
  return [Math.min(Math.sqrt(Math.max(mean - 1 + squared, 0) / squared), LARGEST_AMPLITUDE), Math.sqrt(squared)];
}

/** `expected` is the mean intensity at each reflection's resolution, times its ε. */
export function effectiveAmplitudes({ intensity, sigma, expected, centric }: Intensities): EffectiveAmplitudes {
  const posterior = frenchWilson({ intensity, sigma, expected, centric });
  const effective = { amplitude: new Float32Array(intensity.length), reliability: new Float32Array(intensity.length) };
  for (let r = 0; r < intensity.length; r++) {
    const noise = square(sigma[r] / expected[r]);
    const mean = (square(posterior.amplitude[r]) + square(posterior.sigma[r])) / expected[r];
    // The posterior is a cut-off normal distribution about `mode`, over √I if centric, so its second moment follows from its first.
    const share = centric[r] ? 0.5 : 1;
    const mode = intensity[r] / expected[r] - share * noise;
    const variance = mode > 5 * Math.sqrt(noise) ? noise : Math.max(0, (mode - mean) * mean + share * noise);
    const isUsable = mean >= 0 && noise < 100;
    const exact = sigma[r] > 0 ? [1, LEAST_RELIABILITY] : [Math.sqrt(Math.max(intensity[r], 0) / expected[r]), 1];
    [effective.amplitude[r], effective.reliability[r]] = isUsable ? matchMoments(mean, variance, centric[r]) : exact;
  }
  return effective;
}
