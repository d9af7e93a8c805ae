// Inputs of the likelihood's engines, for the conformance suite.
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { gridPoints } from '../../structure/engines.js';
import * as declared from '../../structure/refinement/engines.js';
import type { ADJOINT_INPUTS, LikelihoodParams, TransformParams } from '../../structure/refinement/engines.js';
import { inverted } from '../../structure/restraints/restraint-list.js';
import { type Case, withCases } from '../run-cases.js';
import { type ExampleCrystal, exampleAtoms, exampleCrystals, exampleFactors } from './structure.js';

/** Reflections of which no two are equivalent in any example's group, with centric and axial ones among them. */
function uniqueIndices({ hkl }: ExampleCrystal): Int32Array {
  const isKept = (h: number, k: number, l: number): boolean =>
    (h > k && k >= 0 && l > 0) || (h === 0 && k === 0 && l > 0);
  return hkl.filter((_, i) => isKept(hkl[i - (i % 3)], hkl[i - (i % 3) + 1], hkl[i - (i % 3) + 2]));
}

const uniform = (random: Random, length: number, low: number, high: number): number[] =>
  Array.from({ length }, () => random.uniform(low, high));

export const likelihoodCases = (random: Random): Case<LikelihoodParams, typeof declared.likelihoodEngine.inputs>[] =>
  exampleCrystals().map((crystal) => {
    const [{ grid, symmetry, sampling, dMin, atoms }, hkl] = [crystal, uniqueIndices(crystal)];
    const observation = (_: unknown, r: number): number[] => [
      ...uniform(random, 2, -9, 9),
      random.uniform(0, 60),
      0.8,
      random.uniform(20, 400),
      r % 2,
    ];
    const observations = Float32Array.from(Array.from({ length: hkl.length / 3 }, observation).flat());
    // The smallest crystal asks for no details.
    const detailed = atoms > 5 ? atoms : 0;
    const gradients = {
      atomGradient: new Float64Array(4 * atoms).fill(1),
      detailed: Uint8Array.from(range(detailed), (atom) => atom % 2),
      shapeGradient: new Float32Array(declared.SHAPE_SLOPES * detailed),
      occupancyGradient: new Float32Array(detailed),
    };
    return {
      params: { grid, symmetry, sampling, dMin, weight: 2 },
      inputs: { ...exampleAtoms(random, atoms), hkl, observations, ...gradients },
    };
  });

const twinnedCases = (random: Random): Case<LikelihoodParams, typeof declared.twinnedLikelihoodEngine.inputs>[] =>
  likelihoodCases(random).map(({ params, inputs }) => {
    const count = inputs.hkl.length / 3;
    const mates = Int32Array.from(
      range(count).flatMap((r) => [r, random.integer(count), random.integer(count + 1) - 1]),
    );
    const { starts, items } = inverted(
      mates.map((mate) => (mate < 0 ? count : mate)),
      count + 1,
    );
    return {
      params,
      inputs: {
        ...inputs,
        fractions: Float32Array.of(0.5, 0.3, 0.2),
        mates,
        useStarts: starts.slice(0, -1),
        uses: items,
      },
    };
  });

/** Atoms with shapes of their own and in TLS groups, for each engine of those to take its part of. */
function shapedAtoms(random: Random, refined: number, riding: number): Record<string, object> {
  const atoms = refined + riding;
  const groups = 3;
  const integers = (length: number, end: number): Int32Array => Int32Array.from({ length }, () => random.integer(end));
  const groupOf = integers(refined, groups + 1);
  const members = inverted(groupOf, groups + 1);
  const carriers = integers(4 * riding, refined);
  const carried = inverted(carriers, refined);
  const contacts = inverted(
    integers(5 * refined, refined).map((atom) => atoms + atom),
    2 * atoms,
  );
  return {
    positions: Float64Array.from(uniform(random, 3 * atoms, -9, 9)),
    bFactors: Float64Array.from(uniform(random, atoms, 8, 60)),
    totalB: new Float64Array(atoms),
    u: new Float32Array(6 * atoms),
    shapes: Float64Array.from(uniform(random, 5 * refined, -0.3, 0.3)),
    shapeGradient: Float32Array.from(uniform(random, declared.SHAPE_SLOPES * atoms, -9, 9)),
    atomGradient: Float64Array.from(uniform(random, 4 * atoms, -9, 9)),
    ellipsoidGradient: new Float32Array(declared.ELLIPSOID_FLOATS * refined),
    contactStarts: contacts.starts,
    contactAtoms: integers(5 * refined, refined),
    contactValues: Float32Array.from(uniform(random, 5 * refined, 5, 100)),
    contactImages: integers(5 * refined, 5).map((draw) => Number(draw === 0)),
    tensors: Float64Array.from(uniform(random, declared.TLS_PARAMETERS * groups, -0.2, 0.2)),
    frames: Float64Array.from(uniform(random, 4 * groups, 2, 6)),
    groupOf: groupOf.map((group) => (group === groups ? -1 : group)),
    memberStarts: members.starts.slice(0, -1),
    members: members.items,
    carriers,
    carriedStarts: carried.starts,
    carried: carried.items,
  };
}

const shapedCases =
  (params: object) =>
  (random: Random): never[] =>
    [shapedAtoms(random, 1, 0), shapedAtoms(random, 211, 57)].map((inputs) => ({ params, inputs }) as never);

export const adjointCases = (random: Random): Case<TransformParams, typeof ADJOINT_INPUTS>[] =>
  exampleCrystals().map((crystal) => {
    const [{ grid, symmetry, dMin }, hkl] = [crystal, uniqueIndices(crystal)];
    const density = Float32Array.from(uniform(random, gridPoints(grid), -1, 1));
    return {
      params: { grid, symmetry, dMin },
      inputs: { hkl, density, derivatives: exampleFactors(random, hkl.length / 3) },
    };
  });

export const refinementEngines = [
  withCases(declared.likelihoodEngine, likelihoodCases),
  withCases(declared.twinnedLikelihoodEngine, twinnedCases),
  withCases(declared.placeEllipsoidsEngine, shapedCases({})),
  withCases(
    declared.collectEllipsoidsEngine,
    shapedCases({ similarity: 2, rigidity: 3, sphericity: 9, leastRigid: 30 }),
  ),
  withCases(declared.placeTlsEngine, shapedCases({})),
  withCases(declared.collectTlsEngine, shapedCases({})),
  withCases(declared.adjointEngine, adjointCases),
];
