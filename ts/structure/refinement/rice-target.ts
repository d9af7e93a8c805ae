// The target for a single crystal: Rice's likelihood, or Woolfson's for centric reflections. It is of the amplitudes, or
// of the effective ones that stand for the intensities.
import { square } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { rFactors } from '../agreement.js';
import type { Crystal } from '../crystal.js';
import type { EffectiveAmplitudes } from '../effective-amplitudes.js';
import { uploadAll } from '../restraints/restraints.js';
import type { Scale } from '../result-schemas.js';
import { applyScale, fitScale } from '../scale.js';
import { amplitudesOf, fitSigmaA } from '../sigma-a.js';
import { OBSERVATION_FLOATS, likelihoodEngine } from './engines.js';
import type { AtomsAndSolvent, Expectation, FactorRequest, Fit, Score, Target } from './parts.js';
import { WorkingSet } from './working-set.js';

export class RiceTarget implements Target {
  private constructor(
    private readonly crystal: Crystal,
    private readonly working: WorkingSet,
    /** They hold the working set alone, so the likelihood never sees a free reflection. */
    private readonly arrays: { hkl: DeviceArray<'i32'>; observations: DeviceArray<'f32'> },
    private readonly effective?: EffectiveAmplitudes,
  ) {}

  static async open(crystal: Crystal, effective?: EffectiveAmplitudes): Promise<RiceTarget> {
    const working = new WorkingSet(crystal.data);
    const arrays = await uploadAll(crystal.runtime, {
      hkl: working.hkl,
      observations: new Float32Array(OBSERVATION_FLOATS * working.rows.length),
    });
    return new RiceTarget(crystal, working, arrays, effective);
  }

  async fit(factors: AtomsAndSolvent, start?: Scale): Promise<Fit> {
    const { runtime, data } = this.crystal;
    const scale = await fitScale(this.crystal, factors, { start });
    const scaled = await applyScale(this.crystal, factors, scale);
    const arrays = await runtime.take({ fCalc: factors.fCalc, ...scaled });
    const amplitudes = amplitudesOf(arrays.fModel);
    return { amplitudes, scale, ...arrays, ...rFactors(data, amplitudes) };
  }

  async score(factors: AtomsAndSolvent, start: Scale): Promise<Score> {
    const { runtime, data } = this.crystal;
    const scale = await fitScale(this.crystal, factors, { start });
    using scaled = await applyScale(this.crystal, factors, scale);
    const fModel = await runtime.read(scaled.fModel);
    runtime.free(factors.fCalc);
    return { scale, ...rFactors(data, amplitudesOf(fModel)) };
  }

  /** D and Σ come from the free set, where that is large enough. */
  expect({ amplitudes, kOverall, kMask }: Fit, fMask: Float32Array): Expectation {
    const { working, effective } = this;
    const { data } = this.crystal;
    const { fObs, sigma, centric, epsilon } = data;
    const { d, variance, typical } = fitSigmaA(data, amplitudes, effective);
    const table = new Float32Array(this.arrays.observations.length);
    const information = working.information((r, row) => {
      const reliability = effective?.reliability[r] ?? 1;
      const scale = reliability * d[r] * kOverall[r];
      // With amplitudes, Σ already holds a typical error of measurement, so only a worse one counts.
      const measured = effective
        ? typical[r] - square(reliability) * (typical[r] - variance[r])
        : Math.max(variance[r], (2 - centric[r]) * square(sigma[r]));
      const spread = measured * working.inflation[r];
      const at = OBSERVATION_FLOATS * row;
      table[at] = scale * kMask[r] * fMask[2 * r];
      table[at + 1] = scale * kMask[r] * fMask[2 * r + 1];
      table[at + 2] = effective ? effective.amplitude[r] * Math.sqrt(typical[r]) : fObs[r];
      table[at + 3] = scale;
      table[at + 4] = spread;
      table[at + 5] = centric[r];

      // A reflection much weaker than its error holds little information.
      const signal = square(reliability * d[r] * amplitudes[r]);
      return (scale * scale * epsilon[r] * signal) / (spread * (signal + spread));
    });
    return { table, information };
  }

  hold(table: Float32Array): Promise<unknown> {
    return this.crystal.runtime.write(this.arrays.observations, table);
  }

  async evaluate({ params, inputs }: FactorRequest, weight: number): Promise<number> {
    const { runtime } = this.crystal;
    return (await runtime.call(likelihoodEngine, { ...params, weight }, { ...inputs, ...this.arrays })).target;
  }

  [Symbol.dispose](): void {
    this.crystal.runtime.free(this.arrays);
  }
}
