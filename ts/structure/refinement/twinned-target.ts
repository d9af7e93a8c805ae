// The target for a twin. twin-errors.ts has its statistics.
import { sum, square } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { rFactors } from '../agreement.js';
import { Crystal } from '../crystal.js';
import { inverted } from '../restraints/restraint-list.js';
import { uploadAll } from '../restraints/restraints.js';
import type { Scale, RFactors } from '../result-schemas.js';
import { fitScale, applyScale } from '../scale.js';
import { amplitudesOf } from '../sigma-a.js';
import type { TwinDomain } from '../twin-domain.js';
import { Twin } from '../twin-errors.js';
import { OBSERVATION_FLOATS, twinnedLikelihoodEngine } from './engines.js';
import type { Target, AtomsAndSolvent, Fit, Score, Expectation, FactorRequest } from './parts.js';
import { WorkingSet } from './working-set.js';

/** The scale is fitted to amplitudes that the model has detwinned, in this many rounds: without a start, and with one. */
const SCALING_ROUNDS = { first: 3, later: 1 };

export class TwinnedTarget implements Target {
  /** As the last `fit` refined them. */
  private fractions: number[];

  private constructor(
    private readonly crystal: Crystal,
    private readonly twin: Twin,
    private readonly working: WorkingSet,
    private readonly arrays: Record<'hkl' | 'mates' | 'useStarts' | 'uses', DeviceArray<'i32'>> &
      Record<'observations' | 'fractions', DeviceArray<'f32'>>,
  ) {
    this.fractions = twin.firstFractions;
  }

  static async open(crystal: Crystal, found: readonly TwinDomain[]): Promise<TwinnedTarget> {
    const twin = new Twin(crystal.data, found);
    const working = new WorkingSet(crystal.data);
    const { domains } = twin;
    const { rows, places } = working;
    const mates = new Int32Array(domains * rows.length).map(
      (_, at) => places[twin.mates[domains * rows[Math.floor(at / domains)] + (at % domains)]] ?? -1,
    );
    // The mates that are missing gather under one more owner, which the engine never asks for.
    const { starts, items } = inverted(
      mates.map((mate) => (mate < 0 ? rows.length : mate)),
      rows.length + 1,
    );
    const arrays = await uploadAll(crystal.runtime, {
      hkl: working.hkl,
      mates,
      useStarts: starts.slice(0, -1),
      uses: items,
      observations: new Float32Array(OBSERVATION_FLOATS * rows.length),
      fractions: new Float32Array(domains),
    });
    return new TwinnedTarget(crystal, twin, working, arrays);
  }

  private async scaled(factors: AtomsAndSolvent, start?: Scale): Promise<Omit<Fit, keyof RFactors>> {
    const { crystal, twin, fractions } = this;
    const { runtime } = crystal;
    let scale = start ?? (await fitScale(crystal, factors));
    for (let round = start ? SCALING_ROUNDS.later : SCALING_ROUNDS.first; round > 0; round--) {
      using scaled = await applyScale(crystal, factors, scale);
      const single = amplitudesOf(await runtime.read(scaled.fModel));
      scale = await fitScale(crystal, factors, {
        start: scale,
        amplitudes: twin.detwinned(single, twin.amplitudes(single, fractions), fractions),
      });
    }
    const arrays = await runtime.take({ fCalc: factors.fCalc, ...(await applyScale(crystal, factors, scale)) });
    return { scale, ...arrays, amplitudes: amplitudesOf(arrays.fModel) };
  }

  async fit(factors: AtomsAndSolvent, start?: Scale): Promise<Fit> {
    const { twin } = this;
    const { amplitudes: single, ...scaled } = await this.scaled(factors, start);
    const fractions = (this.fractions = twin.fractions(single));
    const amplitudes = twin.amplitudes(single, fractions);
    const twinned = {
      domains: twin.describe(fractions),
      detwinned: twin.detwinned(single, amplitudes, fractions),
      errors: twin.errors(single, amplitudes, fractions),
    };
    return { ...scaled, amplitudes, twinned, ...rFactors(this.crystal.data, amplitudes) };
  }

  async score(factors: AtomsAndSolvent, start: Scale): Promise<Score> {
    const { amplitudes, scale } = await this.scaled(factors, start);
    return { scale, ...rFactors(this.crystal.data, this.twin.amplitudes(amplitudes, this.fractions)) };
  }

  /** The table ends with the fractions. */
  expect({ fModel, kOverall, kMask, twinned }: Fit, fMask: Float32Array): Expectation {
    const { twin, working, fractions } = this;
    const { fObs, epsilon } = this.crystal.data;
    const { errors } = twinned!;
    const single = amplitudesOf(fModel);
    const { background, variance } = twin.expect(single, fractions, errors, working.places);
    const table = new Float32Array(this.arrays.observations.length + twin.domains);
    // An observation tells of each domain by its fraction, and each reflection is in one observation for each domain.
    const sharing = sum(fractions.map(square));
    const information = working.information((r, row) => {
      const scale = errors.d[r] * kOverall[r];
      const precision = 1 / (variance[r] * working.inflation[r]);
      const solvent = scale * kMask[r];
      table.set(
        [solvent * fMask[2 * r], solvent * fMask[2 * r + 1], fObs[r], scale, background[r], precision],
        OBSERVATION_FLOATS * row,
      );
      const signal = square(errors.d[r] * single[r]);
      return (sharing * scale * scale * epsilon[r] * precision * signal) / (2 * (signal + errors.variance[r]));
    });
    table.set(fractions, this.arrays.observations.length);
    return { table, information };
  }

  hold(table: Float32Array): Promise<unknown> {
    const { runtime } = this.crystal;
    const { observations, fractions } = this.arrays;
    const held = table.subarray(observations.length);
    this.fractions = [...held];
    return Promise.all([
      runtime.write(observations, table.subarray(0, observations.length)),
      runtime.write(fractions, held),
    ]);
  }

  async evaluate({ params, inputs }: FactorRequest, weight: number): Promise<number> {
    const { runtime } = this.crystal;
    return (await runtime.call(twinnedLikelihoodEngine, { ...params, weight }, { ...inputs, ...this.arrays })).target;
  }

  [Symbol.dispose](): void {
    this.crystal.runtime.free(this.arrays);
  }
}
