// Small bodies and scenes for the placement engines' conformance cases.
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { inverse, transpose } from '../../numeric/vec3.js';
import { exampleAtoms, exampleCrystals } from './structure.js';
import type { Grid } from '../../structure/grid.js';
import type { Sampling, Scatterers } from '../../structure/scatterers.js';
import type { SceneParams, TransformShape } from '../../structure/placement/engines.js';
import { randomRotation } from '../../structure/placement/orientations.js';

const SHAPE: TransformShape = { most: [8, 9, 10], edges: [18, 20, 22] };

export const exampleBody = (
  random: Random,
  atoms: number,
): {
  params: { grid: Grid; shape: TransformShape; sampling: Sampling; dMin: number; limit: number };
  inputs: Scatterers;
} => ({
  params: {
    grid: { size: [20, 24, 25], toCartesian: [18, 0, 0, 0, 20, 0, 0, 0, 22] },
    shape: SHAPE,
    sampling: { blur: 30, tail: 1e-3 },
    dMin: 2.3,
    limit: 0.35,
  },
  inputs: exampleAtoms(random, atoms),
});

export const examplePoints = (random: Random, count: number): Float32Array =>
  Float32Array.from({ length: 3 * count }, () => 4 * random.normal());

/** The last has a body already placed. */
export function exampleScenes(
  random: Random,
): ({ params: SceneParams } & Record<'rows' | 'transform' | 'poses', Float32Array>)[] {
  return exampleCrystals().map(({ grid, symmetry, hkl }, n) => {
    const placed = n === 3 ? 0.3 : 0;
    const row = (r: number): number[] => [
      ...hkl.subarray(3 * r, 3 * r + 3),
      ...[random.uniform(0.1, 2.5), r % 5 ? 1 : 0.5, 1.05, placed],
      ...[random.uniform(0.5, 1), random.uniform(0, 1), 0.5, placed * random.normal(), placed * random.normal()],
    ];
    const pose = (): number[] => [...randomRotation(random), ...examplePoints(random, 1), 0.6, 0.5];
    return {
      params: { symmetry, reciprocal: transpose(inverse(grid.toCartesian)), shape: SHAPE },
      rows: Float32Array.from(range(hkl.length / 3).flatMap(row)),
      transform: Float32Array.from({ length: 2 * 9 * 19 * 21 }, () => random.uniform(-2, 2)),
      poses: Float32Array.from(range(n + 1).flatMap(pose)),
    };
  });
}
