// The moments of the normalised intensities, which tell a twin, an inversion or a translation from an ordinary crystal.
import { square } from '../../../numeric/linalg.js';
import { MERGED } from '../engines.js';
import type { Merged } from '../merged.js';
import type { IntensityMoments, Moments } from './result-schemas.js';

const MOST_ROWS = 12_000;
const SHELLS = 10;
const LEAST_REFLECTIONS = 30;
/** A reflection whose σ is above this share of its expected intensity says more of the noise than of the crystal. */
const MOST_NOISE = 0.5;

class MomentSums {
  private count = 0;
  private first = 0;
  private second = 0;
  private amplitudes = 0;
  private deviations = 0;

  add(intensity: number, sigma: number): void {
    this.count++;
    this.first += intensity;
    this.second += square(intensity) - square(sigma);
    this.amplitudes += Math.sqrt(Math.max(0, intensity));
    this.deviations += Math.abs(intensity - 1);
  }

  moments(): Moments {
    const { count } = this;
    const known = (value: number): number => (count < LEAST_REFLECTIONS ? NaN : value);
    return {
      reflections: count,
      second: known((this.second * count) / square(this.first)),
      amplitudeRatio: known(square(this.amplitudes) / (count * this.first)),
      meanDeviation: known(this.deviations / count),
    };
  }
}

/** `expected` gives a row's mean intensity, anisotropy included. */
export function intensityMoments(merged: Merged, expected: (row: number) => number, mostNoise = MOST_NOISE): IntensityMoments {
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
