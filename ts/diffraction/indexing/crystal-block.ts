// The parameters of a crystal: its orientation and cell, and how they deviate from those along a scan.
import { metricOfBasis, symmetriseMetric } from '../../crystal/unit-cell.js';
import { range } from '../../numeric/linalg.js';
import { turn } from '../../numeric/rotation-vectors.js';
import { IDENTITY, type Mat3, inverse, matrixOf, multiply } from '../../numeric/vec3.js';
import type { Crystal } from '../experiment.js';

export interface CrystalBlock {
  /** The columns are a*, b* and c* in the crystal frame. */
  orientation: Mat3;
  /** The symmetry that the cell is held to, on Miller indices. */
  rotations: readonly Mat3[];
}

/** For each knot of a scan, if it has any: a rotation vector and six strains of the crystal's orientation. */
export type ScanBlock = readonly number[];
export const DEVIATIONS_AT_A_KNOT = 9;

/** The rows a, b, c of a metric, with a along x and b in the xy plane. */
function standardBasis(g: Mat3): Mat3 {
  const a = Math.sqrt(g[0]);
  const [bx, cx] = [g[1] / a, g[2] / a];
  const by = Math.sqrt(g[4] - bx * bx);
  const cy = (g[5] - bx * cx) / by;
  return [a, 0, 0, bx, by, 0, cx, cy, Math.sqrt(g[8] - cx * cx - cy * cy)];
}

function withMetric(orientation: Mat3, change: (metric: Mat3) => Mat3): Mat3 {
  const metric = metricOfBasis(inverse(orientation));
  return multiply(multiply(orientation, standardBasis(metric)), inverse(standardBasis(change(metric))));
}

export const heldTo = ({ orientation }: CrystalBlock, rotations: readonly Mat3[]): CrystalBlock => ({
  rotations,
  orientation: withMetric(orientation, (metric) => symmetriseMetric(metric, rotations)),
});

/** Which of six numbers each element of a symmetric matrix is. */
const SYMMETRIC_PLACES = [0, 3, 4, 3, 1, 5, 4, 5, 2];

/** Orthogonal changes of the metric that keep its symmetry, each of about the metric's own size. */
export function metricFreedoms({ orientation, rotations }: CrystalBlock): Mat3[] {
  const metric = metricOfBasis(inverse(orientation));
  const inner = (a: Mat3, b: Mat3): number => a.reduce((total, value, i) => total + value * b[i], 0);
  const freedoms: Mat3[] = [];
  for (let k = 0; k < 6; k++) {
    const size = (i: number): number => Math.sqrt(metric[4 * Math.floor(i / 3)] * metric[4 * (i % 3)]);
    const single = matrixOf((i) => (SYMMETRIC_PLACES[i] === k ? size(i) : 0));
    let change = symmetriseMetric(single, rotations);
    for (const other of freedoms) {
      const share = inner(change, other) / inner(other, other);
      change = matrixOf((i) => change[i] - share * other[i]);
    }
    const length = Math.sqrt(inner(change, change) / inner(single, single));
    if (length > 1e-6) freedoms.push(matrixOf((i) => change[i] / length));
  }
  return freedoms;
}

/** The crystal after a step: a rotation vector, and then a multiple of each of its metric's freedoms. */
export function stepped(crystal: CrystalBlock, freedoms: readonly Mat3[], step: readonly number[]): CrystalBlock {
  const strained = withMetric(crystal.orientation, (metric) =>
    matrixOf((i) => freedoms.reduce((total, freedom, k) => total + step[3 + k] * freedom[i], metric[i])),
  );
  return { ...crystal, orientation: multiply(turn(step), strained) };
}

export function crystalAlong({ orientation }: CrystalBlock, deviations: ScanBlock): Crystal {
  const knots = range(deviations.length / DEVIATIONS_AT_A_KNOT).map((k) => {
    const knot = deviations.slice(k * DEVIATIONS_AT_A_KNOT, (k + 1) * DEVIATIONS_AT_A_KNOT);
    const strain = matrixOf((i) => IDENTITY[i] + knot[3 + SYMMETRIC_PLACES[i]]);
    return multiply(turn(knot), multiply(strain, orientation));
  });
  return { knots: knots.length > 0 ? knots : [orientation] };
}
