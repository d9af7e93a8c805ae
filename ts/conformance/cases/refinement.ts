// Inputs of the likelihood's engines, for the conformance suite.
import type { Random } from '../../numeric/random.js';
import { gridPoints } from '../../structure/engines.js';
import type { ADJOINT_INPUTS, LikelihoodParams, TransformParams } from '../../structure/refinement/engines.js';
import * as declared from '../../structure/refinement/engines.js';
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
    return {
      params: { grid, symmetry, sampling, dMin, weight: 2 },
      inputs: { ...exampleAtoms(random, atoms), hkl, observations, atomGradient: new Float64Array(4 * atoms).fill(1) },
    };
  });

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
  withCases(declared.adjointEngine, adjointCases),
];
