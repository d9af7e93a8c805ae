// The crystal of a simulated sweep: its symmetry, orientation and true intensities.
import { InputError } from '../../base/errors.js';
import { ReflectionSymmetry, type SpaceGroup, findSpaceGroup, laueRotations } from '../../crystal/space-group.js';
import {
  type UnitCell,
  basisOfCell,
  cellOfMetric,
  metricOfCell,
  product,
  reciprocalMetric,
  symmetriseMetric,
} from '../../crystal/unit-cell.js';
import { csvText } from '../../io/csv.js';
import { range, square } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { Random } from '../../numeric/random.js';
import {
  IDENTITY,
  type Mat3,
  type Vec3,
  cross,
  fromRows,
  inverse,
  matrixOf,
  multiply,
  transpose,
  unit,
} from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { primitiveBasis } from '../indexing/known-cell.js';
import { intensitiesEngine } from './engines.js';
import { type Settings } from './instrument.js';

export interface Crystal {
  cell: UnitCell;
  group: SpaceGroup;
  /** Reduced, in the frame of `basisOfCell(cell)`. */
  primitive: Mat3;
  intensityParams: { seed: number; anomalous: number; toConventional: Mat3 };
  operators: Int32Array;
}

export async function crystalOf(settings: Settings, seed: number): Promise<Crystal> {
  const given = settings.cell as UnitCell;
  const group = await findSpaceGroup(settings.spaceGroup, given);
  primitiveBasis(given, group.centring);
  const cell = cellOfMetric(symmetriseMetric(metricOfCell(given), laueRotations(group)));
  if (cell.some((value, i) => Math.abs(value - given[i]) > 1e-3 * value))
    throw new InputError(`the cell ${given} does not have the symmetry of ${group.name}`);
  const primitive = primitiveBasis(cell, group.centring);
  const change = multiply(basisOfCell(cell), inverse(primitive));
  const operators = Int32Array.from(
    group.operators.flatMap((operator) => [...transpose(operator.rotation), ...operator.translation]),
  );
  return {
    cell,
    group,
    primitive,
    operators,
    intensityParams: { seed, anomalous: settings.anomalous, toConventional: matrixOf((i) => Math.round(change[i])) },
  };
}

export function randomRotation(random: Random): Mat3 {
  const [first, other] = range(2).map(() => unit([random.normal(), random.normal(), random.normal()]));
  const second = unit(cross(first, other));
  return fromRows(first, second, cross(first, second));
}

/** The unique reflections with their Friedel mates, as CSV. */
export async function trueIntensities(
  runtime: Runtime,
  crystal: Crystal,
  dMin: number,
  { bFactor }: Settings,
): Promise<string> {
  const symmetry = new ReflectionSymmetry(crystal.group);
  const metric = reciprocalMetric(crystal.cell);
  const [hMax, kMax, lMax] = crystal.cell.map((length) => Math.floor(length / dMin));
  const unique: Vec3[] = [];
  for (let h = -hMax; h <= hMax; h++)
    for (let k = -kMax; k <= kMax; k++)
      for (let l = -lMax; l <= lMax; l++) {
        const hkl: Vec3 = [h, k, l];
        if (
          (h || k || l) &&
          symmetry.isInAsu(hkl) &&
          product(metric, hkl, hkl) * square(dMin) <= 1 &&
          !symmetry.isAbsent(hkl)
        )
          unique.push(hkl);
      }
  const hkl = new Int32Array(6 * unique.length).map((_, i) => unique[Math.floor(i / 6)][i % 3] * (i % 6 < 3 ? 1 : -1));
  const { intensity } = await runtime.evaluate(
    intensitiesEngine,
    { ...crystal.intensityParams, toConventional: IDENTITY },
    { hkl, operators: crystal.operators },
  );
  const rows = unique.map((h, n) => {
    const factor = 1000 * exp((-bFactor * product(metric, h, h)) / 2);
    return [...h, ...[0, 1].map((mate) => Number((factor * intensity[2 * n + mate]).toPrecision(6)))];
  });
  return csvText(['h', 'k', 'l', 'I_plus', 'I_minus'], rows);
}
