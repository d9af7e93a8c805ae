// Inputs of the engines that build into maps, for the conformance suite.
import { range } from '../../numeric/linalg.js';
import { Random } from '../../numeric/random.js';
import * as declared from '../../structure/building/engines.js';
import { gridPoints } from '../../structure/engines.js';
import { exampleCrystals, exampleAtoms } from './structure.js';
import { withCases } from '../run-cases.js';

const floats = (random: Random, length: number, low: number, high: number): Float32Array =>
  Float32Array.from({ length }, () => random.uniform(low, high));

export const buildingEngines = [
  withCases(declared.fitLigandEngine, (random) =>
    [
      [1, 0, 0],
      [3, 0, 4],
      [9, 4, 132],
    ].map(([atoms, torsions, starts]) => ({
      params: { size: [13, 11, 17] as const, spacing: 0.7, steps: 12 },
      inputs: {
        field: floats(random, 13 * 11 * 17, -1, 1),
        // A zigzag chain, which turns about its inner bonds.
        conformer: Float32Array.from(range(atoms).flatMap((atom) => [1.25 * atom - 5, 0.8 * (atom % 2), 0])),
        weights: floats(random, atoms, 1, 2),
        axes: Int32Array.from(range(torsions).flatMap((t) => [t + 2, t + 3])),
        turning: Uint8Array.from(range(torsions).flatMap((t) => range(atoms).map((atom) => Number(atom > t + 2)))),
        clashing: Int32Array.from(range(Math.max(atoms - 4, 0)).flatMap((atom) => [atom, atom + 4])),
        starts: floats(random, starts * (6 + torsions), -1, 6),
      },
    })),
  ),
  withCases(declared.densityFitEngine, (random) =>
    exampleCrystals().map(({ grid, atoms }) => ({
      params: { grid, radius: 1.7 },
      inputs: {
        observed: floats(random, gridPoints(grid), -1, 2),
        modelled: floats(random, gridPoints(grid), -1, 2),
        xyz: exampleAtoms(random, atoms).xyz,
        groupStarts: Int32Array.from([0, 0, 1, 4, atoms], (start) => Math.min(start, atoms)),
      },
    })),
  ),
];
