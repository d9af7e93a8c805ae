// Grids over the unit cell, and the cell and symmetry as engines take them.
import { InputError } from '../base/errors.js';
import { smoothSize } from '../crystal/grid-sizes.js';
import { TRANSLATION_PARTS, type SpaceGroup } from '../crystal/space-group.js';
import { basisOfCell, type UnitCell } from '../crystal/unit-cell.js';
import { inverse, transpose, type Mat3, type Vec3 } from '../numeric/vec3.js';
import type { Grid, SymmetryParams } from './engines.js';

export const triple = (value: (axis: number) => number): Vec3 => [value(0), value(1), value(2)];

/** From fractional coordinates. */
export const toCartesian = (cell: UnitCell): Mat3 => transpose(basisOfCell(cell));
/** From Miller indices to the Cartesian scattering vector, whose length is 1/d. */
export const toScattering = (cell: UnitCell): Mat3 => inverse(basisOfCell(cell));

export const symmetryParams = ({ operators, primitiveOperators }: SpaceGroup): SymmetryParams => ({
  operators: operators
    .slice(0, primitiveOperators)
    .flatMap(({ rotation, translation }) => [...rotation, ...translation]),
  centring: operators.flatMap(({ translation }, i) => (i % primitiveOperators ? [] : translation)),
});

export const divisor = (a: number, b: number): number => (b ? divisor(b, a % b) : Math.abs(a));

/** In ångströms. The largest cells of virus crystals are about 2,000 long. */
const LONGEST_EDGE = 5000;

/** Refuses a cell that no crystal has, before any grid is planned for it. `name` is its file's. */
export function checkCell(name: string, cell: UnitCell): void {
  const edge = Math.max(cell[0], cell[1], cell[2]);
  if (edge > LONGEST_EDGE)
    throw new InputError(`${name}: its cell has an edge of ${edge.toFixed(0)} Å, and none may be over ${LONGEST_EDGE}`);
}

const MOST_POINTS = 1 << 28;

/** A grid no coarser than `spacing` along each edge, which the group maps onto itself. */
export function gridFor(cell: UnitCell, group: SpaceGroup | undefined, spacing: number): Grid {
  const operators = group?.operators ?? [];
  const along = (axis: number): number => {
    const tied = [0, 1, 2].filter(
      (other) => other === axis || operators.some(({ rotation: r }) => r[3 * axis + other] || r[3 * other + axis]),
    );
    const step = operators
      .flatMap(({ translation }) => tied.map((i) => translation[i]))
      .reduce(divisor, TRANSLATION_PARTS / 2);
    return smoothSize(Math.min(Math.max(...tied.map((i) => cell[i])) / spacing, 1 << 20), TRANSLATION_PARTS / step);
  };
  const size: Vec3 = [along(0), along(1), along(2)];
  if (size[0] * size[1] * size[2] > MOST_POINTS || Math.max(...size) > 1 << 14)
    throw new InputError(
      `this cell needs a grid of ${size.join(' × ')} points, which is too many. Lower the resolution with --d-min.`,
    );
  return { size, toCartesian: toCartesian(cell) };
}
