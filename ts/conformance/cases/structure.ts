// Small crystals for the engines' conformance cases.
import type { UnitCell } from '../../crystal/unit-cell.js';
import { range } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import { apply, inverse, norm, transpose, type Mat3, type Vec3 } from '../../numeric/vec3.js';
import type {
  COEFFICIENT_INPUTS,
  CoefficientParams,
  MAP_INPUTS,
  MapParams,
  SCALE_FIT_INPUTS,
  ScaleFitParams,
} from '../../structure/engines.js';
import type { Grid, SymmetryParams } from '../../structure/engines.js';
import type { Sampling } from '../../structure/engines.js';
import * as declared from '../../structure/engines.js';
import { toCartesian, toScattering } from '../../structure/grid.js';
import { MASK_RULE, type Scatterers } from '../../structure/scatterers.js';
import { type Case, withCases } from '../run-cases.js';

export interface ExampleCrystal {
  grid: Grid;
  symmetry: SymmetryParams;
  sampling: Sampling;
  dMin: number;
  hkl: Int32Array;
  atoms: number;
}

const SAME = [1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0];
const P1 = { operators: SAME, centring: [0, 0, 0] };
const C2 = { operators: [...SAME, -1, 0, 0, 0, 1, 0, 0, 0, -1, 0, 0, 0], centring: [0, 0, 0, 12, 12, 0] };
// prettier-ignore
const P31 = { operators: [...SAME, 0, -1, 0, 1, -1, 0, 0, 0, 1, 0, 0, 8, -1, 1, 0, -1, 0, 0, 0, 0, 1, 0, 0, 16], centring: [0, 0, 0] };

function crystal(cell: UnitCell, size: Vec3, symmetry: SymmetryParams, atoms: number): ExampleCrystal {
  const dMin = 2.5;
  const indices = range(atoms && 2197).map((n): Vec3 => [
    (n % 13) - 6,
    (Math.floor(n / 13) % 13) - 6,
    Math.floor(n / 169) - 6,
  ]);
  const reciprocal = toScattering(cell);
  const hkl = Int32Array.from(indices.filter((h) => h.some(Boolean) && norm(apply(reciprocal, h)) * dMin < 1).flat());
  return {
    grid: { size, toCartesian: toCartesian(cell) },
    symmetry,
    sampling: { blur: 25, tail: 1e-4 },
    dMin,
    hkl,
    atoms,
  };
}

/** One is empty, one is narrower than its atoms, and one has rows of more than 32 points. */
export const exampleCrystals = (): ExampleCrystal[] => [
  crystal([10, 10, 10, 90, 90, 90], [8, 8, 8], P1, 0),
  crystal([5, 13, 17, 80, 97, 105], [9, 18, 21], P1, 5),
  crystal([27, 14, 16, 90, 104, 90], [40, 18, 20], C2, 30),
  crystal([15, 15, 21, 90, 90, 120], [20, 20, 27], P31, 90),
];

export function exampleAtoms(random: Random, count: number): Scatterers {
  const uniform = (length: number, low: number, high: number): Float64Array =>
    Float64Array.from({ length }, () => random.uniform(low, high));
  const tensor = (i: number): number[] =>
    i % 3 ? [0, 0, 0, 0, 0, 0] : [...uniform(3, 0.2, 0.5), ...uniform(3, -0.08, 0.08)];
  return {
    xyz: uniform(3 * count, -5, 8),
    b: uniform(count, 5, 60),
    occupancy: uniform(count, -0.1, 1).map((value) => Math.max(value, 0)),
    u: Float32Array.from(count > 10 ? range(count).flatMap(tensor) : []),
    element: Uint8Array.from({ length: count }, () => 1 + random.integer(16)),
    formFactors: Float32Array.from(
      range(99).flatMap((z) => {
        const [a, b, c, d, e] = [0.4, 0.2, 0.25, 0.1, 0.05].map((share, g) => (g <= z % 5 ? share * z : 0));
        return [a, b, c, d, e, 20, 10, 0.5, 50, 0];
      }),
    ),
  };
}

export const exampleFactors = (random: Random, count: number): Float32Array =>
  Float32Array.from({ length: 2 * count }, () => 100 * random.normal());

export function exampleMask(
  random: Random,
  { grid, symmetry, atoms }: ExampleCrystal,
): {
  params: { grid: Grid; symmetry: SymmetryParams; rule: typeof MASK_RULE };
  inputs: { xyz: Float64Array; radii: Float32Array };
} {
  const radii = Float32Array.from({ length: atoms }, () => Math.max(0, random.uniform(-0.3, 2)));
  return {
    params: { grid, symmetry, rule: { ...MASK_RULE, island: 10 } },
    inputs: { xyz: exampleAtoms(random, atoms).xyz, radii },
  };
}

export function exampleScaling(
  random: Random,
  { grid, hkl }: ExampleCrystal,
): { reciprocal: Mat3; scale: number[]; hkl: Int32Array } & Record<'fObs' | 'fCalc' | 'fMask', Float32Array> {
  const count = hkl.length / 3;
  const [fCalc, fMask] = [exampleFactors(random, count), exampleFactors(random, count)];
  const fObs = Float32Array.from(
    { length: count },
    (_, r) =>
      random.uniform(1.8, 2.2) *
      norm([fCalc[2 * r] + 0.3 * fMask[2 * r], fCalc[2 * r + 1] + 0.3 * fMask[2 * r + 1], 0]),
  );
  return {
    reciprocal: transpose(inverse(grid.toCartesian)),
    scale: [0.1, 0.35, 40, 2, -1, 3, 0.5, 0, -1],
    hkl,
    fObs,
    fCalc,
    fMask,
  };
}

export const scaleFitCases = (random: Random): Case<ScaleFitParams, typeof SCALE_FIT_INPUTS>[] =>
  exampleCrystals().map((crystal, i) => {
    const { reciprocal, scale, ...inputs } = exampleScaling(random, crystal);
    const directions = scale.map((_, p) => scale.map((_, q) => Number(p === q)));
    return {
      params: {
        reciprocal,
        starts: [scale, scale.map((value) => value / 2)],
        directions,
        rescale: true,
        robust: i % 2,
        steps: 8,
        tolerance: 1e-6,
      },
      inputs: { ...inputs, rows: Int32Array.from(inputs.fObs.keys()) },
    };
  });

export const coefficientCases = (random: Random): Case<CoefficientParams, typeof COEFFICIENT_INPUTS>[] =>
  exampleCrystals().map((crystal, i) => {
    const { hkl, fObs, fCalc, fMask: fModel } = exampleScaling(random, crystal);
    const [sigma, d, variance] = [10, 1, 2e4].map((most) => fObs.map(() => random.uniform(0, most)));
    const [centric, free] = [4, 20].map((odds) => Uint8Array.from(fObs, () => Number(!random.integer(odds))));
    return {
      params: { scale: 2, flagged: i > 1 },
      inputs: { hkl, fObs, sigma, centric, free, fCalc, fModel, d, variance },
    };
  });

export const mapCases = (random: Random): Case<MapParams, typeof MAP_INPUTS>[] =>
  exampleCrystals().map(({ grid, symmetry, dMin, hkl }) => {
    // With h above k above zero, and l above both, no two are mates and none is centric.
    const general = [...hkl].filter(
      (_, i, all, at = i - (i % 3)) => all[at + 2] > all[at] && all[at] > all[at + 1] && all[at + 1] > 0,
    );
    return {
      params: { grid, symmetry, dMin, box: { origin: [-3, 0, 2], size: [37, 9, 11] }, peakLevel: 2 },
      inputs: { hkl: Int32Array.from(general), coefficients: exampleFactors(random, general.length / 3) },
    };
  });

export const structureEngines = [
  withCases(declared.densityEngine, (random) =>
    exampleCrystals().map(({ grid, sampling, atoms }) => ({
      params: { grid, sampling },
      inputs: exampleAtoms(random, atoms),
    })),
  ),
  withCases(declared.atomFactorsEngine, (random) =>
    exampleCrystals().map(({ atoms, hkl, ...params }) => ({ params, inputs: { ...exampleAtoms(random, atoms), hkl } })),
  ),
  withCases(declared.maskEngine, (random) => exampleCrystals().map((crystal) => exampleMask(random, crystal))),
  withCases(declared.maskFactorsEngine, (random) =>
    exampleCrystals().map((crystal) => {
      const { params, inputs } = exampleMask(random, crystal);
      return { params: { ...params, dMin: crystal.dMin }, inputs: { ...inputs, hkl: crystal.hkl } };
    }),
  ),
  withCases(declared.fitScalesEngine, scaleFitCases),
  withCases(declared.applyScaleEngine, (random) =>
    exampleCrystals().map((crystal) => {
      const { reciprocal, scale, hkl, fCalc, fMask } = exampleScaling(random, crystal);
      return { params: { reciprocal, scale }, inputs: { hkl, fCalc, fMask } };
    }),
  ),
  withCases(declared.mapCoefficientsEngine, coefficientCases),
  withCases(declared.mapEngine, mapCases),
];
