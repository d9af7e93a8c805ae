// Each atom's own anisotropy. kernels/structure/refinement/anisotropy.cpp defines its five parameters and their restraints.
import { range, square } from '../../../numeric/linalg.js';
import { type Atoms, isAnisotropic } from '../../model.js';
import { Restraints, B_WEIGHTS } from '../../restraints/restraints.js';
import { traceOf, withEigenvalues } from '../../tensors.js';
import { placeEllipsoidsEngine, collectEllipsoidsEngine, ELLIPSOID_FLOATS } from '../engines.js';
import type { Workspace } from '../parts.js';
import type { Weights } from '../result-schemas.js';
import type { ParameterBlock, BlockGradient, AtomCurvatures } from './block.js';

const PER_ATOM = 5;
const ROOT_TWO = Math.sqrt(2);
const ROOT_SIX = Math.sqrt(6);

/**
 * The first two multiply the weights of similarity in B, for the difference in shape and for that along a bond. The third
 * is 1/σ² of a shape's own parameters. All three are multiplied by the weight on B.
 */
const RESTRAINTS = { similarity: 4, rigidity: 4, sphericity: 20 };
/** A displacement's change in shape tells on the data this share as much as the same change in its size. */
const SHAPE_CURVATURE = 8 / 15;
/** Neighbours tend to change together, so only this share of the restraints' diagonal resists a step. */
const RESISTING_SHARE = 0.5;
const DAMPING = 4;
/** An axis of the starting ellipsoid is at least this share of their mean. */
const LEAST_AXIS = 0.1;

/** The inverse of the kernel's map: I + A is the root of U, scaled to a trace of 3. */
function parametersOf(atoms: Atoms, atom: number): number[] {
  if (!isAnisotropic(atoms, atom)) return [0, 0, 0, 0, 0];
  const tensor = atoms.u!.subarray(6 * atom, 6 * atom + 6);
  const least = (LEAST_AXIS * Math.abs(traceOf(tensor))) / 3;
  const [xx, yy, zz, xy, xz, yz] = withEigenvalues(tensor, (value) => Math.sqrt(Math.max(value, least)));
  const coordinates = [
    (xx - yy) / ROOT_TWO,
    (xx + yy - 2 * zz) / ROOT_SIX,
    ROOT_TWO * xy,
    ROOT_TWO * xz,
    ROOT_TWO * yz,
  ];
  return coordinates.map((value) => (3 * value) / (xx + yy + zz));
}

export class Ellipsoids implements ParameterBlock {
  readonly start: Float64Array;
  private curvatures: Float32Array = new Float32Array(0);
  /** What the last gradient in each workspace found: its slopes and the restraints' stiffness. */
  private readonly found = new WeakMap<Workspace, Float32Array>();

  constructor(private readonly restraints: Restraints) {
    const { atoms } = restraints.topology.model;
    this.start = Float64Array.from(
      range(atoms.count).flatMap((atom) => (this.isFree(atom) ? parametersOf(atoms, atom) : [0, 0, 0, 0, 0])),
    );
  }

  /** An atom on a symmetry element stays a sphere, which has every symmetry. */
  private isFree(atom: number): boolean {
    return this.restraints.topology.arrays.sites[atom] === 0;
  }

  place(space: Workspace, shapes: Float64Array): Promise<unknown> {
    return this.restraints.runtime.call(placeEllipsoidsEngine, {}, { ...space, shapes });
  }

  async gradient(space: Workspace, shapes: Float64Array, { bWeight }: Weights): Promise<BlockGradient> {
    const { runtime, contacts, refined } = this.restraints;
    const params = {
      similarity: bWeight * RESTRAINTS.similarity,
      rigidity: bWeight * RESTRAINTS.rigidity,
      sphericity: bWeight * RESTRAINTS.sphericity,
      leastRigid: (B_WEIGHTS[1] + B_WEIGHTS[2]) / 2,
    };
    const [{ energy }, found] = await Promise.all([
      runtime.call(collectEllipsoidsEngine, params, { ...contacts!, ...space, shapes }),
      runtime.read(space.ellipsoidGradient),
    ]);
    this.found.set(space, found);
    const gradient = new Float32Array(PER_ATOM * refined);
    for (let atom = 0; atom < refined; atom++)
      for (let p = 0; p < PER_ATOM; p++) gradient[PER_ATOM * atom + p] = found[ELLIPSOID_FLOATS * atom + p];
    return { energy, gradient };
  }

  hold(_: Float64Array, { relativeB }: AtomCurvatures): void {
    this.curvatures = relativeB;
  }

  precondition(space: Workspace, vector: Float32Array, dataWeight: number): void {
    const found = this.found.get(space)!;
    this.curvatures.forEach((curvature, atom) => {
      const stiffness = RESISTING_SHARE * found[ELLIPSOID_FLOATS * atom + PER_ATOM];
      const factor = Number(this.isFree(atom)) / (dataWeight * SHAPE_CURVATURE * curvature + stiffness + DAMPING);
      for (let at = PER_ATOM * atom; at < PER_ATOM * (atom + 1); at++) vector[at] *= factor;
    });
  }

  /** No eigenvalue of A is below −√(2/3)·|A|. */
  sharpen(shapes: Float64Array, b: Float64Array): void {
    for (let atom = 0; atom < b.length; atom++) {
      let squares = 0;
      for (let at = PER_ATOM * atom; at < PER_ATOM * (atom + 1); at++) squares += shapes[at] * shapes[at];
      b[atom] *= square(Math.max(0, 1 - Math.sqrt((2 * squares) / 3))) / (1 + squares / 3);
    }
  }

  [Symbol.dispose](): void {}
}
