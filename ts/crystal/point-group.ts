// Finite groups of proper rotations, as integer matrices that act on Miller indices (h′ = R·h).
import { IDENTITY, inverse, matrixOf, multiply, type Mat3 } from '../numeric/vec3.js';

/** The identity comes first. */
export type RotationGroup = readonly Mat3[];

/** To the nearest multiple of 1/denominator, without negative zeros. */
export const roundMatrix = (m: Mat3, denominator = 1): Mat3 =>
  matrixOf((i) => Math.round(m[i] * denominator) / denominator + 0);

export const sameMatrix = (a: Mat3, b: Mat3): boolean => a.every((value, i) => value === b[i]);
export const contains = (group: RotationGroup, rotation: Mat3): boolean => group.some((r) => sameMatrix(r, rotation));
export const isSubgroup = (part: RotationGroup, whole: RotationGroup): boolean => part.every((r) => contains(whole, r));
export const sameGroup = (a: RotationGroup, b: RotationGroup): boolean => a.length === b.length && isSubgroup(a, b);

/** 1, 2, 3, 4 or 6, from the trace. */
export const orderOf = (rotation: Mat3): number => [2, 3, 4, 6, 1][rotation[0] + rotation[4] + rotation[8] + 1];

/** The same rotations after a change of basis. */
export function changeGroup(change: Mat3, group: RotationGroup): Mat3[] {
  const back = inverse(change);
  return group.map((rotation) => roundMatrix(multiply(multiply(change, rotation), back), 12));
}

/** The group that some rotations generate, or undefined if no lattice can have them all. */
export function generateGroup(generators: readonly Mat3[]): Mat3[] | undefined {
  const group = [IDENTITY];
  for (let i = 0; i < group.length; i++) {
    for (const generator of generators) {
      const next = roundMatrix(multiply(group[i], generator));
      if (!contains(group, next) && group.push(next) > 24) return undefined;
    }
  }
  return group;
}

/** Every finite group that some of these rotations generate, in rising order. */
export function generatedGroups(rotations: readonly Mat3[]): Mat3[][] {
  const found = [{ generators: [] as Mat3[], group: [IDENTITY] }];
  for (const { generators, group } of found) {
    for (const rotation of rotations) {
      if (contains(group, rotation)) continue;
      const larger = generateGroup([...generators, rotation]);
      if (larger && !found.some((other) => sameGroup(other.group, larger)))
        found.push({ generators: [...generators, rotation], group: larger });
    }
  }
  return found.map(({ group }) => group).sort((a, b) => a.length - b.length);
}

/** One rotation from each coset part·R of a subgroup: the distinct ways to index a crystal of symmetry `part`. */
export function cosetLeaders(part: RotationGroup, whole: RotationGroup): Mat3[] {
  const leaders: Mat3[] = [];
  for (const rotation of whole)
    if (!leaders.some((leader) => part.some((r) => sameMatrix(multiply(r, leader), rotation)))) leaders.push(rotation);
  return leaders;
}

/** Of equivalent changes, the one to name has the most on its diagonal, and then the fewest minus signs. */
export const plainness = (m: Mat3): number => m.reduce((total, value, i) => total + value * (i % 4 ? 1 : 10), 0);
