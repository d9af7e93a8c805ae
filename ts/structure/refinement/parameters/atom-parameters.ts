// The parametrisation: every atom's position and B, and after them the blocks that a refinement has chosen.
import { range, sum } from '../../../numeric/linalg.js';
import type { TlsSelection, Model } from '../../model.js';
import { Restraints, uploadAll } from '../../restraints/restraints.js';
import { sharpenings, splitDisplacements } from '../../scatterers.js';
import { tlsOwners } from '../../tls.js';
import { SHAPE_SLOPES, ELLIPSOID_FLOATS } from '../engines.js';
import type { Placed, Parametrisation, Workspace, Information, StructureFactors } from '../parts.js';
import type { Weights } from '../result-schemas.js';
import type { ParameterBlock } from './block.js';
import { Ellipsoids } from './ellipsoids.js';
import { Occupancies } from './occupancies.js';
import { occupancySets } from './occupancy-sets.js';
import {
  PositionsAndB,
  positionsOfParameters,
  bOfParameters,
  addToB,
  atomCurvatures,
  OVERLAP,
} from './positions-and-b.js';
import { RigidMotions } from './rigid-motions.js';

/** `isotropic` and `group` hold any anisotropy that atoms outside TLS groups have. */
export type DisplacementModel = 'anisotropic' | 'isotropic' | 'group';

export interface Freedoms {
  displacements: DisplacementModel;
  /** The selections of each TLS group. */
  tlsGroups: readonly TlsSelection[][];
  occupancies: boolean;
}

/** Within one macro-cycle an atom's B may fall to this share. */
const B_FALL = 0.8;
const MAIN_CHAIN = /^(N|CA|C|O|OXT|P|OP\d|O\dP|[CO]\d['*])$/;

/** Each residue's main chain, and the rest of it. */
function groupsOfB({ atoms, residues }: Model): number[][] {
  return residues.flatMap(({ first, end, hetero }) => {
    const own = range(end - first).map((n) => first + n);
    const isMain = (atom: number): boolean => !hetero && MAIN_CHAIN.test(atoms.name[atom]);
    return [own.filter(isMain), own.filter((atom) => !isMain(atom))].filter(({ length }) => length > 1);
  });
}

/** What the atoms start from in every workspace. */
interface Held {
  occupancy: Float64Array;
  u: Float32Array;
  /** 1 for each atom whose anisotropy or occupancy is refined. */
  detailed: Uint8Array;
}

export class AtomParameters implements Parametrisation {
  readonly start: Float64Array;
  /** In ångströms along an axis, in Å² of TLS, or in the parameter of a B, a shape or an occupancy. */
  readonly longestStep = 0.5;
  /** Where the parameters of positions and B end, and then those of each block. */
  private readonly ends: number[];
  /** For each refined atom, how far its held anisotropy makes it sharper than its B. */
  private readonly sharpening: Float64Array;

  private constructor(
    private readonly restraints: Restraints,
    private readonly base: PositionsAndB,
    private readonly blocks: readonly ParameterBlock[],
    private readonly held: Held,
  ) {
    const starts = [base, ...blocks].map(({ start }) => start);
    this.ends = starts.map((_, n) => sum(starts.slice(0, n + 1).map(({ length }) => length)));
    this.start = new Float64Array(this.ends.at(-1)!);
    starts.forEach((start, n) => this.start.set(start, this.ends[n] - start.length));
    this.sharpening = sharpenings({ b: new Float64Array(restraints.refined), u: held.u });
  }

  /** Hydrogens that do not scatter have no occupancy, and only repel. */
  static async open(restraints: Restraints, freedoms: Freedoms, hydrogensScatter: boolean): Promise<AtomParameters> {
    const { runtime, topology, atoms: count, refined } = restraints;
    const { model, hydrogens } = topology;
    const { displacements } = freedoms;
    const isAnisotropic = displacements === 'anisotropic';
    const owners = tlsOwners(model, freedoms.tlsGroups)!;
    const isShaped = (atom: number): boolean => atom < refined && (isAnisotropic || owners[atom] >= 0);
    const detailed = new Uint8Array(count).map((_, atom) => Number(isShaped(atom)));
    const { u } = splitDisplacements(model.atoms);
    const held = {
      occupancy: new Float64Array(count),
      u: new Float32Array(u.length || detailed.includes(1) ? 6 * count : 0),
      detailed,
    };
    held.u.set(u.map((element, at) => (detailed[Math.floor(at / 6)] ? 0 : element)));
    held.occupancy.set(model.atoms.occupancy);
    if (hydrogensScatter) held.occupancy.set(hydrogens.occupancy, refined);

    const blocks: ParameterBlock[] = [];
    const motions = freedoms.tlsGroups.length ? await RigidMotions.open(restraints, freedoms.tlsGroups) : undefined;
    if (motions) blocks.push(motions);
    if (isAnisotropic) blocks.push(new Ellipsoids(restraints));
    const sets = freedoms.occupancies ? occupancySets(topology, hydrogensScatter) : [];
    if (sets.length) blocks.push(new Occupancies(runtime, sets, held.occupancy));
    for (const atom of sets.flatMap(({ groups }) => groups.flat())) held.detailed[atom] = 1;

    const b = motions?.residualB(model.atoms.b) ?? model.atoms.b;
    const base = await PositionsAndB.open(restraints, b, displacements === 'group' ? groupsOfB(model) : []);
    return new AtomParameters(restraints, base, blocks, held);
  }

  private blockOf<Block>(kind: { prototype: Block }): Block | undefined {
    return this.blocks.find((block) => Object.getPrototypeOf(block) === kind.prototype) as Block | undefined;
  }

  /** The part of a vector for positions and B, or that of a block. */
  private partOf<Values extends Float64Array | Float32Array>(values: Values, block?: ParameterBlock): Values {
    const n = block ? this.blocks.indexOf(block) + 1 : 0;
    return values.subarray(this.ends[n - 1] ?? 0, this.ends[n]) as Values;
  }

  async workspace(): Promise<Workspace> {
    const { runtime, atoms, refined } = this.restraints;
    const lengthFor = (length: number, ...users: unknown[]): number => (users.some(Boolean) ? length : 0);
    const ellipsoids = this.blockOf(Ellipsoids);
    const motions = this.blockOf(RigidMotions);
    const [ofBase, ofRestraints, held, totalB, shapeGradient, occupancyGradient, ellipsoidGradient] = await Promise.all(
      [
        this.base.workingArrays(),
        this.restraints.workingArrays(),
        uploadAll(runtime, this.held),
        runtime.allocate('f64', lengthFor(atoms, motions)),
        runtime.allocate('f32', lengthFor(SHAPE_SLOPES * atoms, motions, ellipsoids)),
        runtime.allocate('f32', lengthFor(atoms, this.blockOf(Occupancies))),
        runtime.allocate('f32', lengthFor(ELLIPSOID_FLOATS * refined, ellipsoids)),
      ],
    );
    return { ...ofBase, ...ofRestraints, ...held, totalB, shapeGradient, occupancyGradient, ellipsoidGradient };
  }

  place(space: Workspace, parameters: Float64Array): Promise<unknown> {
    return Promise.all([
      this.base.place(space, this.partOf(parameters)),
      ...this.blocks.map((block) => block.place(space, this.partOf(parameters, block))),
    ]);
  }

  async gradient(
    space: Workspace,
    parameters: Float64Array,
    weights: Weights,
  ): Promise<{ energy: number; gradient: Float32Array }> {
    const [ofBlocks, ofBase] = await Promise.all([
      Promise.all(this.blocks.map((block) => block.gradient(space, this.partOf(parameters, block), weights))),
      this.base.gradient(space),
    ]);
    const gradient = new Float32Array(parameters.length);
    gradient.set(ofBase);
    ofBlocks.forEach((found, n) => gradient.set(found.gradient, this.ends[n]));
    return { energy: sum(ofBlocks.map(({ energy }) => energy)), gradient };
  }

  positions(parameters: Float64Array): Float64Array {
    return positionsOfParameters(this.partOf(parameters));
  }

  constrained(parameters: Float64Array): Float64Array {
    const copy = parameters.slice();
    for (const block of this.blocks) block.constrain?.(this.partOf(copy, block));
    return copy;
  }

  sharpestB(parameters: Float64Array): number {
    const b = bOfParameters(this.partOf(parameters)).map((own, atom) => B_FALL * own - this.sharpening[atom]);
    for (const block of this.blocks) block.sharpen?.(this.partOf(parameters, block), b);
    return Math.max(
      b.reduce((least, value) => Math.min(least, value), Infinity),
      0,
    );
  }

  withAddedB(parameters: Float64Array, added: number): Float64Array {
    const shifted = parameters.slice();
    addToB(this.partOf(shifted), added);
    return shifted;
  }

  curvatures(parameters: Float64Array, information: Information, factors: StructureFactors): Float32Array {
    return this.base.curvatures(this.partOf(parameters), information, factors);
  }

  hold(parameters: Float64Array, curvatures: Float32Array): Promise<unknown> {
    const ofAtoms = atomCurvatures(this.partOf(parameters), curvatures);
    for (const block of this.blocks) block.hold(this.partOf(parameters, block), ofAtoms);
    return this.base.hold(curvatures);
  }

  async precondition(space: Workspace, vector: Float32Array, weights: Weights): Promise<Float32Array> {
    const product = vector.slice();
    product.set(await this.base.precondition(space, this.partOf(product), weights));
    for (const block of this.blocks) block.precondition(space, this.partOf(product, block), OVERLAP * weights.weight);
    return product;
  }

  async read(space: Workspace, parameters: Float64Array): Promise<Placed> {
    const { runtime } = this.restraints;
    const motions = this.blockOf(RigidMotions);
    const [xyz, own, totalB, u, occupancy] = await Promise.all([
      runtime.read(space.positions),
      runtime.read(space.bFactors),
      runtime.read(space.totalB),
      runtime.read(space.u),
      runtime.read(space.occupancy),
    ]);
    if (motions) return { xyz, b: totalB, u, occupancy, tls: motions.describe(this.partOf(parameters, motions), own) };
    // Atoms with shapes of their own no longer follow any groups.
    return {
      xyz,
      b: own,
      u,
      occupancy,
      tls: this.blockOf(Ellipsoids) ? undefined : this.restraints.topology.model.tls,
    };
  }

  [Symbol.dispose](): void {
    for (const part of [this.base, ...this.blocks]) part[Symbol.dispose]();
  }
}
