// Each atom's x, y, z and isotropic B. Hydrogens ride, and atoms on special positions keep to their symmetry elements.
import { clamp, range, square, sum } from '../../../numeric/linalg.js';
import { exp, log } from '../../../numeric/math.js';
import type { DeviceArray } from '../../../runtime/device-array.js';
import type { Atoms } from '../../model.js';
import { collectEngine, placeEngine, preconditionEngine } from '../../restraints/engines.js';
import type { Restraints } from '../../restraints/restraints.js';
import type { Information, StructureFactors, Workspace } from '../parts.js';
import type { Weights } from '../result-schemas.js';
import type { AtomCurvatures } from './block.js';

/** An atom's parameters are x, y and z in ångströms, and then that of its B. */
const PER_ATOM = 4;
const B_AT = 3;

/** B is a logistic function of its parameter, between these limits, as in kernels/structure/restraints/parameters.hpp. */
const LOWEST_B = 1;
const HIGHEST_B = 600;
/** Near its limits B could hardly move, so it starts within these. */
const STARTING_B = { lowest: 2, highest: 400 };

/** A typical atom's stiffness under its bonds, in 1/Å². */
const BOND_STIFFNESS = 4e4;
/** Neighbours' densities overlap, so moving together they are this much stiffer than the data's diagonal says. */
export const OVERLAP = 1.5;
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

function parametersOf({ count, xyz }: Atoms, b: Float64Array): Float64Array {
  const parameters = new Float64Array(PER_ATOM * count);
  for (let i = 0; i < count; i++) {
    for (let axis = 0; axis < 3; axis++) parameters[PER_ATOM * i + axis] = xyz[3 * i + axis];
    parameters[PER_ATOM * i + B_AT] = parameterOfB(b[i]);
  }
  return parameters;
}

/** For each element, at each step of B's parameter: a whole atom's curvature in position, in that parameter and in occupancy. */
function curvatureTables(
  elements: readonly string[],
  { s2, totals }: Information,
  factors: StructureFactors,
): Map<string, number[]> {
  const bs = range(TABLE.steps + 2).map((k) => bOfParameter(TABLE.least + k * TABLE_STEP));
  const falls = bs.map((b) => s2.map((x) => exp((-b * x) / 2)));
  const tableOf = (element: string): number[] => {
    const weights = s2.map((x, shell) => totals[shell] * square(factors.formFactor(element, x)));
    const table: number[] = [];
    for (const [k, b] of bs.entries()) {
      const moments = [0, 0, 0];
      for (let shell = 0; shell < s2.length; shell++) {
        const term = weights[shell] * falls[k][shell];
        moments[0] += term;
        moments[1] += term * s2[shell];
        moments[2] += term * s2[shell] * s2[shell];
      }
      table.push(moments[1] * ((4 * Math.PI * Math.PI) / 3), moments[2] * square(bPerParameter(b) / 4), moments[0]);
    }
    return table;
  };
  return new Map([...new Set(elements)].map((element) => [element, tableOf(element)]));
}

export const bOfParameters = (parameters: Float64Array): Float64Array =>
  new Float64Array(parameters.length / PER_ATOM).map((_, atom) => bOfParameter(parameters[PER_ATOM * atom + B_AT]));

export const positionsOfParameters = (parameters: Float64Array): Float64Array =>
  parameters.filter((_, at) => at % PER_ATOM !== B_AT);

/** In place. No atom loses more than half its B. */
export function addToB(parameters: Float64Array, added: number): void {
  for (let at = B_AT; at < parameters.length; at += PER_ATOM) {
    const b = bOfParameter(parameters[at]);
    parameters[at] = parameterOfB(Math.max(b + added, b / 2));
  }
}

/** From what `PositionsAndB.curvatures` gives. */
export function atomCurvatures(parameters: Float64Array, curvatures: Float32Array): AtomCurvatures {
  const b = bOfParameters(parameters);
  const relativeB = new Float32Array(b.length).map((_, atom) => curvatures[2 * atom + 1]);
  return {
    relativeB,
    b: relativeB.map(
      (curvature, atom) => curvature / square(bPerParameter(clamp(b[atom], STARTING_B.lowest + 1, STARTING_B.highest))),
    ),
    occupancy: curvatures.subarray(2 * b.length),
  };
}

/** In place: gives the B of each group's atoms their mean. */
function averageB(values: Float64Array | Float32Array, groups: readonly number[][]): void {
  for (const atoms of groups) {
    const mean = sum(atoms.map((atom) => values[PER_ATOM * atom + B_AT])) / atoms.length;
    for (const atom of atoms) values[PER_ATOM * atom + B_AT] = mean;
  }
}

export class PositionsAndB implements Disposable {
  readonly start: Float64Array;
  /** The atoms' mean curvature in position, from the last `hold`. */
  private typicalCurvature = 0;

  private constructor(
    private readonly restraints: Restraints,
    b: Float64Array,
    private readonly groups: readonly number[][],
    private readonly arrays: { curvatures: DeviceArray<'f32'> },
  ) {
    this.start = parametersOf(restraints.topology.model.atoms, b);
    averageB(this.start, groups);
  }

  /** The atoms of each of `groups` share one B: they start alike, and the preconditioner gives them the same steps. */
  static async open(restraints: Restraints, b: Float64Array, groups: readonly number[][]): Promise<PositionsAndB> {
    const curvatures = await restraints.runtime.allocate('f32', 2 * restraints.refined);
    return new PositionsAndB(restraints, b, groups, { curvatures });
  }

  async workingArrays(): Promise<
    Pick<Workspace, 'parameters' | 'gradient' | 'vector' | 'positions' | 'bFactors' | 'atomGradient'>
  > {
    const { runtime, atoms } = this.restraints;
    const { length } = this.start;
    const [parameters, gradient, vector, positions, bFactors, atomGradient] = await Promise.all([
      runtime.allocate('f64', length),
      runtime.allocate('f32', length),
      runtime.allocate('f32', length),
      runtime.allocate('f64', 3 * atoms),
      runtime.allocate('f64', atoms),
      runtime.allocate('f64', 4 * atoms),
    ]);
    return { parameters, gradient, vector, positions, bFactors, atomGradient };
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

  /** The diagonal of the expected Hessian, as if atoms did not overlap: for each atom in position and in B's parameter, and then for each in occupancy. */
  curvatures(parameters: Float64Array, information: Information, factors: StructureFactors): Float32Array {
    const { element, occupancy, count } = this.restraints.topology.model.atoms;
    const tables = curvatureTables(element, information, factors);
    const curvatures = new Float32Array(3 * count);
    for (let i = 0; i < count; i++) {
      const table = tables.get(element[i])!;
      const place = clamp((parameters[PER_ATOM * i + B_AT] - TABLE.least) / TABLE_STEP, 0, TABLE.steps);
      const below = Math.floor(place);
      const tabulated = (which: number): number =>
        table[3 * below + which] + (place - below) * (table[3 * below + 3 + which] - table[3 * below + which]);
      curvatures[2 * i] = square(occupancy[i]) * tabulated(0);
      curvatures[2 * i + 1] = square(occupancy[i]) * tabulated(1);
      curvatures[2 * count + i] = tabulated(2);
    }
    return curvatures;
  }

  hold(all: Float32Array): Promise<unknown> {
    const curvatures = all.subarray(0, this.arrays.curvatures.length);
    let total = 0;
    for (let at = 0; at < curvatures.length; at += 2) total += curvatures[at];
    this.typicalCurvature = (2 * total) / curvatures.length;
    return this.restraints.runtime.write(this.arrays.curvatures, curvatures);
  }

  /** It may change `vector`. */
  async precondition(space: Workspace, vector: Float32Array, { weight, bWeight }: Weights): Promise<Float32Array> {
    const { runtime, arrays, contacts } = this.restraints;
    const dataWeight = OVERLAP * weight;
    // Chebyshev iteration needs a degree of about the square root of the condition number.
    const condition = BOND_STIFFNESS / (dataWeight * this.typicalCurvature + DAMPING.position);
    const degree = clamp(Math.round(Math.sqrt(condition)), DEGREE.least, DEGREE.most);
    const params = { degree, bWeight, dataWeight, damping: [DAMPING.position, DAMPING.b] };
    const inputs = { ...arrays, ...contacts!, ...space, curvatures: this.arrays.curvatures };
    averageB(vector, this.groups);
    const [, , product] = await Promise.all([
      runtime.write(space.vector, vector),
      runtime.call(preconditionEngine, params, inputs),
      runtime.read(space.vector),
    ]);
    averageB(product, this.groups);
    return product;
  }

  [Symbol.dispose](): void {
    this.restraints.runtime.free(this.arrays);
  }
}
