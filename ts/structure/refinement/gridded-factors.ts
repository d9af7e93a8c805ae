// Structure factors by Fourier transforms of the atoms' density and of a flat solvent, for X-rays, neutrons or electrons.
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Crystal } from '../crystal.js';
import { atomFactorsEngine, type Grid, type Sampling } from '../engines.js';
import { formFactorAt, shortFormFactors, withDispersion } from '../form-factors.js';
import { gridFor } from '../grid.js';
import type { ReflectionData } from '../reflections.js';
import { uploadAll, type AtomArrays } from '../restraints/restraints.js';
import type { Topology } from '../restraints/topology.js';
import { formFactorRows, maskRadii, samplingFor } from '../scatterers.js';
import type { Accuracy, AtomsAndSolvent, FactorRequest, StructureFactors } from './parts.js';

/** The density's grid has a spacing of dMin / (2·RATE). */
const RATE = 1.25;
/** The mask's grid has this many points across dMin, and a spacing of at most so many ångströms. */
const MASK_GRID = { points: 3, spacing: 0.4 };
/** The relative errors from aliasing and from the atoms' tails (see `samplingFor`), and of the form factors. */
const ERRORS: Record<Accuracy, { alias: number; tail: number; forms: number }> = {
  minimising: { alias: 0.05, tail: 5e-3, forms: 1e-2 },
  final: { alias: 3e-3, tail: 1e-4, forms: 3e-4 },
};

export const densityGrid = ({ cell, dMin }: ReflectionData): Grid => gridFor(cell, undefined, dMin / (2 * RATE));
export const maskSpacing = ({ dMin }: ReflectionData): number => Math.min(dMin / MASK_GRID.points, MASK_GRID.spacing);

export class GriddedFactors implements StructureFactors {
  private readonly grid: Grid;
  private accuracy!: Accuracy;
  private sampling!: Sampling;
  private fMask?: DeviceArray<'f32'>;

  private constructor(
    private readonly crystal: Crystal,
    private readonly formFactors: Record<Accuracy, Float32Array>,
    private readonly arrays: { element: DeviceArray<'u8'>; radii: DeviceArray<'f32'> },
  ) {
    this.grid = densityGrid(crystal.data);
  }

  static async open(crystal: Crystal, { model, hydrogens }: Topology): Promise<GriddedFactors> {
    const { dMin, radiation, dispersion } = crystal.data;
    const element = formFactorRows([...model.atoms.element, ...hydrogens.element], radiation);
    const tableFor = (accuracy: Accuracy): Float32Array =>
      withDispersion(shortFormFactors(element, dMin, ERRORS[accuracy].forms, radiation), dispersion);
    const formFactors = { minimising: tableFor('minimising'), final: tableFor('final') };
    // Riding hydrogens displace no solvent.
    const radii = new Float32Array(element.length);
    radii.set(maskRadii(model.atoms));
    return new GriddedFactors(crystal, formFactors, await uploadAll(crystal.runtime, { element, radii }));
  }

  formFactor(element: string, s2: number): number {
    const [row] = formFactorRows([element], this.crystal.data.radiation);
    return formFactorAt(this.formFactors.final, row, s2);
  }

  sample(sharpestB: number, accuracy: Accuracy): void {
    const { alias, tail } = ERRORS[accuracy];
    this.accuracy = accuracy;
    this.sampling = samplingFor(this.crystal.data.dMin, RATE, sharpestB, alias, tail);
  }

  async drawSolvent({ positions }: AtomArrays): Promise<void> {
    const { crystal } = this;
    crystal.runtime.free(this.fMask);
    this.fMask = (await crystal.maskFactors(positions, this.arrays.radii, maskSpacing(crystal.data))).fMask;
  }

  readSolvent(): Promise<Float32Array> {
    return this.crystal.runtime.read(this.fMask!);
  }

  async holdSolvent(fMask: Float32Array): Promise<void> {
    const { runtime } = this.crystal;
    runtime.free(this.fMask);
    this.fMask = await runtime.upload('f32', fMask);
  }

  async of(atoms: AtomArrays): Promise<AtomsAndSolvent> {
    const { runtime, hkl } = this.crystal;
    const { params, inputs } = this.request(atoms);
    const { fCalc } = await runtime.call(atomFactorsEngine, params, { ...inputs, hkl });
    return { fCalc, fMask: this.fMask! };
  }

  request({ positions, bFactors, totalB, ...atoms }: AtomArrays): FactorRequest {
    const { grid, sampling, crystal } = this;
    const { element } = this.arrays;
    const formFactors = this.formFactors[this.accuracy];
    return {
      params: { grid, symmetry: crystal.symmetry, sampling, dMin: crystal.data.dMin },
      inputs: { ...atoms, xyz: positions, b: totalB.length ? totalB : bFactors, element, formFactors },
    };
  }

  [Symbol.dispose](): void {
    this.crystal.runtime.free(this.arrays, this.fMask);
  }
}
