// The uncertainty of a refined cell, from the normal matrix of the last step of refinement.
import { cellOfOrientation, type UncertainCell, type UnitCell } from '../../crystal/unit-cell.js';
import { range } from '../../numeric/linalg.js';
import { cholesky, eigensystem, solveFactored, type Matrix } from '../../numeric/matrix.js';
import { DEVIATIONS_AT_A_KNOT } from './crystal-block.js';
import { type Model, orientationOf } from './model.js';
import type { Parameters } from './parameters.js';

export interface Curvature {
  parameters: Parameters;
  /** Its lower triangle, in rows laid end to end. */
  matrix: Float64Array;
  /** The parameters of the first crystal's cell. */
  cell: number[];
}

/** The weight that holds the knots' strains to a sum of zero: one over the square of a strain that no data resolve. */
const HELD = 1e14;

/** The cell is the mean along the scans, so a strain that all knots share counts as its own. */
function covarianceOfCell({ headers }: Model, { parameters, matrix, cell }: Curvature): Matrix | undefined {
  const { count } = parameters;
  const rows = range(count).map((i) => matrix.slice(i * count, (i + 1) * count));
  const knots = range(headers.length).flatMap((s) => parameters.affecting(s).knots);
  for (let strain = 3; strain < DEVIATIONS_AT_A_KNOT; strain++)
    for (const one of knots) for (const other of knots) rows[one[strain]][other[strain]] += HELD;
  const lower = cholesky(rows);
  if (!lower) return undefined;
  return cell.map((parameter) => {
    const column = solveFactored(
      lower,
      range(count).map((i) => Number(i === parameter)),
    );
    return cell.map((other) => column[other]);
  });
}

export function uncertainCellOf({ model, curvature }: { model: Model; curvature?: Curvature }): UncertainCell {
  const cell = cellOfOrientation(orientationOf(model));
  const covariance = curvature && covarianceOfCell(model, curvature);
  if (!covariance) return { cell, deviates: [] };
  const { parameters } = curvature;
  const { values, vectors } = eigensystem(covariance);
  const cellAt = (vector: readonly number[], length: number): UnitCell => {
    const shifts = new Float64Array(parameters.count);
    curvature.cell.forEach((parameter, i) => (shifts[parameter] = length * vector[i]));
    return cellOfOrientation(orientationOf(parameters.shifted(shifts)));
  };
  // The parameters start from the model before the last step, so only their differences apply to its result.
  const before = cellAt(vectors[0], 0);
  const deviates = vectors.map((vector, k) => cellAt(vector, Math.sqrt(Math.max(0, values[k]))));
  return {
    cell,
    deviates: deviates.map((moved) => cell.map((value, i) => value + moved[i] - before[i]) as unknown as UnitCell),
  };
}
