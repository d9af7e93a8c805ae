// The target on the amplitudes of a single crystal: Rice's likelihood, or Woolfson's for centric reflections.
import { range, square } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { rFactors } from '../agreement.js';
import type { Crystal } from '../crystal.js';
import { pickRows, workingRows, type ReflectionData } from '../reflections.js';
import { inverted } from '../restraints/restraint-list.js';
import { uploadAll } from '../restraints/restraints.js';
import type { Scale } from '../result-schemas.js';
import { applyScale, fitScale } from '../scale.js';
import { amplitudesOf, fitSigmaA } from '../sigma-a.js';
import { OBSERVATION_FLOATS, likelihoodEngine } from './engines.js';
import type { AtomsAndSolvent, Expectation, FactorRequest, Fit, Score, Target } from './parts.js';

/**
 * The mask stands still within a macro-cycle, but follows the atoms into the next, and so takes back much of what their
 * moves gained at low resolution. Unless those terms count less, surface side chains wander after errors in the solvent
 * model. Babinet's factor 1 − k·exp(−B·s²/4), with these k and B, is what is left of a move.
 */
const BABINET = { k: 0.8, b: 140 };
/** The information about F_calc is summed in this many shells of equal width in 1/d². */
const SHELLS = 24;
/** No Miller index reaches this. */
const INDEX_LIMIT = 1024;

/** The working set in the order of the spectrum, where h runs fastest, so that neighbours share cache lines. */
function rowsInSpectrumOrder(data: ReflectionData): Int32Array {
  const sortedBy = (rows: Int32Array, axis: number): Int32Array => {
    const keys = rows.map((r) => data.hkl[3 * r + axis] + INDEX_LIMIT);
    return inverted(keys, 2 * INDEX_LIMIT).items.map((i) => rows[i]);
  };
  return sortedBy(sortedBy(workingRows(data), 1), 2);
}

export class AmplitudeTarget implements Target {
  /** Each reflection's row in the likelihood's table, or −1 if it is free. */
  private readonly places: Int32Array;
  /** Each reflection's variance is multiplied by this. See `BABINET`. */
  private readonly inflation: Float32Array;

  private constructor(
    private readonly crystal: Crystal,
    working: Int32Array,
    /** They hold the working set alone, so the likelihood never sees a free reflection. */
    private readonly arrays: { hkl: DeviceArray<'i32'>; observations: DeviceArray<'f32'> },
  ) {
    const { count, s2 } = crystal.data;
    this.places = new Int32Array(count).fill(-1);
    for (let i = 0; i < working.length; i++) this.places[working[i]] = i;
    this.inflation = new Float32Array(s2.map((x) => 1 / square(1 - BABINET.k * exp((-BABINET.b * x) / 4))));
  }

  static async open(crystal: Crystal): Promise<AmplitudeTarget> {
    const working = rowsInSpectrumOrder(crystal.data);
    const arrays = await uploadAll(crystal.runtime, {
      hkl: pickRows(crystal.data, working).hkl,
      observations: new Float32Array(OBSERVATION_FLOATS * working.length),
    });
    return new AmplitudeTarget(crystal, working, arrays);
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
    const { places, inflation } = this;
    const { data } = this.crystal;
    const { fObs, sigma, centric, epsilon, s2, dMin, spaceGroup } = data;
    const { d, variance } = fitSigmaA(data, amplitudes);
    const table = new Float32Array(this.arrays.observations.length);
    const unique = new Float64Array(SHELLS);
    for (let r = 0; r < places.length; r++) {
      if (places[r] < 0) continue;
      const scale = d[r] * kOverall[r];
      // Σ already holds a typical error of measurement, so only a worse one counts.
      const spread = Math.max(variance[r], (2 - centric[r]) * square(sigma[r])) * inflation[r];
      const at = OBSERVATION_FLOATS * places[r];
      table[at] = scale * kMask[r] * fMask[2 * r];
      table[at + 1] = scale * kMask[r] * fMask[2 * r + 1];
      table[at + 2] = fObs[r];
      table[at + 3] = scale;
      table[at + 4] = spread;
      table[at + 5] = centric[r];
      // A reflection much weaker than its error holds little information.
      const signal = square(d[r] * amplitudes[r]);
      const shell = Math.min(SHELLS - 1, Math.floor(SHELLS * s2[r] * dMin * dMin));
      unique[shell] += (scale * scale * epsilon[r] * signal) / (spread * (signal + spread));
    }
    // An atom enters each reflection once for each operator, and centring adds those copies in phase.
    const copies = square(spaceGroup.operators.length) / spaceGroup.primitiveOperators;
    const middles = range(SHELLS).map((shell) => (shell + 0.5) / (SHELLS * square(dMin)));
    return { table, information: { s2: middles, totals: unique.map((value) => copies * value) } };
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
