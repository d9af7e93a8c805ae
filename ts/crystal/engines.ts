// The symmetry of reflections as engines take it (kernels/crystal/symmetry.hpp).
import { list, matrix, record, type ValueOf, vector, whole } from '../runtime/params.js';

/** In 24ths of the cell's edges. */
const SHIFT = vector(whole(-24, 24));

export const REFLECTION_SYMMETRY = record('ReflectionSymmetry', {
  rotations: list(matrix(whole(-2, 2))),
  translations: list(SHIFT),
  centring: list(SHIFT),
  asuKind: whole(0, 9),
  toStandard: matrix(whole(-48, 48)),
});
export type SymmetryParams = ValueOf<typeof REFLECTION_SYMMETRY>;

export const MAX_INDEX = 1 << 14;
/** A change of indexing, in twelfths. */
export const CHANGE_IN_TWELFTHS = matrix(whole(-1200, 1200));
