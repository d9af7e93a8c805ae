// The TLS tensors of rigid groups (kernels/structure/refinement/tls.cpp), which add to their atoms' own B.
//
// Any isotropic part could as well be in T or in the atoms. While refining, a group's atoms keep its mean B, so that the
// restraints on them are as strong as without TLS.
import { sum, square, thinned, range, indicesWhere } from '../../../numeric/linalg.js';
import { type Matrix, inner, solvePositive, cholesky, solveFactored } from '../../../numeric/matrix.js';
import { type Vec3, scale, subtract, add, norm, DEGREE, matrixOf } from '../../../numeric/vec3.js';
import type { DeviceArray } from '../../../runtime/device-array.js';
import { type TlsSelection, type Atoms, positionOf, isAnisotropic, type TlsGroup } from '../../model.js';
import { Restraints, uploadAll } from '../../restraints/restraints.js';
import { B_PER_U } from '../../scatterers.js';
import { traceOf, withEigenvalues, matrixOfTensor, leastExcess } from '../../tensors.js';
import { rigidDisplacement, tlsOwners } from '../../tls.js';
import { TLS_PARAMETERS, placeTlsEngine, collectTlsEngine } from '../engines.js';
import type { Workspace } from '../parts.js';
import type { ParameterBlock, BlockGradient, AtomCurvatures } from './block.js';

/** The normal equations are summed over about this many of a group's atoms. */
const SAMPLED_ATOMS = 200;
/** A start from anisotropic atoms follows their shapes, and one from isotropic atoms their B. */
const SHAPE_WEIGHT = { anisotropic: 1000, isotropic: 0.05 };
/** Each parameter is held by this share of the mean curvature. The trace of S needs it, as it has no effect. */
const RIDGE = 1e-4;
const DAMPING = 10;
/** The mean B is held by this many times the mean curvature. */
const GAUGE = 1e3;
/** In Å². When the groups are written out, T takes all of the atoms' own B but this. */
const LEAST_RESIDUAL_B = 2;

interface Group {
  selections: TlsSelection[];
  members: number[];
  origin: Vec3;
  /** In ångströms: the unit of lengths in L and S. */
  radius: number;
  sampled: number[];
  /** For each sampled atom and parameter, the tensor that it gives. */
  basis: Float64Array;
  /** The mean isotropic U that each parameter gives. */
  meanSize: number[];
}

function leverOf(atoms: Atoms, { origin, radius }: Pick<Group, 'origin' | 'radius'>, atom: number): Vec3 {
  return scale(subtract(positionOf(atoms, atom), origin), 1 / radius);
}

function groupOf(atoms: Atoms, selections: TlsSelection[], members: number[]): Group {
  const positions = members.map((atom) => positionOf(atoms, atom));
  const origin = scale(positions.reduce(add), 1 / members.length);
  const radius = Math.max(1, Math.sqrt(sum(positions.map((x) => square(norm(subtract(x, origin))))) / members.length));
  const sampled = thinned(members, SAMPLED_ATOMS);
  const units = range(TLS_PARAMETERS).map((p) => range(TLS_PARAMETERS).map((q) => Number(p === q)));
  const basis = new Float64Array(6 * TLS_PARAMETERS * sampled.length);
  const meanSize = units.map(() => 0);
  sampled.forEach((atom, n) => {
    const lever = leverOf(atoms, { origin, radius }, atom);
    units.forEach((unitVector, p) => {
      const tensor = rigidDisplacement(unitVector, lever);
      basis.set(tensor, 6 * (TLS_PARAMETERS * n + p));
      meanSize[p] += traceOf(tensor) / (3 * sampled.length);
    });
  });
  return { selections, members, origin, radius, sampled, basis, meanSize };
}

/** Of two tensors: the product of their sizes, and `shape` times that of the rest. The data give it a `shape` of 1. */
function overlap(a: ArrayLike<number>, i: number, b: ArrayLike<number>, j: number, shape: number): number {
  const sizes = ((a[i] + a[i + 1] + a[i + 2]) * (b[j] + b[j + 1] + b[j + 2])) / 9;
  const diagonal = a[i] * b[j] + a[i + 1] * b[j + 1] + a[i + 2] * b[j + 2];
  const whole = diagonal + 2 * (a[i + 3] * b[j + 3] + a[i + 4] * b[j + 4] + a[i + 5] * b[j + 5]);
  return sizes + ((2 * shape) / 15) * (whole - 3 * sizes);
}

/** With a ridge. `weights` are for the sampled atoms. */
function normalMatrix({ basis }: Group, weights: readonly number[], shape: number, ridge: number): Matrix {
  const normal = range(TLS_PARAMETERS).map((p) =>
    range(TLS_PARAMETERS).map((q) => (p === q ? ridge * sum(weights) : 0)),
  );
  weights.forEach((weight, n) => {
    const first = 6 * TLS_PARAMETERS * n;
    for (let p = 0; p < TLS_PARAMETERS; p++)
      for (let q = 0; q <= p; q++) normal[p][q] += weight * overlap(basis, first + 6 * p, basis, first + 6 * q, shape);
  });
  return normal.map((line, p) => line.map((value, q) => (q > p ? normal[q][p] : value)));
}

/** A libration cannot be negative about any axis. The group's mean B is then handed back to its atoms. */
function constrainGroup({ meanSize }: Group, tensors: Float64Array): void {
  tensors.set(
    withEigenvalues(tensors.subarray(6, 12), (value) => Math.max(value, 0)),
    6,
  );
  const mean = inner(meanSize, tensors);
  for (let axis = 0; axis < 3; axis++) tensors[axis] -= mean;
}

/** By least squares, to the atoms' displacements. */
function fittedTensors(atoms: Atoms, group: Group): Float64Array {
  const { sampled, basis } = group;
  const isShaped = sampled.every((atom) => isAnisotropic(atoms, atom));
  const shape = isShaped ? SHAPE_WEIGHT.anisotropic : SHAPE_WEIGHT.isotropic;
  const weights = sampled.map((atom) => 1 / square(Math.max(atoms.b[atom], 5)));
  const right = range(TLS_PARAMETERS).map(() => 0);
  sampled.forEach((atom, n) => {
    const size = atoms.b[atom] / B_PER_U;
    const tensor = isShaped ? atoms.u!.subarray(6 * atom, 6 * atom + 6) : [size, size, size, 0, 0, 0];
    right.forEach((_, p) => (right[p] += weights[n] * overlap(basis, 6 * (TLS_PARAMETERS * n + p), tensor, 0, shape)));
  });
  const tensors =
    solvePositive(normalMatrix(group, weights, shape, RIDGE).flat(), right) ?? new Float64Array(TLS_PARAMETERS);
  constrainGroup(group, tensors);
  return tensors;
}

const partOf = <Values extends Float64Array | Float32Array>(own: Values, group: number): Values =>
  own.subarray(TLS_PARAMETERS * group, TLS_PARAMETERS * (group + 1)) as Values;

export class RigidMotions implements ParameterBlock {
  readonly start: Float64Array;
  /** The Cholesky factor of each group's curvature, at a weight of 1. */
  private factors: Matrix[] = [];

  private constructor(
    private readonly restraints: Restraints,
    private readonly groups: Group[],
    private readonly arrays: Record<'groupOf' | 'memberStarts' | 'members', DeviceArray<'i32'>> & {
      frames: DeviceArray<'f64'>;
    },
  ) {
    const { atoms } = restraints.topology.model;
    this.start = Float64Array.from(groups.flatMap((group) => [...fittedTensors(atoms, group)]));
  }

  static async open(restraints: Restraints, selections: readonly TlsSelection[][]): Promise<RigidMotions> {
    const { model } = restraints.topology;
    const owners = tlsOwners(model, selections)!;
    const groups = selections.map((own, n) =>
      groupOf(
        model.atoms,
        own,
        indicesWhere(owners.length, (atom) => owners[atom] === n),
      ),
    );
    const memberStarts = new Int32Array(groups.length + 1);
    groups.forEach(({ members }, n) => (memberStarts[n + 1] = memberStarts[n] + members.length));
    const arrays = await uploadAll(restraints.runtime, {
      groupOf: owners,
      memberStarts,
      members: Int32Array.from(groups.flatMap(({ members }) => members)),
      frames: Float64Array.from(groups.flatMap(({ origin, radius }) => [...origin, radius])),
    });
    return new RigidMotions(restraints, groups, arrays);
  }

  /** Visits what the groups give each of their atoms, where those started. */
  private forEachTensor(own: Float64Array, visit: (atom: number, tensor: number[]) => void): void {
    const { atoms } = this.restraints.topology.model;
    this.groups.forEach((group, n) => {
      const tensors = partOf(own, n);
      for (const atom of group.members) visit(atom, rigidDisplacement(tensors, leverOf(atoms, group, atom)));
    });
  }

  /** What the start leaves of each atom's B. */
  residualB(total: Float64Array): Float64Array {
    const b = total.slice();
    this.forEachTensor(this.start, (atom, tensor) => (b[atom] -= (B_PER_U * traceOf(tensor)) / 3));
    return b;
  }

  /** In the units of model files. `residual` is the atoms' own B. */
  describe(own: Float64Array, residual: Float64Array): TlsGroup[] {
    return this.groups.map(({ selections, members, origin, radius }, n) => {
      const tensors = partOf(own, n);
      const shared =
        (members.reduce((least, atom) => Math.min(least, residual[atom]), Infinity) - LEAST_RESIDUAL_B) / B_PER_U;
      const perDegree = 1 / (radius * DEGREE);
      return {
        selections,
        origin,
        t: matrixOfTensor(range(6).map((e) => tensors[e] + (e < 3 ? shared : 0))),
        l: matrixOfTensor(range(6).map((e) => tensors[6 + e] * square(perDegree))),
        s: matrixOf((e) => tensors[12 + e] * perDegree),
      };
    });
  }

  place(space: Workspace, tensors: Float64Array): Promise<unknown> {
    const { runtime, arrays } = this.restraints;
    return runtime.call(placeTlsEngine, {}, { ...arrays, ...this.arrays, ...space, tensors });
  }

  async gradient(space: Workspace, tensors: Float64Array): Promise<BlockGradient> {
    const { runtime, arrays } = this.restraints;
    const { slopes } = await runtime.call(collectTlsEngine, {}, { ...arrays, ...this.arrays, ...space, tensors });
    return { energy: 0, gradient: slopes };
  }

  hold(_: Float64Array, { b }: AtomCurvatures): void {
    this.factors = this.groups.map((group) => {
      const { sampled, members, meanSize } = group;
      const weights = sampled.map(
        (atom) => (square(B_PER_U) * b[atom] * members.length) / sampled.length + DAMPING / sampled.length,
      );
      const gauge = GAUGE * sum(weights);
      const normal = normalMatrix(group, weights, 1, 10 * RIDGE);
      return cholesky(normal.map((line, p) => line.map((value, q) => value + gauge * meanSize[p] * meanSize[q])))!;
    });
  }

  precondition(_: Workspace, vector: Float32Array, dataWeight: number): void {
    this.factors.forEach((factor, n) => {
      const part = partOf(vector, n);
      part.set(solveFactored(factor, part).map((value) => value / dataWeight));
    });
  }

  sharpen(own: Float64Array, b: Float64Array): void {
    this.forEachTensor(own, (atom, tensor) => (b[atom] += B_PER_U * (traceOf(tensor) / 3 + leastExcess(tensor))));
  }

  constrain(own: Float64Array): void {
    this.groups.forEach((group, n) => constrainGroup(group, partOf(own, n)));
  }

  [Symbol.dispose](): void {
    this.restraints.runtime.free(this.arrays);
  }
}
