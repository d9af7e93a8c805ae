// The occupancies of groups of atoms. Within a set they are shares of exp(parameter), beside 1 for an empty site, so they
// stay positive and add up to no more than one.
import { sum, clamp, square } from '../../../numeric/linalg.js';
import { log, exp } from '../../../numeric/math.js';
import { inner } from '../../../numeric/matrix.js';
import { Runtime } from '../../../runtime/runtime.js';
import type { Workspace } from '../parts.js';
import type { ParameterBlock, BlockGradient, AtomCurvatures } from './block.js';
import type { OccupancySet } from './occupancy-sets.js';

/** No group falls below this, from where it could not come back. */
const LEAST = 0.02;
/** A group's atoms overlap, so together they are this much stiffer than their sum. */
const OVERLAP = 1.5;
const DAMPING = 3;

export class Occupancies implements ParameterBlock {
  readonly start: Float64Array;
  private curvatures: number[] = [];

  /** `held` has every atom's starting occupancy. */
  constructor(
    private readonly runtime: Runtime,
    private readonly sets: readonly OccupancySet[],
    private readonly held: Float64Array,
  ) {
    const parametersOf = ({ groups, mayBeEmpty }: OccupancySet): number[] => {
      const given = groups.map((atoms) => sum(atoms.map((atom) => held[atom])) / atoms.length);
      const empty = mayBeEmpty ? Math.max(1 - sum(given), LEAST) : 1;
      return given.map((occupancy) => log(Math.max(occupancy - LEAST, LEAST) / empty));
    };
    this.start = Float64Array.from(sets.flatMap(parametersOf));
  }

  /** Maps each set with its groups' shares, and with the part of its site that lies above their floors. */
  private mapSets(
    own: Float64Array,
    change: (groups: number[][], shares: number[], span: number) => number[],
  ): number[] {
    let next = 0;
    return this.sets.flatMap(({ groups, mayBeEmpty }) => {
      const sizes = groups.map(() => exp(clamp(own[next++], -30, 30)));
      const total = sum(sizes) + Number(mayBeEmpty);
      return change(
        groups,
        sizes.map((size) => size / total),
        1 - LEAST * groups.length,
      );
    });
  }

  place(space: Workspace, own: Float64Array): Promise<unknown> {
    const ofGroups = this.mapSets(own, (_, shares, span) => shares.map((share) => LEAST + span * share));
    const occupancy = this.held.slice();
    this.sets
      .flatMap(({ groups }) => groups)
      .forEach((atoms, g) => atoms.forEach((atom) => (occupancy[atom] = ofGroups[g])));
    return this.runtime.write(space.occupancy, occupancy);
  }

  async gradient(space: Workspace, own: Float64Array): Promise<BlockGradient> {
    const ofAtoms = await this.runtime.read(space.occupancyGradient);
    const gradient = this.mapSets(own, (groups, shares, span) => {
      const slopes = groups.map((atoms) => sum(atoms.map((atom) => ofAtoms[atom])));
      const mean = inner(slopes, shares);
      return shares.map((share, g) => span * share * (slopes[g] - mean));
    });
    return { energy: 0, gradient };
  }

  hold(own: Float64Array, { occupancy }: AtomCurvatures): void {
    // A hydrogen that is refined on its own is seen by neutrons, and so about as well as any atom.
    const typical = sum(occupancy) / occupancy.length;
    this.curvatures = this.mapSets(own, (groups, shares) => {
      const totals = groups.map((atoms) => sum(atoms.map((atom) => occupancy[atom] ?? 0)) || typical);
      // Whatever one group gains, the others lose, and each of them takes a step of its own.
      return shares.map((share) => OVERLAP * groups.length * sum(totals) * square(share * (1 - share)));
    });
  }

  precondition(_: Workspace, vector: Float32Array, dataWeight: number): void {
    this.curvatures.forEach((curvature, g) => (vector[g] /= dataWeight * curvature + DAMPING));
  }

  [Symbol.dispose](): void {}
}
