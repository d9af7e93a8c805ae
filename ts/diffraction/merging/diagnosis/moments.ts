// The moments of the normalised intensities, which tell a twin, an inversion or a translation from an ordinary crystal.
import { square } from '../../../numeric/linalg.js';
import { MERGED } from '../engines.js';
import type { Merged } from '../merged.js';
import type { IntensityMoments, Moments } from './result-schemas.js';

const MOST_ROWS = 6000;
const SHELLS = 10;
const LEAST_REFLECTIONS = 30;
/** A reflection whose σ is above this share of its expected intensity says more of the noise than of the crystal. */
const MOST_NOISE = 0.5;

class MomentSums {
  private readonly intensities: number[] = [];
  private noise = 0;

  add(intensity: number, sigma: number): void {
    this.intensities.push(intensity);
    this.noise += square(sigma);
  }

  moments(): Moments {
    const { intensities } = this;
    const reflections = intensities.length;
    const meanOf = (term: (intensity: number) => number): number =>
      reflections < LEAST_REFLECTIONS
        ? NaN
        : intensities.reduce((total, value) => total + term(value), 0) / reflections;
    const mean = meanOf((intensity) => intensity);
    return {
      reflections,
      second: (meanOf(square) - this.noise / reflections) / square(mean),
      amplitudeRatio: square(meanOf((intensity) => Math.sqrt(Math.max(0, intensity)))) / mean,
      meanDeviation: meanOf((intensity) => Math.abs(intensity / mean - 1)),
    };
  }
}

/** `expected` gives a row's mean intensity, anisotropy included. */
export function intensityMoments(
  merged: Merged,
  expected: (row: number) => number,
  mostNoise = MOST_NOISE,
): IntensityMoments {
  const width = merged.extent()[1] / SHELLS;
  // Acentric reflections, then centric ones.
  const overall = [new MomentSums(), new MomentSums()];
  const shells = Array.from({ length: SHELLS }, () => [new MomentSums(), new MomentSums()]);
  for (const row of merged.sample(MOST_ROWS)) {
    const mean = expected(row);
    const [intensity, sigma] = [merged.at(row, MERGED.intensity) / mean, merged.at(row, MERGED.sigma) / mean];
    // The σ of a strong reflection grows with it, and must not count against it.
    if (merged.at(row, MERGED.absent) || sigma > mostNoise * Math.sqrt(Math.max(1, intensity))) continue;
    const kind = merged.at(row, MERGED.centric);
    const shell = Math.min(SHELLS - 1, Math.floor(merged.at(row, MERGED.inverseDSquared) / width));
    overall[kind].add(intensity, sigma);
    shells[shell][kind].add(intensity, sigma);
  }
  return {
    acentric: overall[0].moments(),
    centric: overall[1].moments(),
    shells: shells.map(([acentric, centric], i) => ({
      d: 1 / Math.sqrt((i + 0.5) * width),
      acentric: acentric.moments().second,
      centric: centric.moments().second,
    })),
  };
}

/** A twin fraction of 0.1 lowers ⟨I²⟩/⟨I⟩² from 2 to this. */
const SECOND_MOMENT_OF_TWIN = 1.82;

/** Neighbours can be alike without twinning, as around a small molecule's heavy atoms. All intensities then cannot. */
export const hasEvenIntensities = ({ acentric }: IntensityMoments): boolean => acentric.second < SECOND_MOMENT_OF_TWIN;
