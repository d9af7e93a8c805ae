// A twin's observations against a model: the domains' fractions, σA, and what is expected of each observation.
//
// Each domain's true intensity has Rice's distribution about the model's. Their sum is summarised by its mean and
// variance, and the observed amplitude is taken to be normal with the moments that follow.
import { sum, square, minimise } from '../numeric/linalg.js';
import { log } from '../numeric/math.js';
import { solvePositive } from '../numeric/matrix.js';
import { twinMates } from './free-set.js';
import { type ReflectionData, workingRows } from './reflections.js';
import { type ErrorModel, fitErrorModel } from './sigma-a.js';
import type { TwinDomain } from './twin-domain.js';

/** What is expected of each observed amplitude, given the model. */
export interface TwinExpectation {
  /** The intensity that adds to the model's own, before the root is taken. */
  background: Float32Array;
  variance: Float32Array;
}

const FRACTION_ROUNDS = 2;
const SIGMA_A_LIMITS = [0.05, 0.998];

export class Twin {
  readonly domains: number;
  /** For each reflection and domain, the row of what that domain adds to it, or −1. The model's own domain is first. */
  readonly mates: Int32Array;
  readonly firstFractions: number[];

  constructor(
    private readonly data: ReflectionData,
    private readonly found: readonly TwinDomain[],
  ) {
    this.domains = found.length + 1;
    const rows = [Int32Array.from(data.fObs.keys()), ...found.map(({ law }) => twinMates(data, law))];
    this.mates = new Int32Array(this.domains * data.count).map(
      (_, at) => rows[at % this.domains][Math.floor(at / this.domains)],
    );
    const others = found.map(({ fraction }) => fraction);
    this.firstFractions = [1 - sum(others), ...others];
  }

  describe(fractions: readonly number[]): TwinDomain[] {
    return this.found.map(({ law }, n) => ({ law, fraction: fractions[n + 1] }));
  }

  /** The amplitudes of the twin, from one domain's. A mate that was not measured is taken to be like its reflection. */
  amplitudes(single: Float32Array, fractions: readonly number[]): Float32Array {
    const { mates, domains } = this;
    return single.map((own, r) => {
      let intensity = 0;
      for (let k = 0; k < domains; k++) intensity += fractions[k] * square(single[mates[domains * r + k]] ?? own);
      return Math.sqrt(intensity);
    });
  }

  /** One domain's amplitudes, each stretched as the observations that hold it exceed the twinned model. */
  detwinned(single: Float32Array, twinned: Float32Array, fractions: readonly number[]): Float32Array {
    const { mates, domains, data } = this;
    const observed = new Float64Array(single.length);
    const modelled = new Float64Array(single.length);
    for (let at = 0; at < mates.length; at++) {
      const r = Math.floor(at / domains);
      // A working reflection learns nothing from a free one.
      if (mates[at] < 0 || data.free[r] > data.free[mates[at]]) continue;
      observed[mates[at]] += (fractions[at % domains] * data.fObs[r]) / Math.max(twinned[r], 1e-20);
      modelled[mates[at]] += fractions[at % domains];
    }
    return single.map((own, r) => (own * observed[r]) / (modelled[r] || 1));
  }

  /**
   * The mean and the variance of the observed amplitude at `r`. Each domain has `d` times its model and an error of
   * `spread`, or if it is not `usable` just the `typical` intensity.
   */
  private moments(
    r: number,
    single: Float32Array,
    fractions: readonly number[],
    errors: { d: number; spread: number; typical: number },
    usable?: Int32Array,
  ): { modelled: number; mean: number; variance: number } {
    const { mates, domains, data } = this;
    let modelled = 0;
    let intensity = 0;
    let variance = 0;
    let own = 0;
    for (let k = domains - 1; k >= 0; k--) {
      const mate = mates[domains * r + k];
      // A reflection that a law leaves in place is one variable, not two.
      if (mate === r) own += fractions[k];
      if (mate === r && k > 0) continue;
      const fraction = k ? fractions[k] : own;
      const isKnown = mate >= 0 && !(usable && usable[mate] < 0);
      const signal = isKnown ? square(errors.d * single[mate]) : 0;
      const spread = isKnown ? errors.spread : errors.typical;
      modelled += fraction * signal;
      intensity += fraction * (signal + spread);
      variance += square(fraction) * (1 + data.centric[isKnown ? mate : r]) * spread * (spread + 2 * signal);
    }
    // Σ already holds a typical error of measurement, so only a worse one counts.
    const ofAmplitude = variance / (4 * intensity + variance / (2 * intensity));
    return {
      modelled,
      mean: Math.sqrt(intensity - ofAmplitude),
      variance: Math.max(ofAmplitude, square(data.sigma[r])),
    };
  }

  /** Of one domain, by maximum likelihood on the free set. */
  errors(single: Float32Array, twinned: Float32Array, fractions: readonly number[]): ErrorModel {
    const { fObs, epsilon } = this.data;
    return fitErrorModel(this.data, twinned, (rows, observed, modelled) => {
      const misfit = (sigmaA: number): number => {
        let total = 0;
        for (const r of rows) {
          const typical = epsilon[r] * observed[r];
          const d = sigmaA * Math.sqrt(observed[r] / modelled[r]);
          const { mean, variance } = this.moments(r, single, fractions, {
            d,
            spread: typical * (1 - sigmaA * sigmaA),
            typical,
          });
          total += square(fObs[r] - mean) / variance + log(variance);
        }
        return total;
      };
      return minimise(misfit, SIGMA_A_LIMITS[0], SIGMA_A_LIMITS[1], 12);
    });
  }

  /** `usable` is negative for a reflection whose model may not be used. */
  expect(
    single: Float32Array,
    fractions: readonly number[],
    { d, variance, typical }: ErrorModel,
    usable?: Int32Array,
  ): TwinExpectation {
    const expectation = { background: new Float32Array(single.length), variance: new Float32Array(single.length) };
    for (let r = 0; r < single.length; r++) {
      const found = this.moments(r, single, fractions, { d: d[r], spread: variance[r], typical: typical[r] }, usable);
      expectation.background[r] = Math.max(square(found.mean) - found.modelled, 1e-6 * typical[r]);
      expectation.variance[r] = found.variance;
    }
    return expectation;
  }

  /**
   * By weighted least squares on the working intensities. What the model does not explain has a term of its own: without
   * it, even fractions would win by averaging the model's errors.
   */
  fractions(single: Float32Array): number[] {
    const { mates, domains, data } = this;
    const size = domains + 1;
    let fractions = this.firstFractions;
    for (let round = 0; round < FRACTION_ROUNDS; round++) {
      const errors = this.errors(single, this.amplitudes(single, fractions), fractions);
      const normal = new Float64Array(size * size);
      const right = new Float64Array(size);
      const terms = new Float64Array(size);
      for (const r of workingRows(data)) {
        for (let k = 0; k < domains; k++) terms[k] = square(errors.d[r] * single[mates[domains * r + k]]);
        if (terms.includes(NaN)) continue;
        terms[domains] = errors.variance[r];
        const { mean, variance } = this.moments(r, single, fractions, {
          d: errors.d[r],
          spread: errors.variance[r],
          typical: errors.typical[r],
        });
        const weight = 1 / (variance * (square(mean) + variance));
        for (let i = 0; i < size; i++) {
          right[i] += weight * terms[i] * square(data.fObs[r]);
          for (let j = 0; j < size; j++) normal[size * i + j] += weight * terms[i] * terms[j];
        }
      }
      const sizes = [...(solvePositive(normal, right) ?? fractions)]
        .slice(0, domains)
        .map((value) => Math.max(value, 1e-3));
      fractions = sizes.map((value) => value / sum(sizes));
    }
    return fractions;
  }
}
