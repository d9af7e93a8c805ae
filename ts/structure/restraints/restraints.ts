// A model's restraints on a backend, and the arrays that one minimiser at a time works in.
import type { DeviceArray, ElementType, HostArray } from '../../runtime/device-array.js';
import type { DeviceArrays, ParamsOf } from '../../runtime/engine.js';
import { exp, log } from '../../numeric/math.js';
import { type Runtime, elementTypeOf } from '../../runtime/runtime.js';
import type { Atoms } from '../model.js';
import {
  SLOT_FLOATS,
  collectEngine,
  contactsEngine,
  evaluateEngine,
  placeEngine,
  preconditionEngine,
} from './engines.js';
import type { Topology, TopologyArrays } from './topology.js';

type TypeOf<Array> = { [Type in ElementType]: Array extends HostArray<Type> ? Type : never }[ElementType];
type Resident<Arrays> = { [Name in keyof Arrays]: DeviceArray<TypeOf<Arrays[Name]>> };

export async function uploadAll<Arrays extends object>(runtime: Runtime, arrays: Arrays): Promise<Resident<Arrays>> {
  const entries = Object.entries(arrays).map(async ([name, array]: [string, HostArray]) => [
    name,
    await runtime.upload(elementTypeOf(array), array),
  ]);
  return Object.fromEntries(await Promise.all(entries));
}

/** As in kernels/structure/restraints/parameters.hpp. */
const [LOWEST_B, HIGHEST_B] = [1, 600];

export const bOfParameter = (u: number): number => LOWEST_B + (HIGHEST_B - LOWEST_B) / (1 + exp(-u));
export const bPerParameter = (b: number): number => ((b - LOWEST_B) * (HIGHEST_B - b)) / (HIGHEST_B - LOWEST_B);

/** Near its limits B could hardly move, so it starts away from them. */
export function parameterOfB(b: number): number {
  const held = Math.min(Math.max(b, 4), 400);
  return log((held - LOWEST_B) / (HIGHEST_B - held));
}

export function parametersOf({ count, xyz, b }: Atoms): Float64Array {
  const parameters = new Float64Array(4 * count);
  for (let i = 0; i < count; i++) {
    for (let axis = 0; axis < 3; axis++) parameters[4 * i + axis] = xyz[3 * i + axis];
    parameters[4 * i + 3] = parameterOfB(b[i]);
  }
  return parameters;
}

/** The arrays of one minimiser. engines.ts describes them. */
export interface Workspace {
  parameters: DeviceArray<'f64'>;
  positions: DeviceArray<'f64'>;
  bFactors: DeviceArray<'f64'>;
  atomGradient: DeviceArray<'f64'>;
  gradient: DeviceArray<'f32'>;
  vector: DeviceArray<'f32'>;
  slots: DeviceArray<'f32'>;
  deviations: DeviceArray<'f32'>;
  overlaps: DeviceArray<'f32'>;
}

const CONTACT_RULES = {
  // Atoms move less than this towards each other in one macro-cycle.
  margin: 0.8,
  neighbourRadius: 4,
  weights: [0.1, 0.15, 0.25, 0.4].map((sigma) => 1 / (sigma * sigma)),
};

/** Each method queues its requests before it first waits, so calls made together travel in one message. */
export class Restraints {
  readonly refined: number;
  readonly atoms: number;
  private contacts?: DeviceArrays<typeof contactsEngine.outputs>;

  private constructor(
    readonly runtime: Runtime,
    readonly topology: Topology,
    private readonly arrays: Resident<TopologyArrays>,
  ) {
    this.refined = topology.model.atoms.count;
    this.atoms = topology.arrays.traits.length;
  }

  static async upload(runtime: Runtime, topology: Topology): Promise<Restraints> {
    return new Restraints(runtime, topology, await uploadAll(runtime, topology.arrays));
  }

  async workspace(): Promise<Workspace> {
    const { refined, atoms, runtime, arrays } = this;
    const [[parameters, positions, bFactors, atomGradient], [gradient, vector, slots, deviations, overlaps]] =
      await Promise.all([
        Promise.all([4 * refined, 3 * atoms, atoms, 4 * atoms].map((length) => runtime.allocate('f64', length))),
        Promise.all(
          [4 * refined, 4 * refined, SLOT_FLOATS * arrays.slotAtoms.length, arrays.kinds.length, 2 * atoms].map(
            (length) => runtime.allocate('f32', length),
          ),
        ),
      ]);
    return { parameters, positions, bFactors, atomGradient, gradient, vector, slots, deviations, overlaps };
  }

  /** `parameters` must not change until this resolves. */
  place(space: Workspace, parameters: Float64Array): Promise<unknown> {
    const { runtime } = this;
    return Promise.all([
      runtime.write(space.parameters, parameters),
      runtime.call(placeEngine, {}, { ...this.arrays, ...space }),
    ]);
  }

  /** Lists the contacts of the atoms as last placed in `space`, for every workspace to use. */
  async findContacts(space: Workspace): Promise<void> {
    this.runtime.free(this.contacts);
    const { largestRadius } = this.topology;
    this.contacts = await this.runtime.call(
      contactsEngine,
      { ...CONTACT_RULES, largestRadius },
      { ...this.arrays, ...space },
    );
  }

  /** Of the atoms as last placed. It starts `space.atomGradient` anew. */
  async energy(space: Workspace, bWeight: number): Promise<number> {
    const inputs = { ...this.arrays, ...this.contacts!, ...space };
    return (await this.runtime.call(evaluateEngine, { refined: this.refined, bWeight }, inputs)).energy;
  }

  /** The parameters' gradient, from `space.atomGradient`. */
  async gradient(space: Workspace): Promise<Float32Array> {
    const { runtime } = this;
    return (
      await Promise.all([runtime.call(collectEngine, {}, { ...this.arrays, ...space }), runtime.read(space.gradient)])
    )[1];
  }

  async precondition(
    space: Workspace,
    vector: Float32Array,
    curvatures: DeviceArray<'f32'>,
    params: ParamsOf<typeof preconditionEngine>,
  ): Promise<Float32Array> {
    const { runtime } = this;
    const inputs = { ...this.arrays, ...this.contacts!, ...space, curvatures };
    return (
      await Promise.all([
        runtime.write(space.vector, vector),
        runtime.call(preconditionEngine, params, inputs),
        runtime.read(space.vector),
      ])
    )[2];
  }

  free(): void {
    this.runtime.free(this.arrays, this.contacts);
  }
}
