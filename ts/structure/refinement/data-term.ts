// The data's part of the target: what a macro-cycle fits to the model as it stands, and the likelihood that follows.
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Inputs } from '../../runtime/engine.js';
import { range, square, sum } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { type RFactors, type Scaled, rFactors } from '../agreement.js';
import type { Crystal } from '../crystal.js';
import { atomFactorsEngine, type SCATTERER_TYPES } from '../engines.js';
import { formFactorAt, shortFormFactors } from '../form-factors.js';
import type { Grid } from '../engines.js';
import { gridFor } from '../grid.js';
import { type ReflectionData, pickRows, rowsWhere } from '../reflections.js';
import { inverted } from '../restraints/restraint-list.js';
import { type Workspace, bOfParameter, bPerParameter, uploadAll } from '../restraints/restraints.js';
import type { Topology } from '../restraints/topology.js';
import { type Scale, applyScale, fitScale } from '../scale.js';
import type { Sampling } from '../engines.js';
import { formFactorRows, maskRadii, samplingFor, sharpenings, splitDisplacements } from '../scatterers.js';
import { type ErrorModel, amplitudesOf, fitSigmaA } from '../sigma-a.js';
import { OBSERVATION_FLOATS, likelihoodEngine } from './engines.js';

/** The grid's spacing is dMin / (2·RATE). */
const RATE = 1.25;
/** See `samplingFor` and `shortFormFactors`. The first makes F_calc good to about 1%, far within any model's error. */
const ACCURACY = {
  minimising: { alias: 0.05, tail: 5e-3, forms: 1e-2 },
  final: { alias: 3e-3, tail: 1e-4, forms: 3e-4 },
};
type Purpose = keyof typeof ACCURACY;
/**
 * The mask stands still within a macro-cycle, but follows the atoms into the next, and so takes back much of what their
 * moves gained at low resolution. Unless those terms count less, surface side chains wander after errors in the solvent
 * model. Babinet's factor 1 − k·exp(−B·s²/4), with these k and B, is what is left of a move.
 */
const BABINET = { k: 0.8, b: 140 };

export const densityGrid = ({ cell, dMin }: ReflectionData): Grid => gridFor(cell, undefined, dMin / (2 * RATE));
export const maskSpacing = ({ dMin }: ReflectionData): number => Math.min(dMin / 3, 0.4);

/** A model scaled to the data. */
export interface Fit extends Scaled {
  /** For each reflection, the factors in F_model = kOverall·(F_calc + kMask·F_mask). */
  kOverall: Float32Array;
  kMask: Float32Array;
}

export type Score = RFactors & Pick<Fit, 'scale'>;

const SHELLS = 24;
/** B's parameter, at the ends of the table of curvatures, and the steps between. */
const [LEAST_PARAMETER, MOST_PARAMETER, PARAMETER_STEPS] = [-6, 2, 32];

/** In the order of the spectrum, where h runs fastest, so that neighbours share cache lines. */
function workingRows({ count, free, hkl }: ReflectionData): Int32Array {
  const sortedBy = (rows: Int32Array, axis: number): Int32Array =>
    inverted(
      rows.map((r) => hkl[3 * r + axis] + 1024),
      2048,
    ).items.map((i) => rows[i]);
  return [1, 2].reduce(
    sortedBy,
    rowsWhere(count, (r) => !free[r]),
  );
}

export class DataTerm {
  private readonly grid: Grid;
  /** Of each reflection: its row in the likelihood's table, or −1 if it is free. */
  private readonly places: Int32Array;
  /** Of each reflection's variance. */
  private readonly inflation: Float32Array;
  private sampling!: Sampling;
  private purpose!: Purpose;
  private fMask?: DeviceArray<'f32'>;
  /** What `hold` last fixed. */
  private held?: Record<'fMask' | 'observations' | 'curvatures', Float32Array>;

  private constructor(
    readonly crystal: Crystal,
    private readonly topology: Topology,
    private readonly working: Int32Array,
    private readonly factors: Record<Purpose, Float32Array>,
    private readonly sharpening: Float64Array,
    private readonly arrays: {
      occupancy: DeviceArray<'f64'>;
      element: DeviceArray<'u8'>;
      u: DeviceArray<'f32'>;
      radii: DeviceArray<'f32'>;
      /** Of the working set alone: the likelihood never sees a free reflection. */
      hkl: DeviceArray<'i32'>;
      observations: DeviceArray<'f32'>;
      curvatures: DeviceArray<'f32'>;
    },
  ) {
    this.grid = densityGrid(crystal.data);
    this.places = new Int32Array(crystal.data.count).fill(-1);
    working.forEach((r, i) => (this.places[r] = i));
    this.inflation = new Float32Array(
      crystal.data.s2.map((s2) => 1 / square(1 - BABINET.k * exp((-BABINET.b * s2) / 4))),
    );
  }

  static async open(crystal: Crystal, topology: Topology, hydrogensScatter: boolean): Promise<DataTerm> {
    const [{ data, runtime }, { model, hydrogens, arrays }] = [crystal, topology];
    const [working, count] = [workingRows(data), arrays.traits.length];
    const occupancy = new Float64Array(count);
    const radii = new Float32Array(count);
    const element = formFactorRows([...model.atoms.element, ...hydrogens.element], data.radiation);
    // Each atom's anisotropy is held, and its isotropic B is refined. Riding hydrogens have none.
    const split = splitDisplacements(model.atoms);
    const u = new Float32Array(split.u.length && 6 * count);
    u.set(split.u);
    occupancy.set(model.atoms.occupancy);
    if (hydrogensScatter) occupancy.set(hydrogens.occupancy, model.atoms.count);
    radii.set(maskRadii(model.atoms));
    const factorsFor = (purpose: Purpose): Float32Array =>
      shortFormFactors(element, data.dMin, ACCURACY[purpose].forms, data.radiation);
    const factors = { minimising: factorsFor('minimising'), final: factorsFor('final') };
    const resident = await uploadAll(runtime, {
      occupancy,
      element,
      radii,
      u,
      hkl: pickRows(data, working).hkl,
      observations: new Float32Array(OBSERVATION_FLOATS * working.length),
      curvatures: new Float32Array(2 * model.atoms.count),
    });
    return new DataTerm(crystal, topology, working, factors, sharpenings(split), resident);
  }

  /** For the preconditioner. */
  get curvatures(): DeviceArray<'f32'> {
    return this.arrays.curvatures;
  }

  /** Sets the blur for a macro-cycle that starts from these parameters. It allows the sharpest atom to sharpen. */
  sampleFor(parameters: Float64Array, purpose: Purpose): void {
    let least = Infinity;
    for (let i = 0; i < this.sharpening.length; i++)
      least = Math.min(least, 0.8 * bOfParameter(parameters[4 * i + 3]) - this.sharpening[i]);
    const { alias, tail } = ACCURACY[(this.purpose = purpose)];
    this.sampling = samplingFor(this.crystal.data.dMin, RATE, Math.max(least, 0), alias, tail);
  }

  private scatterersIn({ positions, bFactors }: Workspace): Inputs<typeof SCATTERER_TYPES> {
    const { occupancy, element, u } = this.arrays;
    return { xyz: positions, b: bFactors, occupancy, element, u, formFactors: this.factors[this.purpose] };
  }

  /** Draws the solvent around the atoms as last placed in `space`, for every workspace to use. */
  async drawMask(space: Workspace): Promise<void> {
    const { crystal } = this;
    crystal.runtime.free(this.fMask);
    this.fMask = (await crystal.maskFactors(space.positions, this.arrays.radii, maskSpacing(crystal.data))).fMask;
  }

  /** Scales the atoms as last placed in a workspace, with the mask last drawn. */
  async fit(atoms: Workspace, start?: Scale): Promise<Fit> {
    const { runtime, data } = this.crystal;
    const arrays = await runtime.take(await this.scaled(atoms, start));
    const amplitudes = amplitudesOf(arrays.fModel);
    return { amplitudes, ...arrays, ...rFactors(data, amplitudes) };
  }

  /** The same for its R factors alone, which leaves most arrays on the backend. */
  async score(atoms: Workspace, start: Scale): Promise<Score> {
    const { runtime, data } = this.crystal;
    const { scale, ...arrays } = await this.scaled(atoms, start);
    const fModel = await runtime.read(arrays.fModel);
    runtime.free(arrays);
    return { scale, ...rFactors(data, amplitudesOf(fModel)) };
  }

  private async scaled(
    atoms: Workspace,
    start?: Scale,
  ): Promise<Record<'fCalc' | 'fModel' | 'kOverall' | 'kMask', DeviceArray<'f32'>> & { scale: Scale }> {
    const { crystal, grid, sampling } = this;
    const { runtime, data, symmetry, hkl } = crystal;
    const scatterers = this.scatterersIn(atoms);
    const made = await runtime.call(
      atomFactorsEngine,
      { grid, symmetry, sampling, dMin: data.dMin },
      { ...scatterers, hkl },
    );
    const factors = { ...made, fMask: this.fMask! };
    const scale = await fitScale(crystal, factors, { start });
    return { scale, ...made, ...(await applyScale(crystal, factors, scale)) };
  }

  /** D and Σ, from the free set where that is large enough. */
  errorsOf({ amplitudes }: Fit): ErrorModel {
    return fitSigmaA(this.crystal.data, amplitudes);
  }

  /** The likelihood's table, and the information about F_calc in each shell. */
  private observationsOf(
    { amplitudes, kOverall, kMask }: Fit,
    { d, variance }: ErrorModel,
    fMask: Float32Array,
  ): { observations: Float32Array; information: Float64Array } {
    const { working, places, inflation } = this;
    const { fObs, sigma, centric, epsilon, s2, dMin } = this.crystal.data;
    const observations = new Float32Array(OBSERVATION_FLOATS * working.length);
    const information = new Float64Array(SHELLS);
    for (let r = 0; r < places.length; r++) {
      if (places[r] < 0) continue;
      let at = OBSERVATION_FLOATS * places[r];
      const scale = d[r] * kOverall[r];
      // Σ already holds a typical error of measurement, so only a worse one counts.
      const spread = Math.max(variance[r], (2 - centric[r]) * square(sigma[r])) * inflation[r];
      observations[at++] = scale * kMask[r] * fMask[2 * r];
      observations[at++] = scale * kMask[r] * fMask[2 * r + 1];
      observations[at++] = fObs[r];
      observations[at++] = scale;
      observations[at++] = spread;
      observations[at] = centric[r];
      // Fisher's information about F_calc. A reflection much weaker than its error holds little.
      const signal = square(d[r] * amplitudes[r]);
      information[Math.min(SHELLS - 1, Math.floor(SHELLS * s2[r] * dMin * dMin))] +=
        (scale * scale * epsilon[r] * signal) / (spread * (signal + spread));
    }
    return { observations, information };
  }

  /** Fixes the likelihood for a macro-cycle. Gives a typical atom's curvature in position. */
  async hold(fit: Fit, errors: ErrorModel, parameters: Float64Array): Promise<number> {
    const {
      runtime,
      data: { spaceGroup },
    } = this.crystal;
    const fMask = await runtime.read(this.fMask!);
    const { observations, information } = this.observationsOf(fit, errors, fMask);
    const copies = square(spaceGroup.operators.length) / spaceGroup.primitiveOperators;
    const curvatures = this.curvaturesOf(
      parameters,
      information.map((value) => copies * value),
    );
    this.held = { fMask, observations, curvatures };
    await Promise.all([
      runtime.write(this.arrays.observations, observations),
      runtime.write(this.arrays.curvatures, curvatures),
    ]);
    let total = 0;
    for (let i = 0; i < curvatures.length; i += 2) total += curvatures[i];
    return (2 * total) / curvatures.length;
  }

  /** Takes over the macro-cycle that the same term on another device holds. */
  async follow({ sampling, purpose, held }: DataTerm): Promise<void> {
    const { runtime } = this.crystal;
    [this.sampling, this.purpose] = [sampling, purpose];
    runtime.free(this.fMask);
    [this.fMask] = await Promise.all([
      runtime.upload('f32', held!.fMask),
      runtime.write(this.arrays.observations, held!.observations),
      runtime.write(this.arrays.curvatures, held!.curvatures),
    ]);
  }

  /** The diagonal of the expected Hessian, as if atoms did not overlap: in position, and in B's parameter. */
  private curvaturesOf(parameters: Float64Array, information: Float64Array): Float32Array {
    const { occupancy, count } = this.topology.model.atoms;
    const element = formFactorRows(this.topology.model.atoms.element, this.crystal.data.radiation);
    const s2 = range(SHELLS).map((shell) => (shell + 0.5) / (SHELLS * square(this.crystal.data.dMin)));
    const step = (MOST_PARAMETER - LEAST_PARAMETER) / PARAMETER_STEPS;
    const bs = range(PARAMETER_STEPS + 2).map((k) => bOfParameter(LEAST_PARAMETER + k * step));
    const falls = bs.map((b) => s2.map((x) => exp((-b * x) / 2)));
    const tableOf = (row: number): number[] => {
      const weights = s2.map((x, shell) => information[shell] * square(formFactorAt(this.factors.final, row, x)));
      return bs.flatMap((b, k) => [
        sum(s2.map((x, shell) => weights[shell] * falls[k][shell] * x)) * ((4 * Math.PI * Math.PI) / 3),
        sum(s2.map((x, shell) => weights[shell] * falls[k][shell] * x * x)) * square(bPerParameter(b) / 4),
      ]);
    };
    const tables = new Map([...new Set(element)].map((row) => [row, tableOf(row)]));
    const curvatures = new Float32Array(2 * count);
    for (let i = 0; i < count; i++) {
      const table = tables.get(element[i])!;
      const place = Math.min(Math.max((parameters[4 * i + 3] - LEAST_PARAMETER) / step, 0), PARAMETER_STEPS);
      const k = Math.floor(place);
      for (let which = 0; which < 2; which++) {
        const low = table[2 * k + which];
        curvatures[2 * i + which] = square(occupancy[i]) * (low + (place - k) * (table[2 * k + 2 + which] - low));
      }
    }
    return curvatures;
  }

  /** −ln L of the atoms as last placed in `space`. It adds `weight` times the gradient to `space.atomGradient`. */
  async target(space: Workspace, weight: number): Promise<number> {
    const { crystal, grid, sampling } = this;
    const params = { grid, symmetry: crystal.symmetry, sampling, dMin: crystal.data.dMin, weight };
    const inputs = { ...this.arrays, ...this.scatterersIn(space), atomGradient: space.atomGradient };
    return (await crystal.runtime.call(likelihoodEngine, params, inputs)).target;
  }

  free(): void {
    this.crystal.runtime.free(this.arrays, this.fMask);
  }
}
