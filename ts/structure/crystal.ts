// A data set held on a backend, and the structure factors of models in its cell.
import { cellVolume } from '../crystal/unit-cell.js';
import { cbrt } from '../numeric/math.js';
import type { Mat3 } from '../numeric/vec3.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { Inputs } from '../runtime/engine.js';
import type { Owned, Runtime } from '../runtime/runtime.js';
import { atomFactorsEngine, maskFactorsEngine, type SCATTERER_TYPES, type SymmetryParams } from './engines.js';
import { withDispersion } from './form-factors.js';
import { gridFor, symmetryParams, toScattering } from './grid.js';
import type { Atoms } from './model.js';
import { workingRows, type ReflectionData } from './reflections.js';
import { MASK_RULE, leastB, maskRadii, samplingFor, scatterersOf } from './scatterers.js';

/** A pair of floats for each reflection, on the backend or the host. */
export type Factors = DeviceArray<'f32'> | Float32Array;

export interface ModelFactors {
  fCalc: Factors;
  fMask: Factors;
}

const MOST_MASK_POINTS = 1 << 26;

/** Whatever a method gives on the backend is the caller's to free. */
export class Crystal implements Disposable {
  readonly symmetry: SymmetryParams;
  /** From Miller indices to the scattering vector. */
  readonly reciprocal: Mat3;

  private constructor(
    readonly runtime: Runtime,
    readonly data: ReflectionData,
    readonly hkl: DeviceArray<'i32'>,
    readonly fObs: DeviceArray<'f32'>,
    /** The rows of the working set. */
    readonly working: DeviceArray<'i32'>,
  ) {
    this.symmetry = symmetryParams(data.spaceGroup);
    this.reciprocal = toScattering(data.cell);
  }

  static async open(runtime: Runtime, data: ReflectionData): Promise<Crystal> {
    const working = workingRows(data);
    const arrays = await Promise.all([
      runtime.upload('i32', data.hkl),
      runtime.upload('f32', data.fObs),
      runtime.upload('i32', working),
    ]);
    return new Crystal(runtime, data, ...arrays);
  }

  [Symbol.dispose](): void {
    this.runtime.free(this.hkl, this.fObs, this.working);
  }

  /** F_calc in electrons a cell. No atom may be sharper than `sharpestB`. The grid's spacing is dMin / (2·rate). */
  async atomFactors(atoms: Inputs<typeof SCATTERER_TYPES>, sharpestB: number, rate = 1.3): Promise<DeviceArray<'f32'>> {
    const { cell, dMin } = this.data;
    const params = {
      grid: gridFor(cell, undefined, dMin / (2 * rate)),
      symmetry: this.symmetry,
      sampling: samplingFor(dMin, rate, sharpestB),
      dMin,
    };
    return (await this.runtime.call(atomFactorsEngine, params, { ...atoms, hkl: this.hkl })).fCalc;
  }

  /** F_mask. `radii` come from `maskRadii`. A spacing that would take over 2²⁶ points is widened. */
  async maskFactors(
    xyz: DeviceArray<'f64'> | Float64Array,
    radii: DeviceArray<'f32'> | Float32Array,
    spacing = Math.min(0.6, this.data.dMin / 2),
  ): Promise<{ fMask: DeviceArray<'f32'>; solventFraction: number }> {
    const { cell, spaceGroup, dMin } = this.data;
    const affordable = Math.max(spacing, 1.1 * cbrt(cellVolume(cell) / MOST_MASK_POINTS), 0.15);
    const grid = gridFor(cell, spaceGroup, Math.min(affordable, dMin / 2.03));
    return this.runtime.call(
      maskFactorsEngine,
      { grid, symmetry: this.symmetry, rule: MASK_RULE, dMin },
      { xyz, radii, hkl: this.hkl },
    );
  }

  async factorsOf(
    atoms: Atoms,
  ): Promise<Owned<{ fCalc: DeviceArray<'f32'>; fMask: DeviceArray<'f32'>; solventFraction: number }>> {
    const scatterers = scatterersOf(atoms, this.data.dMin, this.data.radiation);
    scatterers.formFactors = withDispersion(scatterers.formFactors, this.data.dispersion);
    const [fCalc, mask] = await Promise.allSettled([
      this.atomFactors(scatterers, leastB(atoms)),
      this.maskFactors(atoms.xyz, maskRadii(atoms)),
    ]);
    if (fCalc.status === 'fulfilled' && mask.status === 'fulfilled')
      return this.runtime.own({ fCalc: fCalc.value, ...mask.value });
    // The half that succeeded is freed, and the first failure is the one reported.
    for (const part of [fCalc, mask]) if (part.status === 'fulfilled') this.runtime.free(part.value);
    throw (fCalc.status === 'rejected' ? fCalc : (mask as PromiseRejectedResult)).reason;
  }
}
