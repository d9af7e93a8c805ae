// The three parts of a refinement, which the macro-cycles (cycles.ts) know only by these interfaces.
//
//   parameters ─ Parametrisation → atoms ─ StructureFactors → F_calc ─ Target → −ln L
//
// Gradients flow back the same way, and the restraints add theirs at the atoms. Each part lives on one device. Its
// methods queue their requests before they first wait, so that calls made together travel in one message.
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Inputs } from '../../runtime/engine.js';
import type { Grid, SCATTERER_TYPES, Sampling, SymmetryParams } from '../engines.js';
import type { TlsGroup } from '../model.js';
import type { AtomArrays, RestraintArrays } from '../restraints/restraints.js';
import type { RFactors, Scale } from '../result-schemas.js';
import type { Scaled } from '../scale.js';
import type { Weights } from './result-schemas.js';

/** The arrays that one minimiser works in, so that several weight trials can run side by side. */
export interface Workspace extends AtomArrays, RestraintArrays {
  parameters: DeviceArray<'f64'>;
  /** The target's derivative by each parameter. */
  gradient: DeviceArray<'f32'>;
  /** The preconditioner works on this in place. */
  vector: DeviceArray<'f32'>;
  /** Empty unless atoms have shapes of their own. */
  ellipsoidGradient: DeviceArray<'f32'>;
}

/** Fisher's information about F_calc, summed over the whole of reciprocal space in shells. */
export interface Information {
  /** Each shell's middle 1/d². */
  s2: number[];
  totals: Float64Array;
}

/** Of all atoms, as the engines order them. */
export interface Placed {
  xyz: Float64Array;
  /** The equivalent isotropic B, and the rest of U, which is empty if all atoms are isotropic. */
  b: Float64Array;
  u: Float32Array;
  occupancy: Float64Array;
  tls?: TlsGroup[];
}

/** What the minimiser moves. It gives atoms, and takes their gradients back. */
export interface Parametrisation extends Disposable {
  /** The parameters of the starting model. */
  readonly start: Float64Array;
  /** One step changes no parameter by more than this. */
  readonly longestStep: number;
  workspace(): Promise<Workspace>;
  /** Fills the workspace's atoms. `parameters` must not change until this resolves. */
  place(space: Workspace, parameters: Float64Array): Promise<unknown>;
  /** The derivatives by the parameters, from those by the workspace's atoms, with the energy of any restraints of its own. */
  gradient(
    space: Workspace,
    parameters: Float64Array,
    weights: Weights,
  ): Promise<{ energy: number; gradient: Float32Array }>;
  /** The atoms in the workspace, which these parameters were last placed in. */
  read(space: Workspace, parameters: Float64Array): Promise<Placed>;
  /** Of the refined atoms. It needs no device. */
  positions(parameters: Float64Array): Float64Array;
  /** The nearest parameters that are physically possible. */
  constrained(parameters: Float64Array): Float64Array;
  /** In Å². Within a macro-cycle from these parameters, no atom should get sharper than this along any direction. */
  sharpestB(parameters: Float64Array): number;
  /** The parameters with `b` added to every atom's B. */
  withAddedB(parameters: Float64Array, b: number): Float64Array;
  /** How stiffly the data hold the parameters, in the form that `hold` takes. It needs no device. */
  curvatures(parameters: Float64Array, information: Information, factors: StructureFactors): Float32Array;
  /** Fixes the data's part of the preconditioner for a macro-cycle. */
  hold(parameters: Float64Array, curvatures: Float32Array): Promise<unknown>;
  /** Multiplies by a guess at the inverse Hessian of the data and the restraints, as last evaluated in `space`. */
  precondition(space: Workspace, vector: Float32Array, weights: Weights): Promise<Float32Array>;
}

/** While minimising, F_calc need only be good to about 1%. */
export type Accuracy = 'minimising' | 'final';

/** A pair of floats for each reflection. */
export interface AtomsAndSolvent {
  fCalc: DeviceArray<'f32'>;
  fMask: DeviceArray<'f32'>;
}

/** With a weight and the reflections, this is `REFINED_FACTORS`, the part that every target's engine takes. */
export interface FactorRequest {
  params: { grid: Grid; symmetry: SymmetryParams; sampling: Sampling; dMin: number };
  inputs: Inputs<typeof SCATTERER_TYPES> &
    Pick<AtomArrays, 'atomGradient' | 'detailed' | 'shapeGradient' | 'occupancyGradient'>;
}

/** How atoms and the solvent around them scatter one kind of radiation. */
export interface StructureFactors extends Disposable {
  /** The form factor or scattering length of an element, at 1/d² = `s2`. */
  formFactor(element: string, s2: number): number;
  /** Sets how finely atoms are sampled from now on. */
  sample(sharpestB: number, accuracy: Accuracy): void;
  /** Draws the solvent around these atoms. It stays there, for every workspace, until it is drawn again. */
  drawSolvent(atoms: AtomArrays): Promise<void>;
  /** The solvent's F_mask. With `holdSolvent`, it passes to another device. */
  readSolvent(): Promise<Float32Array>;
  holdSolvent(fMask: Float32Array): Promise<void>;
  /** For every reflection. `fCalc` is the caller's to free. */
  of(atoms: AtomArrays): Promise<AtomsAndSolvent>;
  /** For a target's engine, which runs the transforms both ways within its own call. */
  request(atoms: AtomArrays): FactorRequest;
}

/** A model scaled to the data. */
export interface Fit extends Scaled {
  /** For each reflection, the factors in F_model = kOverall·(F_calc + kMask·F_mask). */
  kOverall: Float32Array;
  kMask: Float32Array;
}

export type Score = RFactors & Pick<Fit, 'scale'>;

/** What a macro-cycle expects of the observations, given the model's scale and errors at its start. */
export interface Expectation {
  /** In the form that the target's `hold` takes. */
  table: Float32Array;
  information: Information;
}

/** How structure factors are compared with the observations. */
export interface Target extends Disposable {
  /** Scales the structure factors to the data, and frees `fCalc`. */
  fit(factors: AtomsAndSolvent, start?: Scale): Promise<Fit>;
  /** The same for the R factors alone, which reads less from the device. */
  score(factors: AtomsAndSolvent, start: Scale): Promise<Score>;
  /** Estimates the errors of a fitted model. It needs no device. */
  expect(fit: Fit, fMask: Float32Array): Expectation;
  /** Fixes the likelihood for a macro-cycle. */
  hold(table: Float32Array): Promise<unknown>;
  /** −ln L of the working set. It adds `weight` times the gradient to the request's `atomGradient`. */
  evaluate(request: FactorRequest, weight: number): Promise<number>;
}
