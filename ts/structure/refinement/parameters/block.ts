// What a refinement moves beside positions and B: a block of parameters, which `AtomParameters` joins to the others.
import type { Workspace } from '../parts.js';
import type { Weights } from '../result-schemas.js';

/** For each refined atom: how stiffly the data hold it, at a weight of 1. */
export interface AtomCurvatures {
  /** In the parameter of B, which is near ln B. */
  relativeB: Float32Array;
  /** In B itself, in 1/Å⁴. */
  b: Float32Array;
  occupancy: Float32Array;
}

export interface BlockGradient {
  /** Of the block's own restraints. */
  energy: number;
  gradient: ArrayLike<number>;
}

/** `own` is the block's part of the parameters. Like the other parts, a block queues its requests before it first waits. */
export interface ParameterBlock extends Disposable {
  readonly start: Float64Array;
  /** Completes the workspace's atoms, whose positions and B are placed already. */
  place(space: Workspace, own: Float64Array): Promise<unknown>;
  /** It may add to the workspace's `atomGradient`, which is collected afterwards. */
  gradient(space: Workspace, own: Float64Array, weights: Weights): Promise<BlockGradient>;
  /** Fixes the data's part of the preconditioner for a macro-cycle. */
  hold(own: Float64Array, curvatures: AtomCurvatures): void;
  /** Multiplies `vector` in place by a guess at the inverse Hessian. */
  precondition(space: Workspace, vector: Float32Array, dataWeight: number): void;
  /** Lowers each atom's B in `b` to that along its sharpest direction. */
  sharpen?(own: Float64Array, b: Float64Array): void;
  /** Brings the parameters back, in place, to what is physically possible. */
  constrain?(own: Float64Array): void;
}
