// A model's restraints on a backend: their energy, and its gradient for every atom.
import type { DeviceArray, ElementType, HostArray } from '../../runtime/device-array.js';
import type { DeviceArrays } from '../../runtime/engine.js';
import { type Runtime, elementTypeOf } from '../../runtime/runtime.js';
import type { Outlier, Clash } from '../refinement/result-schemas.js';
import { distanceBetween } from './distances.js';
import { SLOT_FLOATS, contactsEngine, evaluateEngine } from './engines.js';
import { type Geometry, geometryOf, outliersOf, clashesOf } from './geometry.js';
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

/** A topology's atoms on a backend, with the riding hydrogens last. */
export interface AtomArrays {
  /** In ångströms. */
  positions: DeviceArray<'f64'>;
  /** Each atom's own isotropic B, in Å², and that with its TLS group's. The second is empty without groups. */
  bFactors: DeviceArray<'f64'>;
  totalB: DeviceArray<'f64'>;
  occupancy: DeviceArray<'f64'>;
  /** The rest of each atom's U, which has no trace. It is empty if all atoms are isotropic. */
  u: DeviceArray<'f32'>;
  /** The derivatives by x, y, z and B. */
  atomGradient: DeviceArray<'f64'>;
  /** The data's further derivatives, and the atoms that they are wanted for. refinement/engines.ts describes them. */
  shapeGradient: DeviceArray<'f32'>;
  occupancyGradient: DeviceArray<'f32'>;
  detailed: DeviceArray<'u8'>;
}

/** What an evaluation of the energy leaves behind. engines.ts describes them. */
export interface RestraintArrays {
  slots: DeviceArray<'f32'>;
  deviations: DeviceArray<'f32'>;
  overlaps: DeviceArray<'f32'>;
}

/** 1/σ² of the relative difference in B, for atoms one, two, three and more bonds apart. */
export const B_WEIGHTS = [0.1, 0.15, 0.25, 0.4].map((sigma) => 1 / (sigma * sigma));

const CONTACT_RULES = {
  // Atoms move less than this towards each other in one macro-cycle.
  margin: 0.8,
  neighbourRadius: 4,
  weights: B_WEIGHTS,
};

/** Each method queues its requests before it first waits, so calls made together travel in one message. */
export class Restraints implements Disposable {
  /** The number of atoms without the riding hydrogens, and with them. */
  readonly refined: number;
  readonly atoms: number;
  /** As `findContacts` last listed them. */
  contacts?: DeviceArrays<typeof contactsEngine.outputs>;

  private constructor(
    readonly runtime: Runtime,
    readonly topology: Topology,
    readonly arrays: Resident<TopologyArrays>,
  ) {
    this.refined = topology.model.atoms.count;
    this.atoms = topology.arrays.traits.length;
  }

  static async upload(runtime: Runtime, topology: Topology): Promise<Restraints> {
    return new Restraints(runtime, topology, await uploadAll(runtime, topology.arrays));
  }

  /** For one minimiser. They are the caller's to free. */
  async workingArrays(): Promise<RestraintArrays> {
    const { atoms, runtime, arrays } = this;
    const [slots, deviations, overlaps] = await Promise.all([
      runtime.allocate('f32', SLOT_FLOATS * arrays.slotAtoms.length),
      runtime.allocate('f32', arrays.kinds.length),
      runtime.allocate('f32', 2 * atoms),
    ]);
    return { slots, deviations, overlaps };
  }

  /** Lists the contacts of these atoms, for every later evaluation to use. */
  async findContacts({ positions }: AtomArrays): Promise<void> {
    this.runtime.free(this.contacts);
    const params = { ...CONTACT_RULES, largestRadius: this.topology.largestRadius };
    this.contacts = await this.runtime.call(contactsEngine, params, { ...this.arrays, positions });
  }

  /** Makes the jelly hold the distances that these positions have. */
  async anchorJelly(positions: () => Float64Array): Promise<void> {
    const { jellyTethers = 0, arrays } = this.topology;
    if (!jellyTethers) return;
    const { kinds, starts, slotAtoms } = arrays;
    const xyz = positions();
    const targets = arrays.targets.slice();
    for (let r = kinds.length - jellyTethers; r < kinds.length; r++)
      targets[2 * r] = distanceBetween(xyz, slotAtoms[starts[r]], slotAtoms[starts[r] + 1]);
    await this.runtime.write(this.arrays.targets, targets);
  }

  /** As the last `energy` found them, the deepest first. */
  async clashes({ overlaps }: RestraintArrays): Promise<Clash[]> {
    return clashesOf(this.topology, await this.runtime.read(overlaps));
  }

  /** Half the sum of the squared z. It starts `atomGradient` anew. */
  async energy(space: AtomArrays & RestraintArrays, bWeight: number): Promise<number> {
    const inputs = { ...this.arrays, ...this.contacts!, ...space };
    return (await this.runtime.call(evaluateEngine, { refined: this.refined, bWeight }, inputs)).energy;
  }

  /** As the last `energy` found it. */
  async geometry({ deviations }: RestraintArrays): Promise<Geometry> {
    return geometryOf(this.topology, await this.runtime.read(deviations));
  }

  /** As the last `energy` found them, the worst first. */
  async outliers(space: RestraintArrays): Promise<Outlier[]> {
    const { runtime } = this;
    const [deviations, overlaps] = await Promise.all([runtime.read(space.deviations), runtime.read(space.overlaps)]);
    return outliersOf(this.topology, deviations, overlaps);
  }

  [Symbol.dispose](): void {
    this.runtime.free(this.arrays, this.contacts);
  }
}
