// The parametrisation by each atom's x, y, z and isotropic B. Hydrogens ride, atoms on special positions keep to their
// symmetry elements, and occupancies and anisotropy are held.
import { clamp, range, square, sum } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Atoms } from '../model.js';
import { collectEngine, placeEngine, preconditionEngine } from '../restraints/engines.js';
import { uploadAll, type Restraints } from '../restraints/restraints.js';
import { sharpenings, splitDisplacements } from '../scatterers.js';
import type { Information, Parametrisation, StructureFactors, Workspace } from './parts.js';
import type { Weights } from './result-schemas.js';

/** An atom's parameters are x, y and z in ångströms, and then that of its B. */
const PER_ATOM = 4;
const B_AT = 3;

/** B is a logistic function of its parameter, between these limits, as in kernels/structure/restraints/parameters.hpp. */
const LOWEST_B = 1;
const HIGHEST_B = 600;
/** Near its limits B could hardly move, so it starts within these. */
const STARTING_B = { lowest: 4, highest: 400 };
/** Within one macro-cycle an atom's B may fall to this share. */
const B_FALL = 0.8;

/** A typical atom's stiffness under its bonds, in 1/Å². */
const BOND_STIFFNESS = 4e4;
/** Neighbours' densities overlap, so moving together they are this much stiffer than the data's diagonal says. */
const OVERLAP = 1.5;
/** These curvatures hold back atoms that the data hardly see. */
const DAMPING = { position: 10, b: 2 };
/** The degree of the preconditioner's polynomial stays between these. */
const DEGREE = { least: 6, most: 48 };
/** Curvatures are tabulated over this range of B's parameter. */
const TABLE = { least: -6, most: 2, steps: 32 };
const TABLE_STEP = (TABLE.most - TABLE.least) / TABLE.steps;

const bOfParameter = (u: number): number => LOWEST_B + (HIGHEST_B - LOWEST_B) / (1 + exp(-u));
const bPerParameter = (b: number): number => ((b - LOWEST_B) * (HIGHEST_B - b)) / (HIGHEST_B - LOWEST_B);

function parameterOfB(b: number): number {
  const held = clamp(b, STARTING_B.lowest, STARTING_B.highest);
  return log((held - LOWEST_B) / (HIGHEST_B - held));
}

function parametersOf({ count, xyz, b }: Atoms): Float64Array {
  const parameters = new Float64Array(PER_ATOM * count);
  for (let i = 0; i < count; i++) {
    for (let axis = 0; axis < 3; axis++) parameters[PER_ATOM * i + axis] = xyz[3 * i + axis];
    parameters[PER_ATOM * i + B_AT] = parameterOfB(b[i]);
  }
  return parameters;
}

/** For each element, at each step of B's parameter: a whole atom's curvature in position, and in that parameter. */
function curvatureTables(
  elements: readonly string[],
  { s2, totals }: Information,
  factors: StructureFactors,
): Map<string, number[]> {
  const bs = range(TABLE.steps + 2).map((k) => bOfParameter(TABLE.least + k * TABLE_STEP));
  const falls = bs.map((b) => s2.map((x) => exp((-b * x) / 2)));
  const tableOf = (element: string): number[] => {
    const weights = s2.map((x, shell) => totals[shell] * square(factors.formFactor(element, x)));
    return bs.flatMap((b, k) => [
      sum(s2.map((x, shell) => weights[shell] * falls[k][shell] * x)) * ((4 * Math.PI * Math.PI) / 3),
      sum(s2.map((x, shell) => weights[shell] * falls[k][shell] * x * x)) * square(bPerParameter(b) / 4),
    ]);
  };
  return new Map([...new Set(elements)].map((element) => [element, tableOf(element)]));
}

export class PositionsAndB implements Parametrisation {
  readonly start: Float64Array;
  /** In ångströms along an axis, or in B's parameter. */
  readonly longestStep = 0.5;
  /** The atoms' mean curvature in position, from the last `hold`. */
  private typicalCurvature = 0;

  private constructor(
    private readonly restraints: Restraints,
    /** For each refined atom, how far its sharpest direction is below its isotropic B. */
    private readonly sharpening: Float64Array,
    private readonly arrays: { occupancy: DeviceArray<'f64'>; u: DeviceArray<'f32'>; curvatures: DeviceArray<'f32'> },
  ) {
    this.start = parametersOf(restraints.topology.model.atoms);
  }

  /** Hydrogens that do not scatter have no occupancy, and only repel. */
  static async open(restraints: Restraints, hydrogensScatter: boolean): Promise<PositionsAndB> {
    const { runtime, topology, atoms: count } = restraints;
    const { atoms } = topology.model;
    const occupancy = new Float64Array(count);
    occupancy.set(atoms.occupancy);
    if (hydrogensScatter) occupancy.set(topology.hydrogens.occupancy, atoms.count);
    // Riding hydrogens have no anisotropy.
    const split = splitDisplacements(atoms);
    const u = new Float32Array(split.u.length ? 6 * count : 0);
    u.set(split.u);
    const arrays = await uploadAll(runtime, { occupancy, u, curvatures: new Float32Array(2 * atoms.count) });
    return new PositionsAndB(restraints, sharpenings(split), arrays);
  }

  async workspace(): Promise<Workspace> {
    const { runtime, atoms } = this.restraints;
    const { length } = this.start;
    const [parameters, gradient, vector, positions, bFactors, atomGradient, ofRestraints] = await Promise.all([
      runtime.allocate('f64', length),
      runtime.allocate('f32', length),
      runtime.allocate('f32', length),
      runtime.allocate('f64', 3 * atoms),
      runtime.allocate('f64', atoms),
      runtime.allocate('f64', 4 * atoms),
      this.restraints.workingArrays(),
    ]);
    const { occupancy, u } = this.arrays;
    return { parameters, gradient, vector, positions, bFactors, occupancy, u, atomGradient, ...ofRestraints };
  }

  place(space: Workspace, parameters: Float64Array): Promise<unknown> {
    const { runtime, arrays } = this.restraints;
    return Promise.all([
      runtime.write(space.parameters, parameters),
      runtime.call(placeEngine, {}, { ...arrays, ...space }),
    ]);
  }

  async gradient(space: Workspace): Promise<Float32Array> {
    const { runtime, arrays } = this.restraints;
    const [, gradient] = await Promise.all([
      runtime.call(collectEngine, {}, { ...arrays, ...space }),
      runtime.read(space.gradient),
    ]);
    return gradient;
  }

  sharpestB(parameters: Float64Array): number {
    let least = Infinity;
    for (let i = 0; i < this.sharpening.length; i++)
      least = Math.min(least, B_FALL * bOfParameter(parameters[PER_ATOM * i + B_AT]) - this.sharpening[i]);
    return Math.max(least, 0);
  }

  /** No atom loses more than half its B. */
  withAddedB(parameters: Float64Array, added: number): Float64Array {
    const shifted = parameters.slice();
    for (let at = B_AT; at < shifted.length; at += PER_ATOM) {
      const b = bOfParameter(shifted[at]);
      shifted[at] = parameterOfB(Math.max(b + added, b / 2));
    }
    return shifted;
  }

  /** The diagonal of the expected Hessian, as if atoms did not overlap: for each atom in position, and in B's parameter. */
  curvatures(parameters: Float64Array, information: Information, factors: StructureFactors): Float32Array {
    const { element, occupancy, count } = this.restraints.topology.model.atoms;
    const tables = curvatureTables(element, information, factors);
    const curvatures = new Float32Array(2 * count);
    for (let i = 0; i < count; i++) {
      const table = tables.get(element[i])!;
      const place = clamp((parameters[PER_ATOM * i + B_AT] - TABLE.least) / TABLE_STEP, 0, TABLE.steps);
      const below = Math.floor(place);
      for (let which = 0; which < 2; which++) {
        const low = table[2 * below + which];
        const high = table[2 * below + 2 + which];
        curvatures[2 * i + which] = square(occupancy[i]) * (low + (place - below) * (high - low));
      }
    }
    return curvatures;
  }

  hold(curvatures: Float32Array): Promise<unknown> {
    let total = 0;
    for (let at = 0; at < curvatures.length; at += 2) total += curvatures[at];
    this.typicalCurvature = (2 * total) / curvatures.length;
    return this.restraints.runtime.write(this.arrays.curvatures, curvatures);
  }

  async precondition(space: Workspace, vector: Float32Array, { weight, bWeight }: Weights): Promise<Float32Array> {
    const { runtime, arrays, contacts } = this.restraints;
    const dataWeight = OVERLAP * weight;
    // Chebyshev iteration needs a degree of about the square root of the condition number.
    const condition = BOND_STIFFNESS / (dataWeight * this.typicalCurvature + DAMPING.position);
    const degree = clamp(Math.round(Math.sqrt(condition)), DEGREE.least, DEGREE.most);
    const params = { degree, bWeight, dataWeight, damping: [DAMPING.position, DAMPING.b] };
    const inputs = { ...arrays, ...contacts!, ...space, curvatures: this.arrays.curvatures };
    const [, , product] = await Promise.all([
      runtime.write(space.vector, vector),
      runtime.call(preconditionEngine, params, inputs),
      runtime.read(space.vector),
    ]);
    return product;
  }

  [Symbol.dispose](): void {
    this.restraints.runtime.free(this.arrays);
  }
}
